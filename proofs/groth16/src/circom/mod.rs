//! A circom circuit: a `.zkey`, with its `.wasm` appended if it has one, or a
//! `verification_key.json` alone.

mod flaw;
pub(crate) mod input;
pub(crate) mod json;
pub(crate) mod key_json;
mod kind;
mod proof_json;
mod sections;
mod task;
pub(crate) mod wasm;
mod wtns;
mod zkey;

use std::io::{Read, SeekFrom};
use std::sync::Arc;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::PrimeField;
pub use proof_json::{CALLDATA_BODY_BYTES, calldata, snarkjs};
use proofmill_core::text::quoted;
use proofmill_core::{
    CircuitFile, Code, Control, Error, KeyedCircuit, Params, ProofSystem, Result, Sandbox, Snarkjs,
    VerifierHash, Wiped, Witness,
};
use proofmill_snark::{Curve as _, Verifier, VerifyingKey};

use self::flaw::{NO_CONTRIBUTION, flaw_of};
use self::input::Signals;
use self::key_json::KeyJson;
use self::kind::Kind;
use self::sections::Sections;
pub use self::task::run_public_values_task;
use self::wasm::Wasm;
use self::zkey::Zkey;
use crate::SYSTEM;
use crate::curve::{Curve, VALUE_BYTES, Value};
use crate::system::Groth16;
use crate::tables::WarmKey;

/// What every such circuit is called in its proofs. Their verifier hashes tell them apart.
pub(crate) const CIRCUIT: &str = "circom";
/// As many as always fit in a statement.
const MAX_PUBLIC_VALUES: usize = 12_000;
/// The one parameter, which only a key with no contribution has.
const WEAKNESS: (&str, &str) = ("contribution", "none");

pub(crate) struct Circom<C: Curve> {
    pub(crate) verifier: Arc<Verifier<C>>,
    /// Why anyone can forge proofs under this key, if they can, as a sentence for a user.
    pub(crate) flaw: Option<&'static str>,
    hash: VerifierHash,
    zkey: Option<Zkey<C>>,
    wasm: Option<Wasm>,
}

fn bad_file(message: impl Into<String>) -> Error {
    Error::invalid("circuit", message)
}

fn bad_witness(message: impl Into<String>) -> Error {
    Error::invalid("witness", message)
}

/// Whether a file that starts with these bytes is for [`read`].
pub(crate) fn is_key(start: &[u8]) -> bool {
    Kind::of(start).is_some()
}

/// Reads the verifying key and the wasm. A proving key's points are left where they are.
pub(crate) fn read(file: &mut dyn CircuitFile, sandbox: Sandbox) -> Result<Arc<dyn KeyedCircuit>> {
    let mut start = Vec::new();
    file.rewind()
        .and_then(|()| file.take(kind::START_BYTES).read_to_end(&mut start))
        .map_err(Error::unreadable_circuit)?;
    match Kind::of(&start) {
        Some(Kind::Zkey) => {
            let sections = zkey::index(file)?;
            match zkey::curve(file, &sections)? {
                Bn254::NAME => Ok(Arc::new(Circom::<Bn254>::from_zkey(file, sections, sandbox)?)),
                _ => Ok(Arc::new(Circom::<Bls12_381>::from_zkey(file, sections, sandbox)?)),
            }
        }
        Some(Kind::Wasm) => {
            Err(bad_file("a .wasm is no circuit without its .zkey, which comes first"))
        }
        Some(Kind::Source) => Err(bad_file(
            "this looks like circom source code; compile it with circom, make its key with snarkjs, \
             and give the .zkey and the .wasm",
        )),
        Some(Kind::Other(extension)) => Err(bad_file(format!(
            "this is a .{extension} file; a circom circuit is a .zkey or a verification_key.json"
        ))),
        Some(Kind::Json) | None => {
            let text = tail(file, 0, key_json::MAX_BYTES, "a verification key")?;
            let json = KeyJson::parse(&text)?;
            match json.curve()? {
                Bn254::NAME => Ok(Arc::new(Circom::<Bn254>::new(json.key()?, None, None)?)),
                _ => Ok(Arc::new(Circom::<Bls12_381>::new(json.key()?, None, None)?)),
            }
        }
    }
}

/// The rest of a file.
fn tail(file: &mut dyn CircuitFile, start: u64, limit: u64, what: &str) -> Result<Vec<u8>> {
    let size = file.seek(SeekFrom::End(0)).map_err(Error::unreadable_circuit)? - start;
    if size > limit {
        let message = format!("{what} of {size} bytes passes the limit of {limit}");
        return Err(Error::new(Code::LimitExceeded, message).in_field("circuit"));
    }
    let mut bytes = vec![0; size as usize];
    file.seek(SeekFrom::Start(start))
        .and_then(|_| file.read_exact(&mut bytes))
        .map_err(Error::unreadable_circuit)?;
    Ok(bytes)
}

fn check_public_count(count: usize) -> Result<()> {
    if count > MAX_PUBLIC_VALUES {
        let message = format!("{count} public values pass the limit of {MAX_PUBLIC_VALUES}");
        return Err(Error::new(Code::LimitExceeded, message).in_field("circuit"));
    }
    Ok(())
}

/// Why a proof with these parameters shows nothing, if that is so.
pub fn weakness(params: &Params) -> Option<String> {
    params.contains_key(WEAKNESS.0).then(|| NO_CONTRIBUTION.into())
}

impl<C: Curve> Circom<C> {
    fn new(key: VerifyingKey<C>, zkey: Option<Zkey<C>>, wasm: Option<Wasm>) -> Result<Self> {
        let flaw = flaw_of(&key);
        Ok(Self { flaw, hash: key.hash(), verifier: Verifier::new(key)?.into(), zkey, wasm })
    }

    fn from_zkey(file: &mut dyn CircuitFile, sections: Sections, sandbox: Sandbox) -> Result<Self> {
        let end = sections.end;
        let (zkey, key) = Zkey::open(file, sections)?;
        let code = tail(file, end, wasm::MAX_BYTES, "a wasm")?;
        let wasm = (!code.is_empty()).then(|| Wasm::read(code, sandbox)).transpose()?;
        Self::new(key, Some(zkey), wasm)
    }

    fn zkey(&self) -> Result<&Zkey<C>> {
        let message =
            "this circuit is a verification key, and only verifies; proving needs its .zkey";
        self.zkey.as_ref().ok_or_else(|| bad_file(message))
    }

    fn wasm(&self) -> Result<&Wasm> {
        let message =
            "the input is not a .wtns file, and the circuit has no .wasm to compute one from JSON";
        self.wasm.as_ref().ok_or_else(|| bad_witness(message))
    }

    /// The most memory that its proving key takes, without tables.
    pub(crate) fn key_bytes(&self) -> usize {
        self.zkey.as_ref().map_or(0, Zkey::memory_bytes)
    }

    /// The most memory that one proof takes, with the key and without the wasm.
    pub(crate) fn proving_bytes(&self) -> u64 {
        const BUCKETS: usize = 32 << 20;
        // The witness is sealed, open, decoded and joined to the quotient, which takes under six columns.
        let values = self.zkey.as_ref().map_or(0, |zkey| 4 * zkey.wires + 7 * zkey.rows);
        let bytes = self.key_bytes() + (VALUE_BYTES * values) + BUCKETS.min(4096 * values);
        bytes as u64
    }

    /// Every wire's value, from what [`accept`](KeyedCircuit::accept) gave.
    pub(crate) fn wires(&self, witness: &Witness, control: &Control) -> Result<Wiped<Value>> {
        let count = self.zkey()?.wires;
        let wires = match witness.expose() {
            file if file.starts_with(wtns::MAGIC) => wtns::read::<C>(file, count)?,
            packed => self.wasm()?.run(&Signals::unpack(packed)?, count, control)?,
        };
        if wires[0] != Value::one() {
            return Err(bad_witness("the witness does not start with the constant 1"));
        }
        match wires.iter().position(|value| *value >= C::ScalarField::MODULUS) {
            Some(wire) => {
                Err(bad_witness(format!("value {wire} of the witness is not below the modulus")))
            }
            None => Ok(wires),
        }
    }

    pub(crate) fn public_of(&self, wires: &[Value]) -> Vec<String> {
        wires[1..=self.verifier.public_count()].iter().map(Value::to_string).collect()
    }
}

fn mismatch(message: String) -> Error {
    Error::new(Code::StatementMismatch, message).in_field("public_values")
}

fn check_value_count<C: Curve>(verifier: &Verifier<C>, found: usize) -> Result<()> {
    let wanted = verifier.public_count();
    if found != wanted {
        return Err(mismatch(format!("the key takes {wanted} public values, not {found}")));
    }
    Ok(())
}

/// A number that no proof under this key can have makes the proof invalid. What is no number is
/// the caller's mistake.
pub(crate) fn public_values<C: Curve>(
    verifier: &Verifier<C>,
    given: &[String],
) -> Result<Vec<C::ScalarField>> {
    check_value_count(verifier, given.len())?;
    let value = |(index, text): (usize, &String)| {
        let not_a_number =
            || format!("public value {index} is not a whole number: {}", quoted(text));
        let number =
            json::natural(text).ok_or_else(|| Error::invalid("public_values", not_a_number()))?;
        json::element(number)
            .ok_or_else(|| mismatch(format!("public value {index} is not below the modulus")))
    };
    given.iter().enumerate().map(value).collect()
}

impl<C: Curve> KeyedCircuit for Circom<C> {
    fn name(&self) -> &'static str {
        CIRCUIT
    }

    fn system(&self) -> &'static str {
        SYSTEM
    }

    fn format(&self) -> &'static str {
        if self.zkey.is_some() { "zkey" } else { "verification-key" }
    }

    fn verifier_hash(&self) -> VerifierHash {
        self.hash
    }

    fn summary(&self) -> String {
        let public = self.verifier.public_count();
        let takes = match (&self.zkey, &self.wasm) {
            (None, _) => "only verifies".into(),
            (Some(zkey), None) => format!("{} wires, no wasm", zkey.wires),
            (Some(zkey), Some(_)) => format!("{} wires, with its wasm", zkey.wires),
        };
        let weak = self.flaw.map(|flaw| format!("; 0 bits: {flaw}")).unwrap_or_default();
        format!("Groth16 on {}, {public} public, {takes}{weak}", C::NAME)
    }

    fn flaw(&self) -> Option<&'static str> {
        self.flaw
    }

    fn memory_bytes(&self) -> usize {
        const PAIRINGS: usize = 64 << 10;
        PAIRINGS
            + size_of_val(&self.verifier.key.ic[..])
            + self.wasm.as_ref().map_or(0, Wasm::code_bytes)
    }

    fn params(&self, given: &Params) -> Result<Params> {
        let weakness = self.verifier.key.lacks_a_contribution().then_some(WEAKNESS);
        match given.iter().find(|(key, value)| Some((&key[..], &value[..])) != weakness) {
            Some((key, _)) => Err(Error::invalid(
                "params",
                format!("a circom circuit has no parameter {}", quoted(key)),
            )),
            None => {
                Ok(weakness.map(|(key, value)| (key.into(), value.into())).into_iter().collect())
            }
        }
    }

    fn binds_a_context(&self) -> bool {
        false
    }

    fn sample_witness(&self) -> Option<Witness> {
        None
    }

    fn public_count(&self) -> Option<usize> {
        Some(self.verifier.public_count())
    }

    fn public(&self, given: &[String]) -> Result<Vec<String>> {
        Ok(public_values(&self.verifier, given)?
            .iter()
            .map(|value| value.into_bigint().to_string())
            .collect())
    }

    fn check_wasm(&self) -> Result<()> {
        let Some((zkey, wasm)) = self.zkey.as_ref().zip(self.wasm.as_ref()) else { return Ok(()) };
        let mismatch = |why| Err(bad_file(format!("the wasm and the key do not match: {why}")));
        match wasm.shape()? {
            (prime, _) if prime != C::ScalarField::MODULUS => {
                mismatch(format!("the key is on {}, and the wasm is for another field", C::NAME))
            }
            (_, wires) if wires != zkey.wires => {
                mismatch(format!("the key has {} wires, and the wasm {wires}", zkey.wires))
            }
            _ => Ok(()),
        }
    }

    fn check_key(&self, file: &mut dyn CircuitFile) -> Result<()> {
        self.zkey.as_ref().map_or(Ok(()), |zkey| zkey.check(file, &self.verifier.key))
    }

    fn accept(&self, witness: Witness) -> Result<(Witness, Option<Vec<String>>)> {
        self.zkey()?;
        if witness.expose().starts_with(wtns::MAGIC) {
            let public = self.public_of(&self.wires(&witness, &Control::default())?);
            return Ok((witness, Some(public)));
        }
        let wasm = self.wasm()?;
        let signals = Signals::parse::<C::ScalarField>(witness.expose(), wasm.input_count()?)?;
        wasm.check(&signals)?;
        Ok((signals.pack(), None))
    }

    fn public_values_task(&self, witness: &Witness) -> Result<Witness> {
        Ok(task::pack(self.wasm()?, self.verifier.public_count(), witness))
    }

    fn witness_bytes(&self) -> u64 {
        self.wasm.as_ref().map_or(0, Wasm::memory_limit)
    }

    fn verifier(self: Arc<Self>) -> Box<dyn ProofSystem> {
        Box::new(Groth16::new(&self, None))
    }

    fn prover(
        self: Arc<Self>,
        file: &mut dyn CircuitFile,
        room: u64,
        table_bytes: u64,
    ) -> Result<Box<dyn ProofSystem>> {
        let key = self.zkey()?.load(file, &self.verifier.key)?;
        let budget = table_bytes.min(room.saturating_sub(self.key_bytes() as u64));
        Ok(Box::new(Groth16::new(&self, Some(WarmKey::new(key, budget)))))
    }

    fn verifying_key(&self) -> Vec<u8> {
        key_json::write(&self.verifier)
    }

    fn import(&self, snarkjs: &Snarkjs, named: &[String]) -> Result<Vec<u8>> {
        proof_json::import(self, snarkjs, named)
    }
}
