//! `seal-keys`: which seal keys are still needed.

use std::collections::BTreeSet;

use proofmill_jobs::{Keyring, Migrate, Process};
use serde_json::json;

use crate::args::{Global, SealKeys};
use crate::failure::{Exit, Result};
use crate::output::{Output, table};
use crate::storage;

pub(crate) async fn run(global: &Global, args: &SealKeys, output: Output) -> Result<Exit> {
    let given = storage::seal_keys(args.seal_key_file.as_deref())?
        .as_ref()
        .map(Keyring::ids)
        .unwrap_or_default();
    let storage = super::open(global, &args.database, Migrate::Refuse).await?;
    // In this order, a replica that stops in between has its last jobs counted.
    let mut processes = storage.processes.list().await?;
    let jobs_by_key = storage.overview.jobs_by_seal_key().await?;
    storage.close().await;
    processes.retain(Process::is_alive);

    let held = processes.iter().flat_map(|process| &process.report.seal_key_ids);
    let others: BTreeSet<_> =
        held.chain(jobs_by_key.keys()).filter(|id| !given.contains(id)).collect();
    let (mut objects, mut rows) = (Vec::new(), Vec::new());
    for id in given.iter().chain(others) {
        let reports = || processes.iter().map(|process| &process.report);
        let sealing =
            reports().filter(|it| it.api.is_some() && it.seal_key_ids.first() == Some(id)).count();
        let opening =
            reports().filter(|it| it.worker.is_some() && it.seal_key_ids.contains(id)).count();
        let place = given.iter().position(|key| key == id).map(|index| index + 1);
        let jobs = jobs_by_key.get(id).copied().unwrap_or(0);
        let verdict = match (sealing > 0 || place == Some(1), jobs) {
            (true, _) => "yes: it seals new witnesses",
            (false, 1..) => "yes: unfinished jobs need it",
            (false, 0) => "no",
        };
        objects.push(json!({
            "id": id,
            "place": place,
            "unfinished_jobs": jobs,
            "sealing_replicas": sealing,
            "workers": opening,
            "needed": verdict != "no",
        }));
        let place = place.map_or("-".into(), |place| place.to_string());
        rows.push([
            id.clone(),
            place,
            jobs.to_string(),
            sealing.to_string(),
            opening.to_string(),
            verdict.into(),
        ]);
    }
    let headings = [
        "KEY ID",
        "PLACE IN YOUR LIST",
        "UNFINISHED JOBS",
        "REPLICAS SEALING",
        "WORKERS",
        "NEEDED",
    ];
    let none = vec!["No unfinished job and no running process needs any seal key.".into()];
    output
        .print_all(objects, &if rows.is_empty() { none } else { table(headings, rows) })
        .map(|()| Exit::Done)
}
