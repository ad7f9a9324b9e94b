//! Finds the first job when a request is sent again with the same idempotency key.
//!
//! A retry must name its circuit as before, and have the same statement and the same options. Its witness
//! is never compared with the first job's: the answer would tell a guesser when a guess is right.

use std::collections::{HashMap, HashSet};

use zeroize::Zeroizing;

use crate::database::from_row;
use crate::objects::witnesses;
use crate::seal::Binding;
use crate::{CircuitKey, Job, JobId, Jobs, NewJob, Result, UploadToken};

/// A stored job that has an idempotency key.
pub struct FirstJob {
    /// The job as it stands.
    pub job: Job,
    /// The stored circuit. `None` for a built-in one.
    pub circuit_key: Option<CircuitKey>,
    /// What its request called the circuit. Schemas before version 8 did not record this.
    pub circuit_reference: Option<String>,
    idempotency_key: String,
    upload_id: Option<String>,
    options: Vec<u8>,
}

from_row!(FirstJob, |row| {
    job = Job::from_row(row)?,
    circuit_key,
    circuit_reference,
    idempotency_key,
    upload_id,
    options,
});

impl FirstJob {
    /// Whether this job took the upload that has this token.
    pub fn took(&self, token: &UploadToken) -> bool {
        self.upload_id == Some(token.upload_id())
    }
}

/// What it takes to open an unfinished job's witness.
pub(crate) struct SealedWitness {
    statement: Vec<u8>,
    pub(crate) witness: Vec<u8>,
    seal_key_id: String,
}

from_row!(SealedWitness, |row| { statement, witness, seal_key_id });

impl NewJob {
    /// The request's idempotency key.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.request.idempotency_key.as_deref()
    }

    /// Whether this request is known to be a retry of `first`.
    pub fn repeats(&self, first: &FirstJob) -> bool {
        let is_same =
            !self.request.lacks_public_values && self.request.statement == first.job.statement;
        self.may_repeat(first) && (is_same || self.confirmed_retry_of == Some(first.job.id))
    }

    /// Whether everything but the statements is as in `first`.
    pub fn may_repeat(&self, first: &FirstJob) -> bool {
        first.circuit_reference.as_ref().is_none_or(|name| *name == self.request.circuit)
            && first.options == self.request.options
    }

    /// Records that this request has the statement of `first`. The caller found that out by computing
    /// the public values that one of them lacks.
    pub fn confirm_retry_of(&mut self, first: &FirstJob) {
        self.confirmed_retry_of = Some(first.job.id);
    }

    /// The name of the circuit, which is stored only with an idempotency key.
    pub(crate) fn circuit_reference(&self) -> Option<&str> {
        self.idempotency_key().map(|_| &self.request.circuit[..])
    }
}

impl Jobs {
    /// The jobs that have these idempotency keys, by key.
    pub async fn first_jobs(
        &self,
        tenant: &str,
        keys: &[&str],
    ) -> Result<HashMap<String, FirstJob>> {
        let keys = &Vec::from_iter(keys.iter().copied().collect::<HashSet<_>>());
        let found = if keys.is_empty() {
            Vec::new()
        } else {
            self.store.by_idempotency_keys(tenant, keys).await?
        };
        Ok(found.into_iter().map(|first| (first.idempotency_key.clone(), first)).collect())
    }

    /// The witness of a request that is not yet stored.
    pub fn open_new(&self, new: &NewJob) -> Result<Zeroizing<Vec<u8>>> {
        let binding = Binding { id: new.id, statement: &new.request.statement };
        self.keys.open(&new.seal_key_id, &binding, new.witness.clone())
    }

    /// The witness of a stored job. `None` if the job has ended, or this process lacks its seal key.
    pub async fn open_stored(&self, id: JobId) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let Some(mut sealed) = self.store.sealed_witness(id).await? else { return Ok(None) };
        if witnesses::is_only_a_nonce(&sealed.witness) {
            sealed.witness = self.blobs.objects.fetch_witness(id, &sealed.witness).await?;
        }
        let binding = Binding { id, statement: &sealed.statement };
        Ok(self.keys.open(&sealed.seal_key_id, &binding, sealed.witness).ok())
    }

    /// Whether two requests in one batch ask for the same proof. One caller sent both, so their
    /// witnesses may stand in for public values that are still open.
    pub(crate) fn are_duplicates(&self, a: &NewJob, b: &NewJob) -> Result<bool> {
        let (one, other) = (&a.request, &b.request);
        Ok((&one.circuit, &one.statement, &one.options)
            == (&other.circuit, &other.statement, &other.options)
            && (!one.lacks_public_values || self.open_new(a)? == self.open_new(b)?))
    }
}
