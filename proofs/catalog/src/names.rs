//! What can be told from a circuit's name alone, without its file.

use std::collections::BTreeSet;

use proofmill_circuit::builtin::{KECCAK256, SHA3_256};
use proofmill_circuit::{BUILT_IN, Remarks, ZK_FILE};
use proofmill_core::text::quoted;
use proofmill_core::{Code, Error, Statement};
use proofmill_system::{KeySource, KeyedCircuitInfo};

use crate::files::GATE_FILE_CIRCUITS;
use crate::{Catalog, System, features};

/// Names that were free in a release. A tenant's own circuit of such a name comes first.
const ONCE_FREE_NAMES: [&str; 4] = [KECCAK256.name, SHA3_256.name, ZK_FILE, "keyed-zk"];

impl Catalog {
    /// Finds the circuit of this name that comes from a key file, with the first system that reads one.
    pub(crate) fn keyed_circuit(&self, name: &str) -> Option<(&System, &'static KeyedCircuitInfo)> {
        self.systems.iter().find_map(|system| {
            system
                .keyed_circuits
                .iter()
                .find(|keyed| keyed.name == name)
                .map(|keyed| (system, keyed))
        })
    }

    /// Whether a statement with this circuit name is about a file, which its verifier hash identifies.
    pub fn is_from_a_file(&self, circuit: &str) -> bool {
        GATE_FILE_CIRCUITS.contains(&circuit) || self.keyed_circuit(circuit).is_some()
    }

    /// Whether this name can never mean a registered circuit. A built-in circuit whose name is not reserved
    /// yields to a circuit that the tenant already has under that name.
    pub fn is_reserved(&self, name: &str) -> bool {
        let is_built_in = self.built_in_names().any(|built_in| built_in == name);
        (is_built_in || self.is_from_a_file(name) || features::is_reserved(name))
            && !ONCE_FREE_NAMES.contains(&name)
    }

    /// Whether this name means a built-in circuit for every tenant.
    pub fn is_always_built_in(&self, name: &str) -> bool {
        self.is_reserved(name) && self.built_in(name).is_ok()
    }

    /// Whether a verifier must name the statement's system, because its circuit has another by default.
    pub fn needs_its_system_named(&self, circuit: &str, system: &str) -> bool {
        let default = if GATE_FILE_CIRCUITS.contains(&circuit) {
            self.in_order_for(circuit)
                .find(|it| it.object().proves_gates(circuit))
                .map(|it| it.name)
        } else {
            self.built_in(circuit).ok().map(|built_in| built_in.default_system())
        };
        default.is_some_and(|default| default != system)
    }

    /// What a circuit's public value at this index means, if the circuit labels its values.
    pub fn public_label(&self, circuit: &str, index: usize) -> Option<&'static str> {
        self.keyed_circuit(circuit)?.1.public_labels.get(index).copied()
    }

    /// The extension of the file that a verifier needs, for a circuit that is from a file.
    pub fn verifier_file_extension(&self, circuit: &str) -> &'static str {
        let unkeyed = if circuit == ZK_FILE { "zk" } else { "txt" };
        self.keyed_circuit(circuit).map_or(unkeyed, |(_, keyed)| keyed.extension)
    }

    /// What a person should know about a statement, beyond its fields.
    pub fn remarks(&self, Statement { circuit, params, .. }: &Statement) -> Remarks {
        let Some((system, keyed)) = self.keyed_circuit(circuit) else {
            return Remarks::on(circuit, params);
        };
        let mut remarks = match keyed.source {
            KeySource::SetupFor(unkeyed) => Remarks::on(unkeyed, params),
            KeySource::SetupAlone | KeySource::OtherTool => Remarks::default(),
        };
        remarks.notes.extend(system.object().key_warning(params));
        remarks
    }

    /// The error for a name that is neither built in nor registered.
    pub fn unknown_circuit(&self, name: &str) -> Error {
        let message = match self.exists_only_with_keys(name) {
            Err(left_out) => return left_out,
            Ok(true) => format!(
                "{name} needs keys: make them with `proofmill setup {name}`, and give those as the circuit"
            ),
            Ok(false) => {
                let known = Vec::from_iter(BTreeSet::from_iter(self.built_in_names())).join(", ");
                format!("no circuit is named {}; the built-in circuits are {known}", quoted(name))
            }
        };
        Error::new(Code::CircuitNotFound, message).in_field("circuit")
    }

    /// The names of the built-in circuits. A name repeats if several systems have their own form of it.
    fn built_in_names(&self) -> impl Iterator<Item = &str> {
        let own = self.systems.iter().flat_map(System::own_circuits).map(|circuit| circuit.name());
        BUILT_IN.iter().map(|circuit| circuit.name()).chain(own)
    }
}
