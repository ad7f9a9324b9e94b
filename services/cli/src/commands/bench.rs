use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use proofmill_catalog::{Catalog, Gpu, GpuNeeds};
use proofmill_core::{Code, Control, Device, Error};
use proofmill_jobs::Lane;
use proofmill_workers::BATCH_JOBS;
use serde_json::json;

use super::percentile_ms;
use crate::args::{self, Bench, Global, Settings};
use crate::failure::{Exit, Result};
use crate::output::{Output, row};
use crate::progress;

/// Roughly the maximum total size of the proofs in one GPU batch.
const BATCH_BYTES: u64 = 64 << 20;

pub(super) async fn run(global: &Global, args: Bench, output: Output) -> Result<Exit> {
    let settings = Settings::from_environment()?;
    let catalog = Catalog::new(settings.catalog_limits());
    let circuit = super::circuits::fetch(global, &settings, &catalog, &args.circuit).await?;
    let spec = args.proof.spec(&args.circuit, &settings, Some(&circuit))?;
    let plan = catalog.plan(proofmill_api::catalog_request(circuit.clone(), spec))?;
    let (statement, bits, threads) =
        (&plan.statement, plan.level.security_bits, usize::from(args.threads));
    let gpu = match plan.device(args.proof.device.into())? {
        Device::Cpu => None,
        Device::Gpu => Some(catalog.find_gpu()?),
        Device::Auto => {
            let suits = |gpu: &Gpu| !gpu.is_software() && gpu.needs(&statement.system).is_some();
            catalog.find_gpu().ok().filter(|gpu| suits(gpu) && gpu.open().is_ok())
        }
    };
    let on_cpu = |threads| {
        let control = Control::with_threads(threads);
        Ok(vec![catalog.prove(&circuit, statement, &plan.options, &plan.witness, &control)?])
    };
    let prove_and_verify = || {
        let proofs: Vec<Vec<u8>> = on_cpu(1)?;
        catalog.self_check(&circuit, statement, bits, &proofs[0], &Control::with_threads(1))?;
        Ok(proofs)
    };
    // Only the CPU can tell a false witness from a wrong result.
    let blame_the_gpu = || -> Result<Vec<Vec<u8>>> {
        prove_and_verify()?;
        Err(Error::new(Code::Internal, "the GPU made a wrong proof, and the CPU a right one")
            .into())
    };
    let on_gpu = |gpu, count| {
        let (jobs, control) =
            (vec![(statement, &plan.witness); count], Control::with_threads(threads));
        match catalog.prove_on_gpu(gpu, &circuit, &plan.options, &jobs, &control) {
            Err(error) if error.code == Code::FalseProof => blame_the_gpu(),
            proofs => Ok(proofs?),
        }
    };

    let has_a_choice = gpu.is_some() && args.proof.device == args::Device::Auto;
    let part = args.seconds / if has_a_choice { 6 } else { 4 };
    catalog.warm_up(&circuit, statement)?;
    let bar = progress::share("measuring", args.seconds.as_millis() as u64);
    let mut measured = Vec::new();
    if gpu.is_none() || has_a_choice {
        measured
            .push((Lane::CPU, measure(part, &bar, || on_cpu(threads), (threads, || on_cpu(1)))?));
    }
    if let Some(gpu) = &gpu {
        let batch = match gpu.needs(&statement.system) {
            Some(GpuNeeds::WholeDevice) => 1,
            _ => (BATCH_BYTES / plan.max_proof_bytes).clamp(1, BATCH_JOBS as u64) as usize,
        };
        measured.push((
            Lane::GPU,
            measure(part, &bar, || on_gpu(gpu, 1), (Gpu::STREAMS, || on_gpu(gpu, batch)))?,
        ));
    }
    let quickest = measured.into_iter().max_by(|(_, a), (_, b)| a.rate.total_cmp(&b.rate));
    let (device, Measured { proof, prove_ms, rate }) = quickest.expect("one device at least");
    let together = Control::with_threads(threads);
    let verify =
        || Ok(catalog.self_check(&circuit, statement, bits, &proof, &together).map(drop)?);
    let verified = repeat(part, &bar, verify);
    if verified.is_err() && device == Lane::GPU {
        blame_the_gpu()?;
    }
    let verify_ms = percentile_ms(&mut verified?, 0.5);
    let checked_rate = (device == Lane::CPU)
        .then(|| rate_of(part, &bar, threads, prove_and_verify))
        .transpose()?;
    drop(bar);

    let adapter = gpu.filter(|_| device == Lane::GPU).map(|gpu| {
        format!(
            "{}{}",
            gpu.name(),
            if gpu.is_software() { " (software: these are not a GPU's times)" } else { "" }
        )
    });
    let object = json!({
        "circuit": statement.circuit,
        "system": statement.system,
        "device": device,
        "adapter": adapter,
        "threads": threads,
        "security_bits": bits,
        "proof_bytes": proof.len(),
        "prove_ms": prove_ms,
        "verify_ms": verify_ms,
        "proofs_per_second": rate,
        "checked_proofs_per_second": checked_rate,
    });
    let mut rows = vec![
        row("circuit", format!("{}, {} at {bits} bits", statement.circuit, statement.system)),
        row("device", adapter.as_deref().unwrap_or(device)),
        row("threads", threads),
        row("proof", format!("{} bytes", proof.len())),
        row("prove", format!("{prove_ms:.3} ms")),
        row("verify", format!("{verify_ms:.3} ms")),
        row("rate", format!("{rate:.1} proofs a second")),
    ];
    rows.extend(
        checked_rate
            .map(|rate| row("checked", format!("{rate:.1} proofs a second, each verified too"))),
    );
    output.print(&object, &rows).map(|()| Exit::Done)
}

struct Measured {
    proof: Vec<u8>,
    prove_ms: f64,
    rate: f64,
}

/// Times a single proof with `one`. Then measures the rate of `many`.
fn measure(
    time: Duration,
    bar: &ProgressBar,
    one: impl Fn() -> Result<Vec<Vec<u8>>>,
    (callers, many): (usize, impl Fn() -> Result<Vec<Vec<u8>>> + Sync),
) -> Result<Measured> {
    let proof = one()?.concat();
    let prove_ms = percentile_ms(&mut repeat(time, bar, || one().map(drop))?, 0.5);
    Ok(Measured { proof, prove_ms, rate: rate_of(time, bar, callers, many)? })
}

/// Runs `many` on `callers` threads, and returns the proofs a second.
fn rate_of(
    time: Duration,
    bar: &ProgressBar,
    callers: usize,
    many: impl Fn() -> Result<Vec<Vec<u8>>> + Sync,
) -> Result<f64> {
    let (started, proofs) = (Instant::now(), AtomicUsize::new(0));
    let count = || many().map(|made| _ = proofs.fetch_add(made.len(), Relaxed));
    std::thread::scope(|scope| {
        let running: Vec<_> =
            (0..callers).map(|_| scope.spawn(|| repeat(time, bar, count))).collect();
        running
            .into_iter()
            .try_for_each(|thread| thread.join().expect("a prover's result").map(drop))
    })?;
    Ok(proofs.into_inner() as f64 / started.elapsed().as_secs_f64())
}

/// Runs `work` repeatedly for `time`, and at least once. Returns the duration of each run.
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
