//! The part of an attempt that runs on a slot's thread: make a proof, and check it.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use proofmill_catalog::Circuit;
use proofmill_core::{Code, Control, Error, Result, Statement, Witness};
use proofmill_jobs::{ClaimedJob, FinishedProof, Lane, log_job};

use crate::Worker;
use crate::disk_cache::KeySource;
use crate::gpu::GpuOutcome;
use crate::metrics::KEY_SOURCES;

impl Worker {
    /// Makes and checks a proof. If the GPU has made a valid proof, or now makes one, that one is used.
    pub(crate) fn prove(
        &self,
        claimed: &ClaimedJob,
        from_a_batch: Option<GpuOutcome>,
        gpu_time: &OnceLock<Duration>,
        control: &Control,
    ) -> Result<FinishedProof> {
        let (started, job) = (Instant::now(), &claimed.job);
        let statement = Statement::decode(&job.statement)?;
        let circuit = self.circuit_of(claimed, &statement)?;
        let check = |file: Vec<u8>, device, earlier_time| {
            let checked =
                self.catalog.self_check(&circuit, &statement, job.security_bits, &file, control)?;
            let proved = FinishedProof::new(checked.encode(), file, device);
            let time = started.elapsed().saturating_add(earlier_time).as_secs_f64();
            self.metrics
                .prove_seconds
                .with_label_values(&[&job.lane.system[..], device])
                .observe(time);
            Ok::<_, Error>(proved)
        };

        let was_in_a_batch = from_a_batch.is_some();
        let mut outcome = match from_a_batch {
            None => {
                let outcome = self.try_gpu_from_slot(claimed, &statement, control);
                gpu_time.set(control.gpu_time()).ok();
                outcome?
            }
            outcome => outcome,
        };
        if let (Some(gpu), Some(GpuOutcome::Proved { file, time, .. })) = (&self.gpu, &mut outcome)
        {
            let earlier_time = if was_in_a_batch { *time } else { Duration::ZERO };
            match check(std::mem::take(file), Lane::GPU, earlier_time) {
                Ok(proof) => {
                    gpu.count_valid_proof(&statement.system);
                    return Ok(proof);
                }
                Err(error) if error.code == Code::Cancelled => return Err(error),
                // Only the CPU can tell a false witness from a wrong result.
                Err(_) => {}
            }
        }

        let witness = self.witness_of(claimed)?;
        let file = self.catalog.prove(&circuit, &statement, &claimed.options, &witness, control)?;
        if let (Some(gpu), Some(GpuOutcome::Declined(class))) = (&self.gpu, &outcome) {
            gpu.costs.lock().cpu_took(class, started.elapsed());
        }
        let checked = check(file, Lane::CPU, Duration::ZERO);
        match (&checked, outcome) {
            (Ok(_), Some(GpuOutcome::Proved { .. } | GpuOutcome::Refused)) => {
                self.blame_the_gpu(claimed)
            }
            (Err(error), _) if error.code == Code::Internal => {
                self.metrics
                    .self_check_failures
                    .with_label_values(&[&job.lane.system[..], Lane::CPU])
                    .inc();
            }
            _ => {}
        }
        checked
    }

    pub(crate) fn witness_of(&self, claimed: &ClaimedJob) -> Result<Witness> {
        self.claims.open(claimed).map(Witness::new).map_err(|why| match why {
            proofmill_jobs::Error::Internal(message) => Error::new(Code::Internal, message),
            error => {
                log_job!(warn, claimed.job.id, claimed.job, %error, "cannot fetch a witness");
                Error::new(Code::DatabaseUnavailable, "cannot fetch the witness")
            }
        })
    }

    pub(crate) fn circuit_of(
        &self,
        claimed: &ClaimedJob,
        statement: &Statement,
    ) -> Result<Circuit> {
        let Some(key) = claimed.circuit_key else {
            return self.catalog.built_in(&statement.circuit);
        };
        let circuit = self.catalog.load(key.as_u128(), self.circuits.opener(key))?;
        let (cache, open) = (self.config.disk_cache.clone(), self.circuits.opener(key));
        let (claims, loads) = (self.claims.clone(), self.metrics.key_loads.clone());
        Ok(circuit.with_local_key(move |control| {
            let (local, source) = match &cache {
                Some(cache) => {
                    claims.affinity.hold(key);
                    cache.load(key, &open, control)?
                }
                None => (None, KeySource::NotKept),
            };
            loads.with_label_values(&[KEY_SOURCES[source as usize]]).inc();
            Ok(local)
        }))
    }
}
