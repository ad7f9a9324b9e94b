//! What is asked of the job store to show how the service is doing.

use std::time::Duration;

use super::{JobStore, postgres, sqlite};
use crate::claims::Line;
use crate::database::{Dialect, Pool, from_row, values};
use crate::{Job, JobId, Result, State};

/// A job that a worker holds.
pub struct RunningJob {
    /// The job's id.
    pub id: JobId,
    /// The job's tenant.
    pub tenant: String,
    /// The job's circuit.
    pub circuit_name: String,
    /// The worker's name. Release 0.1.0 does not record it.
    pub worker: Option<String>,
}

from_row!(RunningJob, |row| { id, tenant, circuit_name, worker });

/// The jobs of one tenant and circuit that have failed with one code.
pub struct FailedJobs {
    /// The jobs' tenant.
    pub tenant: String,
    /// The jobs' circuit.
    pub circuit_name: String,
    /// The stable error code.
    pub error_code: String,
    /// How many jobs there are.
    pub jobs: u64,
    /// The newest of the jobs.
    pub newest_id: JobId,
}

from_row!(FailedJobs, |row| { tenant, circuit_name, error_code, jobs as i64, newest_id as String });

impl JobStore {
    /// The jobs of all tenants. The list ends early once its statements exceed `bytes`.
    pub(crate) async fn list_all_tenants(
        &self,
        states: &[&str],
        before: JobId,
        limit: u32,
        bytes: u32,
    ) -> Result<Vec<Job>> {
        // Nearly all jobs succeed, so walking all ids soon fills such a page. Other states are looked up for each tenant.
        let sql = match states.len() > 1 && states.contains(&State::Succeeded.as_str()) {
            true => sql!(self, LIST_ALL_TENANTS),
            false => sql!(self, LIST_EACH_TENANT),
        };
        self.database.read(Pool::Callers, sql, &values![states, before, limit, bytes]).await
    }

    /// What a job needs of its worker, as a line that starts with that job.
    pub(crate) async fn line_of(&self, id: JobId) -> Result<Option<Line>> {
        let sql = "SELECT id, kind, system, device, seal_key_id, tenant, priority, memory_bytes, circuit_key,
                       memory_bytes >> 26 AS memory_step FROM jobs WHERE id = $1";
        Ok(self.database.read(Pool::Callers, sql, &values![id]).await?.pop())
    }

    /// How many queued jobs of the same tenant and device come before this one.
    pub(crate) async fn jobs_ahead(&self, job: &Job) -> Result<u64> {
        let values = values![&job.tenant, &job.lane.device, job.priority as i64, job.id];
        let found = self.database.read::<(i64,)>(Pool::Callers, sql!(self, JOBS_AHEAD), &values);
        Ok(found.await?[0].0 as u64)
    }

    pub(crate) async fn all_running(&self) -> Result<Vec<RunningJob>> {
        let sql = "SELECT id, tenant, circuit_name, worker FROM jobs WHERE state = 'running'";
        self.database.read(Pool::Work, sql, &[]).await
    }

    /// The most common failure first.
    pub(crate) async fn recent_failures(&self, period: Duration) -> Result<Vec<FailedJobs>> {
        self.database.read(Pool::Work, sql!(self, RECENT_FAILURES), &values![period]).await
    }

    /// How many unfinished jobs need each seal key.
    pub(crate) async fn jobs_by_seal_key(&self) -> Result<Vec<(String, i64)>> {
        let sql = "SELECT seal_key_id, count(*) FROM (
                       SELECT seal_key_id FROM jobs WHERE state = 'queued'
                       UNION ALL SELECT seal_key_id FROM jobs WHERE state = 'running') unfinished
                   GROUP BY seal_key_id";
        self.database.read(Pool::Work, sql, &[]).await
    }
}
