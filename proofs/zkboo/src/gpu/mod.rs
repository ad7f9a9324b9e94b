//! The prover for Boolean circuits on a GPU, through wgpu.
//!
//! The host derives each proof's salt and seeds, as it does for the other back ends. All the rest
//! runs on the device, and only finished bodies come back.
//!
//! Each call takes a *stream*: buffers of its own. So while one caller's proofs are copied out,
//! another's are made.

mod buffers;
mod commands;
mod plan;
mod program;
mod prover;
mod shader;
mod stream;
#[cfg(test)]
mod tests;
mod transfer;

use proofmill_core::{Code, Control, Error, Result};
use proofmill_gpu::{Commands, Fault, Profile};

use self::plan::Plan;
use self::program::Boolean;
use self::stream::Stream;
use crate::encoding::Layout;
use crate::{Instance, transcript};

/// One proof to make.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// What the proof claims.
    pub instance: Instance<'a>,
    /// The secret input.
    pub input: &'a [u8],
    /// Random bytes, which must be fresh for each proof.
    pub entropy: &'a [u8; 32],
}

/// ZKBoo on a GPU adapter.
pub struct Gpu {
    device: proofmill_gpu::Gpu<Stream>,
}

impl Gpu {
    /// How many calls at once keep a device busy.
    pub const STREAMS: usize = proofmill_system::GPU_STREAMS;

    /// Finds the best adapter, which may be a software one, or says why there is none.
    pub fn find() -> Result<Self> {
        proofmill_gpu::Gpu::find().map(|device| Self { device })
    }

    /// Queues a fault. Each dispatch takes the oldest fault from the queue.
    pub fn inject(&self, fault: Fault) {
        self.device.inject(fault);
    }

    /// Makes the proof files of jobs that share one circuit, in order, or none of them.
    pub fn prove(&self, jobs: &[Job], repetitions: u32) -> Result<Vec<Vec<u8>>> {
        let Some(plan) = self.plan(jobs, repetitions)? else { return Ok(Vec::new()) };
        let mut proofs = Vec::with_capacity(jobs.len());
        for jobs in jobs.chunks(plan.proofs) {
            let fault = self.device.next_fault();
            proofs.extend(self.device.on_a_stream(|context, kernels, stream| {
                let control = Control::default();
                stream.prove(&mut Commands::new(context, &control), kernels, &plan, jobs, fault)
            })?);
        }
        Ok(proofs)
    }

    /// Times the phases of the first dispatch that [`prove`](Self::prove) would make.
    pub fn profile(&self, jobs: &[Job], repetitions: u32) -> Result<Profile> {
        let Some(plan) = self.plan(jobs, repetitions)? else { return Ok(Profile::new()) };
        self.device.on_a_stream(|context, kernels, stream| {
            let control = Control::default();
            let mut commands = Commands::new(context, &control);
            commands.start_clock();
            stream.prove(&mut commands, kernels, &plan, &jobs[..plan.proofs], None)?;
            commands.profile()
        })
    }

    fn plan(&self, jobs: &[Job], repetitions: u32) -> Result<Option<Plan>> {
        let Some(function) = jobs.first().map(|job| job.instance.function) else { return Ok(None) };
        let circuit = Boolean::of(function)
            .ok_or_else(|| Error::new(Code::NoGpu, "only Boolean circuits have a GPU path"))?;
        let layout = Layout::new(function.circuit, repetitions);
        let mut largest = [0; 2];
        for Job { instance, input, .. } in jobs {
            let own = instance.function;
            assert!(std::ptr::addr_eq(own.circuit, function.circuit) && repetitions > 0);
            layout.check_input(input)?;
            instance.check_output(&own.circuit.output(own.public, input)?)?;
            let question = transcript::question(instance.header, repetitions, &Default::default());
            largest = [largest[0].max(own.public.len()), largest[1].max(question.len())];
        }
        Plan::new((circuit, layout), jobs.len(), largest, self.device.limits).map(Some)
    }
}
