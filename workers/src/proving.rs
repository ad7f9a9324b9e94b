//! The part of an attempt that runs on a slot's thread: make a proof, and check it.

use std::time::Instant;

use proofmill_catalog::Circuit;
use proofmill_core::{Code, Control, Error, Result, Statement, Witness};
use proofmill_jobs::{ClaimedJob, FinishedProof, Lane, log_job};

use crate::Worker;
use crate::batches::GpuOutcome;
use crate::disk_cache::KeySource;
use crate::metrics::{Fallback, KEY_SOURCES};

impl Worker {
    /// Makes and checks a proof. If the GPU has made a valid proof, that one is used.
    pub(crate) fn prove(
        &self,
        claimed: &ClaimedJob,
        mut gpu_outcome: Option<GpuOutcome>,
        control: &Control,
    ) -> Result<FinishedProof> {
        let (started, job) = (Instant::now(), &claimed.job);
        let statement = Statement::decode(&job.statement)?;
        let circuit = self.circuit_of(claimed, &statement)?;
        let check = |file: Vec<u8>, device, time_on_gpu| {
            let labels = [&job.lane.system[..], device];
            let checked =
                self.catalog.self_check(&circuit, &statement, job.security_bits, &file, control);
            if checked.as_ref().is_err_and(|why| why.code == Code::Internal) {
                self.metrics.self_check_failures.with_label_values(&labels).inc();
            }
            let proved = FinishedProof::new(checked?.encode(), file, device);
            let time = started.elapsed().saturating_add(time_on_gpu);
            self.metrics.prove_seconds.with_label_values(&labels).observe(time.as_secs_f64());
            Ok::<_, Error>(proved)
        };

        if let (Some(batches), Some(GpuOutcome::Proved { file, time, .. })) =
            (&self.gpu, &mut gpu_outcome)
        {
            match check(std::mem::take(file), Lane::GPU, *time) {
                Err(error) if error.code == Code::Internal => {
                    log_job!(error, job.id, job, %error, "the GPU made a wrong proof; the job goes to the CPU");
                    batches.metrics.fell_back(Fallback::WrongProof, 1);
                    batches.count_fault();
                }
                checked => return checked.inspect(|_| batches.count_valid_proof()),
            }
        }
        let witness = self.witness_of(claimed)?;
        let file = self.catalog.prove(&circuit, &statement, &claimed.options, &witness, control)?;
        if let (Some(batches), Some(GpuOutcome::Declined(class))) = (&self.gpu, &gpu_outcome) {
            batches.costs.lock().cpu_took(class, started.elapsed());
        }
        check(file, Lane::CPU, Default::default())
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
