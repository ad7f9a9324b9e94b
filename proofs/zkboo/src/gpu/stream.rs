//! A stream runs one dispatch at a time: it writes the jobs, runs the commands, and reads back the
//! proofs.

use proofmill_core::Result;
use proofmill_gpu::{Access, Commands, Context, Fault, Kernels, fault};

use super::buffers::Buffers;
use super::commands::{Dispatch, ENTRY_POINTS, FIELDS};
use super::plan::{Buffer, Plan};
use super::{Job, shader, transfer};

/// If a stream's buffers total more than this, they are freed after the dispatch that needed them.
const MAX_KEPT_BYTES: u64 = 512 << 20;

#[derive(Default)]
pub(super) struct Stream {
    pub(super) buffers: Option<Buffers>,
}

impl proofmill_gpu::Stream for Stream {
    type Kernels = Kernels;
    const NEEDS_64_BITS: bool = false;

    fn compile(context: &Context) -> Kernels {
        let access = Buffer::ALL.map(|buffer| match buffer {
            Buffer::Program | Buffer::Jobs => Access::Read,
            _ => Access::ReadWrite,
        });
        let source = shader::source(context.limits);
        Kernels::compile(context, &source, &ENTRY_POINTS, &access[..Buffer::BOUND], FIELDS)
    }

    fn wipe(&self, context: &Context) -> Result<()> {
        let Some(buffers) = &self.buffers else { return Ok(()) };
        context.wipe(Buffer::SECRET.into_iter().chain([Buffer::Upload]).map(|name| &buffers[name]))
    }
}

impl Stream {
    pub(super) fn prove(
        &mut self,
        commands: &mut Commands,
        kernels: &Kernels,
        plan: &Plan,
        jobs: &[Job],
        injected: Option<Fault>,
    ) -> Result<Vec<Vec<u8>>> {
        let mut sizes = plan.sizes(jobs.len());
        if injected == Some(Fault::Allocation) {
            sizes[Buffer::Cells as usize] = isize::MAX as usize;
        }
        // No witness is written until every buffer is known to be allocated.
        let buffers = Buffers::reserve(self.buffers.take(), commands.context, kernels, sizes)?;
        let buffers = &*self.buffers.insert(buffers);
        let (upload, download) = (&buffers[Buffer::Upload], &buffers[Buffer::Download]);

        transfer::write_jobs(plan, jobs, &mut upload.get_mapped_range_mut(..).map_err(fault)?);
        upload.unmap();
        Dispatch { commands, kernels, buffers, plan }.record(jobs.len());
        commands.spoil(injected);
        let files = commands.map([upload, download], || transfer::blank_files(plan, jobs))?;
        upload
            .get_mapped_range_mut(..)
            .map_err(fault)?
            .slice(..sizes[Buffer::Jobs as usize])
            .fill(0);

        let files =
            transfer::fill_files(plan, files?, &download.get_mapped_range(..).map_err(fault)?);
        download.unmap();
        self.buffers.take_if(|buffers| buffers.bytes() > MAX_KEPT_BYTES);
        files
    }
}
