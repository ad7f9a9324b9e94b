//! The prover for Boolean circuits on a GPU, through wgpu.
//!
//! The host derives each proof's salt and seeds, as it does for the other back ends. All the rest
//! runs on the device, and only finished bodies come back.
//!
//! Each call takes a *stream*: buffers of its own. So while one caller's proofs are copied out,
//! another's are made.

mod adapter;
mod buffers;
mod commands;
mod context;
mod plan;
mod profile;
mod program;
mod prover;
mod shader;
mod stream;
#[cfg(test)]
mod tests;
mod transfer;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use proofmill_core::{Code, Error, Result};

use self::buffers::Buffers;
use self::context::{Context, fault};
use self::plan::{Limits, Plan};
use self::profile::Clock;
pub use self::profile::Profile;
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

/// A fault that a test can inject into a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The dispatch asks for a buffer that no device has.
    Allocation,
    /// The commands are refused after the jobs are written.
    Commands,
    /// The device is destroyed after the jobs are written.
    LostDevice,
}

/// A GPU adapter. Its device is opened when first used, and again after any fault.
pub struct Gpu {
    info: wgpu::AdapterInfo,
    limits: Limits,
    state: Mutex<State>,
    faults: Mutex<Vec<Fault>>,
}

#[derive(Default)]
struct State {
    /// The adapter that `find` chose, until its device is first opened.
    adapter: Option<wgpu::Adapter>,
    context: Option<Arc<Context>>,
    idle: Vec<Buffers>,
}

impl Gpu {
    /// How many calls at once keep a device busy.
    pub const STREAMS: usize = proofmill_system::GPU_STREAMS;

    /// Finds the best adapter, which may be a software one, or says why there is none.
    pub fn find() -> Result<Self> {
        let adapter = adapter::find(None)?;
        Ok(Self {
            info: adapter.get_info(),
            limits: adapter::limits(&adapter),
            state: Mutex::new(State { adapter: Some(adapter), ..State::default() }),
            faults: Mutex::default(),
        })
    }

    /// Opens the device now, if it is not open.
    pub fn open(&self) -> Result<()> {
        self.on_a_stream(|_| Ok(()))
    }

    /// The names of the adapter and of its graphics API.
    pub fn name(&self) -> String {
        format!("{} on {:?}", self.info.name, self.info.backend)
    }

    /// Whether the adapter is a software one, which runs on the CPU.
    pub fn is_software(&self) -> bool {
        self.info.device_type == wgpu::DeviceType::Cpu
    }

    /// Queues a fault. Each dispatch takes the oldest fault from the queue.
    pub fn inject(&self, fault: Fault) {
        self.faults.lock().insert(0, fault);
    }

    /// Makes the proof files of jobs that share one circuit, in order, or none of them.
    pub fn prove(&self, jobs: &[Job], repetitions: u32) -> Result<Vec<Vec<u8>>> {
        let Some(plan) = self.plan(jobs, repetitions)? else { return Ok(Vec::new()) };
        let mut proofs = Vec::with_capacity(jobs.len());
        for jobs in jobs.chunks(plan.proofs) {
            let fault = self.faults.lock().pop();
            proofs.extend(
                self.on_a_stream(|stream| stream.prove(&plan, jobs, self.limits, None, fault))?,
            );
        }
        Ok(proofs)
    }

    /// Times the phases of the first dispatch that [`prove`](Self::prove) would make.
    pub fn profile(&self, jobs: &[Job], repetitions: u32) -> Result<Profile> {
        let Some(plan) = self.plan(jobs, repetitions)? else { return Ok(Profile::new()) };
        self.on_a_stream(|stream| {
            if !stream.context.device.features().contains(profile::FEATURES) {
                return Ok(Profile::new());
            }
            let mut clock = Clock::new(&stream.context.device);
            stream.prove(&plan, &jobs[..plan.proofs], self.limits, Some(&mut clock), None)?;
            clock.read(&stream.context)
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
        Plan::new((circuit, layout), jobs.len(), largest, self.limits).map(Some)
    }

    /// Runs `work` on a stream. After a fault, calls that are running keep the old device, and the next
    /// call opens a new one.
    fn on_a_stream<T>(&self, work: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T> {
        let mut stream = catch_panic(|| self.stream())?;
        let outcome = catch_panic(|| work(&mut stream));
        let mut state = self.state.lock();
        let is_current =
            state.context.as_ref().is_some_and(|open| Arc::ptr_eq(open, &stream.context));
        if is_current && outcome.is_ok() {
            state.idle.extend(stream.buffers);
        } else {
            let retired = is_current.then(|| std::mem::take(&mut *state));
            // Clearing and dropping both wait for the device, which may never answer.
            let close = move || {
                catch_panic(|| stream.clear()).ok();
                drop((stream, retired));
            };
            std::thread::Builder::new().spawn(close).ok();
        }
        outcome
    }

    fn stream(&self) -> Result<Stream> {
        let mut state = self.state.lock();
        let context = match state.context.clone() {
            Some(context) => context,
            None => {
                let adapter =
                    state.adapter.take().map_or_else(|| adapter::find(Some(&self.info)), Ok)?;
                state.context.insert(Context::open(&adapter, self.limits)?.into()).clone()
            }
        };
        Ok(Stream { context, buffers: state.idle.pop() })
    }
}

/// Turns a panic into an error, because wgpu panics at some errors of a lost device.
fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(fault("the device was lost")))
}
