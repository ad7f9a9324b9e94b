//! MiMC in its Feistel form, with cubing.

use std::sync::Arc;

use proofmill_core::{Code, Error, Params, Result, Witness};
use zeroize::Zeroizing;

use crate::definition::{number_param, only_params};
use crate::ring::{Builder, Circuit, Fp, Netlist, Ring, element_at, pack};
use crate::{Claim, Definition, Gates, Relation, json};

const ROUNDS: &str = "rounds";
/// 2 · log3(p), rounded up. With fewer, the hash's degree is low enough to interpolate.
const SAFE_ROUNDS: usize = 162;
const MAX_ROUNDS: usize = 1 << 14;
const INPUTS: [&str; 2] = ["left", "right"];

/// "I know the two field elements that have this hash."
#[derive(Clone, Copy)]
pub struct Mimc;

impl Mimc {
    /// Each round takes (l, r) to (r + (l + c)³, l). A bare Feistel network runs backwards, so the
    /// hash is the left output plus the left input.
    pub fn netlist<R: Ring>(rounds: usize) -> Netlist<R> {
        let mut stream =
            blake3::Hasher::new_derive_key("proofmill v1 mimc constants").finalize_xof();
        let candidates = std::iter::repeat_with(|| {
            let mut bytes = [0; 16];
            stream.fill(&mut bytes);
            element_at::<R>(&bytes, 0)
        });
        let mut gates = Builder::new();
        let [input, mut right] = INPUTS.map(|_| gates.input(1)[0]);
        let mut left = input;
        for constant in candidates.flatten().take(rounds) {
            let base = gates.add(left, constant.into());
            let square = gates.mul(base, base);
            let cube = gates.mul(square, base);
            (left, right) = (gates.add(right, cube), left);
        }
        let hash = gates.add(left, input);
        gates.output(&[hash]);
        gates.finish()
    }

    /// Says so if these parameters are too weak for the hash to hide its input.
    pub fn weakness(params: &Params) -> Option<String> {
        let rounds = rounds(params).ok().filter(|&rounds| rounds < SAFE_ROUNDS)?;
        Some(format!(
            "fit for benchmarks only: mimc needs {SAFE_ROUNDS} rounds to resist inversion, and has {rounds}"
        ))
    }
}

fn rounds(params: &Params) -> Result<usize> {
    only_params("mimc", params, &[ROUNDS])?;
    let rounds = number_param(params, ROUNDS)?.unwrap_or(SAFE_ROUNDS);
    let code = if rounds == 0 { Code::InvalidField } else { Code::LimitExceeded };
    let refusal = || Error::new(code, format!("mimc takes 1 to {MAX_ROUNDS} rounds, not {rounds}"));
    (1..=MAX_ROUNDS).contains(&rounds).then_some(rounds).ok_or_else(|| refusal().in_field("params"))
}

fn element(what: &str, text: &str) -> Result<Fp, String> {
    let element = text.trim().parse().ok().and_then(Fp::from_bits);
    element.ok_or_else(|| format!("{what} must be a decimal number below 2^128 - 173"))
}

fn read_hash(public: &[String]) -> Result<Fp> {
    match public {
        [hash] => element("the hash", hash),
        _ => Err(format!("mimc has one public value, the hash; got {}", public.len())),
    }
    .map_err(|why| Error::invalid("public", why))
}

impl Definition for Mimc {
    fn name(&self) -> &str {
        "mimc"
    }

    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        Ok(Params::from([(ROUNDS.into(), rounds(given)?.to_string())]))
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        Ok(vec![read_hash(given)?.to_string()])
    }

    fn compile(&self, params: &Params) -> Result<Arc<dyn Relation>> {
        Ok(Arc::new(Preimage(Self::netlist(rounds(params)?).compile(&[])?)))
    }

    fn sample_witness(&self, _: &Params) -> Result<Witness> {
        Ok(Witness::new(br#"{"left": "1", "right": "2"}"#.to_vec()))
    }
}

struct Preimage(Circuit<Fp>);

impl Relation for Preimage {
    fn gates(&self) -> Gates<'_> {
        Gates::Field(&self.0)
    }

    fn evaluate(&self, witness: &Witness) -> Result<(Witness, Vec<String>)> {
        let mut secret = Zeroizing::new([Fp::default(); 2]);
        for ((slot, name), value) in
            secret.iter_mut().zip(INPUTS).zip(json::fields(witness, &INPUTS)?)
        {
            // A bare number is read from its own digits, so it stays exact.
            let text = json::string(value).unwrap_or_else(|| value.get().to_owned().into());
            *slot = element(name, &text).map_err(json::invalid)?;
        }
        let hash = self.0.evaluate(&*secret, &[])?[0];
        Ok((Witness::new(pack(&*secret)), vec![hash.to_string()]))
    }

    fn claim(&self, public: &[String]) -> Result<Claim> {
        Ok(Claim { input: Vec::new(), output: pack(&[read_hash(public)?]).to_vec() })
    }
}
