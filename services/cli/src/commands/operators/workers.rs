//! `workers list`.

use std::collections::BTreeMap;

use proofmill_core::text::size;
use proofmill_jobs::{Migrate, Process, Worker, time_text};
use serde_json::{Value, json};

use crate::args::{DatabaseFlags, Global};
use crate::failure::{Exit, Result};
use crate::output::{Output, duration, merged, table};

pub(crate) async fn list(global: &Global, flags: &DatabaseFlags, output: Output) -> Result<Exit> {
    let storage = super::open(global, flags, Migrate::Refuse).await?;
    let workers = storage.overview.workers(&storage.processes.list().await?).await?;
    storage.close().await;
    let rows = workers.iter().map(|worker| {
        let Worker { process, abilities, .. } = worker;
        [
            process.name.clone(),
            state(process).into(),
            process.report.host.clone(),
            process.report.version.clone(),
            abilities.systems.join(","),
            device(worker),
            abilities.slots.to_string(),
            size(abilities.memory_bytes),
            last_seen(process),
            running_jobs(worker),
        ]
    });
    let headings = [
        "WORKER",
        "STATE",
        "HOST",
        "VERSION",
        "SYSTEMS",
        "DEVICE",
        "SLOTS",
        "MEMORY",
        "LAST SEEN",
        "RUNNING JOBS",
    ];
    output.print_all(workers.iter().map(worker_json), &table(headings, rows)).map(|()| Exit::Done)
}

pub(super) fn state(process: &Process) -> &'static str {
    match (process.is_alive(), process.report.is_draining) {
        (false, _) => "vanished",
        (true, true) => "draining",
        (true, false) => "alive",
    }
}

pub(super) fn last_seen(process: &Process) -> String {
    format!("{} ago", duration(process.silence))
}

pub(super) fn device(Worker { abilities, .. }: &Worker) -> String {
    match (&abilities.gpu, abilities.gpu_is_software) {
        (None, _) => "cpu".into(),
        (Some(_), true) => "cpu, software gpu".into(),
        (Some(name), false) => format!("cpu, {name}"),
    }
}

/// Counts the jobs of each tenant and circuit, as in `2 acme/sha256, 1 zeta/merkle`.
pub(super) fn running_jobs(worker: &Worker) -> String {
    const MAX_GROUPS: usize = 3;
    let mut groups = BTreeMap::<_, usize>::new();
    for job in &worker.jobs {
        *groups.entry((&job.tenant, &job.circuit_name)).or_default() += 1;
    }
    let shown = groups
        .iter()
        .take(MAX_GROUPS)
        .map(|((tenant, circuit), jobs)| format!("{jobs} {tenant}/{circuit}"));
    let others: usize = groups.values().skip(MAX_GROUPS).sum();
    let parts: Vec<_> = shown.chain((others > 0).then(|| format!("{others} more"))).collect();
    let held = if parts.is_empty() { "0".into() } else { parts.join(", ") };
    match worker.process.lost_jobs {
        0 => held,
        lost => format!("{held}; it has lost {lost}"),
    }
}

pub(super) fn process_json(process: &Process) -> Value {
    json!({
        "name": process.name,
        "state": state(process),
        "host": process.report.host,
        "pid": process.report.pid,
        "version": process.report.version,
        "seal_key_ids": process.report.seal_key_ids,
        "start_time": time_text(process.started_us),
        "last_seen_time": time_text(process.seen_us),
    })
}

pub(super) fn worker_json(Worker { process, abilities, jobs }: &Worker) -> Value {
    let job_json = jobs.iter().map(|job| {
        json!({ "id": job.id.to_string(), "tenant": job.tenant, "circuit_name": job.circuit_name })
    });
    let own = json!({
        "systems": abilities.systems,
        "device": if abilities.gpu.is_some() && !abilities.gpu_is_software { "gpu" } else { "cpu" },
        "gpu": abilities.gpu,
        "slots": abilities.slots,
        "memory_bytes": abilities.memory_bytes,
        "running_jobs": jobs.len(),
        "jobs": job_json.collect::<Value>(),
        "lost_jobs": process.lost_jobs,
    });
    merged([process_json(process), own])
}
