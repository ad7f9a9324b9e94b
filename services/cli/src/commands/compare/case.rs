//! Measures one circuit under one system, on one thread. Each case runs in its own process, so that
//! other cases neither raise its peak memory nor warm its caches.

use std::io::Cursor;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use proofmill_catalog::{Catalog, Effort, Expected, Limits, PendingProof, Request, Verification};
use proofmill_core::{Control, Params, ProofFile};
use serde::{Deserialize, Serialize};

use crate::commands::percentile_ms;
use crate::failure::{Exit, Failure, Result};
use proofmill_server::memory::peak_bytes;

/// The maximum number of proofs that are verified as one batch.
const BATCH: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Case {
    pub(super) circuit: String,
    pub(super) system: String,
    pub(super) params: Params,
    pub(super) security_bits: Option<u32>,
    pub(super) time: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Figures {
    /// The time to make keys. For a system without keys, the time of the precomputation that is
    /// done once per circuit.
    pub(super) setup_ms: f64,
    pub(super) prove_ms: f64,
    pub(super) verify_ms: f64,
    /// The verification time per proof, when the proofs are verified as a batch.
    pub(super) batch_verify_ms: f64,
    /// The proof's size without the header, which holds the statement.
    pub(super) body_bytes: u64,
    pub(super) proving_key_bytes: u64,
    pub(super) verifying_key_bytes: u64,
    pub(super) peak_memory_bytes: Option<u64>,
    pub(super) security_bits: u32,
    /// The proven and conjectured levels are set only for a system that has a conjectured level.
    pub(super) proven_security_bits: Option<u32>,
    pub(super) conjectured_security_bits: Option<u32>,
    pub(super) trusted_setup: bool,
}

/// Runs in the child process: measures one case and prints its figures as JSON.
pub(crate) fn measure(case: &str) -> Result<Exit> {
    let case: Case = serde_json::from_str(case).map_err(|why| Failure::input(why.to_string()))?;
    println!("{}", serde_json::json!(case.measure()?));
    Ok(Exit::Done)
}

impl Case {
    pub(super) fn measure_in_child(&self) -> Result<Figures> {
        let failed = |why: String| {
            Failure::service(format!("cannot measure {} with {}: {why}", self.circuit, self.system))
        };
        let run = |program| {
            Command::new(program)
                .arg("measure")
                .arg(serde_json::json!(self).to_string())
                .stdin(Stdio::null())
                .output()
        };
        let child = std::env::current_exe().and_then(run).map_err(|why| failed(why.to_string()))?;
        let said = String::from_utf8_lossy(&child.stderr);
        serde_json::from_slice(&child.stdout).map_err(|_| {
            match said.trim().strip_prefix("error: ") {
                Some(why) => failed(why.into()),
                None => failed(format!("its process ended with {}", child.status)),
            }
        })
    }

    fn measure(&self) -> Result<Figures> {
        let catalog = Catalog::new(Limits { cache_bytes: 2 << 30, ..Limits::default() });
        let (control, system) = (Control::default(), catalog.system(&self.system)?);
        let needs_keys = system.has_setup_for(&self.circuit);
        let mut circuit = catalog.built_in(&self.circuit)?;
        let (started, mut key_bytes) = (Instant::now(), [0; 2]);
        if needs_keys {
            let mut key = Vec::new();
            let verifying = system.setup(Some(&circuit), &self.params, &mut key, &control)?;
            key_bytes = [key.len() as u64, verifying.len() as u64];
            let key: Arc<[u8]> = key.into();
            circuit = catalog.read(move || Ok(Cursor::new(key.clone())))?;
        }
        let making_keys = started.elapsed();
        let plan = catalog.plan(Request {
            witness: catalog.sample_witness(&circuit, Some(&self.system), &self.params)?,
            circuit: circuit.clone(),
            system: Some(self.system.clone()),
            params: self.params.clone(),
            public: Vec::new(),
            context: Vec::new(),
            effort: self.security_bits.map_or(Effort::Default, Effort::SecurityBits),
        })?;
        let statement = &plan.statement;
        catalog.warm_up(&circuit, statement)?;
        let setup = if needs_keys { making_keys } else { started.elapsed() };

        let mut file = Vec::new();
        let prove_ms = self.median(|| {
            file = catalog.prove(&circuit, statement, &plan.options, &plan.witness, &control)?;
            Ok(())
        })?;
        let expected = Expected {
            circuit: Some(circuit),
            system: Some(self.system.clone()),
            params: statement.params.clone(),
            public: statement.public.clone(),
            min_security_bits: Some(plan.level.security_bits),
            ..Expected::default()
        };
        let verify_ms = self.median(|| verify(&catalog, &file, &expected, 1))?;
        let batch_verify_ms = match system.verifies_in_batches {
            true => self.median(|| verify(&catalog, &file, &expected, BATCH))? / BATCH as f64,
            false => verify_ms,
        };
        Ok(Figures {
            setup_ms: setup.as_secs_f64() * 1e3,
            prove_ms,
            verify_ms,
            batch_verify_ms,
            body_bytes: ProofFile::parse(&file)?.body.len() as u64,
            proving_key_bytes: key_bytes[0],
            verifying_key_bytes: key_bytes[1],
            peak_memory_bytes: peak_bytes(),
            security_bits: plan.level.security_bits,
            proven_security_bits: plan.level.conjectured_bits.map(|_| plan.level.security_bits),
            conjectured_security_bits: plan.level.conjectured_bits,
            trusted_setup: plan.level.trusted_setup,
        })
    }

    fn median(&self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let (started, mut times) = (Instant::now(), Vec::new());
        while times.len() < 3 || started.elapsed() < self.time {
            let start = Instant::now();
            work()?;
            times.push(start.elapsed());
        }
        Ok(percentile_ms(&mut times, 0.5))
    }
}

/// Verifies `count` copies of a proof in the way that the service verifies a batch.
fn verify(catalog: &Catalog, file: &[u8], expected: &Expected, count: usize) -> Result<()> {
    let (control, mut verdicts, mut pending) = (Control::default(), Vec::new(), Vec::new());
    for _ in 0..count {
        match catalog.start_verifying(file, expected, &control)? {
            Verification::Done(verdict) => verdicts.push(verdict),
            Verification::Pending(proof) => pending.push(proof),
        }
    }
    verdicts.extend(PendingProof::finish_all(pending, &control)?);
    verdicts
        .into_iter()
        .find_map(|verdict| verdict.reason)
        .map_or(Ok(()), |reason| Err(reason.into()))
}
