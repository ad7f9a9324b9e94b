//! The circuit that a pair of keys is for, with its parameters fixed.

use std::sync::Arc;

use ark_ff::{AdditiveGroup, Field};
use proofmill_circuit::bristol::{self, Bristol};
use proofmill_circuit::ring::{Bit, Netlist};
use proofmill_circuit::{Definition, Relation, mimc};
use proofmill_core::{Code, Control, Error, Params, Result, Statement, Witness};
use proofmill_language::ZkFile;
use proofmill_system::KeySource;

use super::boolean;
use super::curve::SetupCurve;
use super::mimc::Preimage;
use super::r1cs::{Builder, ONE};
use crate::system::CIRCUITS;

/// Each public wire costs the verifier one scalar multiplication.
const MAX_PUBLIC_WIRES: usize = 4096;

/// A circuit to make keys for.
pub(crate) struct FixedCircuit<C: SetupCurve> {
    /// The name in statements, such as `keyed-sha256`.
    pub(super) name: &'static str,
    /// The name without keys, such as `sha256`.
    pub(super) unkeyed_name: &'static str,
    pub(super) params: Params,
    pub(super) text: CircuitText,
    form: Form<C>,
    /// The output bits from this index on are constrained to be 0.
    first_zero_output: Option<usize>,
}

/// A circuit's file as its keys store it. Both texts are empty for a built-in circuit.
#[derive(Default)]
pub(super) struct CircuitText {
    /// The whole file, for the proving key.
    pub(super) whole: Vec<u8>,
    /// What the verifying key needs: a Bristol circuit's inputs and outputs, or a whole `.zk` file.
    pub(super) outline: Vec<u8>,
}

enum Form<C: SetupCurve> {
    Mimc(Preimage<C::ScalarField>),
    Boolean(Arc<dyn Definition>, Arc<dyn Relation>),
}

fn to_bristol(netlist: &Netlist<Bit>) -> Vec<u8> {
    let mut text = Vec::new();
    bristol::write(netlist, &mut text).expect("a vector has room");
    text
}

impl<C: SetupCurve> FixedCircuit<C> {
    /// The built-in circuit of this name.
    pub(crate) fn built_in(name: &str, given: &Params) -> Result<Self> {
        if name == mimc::NAME {
            let params = mimc::params(given)?;
            let form = Form::Mimc(Preimage::new(mimc::rounds(&params)?));
            let (name, unkeyed_name) = names(name)?;
            return Ok(Self {
                name,
                unkeyed_name,
                params,
                text: CircuitText::default(),
                form,
                first_zero_output: None,
            });
        }
        let definition = proofmill_circuit::built_in(name).ok_or_else(|| no_setup(name))?;
        Self::boolean(definition, given, CircuitText::default())
    }

    /// A built-in circuit, a Bristol circuit or a `.zk` file.
    pub(crate) fn new(circuit: &dyn Definition, given: &Params) -> Result<Self> {
        match (circuit.as_bristol(), circuit.source()) {
            (Some(file), _) => Self::from_bristol_text(to_bristol(file.netlist()), given),
            (_, Some(source)) => Self::from_zk_text(source.as_bytes(), given),
            _ => Self::built_in(circuit.name(), given),
        }
    }

    pub(super) fn from_zk_text(text: &[u8], given: &Params) -> Result<Self> {
        let file = ZkFile::read(text).map_err(|mistake| mistake.error)?;
        let first_zero_output = C::CAN_BE_EXPORTED.then(|| file.computed_bits());
        let text = CircuitText { whole: text.into(), outline: text.into() };
        Ok(Self { first_zero_output, ..Self::boolean(Arc::new(file), given, text)? })
    }

    /// Reads a circuit from the text that its key stores. Setup goes through this too, so that setup and
    /// each prover get the same constraints.
    pub(super) fn from_bristol_text(text: Vec<u8>, given: &Params) -> Result<Self> {
        let circuit = Bristol::read(&text[..])?;
        let text = CircuitText { whole: text, outline: to_bristol(&circuit.outline()) };
        Self::boolean(Arc::new(circuit), given, text)
    }

    fn boolean(definition: Arc<dyn Definition>, given: &Params, text: CircuitText) -> Result<Self> {
        let params = definition.params(given, None)?;
        if params.is_empty() && definition.compile(&params).is_err() {
            let message = "keys fix a hash's length: give the parameter length, or max-length";
            return Err(Error::invalid("params", message));
        }
        let relation = definition.compile_with_cores(&params)?;
        if boolean::public_wires(relation.gates()) >= MAX_PUBLIC_WIRES {
            let message = "the circuit has over a million public bits, the limit of a setup";
            return Err(Error::new(Code::LimitExceeded, message).in_field("circuit"));
        }
        let (name, unkeyed_name) = names(definition.name())?;
        Ok(Self {
            name,
            unkeyed_name,
            params,
            text,
            form: Form::Boolean(definition, relation),
            first_zero_output: None,
        })
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let texts = self.text.whole.len() + self.text.outline.len();
        match &self.form {
            Form::Mimc(preimage) => size_of_val(preimage.constants()),
            Form::Boolean(_, relation) => texts + 2 * relation.memory_bytes(),
        }
    }

    /// Spells a user's parameters canonically, so that they can be compared with the fixed ones.
    pub(super) fn spell_params(&self, given: &Params) -> Result<Params> {
        match &self.form {
            Form::Mimc(_) => mimc::params(given),
            Form::Boolean(definition, _) => definition.params(given, None),
        }
    }

    pub(super) fn spell_public(&self, given: &[String]) -> Result<Vec<String>> {
        match &self.form {
            Form::Mimc(_) => Preimage::<C::ScalarField>::public(given),
            Form::Boolean(definition, _) => definition.public(&self.params, given),
        }
    }

    pub(super) fn has_public_values(&self) -> bool {
        match &self.form {
            Form::Mimc(_) => true,
            Form::Boolean(definition, _) => definition.has_public_values(),
        }
    }

    pub(super) fn sample_witness(&self) -> Result<Witness> {
        match &self.form {
            Form::Mimc(_) => Ok(mimc::sample_witness()),
            Form::Boolean(definition, _) => definition.sample_witness(&self.params),
        }
    }

    pub(super) fn evaluate(&self, witness: &Witness) -> Result<(Witness, Vec<String>)> {
        match &self.form {
            Form::Mimc(preimage) => preimage.evaluate(witness),
            Form::Boolean(_, relation) => relation.evaluate(witness),
        }
    }

    /// How many public wires there are, with the one for the context.
    pub(super) fn public_wires(&self) -> usize {
        1 + match &self.form {
            Form::Mimc(_) => 1,
            Form::Boolean(_, relation) => boolean::public_wires(relation.gates()),
        }
    }

    /// The bytes of a Boolean circuit's public input and of its output. `None` for `mimc`.
    pub(super) fn public_bytes(&self) -> Option<[usize; 2]> {
        let Form::Boolean(_, relation) = &self.form else { return None };
        Some(boolean::public_bytes(relation.gates()))
    }

    /// The public values, and then the context's hash.
    pub(super) fn public_inputs(&self, statement: &Statement) -> Result<Vec<C::ScalarField>> {
        let mut inputs = match &self.form {
            Form::Mimc(_) => vec![Preimage::<C::ScalarField>::read_hash(&statement.public)?],
            Form::Boolean(_, relation) => boolean::pack(&relation.claim(&statement.public)?),
        };
        inputs.push(C::context_input(&statement.context));
        Ok(inputs)
    }

    pub(super) fn constraints(&self, control: &Control) -> Result<Builder<C::ScalarField>> {
        self.constrain(Builder::constraining(self.public_wires()), control)
    }

    /// Refuses a circuit that is too large for a setup, without holding its constraints.
    pub(crate) fn check_size(&self) -> Result<()> {
        self.constrain(Builder::counting(self.public_wires()), &Control::default()).map(drop)
    }

    fn constrain(
        &self,
        mut builder: Builder<C::ScalarField>,
        control: &Control,
    ) -> Result<Builder<C::ScalarField>> {
        if C::CAN_BE_EXPORTED {
            builder.enforce(&[(ONE, C::ScalarField::ONE)], &[], &[]);
        }
        match &self.form {
            Form::Mimc(preimage) => {
                super::mimc::build(&mut builder, preimage, [C::ScalarField::ZERO; 2])
            }
            Form::Boolean(_, relation) => boolean::build(
                &mut builder,
                relation.gates(),
                [&[]; 2],
                self.first_zero_output,
                control,
            )?,
        }
        Ok(builder)
    }

    /// Computes the values of the circuit's `wires` wires, with room for MiMC's one temporary wire. A
    /// false witness gives values that fail a constraint.
    pub(super) fn solve(
        &self,
        statement: &Statement,
        secret: &Witness,
        wires: usize,
        control: &Control,
    ) -> Result<Builder<C::ScalarField>> {
        let mut builder = Builder::solving(&self.public_inputs(statement)?, wires + 1);
        match &self.form {
            Form::Mimc(preimage) => super::mimc::build(
                &mut builder,
                preimage,
                Preimage::<C::ScalarField>::unpack(secret)?,
            ),
            Form::Boolean(_, relation) => {
                let public = relation.claim(&statement.public)?.input;
                boolean::build(
                    &mut builder,
                    relation.gates(),
                    [secret.expose(), &public],
                    self.first_zero_output,
                    control,
                )?;
            }
        }
        Ok(builder)
    }
}

/// The name in statements of the circuit's keys, and the circuit's own name.
fn names(circuit: &str) -> Result<(&'static str, &'static str)> {
    let names = CIRCUITS.iter().find_map(|keyed| match keyed.source {
        KeySource::SetupFor(unkeyed) if unkeyed == circuit => Some((keyed.name, unkeyed)),
        _ => None,
    });
    names.ok_or_else(|| no_setup(circuit))
}

fn no_setup(name: &str) -> Error {
    let message = format!("groth16 has no setup for {}", proofmill_core::text::quoted(name));
    Error::new(Code::UnknownSystem, message).in_field("circuit")
}
