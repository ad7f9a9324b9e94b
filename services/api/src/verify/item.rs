//! Looks up the proof and the circuit of a verification request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use proofmill_catalog::{Catalog, Circuit, Expected, SnarkjsFiles};
use proofmill_core::{ProofFile, Statement};
use proofmill_jobs::{Job, RegisteredCircuit};
use proofmill_proto::VerifyRequest;
use proofmill_proto::verify_request::Source;
use prost::Message;
use tokio::sync::Mutex;

use crate::circuits::Purpose;
use crate::convert::given;
use crate::gate::Charge;
use crate::{Call, Failure, statement_message};

/// How long a call caches the circuit that a name refers to.
const NAME_CACHE_TIME: Duration = Duration::from_secs(1);
const MAX_CACHED_NAMES: usize = 1024;
/// The maximum size of a circom statement in a reply, not counting its public values.
const STATEMENT_OVERHEAD_BYTES: usize = 256;

/// A request whose circuit and job have been looked up.
pub(super) struct Item {
    pub(super) proof: Proof,
    pub(super) circuit: Option<WantedCircuit>,
    /// The expected statement. Its `circuit` is left unset until the circuit has been loaded.
    pub(super) expected: Expected,
    /// The memory charged for the proof, or `None` if the request's own charge covers the proof.
    pub(super) charge: Option<Charge>,
}

/// The circuit that a verifier named.
#[derive(Clone)]
pub(super) enum WantedCircuit {
    BuiltIn(Circuit),
    /// The name or hash that the verifier gave, and the database row that matched.
    Stored(Arc<(String, RegisteredCircuit)>),
}

impl WantedCircuit {
    pub(super) fn name(&self) -> &str {
        match self {
            Self::BuiltIn(circuit) => circuit.name(),
            Self::Stored(found) => found.1.name_or_id(),
        }
    }

    /// Loads the circuit. Loading may read a file, so call this on a blocking thread.
    pub(super) fn load(self, call: &Call) -> Result<Circuit, Failure> {
        match self {
            Self::BuiltIn(circuit) => Ok(circuit),
            Self::Stored(found) => call.load_checked(&found.0, &found.1),
        }
    }
}

pub(super) enum Proof {
    Given(Bytes),
    Stored(Box<Job>),
    Snarkjs(SnarkjsFiles),
}

/// A cache of the circuits that one call has named. Looking up a circuit can cost more than
/// verifying one proof of a batch.
#[derive(Default)]
pub(super) struct NameCache(Mutex<HashMap<String, (Instant, WantedCircuit)>>);

impl NameCache {
    async fn find(&self, call: &Call, reference: String) -> Result<WantedCircuit, Failure> {
        if call.catalog.is_reserved(&reference)
            && let Ok(circuit) = call.catalog.built_in(&reference)
        {
            return Ok(WantedCircuit::BuiltIn(circuit));
        }
        let mut known = self.0.lock().await;
        if let Some((_, found)) =
            known.get(&reference).filter(|(at, _)| at.elapsed() < NAME_CACHE_TIME)
        {
            return Ok(found.clone());
        }
        let found = match call.built_in(&reference).await? {
            Some(circuit) => WantedCircuit::BuiltIn(circuit),
            None => {
                let stored = call.find_stored(&reference, Purpose::Verifying).await;
                let stored = stored.map_err(|failure| failure.within("statement"))?;
                WantedCircuit::Stored((reference.clone(), stored).into())
            }
        };
        if known.len() == MAX_CACHED_NAMES {
            known.clear();
        }
        known.insert(reference, (Instant::now(), found.clone()));
        Ok(found)
    }
}

impl Proof {
    fn statement(&self) -> Option<Statement> {
        match self {
            Self::Given(file) => ProofFile::parse(file).map(|proof| proof.statement).ok(),
            Self::Stored(job) => Statement::decode(&job.statement).ok(),
            Self::Snarkjs(_) => None,
        }
    }

    /// Whether the proof claims a system whose proofs are verified in batches.
    pub(super) fn is_verified_in_batches(&self, catalog: &Catalog) -> bool {
        let is_batched = |statement: Statement| {
            catalog.system(&statement.system).is_ok_and(|system| system.verifies_in_batches)
        };
        matches!(self, Self::Snarkjs(_)) || self.statement().is_some_and(is_batched)
    }
}

impl Item {
    /// Returns the maximum size of this item's statement in a reply.
    pub(super) fn statement_bytes(&self, catalog: &Catalog) -> usize {
        if let Proof::Snarkjs(SnarkjsFiles { public, .. }) = &self.proof {
            // A hex value grows by a fifth when written in decimal, and a single digit gains a
            // protobuf tag and length.
            let named: usize = self.expected.public.iter().map(|value| value.len() + 2).sum();
            return STATEMENT_OVERHEAD_BYTES + 3 * public.as_ref().map_or(named, Vec::len) / 2;
        }
        self.proof.statement().map_or(0, |statement| {
            statement_message(catalog, statement, u32::MAX, true).encoded_len()
        })
    }

    pub(super) async fn look_up(
        call: &Call,
        named: &NameCache,
        request: VerifyRequest,
    ) -> Result<Self, Failure> {
        let statement = request.statement.unwrap_or_default();
        let proof = match request.source {
            Some(Source::Proof(file)) => Proof::Given(file),
            Some(Source::JobId(id)) => Proof::Stored(call.proved_job("job_id", &id).await?.into()),
            Some(Source::Snarkjs(files)) => Proof::Snarkjs(SnarkjsFiles {
                proof: files.proof_json.into(),
                public: files.public_json.map(Vec::from),
            }),
            None => return Err(Failure::invalid("proof", "give a proof or a job id")),
        };
        let claimed_file = || {
            let claimed = request.any_statement.then(|| proof.statement())??;
            call.catalog
                .is_from_a_file(&claimed.circuit)
                .then(|| hex::encode(claimed.verifier_hash))
        };
        // A statement that the API returned identifies a circuit file only by its verifier hash.
        let reference = match call.catalog.is_from_a_file(&statement.circuit) {
            true => given(statement.verifier_hash.clone()).or(Some(statement.circuit)),
            false => given(statement.circuit).or_else(claimed_file),
        };
        let circuit = match reference {
            Some(reference) => Some(named.find(call, reference).await?),
            None => None,
        };
        let expected = Expected {
            circuit: None,
            system: given(statement.system),
            params: statement.params,
            public: statement.public_values,
            context: statement.context,
            verifier_hash: given(statement.verifier_hash),
            any_statement: request.any_statement,
            min_security_bits: request.min_security_bits,
        };
        Ok(Self { proof, circuit, expected, charge: None })
    }
}
