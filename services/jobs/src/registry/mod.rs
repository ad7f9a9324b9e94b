//! The circuit registry: each tenant's circuits, by name and by hash. The statements suit both databases.
//!
//! A circuit is *listed* until it is removed. A removed circuit takes no new jobs, and the sweeper deletes
//! it once no job refers to it.

mod file;
mod uploads;

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncSeek};
use tokio::runtime::Handle;

pub use self::file::StoredFile;
use crate::blobs::{BlobStore, LooseFile};
use crate::database::{Database, Pool, Session, from_row, values};
use crate::notifier::Notifier;
use crate::quota::ROW_BYTES;
use crate::{Error, Quota, Quotas, Result};

/// Names one tenant's stored circuit.
pub type CircuitKey = uuid::Uuid;

/// The registered circuits of all tenants. Clones share them.
#[derive(Clone)]
pub struct CircuitRegistry {
    database: Database,
    blobs: BlobStore,
    quotas: Arc<Quotas>,
    notifier: Arc<Notifier>,
}

/// A stored circuit.
#[derive(Clone, Debug)]
pub struct RegisteredCircuit {
    /// The key by which jobs refer to the circuit.
    pub key: CircuitKey,
    /// The hash of the circuit's file, in hex.
    pub id: String,
    /// One of the names that point to the circuit.
    pub name: Option<String>,
    /// The file's format.
    pub kind: String,
    /// The hash by which proofs name the circuit, in hex.
    pub verifier_hash: String,
    /// The size of the file.
    pub bytes: u64,
    /// One line for a person.
    pub summary: String,
    /// Whether the circuit is kept only for the jobs that refer to it.
    pub removed: bool,
}

from_row!(RegisteredCircuit, |row| { key, id, name, kind, verifier_hash, bytes as i64, summary, removed });

impl RegisteredCircuit {
    /// What people call the circuit.
    pub fn name_or_id(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }
}

const BY_KEY: &str = "SELECT *, CAST(NULL AS text) AS name FROM circuits WHERE key = $1";
const BY_NAME: &str = "
    SELECT *, CAST($2 AS text) AS name FROM circuits
    WHERE key = (SELECT circuit_key FROM circuit_names WHERE tenant = $1 AND name = $2)";
/// Several files can have one verifier hash. The largest is the likeliest to hold a proving key.
const BY_HASH: &str = "
    SELECT found.*, (SELECT min(name) FROM circuit_names WHERE circuit_key = found.key) AS name
    FROM (SELECT * FROM circuits WHERE tenant = $1 AND id = $2
          UNION ALL SELECT * FROM circuits WHERE tenant = $1 AND verifier_hash = $2) found
    ORDER BY removed, bytes DESC, id LIMIT 1";
const LIST: &str = "
    SELECT circuits.*, name FROM circuits LEFT JOIN circuit_names ON key = circuit_key
    WHERE circuits.tenant = $1 AND NOT removed AND coalesce(name, id) > $2
    ORDER BY coalesce(name, id) LIMIT $3";
const INSERT: &str = "
    INSERT INTO circuits (key, tenant, id, kind, verifier_hash, bytes, summary)
    VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (tenant, id) DO UPDATE SET removed = false
    RETURNING *, CAST(NULL AS text) AS name";
/// This also locks the circuit, so that its names change one transaction at a time.
const SET_REMOVED: &str = "UPDATE circuits SET removed = $2 WHERE key = $1";
const NAME: &str = "
    INSERT INTO circuit_names VALUES ($1, $2, $3) ON CONFLICT (tenant, name)
    DO UPDATE SET circuit_key = $3 WHERE $4 OR circuit_names.circuit_key = $3";
const UNNAME: &str = "DELETE FROM circuit_names WHERE circuit_key = $1 AND (name = $2 OR $3)";
const KEEP_IF_NAMED: &str = "
    UPDATE circuits SET removed = false
    WHERE key = $1 AND EXISTS (SELECT 1 FROM circuit_names WHERE circuit_key = $1)";
const PURGE: &str = "
    DELETE FROM circuits WHERE removed AND key = (
        SELECT key FROM circuits unused
        WHERE removed AND NOT EXISTS (SELECT 1 FROM jobs WHERE circuit_key = unused.key) LIMIT 1)";

/// Whether `reference` has the form of an id or a verifier hash. No name has that form.
pub fn is_hash(reference: &str) -> bool {
    reference.len() == 64 && reference.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether `name` is a valid name. A name can never be mistaken for a path, a flag or a hash.
pub fn is_name(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    (1..=64).contains(&name.len()) && is_plain && !name.starts_with('-') && !is_hash(name)
}

impl CircuitRegistry {
    pub(crate) fn new(
        database: &Database,
        blobs: &BlobStore,
        quotas: &Arc<Quotas>,
        notifier: &Arc<Notifier>,
    ) -> Self {
        let (database, blobs) = (database.clone(), blobs.clone());
        Self { database, blobs, quotas: quotas.clone(), notifier: notifier.clone() }
    }

    /// The circuit with this name, id or verifier hash, even if it is removed.
    pub async fn find(&self, tenant: &str, reference: &str) -> Result<Option<RegisteredCircuit>> {
        let (sql, reference) = match reference {
            hash if is_hash(hash) => (BY_HASH, hash.to_lowercase()),
            name if is_name(name) => (BY_NAME, name.into()),
            _ => return Ok(None),
        };
        Ok(self.database.read(Pool::Callers, sql, &values![tenant, &reference]).await?.pop())
    }

    async fn by_key(&self, key: CircuitKey) -> Result<RegisteredCircuit> {
        self.database
            .read(Pool::Callers, BY_KEY, &values![key])
            .await?
            .pop()
            .ok_or(Error::CircuitGone)
    }

    /// Up to `limit` listed circuits, in order of name, from after `after`. A nameless one sorts by its id.
    pub async fn list(
        &self,
        tenant: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<RegisteredCircuit>> {
        self.database.read(Pool::Callers, LIST, &values![tenant, after, limit]).await
    }

    /// Lists a circuit and points its name at it, all or nothing. With a `file`, this stores the circuit
    /// unless its id is already stored. Without one, the circuit must come from [`find`](Self::find).
    pub async fn register(
        &self,
        tenant: &str,
        quota: &Quota,
        circuit: RegisteredCircuit,
        replace: bool,
        file: Option<impl AsyncRead + Unpin>,
    ) -> Result<RegisteredCircuit> {
        let bytes = self.bytes_for_name(tenant, &circuit).await?
            + u64::from(file.is_some()) * (ROW_BYTES + circuit.bytes);
        if bytes > 0 {
            self.quotas.admit(quota, tenant, 0, bytes).await?;
        }
        let Some(file) = file else {
            return self
                .add_to_list(self.transaction().await?, tenant, circuit, replace, None)
                .await;
        };
        let key = circuit.key;
        let list = async {
            let loose = self.blobs.upload_file(key, circuit.bytes, file).await?;
            self.add_to_list(self.transaction().await?, tenant, circuit, replace, Some(loose)).await
        };
        let listed = list.await;
        if !listed.as_ref().is_ok_and(|circuit| circuit.key == key) {
            // If this fails, the sweeper takes the file an hour later.
            self.blobs.abandon_file(key).await.ok();
        }
        self.notifier.broadcast_if_disk_full(listed)
    }

    async fn bytes_for_name(&self, tenant: &str, circuit: &RegisteredCircuit) -> Result<u64> {
        let Some(name) = &circuit.name else { return Ok(0) };
        Ok(if self.find(tenant, name).await?.is_none() { ROW_BYTES } else { 0 })
    }

    /// Reads a circuit's whole file, and returns whether any of it is damaged.
    pub async fn is_damaged(&self, circuit: &RegisteredCircuit) -> Result<bool> {
        Ok(!self.blobs.damaged_parts(circuit.key, circuit.bytes).await?.is_empty())
    }

    /// Replaces whatever is damaged in a circuit's file. The hash of `copy` must be the circuit's id.
    pub async fn repair(
        &self,
        circuit: &RegisteredCircuit,
        mut copy: impl AsyncRead + AsyncSeek + Unpin,
    ) -> Result<()> {
        for start in self.blobs.damaged_parts(circuit.key, circuit.bytes).await? {
            self.blobs.replace_part((circuit.key, start), circuit.bytes, &mut copy).await?;
            tracing::warn!(circuit = circuit.id, start, "repaired a damaged part of a circuit");
        }
        Ok(())
    }

    async fn transaction(&self) -> Result<Session<'_>> {
        self.database.transaction(Pool::Callers).await
    }

    /// Commits the transaction. With a `file`, the circuit is new, unless another upload of it has just ended.
    async fn add_to_list(
        &self,
        mut transaction: Session<'_>,
        tenant: &str,
        mut circuit: RegisteredCircuit,
        replace: bool,
        file: Option<LooseFile>,
    ) -> Result<RegisteredCircuit> {
        if let Some(file) = file {
            let RegisteredCircuit { id, kind, verifier_hash, bytes, summary, .. } = &circuit;
            let row = values![file.key, tenant, id, kind, verifier_hash, *bytes, summary];
            let stored =
                transaction.rows::<RegisteredCircuit>(INSERT, &row).await?.swap_remove(0).key;
            if stored == file.key {
                BlobStore::keep_file(&mut transaction, file).await?;
            }
            circuit.key = stored;
        } else if transaction.execute(SET_REMOVED, &values![circuit.key, false]).await? == 0 {
            return Err(Error::CircuitGone);
        }
        if let Some(name) = &circuit.name
            && transaction.execute(NAME, &values![tenant, name, circuit.key, replace]).await? == 0
        {
            return Err(Error::NameTaken(name.clone()));
        }
        transaction.commit().await?;
        Ok(circuit)
    }

    /// Takes away the name by which a circuit was found, or all its names if it was found by a hash.
    /// A circuit with no name left is removed.
    pub async fn remove(&self, circuit: &RegisteredCircuit, reference: &str) -> Result<()> {
        let (key, mut transaction) = (circuit.key, self.database.transaction(Pool::Callers).await?);
        transaction.execute(SET_REMOVED, &values![key, true]).await?;
        transaction.execute(UNNAME, &values![key, reference, is_hash(reference)]).await?;
        transaction.execute(KEEP_IF_NAMED, &values![key]).await?;
        transaction.commit().await
    }

    /// Deletes one removed circuit that no job needs, and returns whether there was one.
    pub(crate) async fn purge_one(&self) -> Result<bool> {
        Ok(self.database.writer(Pool::Callers).await?.execute(PURGE, &[]).await? > 0)
    }

    /// The mebibyte of a circuit's file that begins at `start`, which must be before the file's end.
    pub async fn read_chunk(&self, key: CircuitKey, start: u64) -> Result<Vec<u8>> {
        match self.blobs.read_file(key, start).await? {
            Some(chunk) => Ok(chunk),
            None => {
                Err(Error::damaged(format!("the stored circuit {}", self.by_key(key).await?.id)))
            }
        }
    }

    /// A function that opens a circuit's file, on any blocking thread of this runtime.
    pub fn opener(
        &self,
        key: CircuitKey,
    ) -> impl Fn() -> io::Result<StoredFile> + Send + Sync + use<> {
        let (registry, runtime) = (self.clone(), Handle::current());
        move || StoredFile::open(registry.clone(), runtime.clone(), key)
    }
}
