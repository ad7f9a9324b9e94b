//! Statements, jobs and circuits as JSON. The HTTP API and the command line's `--json` both use these fields.

use std::collections::BTreeMap;
use std::time::SystemTime;

use proofmill_catalog::name_of_each_value;
use proofmill_proto as proto;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::convert::given;

/// What a proof claims, and how far it can be trusted. If the statement cannot be read, every field is null.
#[derive(Default, Serialize, ToSchema)]
pub struct Statement {
    /// A built-in circuit's name, or else the kind of the circuit's file, such as `zk` or `circom`.
    #[schema(required)]
    circuit: Option<String>,
    /// The circuit's identity, as 64 hex digits.
    #[schema(required)]
    verifier_hash: Option<String>,
    /// The proof system.
    #[schema(required)]
    system: Option<String>,
    /// Every parameter of the circuit, defaults included.
    #[schema(required)]
    params: Option<BTreeMap<String, String>>,
    /// The public values: hex for bytes and bits, and decimal for numbers.
    #[schema(required)]
    public: Option<Vec<String>>,
    /// The name of each public value. Only a `.zk` file has names.
    #[schema(required)]
    public_names: Option<Vec<String>>,
    /// The bytes that are bound into the proof, in hex.
    #[schema(required)]
    context: Option<String>,
    /// The proof's security level.
    #[schema(required)]
    security_bits: Option<u32>,
    /// Whether whoever made the circuit's keys could forge proofs.
    #[schema(required)]
    trusted_setup: Option<bool>,
    /// Whether the parameters are too weak to keep the witness secret.
    #[schema(required)]
    benchmark_only: Option<bool>,
    /// Notes for people to read.
    #[schema(required)]
    notes: Option<Vec<String>>,
}

impl From<Option<proto::Statement>> for Statement {
    fn from(statement: Option<proto::Statement>) -> Self {
        let Some(statement) = statement else { return Self::default() };
        Self {
            public_names: name_of_each_value(&statement.params, statement.public_values.len()),
            circuit: Some(statement.circuit),
            verifier_hash: Some(statement.verifier_hash),
            system: Some(statement.system),
            params: Some(statement.params),
            public: Some(statement.public_values),
            context: Some(hex::encode(statement.context)),
            security_bits: Some(statement.security_bits),
            trusted_setup: Some(statement.trusted_setup),
            benchmark_only: Some(statement.benchmark_only),
            notes: Some(statement.notes),
        }
    }
}

/// The state of a job. The last three are ends.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl From<State> for proto::JobState {
    fn from(state: State) -> Self {
        match state {
            State::Queued => Self::Queued,
            State::Running => Self::Running,
            State::Succeeded => Self::Succeeded,
            State::Failed => Self::Failed,
            State::Cancelled => Self::Cancelled,
        }
    }
}

/// A request for one proof, and its outcome so far.
#[derive(Serialize, ToSchema)]
pub struct Job {
    /// A UUID, chosen by the service.
    id: String,
    /// The job's state.
    #[schema(value_type = State)]
    state: String,
    #[serde(flatten)]
    statement: Statement,
    /// The circuit's registered or built-in name, or its id if it has no name.
    circuit_name: String,
    /// The labels that the caller set.
    labels: BTreeMap<String, String>,
    /// The CPU time that proving and checking took, on all threads.
    cpu_seconds: f64,
    /// The job's share of the time that its batch took on a GPU. A Groth16 job is alone in its batch.
    gpu_seconds: f64,
    /// Why the job is still queued, for people to read. Only `explain` gives this.
    #[serde(skip_serializing_if = "Option::is_none")]
    wait_reason: Option<String>,
    /// Why the job is still queued, as a stable code. Only `explain` gives this.
    #[serde(skip_serializing_if = "Option::is_none")]
    wait_reason_code: Option<String>,
    /// With the code `IN_QUEUE`, the job's place among its tenant's queued jobs. The next job has place 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    queue_position: Option<u64>,
    /// The job's tenant. Only an operator's command gives this.
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    /// The worker that last claimed the job. Only an operator's command gives this.
    #[serde(skip_serializing_if = "Option::is_none")]
    worker: Option<String>,
    /// `low`, `normal` or `high`.
    priority: String,
    /// The size of the proof file, once the job has succeeded.
    proof_bytes: u64,
    /// How many times the job has been started.
    attempts: u32,
    /// `cpu` or `gpu`.
    device: String,
    /// Why the job failed, for people to read.
    #[schema(required)]
    error: Option<String>,
    /// Why the job failed, as a stable code.
    #[schema(required)]
    error_code: Option<String>,
    /// When the job was accepted.
    #[schema(required, format = DateTime)]
    create_time: Option<String>,
    /// When the job was last started.
    #[schema(required, format = DateTime)]
    start_time: Option<String>,
    /// When the job ended.
    #[schema(required, format = DateTime)]
    end_time: Option<String>,
}

impl From<proto::Job> for Job {
    fn from(job: proto::Job) -> Self {
        let [create_time, start_time, end_time] = times(&job);
        Self {
            state: last_word(job.state().as_str_name()),
            priority: last_word(job.priority().as_str_name()),
            device: last_word(job.device().as_str_name()),
            id: job.id,
            statement: job.statement.into(),
            circuit_name: job.circuit_name,
            labels: job.labels,
            cpu_seconds: job.cpu_seconds,
            gpu_seconds: job.gpu_seconds,
            wait_reason_code: job.wait_reason.as_ref().map(|reason| reason.code.clone()),
            wait_reason: job.wait_reason.map(|reason| reason.message),
            queue_position: Some(job.queue_position).filter(|&place| place > 0),
            tenant: given(job.tenant),
            worker: given(job.worker),
            proof_bytes: job.proof_bytes,
            attempts: job.attempts,
            error_code: job.error.as_ref().map(|error| error.code.clone()),
            error: job.error.map(|error| error.message),
            create_time,
            start_time,
            end_time,
        }
    }
}

/// Whether this field is printed beside a statement, but is nothing that a verifier chooses. A verifier that takes
/// printed JSON back ignores such a field.
pub fn is_only_printed(field: &str) -> bool {
    const FIELDS: &str = "security_bits trusted_setup benchmark_only notes public_names id state priority proof_bytes \
        attempts device error error_code create_time start_time end_time valid checked reason reason_code file \
        public_file blindings_file verify_command verify_warning repetitions proven_security_bits \
        conjectured_security_bits remote from_line line progress snarkjs calldata circuit_name labels \
        cpu_seconds gpu_seconds wait_reason wait_reason_code queue_position tenant worker";
    FIELDS.split(' ').any(|known| known == field)
}

/// Turns `JOB_STATE_QUEUED` into `queued`.
pub fn last_word(name: &str) -> String {
    name.rsplit('_').next().unwrap_or(name).to_lowercase()
}

/// Returns the times when the job was accepted, started and ended.
pub fn times(job: &proto::Job) -> [Option<String>; 3] {
    const YEAR_10000: i64 = 253_402_300_800;
    [job.create_time, job.start_time, job.end_time].map(|time| {
        let time =
            time.filter(|time| (0..YEAR_10000 - 3).contains(&time.seconds) && time.nanos >= 0)?;
        Some(humantime::format_rfc3339_millis(SystemTime::try_from(time).ok()?).to_string())
    })
}

/// A registered circuit.
#[derive(Serialize, ToSchema)]
pub struct Circuit {
    /// The BLAKE3 hash of the circuit's file, in hex.
    id: String,
    /// A name that points to the circuit.
    #[schema(required)]
    name: Option<String>,
    /// The hash by which proofs name the circuit.
    verifier_hash: String,
    /// The file's format, such as `zk`, `bristol` or `zkey`.
    kind: String,
    /// The size of the file.
    size_bytes: u64,
    /// One line for people to read.
    summary: String,
}

impl From<proto::Circuit> for Circuit {
    fn from(circuit: proto::Circuit) -> Self {
        let proto::Circuit { id, name, verifier_hash, kind, size_bytes, summary } = circuit;
        Self { id, name: given(name), verifier_hash, kind, size_bytes, summary }
    }
}
