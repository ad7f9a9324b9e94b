//! From a request to its proof and its circuit.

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

/// How long a call goes on taking a name to mean the same circuit.
const RECALL: Duration = Duration::from_secs(1);
const MAX_RECALLED: usize = 1024;
/// The most that a circom statement takes in a reply, beside its public values.
const STATEMENT_OVERHEAD_BYTES: usize = 256;

/// A request whose circuit and job have been looked up.
pub(super) struct Item {
    pub(super) proof: Proof,
    pub(super) circuit: Option<WantedCircuit>,
    /// Without its circuit.
    pub(super) expected: Expected,
    /// The memory for its proof, unless the request's covers that.
    pub(super) charge: Option<Charge>,
}

/// The circuit that a verifier named.
#[derive(Clone)]
pub(super) enum WantedCircuit {
    BuiltIn(Circuit),
    /// The name or the hash that was given, and the row that it found.
    Stored(Arc<(String, RegisteredCircuit)>),
}

impl WantedCircuit {
    /// This may read a file, so it is for a blocking thread.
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

/// The circuits that one call has named. Looking one up can cost more than a proof in a batch.
#[derive(Default)]
pub(super) struct Named(Mutex<HashMap<String, (Instant, WantedCircuit)>>);

impl Named {
    async fn find(&self, call: &Call, reference: String) -> Result<WantedCircuit, Failure> {
        if let Ok(circuit) = call.catalog.built_in(&reference) {
            return Ok(WantedCircuit::BuiltIn(circuit));
        }
        let mut known = self.0.lock().await;
        if let Some((_, found)) = known.get(&reference).filter(|(at, _)| at.elapsed() < RECALL) {
            return Ok(found.clone());
        }
        let stored = call.find_stored(&reference, Purpose::Verifying).await;
        let stored = stored.map_err(|failure| failure.within("statement"))?;
        let found = WantedCircuit::Stored((reference.clone(), stored).into());
        if known.len() == MAX_RECALLED {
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
    /// The most that its statement takes in a reply.
    pub(super) fn statement_bytes(&self, catalog: &Catalog) -> usize {
        if let Proof::Snarkjs(SnarkjsFiles { public, .. }) = &self.proof {
            // Hex grows by a fifth in decimal, and a bare digit gains a tag and a length.
            let named: usize = self.expected.public.iter().map(|value| value.len() + 2).sum();
            return STATEMENT_OVERHEAD_BYTES + 3 * public.as_ref().map_or(named, Vec::len) / 2;
        }
        self.proof.statement().map_or(0, |statement| {
            statement_message(catalog, statement, u32::MAX, true).encoded_len()
        })
    }

    pub(super) async fn look_up(
        call: &Call,
        named: &Named,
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
        // A statement as the API gives it back names a file by its verifier hash alone.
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
