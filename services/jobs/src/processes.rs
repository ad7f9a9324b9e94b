//! The API replicas and workers that are running, as each last reported itself.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::database::{Database, Pool, from_row, values};
use crate::time::micros;
use crate::{Error, HEARTBEAT_EVERY, Result};

/// A process that has been silent for this long is lost.
pub const ALIVE_WITHIN: Duration = HEARTBEAT_EVERY.saturating_mul(3);
/// How long a lost process stays in the list.
const KEPT_FOR: Duration = Duration::from_secs(3600);

const REPORT: &str = "
    INSERT INTO processes SELECT $1, $2, now_us, now_us, 0, false FROM clock WHERE true
    ON CONFLICT (name) DO UPDATE SET report = $2, seen_us = excluded.seen_us, lost_jobs = 0, is_replaced = false";
const REPLACE: &str = "UPDATE processes SET is_replaced = true WHERE name = $1";
const LEAVE: &str = "DELETE FROM processes WHERE name = $1";
const LIST: &str = "
    SELECT name, report, started_us, seen_us, lost_jobs, is_replaced, now_us - seen_us AS silent_us
    FROM processes, clock ORDER BY name";
const LOSE_JOBS: &str = "UPDATE processes SET lost_jobs = lost_jobs + $2 WHERE name = $1";
const PURGE: &str = "DELETE FROM processes WHERE seen_us < (SELECT now_us FROM clock) - $1";

/// What a process says of itself. Releases share these, so a missing field takes its default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The name of the machine or the container.
    pub host: String,
    /// The process's id on its host.
    pub pid: u32,
    /// The release.
    pub version: String,
    /// The ids of the process's seal keys. The first key seals new witnesses.
    pub seal_key_ids: Vec<String>,
    /// Whether the process is stopping, and takes no new work.
    pub is_draining: bool,
    /// Why the process cannot use Redis.
    pub redis_error: Option<String>,
    /// Why the process cannot use the object store.
    pub object_store_error: Option<String>,
    /// Present if the process takes calls.
    pub api: Option<ApiReport>,
    /// Present if the process proves.
    pub worker: Option<WorkerReport>,
}

/// The limits of an API replica.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiReport {
    /// The limit on the bytes of all tenants.
    pub max_stored_bytes: u64,
    /// The limit on the bytes of a tenant that has no limit of its own. With `None`, such a tenant gets a share.
    pub max_tenant_bytes: Option<u64>,
    /// Whether the replica treats all callers as one tenant, even if there are API keys.
    pub ignores_keys: bool,
}

/// What a worker can prove.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerReport {
    /// The proof systems.
    pub systems: Vec<String>,
    /// The kinds of job of those systems.
    pub kinds: Vec<String>,
    /// The name of the worker's GPU.
    pub gpu: Option<String>,
    /// Whether that GPU is only a software adapter.
    pub gpu_is_software: bool,
    /// The number of proving threads.
    pub slots: usize,
    /// The memory for the jobs that are being proved.
    pub memory_bytes: u64,
    /// The circuits whose proving keys are in the worker's disk cache.
    pub keys: Vec<String>,
}

/// A process that has reported itself, and has not stopped cleanly. Times are microseconds since 1970.
#[derive(Clone, Debug)]
pub struct Process {
    /// The process's host, and a random ending.
    pub name: String,
    /// The last report.
    pub report: Report,
    /// When the process first reported.
    pub started_us: i64,
    /// When the process last reported.
    pub seen_us: i64,
    /// How long ago the process last reported.
    pub silence: Duration,
    /// How many of the process's leases have run out since then.
    pub lost_jobs: u64,
    /// Whether another process with the same roles has started since then, and stopped cleanly.
    pub is_replaced: bool,
}

from_row!(Process, |row| {
    name,
    report = serde_json::from_str(&row.get::<String>("report")?)
        .map_err(|why| Error::Database(format!("cannot read a process's report: {why}")))?,
    started_us,
    seen_us,
    silence = Duration::from_micros(row.get::<i64>("silent_us")?.max(0) as u64),
    lost_jobs as i64,
    is_replaced,
});

impl Process {
    /// Whether the process has reported lately, and has lost no lease since.
    pub fn is_alive(&self) -> bool {
        self.silence < ALIVE_WITHIN && self.lost_jobs == 0
    }

    fn replaces(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.report, &other.report);
        other.seen_us < self.started_us
            && own.api.is_some() >= theirs.api.is_some()
            && own.worker.is_some() >= theirs.worker.is_some()
    }
}

/// The processes of one database.
#[derive(Clone)]
pub struct Processes {
    database: Database,
}

impl Processes {
    pub(crate) fn new(database: &Database) -> Self {
        Self { database: database.clone() }
    }

    /// Records that a process is alive.
    pub async fn report(&self, name: &str, report: &Report) -> Result<()> {
        let report = serde_json::json!(report).to_string();
        let mut writer = self.database.hasty_writer(Pool::Leases).await?;
        writer.execute(REPORT, &values![name, &report]).await.map(drop)
    }

    /// Records that a process has stopped cleanly. It has then replaced any that vanished before it started.
    pub async fn leave(&self, name: &str) -> Result<()> {
        let all = self.list().await?;
        let mut writer = self.database.hasty_writer(Pool::Leases).await?;
        if let Some(own) = all.iter().find(|process| process.name == name) {
            for other in all.iter().filter(|other| !other.is_replaced && own.replaces(other)) {
                writer.execute(REPLACE, &values![&other.name]).await?;
            }
        }
        writer.execute(LEAVE, &values![name]).await.map(drop)
    }

    /// Every process, in order of name.
    pub async fn list(&self) -> Result<Vec<Process>> {
        self.database.read(Pool::Work, LIST, &[]).await
    }

    pub(crate) async fn note_lost_jobs(&self, name: &str, jobs: usize) -> Result<()> {
        let mut writer = self.database.writer(Pool::Work).await?;
        writer.execute(LOSE_JOBS, &values![name, jobs]).await.map(drop)
    }

    pub(crate) async fn purge(&self) -> Result<()> {
        let mut writer = self.database.writer(Pool::Work).await?;
        writer.execute(PURGE, &values![micros(KEPT_FOR)]).await.map(drop)
    }
}
