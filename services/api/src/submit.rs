//! From a [`JobSpec`] to a sealed job: all that can be checked without proving.

use std::collections::HashMap;

use proofmill_jobs::{Lane, NewJob, Submission};
use proofmill_proto::{JobSpec, MAX_REPLY_BYTES};
use prost::Message;

use crate::circuits::{Found, Purpose};
use crate::convert::{given, priority};
use crate::{Api, Failure, Service, catalog_request, statement_message};

const MAX_KEY_BYTES: usize = 256;
/// The most that a job's message has beside its statement and its error.
const JOB_OVERHEAD_BYTES: usize = 128;

impl Service {
    pub(crate) async fn accept(&self, spec: Option<JobSpec>) -> Result<NewJob, Failure> {
        let (api, spec) =
            (self.clone(), spec.ok_or_else(|| Failure::invalid("job", "job is required"))?);
        let circuit = self
            .find(&spec.circuit, Purpose::AnythingElse)
            .await
            .map_err(|failure| failure.within("job"))?;
        let sealed = self.planning.run(move || api.seal(&circuit, spec)).await;
        sealed.map(|(job, _)| job).map_err(|failure| failure.within("job"))
    }

    pub(crate) async fn accept_all(&self, specs: Vec<JobSpec>) -> Result<Vec<NewJob>, Failure> {
        self.check_batch("jobs", specs.len())?;
        let (api, mut circuits) = (self.clone(), HashMap::new());
        for (index, JobSpec { circuit, .. }) in specs.iter().enumerate() {
            if !circuits.contains_key(circuit) {
                let found = self.find(circuit, Purpose::AnythingElse).await;
                circuits.insert(
                    circuit.clone(),
                    found.map_err(|failure| failure.in_item("jobs", index))?,
                );
            }
        }
        let seal_all = move || {
            let (mut jobs, mut reply_bytes) = (Vec::with_capacity(specs.len()), 0);
            for (index, spec) in specs.into_iter().enumerate() {
                let (job, bytes) = api
                    .seal(&circuits[&spec.circuit], spec)
                    .map_err(|failure| failure.in_item("jobs", index))?;
                reply_bytes += bytes;
                if reply_bytes > MAX_REPLY_BYTES {
                    let message = format!(
                        "the reply would pass 4 MiB; send at most {index} such jobs at once"
                    );
                    return Err(Failure::limit("jobs", message));
                }
                jobs.push(job);
            }
            Ok(jobs)
        };
        self.planning.run(seal_all).await
    }
}

impl Api {
    /// The job, and the most bytes that it takes in a reply.
    fn seal(&self, circuit: &Found, mut spec: JobSpec) -> Result<(NewJob, usize), Failure> {
        let key = std::mem::take(&mut spec.idempotency_key);
        if key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
            let message = format!(
                "an idempotency key has at most {MAX_KEY_BYTES} bytes, and no control characters"
            );
            return Err(Failure::invalid("idempotency_key", message));
        }
        let priority = priority(spec.priority)?;
        let plan = self.catalog.plan(catalog_request(self.load(circuit)?, spec))?;

        let (security_bits, trusted_setup) = (plan.level.security_bits, plan.level.trusted_setup);
        let submission = Submission {
            lane: Lane::cpu(&plan.statement.system),
            kind: plan.kind,
            circuit_key: if let Found::Stored(key) = circuit { Some(*key) } else { None },
            priority,
            statement: plan.statement.encode(),
            options: plan.options,
            security_bits,
            trusted_setup,
            max_proof_bytes: plan.max_proof_bytes,
            idempotency_key: given(key),
        };
        let shown = statement_message(plan.statement, security_bits, trusted_setup);
        Ok((
            self.jobs.seal(submission, plan.witness.expose())?,
            shown.encoded_len() + JOB_OVERHEAD_BYTES,
        ))
    }
}
