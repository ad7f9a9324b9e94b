use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use crate::database::from_row;
use crate::time::micros;
use crate::{Labels, labels};

/// A job's id. A later job has a greater id, provided that the API replicas' clocks agree.
pub type JobId = uuid::Uuid;

/// The state of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Waiting for a worker. A job leaves this state when it is claimed or cancelled, or when it
    /// fails at the queue timeout.
    Queued,
    /// Held by a worker. A job leaves this state when its worker finishes it or hands it back, when
    /// it is cancelled, or when its lease expires.
    Running,
    /// Ended with a proof. The job stays in this state until it is deleted.
    Succeeded,
    /// Ended with an error. The job stays in this state until it is deleted.
    Failed,
    /// Stopped by its tenant. The job stays in this state until it is deleted.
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
    pub fn as_str(self) -> &'static str {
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
    /// Starts after the jobs of the other priorities.
    Low = -1,
    /// The default.
    Normal = 0,
    /// Starts before the jobs of the other priorities.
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

/// A proof system and a kind of device. Each lane has its own stream of tickets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    /// The proof system.
    pub system: String,
    /// The kind of device: [`Lane::CPU`] or [`Lane::GPU`].
    pub device: String,
}

from_row!(Lane, |row| { system, device });

impl Lane {
    /// The name of the CPU in the database and the metrics.
    pub const CPU: &str = "cpu";
    /// The name of a GPU in the database and the metrics.
    pub const GPU: &str = "gpu";

    /// The lane of a system's CPU jobs.
    pub fn cpu(system: &str) -> Self {
        Self { system: system.into(), device: Self::CPU.into() }
    }

    /// The lane of a system's jobs that asked for a GPU.
    pub fn gpu(system: &str) -> Self {
        Self { system: system.into(), device: Self::GPU.into() }
    }
}

/// How long a CPU and a GPU have worked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ComputeTime {
    /// The time on all threads together.
    pub cpu: Duration,
    /// A share of the time that a batch took on a GPU.
    pub gpu: Duration,
}

from_row!(ComputeTime, |row| {
    cpu = Duration::from_micros(row.convert::<i64, _>("cpu_us")?),
    gpu = Duration::from_micros(row.convert::<i64, _>("gpu_us")?),
});

impl ComputeTime {
    pub(crate) fn micros(self) -> [u64; 2] {
        [self.cpu, self.gpu].map(micros)
    }
}

impl std::ops::Add for ComputeTime {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cpu: self.cpu + other.cpu, gpu: self.gpu + other.gpu }
    }
}

/// A job, without its witness. Times are microseconds since 1970, by the database's clock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// The job's id.
    pub id: JobId,
    /// The job's tenant.
    pub tenant: String,
    /// The name of the job's circuit, or its id if it had no name.
    pub circuit_name: String,
    /// The labels that the caller set.
    pub labels: Labels,
    /// The worker that last claimed the job.
    pub worker: Option<String>,
    /// The compute time up to the job's end, or to its last checkpoint.
    pub compute: ComputeTime,
    /// The job's current state.
    pub state: State,
    /// The lane in which the job waits. Once the job has succeeded, this names the device that
    /// proved it.
    pub lane: Lane,
    /// The job's priority among its tenant's jobs.
    pub priority: Priority,
    /// The encoded statement, which is what the proof claims.
    pub statement: Vec<u8>,
    /// The level of the proof, in bits.
    pub security_bits: u32,
    /// Whether the circuit has a trusted setup.
    pub trusted_setup: bool,
    /// An upper bound on the size of the proof.
    pub max_proof_bytes: u64,
    /// The size of the proof, or 0 until there is one.
    pub proof_bytes: u64,
    pub(crate) proof_checksum: Option<Vec<u8>>,
    /// How many times the job was claimed since its last checkpoint. A claim that the worker handed
    /// back does not count.
    pub attempts: u32,
    /// The stable error code, if the job failed.
    pub error_code: Option<String>,
    /// The error message, if the job failed.
    pub error_message: Option<String>,
    /// When the job was accepted.
    pub created_us: i64,
    /// When the job was last claimed.
    pub started_us: Option<i64>,
    /// When the job ended.
    pub ended_us: Option<i64>,
}

from_row!(Job, |row| {
    id,
    tenant,
    circuit_name,
    labels = labels::decode(row.get("labels")?)?,
    worker,
    compute = ComputeTime::from_row(row)?,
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

/// What the notifier needs to know of a job that has just ended, or has been queued again.
pub(crate) struct ChangedJob {
    /// The job's id, with its last claim.
    pub(crate) token: LeaseToken,
    pub(crate) tenant: String,
    pub(crate) circuit_name: String,
    pub(crate) worker: Option<String>,
    pub(crate) error_code: Option<String>,
    pub(crate) state: State,
    pub(crate) lane: Lane,
    pub(crate) attempts: u32,
    pub(crate) proof_bytes: u64,
    /// From acceptance to the end.
    pub(crate) seconds: f64,
}

from_row!(ChangedJob, |row| {
    token = LeaseToken::from_row(row)?,
    tenant,
    circuit_name,
    worker,
    error_code,
    state as String,
    lane = Lane::from_row(row)?,
    attempts as i32,
    proof_bytes as i64,
    seconds,
});

/// Identifies one lease on a job, and lets its holder finish that job. The token stops working when
/// the job is cancelled or the sweeper expires the lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LeaseToken {
    /// The job.
    pub id: JobId,
    pub(crate) number: i64,
}

from_row!(LeaseToken, |row| { id, number = row.get("claim")? });

/// A job that a worker has claimed, with everything that the worker needs to prove it.
pub struct ClaimedJob {
    /// The job, now running.
    pub job: Job,
    /// The token of the worker's lease on the job.
    pub token: LeaseToken,
    /// The proof system's settings.
    pub options: Vec<u8>,
    /// An estimate of the peak memory that proving takes.
    pub memory_bytes: u64,
    /// Whether a GPU may prove the job, although it waited in a CPU lane.
    pub any_device: bool,
    /// The stored circuit. `None` for a built-in one.
    pub circuit_key: Option<crate::CircuitKey>,
    /// Whether the job was claimed for a slot that is not yet free. If its worker is lost, the attempt does not count.
    pub is_ahead: bool,
    /// Whether the job has lost a worker before.
    pub(crate) is_marked: bool,
    pub(crate) kind: String,
    pub(crate) trace_context: Option<String>,
    /// A large witness is opened within this buffer, which leaves the buffer empty.
    pub(crate) witness: Mutex<Vec<u8>>,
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
    is_ahead,
    is_marked,
    kind,
    trace_context,
    witness = Mutex::new(row.get("witness")?),
    checkpoint,
    seal_key_id,
    has_advanced = AtomicBool::new(false),
});

impl ClaimedJob {
    /// Whether [`Claims::commit_start`](crate::Claims::commit_start) must succeed before the job runs. Otherwise a job
    /// that kills its workers could be claimed ahead for ever, and never run out of attempts.
    pub fn must_commit_start(&self) -> bool {
        self.is_ahead && self.is_marked
    }

    pub(crate) fn has_an_uploaded_witness(&self) -> bool {
        self.kind.contains(crate::uploads::UPLOADED)
    }

    /// Whether one more crash fails the job.
    pub fn is_last_attempt(&self) -> bool {
        self.job.attempts >= crate::MAX_ATTEMPTS && !self.has_advanced.load(Relaxed)
    }
}
