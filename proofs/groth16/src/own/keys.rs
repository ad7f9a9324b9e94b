//! A key from `setup` as a circuit of its own.

use std::sync::Arc;

use ark_bls12_381::{Bls12_381, Fr, g1, g2};
use ark_ff::Field;
use proofmill_core::text::quoted;
use proofmill_core::{
    CircuitFile, Control, Error, KeyedCircuit, Params, ProofSystem, Result, Snarkjs, VerifierHash,
    Witness,
};
use proofmill_msm::Bases;

use super::file::{self, Body, Head, damaged};
use super::r1cs::Builder;
use super::subject::Subject;
use super::system::Own;
use crate::SYSTEM;
use crate::curve::VALUE_BYTES;
use crate::prover::ProvingKey;
use crate::quotient::{Constraints, Term};
use crate::tables::WarmKey;
use crate::verifier::Verifier;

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
    let hash = blake3::derive_key(
        "proofmill v1 groth16 key from setup",
        &file::head(&subject, &key, None),
    );
    Ok(Arc::new(Keys { subject, verifier: Verifier::new(key)?, hash, body }))
}

impl Keys {
    pub(super) fn body(&self) -> Result<Body> {
        let message =
            "this circuit is a verifying key, and only verifies; proving needs its proving.key";
        self.body.ok_or_else(|| Error::invalid("circuit", message))
    }

    /// Without tables. No row of our circuits has more terms, on average.
    pub(super) fn key_bytes(&self) -> usize {
        const TERMS_A_ROW: usize = 4;
        let Some(Body { wires, rows, .. }) = self.body else { return 0 };
        (3 * wires + rows) * Bases::<g1::Config>::POINT_BYTES
            + wires * Bases::<g2::Config>::POINT_BYTES
            + Constraints::<Fr>::memory_bytes(rows, TERMS_A_ROW * rows)
    }

    /// With the key, the constraints that it is loaded with, and the buckets.
    pub(super) fn proving_bytes(&self) -> u64 {
        let values = self.body.map_or(0, |Body { wires, rows, .. }| 4 * wires + 24 * rows);
        (self.key_bytes() + VALUE_BYTES * values + (32 << 20).min(1024 * values)) as u64
    }

    fn constraints(&self) -> Result<Builder> {
        let (body, constraints) = (self.body()?, self.subject.constraints(&Control::default())?);
        if (constraints.wires, constraints.rows.next_power_of_two()) != (body.wires, body.rows) {
            return Err(damaged("it has another size than its circuit"));
        }
        Ok(constraints)
    }

    fn load(&self, file: &mut dyn CircuitFile) -> Result<ProvingKey<Bls12_381>> {
        let (body, key) = (self.body()?, &self.verifier.key);
        let montgomery = Fr::from(2u8).pow([8 * VALUE_BYTES as u64]);
        let entries = self.constraints()?.entries.into_iter().filter(|entry| entry.matrix < 2);
        let terms = entries.map(|entry| Term {
            line: 2 * entry.row + u32::from(entry.matrix),
            wire: entry.wire,
            coefficient: entry.coefficient * montgomery,
        });
        let constraints = Constraints::new(body.rows, terms.collect());

        let (mut fixed, mut second) = (Vec::new(), Bases::with_capacity(body.wires));
        let mut first = [body.wires, body.wires, body.wires + body.rows].map(Bases::with_capacity);
        let take = |index: usize, point| match index.checked_sub(2) {
            None => fixed.push(point),
            Some(index) => first[(index / body.wires).min(2)].push(point),
        };
        body.read_points(file, key, take, |point| second.push(point))?;
        let [a, b, c] = first;
        Ok(ProvingKey {
            alpha: key.alpha,
            beta: (fixed[0], key.beta),
            delta: (fixed[1], key.delta),
            public_wires: key.ic.len(),
            constraints,
            a,
            b: (b, second),
            c,
        })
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
            self.body.map_or("only verifies".into(), |body| format!("{} wires", body.wires));
        format!("Groth16 on BLS12-381 for {}{params}, {takes}", self.subject.bare_name())
    }

    fn memory_bytes(&self) -> usize {
        const PAIRINGS: usize = 64 << 10;
        PAIRINGS + size_of_val(&self.verifier.key.ic[..]) + self.subject.memory_bytes()
    }

    fn params(&self, given: &Params) -> Result<Params> {
        let fixed = &self.subject.params;
        if !given.is_empty() && self.subject.spell_params(given)? != *fixed {
            let fixed: Vec<_> = fixed.iter().map(|(key, value)| format!("{key}={value}")).collect();
            return Err(Error::invalid(
                "params",
                format!("these keys were made for {}", quoted(&fixed.join(" "))),
            ));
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

    fn check_wasm(&self) -> Result<()> {
        Ok(())
    }

    fn check_key(&self, file: &mut dyn CircuitFile) -> Result<()> {
        let Some(body) = self.body else { return Ok(()) };
        self.constraints()?;
        body.read_points(file, &self.verifier.key, |_, _| (), drop)
    }

    fn accept(&self, witness: Witness) -> Result<(Witness, Option<Vec<String>>)> {
        self.body()?;
        self.subject.evaluate(&witness).map(|(secret, public)| (secret, Some(public)))
    }

    fn witness_bytes(&self) -> u64 {
        0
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

    fn import(&self, _: &Snarkjs, _: &[String]) -> Result<Vec<u8>> {
        Err(Error::invalid(
            "circuit",
            "a snarkjs proof needs its circom circuit or verification key",
        ))
    }
}
