//! Turns a [`JobSpec`] into a sealed job, with every check that can be made without proving.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::mem::take;

use proofmill_catalog::Format;
use proofmill_core::{Device, Statement};
use proofmill_jobs::{Lane, NewJob, Submission};
use proofmill_proto::{JobSpec, MAX_REPLY_BYTES};
use prost::Message;

use crate::circuits::{CircuitRef, NamedCircuit};
use crate::convert::{device, given, labels, priority, retention};
use crate::witnesses::{check_uploads_differ, upload_token};
use crate::{Call, Failure, catalog_request, statement_message};

const MAX_KEY_BYTES: usize = 256;
/// The maximum size of a job's message, not counting its statement, its error, its circuit's name and its labels.
const JOB_OVERHEAD_BYTES: usize = 128;
const LABEL_OVERHEAD_BYTES: usize = 9;
const VALUE_BYTES: u64 = 128;
const NAME_BYTES_PER_BYTE: u64 = 16;

impl Call {
    pub(crate) async fn accept(
        &self,
        spec: Option<JobSpec>,
        format: Option<Format>,
    ) -> Result<NewJob, Failure> {
        let (call, spec) =
            (self.clone(), spec.ok_or_else(|| Failure::invalid("job", "job is required"))?);
        let locate = |failure: Failure, _| failure.within("job");
        let circuit = self.circuits_of(std::slice::from_ref(&spec), locate).await?.swap_remove(0);
        let seal = move || {
            let sealed = call.seal(&circuit, spec).map_err(|failure| locate(failure, 0))?;
            if let Some(format) = format {
                call.catalog.check_export(format, &sealed.statement, Some(sealed.body_bytes))?;
            }
            call.hold_statement(sealed.reply_bytes).map(|()| sealed.job)
        };
        self.planning.run(self, seal).await
    }

    /// Looks up the circuit of each job. `locate` adds the job's position to a failure.
    async fn circuits_of(
        &self,
        specs: &[JobSpec],
        locate: impl Fn(Failure, usize) -> Failure,
    ) -> Result<Vec<NamedCircuit>, Failure> {
        // Check the quota first, so that refusing requests under overload costs little. A job with
        // an idempotency key may be a retry, which must not be refused, so such jobs are not
        // counted.
        let fresh = specs.iter().filter(|spec| spec.idempotency_key.is_empty()).count();
        if fresh > 0 {
            self.quotas.check_room(self.quota(), self.tenant(), fresh as u64)?;
        }
        let mut keys = Vec::new();
        for (index, JobSpec { idempotency_key: key, circuit, .. }) in specs.iter().enumerate() {
            if key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
                let message = format!(
                    "an idempotency key has at most {MAX_KEY_BYTES} bytes, and no control characters"
                );
                return Err(locate(Failure::invalid("idempotency_key", message), index));
            }
            keys.extend(
                (!key.is_empty() && !self.catalog.is_reserved(circuit)).then_some(&key[..]),
            );
        }
        let first_jobs = self.jobs.first_jobs(self.tenant(), &keys).await?;

        let (mut named, mut circuits) = (HashMap::new(), Vec::with_capacity(specs.len()));
        for (index, JobSpec { idempotency_key, circuit, .. }) in specs.iter().enumerate() {
            // A retry uses the first job's circuit, even if the name has since been moved or
            // removed.
            let first = first_jobs.get(idempotency_key);
            let first_circuit = first.and_then(|first| {
                let circuit = CircuitRef::Stored(first.circuit_key?);
                Some(NamedCircuit { circuit, name: first.job.circuit_name.clone() })
            });
            let name_is_recorded = first.is_some_and(|first| first.circuit_reference.is_some());
            circuits.push(match (first_circuit, named.entry(circuit)) {
                (Some(found), _) if name_is_recorded => found,
                (_, Entry::Occupied(known)) => NamedCircuit::clone(known.get()),
                (first_circuit, Entry::Vacant(unknown)) => match self.find(circuit).await {
                    Ok(found) => unknown.insert(found).clone(),
                    Err(failure) => first_circuit
                        .filter(|_| failure.is_not_found())
                        .ok_or_else(|| locate(failure, index))?,
                },
            });
        }
        Ok(circuits)
    }

    pub(crate) async fn accept_all(&self, specs: Vec<JobSpec>) -> Result<Vec<NewJob>, Failure> {
        self.check_batch("jobs", specs.len())?;
        check_uploads_differ(&specs)?;
        let call = self.clone();
        let circuits =
            self.circuits_of(&specs, |failure, index| failure.in_item("jobs", index)).await?;
        let seal_all = move || {
            let (mut jobs, mut reply_bytes) = (Vec::with_capacity(specs.len()), 0);
            for (index, spec) in specs.into_iter().enumerate() {
                let sealed = call
                    .seal(&circuits[index], spec)
                    .map_err(|failure| failure.in_item("jobs", index))?;
                reply_bytes += sealed.reply_bytes;
                if reply_bytes > MAX_REPLY_BYTES {
                    let message = format!(
                        "the reply would exceed 4 MiB; send at most {index} such jobs at once"
                    );
                    return Err(Failure::limit("jobs", message));
                }
                jobs.push(sealed.job);
            }
            Ok(jobs)
        };
        self.planning.run(self, seal_all).await
    }
}

/// The memory that reading a witness can take. In JSON, a value of two bytes becomes a field element that is copied
/// several times, and each value in a nested object gets its full name.
fn bytes_to_read(witness: &[u8]) -> u64 {
    if witness.starts_with(b"wtns") {
        return 0;
    }
    let count = |wanted| witness.iter().filter(|&&byte| byte == wanted).count() as u64;
    let names = if count(b'{') > 1 { NAME_BYTES_PER_BYTE * witness.len() as u64 } else { 0 };
    VALUE_BYTES * count(b',') + names
}

struct Sealed {
    job: NewJob,
    statement: Statement,
    body_bytes: u64,
    /// The maximum size of the job in a reply.
    reply_bytes: usize,
}

impl Call {
    fn seal(
        &self,
        NamedCircuit { circuit, name }: &NamedCircuit,
        mut spec: JobSpec,
    ) -> Result<Sealed, Failure> {
        let (key, reference) = (take(&mut spec.idempotency_key), take(&mut spec.circuit));
        let (priority, asked) = (priority(spec.priority)?, device(spec.device)?);
        let (retention, labels) = (retention(spec.retention)?, labels(take(&mut spec.labels))?);
        let label_bytes =
            labels.iter().map(|(key, value)| key.len() + value.len() + LABEL_OVERHEAD_BYTES);
        let named_bytes = name.len() + label_bytes.sum::<usize>();
        let token = upload_token(&spec)?;
        let plan = self.read_within_budget(
            if let CircuitRef::Stored(_) = circuit { bytes_to_read(&spec.witness) } else { 0 },
            || {
                let request = catalog_request(self.load(circuit)?, spec);
                match &token {
                    Some(token) => self.plan_for_upload(request, token, &key),
                    None => Ok(self.catalog.plan(request)?),
                }
            },
            |plan| plan.witness.expose().len() as u64,
        )?;
        let device = plan.device(asked)?;
        let lane = match (device, &self.no_gpu) {
            (Device::Auto | Device::Cpu, _) => Lane::cpu(&plan.statement.system),
            (Device::Gpu, None) => Lane::gpu(&plan.statement.system),
            (Device::Gpu, Some(why)) => return Err(why.clone().into()),
        };

        let (security_bits, trusted_setup) = (plan.level.security_bits, plan.level.trusted_setup);
        let submission = Submission {
            lane,
            any_device: device == Device::Auto,
            kind: plan.kind,
            circuit: reference,
            circuit_name: name.clone(),
            labels,
            circuit_key: if let CircuitRef::Stored(key) = circuit { Some(*key) } else { None },
            priority,
            statement: plan.statement.encode(),
            lacks_public_values: plan.lacks_public_values,
            options: plan.options,
            security_bits,
            trusted_setup,
            max_proof_bytes: plan.max_proof_bytes,
            memory_bytes: plan.memory_bytes,
            idempotency_key: given(key),
            retention,
            trace: self.trace().clone(),
        };
        // A retry may return a job that has succeeded, so leave room for the public values that are
        // not yet known here.
        let open_bytes = plan.max_proof_bytes - plan.max_body_bytes;
        let shown =
            statement_message(&self.catalog, plan.statement.clone(), security_bits, trusted_setup);
        let mut job = self.jobs.seal(submission, plan.witness.expose())?;
        if let Some(token) = &token {
            job.take_upload(token);
        }
        Ok(Sealed {
            job,
            statement: plan.statement,
            body_bytes: plan.max_body_bytes,
            reply_bytes: shown.encoded_len()
                + JOB_OVERHEAD_BYTES
                + named_bytes
                + if plan.lacks_public_values { open_bytes as usize } else { 0 },
        })
    }
}
