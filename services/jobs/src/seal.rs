//! Encrypts, or *seals*, stored witnesses with XChaCha20-Poly1305 and a random nonce. Each sealed
//! witness is bound to its job.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use proofmill_cipher::Cipher;
pub(crate) use proofmill_cipher::NONCE_BYTES;
use proofmill_core::text::decode;
use zeroize::Zeroizing;

use crate::database::{Pool, values};
use crate::{Database, Error, JobId, Result};

const FILE_NAME: &str = "seal.key";
/// Counts SQLite's jobs, and the unfinished ones that none of these keys can open.
const STRANDED: &str = "
    SELECT count(*), count(*) FILTER (WHERE ended_us IS NULL AND seal_key_id NOT IN (SELECT value FROM json_each(?1)))
    FROM jobs";

pub(crate) const TOO_LONG: Error = Error::Internal("the witness is too long to seal");
pub(crate) const DAMAGED: Error = Error::Internal("the sealed witness is damaged");

/// The seal keys, newest first. New witnesses are sealed with the newest key. Older keys still open
/// the witnesses that they sealed.
pub struct Keyring(Vec<Key>);

struct Key {
    /// The key's public id, which tells a worker whether it can open a job's witness.
    id: String,
    cipher: Cipher,
}

impl Key {
    fn derive(secret: &[u8; 32]) -> Self {
        let derive = |label| Zeroizing::new(blake3::derive_key(label, secret));
        Self {
            id: hex::encode(&derive("proofmill v1 seal key id")[..8]),
            cipher: Cipher::new(&derive("proofmill v1 witness seal")),
        }
    }
}

/// The associated data of a sealed witness. The witness opens only with the same job id and
/// statement, so it cannot be moved to another job.
pub(crate) struct Binding<'a> {
    pub(crate) id: JobId,
    pub(crate) statement: &'a [u8],
}

impl Binding<'_> {
    fn bytes(&self) -> Vec<u8> {
        [self.id.as_bytes(), self.statement].concat()
    }
}

impl Keyring {
    /// Reads keys of 64 hex digits, separated by commas.
    pub fn parse(text: &str) -> Result<Self> {
        let keys = text.split(',').enumerate().map(|(index, digits)| {
            let mut secret = Zeroizing::new([0; 32]);
            hex::decode_to_slice(digits.trim(), &mut *secret).map_err(|_| {
                Error::Setting(format!("seal key {} is not 64 hex digits", index + 1))
            })?;
            Ok(Key::derive(&secret))
        });
        keys.collect::<Result<_>>().map(Self)
    }

    /// Creates a keyring for a process that seals and opens nothing.
    pub fn empty() -> Self {
        Self(Vec::new())
    }

    /// Creates a keyring with one random key, which is not stored anywhere.
    pub fn random() -> Result<Self> {
        Ok(Self(vec![Key::derive(&*random()?)]))
    }

    /// The keys for the database of a data folder: any that are `given`, and then those in the folder's `seal.key`.
    ///
    /// If that file is missing, it is made anew, unless an unfinished job needs the key that it held.
    pub async fn of_folder(
        folder: &Path,
        database: &Database,
        given: Option<Self>,
    ) -> Result<Self> {
        let (mut keys, path) = (given.unwrap_or(Self::empty()), folder.join(FILE_NAME));
        if !path.exists() {
            let ids = keys.ids();
            let (jobs, stranded): (i64, i64) =
                database.read(Pool::Callers, STRANDED, &values![&ids[..]]).await?[0];
            // Another process may have made both the file and the jobs meanwhile.
            if stranded > 0 && !path.exists() {
                return Err(Error::Setting(format!(
                    "{} is missing, and {stranded} unfinished jobs need its key; put the file back, or write a new \
                     key there (`openssl rand -hex 32`) and cancel those jobs",
                    path.display()
                )));
            }
            if jobs > 0 && stranded == 0 {
                tracing::warn!(path = %path.display(), "the file is missing, and no job needs it; making a new seal key");
            }
        }
        keys.0.extend(Self::in_folder(folder)?.0);
        Ok(keys)
    }

    /// Reads the keys from the folder's file. If the file is missing, creates it with a new key.
    fn in_folder(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let fresh = Zeroizing::new(hex::encode(&random::<32>()?[..]));
        let read = || {
            if !path.try_exists()? {
                // Linking a temporary file into place means that the key file is never partly
                // written, only its owner can read it, and two processes that race get the same
                // key.
                let mut file = tempfile::NamedTempFile::new_in(folder)?;
                file.write_all(fresh.as_bytes())?;
                file.as_file().sync_all()?;
                match file.persist_noclobber(&path) {
                    Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => {
                        return Err(failed.error);
                    }
                    _ if cfg!(unix) => fs::File::open(folder)?.sync_all()?,
                    _ => {}
                }
            }
            fs::read(&path).map(|bytes| decode(&Zeroizing::new(bytes)))
        };
        let keys = read().map_err(|why| why.to_string());
        keys.and_then(|text| Self::parse(&text).map_err(|why| why.to_string()))
            .map_err(|why| Error::Setting(format!("{}: {why}", path.display())))
    }

    /// The public ids of the keys, newest first.
    pub fn ids(&self) -> Vec<String> {
        self.0.iter().map(|key| key.id.clone()).collect()
    }

    /// Seals a witness with the newest key. Returns that key's id and the sealed bytes.
    pub(crate) fn seal(&self, binding: &Binding, witness: &[u8]) -> Result<(String, Vec<u8>)> {
        let newest = &self.0.first().ok_or(Error::Internal("this process has no seal key"))?.id;
        Ok((newest.clone(), self.seal_under(newest, binding, witness)?))
    }

    pub(crate) fn seal_under(
        &self,
        key_id: &str,
        binding: &Binding,
        secret: &[u8],
    ) -> Result<Vec<u8>> {
        let key = self
            .0
            .iter()
            .find(|key| key.id == key_id)
            .ok_or(Error::Internal("no such seal key"))?;
        let mut sealed = Vec::new();
        key.cipher
            .append_sealed(*random()?, &binding.bytes(), secret, &mut sealed)
            .ok_or(TOO_LONG)?;
        Ok(sealed)
    }

    /// Opens a witness within its own buffer.
    pub(crate) fn open(
        &self,
        key_id: &str,
        binding: &Binding,
        sealed: Vec<u8>,
    ) -> Result<Zeroizing<Vec<u8>>> {
        let key = self.0.iter().find(|key| key.id == key_id).ok_or(DAMAGED)?;
        key.cipher.open(&binding.bytes(), sealed).ok_or(DAMAGED)
    }
}

pub(crate) fn random<const N: usize>() -> Result<Zeroizing<[u8; N]>> {
    let mut bytes = Zeroizing::new([0; N]);
    getrandom::fill(&mut *bytes).map_err(|_| Error::Internal("the system gave no entropy"))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HERE: Binding = Binding { id: JobId::from_u128(1), statement: b"statement" };

    fn keys(digits: &[&str]) -> Keyring {
        Keyring::parse(&digits.iter().map(|d| d.repeat(64)).collect::<Vec<_>>().join(", ")).unwrap()
    }

    #[test]
    fn a_witness_opens_only_for_its_own_job() {
        let keys = keys(&["a"]);
        let (id, mut sealed) = keys.seal(&HERE, b"secret").unwrap();
        assert!(!sealed.windows(6).any(|window| window == b"secret"));
        assert_ne!(sealed, keys.seal(&HERE, b"secret").unwrap().1);
        assert_eq!(*keys.open(&id, &HERE, sealed.clone()).unwrap(), b"secret");

        assert!(
            keys.open(&id, &Binding { id: JobId::from_u128(2), ..HERE }, sealed.clone()).is_err()
        );
        assert!(keys.open(&id, &Binding { statement: b"other", ..HERE }, sealed.clone()).is_err());
        assert!(keys.open(&id, &HERE, sealed[..10].to_vec()).is_err());
        sealed[30] ^= 1;
        assert!(keys.open(&id, &HERE, sealed.clone()).is_err());
    }

    #[test]
    fn opening_a_witness_makes_no_copy() {
        let keys = keys(&["a"]);
        let (id, sealed) = keys.seal(&HERE, &[7; 4096]).unwrap();
        let buffer = sealed.as_ptr();
        assert_eq!(keys.open(&id, &HERE, sealed).unwrap().as_ptr(), buffer);
    }

    #[test]
    fn an_older_key_opens_and_the_newest_seals() {
        let (old, both) = (keys(&["a"]), keys(&["b", "a"]));
        let (id, sealed) = old.seal(&HERE, b"secret").unwrap();
        assert_eq!(*both.open(&id, &HERE, sealed.clone()).unwrap(), b"secret");
        let (id, sealed) = both.seal(&HERE, b"secret").unwrap();
        assert!(old.open(&id, &HERE, sealed.clone()).is_err());
    }

    #[test]
    fn a_bad_key_is_named_by_its_place_alone() {
        let error = Keyring::parse(&format!("{},hunter2", "a".repeat(64))).err().unwrap();
        assert_eq!(error.to_string(), "seal key 2 is not 64 hex digits");
    }

    #[test]
    fn a_folder_keeps_its_key() {
        let folder = tempfile::tempdir().unwrap();
        let ids = || Keyring::in_folder(folder.path()).unwrap().ids();
        assert_eq!(ids(), ids());
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = fs::metadata(folder.path().join("seal.key")).unwrap().permissions().mode();
            assert_eq!(mode & 0o777, 0o600);
        }
    }
}
