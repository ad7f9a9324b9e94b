//! Proves any number of jobs with a few calls and bounded memory.

use std::collections::VecDeque;
use std::iter::{Enumerate, Fuse};
use std::time::Instant;

use backon::BackoffBuilder;
use proofmill_proto::{EndedJob, JobSpec};

use crate::jobs::BACKOFF;
use crate::prove::succeeded;
use crate::{Awaited, Client, Error, Proof, Result, StatusCode, TIMEOUT};

/// A batch takes no further job once its witnesses have this many bytes.
const BATCH_BYTES: usize = 4 << 20;

/// How [`Client::prove_all`] works. Build this with `..Default::default()`.
#[derive(Clone, Copy, Debug)]
pub struct BatchOptions {
    /// The most jobs in one call. The default is 256.
    pub batch_size: usize,
    /// The most jobs that have been submitted and not yet returned. The default is 2,048.
    pub in_progress: usize,
    /// Whether to fetch the proofs. If not, each [`Proof::file`] is empty. The default is `true`.
    pub with_proofs: bool,
}

impl Default for BatchOptions {
    fn default() -> Self {
        Self { batch_size: 256, in_progress: 2048, with_proofs: true }
    }
}

/// Submits jobs as earlier ones end, and returns their proofs. Dropping this does not cancel any job.
pub struct Proofs<I> {
    client: Client,
    options: BatchOptions,
    specs: Fuse<Enumerate<I>>,
    /// Taken from `specs`, and not yet accepted.
    unsent: VecDeque<(usize, JobSpec)>,
    /// A service accepts all of a batch or none. So this halves when a batch is refused, and doubles when one is not.
    batch_size: usize,
    /// Set when the service has no room, until half of the jobs then in progress have ended.
    full_at: Option<usize>,
    awaited: Awaited,
    /// Why no more is submitted. It is returned after the jobs that are in progress.
    stopped_by: Option<Error>,
}

impl Client {
    /// Starts proving many jobs. `specs` is read only as fast as the jobs end.
    pub async fn prove_all<I: Iterator<Item = JobSpec>>(
        &self,
        specs: impl IntoIterator<IntoIter = I>,
        options: BatchOptions,
    ) -> Result<Proofs<I>> {
        let batch_size = options.batch_size.min(options.in_progress).max(1);
        Ok(Proofs {
            client: self.clone(),
            options: BatchOptions {
                batch_size,
                in_progress: options.in_progress.max(1),
                ..options
            },
            specs: specs.into_iter().enumerate().fuse(),
            unsent: VecDeque::new(),
            batch_size,
            full_at: None,
            awaited: Awaited::open(self, options.with_proofs).await?,
            stopped_by: None,
        })
    }
}

impl<I: Iterator<Item = JobSpec>> Proofs<I> {
    /// Returns the position of one more job in `specs`, with its proof or its own error. Jobs come in the order in which they
    /// end. Returns `None` after the last, and fails if the service does.
    pub async fn next(&mut self) -> Result<Option<(usize, Result<Proof>)>> {
        if let Some((index, refusal)) = self.submit_what_fits().await {
            return Ok(Some((index, Err(refusal))));
        }
        match self.awaited.next_with_proof().await? {
            Some((index, ended)) => Ok(Some((index, self.proof_of(ended).await))),
            None => self.stopped_by.clone().map_or(Ok(None), Err),
        }
    }

    async fn proof_of(&self, ended: Result<EndedJob>) -> Result<Proof> {
        let EndedJob { job, proof: file, .. } = ended?;
        let job = succeeded(job.unwrap_or_default())?;
        match self.options.with_proofs {
            true => self.client.completed(job, file).await,
            false => Ok(Proof { job, file }),
        }
    }

    /// Returns early with a job that the service refuses for a fault of its own.
    async fn submit_what_fits(&mut self) -> Option<(usize, Error)> {
        let (mut pauses, mut full_since) = (BACKOFF.build(), None);
        loop {
            let waiting = self.awaited.len();
            self.full_at.take_if(|full_at| waiting <= *full_at / 2);
            if self.stopped_by.is_some()
                || self.full_at.is_some()
                || waiting + self.batch_size > self.options.in_progress
            {
                return None;
            }
            let batch = self.next_batch();
            let count = Some(batch.len()).filter(|&count| count > 0)?;
            match self.client.submit_batch(batch).await {
                Ok(jobs) if jobs.len() == count => {
                    for ((index, _), job) in self.unsent.drain(..count).zip(jobs) {
                        self.awaited.add(index, job);
                    }
                    (self.batch_size, full_since) =
                        (self.options.batch_size.min(2 * self.batch_size), None);
                }
                Ok(_) => self.stopped_by = Some(Error::incomplete("some of the jobs")),
                Err(error) if !is_a_refusal(&error) => self.stopped_by = Some(error),
                Err(Error { retry_after: Some(_), .. }) if waiting > 0 => {
                    self.full_at = Some(waiting)
                }
                Err(_) if count > 1 => self.batch_size = count / 2,
                Err(error) if error.retry_after.is_none() => {
                    return self.unsent.pop_front().map(|(index, _)| (index, about_one_job(error)));
                }
                Err(error) if full_since.get_or_insert_with(Instant::now).elapsed() >= TIMEOUT => {
                    self.stopped_by = Some(error);
                }
                Err(_) => tokio::time::sleep(pauses.next().unwrap_or_default()).await,
            }
        }
    }

    fn next_batch(&mut self) -> Vec<JobSpec> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < self.batch_size && bytes < BATCH_BYTES {
            if batch.len() == self.unsent.len() {
                self.unsent.extend(self.specs.next());
            }
            let Some((_, spec)) = self.unsent.get(batch.len()) else { break };
            bytes += spec.witness.len();
            batch.push(spec.clone());
        }
        batch
    }
}

/// Whether the service is known to have stored nothing of the batch.
fn is_a_refusal(error: &Error) -> bool {
    use StatusCode::*;
    matches!(
        error.status,
        InvalidArgument | NotFound | AlreadyExists | OutOfRange | ResourceExhausted
    )
}

/// The job was alone in its batch, so its position there says nothing.
fn about_one_job(mut error: Error) -> Error {
    error.message = error.message.trim_start_matches("jobs[0]: ").into();
    error.field = error.field.map(|field| field.replacen("jobs[0]", "job", 1));
    error
}
