//! Runs an untrusted wasm, and stops it at its limits of time and memory. The wasm can call the five
//! functions that circom imports and the two [`native`] ones. None reaches beyond the wasm's memory.

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use proofmill_core::text::{quoted, size};
use proofmill_core::{Code, Control, Error, Result};
use wasmtime::{
    Caller, Config, Engine, Extern, Instance, Linker, Memory, Module, OptLevel, RegallocAlgorithm,
    ResourceLimiter, Store, Trap, TypedFunc, UpdateDeadline, WasmParams, WasmResults,
};

use super::compiled_file::CompiledFile;
use super::outline::largest_function;
use super::{invalid_wasm, native};
use crate::curve::VALUE_BYTES;

/// The allocator that gives the best code can take a time that grows with the square of a function.
const LARGE_FUNCTION_BYTES: usize = 128 << 10;
const MAX_TABLE_ENTRIES: usize = 1 << 20;
/// How often the time limit and cancellation are checked.
const WATCH_EVERY: Duration = Duration::from_millis(10);
const MAX_MESSAGE_BYTES: usize = 256;
const MAX_LOCATIONS: usize = 8;

/// With [`Reservation::AsNeeded`], how far a memory can grow before it must be moved.
const SPARE_ADDRESS_BYTES: u64 = 16 << 20;
const SMALL_GUARD_BYTES: u64 = 64 << 10;

pub(super) struct Program(Module);

/// How much address space an instance reserves for its memory.
#[derive(Clone, Copy)]
pub(super) enum Reservation {
    /// All 4 GiB that a wasm can address, so that the code needs no bounds checks.
    Whole,
    /// Little more than the wasm uses. The code checks each access, and so is slower.
    AsNeeded,
}

impl Reservation {
    /// The name of the file that keeps the code that was compiled for this reservation.
    pub(super) fn file_name(self) -> &'static str {
        match self {
            Self::Whole => "circuit.cwasm",
            Self::AsNeeded => "circuit-bounds-checked.cwasm",
        }
    }
}

/// Why a call did not return.
pub(super) enum Stop {
    /// The wasm raised an error of its own, at these templates and lines, the innermost first.
    Exception {
        code: u32,
        locations: Vec<String>,
    },
    /// The system refused to map the wasm's memory.
    NoMemory(Error),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Bounds<'a> {
    pub(super) memory_bytes: u64,
    pub(super) time: Duration,
    /// The last words of the error for a timeout.
    pub(super) timeout_note: &'static str,
    pub(super) control: &'a Control,
}

struct Host {
    /// `None` while the wasm's start function runs.
    memory: Option<Memory>,
    memory_limit: u64,
    exception: Option<u32>,
    locations: Vec<String>,
    is_reading_a_message: bool,
}

pub(super) struct RunningWasm {
    store: Store<Host>,
    instance: Instance,
    memory: Memory,
}

fn limit_exceeded(message: String) -> Error {
    Error::new(Code::LimitExceeded, message).in_field("circuit")
}

fn internal_error(why: impl std::fmt::Display) -> Error {
    Error::new(Code::Internal, format!("cannot run a wasm here: {why}"))
}

/// Wasmtime has no type for a mapping that the system refused, so the message has to be matched.
fn is_refused_mapping(why: &wasmtime::Error) -> bool {
    why.chain().any(|cause| cause.to_string().starts_with("mmap failed"))
}

fn no_memory() -> Error {
    internal_error(
        "the system refused the memory that the wasm needs; raise `ulimit -v`, or free some",
    )
}

impl ResourceLimiter for Host {
    fn memory_growing(
        &mut self,
        _: usize,
        bytes: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if bytes as u64 > self.memory_limit {
            return Err(wasmtime::Error::new(limit_exceeded(format!(
                "the wasm wants more than its {} of memory: it may have twice what it declares and 128 MiB, up to --wasm-memory-bytes",
                size(self.memory_limit)
            ))));
        }
        Ok(true)
    }

    fn memory_grow_failed(&mut self, why: wasmtime::Error) -> wasmtime::Result<()> {
        if is_refused_mapping(&why) { Err(why) } else { Ok(()) }
    }

    fn table_growing(
        &mut self,
        _: usize,
        entries: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(entries <= MAX_TABLE_ENTRIES)
    }

    fn tables(&self) -> usize {
        1
    }
}

impl Program {
    /// Compiles `code`, unless `file` already holds the result.
    pub(super) fn new(code: &[u8], reservation: Reservation, file: Option<&Path>) -> Result<Self> {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .wasm_multi_memory(false)
            .wasm_memory64(false)
            .wasm_multi_value(false)
            .wasm_wide_arithmetic(true);
        // circom's code gains nothing by the optimiser.
        config
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false)
            .cranelift_opt_level(OptLevel::None);
        if largest_function(code) > LARGE_FUNCTION_BYTES {
            config.cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
        }
        if let Reservation::AsNeeded = reservation {
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(SPARE_ADDRESS_BYTES)
                .memory_guard_size(SMALL_GUARD_BYTES);
        }
        let engine = Engine::new(&config).map_err(internal_error)?;
        let file = file.map(|path| CompiledFile::new(path, &engine, code));
        if let Some(module) = file.as_ref().and_then(CompiledFile::load) {
            return Ok(Self(module));
        }
        let module = Module::new(&engine, code).map_err(|why| {
            if is_refused_mapping(&why) { no_memory() } else { invalid_wasm(why.root_cause()) }
        })?;
        if let Some(file) = file {
            // If this fails, the next process compiles the wasm too.
            file.store(&module);
        }
        Ok(Self(module))
    }

    /// Gives `work` a new instance, which a second thread stops if it exceeds its time limit.
    pub(super) fn run<T>(
        &self,
        bounds: &Bounds,
        work: impl FnOnce(&mut RunningWasm) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let (engine, stop_reason) = (self.0.engine(), &Arc::new(OnceLock::<Error>::new()));
        let host = Host {
            memory: None,
            memory_limit: bounds.memory_bytes,
            exception: None,
            locations: Vec::new(),
            is_reading_a_message: false,
        };
        let (mut store, seen) = (Store::new(engine, host), stop_reason.clone());
        store.limiter(|host| host);
        store.set_epoch_deadline(1);
        // Instances of one wasm share their epochs.
        store.epoch_deadline_callback(move |_| match seen.get() {
            Some(why) => Err(wasmtime::Error::new(why.clone())),
            None => Ok(UpdateDeadline::Continue(1)),
        });

        let (started, (running, ended)) = (Instant::now(), mpsc::channel::<()>());
        let watch = move || {
            while ended.recv_timeout(WATCH_EVERY) == Err(RecvTimeoutError::Timeout) {
                let late = || {
                    limit_exceeded(format!(
                        "the wasm took more than {} s {}",
                        bounds.time.as_secs_f64(),
                        bounds.timeout_note
                    ))
                };
                if let Some(why) = bounds
                    .control
                    .proceed()
                    .err()
                    .or_else(|| (started.elapsed() > bounds.time).then(late))
                {
                    stop_reason.get_or_init(|| why);
                    engine.increment_epoch();
                }
            }
        };
        std::thread::scope(|scope| {
            let _running = running;
            std::thread::Builder::new().spawn_scoped(scope, watch).map_err(internal_error)?;
            let linked = runtime(engine)
                .map_err(internal_error)?
                .instantiate_pre(&self.0)
                .map_err(invalid_wasm)?;
            let instance =
                linked.instantiate(&mut store).map_err(|why| stopped(why, store.data_mut()))?;
            let memory = instance
                .get_memory(&mut store, "memory")
                .ok_or_else(|| invalid_wasm("it exports no memory"))?;
            store.data_mut().memory = Some(memory);
            work(&mut RunningWasm { store, instance, memory })
        })
    }
}

/// Every function that some release of circom 2 imports. The last three would print `log()` or a
/// value, which can be secret, and so do nothing. Only circom 2.2.0 imports `printDebug`.
fn runtime(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    linker
        .func_wrap("runtime", "exceptionHandler", |mut caller: Caller<Host>, code: u32| {
            // The first releases of circom 2 leave their message unprinted.
            if caller.data().locations.is_empty() {
                note_location(&mut caller);
            }
            caller.data_mut().exception = Some(code);
            Err::<(), _>(wasmtime::Error::new(Trap::UnreachableCodeReached))
        })?
        .func_wrap("runtime", "printErrorMessage", |mut caller: Caller<Host>| {
            note_location(&mut caller)
        })?
        .func_wrap("runtime", "writeBufferMessage", || ())?
        .func_wrap("runtime", "showSharedRWMemory", || ())?
        .func_wrap("runtime", "printDebug", |_: u32| ())?;
    link_native_functions(&mut linker)?;
    Ok(linker)
}

fn link_native_functions(linker: &mut Linker<Host>) -> wasmtime::Result<()> {
    /// Answers 1 if `work` was done, and 0 if it is left to the wasm.
    fn answer(mut caller: Caller<Host>, work: impl FnOnce(&mut [u8]) -> Option<()>) -> u32 {
        let memory = caller.data().memory;
        memory.and_then(|memory| work(memory.data_mut(&mut caller))).is_some().into()
    }
    let divide = |caller: Caller<Host>, dividend: u32, divisor: u32, quotient: u32, rest: u32| {
        answer(caller, |memory| native::divide(memory, [dividend, divisor, quotient, rest]))
    };
    let invert = |caller: Caller<Host>, value: u32, modulus: u32, result: u32| {
        answer(caller, |memory| native::invert(memory, [value, modulus, result]))
    };
    linker.func_wrap(native::MODULE, native::DIVIDE, divide)?;
    linker.func_wrap(native::MODULE, native::INVERT, invert)?;
    Ok(())
}

fn note_location(caller: &mut Caller<Host>) {
    let host = caller.data_mut();
    if host.locations.len() < MAX_LOCATIONS
        && !std::mem::replace(&mut host.is_reading_a_message, true)
    {
        let location = read_location(caller);
        caller.data_mut().locations.extend(location);
        caller.data_mut().is_reading_a_message = false;
    }
}

/// Reads the template and line from the wasm's message. The rest is dropped, as it may be secret.
fn read_location(caller: &mut Caller<Host>) -> Option<String> {
    let next = caller
        .get_export("getMessageChar")
        .and_then(Extern::into_func)?
        .typed::<(), u32>(&caller)
        .ok()?;
    let units = std::iter::from_fn(|| next.call(&mut *caller, ()).ok().filter(|&unit| unit != 0));
    let text: String = units.take(MAX_MESSAGE_BYTES).map(|unit| char::from(unit as u8)).collect();
    let (template, line) = text.strip_prefix("Error in template ")?.split_once(" line: ")?;
    let is_plain =
        template.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(&byte));
    let template = if is_plain { template.into() } else { quoted(template) };
    Some(format!("template {template} line {}", line.trim().parse::<u32>().ok()?))
}

fn stopped(why: wasmtime::Error, host: &mut Host) -> Stop {
    match (host.exception.take(), why.downcast_ref::<Error>(), why.downcast_ref::<Trap>()) {
        (Some(code), ..) => {
            Stop::Exception { code, locations: std::mem::take(&mut host.locations) }
        }
        (_, Some(error), _) => error.clone().into(),
        (.., Some(trap)) => {
            Error::invalid("witness", format!("the wasm stopped on this input: {trap}")).into()
        }
        _ if is_refused_mapping(&why) => Stop::NoMemory(no_memory()),
        _ => invalid_wasm(why).into(),
    }
}

impl RunningWasm {
    pub(super) fn exports(&mut self, name: &str) -> bool {
        self.instance.get_export(&mut self.store, name).is_some()
    }

    pub(super) fn function<P: WasmParams, R: WasmResults>(
        &mut self,
        name: &str,
    ) -> Result<TypedFunc<P, R>> {
        self.instance
            .get_typed_func(&mut self.store, name)
            .map_err(|_| invalid_wasm(format!("it lacks {name}")))
    }

    pub(super) fn call_export<P: WasmParams, R: WasmResults>(
        &mut self,
        name: &str,
        params: P,
    ) -> Result<R, Stop> {
        let function = self.function(name)?;
        self.call(&function, params)
    }

    pub(super) fn call<P: WasmParams, R: WasmResults>(
        &mut self,
        function: &TypedFunc<P, R>,
        params: P,
    ) -> Result<R, Stop> {
        function.call(&mut self.store, params).map_err(|why| stopped(why, self.store.data_mut()))
    }

    pub(super) fn value_at(&mut self, start: u32) -> Result<&mut [u8]> {
        self.bytes_at(start as usize, VALUE_BYTES)
    }

    pub(super) fn bytes_at(&mut self, start: usize, length: usize) -> Result<&mut [u8]> {
        let rest = self.memory.data_mut(&mut self.store).get_mut(start..);
        rest.and_then(|rest| rest.get_mut(..length))
            .ok_or_else(|| invalid_wasm("it points outside its memory"))
    }
}
