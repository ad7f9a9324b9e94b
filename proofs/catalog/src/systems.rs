use std::sync::Arc;

use proofmill_circuit::Relation;
use proofmill_core::text::quoted;
use proofmill_core::{
    CircuitFile, Code, Error, KeyedCircuit, Level, Params, ProofFile, ProofSystem, Result, Sandbox,
    Snarkjs,
};
use proofmill_zkboo::{MAX_SECURITY_BITS, Zkboo};

/// A way to prove.
#[derive(Debug)]
pub struct System {
    /// Its name in statements, flags and metrics.
    pub name: &'static str,
    /// The level that a verifier asks for unless it says otherwise.
    pub default_security_bits: u32,
    /// Whether many proofs are checked sooner together than one by one. Its proofs are then small.
    pub combines: bool,
    /// Whether it can prove on a GPU, if only some circuits.
    pub has_gpu_path: bool,
    pub(crate) proves: Proves,
    pub(crate) claimed_level: fn(&ProofFile) -> Result<Level>,
}

#[derive(Debug)]
pub(crate) enum Proves {
    /// Built-in and Bristol circuits.
    Gates(fn(Arc<dyn Relation>) -> Box<dyn ProofSystem>),
    /// Circuits that come with their keys.
    #[cfg_attr(not(feature = "groth16"), expect(dead_code))]
    Keys(Keys),
}

/// How a system's keys are read, and its proofs written for other tools.
#[derive(Debug)]
pub(crate) struct Keys {
    /// What its proofs call every such circuit.
    pub(crate) circuit: &'static str,
    pub(crate) is_key: fn(&[u8]) -> bool,
    pub(crate) read: fn(&mut dyn CircuitFile, Sandbox) -> Result<Arc<dyn KeyedCircuit>>,
    pub(crate) weakness: fn(&Params) -> Option<String>,
    pub(crate) snarkjs: fn(&ProofFile) -> Result<Snarkjs>,
    pub(crate) calldata: fn(&ProofFile) -> Result<String>,
    /// The length of the bodies that have calldata.
    pub(crate) calldata_body_bytes: usize,
}

pub(crate) const ZKBOO: System = System {
    name: "zkboo",
    default_security_bits: MAX_SECURITY_BITS,
    combines: false,
    has_gpu_path: true,
    proves: Proves::Gates(|relation| Box::new(Zkboo::prepare(relation))),
    claimed_level: Zkboo::claimed_level,
};

#[cfg(feature = "groth16")]
const GROTH16: System = System {
    name: proofmill_groth16::SYSTEM,
    default_security_bits: proofmill_groth16::DEFAULT_SECURITY_BITS,
    combines: true,
    has_gpu_path: false,
    proves: Proves::Keys(Keys {
        circuit: proofmill_groth16::CIRCUIT,
        is_key: proofmill_groth16::is_key,
        read: proofmill_groth16::read,
        weakness: proofmill_groth16::weakness,
        snarkjs: proofmill_groth16::snarkjs,
        calldata: proofmill_groth16::calldata,
        calldata_body_bytes: proofmill_groth16::CALLDATA_BODY_BYTES,
    }),
    claimed_level: proofmill_groth16::claimed_level,
};

/// Every system in this build.
pub const SYSTEMS: &[System] = &[
    ZKBOO,
    #[cfg(feature = "groth16")]
    GROTH16,
];

impl System {
    /// The system of this name.
    pub fn named(name: &str) -> Result<&'static Self> {
        SYSTEMS.iter().find(|system| system.name == name).ok_or_else(|| {
            let known = SYSTEMS.iter().map(|system| system.name).collect::<Vec<_>>().join(", ");
            let message =
                format!("no proof system is named {}; this build has {known}", quoted(name));
            Error::new(Code::UnknownSystem, message).in_field("system")
        })
    }

    /// The refusal of a GPU for this system, or for this one of its circuits.
    pub fn no_gpu_path(&self, circuit: Option<&str>) -> Error {
        let what = circuit.filter(|_| self.has_gpu_path).unwrap_or(self.name);
        let message =
            format!("{what} has no GPU path; only zkboo has one, for every circuit but mimc");
        Error::new(Code::NoGpu, message).in_field("device")
    }

    pub(crate) fn keys(&self) -> Option<&Keys> {
        if let Proves::Keys(keys) = &self.proves { Some(keys) } else { None }
    }

    /// The one whose keys make circuits of this name.
    pub(crate) fn with_keys_for(circuit: &str) -> Option<&'static Self> {
        SYSTEMS.iter().find(|system| system.keys().is_some_and(|keys| keys.circuit == circuit))
    }
}
