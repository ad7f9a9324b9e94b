use std::sync::Arc;

use proofmill_circuit::Definition;
use proofmill_core::{Params, Result, VerifierHash, Witness};
use proofmill_system::{PreparedCircuit, SystemCircuit};

use crate::System;

/// A gate circuit under a system that proves gates. The statement is the same under every such system.
pub(crate) struct GateCircuit {
    pub(crate) definition: Arc<dyn Definition>,
    pub(crate) system: System,
}

impl SystemCircuit for GateCircuit {
    fn name(&self) -> &str {
        self.definition.name()
    }

    fn verifier_hash(&self) -> VerifierHash {
        self.definition.verifier_hash()
    }

    fn params(&self, given: &Params, witness: Option<&Witness>) -> Result<Params> {
        self.definition.params(given, witness)
    }

    fn public(&self, params: &Params, given: &[String]) -> Result<Vec<String>> {
        self.definition.public(params, given)
    }

    fn has_public_values(&self) -> bool {
        self.definition.has_public_values()
    }

    fn sample_witness(&self, params: &Params) -> Result<Witness> {
        self.definition.sample_witness(params)
    }

    fn prepare(self: Arc<Self>, params: &Params) -> Result<Box<dyn PreparedCircuit>> {
        self.system.object().prepare_gates(&*self.definition, params)
    }
}
