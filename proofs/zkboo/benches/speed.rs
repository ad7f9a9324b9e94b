//! Measures the engine's speed, proof size and memory against their targets, and reproduces the
//! paper's Table 1.
//!
//! Run `cargo bench --bench speed`, optionally followed by the name of one part. Things that are
//! compared are timed in alternating rounds, so that a busy machine slows both sides equally.

mod support;

use std::hint::black_box;

use blake3::platform::Platform;
use proofmill_circuit::builtin::{Hash, SHA1, SHA256};
use proofmill_circuit::word::Circuit;
use proofmill_core::Control;
use proofmill_zkboo::{Backend, Engine, Function, Instance, Phase, Phases};
use support::{MEASURE_MEMORY, medians, peak_of_a_new_process, print_peak};

/// The size of all three parties' views in a proof of one block, at 128 bits.
const FLOOR_BYTES: usize = 3 * 219 * 3072;

struct Case {
    message: Vec<u8>,
    circuit: Circuit,
    digest: Vec<u8>,
    repetitions: u32,
}

impl Case {
    fn new(hash: Hash, length: usize, repetitions: u32) -> Self {
        let (message, circuit) = (vec![b'x'; length], hash.circuit(length));
        let digest = circuit.trace(&message, &Control::default()).expect("not cancelled").output;
        Self { message, circuit, digest, repetitions }
    }

    fn instance(&self) -> Instance<'_> {
        Instance { function: Function::words(&self.circuit), output: &self.digest, header: b"" }
    }

    fn prove(&self, engine: &Engine) -> Vec<u8> {
        support::prove(engine, &self.instance(), &self.message, self.repetitions)
    }

    fn verify(&self, engine: &Engine, proof: &[u8]) {
        engine.verify(&self.instance(), proof).expect("a valid proof");
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn main() {
    if let Ok(length) = std::env::var(MEASURE_MEMORY) {
        let case = Case::new(SHA256, length.parse().expect("a length"), 219);
        black_box(case.prove(&Engine::new(Backend::best(), &one_thread())));
        return print_peak();
    }
    let parts: [(&str, fn()); 4] = [
        ("floor", against_the_hash_floor),
        ("threads", on_two_threads),
        ("length", by_message_length),
        ("table", table_1),
    ];
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    for (name, part) in parts {
        if only.as_ref().is_none_or(|only| only == name) {
            part();
        }
    }
}

fn one_thread() -> Control {
    Control::default()
}

/// Only hashes the views, which gives a floor for the proving time. `blake3::hash` uses the widest
/// vectors available. So for a narrower back end, this calls the `blake3` crate's kernel of that
/// width on the same chunks, without the parent nodes.
fn hash_floor(backend: Backend, views: &[u8]) {
    let platform = match backend.name() {
        #[cfg(target_arch = "x86_64")]
        "avx2-vaes" | "avx2" => Platform::avx2(),
        #[cfg(target_arch = "x86_64")]
        "portable" => Platform::sse2(),
        _ => None,
    };
    match platform.filter(|p| p.simd_degree() < Platform::detect().simd_degree()) {
        None => drop(black_box(blake3::hash(views))),
        Some(platform) => {
            let chunks: Vec<&[u8; 1024]> = views.as_chunks().0.iter().collect();
            let mut out = vec![0; 32 * chunks.len()];
            platform.hash_many(
                &chunks,
                &[0; 8],
                0,
                blake3::IncrementCounter::Yes,
                0,
                1,
                2,
                &mut out,
            );
            black_box(out);
        }
    }
}

fn against_the_hash_floor() {
    let (case, views, control) = (Case::new(SHA256, 55, 219), vec![1; FLOOR_BYTES], one_thread());
    println!("SHA-256 of 55 bytes, 128 bits, one thread. Targets: 2.6 and 1.7 times the floor.\n");
    println!("| back end | hash floor, ms | prove, ms | ratio | verify, ms | ratio |");
    println!("|---|---|---|---|---|---|");
    for backend in Backend::available() {
        let engine = Engine::new(backend, &control);
        let proof = case.prove(&engine);
        let [floor, prove, verify] =
            medians([&|| hash_floor(backend, &views), &|| drop(case.prove(&engine)), &|| {
                case.verify(&engine, &proof)
            }]);
        let (proving, verifying) = (prove / floor, verify / floor);
        println!(
            "| {backend:?} | {floor:.3} | {prove:.3} | {proving:.2} | {verify:.3} | {verifying:.2} |"
        );
    }

    let size = |repetitions| {
        Case::new(SHA256, 55, repetitions).prove(&Engine::new(Backend::best(), &control)).len()
    };
    println!(
        "\nBody: {} bytes at 128 bits, {} at 80. Targets: 670000 and 420000.",
        size(219),
        size(137)
    );
}

fn on_two_threads() {
    const PROOFS: usize = 200;
    let case = Case::new(SHA256, 55, 219);
    let batch = |threads: usize| {
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| {
                    let control = one_thread();
                    let engine = Engine::new(Backend::best(), &control);
                    (0..PROOFS).for_each(|_| drop(case.prove(&engine)));
                });
            }
        });
    };
    let [alone, both] = medians([&|| batch(1), &|| batch(2)]);
    let (alone, both) = (1e3 * PROOFS as f64 / alone, 2e3 * PROOFS as f64 / both);
    let ratio = both / alone;
    println!(
        "Proofs per second: {alone:.0} on one thread, {both:.0} on two, {ratio:.2} times. Target: 1.8."
    );
}

fn by_message_length() {
    let control = one_thread();
    let engine = Engine::new(Backend::best(), &control);
    let cases = [55, 550, 2500, 25_000].map(|length| Case::new(SHA256, length, 219));
    println!(
        "\nTargets: ten times the message in 11 times the time and memory; 4 times the proof + 50 MB.\n"
    );
    println!("| message, bytes | proof, MB | prove, ms | growth | peak memory, MB | growth |");
    println!("|---|---|---|---|---|---|");
    for pair in cases.as_chunks::<2>().0 {
        let times = medians([&|| drop(pair[0].prove(&engine)), &|| drop(pair[1].prove(&engine))]);
        let peaks = pair.each_ref().map(|case| peak_of_a_new_process(case.message.len()) / 1e6);
        for ((case, time), peak) in pair.iter().zip(times).zip(peaks) {
            let (length, proof) = (case.message.len(), case.prove(&engine).len() as f64 / 1e6);
            let (slower, larger) = (time / times[0], peak / peaks[0]);
            println!(
                "| {length} | {proof:.2} | {time:.2} | {slower:.1} | {peak:.1} | {larger:.1} |"
            );
        }
    }
}

fn table_1() {
    const ROWS: [&str; 13] = [
        "Prover (ms)",
        "Commit",
        "- Rand. gen.",
        "- Algorithm exc.",
        "- Commitment",
        "Gen. challenge",
        "Prove",
        "Output to disk",
        "Verifier (ms)",
        "Input from disk",
        "Gen. challenge",
        "Verify",
        "Proof size (KB)",
    ];
    println!(
        "\nTable 1: SHA-1 then SHA-256; 69 then 137 repetitions; 1 then {} threads.\n",
        cores()
    );
    let mut columns = Vec::new();
    for hash in [SHA1, SHA256] {
        for repetitions in [69, 137] {
            for threads in [1, cores()] {
                columns.push(table_1_column(&Case::new(hash, 55, repetitions), threads));
            }
        }
    }
    for (row, name) in ROWS.iter().enumerate() {
        let cells: Vec<_> = columns.iter().map(|column| format!("{:.3}", column[row])).collect();
        println!("| {name} | {} |", cells.join(" | "));
    }
}

/// Totals are timed with the phase clocks off, and then divided among the phases in the proportions
/// that the clocks measured.
fn table_1_column(case: &Case, threads: usize) -> [f64; 13] {
    let control = Control::with_threads(threads);
    let engine = Engine::new(Backend::best(), &control);
    let proof = case.prove(&engine);
    let path = std::env::temp_dir().join(format!("proofmill-bench-{}", std::process::id()));
    let [prove, write, read, verify] = medians([
        &|| drop(case.prove(&engine)),
        &|| std::fs::write(&path, &proof).expect("a writable temporary folder"),
        &|| drop(black_box(std::fs::read(&path))),
        &|| case.verify(&engine, &proof),
    ]);
    std::fs::remove_file(&path).expect("the file just written");

    let (proving, verifying) = (Phases::default(), Phases::default());
    for _ in 0..500 {
        case.prove(&engine.timed(&proving));
        case.verify(&engine.timed(&verifying), &proof);
    }
    let share = |phases: &Phases, total: f64, parts: [Phase; 3]| {
        let times = parts.map(|part| phases.time(part).as_secs_f64());
        times.map(|time| total * time / times.iter().sum::<f64>())
    };
    let moves = [Phase::Commit, Phase::Challenge, Phase::Response];
    let [commit, challenge, respond] = share(&proving, prove, moves);
    let [tapes, gates, hashes] =
        share(&proving, commit, [Phase::Tapes, Phase::Evaluation, Phase::Commitments]);
    let [recompute, rechallenge, _] = share(&verifying, verify, moves);
    let kilobytes = proof.len() as f64 / 1024.0;
    let (prover, verifier) = (prove + write, read + verify);
    [
        prover,
        commit,
        tapes,
        gates,
        hashes,
        challenge,
        respond,
        write,
        verifier,
        read,
        rechallenge,
        recompute,
        kilobytes,
    ]
}
