//! How large a circuit's proofs would be under each system, without a witness.

use proofmill_core::{Params, Result};
use proofmill_system::Options;

use crate::circuits::Origin;
use crate::{Catalog, Circuit, System};

/// What one system would make of a circuit, at its default level.
pub struct ProofSize {
    /// The system's name.
    pub system: &'static str,
    /// Whether keys must be made first.
    pub needs_setup: bool,
    /// The most bytes of a proof's body, or why the system refuses the circuit. A proof file adds its statement.
    pub body_bytes: Result<u64>,
}

impl Catalog {
    /// Lists the systems that take this kind of circuit, the default one first.
    pub fn proof_sizes(&self, circuit: &Circuit, params: &Params) -> Vec<ProofSize> {
        let size = |system: &System| {
            let (needs_setup, body_bytes) =
                match (self.resolve_system(circuit, Some(system.name)), &circuit.origin) {
                    (Ok(paired), _) => (false, self.body_bytes(&paired, params)),
                    (_, Origin::Gates(gates)) if system.has_setup_for(circuit.name()) => {
                        (true, system.object().body_bytes_after_setup(&**gates, params))
                    }
                    _ => return None,
                };
            Some(ProofSize { system: system.name, needs_setup, body_bytes })
        };
        let mut sizes: Vec<_> = self.systems.iter().filter_map(size).collect();
        sizes.sort_by_key(|size| size.system != circuit.default_system());
        sizes
    }

    fn body_bytes(&self, circuit: &Circuit, params: &Params) -> Result<u64> {
        let prepared = self.cache.prepare(circuit, &circuit.form.params(params, None)?)?;
        prepared.check_limits()?;
        let bytes = prepared.estimate(None, &Options::new())?.body_bytes;
        self.limits.check_proof_size(bytes).map(|()| bytes)
    }
}
