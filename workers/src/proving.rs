//! The part of an attempt that runs on a slot's thread: make a proof, and check it.

use std::time::Instant;

use proofmill_catalog::Circuit;
use proofmill_core::{Code, Control, Error, Result, Statement, Witness};
use proofmill_jobs::{ClaimedJob, Lane, Proved};

use crate::Worker;
use crate::batches::Outcome;
use crate::metrics::Fallback;

impl Worker {
    /// A proof from the GPU is only checked, unless it is wrong.
    pub(crate) fn prove(
        &self,
        claimed: &ClaimedJob,
        mut on_gpu: Option<Outcome>,
        control: &Control,
    ) -> Result<Proved> {
        let (started, job) = (Instant::now(), &claimed.job);
        let statement = Statement::decode(&job.statement)?;
        let circuit = self.circuit_of(claimed, &statement)?;
        let check = |file: Vec<u8>, device, earlier| {
            let labels = [&job.lane.system[..], device];
            let checked =
                self.catalog.self_check(&circuit, &statement, job.security_bits, &file, control);
            if checked.as_ref().is_err_and(|why| why.code == Code::Internal) {
                self.metrics.self_check_failures.with_label_values(&labels).inc();
            }
            let proved = Proved::new(checked?.encode(), file, device);
            let time = started.elapsed().saturating_add(earlier);
            self.metrics.prove_seconds.with_label_values(&labels).observe(time.as_secs_f64());
            Ok::<_, Error>(proved)
        };

        if let (Some(batches), Some(Outcome::Made(file, time))) = (&self.batches, &mut on_gpu) {
            match check(std::mem::take(file), Lane::GPU, *time) {
                Err(error) if error.code == Code::Internal => {
                    tracing::error!(job = %job.id, %error, "the GPU made a wrong proof; the job goes to the processor");
                    batches.metrics.fell_back(Fallback::WrongProof, 1);
                    batches.count_a_fault();
                }
                checked => return checked.inspect(|_| batches.count_a_valid_proof()),
            }
        }
        let witness = self.witness_of(claimed)?;
        let file = self.catalog.prove(&circuit, &statement, &claimed.options, &witness, control)?;
        if let (Some(batches), Some(Outcome::Declined(class))) = (&self.batches, &on_gpu) {
            batches.costs.lock().cpu_took(class, started.elapsed());
        }
        check(file, Lane::CPU, Default::default())
    }

    pub(crate) fn witness_of(&self, claimed: &ClaimedJob) -> Result<Witness> {
        let opened = self.jobs.open(claimed);
        opened.map(Witness::new).map_err(|why| Error::new(Code::Internal, why.to_string()))
    }

    pub(crate) fn circuit_of(
        &self,
        claimed: &ClaimedJob,
        statement: &Statement,
    ) -> Result<Circuit> {
        match claimed.circuit_key {
            Some(key) => self.catalog.load(key.as_u128(), self.jobs.circuit_file(key)),
            None => Circuit::built_in(&statement.circuit),
        }
    }
}
