//! The calls on many jobs at once, which a [`JobSelection`] names.

use proofmill_jobs::Selection;
use proofmill_proto::{BatchGetJobsResponse, JobSelection, MAX_REPLY_BYTES};
use prost::Message;

use crate::convert::{filter, job_id};
use crate::replies::{FRAMING_BYTES, Sender};
use crate::{Call, Failure};

impl Call {
    pub(crate) fn selection(&self, jobs: Option<JobSelection>) -> Result<Selection, Failure> {
        match jobs.unwrap_or_default() {
            JobSelection { ids, filter: None } if !ids.is_empty() => {
                self.check_batch("jobs.ids", ids.len())?;
                let parse =
                    |(index, id): (usize, &String)| job_id(&format!("jobs.ids[{index}]"), id);
                Ok(Selection::of_ids(ids.iter().enumerate().map(parse).collect::<Result<_, _>>()?))
            }
            JobSelection { ids, filter: Some(wanted) } if ids.is_empty() => {
                let wanted = filter(wanted).map_err(|failure| failure.within("jobs.filter"))?;
                Ok(Selection::of_filter(wanted, None))
            }
            _ => Err(Failure::invalid("jobs", "give either ids or a filter")),
        }
    }

    pub(crate) async fn send_selection(
        &self,
        mut selection: Selection,
        replies: &Sender<BatchGetJobsResponse>,
    ) -> Result<(), Failure> {
        while let Some(page) = self.jobs.next_page(self.scope(), &mut selection).await? {
            self.hold_statement(page.iter().map(|job| job.statement.len()).sum())?;
            let (mut reply, mut bytes) = (BatchGetJobsResponse::default(), 0);
            for job in page.iter().map(|job| self.job_message(job)) {
                let job_bytes = job.encoded_len() + FRAMING_BYTES;
                if bytes + job_bytes > MAX_REPLY_BYTES {
                    replies.send(std::mem::take(&mut reply)).await;
                    bytes = 0;
                }
                bytes += job_bytes;
                reply.jobs.push(job);
            }
            if !reply.jobs.is_empty() {
                replies.send(reply).await;
            }
        }
        Ok(())
    }
}
