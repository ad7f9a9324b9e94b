//! A circom circuit's keys and wasm, without the proving key's points.

use std::sync::Arc;

use proofmill_circom::input::Signals;
use proofmill_circom::{
    Circuit, Curve, VALUE_BYTES, Value, Wasm, Zkey, key_json, proof_json, public, task, wtns,
};
use proofmill_core::text::quoted;
use proofmill_core::{
    CircuitFile, Control, Error, Params, Result, Statement, VerifierHash, Wiped, Witness,
};
use proofmill_snark::{Matrices, Verifier};
use proofmill_system::{
    KeyFormat, KeyOptions, KeyedCircuit, PreparedCircuit, ProverInput, PublicValues, SnarkjsFiles,
    SystemCircuit,
};

use super::flaw::flaw_of;
use super::prepared::PreparedCircom;
use super::{CIRCUIT, NO_CONTRIBUTION_PARAM};
use crate::export;
use crate::tables::WarmKey;

pub(super) struct CircomKeys<C: Curve> {
    pub(super) verifier: Arc<Verifier<C>>,
    /// Why anyone can forge proofs under this key, if they can, as a sentence for a user.
    pub(super) flaw: Option<&'static str>,
    hash: VerifierHash,
    zkey: Option<Zkey<C>>,
    wasm: Option<Wasm>,
}

impl<C: Curve> CircomKeys<C> {
    pub(super) fn new(Circuit { key, zkey, wasm }: Circuit<C>) -> Result<Self> {
        let flaw = flaw_of(&key);
        Ok(Self { flaw, hash: key.hash(), verifier: Verifier::new(key)?.into(), zkey, wasm })
    }

    fn zkey(&self) -> Result<&Zkey<C>> {
        let message =
            "this circuit is a verification key, and only verifies; proving needs its .zkey";
        self.zkey.as_ref().ok_or_else(|| Error::invalid("circuit", message))
    }

    fn wasm(&self) -> Result<&Wasm> {
        let message =
            "the input is not a .wtns file, and the circuit has no .wasm to compute one from JSON";
        self.wasm.as_ref().ok_or_else(|| Error::invalid("witness", message))
    }

    /// The most memory that the loaded proving key takes, without tables.
    pub(super) fn key_bytes(&self) -> usize {
        self.zkey.as_ref().map_or(0, |Zkey { shape, terms, .. }| {
            shape.memory_bytes::<C>() + terms * Matrices::<C::ScalarField>::TERM_BYTES
        })
    }

    /// The most memory that one proof takes, with the key and without the wasm.
    pub(super) fn proving_bytes(&self) -> u64 {
        const BUCKET_BYTES: usize = 64 << 20;
        // There are three copies of the witness: opened, decoded, and split for the MSMs. The three
        // columns of the transforms take under four values for each row.
        let values =
            self.zkey.as_ref().map_or(0, |zkey| 3 * zkey.shape.wires + 4 * zkey.shape.rows);
        (self.key_bytes() + VALUE_BYTES * values + BUCKET_BYTES.min(4096 * values)) as u64
    }

    /// Checks a `.wtns` or an `input.json`. The API calls this function, so it must not run the wasm.
    pub(super) fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        self.zkey()?;
        if witness.expose().starts_with(wtns::MAGIC) {
            let public = self.public_values(&self.wires(&witness, &Control::default())?);
            return Ok((witness, public).into());
        }
        let wasm = self.wasm()?;
        let signals = Signals::parse::<C::ScalarField>(witness.expose(), wasm.max_input_count()?)?;
        wasm.check(&signals)?;
        let (count, memory_bytes) = (self.verifier.public_count(), wasm.memory_limit());
        Ok(ProverInput {
            secret: signals.pack(),
            public: PublicValues::Deferred { count, memory_bytes },
        })
    }

    /// Computes every wire's value, for a secret from [`read_witness`](Self::read_witness).
    pub(super) fn wires(&self, secret: &Witness, control: &Control) -> Result<Wiped<Value>> {
        let count = self.zkey()?.shape.wires;
        let wires = match secret.expose() {
            file if file.starts_with(wtns::MAGIC) => wtns::read::<C>(file, count)?,
            packed => self.wasm()?.run(&Signals::unpack(packed)?, count, control)?,
        };
        wtns::check_values::<C>(&wires).map(|()| wires)
    }

    pub(super) fn public_values(&self, wires: &[Value]) -> Vec<String> {
        wires[1..=self.verifier.public_count()].iter().map(Value::to_string).collect()
    }
}

impl<C: Curve> SystemCircuit for CircomKeys<C> {
    fn name(&self) -> &str {
        CIRCUIT
    }

    fn verifier_hash(&self) -> VerifierHash {
        self.hash
    }

    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        let param = self.verifier.key.lacks_a_contribution().then_some(NO_CONTRIBUTION_PARAM);
        match given.iter().find(|(key, value)| Some((&key[..], &value[..])) != param) {
            Some((key, _)) => Err(Error::invalid(
                "params",
                format!("a circom circuit has no parameter {}", quoted(key)),
            )),
            None => Ok(param.map(|(key, value)| (key.into(), value.into())).into_iter().collect()),
        }
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        public::spell::<C::ScalarField>(given, self.verifier.public_count())
    }

    fn has_public_values(&self) -> bool {
        self.verifier.public_count() > 0
    }

    fn binds_a_context(&self) -> bool {
        false
    }

    fn prepare(self: Arc<Self>, _: &Params) -> Result<Box<dyn PreparedCircuit>> {
        Ok(Box::new(PreparedCircom::new(&self, None)))
    }
}

impl<C: Curve> KeyedCircuit for CircomKeys<C> {
    fn format(&self) -> &'static str {
        if self.zkey.is_some() { "zkey" } else { "verification-key" }
    }

    fn summary(&self) -> String {
        let public = self.verifier.public_count();
        let contents = match (&self.zkey, &self.wasm) {
            (None, _) => "only verifies".into(),
            (Some(zkey), None) => format!("{} wires, no wasm", zkey.shape.wires),
            (Some(zkey), Some(_)) => format!("{} wires, with its wasm", zkey.shape.wires),
        };
        let flaw = self.flaw.map(|flaw| format!("; 0 bits: {flaw}")).unwrap_or_default();
        format!("Groth16 on {}, {public} public, {contents}{flaw}", C::NAME)
    }

    fn flaw(&self) -> Option<&'static str> {
        self.flaw
    }

    fn memory_bytes(&self) -> usize {
        const PAIRING_BYTES: usize = 64 << 10;
        PAIRING_BYTES
            + size_of_val(&self.verifier.key.ic[..])
            + self.wasm.as_ref().map_or(0, Wasm::code_bytes)
    }

    fn verifying_key(&self) -> Vec<u8> {
        key_json::write(&self.verifier)
    }

    fn check_key(&self, file: &mut dyn CircuitFile) -> Result<()> {
        if crate::ONLY_VERIFIES {
            return Err(crate::no_prover());
        }
        self.zkey.as_ref().map_or(Ok(()), |zkey| zkey.check(file, &self.verifier.key))
    }

    fn load_prover(
        self: Arc<Self>,
        file: &mut dyn CircuitFile,
        options: KeyOptions,
    ) -> Result<Box<dyn PreparedCircuit>> {
        if crate::ONLY_VERIFIES {
            return Err(crate::no_prover());
        }
        if let Some((wasm, folder)) =
            self.wasm.as_ref().zip(options.local.clone().and_then(|it| it.folder))
        {
            wasm.keep_compiled_in(folder);
        }
        let mapped = options.local.as_ref().map(|local| &local.bytes);
        let loaded = self.zkey()?.load(file, mapped, &self.verifier.key, options.threads)?;
        let key = WarmKey::new(loaded, options.for_tables(self.key_bytes()));
        Ok(Box::new(PreparedCircom::new(&self, Some(key))))
    }

    fn check_witness_generator(&self) -> Result<()> {
        let Some((zkey, wasm)) = self.zkey.as_ref().zip(self.wasm.as_ref()) else { return Ok(()) };
        wasm.check_matches_key::<C>(zkey.shape.wires)
    }

    fn public_values_in(&self, witness: &mut dyn CircuitFile) -> Result<Vec<String>> {
        let (wires, count) = (self.zkey()?.shape.wires, 1 + self.verifier.public_count());
        let first = wtns::read_first::<C>(witness, wires, count)?;
        wtns::check_values::<C>(&first).map(|()| self.public_values(&first))
    }

    fn public_values_task(&self, secret: &Witness) -> Result<Witness> {
        Ok(task::pack(self.wasm()?, self.verifier.public_count(), secret))
    }

    fn import(&self, files: &SnarkjsFiles, public: &[String]) -> Result<Vec<u8>> {
        let params = self.params(&Params::new(), None)?;
        let public = match &files.public {
            Some(file) => {
                proof_json::read_public::<C::ScalarField>(file, Some(self.verifier.public_count()))?
            }
            None => self.public(&params, public)?,
        };
        Ok(export::imported(self, params, public, &proof_json::read_proof::<C>(&files.proof)?))
    }

    fn export_key(&self, format: KeyFormat) -> Result<Vec<u8>> {
        export::key(format, &self.verifier, String::new)
    }

    fn verifier_inputs(&self, statement: &Statement) -> Result<Vec<String>> {
        Ok(statement.public.clone())
    }
}
