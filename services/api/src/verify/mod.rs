//! `VerifyService`.

mod answer;
mod item;
mod memory;

use std::pin::pin;
use std::sync::Arc;

pub(crate) use answer::histogram;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt, stream};
use proofmill_proto::verify_result::Outcome;
use proofmill_proto::verify_service_server::VerifyService;
use proofmill_proto::{
    BatchVerifyRequest, BatchVerifyResponse, MAX_REPLY_BYTES, Reason, VerifyRequest,
    VerifyResponse, VerifyResult,
};
use prost::Message;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Status, Streaming};

use self::answer::{Answer, MAX_COMBINED, Step};
use self::item::{Item, NameCache};
pub(crate) use self::memory::VerifyingMemory;
use crate::gate::Charge;
use crate::replies::{Replies, deadline};
use crate::{Call, Failure, Handlers, Reply};

/// In a batch, each reason's message is cut to this length, so that the reply's size is known in
/// advance.
const BATCH_MESSAGE_BYTES: usize = 160;
/// The maximum number of pending proofs in a batch. Each pending proof holds its verifying key,
/// which the cache may already have evicted.
const MAX_PENDING: usize = 4 * MAX_COMBINED;
/// The maximum size of one result in a batch, not counting its statement.
const RESULT_OVERHEAD_BYTES: usize = BATCH_MESSAGE_BYTES + 56;

#[tonic::async_trait]
impl VerifyService for Handlers {
    type StreamVerifyStream = Replies<VerifyResult>;

    async fn verify(&self, request: Request<VerifyRequest>) -> Reply<VerifyResponse> {
        let call = Call::of(&request)?;
        let item = Item::look_up(&call, &NameCache::default(), request.into_inner()).await;
        let answer = call.finish(vec![call.clone().begin(item).await]).await.swap_remove(0)?;
        call.hold_statement(answer.encoded_len())?;
        Ok(answer.into())
    }

    async fn batch_verify(
        &self,
        request: Request<BatchVerifyRequest>,
    ) -> Reply<BatchVerifyResponse> {
        let call = Call::of(&request)?;
        let (requests, named) = (request.into_inner().requests, NameCache::default());
        call.check_batch("requests", requests.len())?;
        let (mut items, mut reply_bytes) = (Vec::with_capacity(requests.len()), 0);
        for request in requests {
            let item = Item::look_up(&call, &named, request).await;
            reply_bytes += RESULT_OVERHEAD_BYTES
                + item.as_ref().map_or(0, |item| item.statement_bytes(&call.catalog));
            if reply_bytes > MAX_REPLY_BYTES {
                let message = "the reply to this batch could exceed 4 MiB; use StreamVerify";
                return Err(Failure::limit("requests", message).into());
            }
            items.push(item);
        }
        let mut results = Vec::with_capacity(items.len());
        while !items.is_empty() {
            let lot: Vec<_> = items.drain(..items.len().min(MAX_PENDING)).collect();
            let steps = call.in_order(stream::iter(lot), Call::begin).collect().await;
            results.extend(call.finish(steps).await.into_iter().map(result).map(shortened));
        }
        Ok(BatchVerifyResponse { results }.into())
    }

    async fn stream_verify(
        &self,
        request: Request<Streaming<VerifyRequest>>,
    ) -> Reply<Self::StreamVerifyStream> {
        let (call, deadline) = (Call::of(&request)?, deadline(&request));
        Ok(call.verify_stream(request.into_inner().boxed(), deadline).into())
    }
}

impl Call {
    /// Answers each request, in order.
    pub(crate) fn verify_stream(
        self,
        requests: BoxStream<'static, Result<VerifyRequest, Status>>,
        deadline: Option<Instant>,
    ) -> Replies<VerifyResult> {
        let (call, named) = (self, Arc::new(NameCache::default()));
        Replies::new(deadline, async move |replies| {
            // The requests that came before a broken message are still answered.
            let mut broken = None;
            let requests = requests.scan((), |(), request| {
                std::future::ready(request.map_err(|status| broken = Some(status)).ok())
            });
            // The gate charges a stream for its largest message. Waiting here for room to hold more
            // than one slows the sender down.
            let holder = call.clone();
            let requests = requests
                .then(move |request: VerifyRequest| {
                    let (call, bytes) = (holder.clone(), request.encoded_len() as u64);
                    async move { (call.charge_memory(bytes).await, request) }
                })
                .boxed();
            let begin = move |call: Call, (charge, request): (Result<Charge, Failure>, _)| {
                let named = named.clone();
                async move {
                    let item = async {
                        let charge = Some(charge?);
                        Ok(Item { charge, ..Item::look_up(&call, &named, request).await? })
                    };
                    call.clone().begin(item.await).await
                }
            };
            // The proofs that arrive while one group is being checked form the next group. So no
            // answer waits for a request that may never come.
            let (gather, mut gathered) = mpsc::channel(MAX_COMBINED);
            let gathering = async {
                let (gather, mut steps) = (gather, pin!(call.in_order(requests, begin)));
                while let Some(step) = steps.next().await {
                    gather.send(step).await.ok();
                }
            };
            let answering = async {
                let mut lot = Vec::new();
                while gathered.recv_many(&mut lot, MAX_COMBINED).await > 0 {
                    for answer in call.finish(std::mem::take(&mut lot)).await {
                        replies.send(result(answer)).await;
                    }
                }
            };
            tokio::join!(gathering, answering);
            broken.map_or(Ok(()), Err)
        })
    }

    /// Starts enough items at once to keep every core busy, and yields their steps in order.
    fn in_order<T, F>(
        &self,
        items: impl Stream<Item = T>,
        begin: impl Fn(Self, T) -> F,
    ) -> impl Stream<Item = Step>
    where
        F: Future<Output = Step> + Send + 'static,
    {
        let tasks =
            items.map(move |item| AbortOnDropHandle::new(tokio::spawn(begin(self.clone(), item))));
        tasks
            .buffered(2 * self.verifying.count)
            .map(|joined| joined.unwrap_or_else(|why| Failure::from(why).into()))
    }
}

fn result(answer: Answer) -> VerifyResult {
    VerifyResult {
        outcome: Some(answer.map_or_else(|why| Outcome::Error(why.into()), Outcome::Response)),
    }
}

fn shortened(mut result: VerifyResult) -> VerifyResult {
    if let Some(
        Outcome::Error(reason) | Outcome::Response(VerifyResponse { reason: Some(reason), .. }),
    ) = &mut result.outcome
    {
        let Reason { message, .. } = reason;
        message.truncate(message.floor_char_boundary(BATCH_MESSAGE_BYTES));
    }
    result
}
