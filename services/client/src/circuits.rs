use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use proofmill_proto::circuit_service_client::CircuitServiceClient;
use proofmill_proto::{
    Circuit, DeleteCircuitRequest, DownloadCircuitRequest, GetCircuitRequest, GetUploadRequest,
    ListCircuitsRequest, ListCircuitsResponse, RegisterCircuitRequest,
};

use crate::uploading::resume;
use crate::{Client, LARGE_FILE_BYTES, Result, Transport, UploadFile};

impl Client {
    /// Uploads a circuit file. `first` holds the name and any first bytes, and `rest` yields the
    /// remaining bytes.
    pub async fn register_circuit(
        &self,
        first: RegisterCircuitRequest,
        rest: impl Stream<Item = Bytes> + Send + 'static,
    ) -> Result<Circuit> {
        let rest = rest.map(|data| RegisterCircuitRequest { data, ..Default::default() });
        Ok(self.circuits().register_circuit(stream::iter([first]).chain(rest)).await?.into_inner())
    }

    /// Uploads a circuit file. Above 16 MiB, the upload goes on after a broken connection, or where an earlier process
    /// stopped. `first` holds the name and no data. Unless `first` has the file's `id` and `size_bytes`, this reads the
    /// file once more to find them.
    pub async fn register_circuit_file(
        &self,
        mut first: RegisterCircuitRequest,
        file: &UploadFile,
    ) -> Result<Circuit> {
        if first.id.is_empty() || first.size_bytes == 0 {
            let (size_bytes, hash) = file.size_and_hash().await?;
            first.size_bytes = size_bytes;
            if first.id.is_empty() {
                first.id = hash;
            }
        }
        let send = |offset| {
            let first = RegisterCircuitRequest { offset, ..first.clone() };
            file.send(offset, |pieces| self.register_circuit(first, pieces))
        };
        match first.size_bytes > LARGE_FILE_BYTES {
            true => resume(|| self.uploaded_bytes(&first.id), send).await,
            false => send(0).await,
        }
    }

    /// How many bytes the service has of the file with this id, whose upload was interrupted. Give that as the `offset` of
    /// [`register_circuit`](Self::register_circuit).
    pub async fn uploaded_bytes(&self, id: &str) -> Result<u64> {
        Ok(self
            .circuits()
            .get_upload(GetUploadRequest { id: id.into() })
            .await?
            .get_ref()
            .received_bytes)
    }

    /// Returns the circuit with this name, id or verifier hash.
    pub async fn circuit(&self, circuit: &str) -> Result<Circuit> {
        Ok(self
            .circuits()
            .get_circuit(GetCircuitRequest { circuit: circuit.into() })
            .await?
            .into_inner())
    }

    /// Lists one page of circuits.
    pub async fn list_circuits(
        &self,
        request: ListCircuitsRequest,
    ) -> Result<ListCircuitsResponse> {
        Ok(self.circuits().list_circuits(request).await?.into_inner())
    }

    /// Downloads the file that a verifier needs for a circuit, as a stream of chunks.
    pub async fn download_circuit(
        &self,
        circuit: &str,
    ) -> Result<impl Stream<Item = Result<Bytes>> + Unpin + use<>> {
        let pieces = self
            .circuits()
            .download_circuit(DownloadCircuitRequest { circuit: circuit.into() })
            .await?;
        Ok(pieces.into_inner().map_ok(|piece| piece.data).err_into())
    }

    /// Removes a name, and also its circuit if the circuit has no other name. Jobs that were
    /// already accepted still run.
    pub async fn delete_circuit(&self, circuit: &str) -> Result<()> {
        self.circuits().delete_circuit(DeleteCircuitRequest { circuit: circuit.into() }).await?;
        Ok(())
    }

    fn circuits(&self) -> CircuitServiceClient<Transport> {
        CircuitServiceClient::new(self.transport())
    }
}
