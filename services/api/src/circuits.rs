//! `CircuitService`, and the lookup of the circuit that a request names.

use futures_util::{StreamExt, TryStreamExt};
use proofmill_catalog::Circuit;
use proofmill_core::text::quoted;
use proofmill_jobs::{CircuitKey, RegisteredCircuit, is_hash, is_name};
use proofmill_proto::circuit_service_server::CircuitService;
use proofmill_proto::{
    self as proto, DeleteCircuitRequest, DownloadCircuitRequest, DownloadCircuitResponse,
    GetCircuitRequest, GetUploadRequest, ListCircuitsRequest, ListCircuitsResponse,
    RegisterCircuitRequest,
};
use tonic::{Code, Request, Streaming};

use crate::convert::page_size;
use crate::replies::{Replies, deadline, download_bytes};
use crate::{Call, Failure, Handlers, Reply};

const PIECE_BYTES: usize = 1 << 20;
/// The memory charged for a page of 1,000 circuits, held as rows, as messages and encoded.
const PAGE_BYTES: u64 = 2 << 20;

/// A function that reads and checks a whole uploaded file. The function may block.
pub type CircuitValidator =
    Box<dyn Fn(std::fs::File) -> proofmill_core::Result<CircuitInfo> + Send + Sync>;

/// The description of a valid circuit file.
pub struct CircuitInfo {
    /// The file's format.
    pub kind: String,
    /// The circuit's verifier hash, in hex.
    pub verifier_hash: String,
    /// A one-line description of the circuit, for a person to read.
    pub summary: String,
}

/// A circuit that has been looked up but not yet loaded.
#[derive(Clone)]
pub(crate) enum CircuitRef {
    BuiltIn(Circuit),
    Stored(CircuitKey),
}

/// A job's circuit, and the name under which the job is shown and billed.
#[derive(Clone)]
pub(crate) struct NamedCircuit {
    pub(crate) circuit: CircuitRef,
    pub(crate) name: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The lookup is for a verifier, so a removed circuit is acceptable.
    Verifying,
    AnythingElse,
}

impl Call {
    /// Looks up the circuit that a job names.
    pub(crate) async fn find(&self, reference: &str) -> Result<NamedCircuit, Failure> {
        if let Some(circuit) = self.built_in(reference).await? {
            return Ok(NamedCircuit {
                name: circuit.name().into(),
                circuit: CircuitRef::BuiltIn(circuit),
            });
        }
        let stored = self.find_stored(reference, Purpose::AnythingElse).await?;
        Ok(NamedCircuit {
            name: stored.name_or_id().into(),
            circuit: CircuitRef::Stored(stored.key),
        })
    }

    /// Finds the built-in circuit of this name, unless the tenant has a circuit of its own with that name.
    pub(crate) async fn built_in(&self, name: &str) -> Result<Option<Circuit>, Failure> {
        let Ok(circuit) = self.catalog.built_in(name) else { return Ok(None) };
        let is_taken = !self.catalog.is_reserved(name)
            && self.registered(name, Purpose::AnythingElse).await?.is_some();
        Ok((!is_taken).then_some(circuit))
    }

    pub(crate) async fn find_stored(
        &self,
        reference: &str,
        purpose: Purpose,
    ) -> Result<RegisteredCircuit, Failure> {
        if reference.is_empty() {
            return Err(Failure::invalid("circuit", "circuit is required"));
        }
        let unknown = || match is_hash(reference) {
            true => {
                let message = format!(
                    "the service has no circuit with the hash {reference}; give or register its file"
                );
                proofmill_core::Error::new(proofmill_core::Code::CircuitNotFound, message)
                    .in_field("circuit")
            }
            false => self.catalog.unknown_circuit(reference),
        };
        Ok(self.registered(reference, purpose).await?.ok_or_else(unknown)?)
    }

    /// Loads a circuit. Loading may read a file, so call this on a blocking thread.
    pub(crate) fn load(&self, found: &CircuitRef) -> proofmill_core::Result<Circuit> {
        match found {
            CircuitRef::BuiltIn(circuit) => Ok(circuit.clone()),
            CircuitRef::Stored(key) => self.catalog.load(key.as_u128(), self.circuits.opener(*key)),
        }
    }

    pub(crate) async fn registered(
        &self,
        reference: &str,
        purpose: Purpose,
    ) -> Result<Option<RegisteredCircuit>, Failure> {
        let found = self.circuits.find(self.tenant(), reference).await?;
        Ok(found.filter(|circuit| !circuit.removed || purpose == Purpose::Verifying))
    }

    async fn existing(
        &self,
        reference: &str,
        purpose: Purpose,
    ) -> Result<RegisteredCircuit, Failure> {
        self.registered(reference, purpose).await?.ok_or_else(|| not_found(reference))
    }
}

pub(crate) fn not_found(reference: &str) -> Failure {
    Failure::new(
        Code::NotFound,
        "CIRCUIT_NOT_FOUND",
        format!("no circuit is registered as {}", quoted(reference)),
    )
}

pub(crate) fn message(circuit: RegisteredCircuit) -> proto::Circuit {
    let RegisteredCircuit { id, name, kind, verifier_hash, bytes, summary, .. } = circuit;
    proto::Circuit {
        id,
        name: name.unwrap_or_default(),
        verifier_hash,
        kind,
        size_bytes: bytes,
        summary,
    }
}

impl Call {
    /// Returns the circuit's verifying key, or `None` if a verifier needs the circuit's file
    /// itself.
    async fn verifying_key(
        &self,
        reference: String,
        circuit: &RegisteredCircuit,
    ) -> Result<Option<Vec<u8>>, Failure> {
        if !Circuit::has_keys(&circuit.kind) {
            return Ok(None);
        }
        let (call, circuit) = (self.clone(), circuit.clone());
        let load = move || Ok(call.load_checked(&reference, &circuit)?.verifying_key());
        self.gathering.run(self, load).await
    }
}

#[tonic::async_trait]
impl CircuitService for Handlers {
    type DownloadCircuitStream = Replies<DownloadCircuitResponse>;

    async fn register_circuit(
        &self,
        request: Request<Streaming<RegisterCircuitRequest>>,
    ) -> Reply<proto::Circuit> {
        let (call, mut messages) = (Call::of(&request)?, request.into_inner());
        let first = messages.message().await?.unwrap_or_default();
        Ok(call.register(first, messages.map_ok(|message| message.data).boxed()).await?.into())
    }

    async fn get_upload(&self, request: Request<GetUploadRequest>) -> Reply<proto::Upload> {
        let (call, id) = (Call::of(&request)?, request.get_ref().id.to_lowercase());
        if !is_hash(&id) {
            return Err(Failure::invalid("id", "a file's id is 64 hex digits").into());
        }
        let upload = call.uploads.find(call.tenant(), &id).await.map_err(Failure::from)?;
        Ok(proto::Upload { received_bytes: upload.map_or(0, |upload| upload.received) }.into())
    }

    async fn get_circuit(&self, request: Request<GetCircuitRequest>) -> Reply<proto::Circuit> {
        Ok(message(
            Call::of(&request)?.existing(&request.get_ref().circuit, Purpose::AnythingElse).await?,
        )
        .into())
    }

    async fn list_circuits(
        &self,
        request: Request<ListCircuitsRequest>,
    ) -> Reply<ListCircuitsResponse> {
        let (size, after) =
            (page_size(request.get_ref().page_size)?, &request.get_ref().page_token);
        if !after.is_empty() && !is_name(after) && !is_hash(after) {
            return Err(Failure::invalid(
                "page_token",
                "page_token is not one that ListCircuits gave",
            )
            .into());
        }
        let call = Call::of(&request)?;
        call.reserve(PAGE_BYTES).await?;
        let mut found =
            call.circuits.list(call.tenant(), after, size + 1).await.map_err(Failure::from)?;
        let has_more = found.len() > size as usize;
        found.truncate(size as usize);
        let token = found
            .last()
            .filter(|_| has_more)
            .map(|last| last.name.as_ref().unwrap_or(&last.id).clone());
        let circuits = found.into_iter().map(message).collect();
        Ok(ListCircuitsResponse { circuits, next_page_token: token.unwrap_or_default() }.into())
    }

    async fn download_circuit(
        &self,
        request: Request<DownloadCircuitRequest>,
    ) -> Reply<Self::DownloadCircuitStream> {
        let call = Call::of(&request)?;
        let reference = request.get_ref().circuit.clone();
        let circuit = call.existing(&reference, Purpose::Verifying).await?;
        call.reserve(download_bytes(circuit.bytes)).await?;
        let replies = Replies::new(deadline(&request), async move |replies| {
            if let Some(key) = call.verifying_key(reference, &circuit).await? {
                for piece in key.chunks(PIECE_BYTES) {
                    replies.send(DownloadCircuitResponse { data: piece.to_vec().into() }).await;
                }
                return Ok(());
            }
            let mut sent = 0;
            while sent < circuit.bytes {
                let data =
                    call.circuits.read_chunk(circuit.key, sent).await.map_err(Failure::from)?;

                sent += data.len() as u64;
                replies.send(DownloadCircuitResponse { data: data.into() }).await;
            }
            Ok(())
        });
        Ok(replies.into())
    }

    async fn delete_circuit(&self, request: Request<DeleteCircuitRequest>) -> Reply<()> {
        let (call, reference) = (Call::of(&request)?, &request.get_ref().circuit);
        // Several files can have the same verifier hash, so remove every match.
        let mut next = Some(call.existing(reference, Purpose::AnythingElse).await?);
        while let Some(circuit) = next {
            call.circuits.remove(&circuit, reference).await.map_err(Failure::from)?;
            next = call.registered(reference, Purpose::AnythingElse).await?;
        }
        Ok(().into())
    }
}
