use std::collections::BTreeSet;
use std::io::BufRead;
use std::sync::Arc;

use proofmill_circuit::bristol::Bristol;
use proofmill_circuit::builtin::{AES128, BLAKE3, LOWMC, Mimc, SHA1, SHA256};
use proofmill_circuit::{Definition, Native, built_in_hash, mimc};
use proofmill_core::text::quoted;
use proofmill_core::{Code, Error, Params, Result, Statement, VerifierHash, Witness};

use crate::sources::Keyed;
use crate::systems::{Proves, ZKBOO};
use crate::{SYSTEMS, System};

const BUILT_IN: [&dyn Definition; 6] = [&AES128, &BLAKE3, &LOWMC, &Mimc, &SHA1, &SHA256];
/// Kept free for what this build may lack.
const RESERVED: [&str; 3] = ["circom", "range", "tinyram"];

/// A circuit that can be proved or verified here.
#[derive(Clone)]
pub struct Circuit(pub(crate) Origin);

#[derive(Clone)]
pub(crate) enum Origin {
    BuiltIn(&'static dyn Definition),
    Native(&'static dyn Native, &'static System),
    Bristol(Arc<Bristol>),
    Keyed(Keyed),
}

/// What a circuit is to a proof system.
pub(crate) enum Form<'a> {
    Gates(&'a dyn Definition),
    Native(&'a dyn Native),
    Keyed(&'a Keyed),
}

impl Circuit {
    /// The built-in circuit of this name.
    pub fn built_in(name: &str) -> Result<Self> {
        let definition = BUILT_IN.into_iter().find(|definition| definition.name() == name);
        let gates = definition.map(|definition| Self(Origin::BuiltIn(definition)));
        gates
            .or_else(|| SYSTEMS.iter().find_map(|system| Self::native(name, system)))
            .ok_or_else(|| Self::unknown(name))
    }

    fn native(name: &str, system: &'static System) -> Option<Self> {
        let native = system.natives().iter().find(|native| native.name() == name)?;
        Some(Self(Origin::Native(*native, system)))
    }

    /// The error for a name that is neither built in nor registered.
    pub fn unknown(name: &str) -> Error {
        match System::owning(name) {
            Ok(None) => {}
            Ok(Some(_)) => {
                let message = format!(
                    "{name} needs keys: make them with `proofmill setup {name}`, and give those as the circuit"
                );
                return Error::new(Code::CircuitNotFound, message).in_field("circuit");
            }
            Err(left_out) => return left_out,
        }
        let natives = SYSTEMS.iter().flat_map(System::natives).map(|native| native.name());
        let known: BTreeSet<_> =
            BUILT_IN.map(Definition::name).into_iter().chain(natives).collect();
        let known = Vec::from_iter(known).join(", ");
        let message = format!("no circuit is named {}; built in are {known}", quoted(name));
        Error::new(Code::CircuitNotFound, message).in_field("circuit")
    }

    /// Reads a Bristol file, and checks all of it.
    pub fn bristol(file: impl BufRead) -> Result<Self> {
        Ok(Self(Origin::Bristol(Bristol::read(file)?.into())))
    }

    /// Whether a statement with this circuit name is of a file, which its verifier hash names.
    pub fn is_from_a_file(name: &str) -> bool {
        name == Bristol::NAME || System::with_keys_for(name).is_some()
    }

    /// Whether no circuit may be registered under this name.
    pub fn is_reserved(name: &str) -> bool {
        Self::built_in(name).is_ok() || Self::is_from_a_file(name) || RESERVED.contains(&name)
    }

    /// What one of a circuit's public values is, where its place does not say.
    pub fn public_label(name: &str, index: usize) -> Option<&'static str> {
        let labels = ["program hash", "public tape hash", "step bound", "answer"];
        labels.get(index).copied().filter(|_| name == "tinyram")
    }

    /// What its proofs call it.
    pub fn name(&self) -> &str {
        match self.form() {
            Form::Gates(definition) => definition.name(),
            Form::Native(native) => native.name(),
            Form::Keyed(keyed) => keyed.circuit.name(),
        }
    }

    /// Its identity.
    pub fn verifier_hash(&self) -> VerifierHash {
        match self.form() {
            Form::Gates(definition) => definition.verifier_hash(),
            Form::Native(native) => built_in_hash(native.name()),
            Form::Keyed(keyed) => keyed.circuit.verifier_hash(),
        }
    }

    /// What kind of file it came from.
    pub fn format(&self) -> &str {
        self.keyed().map_or(self.name(), |keyed| keyed.circuit.format())
    }

    /// Whether a circuit of this [`format`](Self::format) has a [`verifying_key`](Self::verifying_key).
    pub fn has_keys(format: &str) -> bool {
        format != Bristol::NAME
    }

    /// What a verifier needs, unless that is the circuit's own file.
    pub fn verifying_key(&self) -> Option<Vec<u8>> {
        self.keyed().map(|keyed| keyed.circuit.verifying_key())
    }

    /// One line for a person.
    pub fn summary(&self) -> String {
        let file = match &self.0 {
            Origin::BuiltIn(_) | Origin::Native(..) => return "built in".into(),
            Origin::Keyed(keyed) => return keyed.circuit.summary(),
            Origin::Bristol(file) => file,
        };
        let widths = |widths: &[usize]| match widths.len() {
            ..=8 => widths.iter().map(usize::to_string).collect::<Vec<_>>().join(" + "),
            _ => widths.iter().sum::<usize>().to_string(),
        };
        let netlist = file.netlist();
        let (inputs, outputs) = (widths(netlist.input_widths()), widths(netlist.output_widths()));
        format!("{inputs} bits in, {outputs} out, {} AND gates", netlist.multiplications())
    }

    /// What is wrong with every proof under its keys, if anything is.
    pub fn weakness(&self) -> Option<String> {
        let keys = System::with_keys_for(self.name())?.keys()?;
        (keys.weakness)(&self.params(&Params::new(), None).ok()?)
    }

    /// Checks parameters, as its default system takes them.
    pub fn check_params(&self, given: &Params) -> Result<()> {
        self.params(given, None).map(drop)
    }

    /// A witness to benchmark with.
    pub fn sample_witness(&self, params: &Params) -> Result<Witness> {
        match self.form() {
            Form::Gates(definition) => definition.sample_witness(params),
            Form::Native(native) => Ok(native.sample_witness()),
            Form::Keyed(keyed) => keyed.circuit.sample_witness().ok_or_else(|| {
                Error::invalid("witness", "no input can be made up for this circuit; give one")
            }),
        }
    }

    pub(crate) fn form(&self) -> Form<'_> {
        match &self.0 {
            Origin::BuiltIn(definition) => Form::Gates(*definition),
            Origin::Native(native, _) => Form::Native(*native),
            Origin::Bristol(file) => Form::Gates(&**file),
            Origin::Keyed(keyed) => Form::Keyed(keyed),
        }
    }

    pub(crate) fn keyed(&self) -> Option<&Keyed> {
        if let Origin::Keyed(keyed) = &self.0 { Some(keyed) } else { None }
    }

    /// See [`Definition::params`].
    pub(crate) fn params(&self, given: &Params, witness: Option<&Witness>) -> Result<Params> {
        match self.form() {
            Form::Gates(definition) => definition.params(given, witness),
            Form::Native(native) => native.params(given),
            Form::Keyed(keyed) => keyed.circuit.params(given),
        }
    }

    /// See [`Definition::public`].
    pub(crate) fn public(&self, params: &Params, given: &[String]) -> Result<Vec<String>> {
        match self.form() {
            Form::Gates(definition) => definition.public(params, given),
            Form::Native(native) => native.public(given),
            Form::Keyed(keyed) => keyed.circuit.public(given),
        }
    }

    /// See [`KeyedCircuit::public_values_task`](proofmill_core::KeyedCircuit::public_values_task).
    pub fn public_values_task(&self, witness: &Witness) -> Result<Witness> {
        let keyed = self.keyed().ok_or_else(Error::needs_circom)?;
        keyed.circuit.public_values_task(witness)
    }

    pub(crate) fn has_public_values(&self) -> bool {
        self.keyed().is_none_or(|keyed| keyed.circuit.public_count() != Some(0))
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        match &self.0 {
            Origin::BuiltIn(_) | Origin::Native(..) => 0,
            Origin::Bristol(file) => file.memory_bytes(),
            Origin::Keyed(keyed) => keyed.circuit.memory_bytes(),
        }
    }

    /// The system that proves it unless another is named.
    pub fn default_system(&self) -> &'static str {
        match &self.0 {
            Origin::BuiltIn(_) | Origin::Bristol(_) => ZKBOO.name,
            Origin::Native(_, system) => system.name,
            Origin::Keyed(keyed) => keyed.circuit.system(),
        }
    }

    /// The system of this name, or the default, with this circuit as that system has it. Its
    /// parameters and its public values may differ from one system to the next.
    pub(crate) fn under(&self, name: Option<&str>) -> Result<(Self, &'static System)> {
        let (own, circuit) = (self.default_system(), self.name());
        let system = System::named(name.unwrap_or(own))?;
        if let Some(circuit) =
            (system.name == own).then(|| self.clone()).or_else(|| Self::native(circuit, system))
        {
            return Ok((circuit, system));
        }
        let message = match (system.keys(), self.form()) {
            (Some(_), Form::Gates(_)) if system.own_circuit().is_none() => format!(
                "{} needs keys for a {circuit} circuit: make them with `proofmill setup`, and give those as the circuit",
                system.name
            ),
            _ => format!("{} cannot prove a {circuit} circuit; {own} can", system.name),
        };
        Err(Error::new(Code::UnknownSystem, message).in_field("system"))
    }

    pub(crate) fn kind(&self, system: &System) -> String {
        kind(system, self.name())
    }
}

/// What a person should know of a statement, beyond its fields.
#[derive(Debug, Default)]
pub struct Remarks {
    /// Its parameters are too weak to keep a secret.
    pub benchmark_only: bool,
    /// One line each.
    pub notes: Vec<String>,
}

impl Remarks {
    /// They follow from the statement alone.
    pub fn on(Statement { circuit, params, .. }: &Statement) -> Self {
        let bare = circuit.trim_start_matches("keyed-");
        let weakness = mimc::weakness(params).filter(|_| bare == mimc::NAME);
        let disclosure = (bare == Bristol::NAME).then(|| Bristol::disclosure(params)).flatten();
        let forgery = System::with_keys_for(circuit)
            .and_then(System::keys)
            .and_then(|keys| (keys.weakness)(params));
        Self {
            benchmark_only: weakness.is_some(),
            notes: weakness.into_iter().chain(disclosure).chain(forgery).collect(),
        }
    }
}

impl System {
    /// Every [`Plan::kind`](crate::Plan::kind) of job that this release proves with this system.
    pub fn kinds(&self) -> Vec<String> {
        let circuits = match &self.proves {
            Proves::Gates(_) => {
                BUILT_IN.into_iter().map(Definition::name).chain([Bristol::NAME]).collect()
            }
            Proves::Natives(natives) => natives.iter().map(|native| native.name()).collect(),
            Proves::Keys(keys) => keys.circuits.to_vec(),
        };
        circuits.into_iter().map(|circuit| kind(self, circuit)).collect()
    }
}

fn kind(system: &System, circuit: &str) -> String {
    format!("{}/{circuit}", system.name)
}
