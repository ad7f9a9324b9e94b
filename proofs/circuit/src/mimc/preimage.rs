//! The parameter, witness and public value of the statement "I know two field elements that have
//! this hash."

use crypto_bigint::U256;
use proofmill_core::{Code, Error, Params, Result, Witness};
use zeroize::Zeroizing;

use super::{Arithmetic, NAME, constants, hash};
use crate::definition::{number_param, only_params};
use crate::json;

/// The name of the circuit's only parameter.
pub const ROUNDS: &str = "rounds";
/// The hash has degree 3^rounds, and a meet-in-the-middle attack reduces that to its square root.
/// With fewer rounds the square root is below 2^128, which allows an interpolation attack.
const SAFE_ROUNDS: usize = 162;
const MAX_ROUNDS: usize = 1 << 14;
const INPUTS: [&str; 2] = ["left", "right"];

/// An unsigned 256-bit integer, little-endian.
pub type Number = [u8; 32];

/// A field of at least 120 bits. Each element is written as an integer below the field's size.
pub trait Field: Send + Sync + 'static {
    /// An element of the field.
    type Element: Copy + PartialEq + Send + Sync;
    /// The field's size, as error messages show it.
    const SIZE: &str;
    /// The number of bytes that any element fits in.
    const BYTES: usize;

    /// Converts a number to an element. Returns `None` unless the number is below the field's size.
    fn element(number: &Number) -> Option<Self::Element>;
    /// The inverse of [`element`](Self::element).
    fn number(element: Self::Element) -> Number;
    /// `a + b`.
    fn add(a: Self::Element, b: Self::Element) -> Self::Element;
    /// `a · b`.
    fn mul(a: Self::Element, b: Self::Element) -> Self::Element;
}

/// Reads the number of rounds from `params`, and ignores any other parameter.
pub fn rounds(params: &Params) -> Result<usize> {
    let rounds = number_param(params, ROUNDS)?.unwrap_or(SAFE_ROUNDS);
    let code = if rounds == 0 { Code::InvalidField } else { Code::LimitExceeded };
    let refusal = || Error::new(code, format!("mimc takes 1 to {MAX_ROUNDS} rounds, not {rounds}"));
    (1..=MAX_ROUNDS).contains(&rounds).then_some(rounds).ok_or_else(|| refusal().in_field("params"))
}

/// Implements [`Definition::params`](crate::Definition::params) for a proof system that adds no
/// parameters of its own.
pub fn params(given: &Params) -> Result<Params> {
    only_params(NAME, given, &[ROUNDS])?;
    Ok(Params::from([(ROUNDS.into(), rounds(given)?.to_string())]))
}

/// Returns a warning if there are too few rounds for the hash to hide its input.
pub fn weakness(params: &Params) -> Option<String> {
    let rounds = rounds(params).ok().filter(|&rounds| rounds < SAFE_ROUNDS)?;
    Some(format!(
        "fit for benchmarks only: mimc needs {SAFE_ROUNDS} rounds to resist inversion, and has {rounds}"
    ))
}

/// Returns a witness for benchmarks.
pub fn sample_witness() -> Witness {
    Witness::new(br#"{"left": "1", "right": "2"}"#.to_vec())
}

/// MiMC over the field `F`, with a fixed number of rounds.
pub struct Preimage<F: Field> {
    constants: Vec<F::Element>,
}

impl<F: Field> Preimage<F> {
    /// Derives the round constants. `rounds` must be at least 1.
    pub fn new(rounds: usize) -> Self {
        Self { constants: constants(rounds, F::BYTES, F::element) }
    }

    /// The round constants, one per round.
    pub fn constants(&self) -> &[F::Element] {
        &self.constants
    }

    /// Computes the hash on plain values.
    pub fn hash(&self, input: [F::Element; 2]) -> F::Element {
        hash(&mut Plain::<F>(std::marker::PhantomData), input, &self.constants)
    }

    /// Implements [`Relation::evaluate`](crate::Relation::evaluate).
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

    /// Reads the two input elements from a witness that [`evaluate`](Self::evaluate) packed.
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

    /// Unpacks the two input elements and checks that they give the hash in `public`. Returns the
    /// elements and the hash.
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

    /// Parses the hash, which is the only public value.
    pub fn read_hash(public: &[String]) -> Result<F::Element> {
        match public {
            [hash] => Self::parse("the hash", hash),
            _ => Err(format!("mimc has one public value, the hash; got {}", public.len())),
        }
        .map_err(|why| Error::invalid("public_values", why))
    }

    /// Implements [`Definition::public`](crate::Definition::public).
    pub fn public(given: &[String]) -> Result<Vec<String>> {
        Ok(vec![Self::spell(Self::read_hash(given)?)])
    }

    fn parse(what: &str, text: &str) -> Result<F::Element, String> {
        let number = U256::from_str_radix_vartime(text.trim(), 10).ok();
        let element = number.and_then(|number| F::element(&number.to_le_bytes().into()));
        element.ok_or_else(|| format!("{what} must be a decimal number below {}", F::SIZE))
    }

    /// Formats an element in decimal.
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
