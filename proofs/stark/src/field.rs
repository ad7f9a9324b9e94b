//! MiMC's field here: Goldilocks, of the prime p = 2^64 - 2^32 + 1, extended by u with u² = 7.

use p3_field::extension::BinomiallyExtendable;
use p3_field::{Algebra, PrimeField64};
use p3_goldilocks::Goldilocks;
use proofmill_circuit::mimc::{self, Field, Number};

pub(crate) type Preimage = mimc::Preimage<Mimc>;
/// a + b·u, which users write as the number a + b·p. The halves may be values or expressions.
pub(crate) type Pair<T = Goldilocks> = [T; 2];

const P: u128 = Goldilocks::ORDER_U64 as u128;

/// The circuit `mimc`.
pub(crate) struct Mimc;

pub(crate) fn add<T: Algebra<Goldilocks>>([a, b]: Pair<T>, [c, d]: Pair<T>) -> Pair<T> {
    [a + c, b + d]
}

pub(crate) fn mul<T: Algebra<Goldilocks>>([a, b]: Pair<T>, [c, d]: Pair<T>) -> Pair<T> {
    let u_squared = <Goldilocks as BinomiallyExtendable<2>>::W;
    [a.clone() * c.clone() + b.clone() * d.clone() * u_squared, a * d + b * c]
}

impl Field for Mimc {
    type Element = Pair;
    const SIZE: &str = "(2^64 - 2^32 + 1)^2";
    const BYTES: usize = 16;

    fn element(number: &Number) -> Option<Pair> {
        let [low, high] = [0, 1].map(|half| u128::from_le_bytes(number.as_chunks().0[half]));
        (high == 0 && low < P * P)
            .then(|| [low % P, low / P].map(|half| Goldilocks::new(half as u64)))
    }

    fn number(element: Pair) -> Number {
        let [a, b] = element.map(|half| u128::from(half.as_canonical_u64()));
        let mut number = Number::default();
        number[..Self::BYTES].copy_from_slice(&(a + b * P).to_le_bytes());
        number
    }

    fn add(a: Pair, b: Pair) -> Pair {
        add(a, b)
    }

    fn mul(a: Pair, b: Pair) -> Pair {
        mul(a, b)
    }
}
