//! The two operations that the host does for a [rewritten](super::rewrite) wasm: division of integers,
//! and the modular inverse.
//!
//! Each function takes addresses in the wasm's memory, and does a bounded amount of work. For
//! anything unusual it gives `None` and changes nothing, and circom's own code then runs. That covers
//! an address outside the memory, a result that overlaps another number, and an operand with no answer.

use crypto_bigint::{NonZero, U256};

use super::inverse::inverse;
use crate::curve::{VALUE_BYTES, limbs};

/// The module from which the functions are imported. Only the rewrite may import them.
pub(super) const MODULE: &str = "proofmill";
pub(super) const DIVIDE: &str = "divide";
pub(super) const INVERT: &str = "invert";

pub(super) fn divide(memory: &mut [u8], addresses: [u32; 4]) -> Option<()> {
    // To circom's code, the address 0 means that a result is not wanted.
    if addresses.contains(&0) {
        return None;
    }
    let [dividend, divisor, quotient_bytes, remainder_bytes] = numbers(memory, addresses)?;
    let (quotient, remainder) = match (limbs::<4>(dividend).0, limbs::<4>(divisor).0) {
        ([dividend, 0, 0, 0], [divisor, 0, 0, 0]) => {
            (U256::from_u64(dividend.checked_div(divisor)?), U256::from_u64(dividend % divisor))
        }
        _ => {
            let divisor = NonZero::new(U256::from_le_slice(divisor)).into_option()?;
            U256::from_le_slice(dividend).div_rem_vartime(&divisor)
        }
    };
    quotient_bytes.copy_from_slice(quotient.to_le_bytes().as_ref());
    remainder_bytes.copy_from_slice(remainder.to_le_bytes().as_ref());
    Some(())
}

pub(super) fn invert(memory: &mut [u8], addresses: [u32; 3]) -> Option<()> {
    let [value, modulus, result] = numbers(memory, addresses)?;
    let inverse = inverse(limbs(value), limbs(modulus))?;
    result.copy_from_slice(inverse.0.map(u64::to_le_bytes).as_flattened());
    Some(())
}

/// Gives `None` unless the numbers are all within the memory, and none overlaps another.
fn numbers<const N: usize>(memory: &mut [u8], addresses: [u32; N]) -> Option<[&mut [u8]; N]> {
    let ranges =
        addresses.map(|start| start as usize..(start as usize).saturating_add(VALUE_BYTES));
    memory.get_disjoint_mut(ranges).ok()
}
