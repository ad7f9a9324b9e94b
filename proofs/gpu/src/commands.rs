//! Records commands, and submits them a little at a time.
//!
//! A driver resets a device that spends too long in one submission: amdgpu allows about two seconds. So each command
//! says roughly how many *steps* (machine instructions) it takes, and a submission has a bounded number of steps.

use std::sync::mpsc;

use proofmill_core::{Control, Result};
use wgpu::{BufferUsages, MapMode};

use crate::clock::Clock;
use crate::{Context, Fault, Kernels, Profile, fault};

/// The number of threads in a workgroup, for every kernel.
pub const WORKGROUP: usize = 64;

/// A GPU that runs 10^11 steps a second, as a weak integrated one does, takes a sixth of a second for these.
const STEPS_PER_SUBMISSION: u64 = 1 << 34;
/// A dispatch of fewer threads leaves a device partly idle, and takes as long as one of this many.
const THREADS_AT_ONCE: u64 = 4096;
const STEPS_PER_BYTE: u64 = 8;
/// The most workgroups in a dispatch that every device allows.
const MAX_WORKGROUPS: u64 = 65_535;

/// One run of a kernel.
pub struct Launch<'a> {
    /// The kernel's index among its [`Kernels`].
    pub kernel: usize,
    /// How many threads to run. The number is rounded up to whole workgroups.
    pub threads: usize,
    /// Roughly the most steps that one thread takes.
    pub steps: usize,
    /// The immediates, after the first.
    pub fields: &'a [u32],
}

/// Commands for a device, which runs them in order.
///
/// After a failure or a cancellation, nothing more is submitted. [`submit`](Self::submit) and [`map`](Self::map) then return the
/// error, so recording itself needs no checks.
pub struct Commands<'a> {
    /// The device.
    pub context: &'a Context,
    control: &'a Control,
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: wgpu::CommandEncoder,
    steps: u64,
    running: Option<wgpu::SubmissionIndex>,
    status: Result<()>,
    clock: Option<Clock>,
    submissions: usize,
}

impl<'a> Commands<'a> {
    /// Starts recording. `control` can cancel the commands between two submissions.
    pub fn new(context: &'a Context, control: &'a Control) -> Self {
        Self {
            context,
            control,
            pass: None,
            encoder: context.device.create_command_encoder(&Default::default()),
            steps: 0,
            running: None,
            status: Ok(()),
            clock: None,
            submissions: 0,
        }
    }

    /// Runs a kernel, in as many dispatches as it takes to keep each submission short.
    pub fn run(&mut self, kernels: &Kernels, buffers: &wgpu::BindGroup, launch: Launch) {
        let (workgroup, steps) = (WORKGROUP as u64, launch.steps.max(1) as u64);
        let at_most =
            ((STEPS_PER_SUBMISSION / steps).max(THREADS_AT_ONCE) / workgroup).min(MAX_WORKGROUPS);
        let all = launch.threads.div_ceil(WORKGROUP) as u64;
        for first in (0..all).step_by(at_most as usize) {
            let workgroups = at_most.min(all - first);
            self.make_room((workgroups * workgroup).max(THREADS_AT_ONCE) * steps);
            let pass = self.pass.get_or_insert_with(|| {
                self.encoder.begin_compute_pass(&Default::default()).forget_lifetime()
            });
            let immediates = [&[(first * workgroup) as u32], launch.fields].concat();
            pass.set_pipeline(&kernels.pipelines[launch.kernel]);
            pass.set_bind_group(0, buffers, &[]);
            pass.set_immediates(0, bytemuck::cast_slice(&immediates));
            pass.dispatch_workgroups(workgroups as u32, 1, 1);
        }
    }

    /// Copies bytes from one buffer and offset to another.
    pub fn copy(&mut self, from: (&wgpu::Buffer, usize), to: (&wgpu::Buffer, usize), bytes: usize) {
        self.make_room(STEPS_PER_BYTE * bytes as u64);
        self.encoder().copy_buffer_to_buffer(
            from.0,
            from.1 as u64,
            to.0,
            to.1 as u64,
            bytes as u64,
        );
    }

    /// Sets a buffer's first bytes to zero.
    pub fn clear(&mut self, buffer: &wgpu::Buffer, bytes: usize) {
        self.make_room(STEPS_PER_BYTE * bytes as u64);
        self.encoder().clear_buffer(buffer, 0, Some(bytes as u64));
    }

    /// Submits what has been recorded, and waits for the submission before it. So the device always has work, and a
    /// cancellation is soon seen.
    pub fn submit(&mut self) -> Result<()> {
        self.pass = None;
        let next = self.context.device.create_command_encoder(&Default::default());
        let recorded = std::mem::replace(&mut self.encoder, next);
        self.steps = 0;
        self.status = self.status.clone().and_then(|()| {
            self.control.proceed()?;
            let submitted = self.context.queue.submit([recorded.finish()]);
            let submitted = submitted.ok_or_else(|| fault("a submission was refused"))?;
            self.submissions += 1;
            self.running.replace(submitted).map_or(Ok(()), |before| self.wait_for(before))
        });
        self.status.clone()
    }

    /// Submits the commands, and calls `meanwhile` while they run. Returns once they have ended, and `buffers` are
    /// mapped for the host.
    pub fn map<T, const N: usize>(
        &mut self,
        buffers: [&wgpu::Buffer; N],
        meanwhile: impl FnOnce() -> T,
    ) -> Result<T> {
        self.submit()?;
        let (sender, mapped) = mpsc::channel();
        for buffer in buffers {
            let (sender, is_read) =
                (sender.clone(), buffer.usage().contains(BufferUsages::MAP_READ));
            let mode = if is_read { MapMode::Read } else { MapMode::Write };
            buffer.map_async(mode, .., move |outcome| _ = sender.send(outcome));
        }
        drop(sender);
        let done = meanwhile();
        self.running.take().map_or(Ok(()), |last| self.wait_for(last))?;
        for _ in 0..N {
            mapped
                .recv_timeout(self.context.timeout)
                .map_err(fault)?
                .map_err(|_| fault("the device was lost"))?;
        }
        Ok(done)
    }

    /// How many submissions there have been.
    pub fn submissions(&self) -> usize {
        self.submissions
    }

    /// Starts to time phases, if the device has a clock.
    pub fn start_clock(&mut self) {
        self.clock = Clock::new(self.context);
    }

    /// Begins a phase, which ends the one before. Does nothing unless the clock was started.
    pub fn begin(&mut self, phase: &'static str) {
        if let Some(clock) = &mut self.clock {
            self.pass = None;
            clock.begin(&mut self.encoder, phase);
        }
    }

    /// Waits for the commands, and returns the time of each phase that has ended.
    pub fn profile(mut self) -> Result<Profile> {
        let Some(clock) = self.clock.take() else { return Ok(Profile::new()) };
        let readings = clock.resolve(self.context, self.encoder())?;
        self.map([], || ())?;
        Ok(clock.profile(self.context, &self.context.read(&readings)?))
    }

    /// Makes the next submission fail, if `injected` is a fault of the commands or of the whole device.
    pub fn spoil(&mut self, injected: Option<Fault>) {
        match injected {
            Some(Fault::Commands) => self.encoder().pop_debug_group(),
            Some(Fault::LostDevice) => self.context.device.destroy(),
            _ => {}
        }
    }

    fn make_room(&mut self, steps: u64) {
        if self.steps > 0 && self.steps + steps > STEPS_PER_SUBMISSION {
            self.submit().ok();
        }
        self.steps += steps;
    }

    fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        &mut self.encoder
    }

    fn wait_for(&self, submission: wgpu::SubmissionIndex) -> Result<()> {
        let wait = wgpu::PollType::Wait {
            submission_index: Some(submission),
            timeout: Some(self.context.timeout),
        };
        self.context.device.poll(wait).map(drop).map_err(fault)
    }
}
