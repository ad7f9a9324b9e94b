//! Compares Groth16 on the GPU with all cores of the CPU. It makes its own keys, which takes most of its time.
//! An argument, such as `30000+30000`, names a circuit of that many full-size and bit constraints.
//!
//! Every time covers a whole proof, from the wires' values to the blinded points. Neither side has tables.

#[path = "../src/tests/chain.rs"]
mod chain;

use std::time::Instant;

use chain::Chain;
use proofmill_core::Control;
use proofmill_snark::Blinding;
use proofmill_snark_gpu::Prover;

/// The allocator that the `proofmill` binary uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FULL: &[(usize, usize)] = &[(1_000_000, 0), (100_000, 900_000), (4_000_000, 0)];
const REHEARSAL: &[(usize, usize)] = &[(1000, 0), (100, 900)];
const ROUNDS: usize = 5;
/// So many callers at once show the rate of a worker, whose host work overlaps the device's.
const CALLERS: usize = 3;

fn seconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let (started, done) = (Instant::now(), work());
    (started.elapsed().as_secs_f64(), done)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn circuits(prover: &Prover) -> Vec<(usize, usize)> {
    let count = |text: &str| text.parse().expect("a number of constraints");
    let named = std::env::args()
        .skip(1)
        .filter_map(|word| word.split_once('+').map(|(length, bits)| (count(length), count(bits))));
    match named.collect::<Vec<_>>() {
        named if !named.is_empty() => named,
        _ if prover.is_software() => REHEARSAL.into(),
        _ => FULL.into(),
    }
}

fn main() {
    let prover = Prover::find(None).unwrap_or_else(|why| panic!("{why}")).profiling();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let control = Control::with_threads(cores);
    println!("{}, beside {cores} cores.", prover.name());
    if prover.is_software() {
        println!("The adapter is software, so these figures say nothing of a GPU.");
    }
    println!(
        "Targets on an H100: 0.3 s for a million full-size constraints, 1.2 s for four million,"
    );
    println!(
        "and twice the speed of 16 cores. The first row's first proof also compiles the kernels.\n"
    );
    println!(
        "| full-size + bit constraints | first proof, s | GPU, s | all cores, s | times as fast | GPU with {CALLERS} callers, s a proof | on the device, ms |"
    );
    println!("|---|---|---|---|---|---|---|");

    for (length, bits) in circuits(&prover) {
        let chain = Chain::new(length, bits, &control);
        let (Chain { key, wires, .. }, sides) = (&chain, &chain.sides());
        let on_gpu = || {
            let outcome = prover.sums(key, wires, sides, &control).expect("sums");
            let blinding = Blinding::random().expect("entropy");
            (key.proof_from(outcome.sums, &blinding).expect("a proof"), outcome.profile)
        };
        let (first, (_, mut profile)) = seconds(on_gpu);
        let (mut gpu, mut cpu) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let (time, (proof, phases)) = seconds(on_gpu);
            chain.verify(proof);
            gpu.push(time);
            cpu.push(seconds(|| key.prove(wires, sides, &control).expect("a proof")).0);
            profile = phases;
        }
        let (together, ()) = seconds(|| {
            std::thread::scope(|scope| {
                (0..CALLERS).for_each(|_| _ = scope.spawn(|| [on_gpu(), on_gpu()]))
            })
        });

        let (gpu, cpu, together) = (median(gpu), median(cpu), together / (2 * CALLERS) as f64);
        let phases =
            profile.iter().map(|(phase, time)| format!("{phase} {:.1}", time.as_secs_f64() * 1e3));
        let phases = phases.collect::<Vec<_>>().join(", ");
        println!(
            "| {length} + {bits} | {first:.2} | {gpu:.3} | {cpu:.3} | {:.2} | {together:.3} | {phases} |",
            cpu / gpu
        );
    }
}
