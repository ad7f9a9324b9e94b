//! Checks an uploaded circuit.
//!
//! What a file costs to read and compile cannot be told from its size, and a compiler cannot be
//! stopped. So `serve` tries each upload in a process of its own, which ends itself at the limits.
//! Whatever is registered is then known to load within them.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use proofmill_api::{Examined, Examiner};
use proofmill_catalog::{Catalog, Limits};
use proofmill_core::{Code, Error, Result, Sandbox};
use serde::{Deserialize, Serialize};

use super::memory::peak_bytes;
use crate::args::Examine;

const WATCH_EVERY: Duration = Duration::from_millis(2);

/// The child's one line of output.
#[derive(Serialize, Deserialize)]
enum Report {
    Sound { kind: String, verifier_hash: String, summary: String },
    Invalid(String),
    PastALimit(String),
    Failed(String),
}

/// `on_read` is called before the check of a proving key, which takes time in step with its size.
fn examine(catalog: &Catalog, file: File, on_read: impl FnOnce()) -> Result<Examined> {
    let file = Arc::new(file);
    let circuit = catalog.read(move || (&*file).rewind().map(|()| file.clone()))?;
    on_read();
    circuit.check_key()?;
    Ok(Examined {
        kind: circuit.format().into(),
        verifier_hash: hex::encode(circuit.verifier_hash()),
        summary: circuit.summary(),
    })
}

pub(crate) fn in_this_process(limits: Limits) -> Examiner {
    Box::new(move |file| examine(&Catalog::new(limits), file, || ()))
}

pub(crate) fn in_a_child(Examine { memory_bytes, time, wasm_memory_bytes }: Examine) -> Examiner {
    Box::new(move |file| {
        let ours = |why| Error::new(Code::Internal, format!("cannot check the circuit: {why}"));
        // This name outlasts an upgrade of the program's file.
        let running = Some(Path::new("/proc/self/exe")).filter(|path| path.exists());
        let program = running.map_or_else(std::env::current_exe, |path| Ok(PathBuf::from(path)));
        let mut command = Command::new(program.map_err(|why| ours(why.to_string()))?);
        for (name, _) in std::env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PROOFMILL_"))
        {
            command.env_remove(name);
        }
        command.arg("examine").args([
            memory_bytes.to_string(),
            time.as_secs_f64().to_string(),
            wasm_memory_bytes.to_string(),
        ]);
        let output = command
            .stdin(file)
            .stderr(Stdio::null())
            .output()
            .map_err(|why| ours(why.to_string()))?;
        match serde_json::from_slice(&output.stdout)
            .map_err(|_| ours(format!("its process ended with {}", output.status)))?
        {
            Report::Sound { kind, verifier_hash, summary } => {
                Ok(Examined { kind, verifier_hash, summary })
            }
            Report::Invalid(message) => Err(Error::new(Code::InvalidField, message)),
            Report::PastALimit(message) => Err(Error::new(Code::LimitExceeded, message)),
            Report::Failed(message) => Err(Error::new(Code::Internal, message)),
        }
    })
}

/// The child, which has the file as its standard input.
pub(crate) fn run(Examine { memory_bytes, time, wasm_memory_bytes }: Examine) -> ! {
    static IS_READ: AtomicBool = AtomicBool::new(false);
    let started = Instant::now();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(WATCH_EVERY);
            let limit = if peak_bytes().is_some_and(|peak| peak > memory_bytes) {
                format!("{memory_bytes} bytes of memory (--max-circuit-memory-bytes)")
            } else if !IS_READ.load(Relaxed) && started.elapsed() > time {
                format!("{} s (--circuit-timeout)", time.as_secs_f64())
            } else {
                continue;
            };
            end(&Report::PastALimit(format!(
                "reading and compiling the circuit takes more than {limit}"
            )));
        }
    });
    let sandbox = Sandbox { memory_bytes: wasm_memory_bytes, ..Sandbox::default() };
    let catalog = Catalog::new(Limits { sandbox, ..Limits::default() });
    let file = standard_input().map_err(Error::unreadable_circuit);
    end(&match file.and_then(|file| examine(&catalog, file, || IS_READ.store(true, Relaxed))) {
        Ok(Examined { kind, verifier_hash, summary }) => {
            Report::Sound { kind, verifier_hash, summary }
        }
        Err(Error { code: Code::LimitExceeded, message, .. }) => Report::PastALimit(message),
        Err(Error { code: Code::Internal, message, .. }) => Report::Failed(message),
        Err(Error { message, .. }) => Report::Invalid(message),
    })
}

/// The lock is never given back, so only one thread reports.
fn end(report: &Report) -> ! {
    let mut out = std::io::stdout().lock();
    let is_written = serde_json::to_writer(&mut out, report).is_ok() && out.flush().is_ok();
    std::process::exit(i32::from(!is_written))
}

fn standard_input() -> std::io::Result<File> {
    #[cfg(unix)]
    let owned = std::os::fd::AsFd::as_fd(&std::io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let owned = std::os::windows::io::AsHandle::as_handle(&std::io::stdin()).try_clone_to_owned();
    owned.map(File::from)
}
