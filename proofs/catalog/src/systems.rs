use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use proofmill_circuit::BUILT_IN;
use proofmill_core::text::quoted;
use proofmill_core::{Code, Error, Result, Statement};
use proofmill_system::{ProofSystem, SystemCircuit, SystemInfo};

use crate::files::GATE_FILE_CIRCUITS;
use crate::{Catalog, features};

/// A system in a catalog. Clones share the system, and each dereferences to its [`SystemInfo`].
#[derive(Clone)]
pub struct System(Arc<Entry>);

struct Entry {
    info: SystemInfo,
    own_circuits: Vec<Arc<dyn SystemCircuit>>,
    object: Box<dyn ProofSystem>,
}

impl Deref for System {
    type Target = SystemInfo;

    fn deref(&self) -> &SystemInfo {
        &self.0.info
    }
}

impl fmt::Debug for System {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl System {
    pub(crate) fn new(system: impl ProofSystem + 'static) -> Self {
        let (info, own_circuits) = (system.info(), system.own_circuits());
        Self(Arc::new(Entry { info, own_circuits, object: Box::new(system) }))
    }

    pub(crate) fn object(&self) -> &dyn ProofSystem {
        &*self.0.object
    }

    pub(crate) fn own_circuits(&self) -> &[Arc<dyn SystemCircuit>] {
        &self.0.own_circuits
    }

    pub(crate) fn own_circuit(&self, name: &str) -> Option<&Arc<dyn SystemCircuit>> {
        self.own_circuits().iter().find(|circuit| circuit.name() == name)
    }

    /// Whether the system can prove the built-in circuit of this name, if need be after a setup.
    pub fn can_prove(&self, circuit: &str) -> bool {
        let has_gates = proofmill_circuit::built_in(circuit).is_some();
        (has_gates && self.object().proves_gates(circuit))
            || self.own_circuit(circuit).is_some()
            || self.has_setup_for(circuit)
    }

    /// Every [`Plan::kind`](crate::Plan::kind) of job that this release proves with this system.
    pub fn kinds(&self) -> Vec<String> {
        let gates = BUILT_IN.iter().map(|circuit| circuit.name()).chain(GATE_FILE_CIRCUITS);
        let gates = gates
            .filter(|name| self.object().proves_gates(name) && self.own_circuit(name).is_none());
        let own = self.own_circuits().iter().map(|circuit| circuit.name());
        let keyed = self.keyed_circuits.iter().map(|circuit| circuit.name);
        gates.chain(own).chain(keyed).map(|circuit| self.kind(circuit)).collect()
    }

    pub(crate) fn kind(&self, circuit: &str) -> String {
        format!("{}/{circuit}", self.name)
    }
}

impl Catalog {
    /// Every system, in the order of the list.
    pub fn systems(&self) -> &[System] {
        &self.systems
    }

    /// Finds a system by its name.
    pub fn system(&self, name: &str) -> Result<&System> {
        if let Some(system) = self.systems.iter().find(|system| system.name == name) {
            return Ok(system);
        }
        features::check_system(name)?;
        let known = self.systems.iter().map(|system| system.name).collect::<Vec<_>>().join(", ");
        let message = format!("no proof system is named {}; this build has {known}", quoted(name));
        Err(Error::new(Code::UnknownSystem, message).in_field("system"))
    }

    /// The level to show for a stored job. A release may have lowered its estimate since the job was stored.
    pub fn current_level(&self, statement: &Statement, stored_bits: u32) -> u32 {
        self.system(&statement.system).map_or(stored_bits, |system| {
            stored_bits.min(system.object().max_security_bits(&statement.params))
        })
    }
}
