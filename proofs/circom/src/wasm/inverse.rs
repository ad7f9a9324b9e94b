//! The inverse modulo an odd 256-bit number, by Bernstein and Yang's division steps ("Fast constant-time
//! gcd computation and modular inversion"). Like circom's own inverse, it takes a time that depends on
//! the value.
//!
//! The steps turn `(f, g) = (modulus, value)` into `(±gcd, 0)`. Throughout, `d * value = f` and
//! `e * value = g` modulo the modulus, so `d` ends as the inverse or its negative.

use crate::Value;

const BITS: u32 = 62;
const MASK: i64 = (1 << BITS) - 1;
/// Numbers of 256 bits need at most 741 steps (Theorem 11.2), and a round takes [`BITS`] steps.
const MAX_ROUNDS: usize = 12;

/// A signed number in limbs of [`BITS`] bits, lowest first. Only the last limb can be negative.
type Signed = [i64; 5];
const ZERO: Signed = [0; 5];
const ONE: Signed = [1, 0, 0, 0, 0];

/// Gives `None` unless the modulus is odd, and the value is below the modulus and has an inverse.
pub(super) fn inverse(value: Value, modulus: Value) -> Option<Value> {
    if value.0 == [0; 4] || value >= modulus || modulus.0[0].is_multiple_of(2) {
        return None;
    }
    let (modulus_inverse, modulus) = (inverse_modulo_word(modulus.0[0]) as i64, to_signed(modulus));
    let (mut f, mut g, mut d, mut e, mut delta) = (modulus, to_signed(value), ZERO, ONE, 1);
    for _ in 0..MAX_ROUNDS {
        let rows = take_steps(&mut delta, f[0], g[0]);
        [f, g] = rows.map(|[u, v]| shifted_sum([(u, &f), (v, &g)]));
        [d, e] = rows.map(|[u, v]| {
            // This multiple of the modulus makes the sum's lowest limb 0, and keeps the result
            // between `-2 * modulus` and `modulus`.
            let lift = (u & (d[4] >> 63)) + (v & (e[4] >> 63));
            let lowest = u.wrapping_mul(d[0]).wrapping_add(v.wrapping_mul(e[0]));
            let multiple = lift - (modulus_inverse.wrapping_mul(lowest).wrapping_add(lift) & MASK);
            shifted_sum([(u, &d), (v, &e), (multiple, &modulus)])
        });
        if g == ZERO {
            let sign = if f[4] < 0 { -1 } else { 1 };
            let lifted = |it: Signed| signed_sum(1, it, i64::from(it[4] < 0), modulus);
            let inverse = lifted(signed_sum(sign, lifted(d), 0, ZERO));
            return (signed_sum(sign, f, 0, ZERO) == ONE).then(|| from_signed(inverse));
        }
    }
    None
}

/// The inverse of an odd number modulo `2^64`. Each of Newton's steps doubles the correct bits.
pub(super) fn inverse_modulo_word(odd: u64) -> u64 {
    (0..6).fold(1, |guess: u64, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))))
}

/// Takes [`BITS`] steps on the lowest limbs of `f` and `g`. Returns the matrix that turns the whole
/// numbers into `2^BITS` times their new values.
fn take_steps(delta: &mut i64, mut f: i64, mut g: i64) -> [[i64; 2]; 2] {
    let (mut f_row, mut g_row, mut steps_left) = ([1i64, 0], [0i64, 1], BITS);
    loop {
        let zeros = (g | 1 << steps_left).trailing_zeros();
        (g, f_row) = (g >> zeros, f_row.map(|it| it << zeros));
        *delta += i64::from(zeros);
        steps_left -= zeros;
        if steps_left == 0 {
            return [f_row, g_row];
        }
        if *delta > 0 {
            (*delta, f, g) = (-*delta, g, f.wrapping_neg());
            (f_row, g_row) = (g_row, f_row.map(i64::wrapping_neg));
        }
        // The next `1 - delta` steps swap nothing, so one multiple of `f` stands for up to six of them.
        // Modulo 64, `f * (f * f - 2)` is `-1 / f`.
        let steps = (1 - *delta).min(i64::from(steps_left.min(6)));
        let multiple =
            g.wrapping_mul(f).wrapping_mul(f.wrapping_mul(f).wrapping_sub(2)) & ((1 << steps) - 1);
        g = g.wrapping_add(multiple.wrapping_mul(f));
        g_row = [0, 1].map(|at| g_row[at].wrapping_add(multiple.wrapping_mul(f_row[at])));
    }
}

/// Adds up the products, and drops the sum's lowest limb, which must be 0.
#[inline(always)]
fn shifted_sum<const N: usize>(terms: [(i64, &Signed); N]) -> Signed {
    let (mut sum, mut carry) = (ZERO, 0);
    for at in 0..5 {
        for (factor, number) in terms {
            carry += i128::from(factor) * i128::from(number[at]);
        }
        if at > 0 {
            sum[at - 1] = carry as i64 & MASK;
        }
        carry >>= BITS;
    }
    sum[4] = carry as i64;
    sum
}

/// Computes `a * x + b * y`, for factors of -1, 0 or 1.
fn signed_sum(a: i64, x: Signed, b: i64, y: Signed) -> Signed {
    shifted_sum([(a << BITS, &x), (b << BITS, &y)])
}

fn to_signed(number: Value) -> Signed {
    let [a, b, c, d] = number.0;
    [a, a >> 62 | b << 2, b >> 60 | c << 4, c >> 58 | d << 6, d >> 56].map(|it| it as i64 & MASK)
}

fn from_signed(number: Signed) -> Value {
    let [a, b, c, d, e] = number.map(|it| it as u64);
    Value::new([a | b << 62, b >> 2 | c << 60, c >> 4 | d << 58, d >> 6 | e << 56])
}

#[cfg(test)]
#[test]
fn agrees_with_the_library_for_any_modulus() {
    use ark_ff::{BigInteger, PrimeField};
    use num_bigint::BigUint;

    let (rng, mut counts) = (&mut fastrand::Rng::with_seed(1), [0, 0]);
    let mut number = || {
        let limbs = [(); 4].map(|()| [0, u64::MAX, rng.u64(..), rng.u64(..)][rng.usize(..4)]);
        Value::new(limbs) >> [0, 2, rng.u32(..256)][rng.usize(..3)]
    };
    for _ in 0..2000 {
        for modulus in [ark_bn254::Fr::MODULUS, ark_bls12_381::Fr::MODULUS, number(), number()] {
            let value = number();
            let is_allowed = modulus.is_odd() && !value.is_zero() && value < modulus;
            let expected =
                is_allowed.then(|| BigUint::from(value).modinv(&modulus.into())).flatten();
            assert_eq!(inverse(value, modulus).map(BigUint::from), expected, "{value} {modulus}");
            counts[usize::from(expected.is_some())] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 1000), "{counts:?}");
}
