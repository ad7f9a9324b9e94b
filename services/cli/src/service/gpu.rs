//! Finds the GPU that a worker is to use.

use proofmill_catalog::Gpu;
use proofmill_core::{Code, Error};
use proofmill_workers::GpuJobs;

use crate::args::Device;
use crate::failure::Result;

/// A worker's GPU with the jobs that go to it, or why it has none.
pub(crate) type Found = std::result::Result<(Gpu, GpuJobs), Error>;

impl Device {
    /// What a worker with this setting sends to a GPU.
    pub(crate) fn gpu_jobs(self) -> Option<GpuJobs> {
        match self {
            Self::Cpu => None,
            Self::Auto => Some(GpuJobs::Quicker),
            Self::Gpu => Some(GpuJobs::All),
        }
    }
}

/// Only a worker that is to send it all jobs fails without one. A software adapter is never the
/// quicker, so it is not tried.
pub(crate) fn find(jobs: Option<GpuJobs>) -> Result<Found> {
    let Some(jobs) = jobs else {
        let message = "there is no GPU: the service runs with --device cpu";
        return Ok(Err(Error::new(Code::NoGpu, message).in_field("device")));
    };
    let found = Gpu::find().and_then(|gpu| {
        let jobs =
            if gpu.is_software() && jobs == GpuJobs::Quicker { GpuJobs::Asked } else { jobs };
        if jobs != GpuJobs::Asked {
            gpu.open()?;
        }
        Ok((gpu, jobs))
    });
    match found {
        Err(why) if jobs == GpuJobs::All => Err(why.into()),
        found => Ok(found),
    }
}

pub(crate) fn log(found: &Found) {
    match found {
        Ok((gpu, jobs)) => {
            let jobs = match jobs {
                GpuJobs::Asked => "those that ask for a GPU",
                GpuJobs::Quicker => "those that ask for a GPU, and others where it is quicker",
                GpuJobs::All => "all that can run on a GPU",
            };
            tracing::info!(adapter = gpu.name(), software = gpu.is_software(), jobs, "found a GPU");
        }
        Err(why) => tracing::info!(%why, "proving on the processor alone"),
    }
}
