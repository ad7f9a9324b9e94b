//! `WatchEndedJobs`: a tenant's ended jobs, with their small proofs.

use std::collections::HashMap;

use proofmill_jobs::{EndedJob, Feed, Job, SMALL_PROOF_BYTES};
use proofmill_proto::watch_ended_jobs_request::Start;
use proofmill_proto::{self as proto, MAX_REPLY_BYTES, WatchEndedJobsResponse};
use prost::Message;
use tokio::time::timeout;

use crate::gate::Charge;
use crate::replies::{FRAMING_BYTES, REPEAT_EVERY, Sender};
use crate::{Call, Failure};

/// A reply takes no further job once it has this many bytes.
const REPLY_BYTES: usize = 1 << 20;
/// A proof is in memory as rows, as a message, and encoded.
const PROOF_COPIES: u64 = 3;

fn cursor(position: u64) -> String {
    format!("{position:016x}")
}

impl Call {
    pub(crate) async fn open_feed(&self, start: Option<Start>) -> Result<Feed, Failure> {
        let unknown = || Failure::invalid("cursor", "cursor is not one that this service gave");
        let position = match start {
            None | Some(Start::FromNow(false)) => Some(0),
            Some(Start::FromNow(true)) => None,
            Some(Start::Cursor(text)) => {
                let position = u64::from_str_radix(&text, 16).ok();
                Some(position.filter(|&position| cursor(position) == text).ok_or_else(unknown)?)
            }
        };
        self.jobs.feed(self.tenant(), position).await?.ok_or_else(unknown)
    }

    /// Sends the feed until the service stops.
    pub(crate) async fn send_feed(
        &self,
        mut feed: Feed,
        with_proofs: bool,
        replies: &Sender<WatchEndedJobsResponse>,
    ) -> Result<(), Failure> {
        loop {
            replies
                .send(WatchEndedJobsResponse { jobs: Vec::new(), cursor: cursor(feed.position()) })
                .await;
            // A reply is in memory until the next one has been taken.
            let mut _last_charge = None;
            while let Ok(page) =
                timeout(REPEAT_EVERY, self.unless_closing(feed.next(&self.jobs))).await
            {
                let page = page?;
                self.hold_statement(page.iter().map(|ended| ended.job.statement.len()).sum())?;
                let mut rest = &page[..];
                while !rest.is_empty() {
                    let (reply, charge) = self.take_reply(&mut rest, with_proofs).await?;
                    replies.send(reply).await;
                    _last_charge = charge;
                }
            }
        }
    }

    /// Makes one reply of the first jobs in `rest`.
    async fn take_reply(
        &self,
        rest: &mut &[EndedJob],
        with_proofs: bool,
    ) -> Result<(WatchEndedJobsResponse, Option<Charge>), Failure> {
        let (mut taken, mut inline, mut bytes, mut position) =
            (Vec::new(), Vec::new(), FRAMING_BYTES, 0);
        while bytes < REPLY_BYTES
            && let Some(EndedJob { job, position: next }) = rest.first()
        {
            let message = self.job_message(job);
            bytes += message.encoded_len() + FRAMING_BYTES;
            if bytes > MAX_REPLY_BYTES && !taken.is_empty() {
                break;
            }
            let room = MAX_REPLY_BYTES.saturating_sub(bytes).min(SMALL_PROOF_BYTES);
            if with_proofs && (1..=room as u64).contains(&job.proof_bytes) {
                bytes += job.proof_bytes as usize;
                inline.push(job);
            }
            taken.push((job.id, message, *next));
            (*rest, position) = (&rest[1..], *next);
        }
        let (mut proofs, charge) = self.read_proofs(&inline).await?;
        let jobs = taken.into_iter().map(|(id, job, position)| proto::EndedJob {
            job: Some(job),
            proof: proofs.remove(&id).unwrap_or_default().into(),
            cursor: cursor(position),
        });
        Ok((WatchEndedJobsResponse { jobs: jobs.collect(), cursor: cursor(position) }, charge))
    }

    /// If there is no memory for the proofs, the caller gets none, and downloads them.
    async fn read_proofs(
        &self,
        jobs: &[&Job],
    ) -> Result<(HashMap<proofmill_jobs::JobId, Vec<u8>>, Option<Charge>), Failure> {
        let bytes: u64 = jobs.iter().map(|job| job.proof_bytes).sum();
        match self.charge_memory(PROOF_COPIES * bytes).await {
            Ok(charge) if bytes > 0 => Ok((self.jobs.small_proofs(jobs).await?, Some(charge))),
            _ => Ok(Default::default()),
        }
    }
}
