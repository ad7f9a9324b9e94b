//! `VerifyService`.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use prometheus::{HistogramVec, Registry, histogram_opts};
use proofmill_catalog::{Circuit, Claim, Expected, SYSTEMS, System, Verdict};
use proofmill_core::{Control, ProofFile, Statement};
use proofmill_jobs::{Job, register, seconds_buckets};
use proofmill_proto::verify_request::Source;
use proofmill_proto::verify_result::Outcome;
use proofmill_proto::verify_service_server::VerifyService;
use proofmill_proto::{
    BatchVerifyRequest, BatchVerifyResponse, MAX_REPLY_BYTES, Reason, VerifyRequest,
    VerifyResponse, VerifyResult,
};
use prost::Message;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response, Status, Streaming};

use crate::circuits::{Found, Purpose};
use crate::convert::given;
use crate::replies::{Replies, deadline};
use crate::{Failure, Service, statement_message};

/// In a batch a reason's text is cut to this, so that the reply's size is known beforehand.
const BATCH_MESSAGE_BYTES: usize = 160;
/// The most that a result in a batch has beside its statement.
const RESULT_OVERHEAD_BYTES: usize = BATCH_MESSAGE_BYTES + 56;
/// The label for a proof whose system cannot be read, or is not one of ours.
const UNKNOWN_SYSTEM: &str = "unknown";

pub(crate) fn histogram(registry: &Registry) -> HistogramVec {
    let options =
        histogram_opts!("proofmill_verify_seconds", "Time to verify a proof.", seconds_buckets());
    let histogram = register(registry, HistogramVec::new(options, &["system", "result"]));
    histogram.with_label_values(&[UNKNOWN_SYSTEM, "invalid"]);
    for system in SYSTEMS {
        for result in ["valid", "invalid"] {
            histogram.with_label_values(&[system.name, result]);
        }
    }
    histogram
}

/// A request whose circuit and job have been looked up.
struct Item {
    proof: Proof,
    circuit: Option<Found>,
    /// Without its circuit.
    expected: Expected,
}

enum Proof {
    Given(Bytes),
    Stored(Box<Job>),
}

impl Proof {
    fn statement(&self) -> Option<Statement> {
        match self {
            Self::Given(file) => ProofFile::parse(file).map(|proof| proof.statement).ok(),
            Self::Stored(job) => Statement::decode(&job.statement).ok(),
        }
    }
}

impl Item {
    fn statement_bytes(&self) -> usize {
        self.proof
            .statement()
            .map_or(0, |statement| statement_message(statement, u32::MAX, true).encoded_len())
    }
}

/// Stops a verifier whose caller has gone.
struct CancelOnDrop(Arc<Control>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

#[tonic::async_trait]
impl VerifyService for Service {
    type StreamVerifyStream = Replies<VerifyResult>;

    async fn verify(
        &self,
        request: Request<VerifyRequest>,
    ) -> Result<Response<VerifyResponse>, Status> {
        Ok(self.answer(self.look_up(request.into_inner()).await?).await?.into())
    }

    async fn batch_verify(
        &self,
        request: Request<BatchVerifyRequest>,
    ) -> Result<Response<BatchVerifyResponse>, Status> {
        let requests = request.into_inner().requests;
        self.check_batch("requests", requests.len())?;
        let (mut items, mut reply_bytes) = (Vec::with_capacity(requests.len()), 0);
        for request in requests {
            let item = self.look_up(request).await;
            reply_bytes += RESULT_OVERHEAD_BYTES + item.as_ref().map_or(0, Item::statement_bytes);
            if reply_bytes > MAX_REPLY_BYTES {
                let message = "the reply to this batch could pass 4 MiB; use StreamVerify";
                return Err(Failure::limit("requests", message).into());
            }
            items.push(item);
        }
        let results =
            self.in_order(stream::iter(items), async |api: Service, item| api.answer(item?).await);
        let results = results.map(|outcome| shortened(result(outcome))).collect().await;
        Ok(BatchVerifyResponse { results }.into())
    }

    async fn stream_verify(
        &self,
        request: Request<Streaming<VerifyRequest>>,
    ) -> Result<Response<Self::StreamVerifyStream>, Status> {
        let api = self.clone();
        let replies = Replies::new(deadline(&request), async move |replies| {
            // What came before a broken message is still answered.
            let mut broken = None;
            let requests = request.into_inner().scan((), |(), request| {
                std::future::ready(request.map_err(|status| broken = Some(status)).ok())
            });
            {
                let check =
                    async |api: Service, request| api.answer(api.look_up(request).await?).await;
                let mut results = pin!(api.in_order(requests, check));
                while let Some(outcome) = results.next().await {
                    replies.send(result(outcome)).await;
                }
            }
            broken.map_or(Ok(()), Err)
        });
        Ok(replies.into())
    }
}

impl Service {
    /// Checks enough items at once to keep every core busy.
    fn in_order<T, F>(
        &self,
        items: impl Stream<Item = T>,
        check: impl Fn(Self, T) -> F,
    ) -> impl Stream<Item = Result<VerifyResponse, Failure>>
    where
        F: Future<Output = Result<VerifyResponse, Failure>> + Send + 'static,
    {
        let tasks =
            items.map(move |item| AbortOnDropHandle::new(tokio::spawn(check(self.clone(), item))));
        tasks.buffered(2 * self.verifying.count).map(|joined| joined?)
    }

    async fn look_up(&self, request: VerifyRequest) -> Result<Item, Failure> {
        let statement = request.statement.unwrap_or_default();
        let proof = match request.source {
            Some(Source::Proof(file)) => Proof::Given(file),
            Some(Source::JobId(id)) => Proof::Stored(self.proved_job("job_id", &id).await?.into()),
            None => return Err(Failure::invalid("proof", "give a proof or a job id")),
        };
        let claimed_file = || {
            let claimed = request.any_statement.then(|| proof.statement())??;
            Circuit::is_from_a_file(&claimed.circuit).then(|| hex::encode(claimed.verifier_hash))
        };
        // A statement as the API gives it back names a file by its verifier hash alone.
        let reference = match Circuit::is_from_a_file(&statement.circuit) {
            true => given(statement.verifier_hash.clone()).or(Some(statement.circuit)),
            false => given(statement.circuit).or_else(claimed_file),
        };
        let circuit = match reference {
            Some(reference) => Some(
                self.find(&reference, Purpose::Verifying)
                    .await
                    .map_err(|f| f.within("statement"))?,
            ),
            None => None,
        };
        let expected = Expected {
            circuit: None,
            system: given(statement.system),
            params: statement.params,
            public: statement.public_values,
            context: statement.context,
            verifier_hash: given(statement.verifier_hash),
            any_statement: request.any_statement,
            min_security_bits: request.min_security_bits,
        };
        Ok(Item { proof, circuit, expected })
    }

    async fn answer(&self, item: Item) -> Result<VerifyResponse, Failure> {
        let file = match item.proof {
            Proof::Given(file) => file,
            Proof::Stored(job) => self.jobs.read_proof(&job).await?.into(),
        };
        let threads = Control::threads_for(file.len() as u64, self.verifying.count);
        let guard = CancelOnDrop(Arc::new(Control::with_threads(threads)));
        let (api, control) = (self.clone(), guard.0.clone());
        let verify = move || {
            let circuit = item.circuit.map(|found| api.load(&found)).transpose()?;
            let (started, expected) = (Instant::now(), Expected { circuit, ..item.expected });
            let verdict = api.catalog.verify(&file, &expected, &control).map_err(in_statement)?;
            let system =
                verdict.claim.as_ref().and_then(|c| System::named(&c.statement.system).ok());
            let result = if verdict.reason.is_none() { "valid" } else { "invalid" };
            let labels = [system.map_or(UNKNOWN_SYSTEM, |system| system.name), result];
            api.verify_seconds.with_label_values(&labels).observe(started.elapsed().as_secs_f64());
            Ok(response(verdict))
        };
        self.verifying.run(verify).await
    }
}

fn in_statement(mut error: proofmill_core::Error) -> Failure {
    if error.field.take_if(|field| ["repetitions", "witness"].contains(field)).is_some() {
        return error.in_field("proof").into();
    }
    Failure::from(error).within("statement")
}

fn response(Verdict { claim, reason }: Verdict) -> VerifyResponse {
    VerifyResponse {
        valid: reason.is_none(),
        reason: reason.map(|reason| Failure::from(reason).into()),
        statement: claim.map(|Claim { statement, level }| {
            let (bits, trusted) = level.map_or((0, false), |l| (l.security_bits, l.trusted_setup));
            statement_message(statement, bits, trusted)
        }),
    }
}

fn result(outcome: Result<VerifyResponse, Failure>) -> VerifyResult {
    VerifyResult {
        outcome: Some(outcome.map_or_else(|why| Outcome::Error(why.into()), Outcome::Response)),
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
