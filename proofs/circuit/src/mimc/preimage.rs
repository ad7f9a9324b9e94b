//! "I know the two field elements that have this hash": its parameter, witness and public value.

use crypto_bigint::U256;
use proofmill_core::{Code, Error, Params, Result, Witness};
use zeroize::Zeroizing;

use super::{Arithmetic, NAME, constants, hash};
use crate::definition::{number_param, only_params};
use crate::json;

/// The circuit's one parameter.
pub const ROUNDS: &str = "rounds";
/// The hash's degree is 3 to the rounds, and meeting in the middle takes its square root. With fewer
/// that is below 2^128, low enough to interpolate.
const SAFE_ROUNDS: usize = 162;
const MAX_ROUNDS: usize = 1 << 14;
const INPUTS: [&str; 2] = ["left", "right"];

/// A whole number, little-endian.
pub type Number = [u8; 32];

/// A field of at least 120 bits, whose elements are written as the numbers below its size.
pub trait Field: Send + Sync + 'static {
    /// What it is made of.
    type Element: Copy + PartialEq + Send + Sync;
    /// Its size, for an error.
    const SIZE: &str;
    /// Enough for any element's number.
    const BYTES: usize;

    /// The element with this number, if that is below the size.
    fn element(number: &Number) -> Option<Self::Element>;
    /// The inverse of [`element`](Self::element).
    fn number(element: Self::Element) -> Number;
    /// `a + b`.
    fn add(a: Self::Element, b: Self::Element) -> Self::Element;
    /// `a · b`.
    fn mul(a: Self::Element, b: Self::Element) -> Self::Element;
}

/// The rounds among these parameters, which may have others.
pub fn rounds(params: &Params) -> Result<usize> {
    let rounds = number_param(params, ROUNDS)?.unwrap_or(SAFE_ROUNDS);
    let code = if rounds == 0 { Code::InvalidField } else { Code::LimitExceeded };
    let refusal = || Error::new(code, format!("mimc takes 1 to {MAX_ROUNDS} rounds, not {rounds}"));
    (1..=MAX_ROUNDS).contains(&rounds).then_some(rounds).ok_or_else(|| refusal().in_field("params"))
}

/// [`Definition::params`](crate::Definition::params), for a system that adds none.
pub fn params(given: &Params) -> Result<Params> {
    only_params(NAME, given, &[ROUNDS])?;
    Ok(Params::from([(ROUNDS.into(), rounds(given)?.to_string())]))
}

/// Says so if these parameters are too weak for the hash to hide its input.
pub fn weakness(params: &Params) -> Option<String> {
    let rounds = rounds(params).ok().filter(|&rounds| rounds < SAFE_ROUNDS)?;
    Some(format!(
        "fit for benchmarks only: mimc needs {SAFE_ROUNDS} rounds to resist inversion, and has {rounds}"
    ))
}

/// A witness to benchmark with.
pub fn sample_witness() -> Witness {
    Witness::new(br#"{"left": "1", "right": "2"}"#.to_vec())
}

/// MiMC with some number of rounds, in one field.
pub struct Preimage<F: Field> {
    constants: Vec<F::Element>,
}

impl<F: Field> Preimage<F> {
    /// With at least one round.
    pub fn new(rounds: usize) -> Self {
        Self { constants: constants(rounds, F::BYTES, F::element) }
    }

    /// One for each round.
    pub fn constants(&self) -> &[F::Element] {
        &self.constants
    }

    /// The hash, in the clear.
    pub fn hash(&self, input: [F::Element; 2]) -> F::Element {
        hash(&mut Plain::<F>(std::marker::PhantomData), input, &self.constants)
    }

    /// [`Relation::evaluate`](crate::Relation::evaluate).
    pub fn evaluate(&self, witness: &Witness) -> Result<(Witness, Vec<String>)> {
        let mut packed = Zeroizing::new(Vec::with_capacity(2 * F::BYTES));
        for (name, value) in INPUTS.iter().zip(json::fields(&json::text(witness)?, &INPUTS)?) {
            let element = Self::parse(name, &json::digits(value)).map_err(json::invalid)?;
            packed.extend(&F::number(element)[..F::BYTES]);
        }
        let packed = Witness::new(packed);
        let hash = self.hash(Self::unpack(&packed)?);
        Ok((packed, vec![Self::spell(hash)]))
    }

    /// The two elements of what [`evaluate`](Self::evaluate) gave.
    pub fn unpack(packed: &Witness) -> Result<[F::Element; 2]> {
        let element = |bytes: &[u8]| {
            let mut number = Zeroizing::new(Number::default());
            number[..F::BYTES].copy_from_slice(bytes);
            F::element(&number)
        };
        let halves = Some(packed.expose())
            .filter(|bytes| bytes.len() == 2 * F::BYTES)
            .map(|bytes| bytes.split_at(F::BYTES));
        let input = halves.and_then(|(left, right)| Some([element(left)?, element(right)?]));
        input.ok_or_else(|| json::invalid("the secret input is not two elements of the field"))
    }

    /// The same, if they have the hash among these public values. With it, that hash.
    pub fn open(
        &self,
        packed: &Witness,
        public: &[String],
    ) -> Result<([F::Element; 2], F::Element)> {
        let (input, hash) = (Self::unpack(packed)?, Self::read_hash(public)?);
        if self.hash(input) != hash {
            return Err(Error::other_public_values());
        }
        Ok((input, hash))
    }

    /// The one public value.
    pub fn read_hash(public: &[String]) -> Result<F::Element> {
        match public {
            [hash] => Self::parse("the hash", hash),
            _ => Err(format!("mimc has one public value, the hash; got {}", public.len())),
        }
        .map_err(|why| Error::invalid("public_values", why))
    }

    /// [`Definition::public`](crate::Definition::public).
    pub fn public(given: &[String]) -> Result<Vec<String>> {
        Ok(vec![Self::spell(Self::read_hash(given)?)])
    }

    fn parse(what: &str, text: &str) -> Result<F::Element, String> {
        let number = U256::from_str_radix_vartime(text.trim(), 10).ok();
        let element = number.and_then(|number| F::element(&number.to_le_bytes().into()));
        element.ok_or_else(|| format!("{what} must be a decimal number below {}", F::SIZE))
    }

    /// In decimal.
    pub fn spell(element: F::Element) -> String {
        U256::from_le_slice(&F::number(element)).to_string_radix_vartime(10)
    }
}

struct Plain<F>(std::marker::PhantomData<F>);

impl<F: Field> Arithmetic for Plain<F> {
    type Value = F::Element;
    type Constant = F::Element;

    fn add(&mut self, a: F::Element, b: F::Element) -> F::Element {
        F::add(a, b)
    }

    fn offset(&mut self, a: F::Element, constant: F::Element) -> F::Element {
        F::add(a, constant)
    }

    fn square(&mut self, a: F::Element) -> F::Element {
        F::mul(a, a)
    }

    fn mul_add(&mut self, a: F::Element, b: F::Element, c: F::Element) -> F::Element {
        F::add(F::mul(a, b), c)
    }
}
