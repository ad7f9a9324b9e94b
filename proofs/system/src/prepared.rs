use std::any::Any;

use proofmill_core::{Control, ProofFile, Result, Statement, Witness};

use crate::{GpuPath, Level, Options};

/// One circuit with its parameters, ready to prove and verify under one system. The catalog caches it,
/// and shares it between threads.
pub trait PreparedCircuit: Any + Send + Sync {
    /// The memory that this value holds, for the cache's budget.
    fn memory_bytes(&self) -> usize;

    /// Says what a proof with these options will be, without making it. The proof has at least
    /// `security_bits`, or the system's default level if that is `None`.
    fn estimate(&self, security_bits: Option<u32>, options: &Options) -> Result<Estimate>;

    /// Refuses to plan or verify a proof of a circuit that exceeds the system's own limits. A worker does not
    /// ask, because the API has accepted the job.
    fn check_limits(&self) -> Result<()> {
        Ok(())
    }

    /// Checks a witness as a user gives it, and turns it into the input of [`prove`](Self::prove).
    /// The API calls this method, so it must not compile or run a witness generator.
    fn read_witness(&self, witness: Witness) -> Result<ProverInput>;

    /// Whether the system's [`GpuProver`](crate::GpuProver) can prove this circuit.
    fn gpu_path(&self) -> GpuPath {
        GpuPath::Missing
    }

    /// Builds now the tables that would otherwise be built during the first proofs.
    fn warm_up(&self) {}

    /// Makes the proof file for `statement`, and fills in public values that were
    /// [deferred](PublicValues::Deferred). `options` are the [`Estimate::encoded_options`].
    fn prove(
        &self,
        statement: &Statement,
        options: &[u8],
        secret: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>>;

    /// Checks the form of the proof's body, and returns the level that the proof has if it verifies.
    fn level(&self, proof: &ProofFile) -> Result<Level>;

    /// Succeeds only if the proof shows its own statement, at its own level.
    fn verify(&self, proof: &ProofFile, control: &Control) -> Result<()>;

    /// Returns what [`verify`](Self::verify) says of each proof, in order.
    fn verify_all(&self, proofs: &[ProofFile], control: &Control) -> Result<Vec<Result<()>>> {
        Ok(proofs.iter().map(|proof| self.verify(proof, control)).collect())
    }
}

/// What a proof will be, known without making it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Estimate {
    /// The options in the system's own encoding. Queued jobs store them, so the encoding must not change.
    pub encoded_options: Vec<u8>,
    /// The level that the proof will have.
    pub level: Level,
    /// The most bytes that the proof's body can have.
    pub body_bytes: u64,
    /// Roughly the most memory that proving takes, with the circuit and its key.
    pub memory_bytes: u64,
}

/// A witness that has been checked.
#[derive(Debug)]
pub struct ProverInput {
    /// The circuit's secret input. Its length shows nothing that the statement does not.
    pub secret: Witness,
    /// The public values that the secret leads to.
    pub public: PublicValues,
}

impl From<(Witness, Vec<String>)> for ProverInput {
    fn from((secret, public): (Witness, Vec<String>)) -> Self {
        Self { secret, public: PublicValues::Known(public) }
    }
}

/// A witness's public values.
#[derive(Debug)]
pub enum PublicValues {
    /// The values, spelled canonically.
    Known(Vec<String>),
    /// Only running the circuit's witness generator gives the values, and that is left to the prover.
    Deferred {
        /// How many values there will be. Each is a decimal number below 2^256.
        count: usize,
        /// The most memory that the witness generator takes.
        memory_bytes: u64,
    },
}
