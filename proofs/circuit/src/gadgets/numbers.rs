//! Unsigned numbers. Both operands of a gadget have one width.

use super::{Bits, and, not, xor};
use crate::ring::{Bit, Builder, Ring, Wire};

/// The lowest `width` bits of a constant.
pub fn constant(value: u64, width: usize) -> Bits {
    (0..width as u32).map(|k| Bit::from(value.unbounded_shr(k) & 1 == 1).into()).collect()
}

/// The value of a number of up to 64 bits, if it is known while the circuit is built.
pub fn to_constant(number: &[Wire<Bit>]) -> Option<u64> {
    assert!(number.len() <= 64);
    number
        .iter()
        .rev()
        .try_fold(0, |value, bit| Some(value << 1 | bit.as_constant()?.to_bits() as u64))
}

/// How many bits it takes to write every number up to `max`.
pub fn width_for(max: usize) -> usize {
    (usize::BITS - max.leading_zeros()) as usize
}

/// Drops a number's highest bits, or adds zeros above them.
pub fn resize(number: &[Wire<Bit>], width: usize) -> Bits {
    number.iter().copied().chain(std::iter::repeat(Wire::FALSE)).take(width).collect()
}

fn add_with_carry(
    gates: &mut Builder<Bit>,
    a: &[Wire<Bit>],
    b: &[Wire<Bit>],
    mut carry: Wire<Bit>,
) -> (Bits, Wire<Bit>) {
    assert_eq!(a.len(), b.len());
    let full_adder = |(&a, &b)| {
        let (a_differs, b_differs) = (xor(gates, a, carry), xor(gates, b, carry));
        let both_differ = and(gates, a_differs, b_differs);
        carry = xor(gates, carry, both_differ);
        xor(gates, a_differs, b)
    };
    (a.iter().zip(b).map(full_adder).collect(), carry)
}

/// Returns `a + b` at the same width, and whether it overflowed.
pub fn add(gates: &mut Builder<Bit>, a: &[Wire<Bit>], b: &[Wire<Bit>]) -> (Bits, Wire<Bit>) {
    add_with_carry(gates, a, b, Wire::FALSE)
}

/// Returns `a + b` at the same width, for one AND less than [`add`].
pub fn wrapping_add(gates: &mut Builder<Bit>, a: &[Wire<Bit>], b: &[Wire<Bit>]) -> Bits {
    assert_eq!(a.len(), b.len());
    let Some(top) = a.len().checked_sub(1) else { return Bits::new() };
    let (mut sum, carry) = add(gates, &a[..top], &b[..top]);
    let top_bits = xor(gates, a[top], b[top]);
    sum.push(xor(gates, top_bits, carry));
    sum
}

/// Returns `a − b` at the same width, and whether it went below zero.
pub fn subtract(gates: &mut Builder<Bit>, a: &[Wire<Bit>], b: &[Wire<Bit>]) -> (Bits, Wire<Bit>) {
    let complement: Bits = b.iter().map(|&bit| not(gates, bit)).collect();
    let (difference, carry) = add_with_carry(gates, a, &complement, Wire::TRUE);
    (difference, not(gates, carry))
}

/// Whether `a < b`.
pub fn less_than(gates: &mut Builder<Bit>, a: &[Wire<Bit>], b: &[Wire<Bit>]) -> Wire<Bit> {
    subtract(gates, a, b).1
}

/// Returns `a · b`, at twice the width.
pub fn multiply(gates: &mut Builder<Bit>, a: &[Wire<Bit>], b: &[Wire<Bit>]) -> Bits {
    assert_eq!(a.len(), b.len());
    let mut product = constant(0, a.len());
    for (place, &bit) in b.iter().enumerate() {
        let row: Bits = a.iter().map(|&a| and(gates, a, bit)).collect();
        let upper = product.split_off(place);
        let (sum, carry) = add(gates, &upper, &row);
        product.extend(sum.into_iter().chain([carry]));
    }
    product
}
