//! The routes that check proofs.

use std::collections::BTreeMap;
use std::future::ready;

use axum::body::Body;
use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use futures_util::{StreamExt, TryStreamExt, stream};
use proofmill_core::text::quoted;
use proofmill_proto::verify_request::Source;
use proofmill_proto::verify_result::Outcome;
use proofmill_proto::verify_service_server::VerifyService;
use proofmill_proto::{self as proto, ExpectedStatement};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};
use tokio_util::io::StreamReader;
use tonic::Status;
use utoipa::ToSchema;

use super::Reply;
use super::problem::malformed;
use super::reading::{Object, status_of};
use super::specs::{Scalar, context, params};
use super::writing::lines;
use crate::json::{Statement, is_only_printed};
use crate::{Call, Failure, Handlers};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A proof, and the statement that it must show. An omitted part of the statement means its default.
///
/// The other fields of a job are ignored, so a job's JSON can serve as the statement. Any further field is refused,
/// because it may be a misspelt part of the statement.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({
    "circuit": "sha256",
    "public": ["ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"],
    "proof": "iVBNSUxMDQo=",
})))]
struct Claim {
    /// A proof file in base64, or the object in snarkjs's `proof.json`.
    #[schema(schema_with = string_or_object)]
    proof: Option<Box<RawValue>>,
    /// The id of a job that has succeeded, in place of `proof`.
    job_id: Option<String>,
    /// A built-in circuit's name, or a registered one's name, id or verifier hash.
    circuit: Option<String>,
    /// If given, the circuit must also have this verifier hash.
    verifier_hash: Option<String>,
    /// The proof system.
    system: Option<String>,
    /// The circuit's parameters.
    params: Option<BTreeMap<String, Scalar>>,
    /// The public values.
    public: Option<Vec<String>>,
    /// snarkjs's name for `public`.
    #[serde(rename = "publicSignals")]
    public_signals: Option<Vec<String>>,
    /// The context, in hex.
    context: Option<String>,
    /// The context as text, in place of `context`.
    context_text: Option<String>,
    /// The lowest security level to accept. The default is 128 for `zkboo` and `vole`, and 100 for the others.
    #[schema(format = Int64, maximum = 4294967295_u32)]
    min_security_bits: Option<u32>,
    /// Lets the proof choose whatever is omitted. Then read the statement in the answer.
    any_statement: Option<bool>,
    #[serde(flatten)]
    #[schema(ignore, value_type = Object)]
    others: BTreeMap<String, IgnoredAny>,
}

fn string_or_object() -> utoipa::openapi::Object {
    use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};
    let types = SchemaType::from_iter([Type::String, Type::Object, Type::Null]);
    let description = "A proof file in base64, or the object in snarkjs's `proof.json`.";
    ObjectBuilder::new().schema_type(types).description(Some(description)).build()
}

fn source(proof: &RawValue) -> Result<Source, Failure> {
    if proof.get().starts_with('{') {
        let proof_json = proof.get().into();
        return Ok(Source::Snarkjs(proto::SnarkjsProof { proof_json, public_json: None }));
    }
    let invalid = || Failure::invalid("proof", "\"proof\" must be base64, or snarkjs's object");
    let mut text = serde_json::from_str::<String>(proof.get()).map_err(|_| invalid())?.into_bytes();
    text.retain(|byte| !byte.is_ascii_whitespace());
    Ok(Source::Proof(BASE64.decode(text).map_err(|_| invalid())?.into()))
}

impl Claim {
    fn into_message(self) -> Result<proto::VerifyRequest, Failure> {
        if let Some(field) = self.others.keys().find(|field| !is_only_printed(field)) {
            let message = format!("a request to verify has no field {}", quoted(field));
            return Err(Failure::invalid(quoted(field).trim_matches('"'), message));
        }
        // A printed statement has both fields. Alone, the first is meant as a demand.
        if self.others.contains_key("security_bits") && !self.others.contains_key("trusted_setup") {
            return Err(Failure::invalid(
                "security_bits",
                "to demand a level, give \"min_security_bits\"",
            ));
        }
        let source = match (self.proof, self.job_id) {
            (Some(proof), None) => source(&proof)?,
            (None, Some(id)) => Source::JobId(id),
            _ => {
                return Err(Failure::invalid(
                    "proof",
                    "give exactly one of \"proof\" and \"job_id\"",
                ));
            }
        };
        if self.public.is_some() && self.public_signals.is_some() {
            return Err(Failure::invalid(
                "public",
                "give only one of \"public\" and \"publicSignals\"",
            ));
        }
        let statement = ExpectedStatement {
            circuit: self.circuit.unwrap_or_default(),
            public_values: self.public.or(self.public_signals).unwrap_or_default(),
            system: self.system.unwrap_or_default(),
            params: params(self.params),
            context: context(self.context, self.context_text)?,
            verifier_hash: self.verifier_hash.unwrap_or_default(),
        };
        Ok(proto::VerifyRequest {
            source: Some(source),
            statement: Some(statement),
            any_statement: self.any_statement.unwrap_or_default(),
            min_security_bits: self.min_security_bits,
        })
    }
}

/// The answer for one proof, with the statement that the proof gives.
#[derive(Serialize, ToSchema)]
struct Verdict {
    /// Whether the proof shows the statement, at the level asked for.
    valid: bool,
    /// False if an item of a batch or a stream could not be checked, such as for an unknown circuit.
    checked: bool,
    /// Why the proof is not valid, for people to read.
    #[schema(required)]
    reason: Option<String>,
    /// Why the proof is not valid, as a stable code.
    #[schema(required)]
    reason_code: Option<String>,
    #[serde(flatten)]
    statement: Statement,
}

impl From<proto::VerifyResponse> for Verdict {
    fn from(proto::VerifyResponse { valid, reason, statement }: proto::VerifyResponse) -> Self {
        let (reason_code, reason) = reason.map(|reason| (reason.code, reason.message)).unzip();
        Self { valid, checked: true, reason, reason_code, statement: statement.into() }
    }
}

impl From<proto::VerifyResult> for Verdict {
    fn from(result: proto::VerifyResult) -> Self {
        let reason = match result.outcome {
            Some(Outcome::Response(response)) => return response.into(),
            Some(Outcome::Error(reason)) => Some(reason),
            None => None,
        };
        Self {
            checked: false,
            ..proto::VerifyResponse { valid: false, reason, statement: None }.into()
        }
    }
}

/// Checks one proof. A false proof is an answer, not an error.
#[utoipa::path(
    post,
    path = "/v1/verify",
    operation_id = "Verify",
    request_body = Claim,
    responses((status = 200, description = "The answer, also when `valid` is false.", body = Verdict))
)]
pub(super) async fn one(call: Call, body: Body) -> Reply {
    let request = call.read(body, Claim::into_message).await?;
    call.reply(Verdict::from(Handlers.verify(call.request(request)).await?.into_inner())).await
}

/// The proofs to check: by default, up to 10,000.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Claims {
    #[schema(value_type = Vec<Claim>)]
    requests: Vec<Object<Claim>>,
}

impl Claims {
    fn into_message(self) -> Result<proto::BatchVerifyRequest, Failure> {
        let requests = self.requests.into_iter().enumerate().map(|(index, Object(claim))| {
            claim.into_message().map_err(|failure| failure.in_item("requests", index))
        });
        Ok(proto::BatchVerifyRequest { requests: requests.collect::<Result<_, _>>()? })
    }
}

/// One answer for each request, in order.
#[derive(Serialize, ToSchema)]
struct Verdicts {
    results: Vec<Verdict>,
}

/// Checks many proofs on all cores.
#[utoipa::path(
    post,
    path = "/v1/batch/verify",
    operation_id = "BatchVerify",
    request_body = Claims,
    responses((status = 200, description = "The answers.", body = Verdicts))
)]
pub(super) async fn batch(call: Call, body: Body) -> Reply {
    let request = call.read(body, Claims::into_message).await?;
    let results = Handlers.batch_verify(call.request(request)).await?.into_inner().results;
    call.reply(Verdicts { results: results.into_iter().map(Verdict::from).collect() }).await
}

/// Checks any number of proofs, and answers each in order.
///
/// Each line of the body is what `/v1/verify` takes, and each line of the reply is its answer. Read the reply while you
/// send. A line that cannot be read ends the stream, whose last line is then an object with a `problem`.
#[utoipa::path(
    post,
    path = "/v1/stream/verify",
    operation_id = "StreamVerify",
    request_body(content = Claim, content_type = "application/x-ndjson"),
    responses((status = 200, description = "One answer on each line.", content_type = "application/x-ndjson"))
)]
pub(super) async fn stream(call: Call, body: Body) -> Reply {
    let reader = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
    let parser = call.clone();
    let mut requests = FramedRead::new(reader, AnyDelimiterCodec::new(b"\n".into(), Vec::new()))
        .map_err(|error| match error {
            AnyDelimiterCodecError::Io(error) => {
                error.downcast::<axum::Error>().map_or_else(Status::from, status_of)
            }
            error => status_of(error),
        })
        .try_filter(|line| ready(!line.trim_ascii().is_empty()))
        .and_then(move |line| {
            let call = parser.clone();
            async move { Ok(call.parse(line, Claim::into_message).await?) }
        })
        .boxed();
    // A client that waits for `100 Continue` sends nothing if the reply starts before the body is read.
    let first = requests.try_next().await?.ok_or_else(|| malformed("the body has no line"))?;
    let requests = stream::iter([Ok(first)]).chain(requests).boxed();
    Ok(lines(call.verify_stream(requests, None).map_ok(Verdict::from)))
}
