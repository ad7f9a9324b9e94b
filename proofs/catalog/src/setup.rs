//! Making keys, for the systems that need them.

use std::io::Write;

use proofmill_core::text::quoted;
use proofmill_core::{Code, Control, Error, Params, Result};
use proofmill_system::KeySource;

use crate::circuits::Origin;
use crate::{Catalog, Circuit, System, features};

impl Catalog {
    /// Whether the circuit of this name exists only with its keys, so that its setup takes no circuit.
    /// Fails if the name belongs to a system that this build leaves out.
    pub fn exists_only_with_keys(&self, circuit: &str) -> Result<bool> {
        features::check_circuit(circuit)?;
        Ok(self.keyed_circuit(circuit).is_some_and(|(_, it)| it.source == KeySource::SetupAlone))
    }

    /// The system that makes keys for the circuit of this name, unless a user names another.
    pub fn default_setup_system(&self, circuit: &str) -> Result<&System> {
        let own = self.keyed_circuit(circuit).filter(|(_, it)| it.source == KeySource::SetupAlone);
        own.map(|(system, _)| system)
            .or_else(|| self.systems.iter().find(|system| system.makes_keys_for_gates()))
            .ok_or_else(features::no_setup)
    }
}

impl System {
    /// Whether the system makes keys for the gate circuit of this name.
    pub fn has_setup_for(&self, circuit: &str) -> bool {
        self.key_sources().any(|source| matches!(source, KeySource::SetupFor(it) if it == circuit))
    }

    /// Makes keys for a circuit. With `None`, makes them for the system's circuit that
    /// [exists only with keys](Catalog::exists_only_with_keys). Writes the proving key, and returns the
    /// verifying key.
    pub fn setup(
        &self,
        circuit: Option<&Circuit>,
        params: &Params,
        proving_key: &mut dyn Write,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let name = self.name;
        if self.keyed_circuits.is_empty() {
            return Err(Error::invalid("system", format!("{name} needs no setup")));
        }
        let definition = match circuit.map(|circuit| (circuit.name(), &circuit.origin)) {
            Some((_, Origin::Keys(..))) => {
                return Err(Error::invalid("circuit", "this circuit has its keys already"));
            }
            Some((circuit, Origin::Gates(gates))) if self.has_setup_for(circuit) => Some(&**gates),
            Some((circuit, _)) if self.makes_keys_for_gates() => {
                let message = format!("{name} has no setup for {}", quoted(circuit));
                return Err(Error::new(Code::UnknownSystem, message).in_field("circuit"));
            }
            None if self.key_sources().any(|source| source == KeySource::SetupAlone) => None,
            _ => return Err(Error::invalid("system", format!("{name} cannot prove this circuit"))),
        };
        self.object().setup(definition, params, proving_key, control)
    }

    fn makes_keys_for_gates(&self) -> bool {
        self.key_sources().any(|source| matches!(source, KeySource::SetupFor(_)))
    }

    fn key_sources(&self) -> impl Iterator<Item = KeySource> {
        self.keyed_circuits.iter().map(|keyed| keyed.source)
    }
}
