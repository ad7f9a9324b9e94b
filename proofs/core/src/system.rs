use crate::{Control, Error, ProofFile, Result, Statement, Witness};

/// How strong a proof the caller asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    /// The system's default.
    #[default]
    Default,
    /// At least this many bits.
    SecurityBits(u32),
    /// Exactly this many repetitions.
    Repetitions(u32),
}

/// How far a proof can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// Whole bits of soundness, from the proof's real parameters, capped by its primitives.
    pub security_bits: u32,
    /// Whether whoever made the circuit's keys could forge proofs.
    pub trusted_setup: bool,
    /// How many times the protocol repeats; 1 for a system that does not.
    pub repetitions: u32,
    /// The higher level that a conjecture would give. It is only shown, and never enforced.
    pub conjectured_bits: Option<u32>,
}

impl Level {
    /// That of a proof that does not repeat, and needs no setup.
    pub fn single(security_bits: u32) -> Self {
        Self { security_bits, trusted_setup: false, repetitions: 1, conjectured_bits: None }
    }

    /// For a system whose level no effort changes: refuses to be asked for more.
    pub fn meets(self, effort: Effort, system: &str) -> Result<Self> {
        match effort {
            Effort::SecurityBits(bits) if bits > self.security_bits => {
                let message =
                    format!("such a {system} proof gives {} bits, not {bits}", self.security_bits);
                Err(Error::invalid("security_bits", message))
            }
            Effort::Repetitions(count) if count != 1 => {
                Err(Error::invalid("repetitions", format!("a {system} proof has no repetitions")))
            }
            _ => Ok(self),
        }
    }
}

/// What a proof will be, known without making it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Estimate {
    /// The system's own settings for [`ProofSystem::prove`]. They are stored with queued jobs.
    pub options: Vec<u8>,
    /// The level that the proof will have.
    pub level: Level,
    /// The most bytes that the body can have.
    pub body_bytes: u64,
    /// About the most memory that proving takes, with the circuit and its key.
    pub memory_bytes: u64,
}

/// A proof system, prepared for one circuit with its parameters. It can be cached and shared.
pub trait ProofSystem: Send + Sync {
    /// The memory that this handle holds.
    fn memory_bytes(&self) -> usize;

    /// Checks that a proof can be made with this effort, and says what it will be.
    fn check(&self, effort: Effort) -> Result<Estimate>;

    /// Does now what a handle that is used often would do in time.
    fn warm_up(&self) {}

    /// Makes the proof file for `statement`, with the options that `check` gave. The witness is the
    /// circuit's secret input. Public values that the statement leaves open are filled in.
    fn prove(
        &self,
        statement: &Statement,
        options: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>>;

    /// Checks the body's form, and gives the level that it has if it verifies.
    fn level(&self, proof: &ProofFile) -> Result<Level>;

    /// Succeeds only if the proof shows its own statement, at its own level.
    fn verify(&self, proof: &ProofFile, control: &Control) -> Result<()>;

    /// What [`verify`](Self::verify) says of each proof, in order.
    fn verify_all(&self, proofs: &[ProofFile], control: &Control) -> Result<Vec<Result<()>>> {
        Ok(proofs.iter().map(|proof| self.verify(proof, control)).collect())
    }
}
