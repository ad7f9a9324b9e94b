//! A circuit, and how it is paired with a system.

use std::sync::Arc;

use proofmill_circuit::{Definition, Port};
use proofmill_core::{Code, Error, Params, Result, VerifierHash, Witness};
use proofmill_system::{KeyedCircuit, SystemCircuit};

use crate::files::FileHandle;
use crate::gates::GateCircuit;
use crate::{Catalog, System};

/// A circuit that can be proved or verified here, paired with its default system. Clones share it.
#[derive(Clone)]
pub struct Circuit {
    /// The circuit as `system` has it.
    pub(crate) form: Arc<dyn SystemCircuit>,
    pub(crate) system: System,
    pub(crate) origin: Origin,
}

#[derive(Clone)]
pub(crate) enum Origin {
    /// Gates, built in or from a file, which several systems may prove.
    Gates(Arc<dyn Definition>),
    /// A built-in circuit that systems have only in their own terms.
    Systems,
    /// A key file, which only the system that read it proves.
    Keys(Arc<dyn KeyedCircuit>, FileHandle),
}

impl Circuit {
    /// Pairs the circuit of this name and origin with a system, if that system proves it without keys.
    fn with_system(name: &str, origin: &Origin, system: &System) -> Option<Self> {
        let form: Arc<dyn SystemCircuit> = match (origin, system.own_circuit(name)) {
            (Origin::Gates(_) | Origin::Systems, Some(own)) => own.clone(),
            (Origin::Gates(definition), None) if system.object().proves_gates(name) => {
                Arc::new(GateCircuit { definition: definition.clone(), system: system.clone() })
            }
            _ => return None,
        };
        Some(Self { form, system: system.clone(), origin: origin.clone() })
    }

    /// The circuit's name in statements.
    pub fn name(&self) -> &str {
        self.form.name()
    }

    /// The circuit's identity.
    pub fn verifier_hash(&self) -> VerifierHash {
        self.form.verifier_hash()
    }

    /// The system that proves the circuit unless a request names another.
    pub fn default_system(&self) -> &'static str {
        self.system.name
    }

    /// The kind of file that the circuit came from.
    pub fn format(&self) -> &str {
        self.keys().map_or(self.name(), |keys| keys.format())
    }

    /// What a verifier needs, unless that is the circuit's own file.
    pub fn verifying_key(&self) -> Option<Vec<u8>> {
        self.keys().map(|keys| keys.verifying_key())
    }

    /// Describes the circuit in one line for a person.
    pub fn summary(&self) -> String {
        let summary = match &self.origin {
            Origin::Gates(definition) => definition.summary(),
            Origin::Systems => None,
            Origin::Keys(keys, _) => Some(keys.summary()),
        };
        summary.unwrap_or_else(|| "built in".into())
    }

    /// The circuit's inputs and public values, if they have names.
    pub fn ports(&self) -> Vec<Port> {
        if let Origin::Gates(definition) = &self.origin { definition.ports() } else { Vec::new() }
    }

    /// What looks like an oversight in the circuit's file, or a flaw in its keys.
    pub fn warnings(&self) -> Vec<String> {
        match &self.origin {
            Origin::Gates(definition) => definition.warnings(),
            _ => self.key_warning().into_iter().collect(),
        }
    }

    /// Identifies the circuit in the cache. Two `.zk` files can share a verifier hash and differ in their line
    /// numbers, which errors show.
    pub(crate) fn cache_id(&self) -> VerifierHash {
        let source =
            if let Origin::Gates(definition) = &self.origin { definition.source() } else { None };
        source.map_or_else(
            || self.verifier_hash(),
            |text| blake3::derive_key("proofmill cached zk file", text.as_bytes()),
        )
    }

    /// Why anyone can forge proofs under the circuit's keys, if the keys show such a flaw.
    pub fn flaw(&self) -> Option<&'static str> {
        self.keys()?.flaw()
    }

    /// A warning that holds for every proof under the circuit's keys.
    pub fn key_warning(&self) -> Option<String> {
        self.system.object().key_warning(&self.keys()?.params(&Params::new(), None).ok()?)
    }

    /// Checks parameters, as the default system takes them.
    pub fn check_params(&self, given: &Params) -> Result<()> {
        self.form.params(&self.system.split_options(given.clone()).0, None).map(drop)
    }

    /// Refuses a hash, which would take the text of a JSON input for its message. Only a hash has a `length`.
    pub fn check_takes_json(&self) -> Result<()> {
        let fixed =
            self.keys().and_then(|keys| keys.params(&Params::new(), None).ok()).unwrap_or_default();
        let has_a_fixed_length = fixed.contains_key("length") || fixed.contains_key("max-length");
        if has_a_fixed_length || self.check_params(&[("length".into(), "1".into())].into()).is_ok()
        {
            let message = format!("{} hashes a message, so give \"text\" or \"hex\"", self.name());
            return Err(Error::invalid("input", message));
        }
        Ok(())
    }

    pub(crate) fn keys(&self) -> Option<&Arc<dyn KeyedCircuit>> {
        if let Origin::Keys(keys, _) = &self.origin { Some(keys) } else { None }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        match &self.origin {
            Origin::Gates(definition) => definition.memory_bytes(),
            Origin::Systems => 0,
            Origin::Keys(keys, _) => keys.memory_bytes(),
        }
    }
}

impl Catalog {
    /// Finds a built-in circuit by its name.
    pub fn built_in(&self, name: &str) -> Result<Circuit> {
        let origin = proofmill_circuit::built_in(name).map_or(Origin::Systems, Origin::Gates);
        self.with_default_system(name, &origin).ok_or_else(|| self.unknown_circuit(name))
    }

    pub(crate) fn with_default_system(&self, name: &str, origin: &Origin) -> Option<Circuit> {
        self.in_order_for(name).find_map(|system| Circuit::with_system(name, origin, system))
    }

    /// The systems that ask to be this circuit's default, and then every system.
    pub(crate) fn in_order_for(&self, circuit: &str) -> impl Iterator<Item = &System> {
        let preferred =
            self.systems.iter().filter(move |system| system.default_for.contains(&circuit));
        preferred.chain(&self.systems)
    }

    /// Makes up a witness to benchmark with, under the named system or the circuit's default one.
    pub fn sample_witness(
        &self,
        circuit: &Circuit,
        system: Option<&str>,
        params: &Params,
    ) -> Result<Witness> {
        let circuit = self.resolve_system(circuit, system)?;
        circuit.form.sample_witness(&circuit.system.split_options(params.clone()).0)
    }

    /// Pairs a circuit with the named system, or with its default one. The parameters and the public
    /// values that the result takes can differ from one system to the next.
    pub(crate) fn resolve_system(
        &self,
        circuit: &Circuit,
        system: Option<&str>,
    ) -> Result<Circuit> {
        let (name, default) = (circuit.name(), circuit.default_system());
        let system = self.system(system.unwrap_or(default))?;
        if circuit.keys().is_some() && system.name == default {
            return Ok(Circuit { system: system.clone(), ..circuit.clone() });
        }
        Circuit::with_system(name, &circuit.origin, system).ok_or_else(|| {
            let message = if system.has_setup_for(name) {
                format!(
                    "{} needs keys for a {name} circuit: make them with `proofmill setup`, and give \
                     those as the circuit",
                    system.name
                )
            } else {
                format!("{} cannot prove a {name} circuit; {default} can", system.name)
            };
            Error::new(Code::UnknownSystem, message).in_field("system")
        })
    }
}
