//! Reads a request's path, query and JSON body. No error repeats a value of the body, which may be a secret.

use std::fmt;
use std::marker::PhantomData;

use axum::body::Body;
use axum::extract::FromRequestParts;
use bytes::Bytes;
use http::request::Parts;
use proofmill_core::text::quoted;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use tonic::{Code, Status};

use super::problem::{Problem, malformed};
use crate::{Call, Failure};

/// A body of up to this size is parsed sooner than it could be handed to another thread.
const SMALL_BODY_BYTES: usize = 16 << 10;
const MAX_MESSAGE_BYTES: usize = 400;

impl<S: Sync> FromRequestParts<S> for Call {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self::in_extensions(&parts.extensions)?)
    }
}

/// One of axum's extractors, whose refusal becomes a [`Problem`].
pub(super) struct Checked<T>(pub(super) T);

impl<S: Sync, T: FromRequestParts<S, Rejection: fmt::Display>> FromRequestParts<S> for Checked<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let refuse = |why: T::Rejection| malformed(one_line(&why.to_string())).into();
        T::from_request_parts(parts, state).await.map(Self).map_err(refuse)
    }
}

/// A struct that must be written as a JSON object. serde would also take a list of its fields' values.
pub(super) struct Object<T>(pub(super) T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OnlyObjects<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for OnlyObjects<T> {
            type Value = T;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(fields))
            }
        }
        deserializer.deserialize_map(OnlyObjects(PhantomData)).map(Self)
    }
}

impl Call {
    /// Reads a JSON object, and converts it. The gate has charged for the body's memory as the body arrived.
    pub(super) async fn read<J: DeserializeOwned + 'static, T: Send + 'static>(
        &self,
        body: Body,
        convert: fn(J) -> Result<T, Failure>,
    ) -> Result<T, Status> {
        let json = axum::body::to_bytes(body, usize::MAX).await.map_err(status_of)?;
        Ok(self.parse(json, convert).await?)
    }

    pub(super) async fn parse<J: DeserializeOwned + 'static, T: Send + 'static>(
        &self,
        json: Bytes,
        convert: fn(J) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let is_small = json.len() <= SMALL_BODY_BYTES;
        let work = move || convert(parse(json)?);
        if is_small { work() } else { self.planning.run(self, work).await }
    }
}

/// Finds the gate's own error, if that is why a body could not be read.
pub(super) fn status_of(error: impl std::error::Error + Send + Sync + 'static) -> Status {
    Status::from_error(error.into())
}

fn parse<J: DeserializeOwned>(json: Bytes) -> Result<J, Failure> {
    // The gate's count of a body's items is right only for UTF-8.
    let text = std::str::from_utf8(&json).map_err(|why| {
        malformed(format!("the body is not UTF-8, from byte {} on", why.valid_up_to()))
    })?;
    let mut reader = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let Object(value) = serde_path_to_error::deserialize(&mut reader).map_err(without_values)?;
    reader.end().map(|()| value).map_err(not_json)
}

fn not_json(error: serde_json::Error) -> Failure {
    malformed(format!("the body is not JSON: {error}"))
}

fn without_values(error: serde_path_to_error::Error<serde_json::Error>) -> Failure {
    let (field, error) = (one_line(&error.path().to_string()), error.into_inner());
    if !error.is_data() {
        return not_json(error);
    }
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&message[..], |(message, _)| message);
    let wanted = message.rsplit_once(", expected ").map(|(_, wanted)| match wanted {
        "u32" => "a whole number from 0 to 4294967295",
        "a sequence" => "a list",
        "a map" => "an object",
        other => other,
    });
    match (wanted.filter(|_| !message.starts_with("unknown field")), &field[..]) {
        (Some(wanted), ".") => malformed(format!("the body must be {wanted}")),
        (Some(wanted), _) => {
            Failure::invalid(&field, format!("{} must be {wanted}", quoted(&field)))
        }
        (None, ".") => Failure::new(
            Code::InvalidArgument,
            proofmill_core::Code::InvalidField.as_str(),
            one_line(message),
        ),
        (None, _) => Failure::invalid(&field, one_line(message)),
    }
}

/// Bounds a library's message, which can quote a name that the caller chose.
fn one_line(message: &str) -> String {
    message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].replace(char::is_control, "\u{fffd}")
}
