//! Timing in alternating rounds, and the programs that are timed.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

/// The allocator that the `proofmill` binary uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub(crate) fn path_in(variable: &str, name: &str) -> PathBuf {
    Path::new(
        &std::env::var_os(variable)
            .unwrap_or_else(|| panic!("run benches/groth16, which sets {variable}")),
    )
    .join(name)
}

pub(crate) fn milliseconds(task: impl FnOnce()) -> f64 {
    let started = Instant::now();
    task();
    started.elapsed().as_secs_f64() * 1e3
}

/// Each task's median time. They take turns, so a busy spell of the machine falls on all alike. The variable `ROUNDS`
/// replaces `rounds`.
pub(crate) fn in_turns<const N: usize>(rounds: usize, tasks: [&dyn Fn(); N]) -> [f64; N] {
    let rounds = std::env::var("ROUNDS").map_or(rounds, |text| text.parse().expect("a number"));
    tasks.iter().for_each(|warm_up| warm_up());
    let mut times: Vec<_> = (0..rounds).map(|_| tasks.map(milliseconds)).collect();
    std::array::from_fn(|task| {
        times.sort_by(|a, b| a[task].total_cmp(&b[task]));
        times[rounds / 2][task]
    })
}

/// A program that does its work once for each line that it is sent, and answers with a line.
pub(crate) struct Peer(RefCell<(Child, BufReader<ChildStdout>)>);

impl Peer {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("a peer");
        let answers = BufReader::new(child.stdout.take().expect("a pipe"));
        Self((child, answers).into())
    }

    pub(crate) fn work(&self) {
        let (child, answers) = &mut *self.0.borrow_mut();
        writeln!(child.stdin.as_ref().expect("a pipe")).expect("a running peer");
        assert!(answers.read_line(&mut String::new()).expect("an answer") > 0);
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.0.get_mut().0.wait().ok();
    }
}

pub(crate) fn proofmill<S: AsRef<OsStr>>(arguments: impl IntoIterator<Item = S>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_proofmill"));
    command.args(arguments);
    command
}

pub(crate) fn run(command: &mut Command) {
    assert!(command.stdout(Stdio::null()).status().expect("a program").success());
}

/// Runs a command, and returns the most megabytes that it was seen to have had resident.
pub(crate) fn peak_megabytes(command: &mut Command) -> f64 {
    let (mut child, mut peak) = (command.spawn().expect("a program"), f64::NAN);
    let read = |id| {
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))?
            .trim_end_matches("kB")
            .trim()
            .parse::<f64>()
            .ok()
    };
    while child.try_wait().expect("a child").is_none() {
        peak = read(child.id()).map_or(peak, |kibibytes| kibibytes * 1024.0 / 1e6);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(child.wait().expect("a child").success());
    peak
}
