//! Enters verifications in the ledger. Those that end while one commit is under way share the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::Retryable;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use uuid::Uuid;

use crate::database::{Database, Dialect, Pool, values};
use crate::{Day, LastSeen, Result, backoff};

/// How long a verdict waits for its entry. Verifying must go on while the database takes no writes.
const MAX_WAIT: Duration = Duration::from_secs(1);
/// How long a shared commit waits for further verifications.
const GATHER_FOR: Duration = Duration::from_millis(10);
const WARN_EVERY: Duration = Duration::from_secs(60);

const POSTGRES_ENTER: &str = "
    INSERT INTO ledger_entries (tenant, day, circuit_name, verifications, made_us, write_id)
    SELECT counted.*, now_us, $1 FROM unnest($2, $3, $4, $5) counted, clock ON CONFLICT DO NOTHING";
const SQLITE_ENTER: &str = "
    INSERT OR IGNORE INTO ledger_entries (tenant, day, circuit_name, verifications, made_us, write_id)
    SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, now_us, ?1 FROM json_each(?2), clock";

type Counts = HashMap<(Arc<str>, Day, String), u64>;

/// When a count is committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// As soon as the commit that is under way has ended.
    AtOnce,
    /// With the counts that follow in the next few milliseconds.
    Shared,
}

#[derive(Default)]
struct Unwritten {
    counts: Counts,
    /// How many times counts have been added.
    additions: u64,
}

#[derive(Default)]
struct Progress {
    /// How many of the additions are in the database.
    additions: u64,
    is_failing: bool,
}

/// The verifications that this process has answered.
pub struct Verifications {
    database: Database,
    unwritten: Mutex<Unwritten>,
    added: Notify,
    hurried: Notify,
    progress: watch::Sender<Progress>,
}

impl Verifications {
    pub(crate) fn new(database: &Database) -> Self {
        Self {
            database: database.clone(),
            unwritten: Mutex::default(),
            added: Notify::new(),
            hurried: Notify::new(),
            progress: watch::Sender::default(),
        }
    }

    /// Counts one verification for each of `circuits`, and waits until that is durable. If the database fails or is slow,
    /// this returns early, and the counts are written later.
    pub async fn count(&self, tenant: &Arc<str>, circuits: Vec<String>, commit: Commit) {
        if circuits.is_empty() {
            return;
        }
        let addition = {
            let (mut unwritten, day) = (self.unwritten.lock(), Day::today());
            for circuit in circuits {
                *unwritten.counts.entry((tenant.clone(), day, circuit)).or_default() += 1;
            }
            unwritten.additions += 1;
            unwritten.additions
        };
        if commit == Commit::AtOnce {
            self.hurried.notify_one();
        }
        self.added.notify_one();
        if self.database.health().is_up() {
            let mut progress = self.progress.subscribe();
            let written = progress.wait_for(|it| it.additions >= addition || it.is_failing);
            timeout(MAX_WAIT, written).await.ok();
        }
    }

    /// Writes the counts, for ever.
    pub async fn keep_writing(&self) {
        let warned = LastSeen::new();
        loop {
            self.added.notified().await;
            timeout(GATHER_FOR, self.hurried.notified()).await.ok();
            let (counts, additions) = {
                let mut unwritten = self.unwritten.lock();
                (std::mem::take(&mut unwritten.counts), unwritten.additions)
            };
            if counts.is_empty() {
                continue;
            }
            let write_id = Uuid::now_v7();
            let written = (|| self.write(write_id, &counts)).retry(backoff()).notify(|error, _| {
                self.progress.send_modify(|progress| progress.is_failing = true);
                if warned.at_most_every(WARN_EVERY) {
                    tracing::warn!(%error, "cannot enter verifications in the ledger; trying again");
                }
            });
            written.await.ok();
            self.progress.send_replace(Progress { additions, is_failing: false });
        }
    }

    /// Waits until all counts so far are written.
    pub async fn flush(&self) {
        let additions = self.unwritten.lock().additions;
        self.progress.subscribe().wait_for(|it| it.additions >= additions).await.ok();
    }

    async fn write(&self, write_id: Uuid, counts: &Counts) -> Result<()> {
        let sql = match self.database.dialect() {
            Dialect::Postgres => POSTGRES_ENTER,
            Dialect::Sqlite => SQLITE_ENTER,
        };
        let rows = counts
            .iter()
            .map(|((tenant, day, circuit), &count)| values![&tenant[..], day.0, circuit, count]);
        let mut writer = self.database.writer(Pool::Work).await?;
        let (first, rows) = (values![write_id].into(), rows.collect());
        self.database.run_on_rows::<(), 4>(&mut writer, sql, first, rows).await.map(drop)
    }
}
