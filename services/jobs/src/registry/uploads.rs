//! Lists the circuit of an upload that can be resumed.

use super::{CircuitRegistry, RegisteredCircuit};
use crate::database::values;
use crate::{Error, Quota, Result, Upload};

const FINISH: &str = "DELETE FROM uploads WHERE key = $1 AND received = bytes";

impl CircuitRegistry {
    /// Lists the circuit of a whole upload, as [`register`](Self::register) does.
    pub async fn register_upload(
        &self,
        (tenant, quota): (&str, &Quota),
        upload: &Upload,
        circuit: RegisteredCircuit,
        replace: bool,
    ) -> Result<RegisteredCircuit> {
        let (key, name_bytes) = (upload.file.key, self.bytes_for_name(tenant, &circuit).await?);
        if name_bytes > 0 {
            self.quotas.admit(quota, tenant, 0, name_bytes).await?;
        }
        let mut transaction = self.transaction().await?;
        // If the row is gone, another call has either listed the circuit or dropped the upload.
        let file = (transaction.execute(FINISH, &values![key]).await? == 1).then_some(upload.file);
        match self
            .add_to_list(transaction, tenant, RegisteredCircuit { key, ..circuit }, replace, file)
            .await
        {
            Ok(listed) if listed.key != key => self.blobs.abandon_file(key).await.map(|()| listed),
            Err(Error::CircuitGone) => Err(Error::UploadLost),
            outcome => outcome,
        }
    }
}
