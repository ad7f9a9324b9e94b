//! A circuit as one system has it. The same circuit can differ between systems: `mimc` is over another
//! field in each, and a STARK adds parameters of its own.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use proofmill_circuit::built_in_hash;
use proofmill_core::{CircuitFile, Code, Error, Params, Result, Statement, VerifierHash, Witness};

use crate::{KeyFormat, PreparedCircuit, SnarkjsFiles};

/// A circuit under one system, before its parameters are chosen.
pub trait SystemCircuit: Send + Sync {
    /// The circuit's name in statements.
    fn name(&self) -> &str;

    /// The circuit's identity. A built-in circuit is identified by its name, and a key file by its
    /// verifying key alone.
    fn verifier_hash(&self) -> VerifierHash {
        built_in_hash(self.name())
    }

    /// Checks the parameters that a user gave, spells them canonically and adds the defaults. Parameters
    /// that follow from the witness are left out if there is none.
    fn params(&self, given: &Params, witness: Option<&Witness>) -> Result<Params>;

    /// Checks the public values that a user gave, and spells them canonically. If they are well formed
    /// but no proof can have them, the error is a verdict.
    fn public(&self, params: &Params, given: &[String]) -> Result<Vec<String>>;

    /// Whether the circuit has any public values.
    fn has_public_values(&self) -> bool {
        true
    }

    /// Whether the circuit's proofs can have a context.
    fn binds_a_context(&self) -> bool {
        true
    }

    /// Makes up a witness to benchmark with.
    fn sample_witness(&self, _params: &Params) -> Result<Witness> {
        Err(Error::invalid("witness", "this circuit has no sample input; give one"))
    }

    /// Prepares the circuit for a full set of canonical parameters.
    fn prepare(self: Arc<Self>, params: &Params) -> Result<Box<dyn PreparedCircuit>>;
}

/// A circuit that was read from a key file. It holds everything but the proving key's points.
///
/// For a keyed circuit, [`prepare`](SystemCircuit::prepare) is not cached, so it must cost next to nothing.
/// The result does everything except prove, which takes [`load_prover`](Self::load_prover).
pub trait KeyedCircuit: SystemCircuit {
    /// The kind of file, as the registry stores it: `zkey` or `proving-key`, for example.
    fn format(&self) -> &'static str;

    /// Describes the circuit in one line for a person.
    fn summary(&self) -> String;

    /// Why anyone can forge proofs under these keys, if the keys show such a flaw.
    fn flaw(&self) -> Option<&'static str> {
        None
    }

    /// The memory that this value holds, for the cache's budget.
    fn memory_bytes(&self) -> usize;

    /// Returns a file with all that a verifier needs.
    fn verifying_key(&self) -> Vec<u8>;

    /// Checks the proving key in `file`, which this circuit was read from, in little memory.
    fn check_key(&self, file: &mut dyn CircuitFile) -> Result<()>;

    /// Loads the proving key from `file`, which this circuit was read from.
    fn load_prover(
        self: Arc<Self>,
        file: &mut dyn CircuitFile,
        options: KeyOptions,
    ) -> Result<Box<dyn PreparedCircuit>>;

    /// Checks that the file's witness generator, if it has one, belongs to its keys. No other method
    /// of this trait may compile or run the witness generator, which is a tenant's code.
    fn check_witness_generator(&self) -> Result<()> {
        Ok(())
    }

    /// Packs the witness generator with an input whose public values were
    /// [deferred](crate::PublicValues::Deferred), so that another process can compute them with
    /// [`run_public_values_task`](crate::ProofSystem::run_public_values_task). The task is a secret.
    fn public_values_task(&self, _secret: &Witness) -> Result<Witness> {
        Err(Error::new(Code::Internal, "this circuit has no witness generator"))
    }

    /// Checks what it can of a witness's file in little memory, and returns the file's public values. The
    /// whole file is then the secret input of [`prove`](PreparedCircuit::prove), which checks the rest.
    fn public_values_in(&self, _witness: &mut dyn CircuitFile) -> Result<Vec<String>> {
        Err(Error::takes_no_witness_file())
    }

    /// Builds a proof file, with no context, from snarkjs's files. Without `public.json`, the proof claims `public`.
    fn import(&self, _files: &SnarkjsFiles, _public: &[String]) -> Result<Vec<u8>> {
        Err(SnarkjsFiles::wrong_circuit())
    }

    /// Writes the verifying key in another tool's format.
    fn export_key(&self, _format: KeyFormat) -> Result<Vec<u8>> {
        Err(KeyFormat::wrong_circuit())
    }

    /// The numbers, in decimal, that a verifier of the [exported key](Self::export_key) takes for a statement.
    fn verifier_inputs(&self, _statement: &Statement) -> Result<Vec<String>> {
        Err(KeyFormat::wrong_circuit())
    }
}

/// How a proving key is loaded.
#[derive(Clone, Default)]
pub struct KeyOptions {
    /// The limit for the key and its precomputed tables together. A larger key still loads, without tables.
    pub total_bytes: u64,
    /// The limit for the tables alone.
    pub table_bytes: u64,
    /// How many threads may check the key.
    pub threads: usize,
    /// The key on this machine's disk, if it is there.
    pub local: Option<LocalKey>,
}

impl KeyOptions {
    /// The memory that is left for tables, beside a key of this size.
    pub fn for_tables(&self, key_bytes: usize) -> u64 {
        self.table_bytes.min(self.total_bytes.saturating_sub(key_bytes as u64))
    }
}

/// A proving key's file, mapped into memory. A prover can use its points where they lie.
#[derive(Clone)]
pub struct LocalKey {
    /// The start of the circuit's file, with at least the whole proving key.
    pub bytes: Bytes,
    /// A private folder in which to keep what is compiled from the circuit's file.
    pub folder: Option<PathBuf>,
}
