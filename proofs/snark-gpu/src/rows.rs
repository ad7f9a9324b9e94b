//! What the host computes from a witness, before the proof has its turn on the device.

use ark_bn254::Fr;
use ark_ff::{AdditiveGroup, BigInt};
use proofmill_core::{Control, Result, Wiped, parallel};
use proofmill_snark::{Sides, quotient};

use crate::plan::Plan;

const ROWS_PER_PIECE: usize = 1 << 12;

/// A value for each row, in pieces.
pub(crate) enum Rows {
    /// Both sides, for the device's transforms.
    Sides(Vec<Wiped<[Fr; 2]>>),
    /// The quotient's plain values, because the device has no room for the transforms.
    Quotient(Vec<Wiped<BigInt<4>>>),
}

impl Rows {
    pub(crate) fn new(
        plan: &Plan,
        rows: usize,
        sides: &Sides<Fr>,
        control: &Control,
    ) -> Result<Self> {
        if plan.rows == 0 {
            return quotient(rows, sides, control, |piece| piece).map(Self::Quotient);
        }
        let starts = (0..rows).step_by(ROWS_PER_PIECE);
        let pieces = parallel::try_map(control.threads_now(), starts, |start| {
            let mut piece = Wiped::new(ROWS_PER_PIECE.min(rows), [Fr::ZERO; 2]);
            control.proceed().map(|()| sides(start, &mut piece)).map(|()| piece)
        });
        pieces.map(Self::Sides)
    }

    pub(crate) fn suits(&self, plan: &Plan) -> bool {
        matches!(self, Self::Quotient(_)) == (plan.rows == 0)
    }
}
