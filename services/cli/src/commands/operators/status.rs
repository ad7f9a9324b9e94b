//! `status`: how the whole service is doing, on one screen.

use std::io::{IsTerminal, stdout};
use std::time::Duration;

use proofmill_core::text::size;
use proofmill_jobs::{Migrate, Queue, RECENTLY, now_us, time_text};
use serde_json::{Value, json};

use super::problems::{LaneQueue, Problem, Service};
use super::workers;
use crate::args::{Global, Status};
use crate::failure::{Exit, Failure, Result, without_credentials};
use crate::output::{Output, duration, merged, row, table, write_to};
use crate::tls;

const WATCH_EVERY: Duration = Duration::from_secs(2);
const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J";
/// The most rows of one list on the screen. `--json` has them all.
const MAX_ROWS: usize = 8;

/// Each look connects anew, so watching goes on through outages and failovers.
pub(crate) async fn run(global: &Global, args: &Status, output: Output) -> Result<Exit> {
    loop {
        let look = Look::take(global, args).await?;
        if args.watch && !output.json && stdout().is_terminal() {
            write_to(&mut stdout(), CLEAR_SCREEN)?;
        }
        output.print(&look.json(), &look.lines())?;
        if !args.watch {
            return Ok(if look.problems.is_empty() { Exit::Done } else { Exit::ServiceFailed });
        }
        tokio::time::sleep(WATCH_EVERY).await;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Redis {
    Unused,
    /// No URL was given, and no live process reports on it.
    Unknown,
    Up,
    Down,
}

struct Look {
    is_postgres: bool,
    /// `None` if the database is away.
    service: Option<Service>,
    redis: Redis,
    problems: Vec<Problem>,
}

async fn read_service(global: &Global, args: &Status) -> Result<Service> {
    let storage = super::open(global, &args.database, Migrate::Refuse).await?;
    let service = Service::read(&storage).await;
    storage.close().await;
    Ok(service?)
}

impl Look {
    async fn take(global: &Global, args: &Status) -> Result<Self> {
        let (is_postgres, mut problems) = (args.database.database_url.is_some(), Vec::new());
        let service = match read_service(global, args).await {
            Ok(service) => Some(service),
            Err(Failure { exit: Exit::ServiceFailed, message, .. }) => {
                problems.push(Problem {
                    code: "DATABASE_AWAY",
                    message: without_credentials(&message),
                });
                None
            }
            Err(bad_input) => return Err(bad_input),
        };

        let url = args.redis.redis_url.as_ref().filter(|_| is_postgres);
        let own_error = match url {
            Some(url) => Queue::redis(url, tls::of_redis(&args.redis)?).await?.error(),
            None => None,
        };
        let error = own_error.map(|why| format!("cannot use Redis at {why}"));
        let error = error.or_else(|| service.as_ref()?.redis_error());
        let is_reported = service.iter().flat_map(Service::live_processes).next().is_some();
        let redis = match error {
            _ if !is_postgres => Redis::Unused,
            Some(_) => Redis::Down,
            None if url.is_some() || is_reported => Redis::Up,
            None => Redis::Unknown,
        };
        problems.extend(error.map(|message| Problem { code: "REDIS_AWAY", message }));
        problems.extend(service.iter().flat_map(|service| service.problems(is_postgres)));
        Ok(Self { is_postgres, service, redis, problems })
    }

    fn database_state(&self) -> &'static str {
        if self.service.is_some() { "up" } else { "unusable" }
    }

    fn redis_state(&self) -> &'static str {
        match self.redis {
            Redis::Unused => "unused",
            Redis::Unknown => "unknown",
            Redis::Up => "up",
            Redis::Down => "down",
        }
    }

    fn json(&self) -> Value {
        let problems =
            self.problems.iter().map(|it| json!({ "code": it.code, "message": it.message }));
        let own = json!({
            "ok": self.problems.is_empty(),
            "time": time_text(now_us()),
            "problems": problems.collect::<Value>(),
            "database": self.database_state(),
            "redis": self.redis_state(),
        });
        merged([own, self.service.as_ref().map(service_json).unwrap_or_default()])
    }

    fn lines(&self) -> Vec<String> {
        let kind = if self.is_postgres { "PostgreSQL" } else { "SQLite" };
        let mut lines = vec![
            row("time", time_text(now_us())),
            row("database", format!("{} ({kind})", self.database_state())),
            row("redis", self.redis_state()),
        ];
        lines.extend(self.service.iter().flat_map(service_lines));
        // Each code comes once before any comes twice, so that a short list hides no kind of problem.
        let mut problems: Vec<_> = self
            .problems
            .chunk_by(|a, b| a.code == b.code)
            .flat_map(|alike| alike.iter().enumerate())
            .collect();
        problems.sort_by_key(|(place, _)| *place);
        let rows = problems.iter().map(|(_, it)| [it.code.into(), it.message.clone()]);
        match self.problems.is_empty() {
            true => lines.extend([String::new(), "Nothing needs attention.".into()]),
            false => lines.extend(section(["NEEDS ATTENTION", ""], rows)),
        }
        lines
    }
}

fn service_json(service: &Service) -> Value {
    let queues = service.queues.iter().map(|((system, device), queue)| {
        json!({
            "system": system,
            "device": device,
            "queued_jobs": queue.queued,
            "running_jobs": queue.running,
            "oldest_seconds": queue.oldest.as_secs_f64(),
        })
    });
    let failures = service.failures.iter().map(|failed| {
        json!({
            "tenant": failed.tenant,
            "circuit_name": failed.circuit_name,
            "error_code": failed.error_code,
            "jobs": failed.jobs,
            "newest_id": failed.newest_id.to_string(),
        })
    });
    json!({
        "used_bytes": service.fill.bytes,
        "max_stored_bytes": service.quota().map(|(quota, _)| quota.stored_bytes),
        "replicas": service.replicas().map(workers::process_json).collect::<Value>(),
        "workers": service.workers.iter().map(workers::worker_json).collect::<Value>(),
        "queues": queues.collect::<Value>(),
        "recent_failures": failures.collect::<Value>(),
    })
}

fn service_lines(service: &Service) -> Vec<String> {
    let used = service.fill.bytes;
    let storage = match service.quota() {
        Some((quota, _)) => {
            let percent = 100.0 * used as f64 / quota.stored_bytes.max(1) as f64;
            format!("{} of {} ({percent:.0}%)", size(used), size(quota.stored_bytes))
        }
        None => format!("{}; only a running API replica knows the limit", size(used)),
    };
    let live_workers = || service.workers.iter().filter(|worker| worker.process.is_alive());
    let slots: usize = live_workers().map(|worker| worker.abilities.slots).sum();
    let total = |count: fn(&LaneQueue) -> u64| service.queues.values().map(count).sum::<u64>();
    let failed: u64 = service.failures.iter().map(|failed| failed.jobs).sum();
    let mut lines = vec![
        row("storage", storage),
        row("API replicas", service.replicas().filter(|process| process.is_alive()).count()),
        row("workers", format!("{}; slots: {slots}", live_workers().count())),
        row(
            "jobs",
            format!("{} queued, {} running", total(|it| it.queued), total(|it| it.running)),
        ),
        row("failures", format!("{failed} in the last {}", duration(RECENTLY))),
    ];

    let queues = service.queues.iter().map(|((system, device), queue)| {
        let oldest = if queue.queued > 0 { duration(queue.oldest) } else { "-".into() };
        [
            system.clone(),
            device.clone(),
            queue.queued.to_string(),
            queue.running.to_string(),
            oldest,
        ]
    });
    lines.extend(section(["QUEUE", "DEVICE", "QUEUED", "RUNNING", "LONGEST WAIT"], queues));
    let workers = service.workers.iter().map(|worker| {
        let (process, slots) = (&worker.process, worker.abilities.slots.to_string());
        let (state, seen) = (workers::state(process).into(), workers::last_seen(process));
        [
            process.name.clone(),
            state,
            workers::device(worker),
            slots,
            seen,
            workers::running_jobs(worker),
        ]
    });
    lines.extend(section(
        ["WORKER", "STATE", "DEVICE", "SLOTS", "LAST SEEN", "RUNNING JOBS"],
        workers,
    ));
    let failures = service.failures.iter().map(|it| {
        [
            it.error_code.clone(),
            it.tenant.clone(),
            it.circuit_name.clone(),
            it.jobs.to_string(),
            it.newest_id.to_string(),
        ]
    });
    lines.extend(section(["FAILURE", "TENANT", "CIRCUIT", "JOBS", "NEWEST JOB"], failures));
    lines
}

/// A blank line and a short table, or nothing if there are no rows.
fn section<const N: usize>(
    headings: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> Vec<String> {
    let (count, mut lines) = (rows.len(), vec![String::new()]);
    lines.extend(table(headings, rows.take(MAX_ROWS)));
    lines.extend(
        (count > MAX_ROWS).then(|| format!("and {} more; --json shows them all", count - MAX_ROWS)),
    );
    if count == 0 { Vec::new() } else { lines }
}
