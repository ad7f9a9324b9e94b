//! The usage ledger: what each tenant has used, for each day and circuit. It outlives jobs and tenants.
//!
//! Usage is first written as an *entry*. A trigger makes a job's entry, in the statement that ends the job. The sweeper
//! later *folds* entries into the ledger's rows. A reader adds up both tables in one statement, so it is never behind.

mod verifications;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::verifications::{Commit, Verifications};
use crate::database::{Database, Pool, from_row, values};
use crate::time::micros;
use crate::{ClaimedJob, ComputeTime, Day, Result};

/// The ledger's name for the circuits past a tenant's limit for the day, and for an unknown one.
pub const OTHER_CIRCUITS: &str = "(other)";
/// Tenants choose their circuits' names, and no row is ever deleted.
const MAX_CIRCUITS_A_DAY: u32 = 1000;
/// An entry stays for this long, so that a second try of its write finds it.
pub(crate) const ENTRY_LIFE: Duration = Duration::from_secs(300);
const ENTRIES_PER_FOLD: u32 = 1000;

/// The first rows of one table that a page can use. Cutting each table short keeps a page's cost small.
macro_rules! page_of {
    ($table:literal) => {
        concat!(
            "SELECT * FROM (
                 SELECT tenant, day, circuit_name, sum(jobs_succeeded) AS jobs_succeeded,
                     sum(jobs_failed) AS jobs_failed, sum(jobs_cancelled) AS jobs_cancelled, sum(cpu_us) AS cpu_us,
                     sum(gpu_us) AS gpu_us, sum(proof_bytes) AS proof_bytes, sum(verifications) AS verifications
                 FROM ", $table, " WHERE tenant = $1 AND (day, circuit_name) >= ($2, $3) AND day <= $4
                 GROUP BY tenant, day, circuit_name ORDER BY day, circuit_name LIMIT $5) page"
        )
    };
}

const READ: &str = concat!(
    "SELECT tenant, day, circuit_name, CAST(sum(jobs_succeeded) AS bigint) AS jobs_succeeded,
         CAST(sum(jobs_failed) AS bigint) AS jobs_failed, CAST(sum(jobs_cancelled) AS bigint) AS jobs_cancelled,
         CAST(sum(cpu_us) AS bigint) AS cpu_us, CAST(sum(gpu_us) AS bigint) AS gpu_us,
         CAST(sum(proof_bytes) AS bigint) AS proof_bytes, CAST(sum(verifications) AS bigint) AS verifications
     FROM (",
    page_of!("ledger"),
    " UNION ALL ",
    page_of!("ledger_entries"),
    ") pages GROUP BY tenant, day, circuit_name ORDER BY day, circuit_name LIMIT $5"
);
const TAKE_OLD_ENTRIES: &str = "
    DELETE FROM ledger_entries WHERE made_us <= (
        SELECT max(made_us) FROM (
            SELECT made_us FROM ledger_entries WHERE made_us <= (SELECT now_us FROM clock) - $1
            ORDER BY made_us LIMIT $2) oldest)
    RETURNING tenant, day, circuit_name, jobs_succeeded, jobs_failed, jobs_cancelled, cpu_us, gpu_us, proof_bytes,
        verifications";
const ADD: &str = "
    INSERT INTO ledger VALUES ($1, $2,
        CASE WHEN EXISTS (SELECT 1 FROM ledger WHERE tenant = $1 AND day = $2 AND circuit_name = $3)
            OR (SELECT count(*) FROM ledger WHERE tenant = $1 AND day = $2) < $4 THEN $3 ELSE $5 END,
        $6, $7, $8, $9, $10, $11, $12)
    ON CONFLICT (tenant, day, circuit_name) DO UPDATE SET jobs_succeeded = ledger.jobs_succeeded + $6,
        jobs_failed = ledger.jobs_failed + $7, jobs_cancelled = ledger.jobs_cancelled + $8,
        cpu_us = ledger.cpu_us + $9, gpu_us = ledger.gpu_us + $10, proof_bytes = ledger.proof_bytes + $11,
        verifications = ledger.verifications + $12";
/// A job is cancelled once, so its id names the write.
const ENTER_CANCELLED_WORK: &str = "
    INSERT INTO ledger_entries (tenant, day, circuit_name, cpu_us, gpu_us, made_us, write_id)
    SELECT $1, $2, $3, $4, $5, now_us, $6 FROM clock
    WHERE EXISTS (SELECT 1 FROM jobs WHERE id = $6 AND claim = $7 AND state = 'cancelled')
    ON CONFLICT DO NOTHING";

/// An amount of usage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amounts {
    /// The jobs that succeeded.
    pub jobs_succeeded: u64,
    /// The jobs that failed.
    pub jobs_failed: u64,
    /// The jobs that were cancelled.
    pub jobs_cancelled: u64,
    /// The compute time of all those jobs.
    pub compute: ComputeTime,
    /// The size of the proofs that were made.
    pub proof_bytes: u64,
    /// The proofs that the API checked.
    pub verifications: u64,
}

from_row!(Amounts, |row| {
    jobs_succeeded as i64,
    jobs_failed as i64,
    jobs_cancelled as i64,
    compute = ComputeTime::from_row(row)?,
    proof_bytes as i64,
    verifications as i64,
});

impl std::ops::AddAssign for Amounts {
    fn add_assign(&mut self, other: Self) {
        self.jobs_succeeded += other.jobs_succeeded;
        self.jobs_failed += other.jobs_failed;
        self.jobs_cancelled += other.jobs_cancelled;
        self.compute = self.compute + other.compute;
        self.proof_bytes += other.proof_bytes;
        self.verifications += other.verifications;
    }
}

/// What one tenant used of one circuit on one day.
#[derive(Clone, Debug)]
pub struct DailyUsage {
    /// The tenant.
    pub tenant: String,
    /// The day on which the jobs ended.
    pub day: Day,
    /// The circuit, or [`OTHER_CIRCUITS`].
    pub circuit_name: String,
    /// How much was used.
    pub amounts: Amounts,
}

from_row!(DailyUsage, |row| { tenant, day = Day(row.get("day")?), circuit_name, amounts = Amounts::from_row(row)? });

/// The ledger of one database.
#[derive(Clone)]
pub struct Ledger {
    database: Database,
}

impl Ledger {
    pub(crate) fn new(database: &Database) -> Self {
        Self { database: database.clone() }
    }

    /// Up to `limit` lines of a tenant, in the order of their days and circuits. They start at `first`, which may have an
    /// empty name.
    pub async fn read(
        &self,
        tenant: &str,
        first: (Day, &str),
        last_day: Day,
        limit: u32,
    ) -> Result<Vec<DailyUsage>> {
        let ((Day(first_day), first_circuit), Day(last_day)) = (first, last_day);
        let values = values![tenant, first_day, first_circuit, last_day, limit];
        self.database.read(Pool::Callers, READ, &values).await
    }

    /// Enters what a worker spent on a job before it heard that the job was cancelled. If the job was not cancelled, or is
    /// already deleted, this does nothing. Returns whether it made an entry.
    pub async fn enter_cancelled_work(
        &self,
        claimed: &ClaimedJob,
        compute: ComputeTime,
    ) -> Result<bool> {
        let (job, token, [cpu, gpu]) = (&claimed.job, claimed.token, compute.micros());
        let (day, circuit) = (Day::today().0, &job.circuit_name);
        let values = values![&job.tenant, day, circuit, cpu, gpu, token.id, token.number];
        Ok(self.database.writer(Pool::Work).await?.execute(ENTER_CANCELLED_WORK, &values).await?
            > 0)
    }

    /// Moves some entries that are at least this old into the ledger. Returns whether there may be more.
    pub async fn fold(&self, age: Duration) -> Result<bool> {
        let mut transaction = self.database.transaction(Pool::Work).await?;
        let values = values![micros(age), ENTRIES_PER_FOLD];
        let entries: Vec<DailyUsage> = transaction.rows(TAKE_OLD_ENTRIES, &values).await?;
        let has_more = entries.len() >= ENTRIES_PER_FOLD as usize;
        let mut sums = BTreeMap::<_, Amounts>::new();
        for DailyUsage { tenant, day, circuit_name, amounts } in entries {
            *sums.entry((tenant, day, circuit_name)).or_default() += amounts;
        }
        for ((tenant, day, circuit), sum) in &sums {
            let [cpu, gpu] = sum.compute.micros();
            let values = values![
                tenant,
                day.0,
                circuit,
                MAX_CIRCUITS_A_DAY,
                OTHER_CIRCUITS,
                sum.jobs_succeeded,
                sum.jobs_failed,
                sum.jobs_cancelled,
                cpu,
                gpu,
                sum.proof_bytes,
                sum.verifications,
            ];
            transaction.execute(ADD, &values).await?;
        }
        transaction.commit().await.map(|()| has_more)
    }
}
