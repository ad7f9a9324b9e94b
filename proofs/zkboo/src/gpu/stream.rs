//! A stream runs one dispatch at a time: it writes the jobs, runs the commands, and reads back the
//! proofs.

use std::sync::Arc;

use proofmill_core::Result;
use wgpu::MapMode;

use super::buffers::Buffers;
use super::commands::Commands;
use super::context::{Context, checked, fault};
use super::plan::{Buffer, Limits, Plan};
use super::profile::Clock;
use super::{Fault, Job, transfer};

/// If a stream's buffers total more than this, they are freed after the dispatch that needed them.
const MAX_KEPT_BYTES: u64 = 512 << 20;

pub(super) struct Stream {
    pub(super) context: Arc<Context>,
    pub(super) buffers: Option<Buffers>,
}

impl Stream {
    pub(super) fn prove(
        &mut self,
        plan: &Plan,
        jobs: &[Job],
        limits: Limits,
        clock: Option<&mut Clock>,
        injected: Option<Fault>,
    ) -> Result<Vec<Vec<u8>>> {
        let Context { device, layout, pipelines, .. } = &*self.context;
        let mut sizes = plan.sizes(jobs.len());
        if injected == Some(Fault::Allocation) {
            sizes[Buffer::Cells as usize] = isize::MAX as usize;
        }
        // No witness is written until every buffer is known to be allocated.
        let buffers = checked(device, || {
            Ok(Buffers::reserve(self.buffers.take(), (device, layout), sizes, limits))
        })?;
        let buffers = &*self.buffers.insert(buffers);
        let (upload, download) = (&buffers[Buffer::Upload], &buffers[Buffer::Download]);

        let files = checked(device, || {
            transfer::write_jobs(plan, jobs, &mut upload.get_mapped_range_mut(..).map_err(fault)?);
            upload.unmap();
            let mut encoder = device.create_command_encoder(&Default::default());
            Commands { encoder: &mut encoder, pipelines, buffers, plan, clock }.record(jobs.len());
            match injected {
                Some(Fault::Commands) => encoder.clear_buffer(download, 1, None),
                Some(Fault::LostDevice) => device.destroy(),
                _ => {}
            }
            let mapped = [(upload, MapMode::Write), (download, MapMode::Read)];
            let files =
                self.context.submit(encoder, mapped, || transfer::blank_files(plan, jobs))?;
            upload
                .get_mapped_range_mut(..)
                .map_err(fault)?
                .slice(..sizes[Buffer::Jobs as usize])
                .fill(0);

            let files =
                transfer::fill_files(plan, files?, &download.get_mapped_range(..).map_err(fault)?);
            download.unmap();
            files
        })?;
        self.buffers.take_if(|buffers| buffers.bytes() > MAX_KEPT_BYTES);
        Ok(files)
    }

    /// Clears any secrets that a failed dispatch left, if the device still answers.
    pub(super) fn clear(&self) -> Result<()> {
        let Some(buffers) = &self.buffers else { return Ok(()) };
        let mut encoder = self.context.device.create_command_encoder(&Default::default());
        Buffer::SECRET
            .into_iter()
            .for_each(|buffer| encoder.clear_buffer(&buffers[buffer], 0, None));
        let upload = &buffers[Buffer::Upload];
        upload.unmap();
        self.context.submit(encoder, [(upload, MapMode::Write)], || ())?;
        upload.get_mapped_range_mut(..).map_err(fault)?.slice(..).fill(0);
        Ok(())
    }
}
