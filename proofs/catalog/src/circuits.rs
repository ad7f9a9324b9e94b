use std::io::BufRead;
use std::sync::Arc;

use proofmill_circuit::Definition;
use proofmill_circuit::bristol::Bristol;
use proofmill_circuit::builtin::{AES128, BLAKE3, LOWMC, Mimc, SHA1, SHA256};
use proofmill_core::text::quoted;
use proofmill_core::{Code, Error, Params, Result, Statement, VerifierHash, Witness};

use crate::System;
use crate::systems::ZKBOO;

const BUILT_IN: [&dyn Definition; 6] = [&AES128, &BLAKE3, &LOWMC, &Mimc, &SHA1, &SHA256];
/// Kept free for built-in circuits to come.
const RESERVED: [&str; 2] = ["range", "tinyram"];

/// A circuit that can be proved or verified here.
#[derive(Clone)]
pub struct Circuit(Origin);

#[derive(Clone)]
enum Origin {
    BuiltIn(&'static dyn Definition),
    File(Arc<Bristol>),
}

impl Circuit {
    /// The built-in circuit of this name.
    pub fn built_in(name: &str) -> Result<Self> {
        let definition = BUILT_IN.into_iter().find(|definition| definition.name() == name);
        definition
            .map(|definition| Self(Origin::BuiltIn(definition)))
            .ok_or_else(|| Self::unknown(name))
    }

    /// The error for a name that is neither built in nor registered.
    pub fn unknown(name: &str) -> Error {
        let known = BUILT_IN.map(Definition::name).join(", ");
        let message = format!("no circuit is named {}; built in are {known}", quoted(name));
        Error::new(Code::UnknownCircuit, message).in_field("circuit")
    }

    /// Reads a circuit file, and checks all of it.
    pub fn read(file: impl BufRead) -> Result<Self> {
        Ok(Self(Origin::File(Bristol::read(file)?.into())))
    }

    /// Whether a statement with this circuit name is of a file, which its verifier hash names.
    pub fn is_from_a_file(name: &str) -> bool {
        name == Bristol::NAME
    }

    /// Whether no circuit may be registered under this name.
    pub fn is_reserved(name: &str) -> bool {
        Self::built_in(name).is_ok() || Self::is_from_a_file(name) || RESERVED.contains(&name)
    }

    /// What its proofs call it.
    pub fn name(&self) -> &str {
        self.definition().name()
    }

    /// Its identity.
    pub fn verifier_hash(&self) -> VerifierHash {
        self.definition().verifier_hash()
    }

    /// One line for a person.
    pub fn summary(&self) -> String {
        let Origin::File(file) = &self.0 else { return "built in".into() };
        let widths = |widths: &[usize]| match widths.len() {
            ..=8 => widths.iter().map(usize::to_string).collect::<Vec<_>>().join(" + "),
            _ => widths.iter().sum::<usize>().to_string(),
        };
        let netlist = file.netlist();
        let (inputs, outputs) = (widths(netlist.input_widths()), widths(netlist.output_widths()));
        format!("{inputs} bits in, {outputs} out, {} AND gates", netlist.multiplications())
    }

    /// A witness to benchmark with.
    pub fn sample_witness(&self, params: &Params) -> Result<Witness> {
        self.definition().sample_witness(params)
    }

    pub(crate) fn definition(&self) -> &dyn Definition {
        match &self.0 {
            Origin::BuiltIn(definition) => *definition,
            Origin::File(file) => &**file,
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        if let Origin::File(file) = &self.0 { file.memory_bytes() } else { 0 }
    }

    /// The system of this name, or the circuit's default.
    pub(crate) fn system(&self, name: Option<&str>) -> Result<&'static System> {
        name.map_or(Ok(&ZKBOO), System::named)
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
        let weakness = Mimc::weakness(params).filter(|_| circuit == Mimc.name());
        let disclosure =
            Circuit::is_from_a_file(circuit).then(|| Bristol::disclosure(params)).flatten();
        Self {
            benchmark_only: weakness.is_some(),
            notes: weakness.into_iter().chain(disclosure).collect(),
        }
    }
}

impl System {
    /// Every [`Plan::kind`](crate::Plan::kind) of job that this release proves with this system.
    pub fn kinds(&self) -> Vec<String> {
        let circuits = BUILT_IN.into_iter().map(Definition::name).chain([Bristol::NAME]);
        circuits.map(|circuit| kind(self, circuit)).collect()
    }
}

fn kind(system: &System, circuit: &str) -> String {
    format!("{}/{circuit}", system.name)
}
