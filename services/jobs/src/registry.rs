//! Registered circuits. Their files are opaque bytes here, and the statements suit both databases.
//!
//! A circuit is *listed* until it is removed. It then takes no new jobs, and the sweeper deletes it
//! once no job refers to it.

use tokio::io::AsyncRead;

use crate::store::Argument::{Flag, Key, Number, Text};
use crate::store::{Access, from_row};
use crate::{Error, Jobs, Quota, Result, files};

/// Names one tenant's stored circuit.
pub type CircuitKey = uuid::Uuid;

/// A stored circuit.
#[derive(Clone, Debug)]
pub struct Registered {
    /// What jobs refer to it by.
    pub key: CircuitKey,
    /// The hash of its file, in hex.
    pub id: String,
    /// A name that points to it.
    pub name: Option<String>,
    /// Its format.
    pub kind: String,
    /// What its proofs name it by, in hex.
    pub verifier_hash: String,
    /// The size of its file.
    pub bytes: u64,
    /// One line for a person.
    pub summary: String,
    /// It is kept only for the jobs that refer to it.
    pub removed: bool,
}

from_row!(Registered, |row| { key, id, name, kind, verifier_hash, bytes as i64, summary, removed });

const BY_NAME: &str = "
    SELECT circuits.*, name FROM circuit_names JOIN circuits ON key = circuit_key
    WHERE circuit_names.tenant = $1 AND name = $2";
/// Of the files with one verifier hash, the largest is the likeliest to have a proving key.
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
/// Also locks the circuit, so that its names change one transaction at a time.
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

/// Whether this is an id or a verifier hash. No name looks like one.
pub fn is_hash(reference: &str) -> bool {
    reference.len() == 64 && reference.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether this can name a circuit. A name is never taken for a path, a flag or a hash.
pub fn is_name(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    (1..=64).contains(&name.len()) && is_plain && !name.starts_with('-') && !is_hash(name)
}

impl Jobs {
    /// The circuit with this name, id or verifier hash, even if it is removed.
    pub async fn find_circuit(&self, tenant: &str, reference: &str) -> Result<Option<Registered>> {
        let (sql, reference) = match reference {
            hash if is_hash(hash) => (BY_HASH, hash.to_lowercase()),
            name if is_name(name) => (BY_NAME, name.into()),
            _ => return Ok(None),
        };
        Ok(self.store.read(sql, &[Text(tenant), Text(&reference)]).await?.pop())
    }

    /// Up to `most` listed circuits whose name, or id if they have none, comes after `after`.
    pub async fn list_circuits(
        &self,
        tenant: &str,
        after: &str,
        most: u32,
    ) -> Result<Vec<Registered>> {
        self.store.read(LIST, &[Text(tenant), Text(after), Number(most.into())]).await
    }

    /// Lists a circuit and points its name at it, all or nothing. With a `file`, the circuit is
    /// stored unless its id already is; without, it must be one that was found.
    pub async fn register(
        &self,
        tenant: &str,
        quota: &Quota,
        circuit: Registered,
        replace: bool,
        file: Option<impl AsyncRead + Unpin>,
    ) -> Result<Registered> {
        let Some(file) = file else {
            return self.list_circuit(tenant, circuit, replace, false).await;
        };
        self.admit(quota, tenant, 0, circuit.bytes).await?;
        let key = circuit.key;
        let listed = match self.upload(key, circuit.bytes, file).await {
            Ok(()) => self.list_circuit(tenant, circuit, replace, true).await,
            Err(error) => Err(error),
        };
        if !listed.as_ref().is_ok_and(|circuit| circuit.key == key) {
            self.abandon(key).await;
        }
        self.noting(listed)
    }

    async fn list_circuit(
        &self,
        tenant: &str,
        mut circuit: Registered,
        replace: bool,
        is_uploaded: bool,
    ) -> Result<Registered> {
        let mut session = self.store.session(Access::Write).await?;
        if is_uploaded {
            let Registered { key, id, kind, verifier_hash, bytes, summary, .. } = &circuit;
            let row = [
                Key(*key),
                Text(tenant),
                Text(id),
                Text(kind),
                Text(verifier_hash),
                Number(*bytes),
                Text(summary),
            ];
            let stored =
                session.rows(INSERT, &row).await?.decode::<Registered>()?.swap_remove(0).key;
            if stored == *key {
                files::keep(&mut *session, stored).await?;
            }
            circuit.key = stored;
        } else if session.execute(SET_REMOVED, &[Key(circuit.key), Flag(false)]).await? == 0 {
            return Err(Error::CircuitGone);
        }
        if let Some(name) = &circuit.name
            && session
                .execute(NAME, &[Text(tenant), Text(name), Key(circuit.key), Flag(replace)])
                .await?
                == 0
        {
            return Err(Error::NameTaken(name.clone()));
        }
        session.commit().await?;
        Ok(circuit)
    }

    /// Takes away the name by which a circuit was found, or all its names if that was a hash, and
    /// removes it unless it still has one.
    pub async fn remove_circuit(&self, circuit: &Registered, reference: &str) -> Result<()> {
        let (key, mut session) = (Key(circuit.key), self.store.session(Access::Write).await?);
        session.execute(SET_REMOVED, &[key, Flag(true)]).await?;
        session.execute(UNNAME, &[key, Text(reference), Flag(is_hash(reference))]).await?;
        session.execute(KEEP_IF_NAMED, &[key]).await?;
        session.commit().await
    }

    /// Deletes one circuit that nothing needs, and says whether there was one.
    pub(crate) async fn purge_circuit(&self) -> Result<bool> {
        Ok(self.store.write(PURGE, &[]).await? > 0)
    }
}
