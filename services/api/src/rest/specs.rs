//! What to prove, as JSON. A request to verify spells its statement in the same way.

use std::collections::BTreeMap;

use proofmill_core::text::decode_hex;
use proofmill_proto::job_spec::Effort;
use proofmill_proto::{self as proto, JobSpec};
use serde::Deserialize;
use serde::de::Error as _;
use serde_json::value::RawValue;
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::{Call, Failure};

/// A string, or a whole number of any size.
pub(super) struct Scalar(String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        if json.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self(json.into()));
        }
        serde_json::from_str(json)
            .map(Self)
            .map_err(|_| D::Error::custom("invalid type, expected a string or a whole number"))
    }
}

impl ToSchema for Scalar {}

impl PartialSchema for Scalar {
    fn schema() -> RefOr<Schema> {
        let types = utoipa::openapi::schema::SchemaType::from_iter([Type::String, Type::Integer]);
        ObjectBuilder::new().schema_type(types).minimum(Some(0)).into()
    }
}

pub(super) fn params(given: Option<BTreeMap<String, Scalar>>) -> BTreeMap<String, String> {
    given.into_iter().flatten().map(|(key, Scalar(value))| (key, value)).collect()
}

fn from_hex(field: &str, digits: &str) -> Result<Vec<u8>, Failure> {
    let bytes = decode_hex(digits).map(|mut bytes| std::mem::take(&mut *bytes));
    bytes.map_err(|why| Failure::invalid(field, format!("\"{field}\" must be hex: {why}")))
}

pub(super) fn context(
    hex: Option<String>,
    text: Option<String>,
) -> Result<Option<Vec<u8>>, Failure> {
    match (hex, text) {
        (Some(_), Some(_)) => {
            Err(Failure::invalid("context", "give only one of \"context\" and \"context_text\""))
        }
        (Some(digits), None) => from_hex("context", &digits)
            .map(Some)
            .map_err(|failure| failure.with_hint("for text, use \"context_text\"")),
        (None, text) => Ok(text.map(String::into_bytes)),
    }
}

/// Decides which of a tenant's queued jobs start first.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Priority {
    Low,
    Normal,
    High,
}

/// The kind of device that proves a job.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Device {
    Auto,
    Cpu,
    Gpu,
}

/// What to prove. Give the secret as exactly one of `text`, `hex`, `input` and `witness_upload`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"circuit": "sha256", "system": "vole", "text": "my secret"})))]
pub(super) struct JobRequest {
    /// A built-in circuit's name, or a registered one's name, id or verifier hash.
    circuit: String,
    /// A hash's message, as text.
    text: Option<String>,
    /// A hash's message or a `.wtns` file, in hex.
    hex: Option<String>,
    /// The inputs of any other circuit, such as circom's `input.json`. Numbers of any size stay exact.
    #[schema(value_type = Option<Object>)]
    input: Option<Box<RawValue>>,
    /// The token of a `.wtns` file that was sent to `/v1/witness-upload`.
    witness_upload: Option<String>,
    /// The proof system. The default depends on the circuit.
    system: Option<String>,
    /// The circuit's parameters.
    params: Option<BTreeMap<String, Scalar>>,
    /// If given, the public values that the secret must produce.
    public: Option<Vec<String>>,
    /// Up to 1,024 bytes to bind into the proof, such as a nonce, in hex.
    context: Option<String>,
    /// The context as text, in place of `context`.
    context_text: Option<String>,
    /// The lowest security level to make.
    #[schema(format = Int64, maximum = 4294967295_u32)]
    security_bits: Option<u32>,
    /// The exact number of ZKBoo repetitions, in place of `security_bits`.
    #[schema(format = Int64, maximum = 4294967295_u32)]
    repetitions: Option<u32>,
    priority: Option<Priority>,
    device: Option<Device>,
    /// How long to keep the job after it ends, if that is shorter than the service's retention.
    #[schema(format = Int64, minimum = 1, maximum = 4294967295_u32)]
    retention_seconds: Option<u32>,
    /// A name for this request, so that a retry finds the first job.
    idempotency_key: Option<String>,
    /// Your own notes on the job, by which jobs can be listed: up to 16, of 1,024 bytes in all. They are not encrypted.
    labels: Option<BTreeMap<String, String>>,
}

pub(super) struct Spec {
    pub(super) message: JobSpec,
    /// Whether the witness came from `input`.
    pub(super) has_input: bool,
}

impl Call {
    pub(super) async fn check_takes_input(&self, circuit: &str) -> Result<(), Failure> {
        // Submitting reports an unknown circuit, unless the request is a retry.
        let found = match self.find(circuit).await {
            Err(failure) if failure.is_not_found() || circuit.is_empty() => return Ok(()),
            found => found?.circuit,
        };
        let call = self.clone();
        self.planning.run(self, move || Ok(call.load(&found)?.check_takes_json()?)).await
    }
}

impl JobRequest {
    pub(super) fn into_spec(self) -> Result<Spec, Failure> {
        let has_input = self.input.is_some();
        let witness_upload = self.witness_upload.unwrap_or_default();
        let witness = match (self.text, self.hex, self.input) {
            (None, None, None) if !witness_upload.is_empty() => Vec::new(),
            (Some(text), None, None) => text.into_bytes(),
            (None, Some(digits), None) => from_hex("hex", &digits)?,
            (None, None, Some(input)) if input.get().starts_with('{') => {
                Box::<str>::from(input).into_boxed_bytes().into()
            }
            (None, None, Some(_)) => {
                return Err(Failure::invalid("input", "\"input\" must be an object"));
            }
            _ => {
                return Err(Failure::invalid(
                    "witness",
                    "give exactly one of \"text\", \"hex\" and \"input\"",
                ));
            }
        };
        let effort = match (self.security_bits, self.repetitions) {
            (Some(_), Some(_)) => {
                let message = "give only one of \"security_bits\" and \"repetitions\"";
                return Err(Failure::invalid("repetitions", message));
            }
            (bits, count) => bits.map(Effort::SecurityBits).or(count.map(Effort::Repetitions)),
        };
        let priority = match self.priority {
            Some(Priority::Low) => proto::Priority::Low,
            Some(Priority::Normal) | None => proto::Priority::Normal,
            Some(Priority::High) => proto::Priority::High,
        };
        let device = match self.device {
            Some(Device::Auto) | None => proto::Device::Unspecified,
            Some(Device::Cpu) => proto::Device::Cpu,
            Some(Device::Gpu) => proto::Device::Gpu,
        };
        let message = JobSpec {
            circuit: self.circuit,
            witness,
            witness_upload,
            system: self.system.unwrap_or_default(),
            params: params(self.params),
            public_values: self.public.unwrap_or_default(),
            context: context(self.context, self.context_text)?.unwrap_or_default(),
            effort,
            priority: priority.into(),
            idempotency_key: self.idempotency_key.unwrap_or_default(),
            labels: self.labels.unwrap_or_default(),
            device: device.into(),
            retention: self
                .retention_seconds
                .map(|seconds| prost_types::Duration { seconds: seconds.into(), nanos: 0 }),
        };
        Ok(Spec { message, has_input })
    }
}
