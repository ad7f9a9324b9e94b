//! The feed of ended jobs, and the calls on many jobs at once.

use std::time::Instant;

use backon::BackoffBuilder;
use futures_util::{Stream, TryStreamExt, stream};
use proofmill_proto::watch_ended_jobs_request::Start;
use proofmill_proto::{
    BatchCancelJobsRequest, BatchDeleteJobsRequest, BatchGetJobsRequest, EndedJob, Job,
    JobSelection, WatchEndedJobsRequest, WatchEndedJobsResponse,
};
use tonic::Streaming;

use crate::jobs::BACKOFF;
use crate::{Client, Error, Result, TIMEOUT};

/// The default of the service's `--max-batch`.
const IDS_PER_CALL: usize = 10_000;

/// The tenant's jobs, in the order in which they end.
#[derive(Debug)]
pub struct EndedJobs {
    client: Client,
    /// Asks for what comes after the last reply.
    request: WatchEndedJobsRequest,
    replies: Option<Streaming<WatchEndedJobsResponse>>,
}

impl Client {
    /// Opens the feed of ended jobs. A feed that starts from now has every job that ends after this returns.
    pub async fn ended_jobs(&self, request: WatchEndedJobsRequest) -> Result<EndedJobs> {
        let mut feed = EndedJobs { client: self.clone(), request, replies: None };
        feed.next().await.map(|_| feed)
    }

    /// Streams the current states of the selected jobs, the newest first.
    pub async fn get_jobs(
        &self,
        jobs: JobSelection,
    ) -> Result<impl Stream<Item = Result<Job>> + Unpin + use<>> {
        let replies =
            self.proofs().batch_get_jobs(BatchGetJobsRequest { jobs: Some(jobs) }).await?;
        let pages =
            replies.into_inner().map_ok(|reply| stream::iter(reply.jobs.into_iter().map(Ok)));
        Ok(pages.err_into::<Error>().try_flatten())
    }

    /// Cancels the selected jobs that have not ended, and returns how many. It takes any number of ids.
    pub async fn cancel_jobs(&self, jobs: JobSelection) -> Result<u64> {
        let cancel = |jobs| async {
            let request = BatchCancelJobsRequest { jobs: Some(jobs) };
            Ok(self.proofs().batch_cancel_jobs(request).await?.into_inner().cancelled)
        };
        Ok(in_pieces(jobs, cancel).await?.iter().sum())
    }

    /// Deletes the selected jobs that have ended, with their proofs, and returns how many. It takes any number of ids.
    pub async fn delete_jobs(&self, jobs: JobSelection) -> Result<u64> {
        let delete = |jobs| async {
            let request = BatchDeleteJobsRequest { jobs: Some(jobs) };
            Ok(self.proofs().batch_delete_jobs(request).await?.into_inner().deleted)
        };
        Ok(in_pieces(jobs, delete).await?.iter().sum())
    }
}

/// Makes as many calls as the service's limit on a batch demands, and returns their answers.
pub(crate) async fn in_pieces<T, F: Future<Output = Result<T>>>(
    JobSelection { mut ids, filter }: JobSelection,
    call: impl Fn(JobSelection) -> F,
) -> Result<Vec<T>> {
    let (mut answers, mut size) = (Vec::new(), IDS_PER_CALL);
    loop {
        size = size.min(ids.len());
        match call(JobSelection { ids: ids[..size].into(), filter: filter.clone() }).await {
            Err(error) if size > 1 && error.code.as_deref() == Some("LIMIT_EXCEEDED") => size /= 2,
            answer => {
                answers.push(answer?);
                ids.drain(..size);
                if ids.is_empty() {
                    return Ok(answers);
                }
            }
        }
    }
}

impl EndedJobs {
    /// Waits for the jobs that end next. After 15 seconds with none, or after reconnecting, it returns an empty list.
    ///
    /// Resumes while the service is unreachable or overloaded, for up to ten seconds in a row.
    pub async fn next(&mut self) -> Result<Vec<EndedJob>> {
        let (mut pauses, mut failing_since) = (BACKOFF.build(), None);
        loop {
            match self.next_reply().await {
                Ok(WatchEndedJobsResponse { jobs, cursor }) => {
                    self.request.start = Some(Start::Cursor(cursor));
                    return Ok(jobs);
                }
                Err(error) => {
                    self.replies = None;
                    if !error.may_pass()
                        || failing_since.get_or_insert_with(Instant::now).elapsed() >= TIMEOUT
                    {
                        return Err(error);
                    }
                    tokio::time::sleep(pauses.next().unwrap_or_default()).await;
                }
            }
        }
    }

    /// Starts a later feed after the jobs that [`next`](Self::next) has returned so far.
    pub fn cursor(&self) -> &str {
        match &self.request.start {
            Some(Start::Cursor(cursor)) => cursor,
            _ => "",
        }
    }

    async fn next_reply(&mut self) -> Result<WatchEndedJobsResponse> {
        let replies = match &mut self.replies {
            Some(replies) => replies,
            none => none.insert(
                self.client.proofs().watch_ended_jobs(self.request.clone()).await?.into_inner(),
            ),
        };
        replies.message().await?.ok_or_else(|| Error::incomplete("the rest of the feed"))
    }
}
