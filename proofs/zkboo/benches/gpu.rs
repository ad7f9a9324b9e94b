//! Compares the GPU with all cores of the CPU. `benches/gpu` runs this benchmark after the tests,
//! and `benches/gpu-pack` packs it for a machine with no compiler.
//!
//! Every time covers whole proofs, from the witness to files in the host's memory.

#[expect(dead_code, reason = "this benchmark measures no memory")]
mod support;

use std::time::{Duration, Instant};

use proofmill_circuit::builtin::{AES128, SHA256};
use proofmill_circuit::ring::{Bit, Circuit, pack};
use proofmill_circuit::{bristol, word};
use proofmill_core::Control;
use proofmill_system::GpuProver;
use proofmill_zkboo::gpu::{Gpu, Job};
use proofmill_zkboo::{Backend, Engine, Function, Instance};
use support::medians;

const REPETITIONS: u32 = 219;
const INTERVAL: Duration = Duration::from_millis(200);

/// The sizes that are measured.
struct Cases {
    repetitions: &'static [u32],
    profiled_repetitions: u32,
    batches: &'static [usize],
    long_message_bytes: usize,
}

const FULL: Cases = Cases {
    repetitions: &[137, REPETITIONS, 1000, 5000],
    profiled_repetitions: 1000,
    batches: &[1, 4, 16, 64],
    long_message_bytes: 2500,
};
const REHEARSAL: Cases =
    Cases { repetitions: &[32], profiled_repetitions: 32, batches: &[2], long_message_bytes: 56 };

/// The claim that an all-zero input gives `output`. Proving time does not depend on the input.
struct Workload<'a> {
    function: Function<'a>,
    input: Vec<u8>,
    output: Vec<u8>,
}

impl<'a> Workload<'a> {
    fn words(circuit: &'a word::Circuit) -> Self {
        let input = vec![0; circuit.input_bytes()];
        let output = circuit.trace(&input, &Control::default()).expect("not cancelled").output;
        Self { function: Function::words(circuit), input, output }
    }

    fn bits(circuit: &'a Circuit<Bit>) -> Self {
        let input = vec![Bit::default(); circuit.secret_elements()];
        let output = pack(&circuit.evaluate(&input, &[]).expect("no public input")).to_vec();
        Self { function: Function::ring(circuit, &[]), input: pack(&input).to_vec(), output }
    }

    fn instance(&self) -> Instance<'_> {
        Instance { function: self.function, output: &self.output, header: &[0; 170] }
    }

    fn on_cpu(&self, threads: usize, repetitions: u32) -> Vec<u8> {
        let control = Control::with_threads(threads);
        support::prove(
            &Engine::new(Backend::best(), &control),
            &self.instance(),
            &self.input,
            repetitions,
        )
    }

    fn with_jobs<T>(&self, count: usize, work: impl Fn(&[Job]) -> T) -> T {
        let mut entropy = vec![[0; 32]; count];
        getrandom::fill(entropy.as_flattened_mut()).expect("system entropy");
        let job = |entropy| Job { instance: self.instance(), input: &self.input, entropy };
        work(&entropy.iter().map(job).collect::<Vec<_>>())
    }

    fn on_gpu(&self, gpu: &Gpu, count: usize, repetitions: u32) -> Vec<Vec<u8>> {
        self.with_jobs(count, |jobs| gpu.prove(jobs, repetitions).expect("proofs"))
    }

    fn verify(&self, file: &[u8]) {
        let (instance, control) = (self.instance(), Control::with_threads(cores()));
        let verdict = Engine::new(Backend::best(), &control)
            .verify(&instance, &file[instance.header.len()..]);
        verdict.expect("a valid proof");
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Returns proofs per second while `threads` threads call `work`. The result is the median of five
/// intervals, after one interval to warm up.
fn rate(threads: usize, work: impl Fn() -> usize + Sync) -> f64 {
    let interval = |_| {
        let started = Instant::now();
        let alone =
            || std::iter::from_fn(|| (started.elapsed() < INTERVAL).then(&work)).sum::<usize>();
        let made: usize = std::thread::scope(|scope| {
            let running: Vec<_> = (0..threads).map(|_| scope.spawn(alone)).collect();
            running.into_iter().map(|thread| thread.join().expect("a count")).sum()
        });
        made as f64 / started.elapsed().as_secs_f64()
    };
    let mut rates = (0..6).map(interval).collect::<Vec<_>>().split_off(1);
    rates.sort_by(f64::total_cmp);
    rates[2]
}

fn main() {
    let started = Instant::now();
    let gpu = Gpu::find().unwrap_or_else(|why| panic!("{why}"));
    let cases = if gpu.is_software() {
        println!("The adapter is software, so this is a short rehearsal of the benchmark.");
        println!("Its figures say nothing of a GPU.\n");
        REHEARSAL
    } else {
        FULL
    };
    let (block, long) = (SHA256.circuit(55), SHA256.circuit(cases.long_message_bytes));
    let sha256 = Workload::words(&block);
    sha256.on_gpu(&gpu, 1, REPETITIONS);
    println!("{}, beside {} cores with {:?}.", gpu.adapter_name(), cores(), Backend::best());
    println!("Finding and opening it, with a first proof: {:.2?}.", started.elapsed());

    let aes = AES128.netlist().compile(&[]).expect("no public input");
    let file = std::env::var("PROOFMILL_TEST_DATA").ok().map(|data| {
        let text = std::fs::read(format!("{data}/bristol/sha256.txt")).expect("sha256.txt");
        bristol::read(&text[..]).and_then(|netlist| netlist.compile(&[])).expect("a circuit")
    });
    let long_name = format!("sha256, {} bytes", cases.long_message_bytes);
    let others = [(&long_name[..], Workload::words(&long)), ("aes128", Workload::bits(&aes))];
    let others: Vec<_> = others
        .into_iter()
        .chain(file.iter().map(|file| ("sha256.txt", Workload::bits(file))))
        .collect();

    println!("\nOne proof. Target on an H100: under 2 ms at 1,000 repetitions.\n");
    println!(
        "| circuit | repetitions | GPU, ms | one core, ms | all cores, ms |\n|---|---|---|---|---|"
    );
    for &repetitions in cases.repetitions {
        one_proof(&gpu, ("sha256", &sha256), repetitions);
    }
    others.iter().for_each(|(name, claim)| one_proof(&gpu, (name, claim), REPETITIONS));

    println!("\nProofs per second at 128 bits. Target on an H100: 10,000 of sha256.\n");
    println!(
        "| circuit | batch | GPU, one stream | GPU, all streams | all cores | times as many |"
    );
    println!("|---|---|---|---|---|---|");
    let largest_batch = cases.batches[cases.batches.len() - 1];
    many_proofs(&gpu, ("sha256", &sha256), cases.batches);
    others.iter().for_each(|(name, claim)| {
        many_proofs(
            &gpu,
            (name, claim),
            &[if claim.input.len() > 1000 { 1 } else { largest_batch }],
        )
    });

    println!("\nOn the device, in microseconds, for sha256.\n");
    for (count, repetitions) in [(1, cases.profiled_repetitions), (largest_batch, REPETITIONS)] {
        let mut profiles: Vec<_> = (0..21)
            .map(|_| {
                sha256.with_jobs(count, |jobs| gpu.profile(jobs, repetitions).expect("a profile"))
            })
            .collect();
        profiles.sort_by_key(|profile| profile.iter().map(|(_, time)| *time).sum::<Duration>());
        let phases =
            profiles[10].iter().map(|(phase, time)| format!("{phase} {}", time.as_micros()));
        println!("{count} of {repetitions} repetitions: {}", phases.collect::<Vec<_>>().join(", "));
    }
}

fn one_proof(gpu: &Gpu, (name, claim): (&str, &Workload), repetitions: u32) {
    claim.verify(&claim.on_gpu(gpu, 1, repetitions)[0]);
    let [on_gpu, one, all] = medians([
        &|| drop(claim.on_gpu(gpu, 1, repetitions)),
        &|| drop(claim.on_cpu(1, repetitions)),
        &|| drop(claim.on_cpu(cores(), repetitions)),
    ]);
    println!("| {name} | {repetitions} | {on_gpu:.2} | {one:.2} | {all:.2} |");
}

fn many_proofs(gpu: &Gpu, (name, claim): (&str, &Workload), batches: &[usize]) {
    let on_cpu = rate(cores(), || usize::from(!claim.on_cpu(1, REPETITIONS).is_empty()));
    for &batch in batches {
        claim.on_gpu(gpu, batch, REPETITIONS).iter().for_each(|file| claim.verify(file));
        let [one, all] = [1, Gpu::STREAMS]
            .map(|streams| rate(streams, || claim.on_gpu(gpu, batch, REPETITIONS).len()));
        println!("| {name} | {batch} | {one:.0} | {all:.0} | {on_cpu:.0} | {:.1} |", all / on_cpu);
    }
}
