//! Times tasks against each other, in alternating rounds.

use std::time::{Duration, Instant};

/// The allocator that the `proofmill` binary uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Returns each task's time in milliseconds, measured over up to 41 rounds. In each round, a task
/// warms up and then runs for at least 5 ms. The first task's time is its median. Every other
/// task's time comes from the median of its ratio to the first task within a round, because other
/// load on the machine disturbs that ratio least.
pub(crate) fn medians<const N: usize>(tasks: [&dyn Fn(); N]) -> [f64; N] {
    let turn = |task: &dyn Fn()| {
        task();
        let (started, mut times) = (Instant::now(), Vec::new());
        while started.elapsed() < Duration::from_millis(5) {
            let start = Instant::now();
            task();
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        median(times)
    };
    let started = Instant::now();
    let rounds = (0..41).take_while(|&round| round < 7 || started.elapsed().as_secs() < 15);
    let rounds: Vec<[f64; N]> = rounds.map(|_| tasks.map(turn)).collect();
    let first = median(rounds.iter().map(|round| round[0]).collect());
    std::array::from_fn(|i| {
        first * median(rounds.iter().map(|round| round[i] / round[0]).collect())
    })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
