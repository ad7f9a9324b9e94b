//! Reproduces the paper's Figure 1, and compares the speed with one instruction per step, on one
//! thread.
//!
//! Each setup and each proof runs in its own process, which reports its peak memory.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use proofmill_core::{Control, Params, ProofFile, Statement, Witness};
use proofmill_recursive::system::Recursive;
use proofmill_system::{KeyOptions, KeyedCircuit, ProofSystem, ProverInput, PublicValues};

const SYSTEM: Recursive = Recursive { max_steps: 1 << 13 };

/// A loop of eight instructions per iteration, with a load and a store that walk through memory.
/// Two more instructions are outside the loop.
const LOOP: &str = "
        read r0, 0
_turn:  add r1, r1, 4
        add r2, r1, 1024
        load.w r3, r2
        mull r3, r1, r1
        store.w r2, r3
        xor r4, r4, r3
        sub r0, r0, 1
        cnjmp _turn
        answer r4";

fn peak_megabytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("a peak");
    line.trim_end_matches("kB").trim().parse::<f64>().expect("a number") * 1.024e-3
}

fn seconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let (started, result) = (Instant::now(), work());
    (started.elapsed().as_secs_f64(), result)
}

/// Returns the median time for each item. The items are timed in alternation, so that a busy
/// machine slows them all equally.
fn medians_ms<T>(all: &[T], work: impl Fn(&T)) -> Vec<f64> {
    let rounds: Vec<Vec<_>> =
        (0..41).map(|_| all.iter().map(|each| seconds(|| work(each)).0).collect()).collect();
    let median = |index: usize| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        times.sort_by(f64::total_cmp);
        1e3 * times[20]
    };
    (0..all.len()).map(median).collect()
}

fn keys(path: &Path) -> Arc<dyn KeyedCircuit> {
    SYSTEM.read_keys(&mut File::open(path).expect("a key")).expect("a key")
}

/// Runs a setup, and returns its time in seconds and its peak memory in megabytes.
fn setup(path: &Path, word_bits: &str, instructions: &str) -> Vec<f64> {
    let params = [("word-bits", word_bits), ("instructions-per-step", instructions)];
    let params: Params = params.map(|(key, value)| (key.into(), value.into())).into();
    let file = &mut File::create(path).expect("a file");
    let (time, _) =
        seconds(|| SYSTEM.setup(None, &params, file, &Control::default()).expect("keys"));
    vec![time, peak_megabytes()]
}

/// Makes a proof and writes it next to the key. Returns the time in seconds, the number of steps,
/// and the peak memory in megabytes.
fn prove(path: &Path, turns: u32) -> Vec<f64> {
    let (keys, control) = (keys(path), Control::default());
    let input = serde_json::json!({ "program": LOOP, "public": [turns - 1] }).to_string();
    let file = &mut File::open(path).expect("a key");
    let prover = keys.clone().load_prover(file, KeyOptions::default()).expect("a key");
    let input = prover.read_witness(Witness::new(input.into_bytes())).expect("a program");
    let ProverInput { secret, public: PublicValues::Known(public) } = input else {
        unreachable!("reading a program runs it");
    };
    let statement = Statement {
        circuit: keys.name().into(),
        verifier_hash: keys.verifier_hash(),
        system: SYSTEM.info().name.into(),
        params: keys.params(&Params::new(), None).expect("its own"),
        public,
        context: Vec::new(),
    };
    let (time, file) =
        seconds(|| prover.prove(&statement, &[], &secret, &control).expect("a proof"));
    std::fs::write(path.with_extension(turns.to_string()), file).expect("a file");
    vec![time, control.progress().1 as f64, peak_megabytes()]
}

fn in_child_process<const N: usize>(path: &Path, words: &[&str]) -> [f64; N] {
    let child =
        Command::new(std::env::current_exe().expect("this program")).arg(path).args(words).output();
    let printed = child.expect("a process").stdout;
    serde_json::from_slice::<Vec<f64>>(&printed).expect("its figures").try_into().expect("so many")
}

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [path, "setup", bits, each] => println!("{:?}", setup(path.as_ref(), bits, each)),
        [path, "prove", turns] => {
            println!("{:?}", prove(path.as_ref(), turns.parse().expect("a count")))
        }
        _ => measure(),
    }
}

fn measure() {
    let folder = tempfile::tempdir().expect("a folder");
    let (path, mut rates, mut notes) = (folder.path().join("key"), Vec::new(), Vec::new());
    println!(
        "| words | per step | instructions | steps | seconds per step | instructions per second | memory, MB | body, B | verify, ms |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for (bits, each, runs) in
        [("16", "1", &[1][..]), ("16", "128", &[31, 319]), ("32", "128", &[31])]
    {
        let [setup_seconds, setup_megabytes] = in_child_process(&path, &["setup", bits, each]);
        let made: Vec<_> = runs
            .iter()
            .map(|turns| in_child_process(&path, &["prove", &turns.to_string()]))
            .collect();
        let (keys, size) = (keys(&path), path.metadata().expect("a key").len() as f64 / 1e6);
        let read =
            |turns: &u32| std::fs::read(path.with_extension(turns.to_string())).expect("a proof");
        let (files, verifier) = (
            runs.iter().map(read).collect::<Vec<_>>(),
            keys.clone().prepare(&Params::new()).expect("a verifier"),
        );
        let proofs: Vec<_> =
            files.iter().map(|file| ProofFile::parse(file).expect("a proof")).collect();
        let verifying = medians_ms(&proofs, |proof| {
            verifier.verify(proof, &Control::default()).expect("a valid proof")
        });
        for (index, [time, steps, memory]) in made.into_iter().enumerate() {
            let (instructions, body) = (f64::from(8 * runs[index] + 2), proofs[index].body.len());
            let (per_step, rate, verifying) = (time / steps, instructions / time, verifying[index]);
            println!(
                "| {bits} | {each} | {instructions} | {steps} | {per_step:.2} | {rate:.1} | {memory:.0} | {body} | {verifying:.1} |"
            );
            rates.push(rate);
        }
        let texts = [10, 100, 1000, 10_000]
            .map(|length| ["add r1, r1, 1\n".repeat(length), "[]".into(), "1".into(), "0".into()]);
        let hashing = medians_ms(&texts, |public| {
            drop(keys.public(&Params::new(), public).expect("a statement"))
        });
        notes.push(format!(
            "{bits} bits, {each} per step: setup {setup_seconds:.1} s in {setup_megabytes:.0} MB; keys of {size:.1} MB and {} B; hashing 10 to 10,000 instructions, ms: {hashing:.1?}",
            keys.verifying_key().len(),
        ));
    }
    println!("\n{}", notes.join("\n"));
    println!(
        "\nInstructions per second, as a multiple of the rate at one per step: {:.0} (target: 10)",
        rates[1] / rates[0]
    );
}
