//! A key from `setup` as a circuit of its own.

use std::sync::Arc;

use ark_bls12_381::{Bls12_381, Fr};
use ark_ff::Field;
use proofmill_core::{
    CircuitFile, Control, Error, KeyedCircuit, Params, ProofSystem, Result, VerifierHash, Witness,
};
use proofmill_snark::{Shape, Verifier, damaged};

use super::file::{self, Body, Head};
use super::r1cs::Builder;
use super::subject::Subject;
use super::system::Own;
use crate::SYSTEM;
use crate::constraints::{Constraints, Term};
use crate::curve::VALUE_BYTES;
use crate::tables::{Loaded, WarmKey};

pub(super) struct Keys {
    pub(super) subject: Subject,
    pub(super) verifier: Verifier<Bls12_381>,
    hash: VerifierHash,
    body: Option<Body>,
}

pub(crate) fn read(file: &mut dyn CircuitFile) -> Result<Arc<dyn KeyedCircuit>> {
    let Head { subject, key, body } = Head::read(file)?;
    if key.lacks_a_contribution() {
        return Err(damaged("a secret of its setup is plain to see"));
    }
    if key.leaves_a_value_unbound() {
        return Err(damaged("it leaves a public value unbound"));
    }
    let hash = blake3::derive_key(
        "proofmill v1 groth16 key from setup",
        &file::head(&subject, &key, None),
    );
    Ok(Arc::new(Keys { subject, verifier: Verifier::new(key)?, hash, body }))
}

impl Keys {
    pub(super) fn body(&self) -> Result<Body> {
        self.body.ok_or_else(Error::only_verifies)
    }

    /// Without tables. No row of our circuits has more terms, on average.
    pub(super) fn key_bytes(&self) -> usize {
        const TERMS_A_ROW: usize = 4;
        let Some(Body { shape, .. }) = self.body else { return 0 };
        shape.memory_bytes::<Bls12_381>()
            + Constraints::<Fr>::memory_bytes(shape.rows, TERMS_A_ROW * shape.rows)
    }

    /// With the key, the constraints that it is loaded with, and the buckets.
    pub(super) fn proving_bytes(&self) -> u64 {
        let values = self
            .body
            .map_or(0, |Body { shape: Shape { wires, rows, .. }, .. }| 4 * wires + 24 * rows);
        (self.key_bytes() + VALUE_BYTES * values + (32 << 20).min(1024 * values)) as u64
    }

    fn constraints(&self) -> Result<Builder> {
        let (body, constraints) = (self.body()?, self.subject.constraints(&Control::default())?);
        if constraints.shape(body.shape.public_wires) != body.shape {
            return Err(damaged("it has another size than its circuit"));
        }
        Ok(constraints)
    }

    fn load(&self, file: &mut dyn CircuitFile) -> Result<Loaded<Bls12_381>> {
        let (body, key) = (self.body()?, &self.verifier.key);
        let montgomery = Fr::from(2u8).pow([8 * VALUE_BYTES as u64]);
        let entries = self.constraints()?.entries.into_iter().filter(|entry| entry.matrix < 2);
        let terms = entries.map(|entry| Term {
            line: 2 * entry.row + u32::from(entry.matrix),
            wire: entry.wire,
            coefficient: entry.coefficient * montgomery,
        });
        let constraints = Constraints::new(body.shape.rows, terms.collect());
        body.seek_points(file)?;
        Ok((body.shape.load(file, key)?, constraints))
    }
}

impl KeyedCircuit for Keys {
    fn name(&self) -> &'static str {
        self.subject.name
    }

    fn system(&self) -> &'static str {
        SYSTEM
    }

    fn format(&self) -> &'static str {
        if self.body.is_some() { "proving-key" } else { "verifying-key" }
    }

    fn verifier_hash(&self) -> VerifierHash {
        self.hash
    }

    fn summary(&self) -> String {
        let params: String =
            self.subject.params.iter().map(|(key, value)| format!(" {key}={value}")).collect();
        let takes =
            self.body.map_or("only verifies".into(), |body| format!("{} wires", body.shape.wires));
        format!("Groth16 on BLS12-381 for {}{params}, {takes}", self.subject.bare_name())
    }

    fn memory_bytes(&self) -> usize {
        const PAIRINGS: usize = 64 << 10;
        PAIRINGS + size_of_val(&self.verifier.key.ic[..]) + self.subject.memory_bytes()
    }

    fn params(&self, given: &Params) -> Result<Params> {
        let fixed = &self.subject.params;
        if !given.is_empty() && self.subject.spell_params(given)? != *fixed {
            return Err(Error::other_params(fixed));
        }
        Ok(fixed.clone())
    }

    fn binds_a_context(&self) -> bool {
        true
    }

    fn sample_witness(&self) -> Option<Witness> {
        self.subject.sample_witness().ok()
    }

    fn public_count(&self) -> Option<usize> {
        None
    }

    fn public(&self, given: &[String]) -> Result<Vec<String>> {
        self.subject.spell_public(given)
    }

    fn check_key(&self, file: &mut dyn CircuitFile) -> Result<()> {
        let Some(body) = self.body else { return Ok(()) };
        self.constraints()?;
        body.seek_points(file)?;
        body.shape.check(file, &self.verifier.key)
    }

    fn accept(&self, witness: Witness) -> Result<(Witness, Option<Vec<String>>)> {
        self.body()?;
        self.subject.evaluate(&witness).map(|(secret, public)| (secret, Some(public)))
    }

    fn verifier(self: Arc<Self>) -> Box<dyn ProofSystem> {
        Box::new(Own { keys: self, warm: None })
    }

    fn prover(
        self: Arc<Self>,
        file: &mut dyn CircuitFile,
        room: u64,
        table_bytes: u64,
    ) -> Result<Box<dyn ProofSystem>> {
        let budget = table_bytes.min(room.saturating_sub(self.key_bytes() as u64));
        Ok(Box::new(Own { warm: Some(WarmKey::new(self.load(file)?, budget)), keys: self }))
    }

    fn verifying_key(&self) -> Vec<u8> {
        file::head(&self.subject, &self.verifier.key, None)
    }
}
