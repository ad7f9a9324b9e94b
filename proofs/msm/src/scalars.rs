//! Scalars in the form that MSMs take. They are kept in *pieces*, so that threads can prepare them
//! side by side.

use ark_ff::BigInteger;
use proofmill_core::{Control, Result, Wiped, parallel};

use crate::ScalarField;

/// The number of scalars in each piece but the last.
pub const PIECE_LENGTH: usize = 1024;

/// One bit for each position in a piece.
pub(crate) type Positions = [u64; PIECE_LENGTH / 64];

/// Returns the positions that are in both sets, in order.
#[inline(always)]
pub(crate) fn in_both(one: &Positions, other: &Positions) -> impl Iterator<Item = usize> {
    one.iter().zip(other).enumerate().flat_map(|(word, (one, other))| {
        let mut left = one & other;
        std::iter::from_fn(move || {
            let lowest = (left != 0).then(|| 64 * word + left.trailing_zeros() as usize);
            left &= left.wrapping_sub(1);
            lowest
        })
    })
}

pub(crate) fn count_in_both(one: &Positions, other: &Positions) -> usize {
    one.iter().zip(other).map(|(one, other)| (one & other).count_ones() as usize).sum()
}

/// Most wires of a real circuit are 0 or 1. A scalar of 0 costs nothing, and one of 1 needs no digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    One,
    Other,
}

/// Up to [`PIECE_LENGTH`] neighbouring scalars.
pub struct Piece<F: ScalarField> {
    /// Each scalar of [`Class::Other`], after [`ScalarField::split`].
    split: Wiped<F::BigInt>,
    classes: Wiped<Positions>,
    /// The mean length of the scalars of [`Class::Other`], with both parts counted.
    pub(crate) mean_bits: usize,
}

impl<F: ScalarField> Piece<F> {
    /// Prepares plain numbers (not in Montgomery form) that are below the modulus.
    pub fn new(mut scalars: Wiped<F::BigInt>) -> Self {
        assert!(scalars.len() <= PIECE_LENGTH);
        let (mut classes, mut bits) = (Wiped::new(2, Positions::default()), 0);
        for (at, scalar) in scalars.iter_mut().enumerate() {
            let (lowest, rest) = (scalar.as_ref()[0], &scalar.as_ref()[1..]);
            if lowest < 2 && rest.iter().all(|&limb| limb == 0) {
                classes[Class::One as usize][at / 64] |= lowest << (at % 64);
            } else {
                classes[Class::Other as usize][at / 64] |= 1 << (at % 64);
                bits += scalar.num_bits() as usize;
                *scalar = F::split(scalar);
            }
        }
        let others = &classes[Class::Other as usize];
        let mean_bits = bits / count_in_both(others, others).max(1);
        Self { split: scalars, classes, mean_bits }
    }

    pub(crate) fn positions(&self, class: Class) -> &Positions {
        &self.classes[class as usize]
    }

    /// The limbs of one part of a scalar of [`Class::Other`].
    #[inline(always)]
    pub(crate) fn part(&self, at: usize, part: usize) -> &[u64] {
        let limbs = F::BigInt::NUM_LIMBS / F::PARTS;
        &self.split[at].as_ref()[part * limbs..][..limbs]
    }
}

/// A list of scalars, which several MSMs can share.
pub struct Scalars<F: ScalarField>(pub(crate) Vec<Piece<F>>);

impl<F: ScalarField> Scalars<F> {
    /// Prepares plain numbers (not in Montgomery form) that are below the modulus.
    pub fn new(scalars: &[F::BigInt], control: &Control) -> Result<Self> {
        let pieces = scalars.chunks(PIECE_LENGTH);
        parallel::try_map(control.threads_now().min(pieces.len() / 4), pieces, |piece| {
            control.proceed()?;
            Ok(Piece::new(Wiped::from_vec(piece.into(), Default::default())))
        })
        .map(Self)
    }

    /// Joins pieces, all but the last of which must be full.
    pub fn from_pieces(pieces: Vec<Piece<F>>) -> Self {
        assert!(pieces.iter().rev().skip(1).all(|piece| piece.split.len() == PIECE_LENGTH));
        Self(pieces)
    }

    pub(crate) fn count(&self) -> usize {
        self.0.last().map_or(0, |last| (self.0.len() - 1) * PIECE_LENGTH + last.split.len())
    }
}
