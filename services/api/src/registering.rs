//! `RegisterCircuit`: receives a file, checks all of it, and stores it.

use std::io::{Seek, SeekFrom};

use bytes::{Bytes, BytesMut};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use proofmill_core::text::quoted;
use proofmill_jobs::{CircuitKey, Error, PART_BYTES, RegisteredCircuit, Upload, is_hash, is_name};
use proofmill_proto::{self as proto, RegisterCircuitRequest};
use tokio::fs::File;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use tonic::{Code, Status};

use crate::circuits::{CircuitInfo, Purpose, message, not_found};
use crate::convert::given;
use crate::{Call, Failure};

pub(crate) type Pieces = BoxStream<'static, Result<Bytes, Status>>;

/// A whole file, in an unnamed temporary file.
struct Received {
    file: File,
    hash: String,
    bytes: u64,
}

fn spool_failed(why: std::io::Error) -> Failure {
    Failure::internal(format!("cannot keep the upload in the temporary folder: {why}"))
}

fn new_spool() -> Result<File, Failure> {
    tempfile::tempfile().map(File::from_std).map_err(spool_failed)
}

fn wrong_id() -> Failure {
    Failure::invalid("id", "the uploaded file does not have the id that was given")
}

fn wrong_size(received: u64, announced: u64) -> Failure {
    Failure::invalid(
        "size_bytes",
        format!("size_bytes is {announced}, but the upload has reached {received}"),
    )
}

impl Call {
    /// Registers the file that starts in the first message and continues in `rest`.
    pub(crate) async fn register(
        self,
        first: RegisterCircuitRequest,
        rest: Pieces,
    ) -> Result<proto::Circuit, Status> {
        let RegisterCircuitRequest { name, replace, id, data, size_bytes, offset } = first;
        self.check_name(&name).await?;
        let (id, pieces) = (id.to_lowercase(), stream::iter([Ok(data)]).chain(rest).boxed());
        if size_bytes > 0 && !is_hash(&id) {
            return Err(Failure::invalid(
                "id",
                "with size_bytes, give the file's id: 64 hex digits",
            )
            .into());
        }
        self.limits.check_circuit_size(size_bytes)?;
        // A file that the service has is sent only to repair it, and that starts from the beginning.
        if size_bytes > PART_BYTES && (offset > 0 || self.known(&id).await?.is_none()) {
            let upload = self.open_upload(&id, size_bytes, offset).await?;
            let received = self.receive_and_store(&upload, offset, pieces).await?;
            let circuit = RegisteredCircuit {
                name: given(name),
                ..self.check_upload(&upload, received, &id).await?
            };
            let registered = self
                .circuits
                .register_upload((self.tenant(), self.quota()), &upload, circuit, replace)
                .await;
            return Ok(message(registered.map_err(Failure::from)?));
        }
        if offset > 0 {
            return Err(Failure::invalid(
                "offset",
                "only a size_bytes of over 16 MiB allows an offset",
            )
            .into());
        }

        let received = self.receive(pieces).await?;
        if size_bytes > 0 && received.bytes != size_bytes {
            return Err(wrong_size(received.bytes, size_bytes).into());
        }
        let (circuit, file) = self.find_or_check(received, given(id), !name.is_empty()).await?;
        let circuit = RegisteredCircuit { name: given(name), ..circuit };
        // Register in a separate task, so that a caller who disconnects leaves no partial file
        // behind.
        let register = async move {
            self.circuits.register(self.tenant(), self.quota(), circuit, replace, file).await
        };
        let registered = tokio::spawn(register).await.map_err(Failure::from)?;
        Ok(message(registered.map_err(Failure::from)?))
    }

    async fn check_name(&self, name: &str) -> Result<(), Failure> {
        if self.catalog.is_reserved(name) || self.built_in(name).await?.is_some() {
            return Err(Failure::invalid(
                "name",
                format!("{name} is reserved for a built-in circuit"),
            ));
        }
        if !name.is_empty() && !is_name(name) {
            let message =
                format!("{} cannot be a name: use up to 64 letters, digits, - and _", quoted(name));
            return Err(Failure::invalid("name", message));
        }
        Ok(())
    }

    async fn known(&self, id: &str) -> Result<Option<RegisteredCircuit>, Failure> {
        Ok(self.registered(id, Purpose::Verifying).await?.filter(|known| known.id == id))
    }

    async fn receive(&self, mut pieces: Pieces) -> Result<Received, Status> {
        let (mut file, mut hasher) = (new_spool()?, blake3::Hasher::new());
        let mut charge = self.gate.uploads.open(self.tenant());
        while let Some(data) = pieces.try_next().await? {
            self.limits.check_circuit_size(hasher.count() + data.len() as u64)?;
            charge.raise_to(hasher.update(&data).count())?;
            file.write_all(&data).await.map_err(spool_failed)?;
        }
        file.flush().await.map_err(spool_failed)?;
        self.pass().charges.lock().push(charge);
        Ok(Received { file, hash: hasher.finalize().to_hex().to_string(), bytes: hasher.count() })
    }

    /// Returns the circuit, with its file if the service lacks that. An empty file only asks for the circuit of `id`.
    async fn find_or_check(
        &self,
        Received { file, hash, bytes }: Received,
        id: Option<String>,
        has_a_name: bool,
    ) -> Result<(RegisteredCircuit, Option<File>), Failure> {
        let id = id.unwrap_or_else(|| hash.clone());
        if bytes > 0 && id != hash {
            return Err(wrong_id());
        }
        match self.known(&id).await? {
            Some(known) if id == hash => {
                Ok(self.circuits.repair(&known, file).await.map(|()| (known, None))?)
            }
            // Reading a whole key would slow down each job that merely names its file, and such a job gives no name.
            Some(known) if has_a_name && self.circuits.is_damaged(&known).await? => {
                let message = format!(
                    "the stored copy of the circuit {id} is damaged; upload the file again"
                );
                Err(Failure::new(Code::NotFound, "CIRCUIT_NOT_FOUND", message))
            }
            Some(known) => Ok((known, None)),
            None if id != hash => Err(not_found(&id)),
            None => self.check(file, id, bytes).await.map(|(circuit, file)| (circuit, Some(file))),
        }
    }

    /// Validates a whole upload, and rewinds its file to the start.
    async fn check(
        &self,
        file: File,
        id: String,
        bytes: u64,
    ) -> Result<(RegisteredCircuit, File), Failure> {
        let (mut file, call) = (file.into_std().await, self.clone());
        let check = move || {
            let CircuitInfo { kind, verifier_hash, summary } =
                (call.circuit_validator)(file.try_clone().map_err(spool_failed)?)
                    .map_err(|error| error.in_field("data"))?;
            file.rewind().map_err(spool_failed)?;
            let key = CircuitKey::now_v7();
            let registered = RegisteredCircuit {
                key,
                id,
                name: None,
                kind,
                verifier_hash,
                bytes,
                summary,
                removed: false,
            };
            Ok((registered, File::from_std(file)))
        };
        self.registering.run(self, check).await
    }

    async fn open_upload(&self, id: &str, bytes: u64, offset: u64) -> Result<Upload, Failure> {
        if offset > bytes || !(offset.is_multiple_of(PART_BYTES) || offset == bytes) {
            return Err(Failure::invalid("offset", "offset is not one that GetUpload gave"));
        }
        if offset == 0 {
            return Ok(self.uploads.join(self.tenant(), self.quota(), id, bytes).await?);
        }
        let upload = self.uploads.find(self.tenant(), id).await?;
        if let Some(left_over) = &upload
            && self.known(id).await?.is_some()
        {
            self.uploads.discard(left_over).await?;
            return Err(Error::UploadLost.into());
        }
        Ok(upload
            .filter(|it| it.bytes == bytes && it.received >= offset)
            .ok_or(Error::UploadLost)?)
    }

    /// Stores each part as it arrives. The bytes before `offset` are then read back, because the check needs the whole file.
    async fn receive_and_store(
        &self,
        upload: &Upload,
        offset: u64,
        mut pieces: Pieces,
    ) -> Result<File, Status> {
        self.reserve(PART_BYTES).await?;
        let (mut file, mut charge) = (new_spool()?, self.gate.uploads.open(self.tenant()));
        file.seek(SeekFrom::Start(offset)).await.map_err(spool_failed)?;
        let (mut part, mut start) = (BytesMut::new(), offset);
        while let Some(mut data) = pieces.try_next().await? {
            let end = start + (part.len() + data.len()) as u64;
            if end > upload.bytes {
                return Err(wrong_size(end, upload.bytes).into());
            }
            charge.raise_to(end)?;
            file.write_all(&data).await.map_err(spool_failed)?;
            while !data.is_empty() {
                let part_bytes = PART_BYTES.min(upload.bytes - start) as usize;
                part.reserve(part_bytes - part.len());
                part.extend_from_slice(&data.split_to(data.len().min(part_bytes - part.len())));
                if part.len() == part_bytes {
                    self.uploads
                        .store_part(upload, start, part.split().freeze())
                        .await
                        .map_err(Failure::from)?;
                    start += part_bytes as u64;
                }
            }
        }
        if start < upload.bytes {
            return Err(wrong_size(start + part.len() as u64, upload.bytes).into());
        }
        charge.raise_to(upload.bytes)?;
        self.pass().charges.lock().push(charge);

        let mut position = file.rewind().await.map_err(spool_failed)?;
        while position < offset {
            let chunk = self.uploads.read(upload, position).await.map_err(Failure::from)?;
            file.write_all(&chunk).await.map_err(spool_failed)?;
            position += chunk.len() as u64;
        }
        file.flush().await.map_err(spool_failed)?;
        Ok(file)
    }

    /// An upload that fails a check is dropped, so that sending it again starts afresh.
    async fn check_upload(
        &self,
        upload: &Upload,
        file: File,
        id: &str,
    ) -> Result<RegisteredCircuit, Failure> {
        let mut file = file.into_std().await;
        let hash = move || {
            let hash = file
                .rewind()
                .and_then(|()| Ok(blake3::Hasher::new().update_reader(&mut file)?.finalize()));
            Ok((hash.map_err(spool_failed)?.to_hex().to_string(), File::from_std(file)))
        };
        let checked = match self.registering.run(self, hash).await? {
            (hash, file) if hash == id => self.check(file, hash, upload.bytes).await,
            _ => Err(wrong_id()),
        };
        if checked.as_ref().is_err_and(Failure::is_invalid) {
            self.uploads.discard(upload).await?;
        }
        checked.map(|(circuit, _)| circuit)
    }
}
