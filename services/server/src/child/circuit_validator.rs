//! Checks an uploaded circuit.
//!
//! What a file costs to read and compile cannot be told from its size, and a compiler cannot be
//! stopped. So `serve` tries each upload in a process of its own, which ends itself at the limits.
//! Whatever is registered is then known to load within them.

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use proofmill_api::{CircuitInfo, CircuitValidator};
use proofmill_catalog::{Catalog, Limits};
use proofmill_core::text::size;
use proofmill_core::{Code, Error, Result};

use super::Input;
use crate::memory::peak_bytes;

const WATCH_EVERY: Duration = Duration::from_millis(2);

/// What reading and compiling one uploaded circuit may take.
#[derive(Clone, Copy, Debug)]
pub struct ValidationLimits {
    /// The peak memory of the child process.
    pub memory_bytes: u64,
    /// The time, without the check of a proving key.
    pub time: Duration,
    /// The memory that the circuit's wasm may ask for.
    pub wasm_memory_bytes: u64,
}

/// `on_read` is called before the check of a proving key, which takes time in proportion to its size.
fn validate(catalog: &Catalog, file: File, on_read: impl FnOnce()) -> Result<CircuitInfo> {
    let file = Arc::new(file);
    let circuit =
        catalog.read_and_check_generator(move || (&*file).rewind().map(|()| file.clone()))?;
    on_read();
    circuit.check_key()?;
    Ok(CircuitInfo {
        kind: circuit.format().into(),
        verifier_hash: hex::encode(circuit.verifier_hash()),
        summary: circuit.summary(),
    })
}

pub(crate) fn in_this_process(limits: Limits) -> CircuitValidator {
    Box::new(move |file| validate(&Catalog::new(limits), file, || ()))
}

pub(crate) fn in_a_child(
    ValidationLimits { memory_bytes, time, wasm_memory_bytes }: ValidationLimits,
) -> CircuitValidator {
    let arguments = [
        "validate-circuit".into(),
        memory_bytes.to_string(),
        time.as_secs_f64().to_string(),
        wasm_memory_bytes.to_string(),
    ];
    Box::new(move |file| {
        let (kind, verifier_hash, summary) =
            super::run(&arguments, Input::File(file), "check the circuit")?;
        Ok(CircuitInfo { kind, verifier_hash, summary })
    })
}

/// The child's main function. The circuit's file is its standard input.
pub fn run(ValidationLimits { memory_bytes, time, wasm_memory_bytes }: ValidationLimits) -> ! {
    static IS_READ: AtomicBool = AtomicBool::new(false);
    let started = Instant::now();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(WATCH_EVERY);
            let limit = if peak_bytes().is_some_and(|peak| peak > memory_bytes) {
                format!("{} of memory (--max-circuit-memory-bytes)", size(memory_bytes))
            } else if !IS_READ.load(Relaxed) && started.elapsed() > time {
                format!("{} s (--circuit-timeout)", time.as_secs_f64())
            } else {
                continue;
            };
            let message = format!("reading and compiling the circuit takes more than {limit}");
            super::end::<()>(Err(Error::new(Code::LimitExceeded, message)));
        }
    });
    let catalog = Catalog::new(Limits { wasm_memory_bytes, ..Limits::default() });
    let file = standard_input().map_err(Error::unreadable_circuit);
    let info = file.and_then(|file| validate(&catalog, file, || IS_READ.store(true, Relaxed)));
    super::end(info.map(|found| (found.kind, found.verifier_hash, found.summary)))
}

fn standard_input() -> std::io::Result<File> {
    #[cfg(unix)]
    let owned = std::os::fd::AsFd::as_fd(&std::io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let owned = std::os::windows::io::AsHandle::as_handle(&std::io::stdin()).try_clone_to_owned();
    owned.map(File::from)
}
