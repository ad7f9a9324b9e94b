//! Waits for many jobs through one feed.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use backon::Retryable;
use futures_util::TryStreamExt;
use proofmill_proto::watch_ended_jobs_request::Start;
use proofmill_proto::{EndedJob, Job, JobSelection, Reason, WatchEndedJobsRequest};

use crate::feed::in_pieces;
use crate::jobs::BACKOFF;
use crate::{Client, EndedJobs, Error, Result, StatusCode, TIMEOUT};

/// A job that is deleted before the feed reaches it never appears there. So after this long without news, the jobs are
/// looked up.
const LOOK_UP_AFTER: Duration = Duration::from_secs(15);

/// The jobs that a caller waits for, each known by a number of the caller's.
#[derive(Debug)]
pub struct Awaited {
    client: Client,
    feed: EndedJobs,
    /// Two requests can have one job, through an idempotency key.
    pending: HashMap<String, Vec<usize>>,
    ended: VecDeque<(usize, Result<EndedJob>)>,
    last_news: Instant,
}

impl Client {
    /// Starts waiting for many jobs. This holds one call open, however many there are.
    pub async fn wait_all(&self, ids: impl IntoIterator<Item = String>) -> Result<Awaited> {
        let mut awaited = Awaited::open(self, false).await?;
        for (index, id) in ids.into_iter().enumerate() {
            awaited.pending.entry(id.to_lowercase()).or_default().push(index);
        }
        awaited.look_up().await.map(|()| awaited)
    }
}

impl Awaited {
    pub(crate) async fn open(client: &Client, with_proofs: bool) -> Result<Self> {
        let request = WatchEndedJobsRequest { start: Some(Start::FromNow(true)), with_proofs };
        Ok(Self {
            client: client.clone(),
            feed: client.ended_jobs(request).await?,
            pending: HashMap::new(),
            ended: VecDeque::new(),
            last_news: Instant::now(),
        })
    }

    /// Waits until one more job has ended, and returns it with the position of its id. A job that the tenant does not have
    /// comes as an error of its own. Returns `None` once every job has been returned.
    pub async fn next(&mut self) -> Result<Option<(usize, Result<Job>)>> {
        let ended = self.next_with_proof().await?;
        Ok(ended.map(|(index, ended)| (index, ended.map(|ended| ended.job.unwrap_or_default()))))
    }

    pub(crate) async fn next_with_proof(&mut self) -> Result<Option<(usize, Result<EndedJob>)>> {
        while self.ended.is_empty() && !self.pending.is_empty() {
            for ended in self.feed.next().await? {
                let id = ended.job.as_ref().ok_or_else(|| Error::incomplete("a job"))?.id.clone();
                self.end(&id, &Ok(ended));
            }
            if self.last_news.elapsed() >= LOOK_UP_AFTER {
                self.look_up().await?;
            }
        }
        Ok(self.ended.pop_front())
    }

    /// How many jobs have not been returned yet.
    pub(crate) fn len(&self) -> usize {
        self.pending.len() + self.ended.len()
    }

    /// Adds a job that was submitted since the feed was last read.
    pub(crate) fn add(&mut self, index: usize, job: Job) {
        self.pending.entry(job.id.clone()).or_default().push(index);
        self.end_if_ended(job);
    }

    fn end_if_ended(&mut self, job: Job) {
        if job.state().has_ended() {
            self.end(&job.id.clone(), &Ok(EndedJob { job: Some(job), ..EndedJob::default() }));
        }
    }

    fn end(&mut self, id: &str, outcome: &Result<EndedJob>) {
        for index in self.pending.remove(id).unwrap_or_default() {
            self.ended.push_back((index, outcome.clone()));
            self.last_news = Instant::now();
        }
    }

    async fn look_up(&mut self) -> Result<()> {
        let ids: Vec<_> = self.pending.keys().cloned().collect();
        if ids.is_empty() {
            return Ok(());
        }
        let (client, started) = (&self.client, Instant::now());
        let get_piece = |jobs| async { client.get_jobs(jobs).await?.try_collect::<Vec<_>>().await };
        let get = || in_pieces(JobSelection { ids: ids.clone(), filter: None }, get_piece);
        let pieces = get
            .retry(BACKOFF)
            .when(|error| error.may_pass() && started.elapsed() < TIMEOUT)
            .await?;
        let mut found: HashMap<_, _> =
            pieces.into_iter().flatten().map(|job| (job.id.clone(), job)).collect();
        for id in &ids {
            match found.remove(id) {
                Some(job) => self.end_if_ended(job),
                None => self.end(id, &Err(not_found(id))),
            }
        }
        self.last_news = Instant::now();
        Ok(())
    }
}

fn not_found(id: &str) -> Error {
    let reason = Reason { code: "JOB_NOT_FOUND".into(), message: format!("there is no job {id}") };
    Error::with_reason(StatusCode::NotFound, reason)
}
