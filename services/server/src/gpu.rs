//! Finds the GPU that a worker is to use.

use proofmill_catalog::{Catalog, Gpu, Limits};
use proofmill_core::{Code, Error};
use proofmill_workers::GpuJobs;

/// A worker's GPU with the jobs that go to it, or the reason that the worker has none.
pub(crate) type GpuOrReason = Result<(Gpu, GpuJobs), Error>;

/// Fails only if all jobs are to go to a GPU and there is none. A software adapter is never quicker
/// than the CPU, so it gets only the jobs that ask for a GPU.
pub(crate) fn find(jobs: Option<GpuJobs>, limits: Limits) -> Result<GpuOrReason, Error> {
    let Some(jobs) = jobs else {
        let message = "there is no GPU: the service runs with --device cpu";
        return Ok(Err(Error::new(Code::NoGpu, message).in_field("device")));
    };
    let found = Catalog::new(limits).find_gpu().and_then(|gpu| {
        let jobs =
            if gpu.is_software() && jobs == GpuJobs::Quicker { GpuJobs::Asked } else { jobs };
        if jobs != GpuJobs::Asked {
            gpu.open()?;
        }
        Ok((gpu, jobs))
    });
    match found {
        Err(why) if jobs == GpuJobs::All => Err(why),
        found => Ok(found),
    }
}

pub(crate) fn log(found: &GpuOrReason) {
    match found {
        Ok((gpu, jobs)) => {
            let jobs = match jobs {
                GpuJobs::Asked => "those that ask for a GPU",
                GpuJobs::Quicker => "those that ask for a GPU, and others where it is quicker",
                GpuJobs::All => "all that can run on a GPU",
            };
            tracing::info!(adapter = gpu.name(), software = gpu.is_software(), jobs, "found a GPU");
            if let Some(why) = gpu.missed_card() {
                tracing::warn!(why, "a card was not found");
            }
            for (system, why) in gpu.systems().filter_map(|(system, why)| Some((system, why?))) {
                tracing::warn!(system, %why, "this system proves on the CPU alone");
            }
        }
        Err(why) => tracing::info!(%why, "proving on the CPU alone"),
    }
}
