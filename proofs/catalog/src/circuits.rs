use proofmill_circuit::Definition;
use proofmill_circuit::builtin::{SHA1, SHA256};
use proofmill_core::text::quoted;
use proofmill_core::{Code, Error, Params, Result, Witness};

use crate::System;
use crate::systems::ZKBOO;

const BUILT_IN: [&dyn Definition; 2] = [&SHA1, &SHA256];

/// A circuit that can be proved or verified here.
#[derive(Clone)]
pub struct Circuit {
    pub(crate) definition: &'static dyn Definition,
}

impl Circuit {
    /// The built-in circuit of this name.
    pub fn built_in(name: &str) -> Result<Self> {
        let definition = BUILT_IN.into_iter().find(|definition| definition.name() == name);
        definition.map(|definition| Self { definition }).ok_or_else(|| {
            let known = BUILT_IN.map(Definition::name).join(", ");
            let message = format!("no circuit is named {}; built in are {known}", quoted(name));
            Error::new(Code::UnknownCircuit, message).in_field("circuit")
        })
    }

    /// A witness to benchmark with.
    pub fn sample_witness(&self, params: &Params) -> Result<Witness> {
        self.definition.sample_witness(params)
    }

    /// The system of this name, or the circuit's default.
    pub(crate) fn system(&self, name: Option<&str>) -> Result<&'static System> {
        name.map_or(Ok(&ZKBOO), System::named)
    }

    pub(crate) fn kind(&self, system: &System) -> String {
        kind(system, self.definition.name())
    }
}

impl System {
    /// Every [`Plan::kind`](crate::Plan::kind) of job that this release proves with this system.
    pub fn kinds(&self) -> Vec<String> {
        BUILT_IN.map(|definition| kind(self, definition.name())).into()
    }
}

fn kind(system: &System, circuit: &str) -> String {
    format!("{}/{circuit}", system.name)
}
