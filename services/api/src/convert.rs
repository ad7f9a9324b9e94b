//! Conversions between the API's protobuf messages and the internal types.

use std::time::Duration;

use proofmill_catalog::{
    Catalog, Circuit, Effort, Exported, Format, ProofSummary, Remarks, Request, Verdict,
};
use proofmill_core::text::quoted;
use proofmill_core::{Device, Statement, Witness};
use proofmill_jobs::{Filter, Job, JobId, Labels, Priority, State, check_labels};
use proofmill_proto as proto;
use proofmill_proto::exported_proof::Proof;
use prost_types::Timestamp;

use crate::Failure;

/// Converts a job's specification to the catalog's request.
pub fn catalog_request(circuit: Circuit, spec: proto::JobSpec) -> Request {
    Request {
        witness: Witness::new(spec.witness),
        circuit,
        system: given(spec.system),
        params: spec.params,
        public: spec.public_values,
        context: spec.context,
        effort: match spec.effort {
            None => Effort::Default,
            Some(proto::job_spec::Effort::SecurityBits(bits)) => Effort::SecurityBits(bits),
            Some(proto::job_spec::Effort::Repetitions(count)) => Effort::Repetitions(count),
        },
    }
}

/// Converts a statement to its API message.
pub fn statement_message(
    catalog: &Catalog,
    statement: Statement,
    security_bits: u32,
    trusted_setup: bool,
) -> proto::Statement {
    let Remarks { benchmark_only, notes } = catalog.remarks(&statement);
    proto::Statement {
        benchmark_only,
        notes,
        circuit: statement.circuit,
        verifier_hash: hex::encode(statement.verifier_hash),
        system: statement.system,
        params: statement.params,
        public_values: statement.public,
        context: statement.context,
        security_bits,
        trusted_setup,
    }
}

/// Converts a verdict to its API message.
pub fn verdict_message(
    catalog: &Catalog,
    Verdict { claim, reason }: Verdict,
) -> proto::VerifyResponse {
    proto::VerifyResponse {
        valid: reason.is_none(),
        reason: reason.map(|reason| Failure::from(reason).into()),
        statement: claim.map(|ProofSummary { statement, level }| {
            let (bits, trusted) = level.map_or((0, false), |l| (l.security_bits, l.trusted_setup));
            statement_message(catalog, statement, bits, trusted)
        }),
    }
}

pub(crate) fn job_message(catalog: &Catalog, job: &Job) -> proto::Job {
    let statement = Statement::decode(&job.statement).ok().map(|statement| {
        let security_bits = catalog.current_level(&statement, job.security_bits);
        statement_message(catalog, statement, security_bits, job.trusted_setup)
    });
    let error = job.error_code.clone().zip(job.error_message.clone());
    proto::Job {
        id: job.id.to_string(),
        state: match job.state {
            State::Queued => proto::JobState::Queued,
            State::Running => proto::JobState::Running,
            State::Succeeded => proto::JobState::Succeeded,
            State::Failed => proto::JobState::Failed,
            State::Cancelled => proto::JobState::Cancelled,
        }
        .into(),
        statement,
        priority: match job.priority {
            Priority::Low => proto::Priority::Low,
            Priority::Normal => proto::Priority::Normal,
            Priority::High => proto::Priority::High,
        }
        .into(),
        attempts: job.attempts,
        device: match &job.lane.device[..] {
            proofmill_jobs::Lane::GPU => proofmill_proto::Device::Gpu,
            _ => proofmill_proto::Device::Cpu,
        }
        .into(),
        proof_bytes: job.proof_bytes,
        error: error.map(|(code, message)| proto::Reason { code, message }),
        create_time: Some(timestamp(job.created_us)),
        start_time: job.started_us.map(timestamp),
        end_time: job.ended_us.map(timestamp),
        circuit_name: job.circuit_name.clone(),
        labels: job.labels.clone(),
        cpu_seconds: job.compute.cpu.as_secs_f64(),
        gpu_seconds: job.compute.gpu.as_secs_f64(),
        ..proto::Job::default()
    }
}

fn timestamp(micros: i64) -> Timestamp {
    Timestamp {
        seconds: micros.div_euclid(1_000_000),
        nanos: micros.rem_euclid(1_000_000) as i32 * 1000,
    }
}

pub(crate) fn priority(number: i32) -> Result<Priority, Failure> {
    match number.try_into() {
        Ok(proto::Priority::Low) => Ok(Priority::Low),
        Ok(proto::Priority::Unspecified | proto::Priority::Normal) => Ok(Priority::Normal),
        Ok(proto::Priority::High) => Ok(Priority::High),
        Err(_) => Err(Failure::invalid("priority", format!("{number} is not a priority"))),
    }
}

pub(crate) fn device(number: i32) -> Result<Device, Failure> {
    match number.try_into() {
        Ok(proto::Device::Unspecified) => Ok(Device::Auto),
        Ok(proto::Device::Cpu) => Ok(Device::Cpu),
        Ok(proto::Device::Gpu) => Ok(Device::Gpu),
        Err(_) => Err(Failure::invalid("device", format!("{number} is not a device"))),
    }
}

/// A job must outlive its end by long enough for a waiting caller to read it.
pub(crate) fn retention(asked: Option<prost_types::Duration>) -> Result<Option<Duration>, Failure> {
    const MAX: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    match asked.map(Duration::try_from) {
        None => Ok(None),
        Some(Ok(time)) if time.as_secs() >= 1 => Ok(Some(time.min(MAX))),
        Some(_) => Err(Failure::invalid("retention", "retention must be at least one second")),
    }
}

pub(crate) fn proof_format(number: i32) -> Result<Option<Format>, Failure> {
    match number.try_into() {
        Ok(proto::ProofFormat::Unspecified) => Ok(None),
        Ok(proto::ProofFormat::Snarkjs) => Ok(Some(Format::Snarkjs)),
        Ok(proto::ProofFormat::Calldata) => Ok(Some(Format::Calldata)),
        Err(_) => Err(Failure::invalid("format", format!("{number} is not a format"))),
    }
}

/// Converts an exported proof to its API message.
pub fn exported_message(exported: Exported) -> proto::ExportedProof {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into();
    let proof = match exported {
        Exported::Snarkjs(files) => Proof::Snarkjs(proto::SnarkjsProof {
            proof_json: text(files.proof),
            public_json: files.public.map(text),
        }),
        Exported::Calldata(line) => Proof::Calldata(line),
    };
    proto::ExportedProof { proof: Some(proof) }
}

pub(crate) fn filter(filter: proto::JobFilter) -> Result<Filter, Failure> {
    let micros = |time: Timestamp| {
        time.seconds.saturating_mul(1_000_000).saturating_add(i64::from(time.nanos) / 1000)
    };
    Ok(Filter {
        state: state_filter(filter.state)?,
        created_since_us: filter.created_since.map(micros),
        created_before_us: filter.created_before.map(micros),
        circuit_name: given(filter.circuit_name),
        labels: labels(filter.labels)?,
    })
}

pub(crate) fn labels(labels: Labels) -> Result<Labels, Failure> {
    check_labels(&labels).map(|()| labels).map_err(|why| Failure::invalid("labels", why))
}

pub(crate) fn state_filter(number: i32) -> Result<Option<State>, Failure> {
    match number.try_into() {
        Ok(proto::JobState::Unspecified) => Ok(None),
        Ok(proto::JobState::Queued) => Ok(Some(State::Queued)),
        Ok(proto::JobState::Running) => Ok(Some(State::Running)),
        Ok(proto::JobState::Succeeded) => Ok(Some(State::Succeeded)),
        Ok(proto::JobState::Failed) => Ok(Some(State::Failed)),
        Ok(proto::JobState::Cancelled) => Ok(Some(State::Cancelled)),
        Err(_) => Err(Failure::invalid("state", format!("{number} is not a job state"))),
    }
}

pub(crate) fn page_size(asked: i32) -> Result<u32, Failure> {
    match u32::try_from(asked) {
        Ok(0) => Ok(100),
        Ok(size) => Ok(size.min(1000)),
        Err(_) => Err(Failure::invalid("page_size", "page_size is negative")),
    }
}

pub(crate) fn job_id(field: &str, text: &str) -> Result<JobId, Failure> {
    text.parse().map_err(|_| Failure::invalid(field, format!("{} is not a job id", quoted(text))))
}

/// Returns `None` for an empty string, which is how protobuf represents an omitted one.
pub(crate) fn given(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}
