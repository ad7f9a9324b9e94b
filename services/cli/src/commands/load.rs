use std::cell::RefCell;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use proofmill_catalog::Catalog;
use proofmill_client::proto::JobSpec;
use proofmill_client::{BatchOptions, Client};
use serde_json::json;

use super::percentile_ms;
use crate::args::{Global, Load, Settings};
use crate::connect::Needs;
use crate::failure::{Exit, Failure, Result};
use crate::output::{Output, row};
use crate::progress;

pub(super) async fn run(global: &Global, args: Load, output: Output) -> Result<Exit> {
    let settings = Settings::from_environment()?;
    let catalog = Catalog::new(settings.catalog_limits());
    let sample = match args.proof.input.is_given() {
        true => None,
        false => Some(super::circuits::fetch(global, &settings, &catalog, &args.circuit).await?),
    };
    let mut spec = args.proof.spec(&args.circuit, &settings, sample.as_ref())?;
    if args.proof.input.is_given() {
        global.note_inherited_server();
    }
    let drive = async |client: Client| {
        spec.circuit = super::circuits::reference(&client, &args.circuit).await?;
        let (bar, started) = (progress::counted("proving", args.jobs.into()), Instant::now());
        let (mut times, mut first_failure) = (Vec::new(), None);
        let note = |outcome: proofmill_client::Result<Duration>| {
            bar.inc(1);
            match outcome.map_err(Failure::from) {
                Ok(time) => times.push(time),
                Err(failure) if failure.exit == Exit::BadInput => return Err(failure),
                Err(failure) => _ = first_failure.get_or_insert(failure),
            }
            Ok(())
        };
        match args.batch {
            None => one_call_each(&client, &spec, &args, note).await?,
            Some(size) => in_batches(&client, &spec, &args, size.into(), note).await?,
        }
        let rate = times.len() as f64 / started.elapsed().as_secs_f64();
        drop(bar);

        let failed = args.jobs as usize - times.len();
        let [p50, p99] = [0.5, 0.99].map(|share| percentile_ms(&mut times, share));
        let object = json!({ "jobs": args.jobs, "failed": failed, "proofs_per_second": rate, "p50_ms": p50, "p99_ms": p99 });
        let rows = [
            row("jobs", args.jobs),
            row("failed", failed),
            row("rate", format!("{rate:.1} proofs a second")),
            row("latency", format!("{p50:.1} ms median, {p99:.1} ms at the 99th percentile")),
        ];
        output.print(&object, &rows)?;
        first_failure.map_or(Ok(Exit::Done), |failure| {
            Err(failure.about(format!("{failed} jobs failed; the first")))
        })
    };
    global
        .with_client(&settings, Needs::to_prove(args.jobs, args.proof.device, &settings), drive)
        .await
}

/// `note` gets each job's time or error.
async fn one_call_each(
    client: &Client,
    spec: &JobSpec,
    args: &Load,
    mut note: impl FnMut(proofmill_client::Result<Duration>) -> Result<()>,
) -> Result<()> {
    let one = async |_| {
        let submitted = Instant::now();
        client.prove_and_keep(spec.clone()).await.map(|_| submitted.elapsed())
    };
    let concurrency = args.concurrency.map_or(32, usize::from);
    let mut outcomes = stream::iter(0..args.jobs).map(one).buffer_unordered(concurrency);
    while let Some(outcome) = outcomes.next().await {
        note(outcome)?;
    }
    Ok(())
}

async fn in_batches(
    client: &Client,
    spec: &JobSpec,
    args: &Load,
    batch_size: usize,
    mut note: impl FnMut(proofmill_client::Result<Duration>) -> Result<()>,
) -> Result<()> {
    let submitted = RefCell::new(Vec::new());
    let specs = (0..args.jobs).map(|_| {
        submitted.borrow_mut().push(Instant::now());
        spec.clone()
    });
    let in_progress = args.concurrency.map_or(4 * batch_size, usize::from);
    let options = BatchOptions { batch_size, in_progress, with_proofs: false };
    let mut proofs = client.prove_all(specs, options).await?;
    while let Some((index, outcome)) = proofs.next().await? {
        note(outcome.map(|_| submitted.borrow()[index].elapsed()))?;
    }
    Ok(())
}
