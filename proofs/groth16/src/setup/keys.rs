//! A key file from `setup`, without the proving key's points.

use std::sync::Arc;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::PrimeField;
use proofmill_circom::{VALUE_BYTES, proof_json};
use proofmill_core::{
    CircuitFile, Control, Error, Params, Result, Statement, VerifierHash, Witness,
};
use proofmill_snark::{Curve as _, Frame, Matrices, Shape, Verifier, damaged};
use proofmill_system::{
    KeyFormat, KeyOptions, KeyedCircuit, PreparedCircuit, SnarkjsFiles, SystemCircuit,
};

use super::circuit::FixedCircuit;
use super::curve::{SetupCurve, only_on_bn254};
use super::file::{self, Body, Head};
use super::prepared::PreparedKeys;
use super::r1cs::Builder;
use crate::export;
use crate::tables::{LoadedKey, WarmKey};

pub(super) struct SetupKeys<C: SetupCurve> {
    pub(super) circuit: FixedCircuit<C>,
    pub(super) verifier: Verifier<C>,
    hash: VerifierHash,
    body: Option<Body>,
}

pub(crate) fn read(file: &mut dyn CircuitFile) -> Result<Arc<dyn KeyedCircuit>> {
    let frame = Frame::read(file)?;
    match file::curve_of(&frame)? {
        Bn254::NAME => from_head(Head::<Bn254>::read(&frame)?),
        _ => from_head(Head::<Bls12_381>::read(&frame)?),
    }
}

fn from_head<C: SetupCurve>(Head { circuit, key, body }: Head<C>) -> Result<Arc<dyn KeyedCircuit>> {
    if key.lacks_a_contribution() {
        return Err(damaged("a secret of its setup is plain to see"));
    }
    if key.leaves_a_value_unbound() {
        return Err(damaged("it leaves a public value unbound"));
    }
    let hash = blake3::derive_key(
        "proofmill v1 groth16 key from setup",
        &file::head(&circuit, &key, None),
    );
    Ok(Arc::new(SetupKeys { circuit, verifier: Verifier::new(key)?, hash, body }))
}

impl<C: SetupCurve> SetupKeys<C> {
    pub(super) fn body(&self) -> Result<Body> {
        self.body.ok_or_else(Error::only_verifies)
    }

    /// The most memory that the loaded proving key takes, without tables.
    pub(super) fn key_bytes(&self) -> usize {
        // None of our circuits has more terms per row, on average.
        const TERMS_PER_ROW: usize = 4;
        let Some(Body { shape, .. }) = self.body else { return 0 };
        shape.memory_bytes::<C>()
            + TERMS_PER_ROW * shape.rows * Matrices::<C::ScalarField>::TERM_BYTES
    }

    /// The most memory that one proof takes, with the key, its constraints and the MSM buckets.
    pub(super) fn proving_bytes(&self) -> u64 {
        let values = self
            .body
            .map_or(0, |Body { shape: Shape { wires, rows, .. }, .. }| 4 * wires + 24 * rows);
        (self.key_bytes() + VALUE_BYTES * values + (32 << 20).min(1024 * values)) as u64
    }

    fn constraints(&self) -> Result<Builder<C::ScalarField>> {
        let (body, constraints) = (self.body()?, self.circuit.constraints(&Control::default())?);
        if constraints.shape(body.shape.public_wires) != body.shape {
            return Err(damaged("it has another size than its circuit"));
        }
        Ok(constraints)
    }

    fn load(&self, file: &mut dyn CircuitFile) -> Result<LoadedKey<C>> {
        let (body, key) = (self.body()?, &self.verifier.key);
        let matrices = Matrices::from_entries(&self.constraints()?.entries, body.shape);
        body.seek_points(file)?;
        Ok((body.shape.load(file, key)?, matrices))
    }
}

impl<C: SetupCurve> SystemCircuit for SetupKeys<C> {
    fn name(&self) -> &str {
        self.circuit.name
    }

    fn verifier_hash(&self) -> VerifierHash {
        self.hash
    }

    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        let fixed = &self.circuit.params;
        if !given.is_empty() && self.circuit.spell_params(given)? != *fixed {
            return Err(Error::other_params(fixed));
        }
        Ok(fixed.clone())
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        self.circuit.spell_public(given)
    }

    fn has_public_values(&self) -> bool {
        self.circuit.has_public_values()
    }

    fn sample_witness(&self, _: &Params) -> Result<Witness> {
        self.circuit.sample_witness()
    }

    fn prepare(self: Arc<Self>, _: &Params) -> Result<Box<dyn PreparedCircuit>> {
        Ok(Box::new(PreparedKeys { keys: self, warm: None }))
    }
}

impl<C: SetupCurve> KeyedCircuit for SetupKeys<C> {
    fn format(&self) -> &'static str {
        if self.body.is_some() { "proving-key" } else { "verifying-key" }
    }

    fn summary(&self) -> String {
        let params: String =
            self.circuit.params.iter().map(|(key, value)| format!(" {key}={value}")).collect();
        let contents =
            self.body.map_or("only verifies".into(), |body| format!("{} wires", body.shape.wires));
        format!("Groth16 on {} for {}{params}, {contents}", C::NAME, self.circuit.unkeyed_name)
    }

    fn memory_bytes(&self) -> usize {
        const PAIRING_BYTES: usize = 64 << 10;
        PAIRING_BYTES + size_of_val(&self.verifier.key.ic[..]) + self.circuit.memory_bytes()
    }

    fn check_key(&self, file: &mut dyn CircuitFile) -> Result<()> {
        if crate::ONLY_VERIFIES {
            return Err(crate::no_prover());
        }
        let Some(body) = self.body else { return Ok(()) };
        self.constraints()?;
        body.seek_points(file)?;
        body.shape.check(file, &self.verifier.key)
    }

    fn load_prover(
        self: Arc<Self>,
        file: &mut dyn CircuitFile,
        options: KeyOptions,
    ) -> Result<Box<dyn PreparedCircuit>> {
        if crate::ONLY_VERIFIES {
            return Err(crate::no_prover());
        }
        let key = WarmKey::new(self.load(file)?, options.for_tables(self.key_bytes()));
        Ok(Box::new(PreparedKeys { keys: self, warm: Some(key) }))
    }

    fn verifying_key(&self) -> Vec<u8> {
        file::head(&self.circuit, &self.verifier.key, None)
    }

    fn export_key(&self, format: KeyFormat) -> Result<Vec<u8>> {
        C::CAN_BE_EXPORTED.then_some(()).ok_or_else(|| only_on_bn254("circuit"))?;
        export::key(format, &self.verifier, || super::helpers::source(self.circuit.public_bytes()))
    }

    fn verifier_inputs(&self, statement: &Statement) -> Result<Vec<String>> {
        C::CAN_BE_EXPORTED.then_some(()).ok_or_else(|| only_on_bn254("circuit"))?;
        let inputs = self.circuit.public_inputs(statement)?;
        Ok(inputs.iter().map(|input| input.into_bigint().to_string()).collect())
    }

    fn import(&self, files: &SnarkjsFiles, public: &[String]) -> Result<Vec<u8>> {
        if files.public.is_some() {
            return Err(Error::invalid(
                "public_values",
                "under a key from setup, public.json holds the verifier's inputs, and not the statement; name the \
                 public values instead, or use the key that `proofmill zkey export verificationkey` writes",
            ));
        }
        let public = self.circuit.spell_public(public)?;
        let proof = proof_json::read_proof::<C>(&files.proof)?;
        Ok(export::imported(self, self.circuit.params.clone(), public, &proof))
    }
}
