//! The circuit that a pair of keys is for, with its parameters fixed.

use std::sync::Arc;

use ark_bls12_381::Fr;
use ark_ff::{AdditiveGroup, PrimeField};
use proofmill_circuit::bristol::{self, Bristol};
use proofmill_circuit::builtin::{AES128, BLAKE3, LOWMC, SHA1, SHA256};
use proofmill_circuit::ring::{Bit, Netlist};
use proofmill_circuit::{Definition, Relation, mimc};
use proofmill_core::{Code, Control, Error, Params, Result, Statement, Witness};

use super::boolean;
use super::mimc::Preimage;
use super::r1cs::Builder;
use crate::CIRCUITS;

/// The verifier multiplies a point for each.
const MAX_PUBLIC_WIRES: usize = 4096;

/// A circuit to make keys for.
pub struct Subject {
    /// What its proofs call it.
    pub(super) name: &'static str,
    pub(super) params: Params,
    /// A Bristol circuit's file, and its outline, which is enough for a verifier.
    pub(super) texts: [Vec<u8>; 2],
    form: Form,
}

enum Form {
    Mimc(Preimage),
    Boolean(Arc<dyn Definition>, Arc<dyn Relation>),
}

fn written(netlist: &Netlist<Bit>) -> Vec<u8> {
    let mut text = Vec::new();
    bristol::write(netlist, &mut text).expect("a vector has room");
    text
}

impl Subject {
    /// The built-in circuit of this name.
    pub fn built_in(name: &str, given: &Params) -> Result<Self> {
        let definition: Arc<dyn Definition> = match name {
            mimc::NAME => {
                let params = mimc::params(given)?;
                let form = Form::Mimc(Preimage::new(mimc::rounds(&params)?));
                return Ok(Self { name: keyed(name)?, params, texts: Default::default(), form });
            }
            "aes128" => Arc::new(AES128),
            "blake3" => Arc::new(BLAKE3),
            "lowmc" => Arc::new(LOWMC),
            "sha1" => Arc::new(SHA1),
            "sha256" => Arc::new(SHA256),
            _ => return Err(no_setup(name)),
        };
        Self::boolean(definition, given, Default::default())
    }

    /// A Bristol circuit.
    pub fn bristol(circuit: &Bristol, given: &Params) -> Result<Self> {
        Self::of_text(written(circuit.netlist()), given)
    }

    /// Setup reads what it wrote, as each prover will, so that both get the same constraints.
    pub(super) fn of_text(text: Vec<u8>, given: &Params) -> Result<Self> {
        let circuit = Bristol::read(&text[..])?;
        let texts = [text, written(&circuit.outline())];
        Self::boolean(Arc::new(circuit), given, texts)
    }

    fn boolean(
        definition: Arc<dyn Definition>,
        given: &Params,
        texts: [Vec<u8>; 2],
    ) -> Result<Self> {
        let params = definition.params(given, None)?;
        if params.is_empty() && definition.compile(&params).is_err() {
            let message = "keys fix a hash's length: give the parameter length, or max-length";
            return Err(Error::invalid("params", message));
        }
        let relation = definition.compile(&params)?;
        if boolean::public_wires(relation.gates()) >= MAX_PUBLIC_WIRES {
            let message = "the circuit has over a million public bits, the limit of a setup";
            return Err(Error::new(Code::LimitExceeded, message).in_field("circuit"));
        }
        Ok(Self {
            name: keyed(definition.name())?,
            params,
            texts,
            form: Form::Boolean(definition, relation),
        })
    }

    /// Its name without keys.
    pub(super) fn bare_name(&self) -> &'static str {
        self.name.trim_start_matches(PREFIX)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let texts: usize = self.texts.iter().map(Vec::len).sum();
        match &self.form {
            Form::Mimc(preimage) => size_of_val(preimage.constants()),
            Form::Boolean(_, relation) => texts + 2 * relation.memory_bytes(),
        }
    }

    /// Spells parameters that a user gave as this circuit's are.
    pub(super) fn spell_params(&self, given: &Params) -> Result<Params> {
        match &self.form {
            Form::Mimc(_) => mimc::params(given),
            Form::Boolean(definition, _) => definition.params(given, None),
        }
    }

    pub(super) fn spell_public(&self, given: &[String]) -> Result<Vec<String>> {
        match &self.form {
            Form::Mimc(_) => Preimage::public(given),
            Form::Boolean(definition, _) => definition.public(&self.params, given),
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

    /// With the context's.
    pub(super) fn public_wires(&self) -> usize {
        1 + match &self.form {
            Form::Mimc(_) => 1,
            Form::Boolean(_, relation) => boolean::public_wires(relation.gates()),
        }
    }

    /// The public values, and then the context's hash.
    pub(super) fn public_inputs(&self, statement: &Statement) -> Result<Vec<Fr>> {
        let mut inputs = match &self.form {
            Form::Mimc(_) => vec![Preimage::read_hash(&statement.public)?],
            Form::Boolean(_, relation) => boolean::pack(&relation.claim(&statement.public)?),
        };
        let hash = blake3::derive_key("proofmill v1 groth16 context", &statement.context);
        inputs.push(Fr::from_le_bytes_mod_order(&hash));
        Ok(inputs)
    }

    pub(super) fn constraints(&self, control: &Control) -> Result<Builder> {
        let mut builder = Builder::constraining(self.public_wires());
        match &self.form {
            Form::Mimc(preimage) => super::mimc::build(&mut builder, preimage, [Fr::ZERO; 2]),
            Form::Boolean(_, relation) => {
                boolean::build(&mut builder, relation.gates(), [&[]; 2], control)?
            }
        }
        Ok(builder)
    }

    /// The values of its `wires` wires, and perhaps one more. A false witness gives some that fail a constraint.
    pub(super) fn solve(
        &self,
        statement: &Statement,
        secret: &Witness,
        wires: usize,
        control: &Control,
    ) -> Result<Builder> {
        let mut builder = Builder::solving(&self.public_inputs(statement)?, wires + 1);
        match &self.form {
            Form::Mimc(preimage) => {
                super::mimc::build(&mut builder, preimage, Preimage::unpack(secret)?)
            }
            Form::Boolean(_, relation) => {
                let public = relation.claim(&statement.public)?.input;
                boolean::build(
                    &mut builder,
                    relation.gates(),
                    [secret.expose(), &public],
                    control,
                )?;
            }
        }
        Ok(builder)
    }
}

const PREFIX: &str = "keyed-";

fn keyed(name: &str) -> Result<&'static str> {
    CIRCUITS
        .into_iter()
        .find(|keyed| keyed.strip_prefix(PREFIX) == Some(name))
        .ok_or_else(|| no_setup(name))
}

fn no_setup(name: &str) -> Error {
    let message = format!("groth16 has no setup for {}", proofmill_core::text::quoted(name));
    Error::new(Code::UnknownSystem, message).in_field("circuit")
}
