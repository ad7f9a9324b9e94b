//! Checks that a stored circuit is the one whose hash a verifier gave.
//!
//! The database says which row has a hash, and anyone who can write to the database can change the
//! rows. So the hash is compared with the circuit that was actually loaded.

use std::collections::HashMap;
use std::io::{self, Seek};
use std::sync::Arc;

use parking_lot::Mutex;
use proofmill_catalog::Circuit;
use proofmill_core::{Code, Error, VerifierHash};
use proofmill_jobs::{RegisteredCircuit, is_hash};

use crate::circuits::CircuitRef;
use crate::{Call, Failure};

const MAX_KNOWN_IDS: usize = 4096;

/// A cache from each file's id to the verifier hash that this process computed for the file.
#[derive(Default)]
pub(crate) struct KnownIds(Mutex<HashMap<(Arc<str>, String), VerifierHash>>);

impl Call {
    /// Loads the circuit that `reference` found. If `reference` is a hash, the loaded circuit must
    /// have that hash. This function reads files, so call it on a blocking thread.
    pub(crate) fn load_checked(
        &self,
        reference: &str,
        stored: &RegisteredCircuit,
    ) -> Result<Circuit, Failure> {
        let (circuit, hash) =
            (self.load(&CircuitRef::Stored(stored.key))?, reference.to_lowercase());
        let found = circuit.verifier_hash();
        if !is_hash(reference)
            || hex::encode(found) == hash
            || (stored.id == hash && self.verifier_hash_of_file(stored)? == Some(found))
        {
            return Ok(circuit);
        }
        tracing::error!(hash, "a stored circuit does not have the hash that the database gives it");
        let message = format!("the stored circuit does not have the hash {hash}");
        Err(Error::new(Code::ChecksumMismatch, message).in_field("circuit").into())
    }

    /// Computes the verifier hash of a stored file, or returns `None` if the file does not hash to
    /// its id. The file is copied first, so that the bytes that are hashed are the bytes that are
    /// read.
    fn verifier_hash_of_file(
        &self,
        stored: &RegisteredCircuit,
    ) -> Result<Option<VerifierHash>, Failure> {
        let key = (self.tenant().clone(), stored.id.clone());
        if let Some(&known) = self.known_ids.0.lock().get(&key) {
            return Ok(Some(known));
        }
        let _room = self.gate.uploads.open(self.tenant()).of(stored.bytes)?;
        let copy_and_hash = || {
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut self.circuits.opener(stored.key)()?, &mut copy)?;
            copy.rewind()?;
            let id = blake3::Hasher::new().update_reader(&copy)?.finalize();
            Ok((Arc::new(copy), id))
        };
        let (copy, id) = copy_and_hash().map_err(Error::unreadable_circuit)?;
        if id.to_hex()[..] != stored.id {
            return Ok(None);
        }
        let circuit = self.catalog.read(move || (&*copy).rewind().map(|()| copy.clone()))?;
        let mut known = self.known_ids.0.lock();
        if known.len() == MAX_KNOWN_IDS {
            known.clear();
        }
        known.insert(key, circuit.verifier_hash());
        Ok(Some(circuit.verifier_hash()))
    }
}
