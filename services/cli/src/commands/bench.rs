use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use proofmill_catalog::Catalog;
use proofmill_core::Control;
use serde_json::json;

use super::percentile_ms;
use crate::args::{Bench, Global, Settings};
use crate::failure::{Exit, Result};
use crate::output::{Output, row};
use crate::progress;

pub(super) async fn run(global: &Global, args: Bench, output: Output) -> Result<Exit> {
    let settings = Settings::from_environment()?;
    let catalog = Catalog::new(settings.catalog_limits());
    let circuit = super::circuits::fetch(global, &settings, &catalog, &args.circuit).await?;
    let spec = args.proof.spec(&args.circuit, &settings, Some(&circuit))?;
    let plan = catalog.plan(proofmill_api::catalog_request(circuit.clone(), spec))?;
    let (statement, bits) = (&plan.statement, plan.level.security_bits);
    let prove = |control: &Control| {
        Ok(catalog.prove(&circuit, statement, &plan.options, &plan.witness, control)?)
    };

    let threads = usize::from(args.threads);
    let (together, part) = (Control::with_threads(threads), args.seconds / 3);
    catalog.warm_up(&circuit, statement)?;
    let bar = progress::share("measuring", args.seconds.as_millis() as u64);
    let proof = prove(&together)?;
    let verify =
        || Ok(catalog.self_check(&circuit, statement, bits, &proof, &together).map(drop)?);
    let prove_ms = percentile_ms(&mut repeat(part, &bar, || prove(&together).map(drop))?, 0.5);
    let verify_ms = percentile_ms(&mut repeat(part, &bar, verify)?, 0.5);

    let started = Instant::now();
    let proofs = std::thread::scope(|scope| {
        let alone = || repeat(part, &bar, || prove(&Control::default()).map(drop));
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(alone)).collect();
        let counts =
            running.into_iter().map(|thread| Ok(thread.join().expect("a prover's result")?.len()));
        counts.sum::<Result<usize>>()
    })?;
    let rate = proofs as f64 / started.elapsed().as_secs_f64();
    drop(bar);

    let object = json!({
        "circuit": statement.circuit,
        "system": statement.system,
        "device": "cpu",
        "threads": threads,
        "security_bits": bits,
        "proof_bytes": proof.len(),
        "prove_ms": prove_ms,
        "verify_ms": verify_ms,
        "proofs_per_second": rate,
    });
    let rows = [
        row("circuit", format!("{}, {} at {bits} bits", statement.circuit, statement.system)),
        row("threads", threads),
        row("proof", format!("{} bytes", proof.len())),
        row("prove", format!("{prove_ms:.3} ms")),
        row("verify", format!("{verify_ms:.3} ms")),
        row("rate", format!("{rate:.1} proofs a second")),
    ];
    output.print(&object, &rows).map(|()| Exit::Done)
}

/// Times `work` again and again for `time`, and at least once.
fn repeat(
    time: Duration,
    bar: &ProgressBar,
    work: impl Fn() -> Result<()>,
) -> Result<Vec<Duration>> {
    let (started, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || started.elapsed() < time {
        let lap = Instant::now();
        work()?;
        times.push(lap.elapsed());
        bar.set_position(bar.elapsed().as_millis() as u64);
    }
    Ok(times)
}
