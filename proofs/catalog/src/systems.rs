use std::io::Write;
use std::sync::Arc;

use proofmill_circuit::{Native, Relation, mimc};
use proofmill_core::text::quoted;
use proofmill_core::{
    CircuitFile, Code, Control, Error, KeyedCircuit, Level, Params, ProofFile, ProofSystem, Result,
    Sandbox, Snarkjs, Statement,
};
use proofmill_zkboo::{MAX_SECURITY_BITS, Zkboo};

use crate::{Circuit, features};

/// A way to prove.
pub struct System {
    /// Its name in statements, flags and metrics.
    pub name: &'static str,
    /// The level that a verifier asks for unless it says otherwise.
    pub default_security_bits: u32,
    /// The parameters that only set a proof's level. A verifier who omits one accepts any value of it,
    /// and holds the level to its minimum.
    pub level_params: &'static [&'static str],
    /// The highest level that a proof with these parameters can have.
    pub(crate) max_security_bits: fn(&Params) -> u32,
    /// Whether many proofs are checked sooner together than one by one. Its proofs are then small.
    pub combines: bool,
    /// Whether it can prove on a GPU, if only some circuits.
    pub has_gpu_path: bool,
    /// Whether a proof can take hours. It is then made in steps, with a checkpoint after each.
    pub is_long: bool,
    pub(crate) proves: Proves,
    /// For a proof of a circuit from a file, as far as can be told without that.
    pub(crate) claimed_level: Option<fn(&ProofFile) -> Result<Level>>,
}

impl std::fmt::Debug for System {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

pub(crate) enum Proves {
    /// Built-in and Bristol circuits.
    Gates(fn(Arc<dyn Relation>) -> Box<dyn ProofSystem>),
    /// Built-in circuits, each in its own terms.
    #[cfg_attr(
        not(any(feature = "bulletproofs", feature = "faults", feature = "stark")),
        expect(dead_code)
    )]
    Natives(&'static [&'static dyn Native]),
    /// Circuits that come with their keys.
    #[cfg_attr(not(any(feature = "groth16", feature = "recursive")), expect(dead_code))]
    Keys(Keys),
}

/// How a system's keys are read, and its proofs written for other tools.
pub(crate) struct Keys {
    /// What its proofs call such circuits.
    pub(crate) circuits: &'static [&'static str],
    pub(crate) setup: Setup,
    pub(crate) is_key: fn(&[u8]) -> bool,
    pub(crate) read: fn(&mut dyn CircuitFile, Sandbox) -> Result<Arc<dyn KeyedCircuit>>,
    pub(crate) weakness: fn(&Params) -> Option<String>,
    /// Only for the first of the circuits.
    pub(crate) exports: Option<Exports>,
}

/// Writes a proving key, and returns its verifying key.
pub(crate) enum Setup {
    /// For a circuit that other systems prove without keys.
    #[cfg_attr(not(feature = "groth16"), expect(dead_code))]
    Given(fn(&Circuit, &Params, &mut dyn Write, &Control) -> Result<Vec<u8>>),
    /// For the system's own circuit, which only keys make.
    #[cfg_attr(not(feature = "recursive"), expect(dead_code))]
    Own(fn(&Params, &mut dyn Write, &Control) -> Result<Vec<u8>>),
}

pub(crate) struct Exports {
    pub(crate) snarkjs: fn(&ProofFile) -> Result<Snarkjs>,
    pub(crate) calldata: fn(&ProofFile) -> Result<String>,
    /// The length of the bodies that have calldata.
    pub(crate) calldata_body_bytes: usize,
}

pub(crate) const ZKBOO: System = System {
    name: "zkboo",
    default_security_bits: MAX_SECURITY_BITS,
    level_params: &[],
    max_security_bits: |_| MAX_SECURITY_BITS,
    combines: false,
    has_gpu_path: true,
    is_long: false,
    proves: Proves::Gates(|relation| Box::new(Zkboo::prepare(relation))),
    claimed_level: Some(Zkboo::claimed_level),
};

#[cfg(feature = "groth16")]
const GROTH16: System = System {
    name: proofmill_groth16::SYSTEM,
    default_security_bits: proofmill_groth16::DEFAULT_SECURITY_BITS,
    level_params: &[],
    max_security_bits: |_| proofmill_groth16::MAX_SECURITY_BITS,
    combines: true,
    has_gpu_path: false,
    is_long: false,
    proves: Proves::Keys(Keys {
        circuits: &proofmill_groth16::CIRCUITS,
        setup: Setup::Given(|circuit, params, proving_key, control| {
            use proofmill_groth16::Subject;
            let subject = match &circuit.0 {
                crate::circuits::Origin::Bristol(file) => Subject::bristol(file, params),
                _ => Subject::built_in(circuit.name(), params),
            };
            proofmill_groth16::setup(&subject?, proving_key, control)
        }),
        is_key: proofmill_groth16::is_key,
        read: proofmill_groth16::read,
        weakness: proofmill_groth16::weakness,
        exports: Some(Exports {
            snarkjs: proofmill_groth16::snarkjs,
            calldata: proofmill_groth16::calldata,
            calldata_body_bytes: proofmill_groth16::CALLDATA_BODY_BYTES,
        }),
    }),
    claimed_level: Some(proofmill_groth16::claimed_level),
};

#[cfg(feature = "stark")]
const STARK: System = System {
    name: proofmill_stark::SYSTEM,
    default_security_bits: proofmill_stark::DEFAULT_SECURITY_BITS,
    level_params: &proofmill_stark::LEVEL_PARAMS,
    max_security_bits: |params| proofmill_stark::security_bits(params).unwrap_or(0),
    combines: false,
    has_gpu_path: false,
    is_long: false,
    proves: Proves::Natives(&[&proofmill_stark::Mimc]),
    claimed_level: None,
};

#[cfg(feature = "bulletproofs")]
const BULLETPROOFS: System = System {
    name: proofmill_bulletproofs::SYSTEM,
    default_security_bits: 100,
    level_params: &[],
    max_security_bits: |_| MAX_SECURITY_BITS,
    combines: false,
    has_gpu_path: false,
    is_long: false,
    proves: Proves::Natives(&[&proofmill_bulletproofs::Mimc, &proofmill_bulletproofs::Range]),
    claimed_level: None,
};

#[cfg(feature = "recursive")]
const RECURSIVE: System = System {
    name: proofmill_recursive::system::SYSTEM,
    default_security_bits: 100,
    level_params: &[],
    max_security_bits: |_| MAX_SECURITY_BITS,
    combines: true,
    has_gpu_path: false,
    is_long: true,
    proves: Proves::Keys(Keys {
        circuits: &[proofmill_recursive::system::CIRCUIT],
        setup: Setup::Own(proofmill_recursive::system::setup),
        is_key: proofmill_recursive::system::is_key,
        read: proofmill_recursive::system::read,
        weakness: |_| Some(proofmill_recursive::system::WEAKNESS.into()),
        exports: None,
    }),
    claimed_level: Some(proofmill_recursive::system::claimed_level),
};

/// Every system in this build.
pub const SYSTEMS: &[System] = &[
    ZKBOO,
    #[cfg(feature = "groth16")]
    GROTH16,
    #[cfg(feature = "stark")]
    STARK,
    #[cfg(feature = "bulletproofs")]
    BULLETPROOFS,
    #[cfg(feature = "recursive")]
    RECURSIVE,
    #[cfg(feature = "faults")]
    crate::faults::FAKE_LONG,
];

impl System {
    /// The system of this name.
    pub fn named(name: &str) -> Result<&'static Self> {
        features::check_system(name)?;
        SYSTEMS.iter().find(|system| system.name == name).ok_or_else(|| {
            let known = SYSTEMS.iter().map(|system| system.name).collect::<Vec<_>>().join(", ");
            let message =
                format!("no proof system is named {}; this build has {known}", quoted(name));
            Error::new(Code::UnknownSystem, message).in_field("system")
        })
    }

    /// The level to show for a stored job. An estimate may have been lowered since the job was stored.
    pub fn current_level(statement: &Statement, stored_bits: u32) -> u32 {
        let system = Self::named(&statement.system);
        system.map_or(stored_bits, |it| stored_bits.min((it.max_security_bits)(&statement.params)))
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

    pub(crate) fn natives(&self) -> &'static [&'static dyn Native] {
        if let Proves::Natives(natives) = self.proves { natives } else { &[] }
    }

    /// Whether it proves only under keys.
    pub fn needs_a_setup(&self) -> bool {
        self.keys().is_some()
    }

    /// Whether it can prove `mimc`, on which the systems are compared.
    pub fn is_comparable(&self) -> bool {
        match self.proves {
            Proves::Natives(natives) => natives.iter().any(|native| native.name() == mimc::NAME),
            _ => self.own_circuit().is_none(),
        }
    }

    /// The one circuit that it proves, if that is one that only its keys make.
    pub(crate) fn own_circuit(&self) -> Option<&'static str> {
        self.keys().filter(|keys| matches!(keys.setup, Setup::Own(_))).map(|keys| keys.circuits[0])
    }

    /// The system that has such a circuit of this name. Fails if this build leaves that system out.
    pub fn owning(circuit: &str) -> Result<Option<&'static Self>> {
        features::check_circuit(circuit)?;
        Ok(SYSTEMS.iter().find(|system| system.own_circuit() == Some(circuit)))
    }

    /// Makes keys for a circuit, or with none for the system's own: writes the proving key, and
    /// returns the verifying key.
    pub fn setup(
        &self,
        circuit: Option<&Circuit>,
        params: &Params,
        proving_key: &mut dyn Write,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let message = || format!("{} needs no setup", self.name);
        let keys = self.keys().ok_or_else(|| Error::invalid("system", message()))?;
        match (&keys.setup, circuit) {
            (_, Some(circuit)) if circuit.keyed().is_some() => {
                Err(Error::invalid("circuit", "this circuit has its keys already"))
            }
            (Setup::Given(setup), Some(circuit)) => setup(circuit, params, proving_key, control),
            (Setup::Own(setup), None) => setup(params, proving_key, control),
            _ => Err(Error::invalid("system", format!("{} cannot prove this circuit", self.name))),
        }
    }

    /// The one whose keys make circuits of this name.
    pub(crate) fn with_keys_for(circuit: &str) -> Option<&'static Self> {
        SYSTEMS
            .iter()
            .find(|system| system.keys().is_some_and(|keys| keys.circuits.contains(&circuit)))
    }
}
