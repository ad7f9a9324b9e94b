//! Compares Bristol circuits with the built-in hash, and measures how cost grows with circuit size.
//!
//! Run `PROOFMILL_TEST_DATA=DIR cargo bench --bench bristol`, where `DIR` has `bristol/sha256.txt`.

mod support;

use std::fmt::Write;
use std::hint::black_box;

use proofmill_circuit::bristol;
use proofmill_circuit::builtin::{AES128, LOWMC, Mimc, SHA256};
use proofmill_circuit::ring::{Circuit, Fp, Ring, pack};
use proofmill_core::Control;
use proofmill_zkboo::{Backend, Engine, Function, Instance};
use support::{MEASURE_MEMORY, medians, peak_of_a_new_process, print_peak};

fn main() {
    if let Ok(gates) = std::env::var(MEASURE_MEMORY) {
        black_box(prover(&read(&random_file(gates.parse().expect("a count"))))());
        return print_peak();
    }
    let data = std::env::var("PROOFMILL_TEST_DATA").expect("PROOFMILL_TEST_DATA");
    let sha256 =
        read(&std::fs::read_to_string(format!("{data}/bristol/sha256.txt")).expect("sha256.txt"));
    let [aes, lowmc] =
        [AES128, LOWMC].map(|cipher| cipher.netlist().compile(&[1]).expect("two inputs"));
    let mimc = Mimc::netlist::<Fp>(162).compile(&[]).expect("no public input");
    let (words, message) = (SHA256.circuit(55), [b'x'; 55]);
    let digest = words.trace(&message, &Control::default()).expect("not cancelled").output;
    let built_in = || prove(Backend::best(), Function::words(&words), &message, &digest);

    let provers: [&dyn Fn() -> usize; 5] =
        [&built_in, &prover(&sha256), &prover(&aes), &prover(&lowmc), &prover(&mimc)];
    let tasks = provers.map(|prover| move || _ = prover());
    let times = medians(tasks.each_ref().map(|task| task as &dyn Fn()));
    println!("128 bits, one thread. Target: sha256.txt in at most 3 times the built-in's time.\n");
    println!("| circuit | prove, ms | times sha256 | body, bytes |\n|---|---|---|---|");
    for (index, name) in ["sha256", "sha256.txt", "aes128", "lowmc", "mimc"].into_iter().enumerate()
    {
        println!(
            "| {name} | {:.2} | {:.2} | {} |",
            times[index],
            times[index] / times[0],
            provers[index]()
        );
    }
    println!("\n| back end | sha256, ms | sha256.txt, ms | ratio |\n|---|---|---|---|");
    for backend in Backend::available() {
        let (built_in, file) = (
            || prove(backend, Function::words(&words), &message, &digest),
            prover_on(backend, &sha256),
        );
        let [built_in, file] = medians([&|| _ = built_in(), &|| _ = file()]);
        println!("| {backend:?} | {built_in:.2} | {file:.2} | {:.2} |", file / built_in);
    }
    by_gate_count();
}

fn by_gate_count() {
    println!("\nTarget: ten times the gates in at most 12 times the time and memory.\n");
    println!(
        "| gates | live wires | read, ms | growth | prove, ms | growth | proof, MB | peak memory, MB | growth |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let counts = [50_000, 500_000, 5_000_000];
    let files = counts.map(random_file);
    let circuits = files.each_ref().map(|file| read(file));
    let provers = circuits.each_ref().map(prover);
    let reading =
        medians([&|| drop(read(&files[0])), &|| drop(read(&files[1])), &|| drop(read(&files[2]))]);
    let proving = medians([&|| _ = provers[0](), &|| _ = provers[1](), &|| _ = provers[2]()]);
    let peaks = counts.map(|gates| peak_of_a_new_process(gates) / 1e6);
    for (i, gates) in counts.into_iter().enumerate() {
        let [read, prove, peak] = [reading, proving, peaks]
            .map(|x| format!("{:.1} | {:.1}", x[i], x[i] / x[i.saturating_sub(1)]));
        let (live, size) = (circuits[i].live_wires(), provers[i]() as f64 / 1e6);
        println!("| {gates} | {live} | {read} | {prove} | {size:.1} | {peak} |");
    }
}

/// A quarter of the gates are ANDs, and each operand is one of the last 2,048 wires.
fn random_file(gates: usize) -> String {
    const WINDOW: usize = 2048;
    let mut file = format!("{gates} {}\n1 {WINDOW}\n1 256\n\n", gates + WINDOW);
    let mut stream = blake3::Hasher::new().finalize_xof();
    for first in (0..gates).step_by(1000) {
        let mut noise = [[0; 5]; 1000];
        stream.fill(noise.as_flattened_mut());
        for (gate, [a0, a1, b0, b1, kind]) in (first..gates).zip(noise) {
            let [a, b] = [[a0, a1], [b0, b1]]
                .map(|bytes| gate + usize::from(u16::from_le_bytes(bytes)) % WINDOW);
            let name = if kind % 4 == 0 { "AND" } else { "XOR" };
            writeln!(file, "2 1 {a} {b} {} {name}", gate + WINDOW).expect("a string grows");
        }
    }
    file
}

fn read(file: &str) -> Circuit<proofmill_circuit::ring::Bit> {
    bristol::read(file.as_bytes()).and_then(|netlist| netlist.compile(&[])).expect("a circuit")
}

/// Returns a closure that makes a proof and returns its size. The inputs are zeros, which take as
/// long as any other inputs.
fn prover<R: Ring>(circuit: &Circuit<R>) -> impl Fn() -> usize {
    prover_on(Backend::best(), circuit)
}

fn prover_on<R: Ring>(backend: Backend, circuit: &Circuit<R>) -> impl Fn() -> usize {
    let [secret, public] =
        [circuit.secret_elements(), circuit.public_elements()].map(|n| vec![R::default(); n]);
    let output = pack(&circuit.evaluate(&secret, &public).expect("inputs of the right size"));
    let (secret, public) = (pack(&secret), pack(&public));
    move || prove(backend, Function::ring(circuit, &public), &secret, &output)
}

fn prove(backend: Backend, function: Function, input: &[u8], output: &[u8]) -> usize {
    let (instance, control) = (Instance { function, output, header: b"" }, Control::default());
    support::prove(&Engine::new(backend, &control), &instance, input, 219).len()
}
