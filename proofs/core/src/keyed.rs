//! Circuits that come with their keys, and so with one proof system.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::Duration;

use crate::{Code, Error, Params, ProofSystem, Result, VerifierHash, Witness};

/// A circuit's bytes, wherever they are kept.
pub trait CircuitFile: Read + Seek {}

impl<F: Read + Seek> CircuitFile for F {}

/// Where a seek leads, for a file that keeps its own position.
pub fn position_after(seek: SeekFrom, position: u64, size: u64) -> io::Result<u64> {
    let after = match seek {
        SeekFrom::Start(start) => Some(start),
        SeekFrom::End(offset) => size.checked_add_signed(offset),
        SeekFrom::Current(offset) => position.checked_add_signed(offset),
    };
    after.ok_or(io::ErrorKind::InvalidInput.into())
}

/// What a circuit's own code may take to compute one witness.
#[derive(Clone, Copy, Debug)]
pub struct Sandbox {
    /// By the clock.
    pub time: Duration,
    /// Its whole memory.
    pub memory_bytes: u64,
    /// For a program that is proved step by step, how many.
    pub steps: u32,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { time: Duration::from_secs(60), memory_bytes: 2 << 30, steps: 1 << 13 }
    }
}

/// A proof as snarkjs's two files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snarkjs {
    /// `proof.json`.
    pub proof: Vec<u8>,
    /// `public.json`.
    pub public: Option<Vec<u8>>,
}

/// All of such a circuit but its proving key, which only a prover loads.
pub trait KeyedCircuit: Send + Sync {
    /// The name that its proofs carry.
    fn name(&self) -> &'static str;

    /// The system that its keys are for.
    fn system(&self) -> &'static str;

    /// What kind of file it came from.
    fn format(&self) -> &'static str;

    /// Its identity, which covers only the verifying key.
    fn verifier_hash(&self) -> VerifierHash;

    /// One line for a person.
    fn summary(&self) -> String;

    /// Why anyone can forge proofs under these keys, if the keys show that.
    fn flaw(&self) -> Option<&'static str> {
        None
    }

    /// The memory that it holds.
    fn memory_bytes(&self) -> usize;

    /// Checks the parameters that a user gave, and adds those that follow from the keys.
    fn params(&self, given: &Params) -> Result<Params>;

    /// Whether its proofs can have a context.
    fn binds_a_context(&self) -> bool;

    /// A witness to benchmark with, if one can be made up.
    fn sample_witness(&self) -> Option<Witness>;

    /// How many public values its statements have, if they are a plain list of numbers.
    fn public_count(&self) -> Option<usize>;

    /// Spells public values canonically. If no proof can have them, the error is a verdict.
    fn public(&self, given: &[String]) -> Result<Vec<String>>;

    /// Checks that the code that computes its witnesses belongs to its keys.
    fn check_wasm(&self) -> Result<()> {
        Ok(())
    }

    /// Checks the proving key in the file that it was read from, in little memory.
    fn check_key(&self, file: &mut dyn CircuitFile) -> Result<()>;

    /// Checks a witness as a user gives it, and returns the form for [`ProofSystem::prove`]. The
    /// public values come too, unless it takes running the circuit to know them.
    fn accept(&self, witness: Witness) -> Result<(Witness, Option<Vec<String>>)>;

    /// Packs the circuit's code with a witness from [`accept`](Self::accept), so that another process
    /// can compute the public values. The task is as secret as the witness.
    fn public_values_task(&self, _witness: &Witness) -> Result<Witness> {
        Err(Error::new(Code::Internal, "this circuit has no code that computes public values"))
    }

    /// The most memory that running the circuit takes.
    fn witness_bytes(&self) -> u64 {
        0
    }

    /// A handle that does all but prove. It costs nothing to make.
    fn verifier(self: Arc<Self>) -> Box<dyn ProofSystem>;

    /// Loads the proving key. Its tables take at most `table_bytes`, and only what the key leaves
    /// of `room`.
    fn prover(
        self: Arc<Self>,
        file: &mut dyn CircuitFile,
        room: u64,
        table_bytes: u64,
    ) -> Result<Box<dyn ProofSystem>>;

    /// A file with what a verifier needs.
    fn verifying_key(&self) -> Vec<u8>;

    /// The proof file for snarkjs's files. Without `public.json`, it claims the `named` values.
    fn import(&self, _snarkjs: &Snarkjs, _named: &[String]) -> Result<Vec<u8>> {
        Err(Error::needs_circom())
    }
}
