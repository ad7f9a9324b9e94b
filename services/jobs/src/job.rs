use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::database::from_row;

/// Names a job. A later job has a greater id, as far as the API replicas' clocks agree.
pub type JobId = uuid::Uuid;

/// Where a job is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Left by a claim, by cancellation, or by failing at the queue timeout.
    Queued,
    /// Left when its worker finishes or hands it back, by cancellation, or when its lease runs out.
    Running,
    /// Has a proof. Left only by deletion, like the next two.
    Succeeded,
    /// Has an error.
    Failed,
    /// Was stopped by its tenant.
    Cancelled,
}

impl State {
    pub(crate) const ALL: [Self; 5] =
        [Self::Queued, Self::Running, Self::Succeeded, Self::Failed, Self::Cancelled];

    /// Whether the job will never change again.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    /// The state as the database and the metrics spell it.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub(crate) fn phrase(self) -> &'static str {
        match self {
            Self::Queued => "is still queued",
            Self::Running => "is still running",
            Self::Succeeded => "has succeeded",
            Self::Failed => "has failed",
            Self::Cancelled => "was cancelled",
        }
    }
}

impl TryFrom<String> for State {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::ALL.into_iter().find(|state| state.as_str() == text).ok_or("an unknown job state")
    }
}

/// Which queued jobs start first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// After all others.
    Low = -1,
    /// The default.
    Normal = 0,
    /// Before all others.
    High = 1,
}

impl From<i32> for Priority {
    fn from(stored: i32) -> Self {
        match stored {
            ..0 => Self::Low,
            0 => Self::Normal,
            1.. => Self::High,
        }
    }
}

/// A system on a kind of device. Each has its own stream of tickets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    /// The proof system.
    pub system: String,
    /// What proves.
    pub device: String,
}

from_row!(Lane, |row| { system, device });

impl Lane {
    /// The processor, as the database and the metrics spell it.
    pub const CPU: &str = "cpu";
    /// The same for a GPU.
    pub const GPU: &str = "gpu";

    /// The lane of a system on the processor.
    pub fn cpu(system: &str) -> Self {
        Self { system: system.into(), device: Self::CPU.into() }
    }

    /// The lane of a system's jobs that asked for a GPU.
    pub fn gpu(system: &str) -> Self {
        Self { system: system.into(), device: Self::GPU.into() }
    }
}

/// A job as its tenant may see it. Times are microseconds since 1970, by the database's clock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// Its name.
    pub id: JobId,
    /// Where it is in its life.
    pub state: State,
    /// Where it waits. Once it has succeeded, what proved it.
    pub lane: Lane,
    /// Its place in the queue.
    pub priority: Priority,
    /// What its proof claims.
    pub statement: Vec<u8>,
    /// The level of its proof.
    pub security_bits: u32,
    /// Whether its circuit has a trusted setup.
    pub trusted_setup: bool,
    /// The most bytes that its proof can have.
    pub max_proof_bytes: u64,
    /// The size of its proof; 0 until it has one.
    pub proof_bytes: u64,
    pub(crate) proof_checksum: Option<Vec<u8>>,
    /// How many times it was claimed and not handed back, from its last checkpoint on.
    pub attempts: u32,
    /// The stable code of why it failed.
    pub error_code: Option<String>,
    /// The same for a person.
    pub error_message: Option<String>,
    /// When it was accepted.
    pub created_us: i64,
    /// When it was last claimed.
    pub started_us: Option<i64>,
    /// When it ended.
    pub ended_us: Option<i64>,
}

from_row!(Job, |row| {
    id,
    state as String,
    lane = Lane::from_row(row)?,
    priority as i32,
    statement,
    security_bits as i32,
    trusted_setup,
    max_proof_bytes as i64,
    proof_bytes as i64,
    proof_checksum,
    attempts as i32,
    error_code,
    error_message,
    created_us,
    started_us,
    ended_us,
});

impl Job {
    pub(crate) fn age_at(&self, time_us: Option<i64>) -> Duration {
        let age = time_us.map_or(0, |time| time - self.created_us);
        Duration::from_micros(age.try_into().unwrap_or(0))
    }
}

/// The right to finish one job. It is void once the job is cancelled or its lease is swept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LeaseToken {
    /// The job.
    pub id: JobId,
    pub(crate) number: i64,
}

from_row!(LeaseToken, |row| { id, number = row.try_get("claim")? });

/// A job with what its worker needs.
pub struct ClaimedJob {
    /// The job, now running.
    pub job: Job,
    /// The right to finish it.
    pub token: LeaseToken,
    /// The proof system's settings.
    pub options: Vec<u8>,
    /// About the most memory that proving it takes.
    pub memory_bytes: u64,
    /// Whether a GPU may prove it, though it waited for the processor.
    pub any_device: bool,
    /// Its circuit, unless that is built in.
    pub circuit_key: Option<crate::CircuitKey>,
    pub(crate) tenant: String,
    pub(crate) trace_context: Option<String>,
    pub(crate) witness: Vec<u8>,
    pub(crate) checkpoint: Option<Vec<u8>>,
    pub(crate) seal_key_id: String,
    /// Whether this attempt has stored a checkpoint.
    pub(crate) has_advanced: AtomicBool,
}

from_row!(ClaimedJob, |row| {
    job = Job::from_row(row)?,
    token = LeaseToken::from_row(row)?,
    options,
    memory_bytes as i64,
    any_device,
    circuit_key,
    tenant,
    trace_context,
    witness,
    checkpoint,
    seal_key_id,
    has_advanced = AtomicBool::new(false),
});

impl ClaimedJob {
    /// Whether one more crash fails the job.
    pub fn is_last_attempt(&self) -> bool {
        self.job.attempts >= crate::MAX_ATTEMPTS && !self.has_advanced.load(Relaxed)
    }
}
