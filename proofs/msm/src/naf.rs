//! A scalar in non-adjacent form (NAF): a few odd, signed digits, each at its own bit position.

use crate::ScalarField;

/// Each digit is below `2^(WIDTH - 1)` in size, and a full scalar has about 42 of them.
pub(crate) const WIDTH: u32 = 5;
/// How many odd multiples of a point the digits of [`WIDTH`] need.
pub(crate) const MULTIPLES: usize = 1 << (WIDTH - 2);

/// Stands for `±(2 · multiple + 1) · 2^position`, times lambda if it is from the scalar's second part.
#[derive(Clone, Copy, Default)]
pub(crate) struct Digit {
    pub(crate) position: u8,
    pub(crate) multiple: u8,
    pub(crate) is_negative: bool,
    pub(crate) is_second: bool,
}

/// Returns the digits of a scalar that has been [split](ScalarField::split) in two.
pub(crate) fn digits<F: ScalarField>(split: &F::BigInt, width: u32) -> impl Iterator<Item = Digit> {
    const { assert!(F::PARTS == 2) };
    [false, true].into_iter().flat_map(move |is_second| {
        let limbs = &split.as_ref()[2 * usize::from(is_second)..];
        let part = i128::from(limbs[0]) | i128::from(limbs[1]) << 64;
        let mut left = part.unsigned_abs();
        std::iter::from_fn(move || {
            let position = (left != 0).then(|| left.trailing_zeros())?;
            let value = ((left >> position) as i8) << (8 - width) >> (8 - width);
            left = left.wrapping_sub((i128::from(value) << position) as u128);
            Some(Digit {
                position: position as u8,
                multiple: value.unsigned_abs() / 2,
                is_negative: (value < 0) != (part < 0),
                is_second,
            })
        })
    })
}
