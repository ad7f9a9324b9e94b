//! Opens a device when it is first used, and again after any fault.
//!
//! Each call takes a *stream*: buffers of its own, which outlast the call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;
use proofmill_core::{Code, Error, Result};

use crate::{Context, Limits, adapter, fault};

/// How long a call waits for the device to open, and for its driver to compile the kernels.
const OPENING_TIMEOUT: Duration = Duration::from_secs(120);

/// What a prover keeps on a device for one caller at a time.
pub trait Stream: Default + Send + 'static {
    /// What all streams share.
    type Kernels: Send + Sync;

    /// Whether the kernels use 64-bit integers, which some adapters lack.
    const NEEDS_64_BITS: bool;

    /// Compiles the kernels, once for each time that the device is opened.
    fn compile(context: &Context) -> Self::Kernels;

    /// Clears any secrets that a failed call left.
    fn wipe(&self, context: &Context) -> Result<()>;
}

/// A fault that a test can inject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The prover asks for a buffer that no device has.
    Allocation,
    /// The prover asks for an impossible buffer for a part of its key, after the witness is written.
    KeyAllocation,
    /// The commands are refused after the witness is written.
    Commands,
    /// The device is destroyed after the witness is written.
    LostDevice,
    /// A key that the device keeps is damaged, and nothing reports an error.
    DamagedKey,
}

/// One prover's use of the best adapter.
pub struct Gpu<S: Stream> {
    info: wgpu::AdapterInfo,
    /// The adapter's limits. A test may lower them before the device is opened.
    pub limits: Limits,
    pub(crate) opening_timeout: Duration,
    state: Mutex<State<S>>,
    faults: Mutex<Vec<Fault>>,
}

type Open<S> = Arc<(Context, <S as Stream>::Kernels)>;

#[derive(Default)]
struct State<S: Stream> {
    /// The adapter that `find` chose, until its device is first opened.
    adapter: Option<wgpu::Adapter>,
    /// A device that did not open in time. The next call waits for it again, so that stuck threads do not pile up.
    opening: Option<Receiver<Result<Open<S>>>>,
    open: Option<Open<S>>,
    idle: Vec<S>,
}

impl<S: Stream> Gpu<S> {
    const FEATURES: wgpu::Features =
        if S::NEEDS_64_BITS { wgpu::Features::SHADER_INT64 } else { wgpu::Features::empty() };

    /// Finds the best adapter, which may be a software one, or says why there is none.
    pub fn find() -> Result<Self> {
        let adapter = adapter::best()?;
        let info = adapter.get_info();
        if !adapter.features().contains(Self::FEATURES) {
            let mut message =
                format!("{} has no 64-bit integers in shaders", adapter::name_of(&info));
            if info.backend == wgpu::Backend::Dx12 {
                message += "; DX12 offers them only if dxcompiler.dll is installed";
            }
            return Err(Error::new(Code::NoGpu, message).in_field("device"));
        }
        Ok(Self {
            info,
            limits: adapter::limits(&adapter),
            opening_timeout: OPENING_TIMEOUT,
            state: Mutex::new(State { adapter: Some(adapter), ..State::default() }),
            faults: Mutex::default(),
        })
    }

    /// The names of the adapter and of its graphics API.
    pub fn name(&self) -> String {
        adapter::name_of(&self.info)
    }

    /// Whether the adapter is a software one, which runs on the CPU.
    pub fn is_software(&self) -> bool {
        self.info.device_type == wgpu::DeviceType::Cpu
    }

    /// Whether the adapter has memory of its own. Any other takes the host's.
    pub fn is_discrete(&self) -> bool {
        self.info.device_type == wgpu::DeviceType::DiscreteGpu
    }

    /// Queues a fault for [`next_fault`](Self::next_fault).
    pub fn inject(&self, fault: Fault) {
        self.faults.lock().insert(0, fault);
    }

    /// Takes the oldest fault that was injected.
    pub fn next_fault(&self) -> Option<Fault> {
        self.faults.lock().pop()
    }

    /// Runs `work` on a stream. An error of wgpu's is a fault, and so is any other with [`Code::NoGpu`]. After a fault, calls that
    /// are running keep the old device, and the next call opens a new one.
    pub fn on_a_stream<T>(
        &self,
        work: impl FnOnce(&Context, &S::Kernels, &mut S) -> Result<T>,
    ) -> Result<T> {
        let (open, mut stream) = self.take_a_stream()?;
        let (context, kernels) = &*open;
        let outcome = catch_panic(|| {
            context.checked(|| match work(context, kernels, &mut stream) {
                Err(error) if error.code != Code::NoGpu => stream.wipe(context).and(Err(error)),
                outcome => outcome,
            })
        });
        let has_failed = outcome.as_ref().is_err_and(|error| error.code == Code::NoGpu);

        let mut state = self.state.lock();
        let is_current = state.open.as_ref().is_some_and(|current| Arc::ptr_eq(current, &open));
        if is_current && !has_failed {
            state.idle.push(stream);
        } else {
            let retired = is_current.then(|| std::mem::take(&mut *state));
            in_background(move || {
                catch_panic(|| stream.wipe(&open.0)).ok();
                drop((stream, open, retired));
            });
        }
        outcome
    }

    /// Opens the device and compiles the kernels now, instead of in the first call.
    pub fn open(&self) -> Result<()> {
        self.on_a_stream(|_, _, _| Ok(()))
    }

    /// Gives up the device and all that is on it, as a fault does.
    pub fn reset(&self) {
        let retired = std::mem::take(&mut *self.state.lock());
        in_background(move || drop(retired));
    }

    fn take_a_stream(&self) -> Result<(Open<S>, S)> {
        let mut state = self.state.lock();
        let open = match state.open.clone() {
            Some(open) => open,
            None => {
                let opening = state.opening.take();
                let opening = opening.unwrap_or_else(|| self.start_opening(state.adapter.take()));
                match opening.recv_timeout(self.opening_timeout) {
                    Ok(opened) => state.open.insert(opened?).clone(),
                    Err(RecvTimeoutError::Disconnected) => return Err(fault("it did not open")),
                    Err(RecvTimeoutError::Timeout) => {
                        state.opening = Some(opening);
                        return Err(fault("it did not open in time"));
                    }
                }
            }
        };
        Ok((open, state.idle.pop().unwrap_or_default()))
    }

    /// Opens the device on a new thread, because a driver can hang. The compiler's CPU time is then not billed to the caller's job.
    fn start_opening(&self, adapter: Option<wgpu::Adapter>) -> Receiver<Result<Open<S>>> {
        let (info, limits) = (self.info.clone(), self.limits);
        let open = move || {
            let adapter = adapter.map_or_else(|| adapter::same_as(&info), Ok)?;
            let context = Context::open(&adapter, Self::FEATURES, limits)?;
            let kernels = context.checked(|| Ok(S::compile(&context)))?;
            Ok(Arc::new((context, kernels)))
        };
        let (opened, opening) = mpsc::channel();
        in_background(move || _ = opened.send(open()));
        opening
    }
}

/// Opening, wiping and dropping all wait for the device, which may never answer.
fn in_background(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().spawn(work).ok();
}

/// Turns a panic into an error, because wgpu panics at some errors of a lost device.
fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(fault("the device was lost")))
}
