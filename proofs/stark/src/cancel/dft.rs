//! Fourier transforms that can be cancelled. They extend the trace and the quotient.

use p3_dft::{Layout, TwoAdicSubgroupDft};
use p3_field::{PrimeCharacteristicRing, TwoAdicField};
use p3_goldilocks::Goldilocks;
use p3_matrix::Matrix;
use p3_matrix::bitrev::{BitReversedMatrixView, BitReversibleMatrix};
use p3_matrix::dense::{RowMajorMatrix, RowMajorMatrixViewMut};

use super::Cancellable;
use crate::config::Dft;

/// The height of the tallest trace, with its random rows. Only an extension is taller.
pub(super) const MAX_PIECE_HEIGHT: usize = 1 << 16;

type Values = RowMajorMatrix<Goldilocks>;

impl Cancellable<'_, Dft> {
    /// Replaces each column's coefficients with its values on the coset of `shift`, in bit-reversed
    /// order. A tall matrix is halved by one layer of butterflies, until its pieces are short enough.
    fn evaluate_in_pieces(&self, cells: &mut [Goldilocks], width: usize, shift: Goldilocks) {
        self.check();
        let height = cells.len() / width;
        if height <= MAX_PIECE_HEIGHT {
            let piece = self.part.coset_dft_batch(Values::new(cells.to_vec(), width), shift);
            return cells.copy_from_slice(&piece.bit_reverse_rows().values);
        }
        // X^(height/2) is `factor` at the even points of the coset, and `-factor` at the odd ones.
        let factor = shift.exp_u64(height as u64 / 2);
        let (even, odd) = cells.split_at_mut(cells.len() / 2);
        for (low, high) in even.iter_mut().zip(odd.iter_mut()) {
            let product = factor * *high;
            (*low, *high) = (*low + product, *low - product);
        }
        let step = Goldilocks::two_adic_generator(height.ilog2() as usize);
        self.evaluate_in_pieces(even, width, shift);
        self.evaluate_in_pieces(odd, width, shift * step);
    }
}

impl TwoAdicSubgroupDft<Goldilocks> for Cancellable<'_, Dft> {
    type Evaluations = BitReversedMatrixView<Values>;

    fn dft_batch(&self, mut values: Values) -> Self::Evaluations {
        if values.height() <= MAX_PIECE_HEIGHT {
            self.check();
            return self.part.dft_batch(values);
        }
        self.evaluate_in_pieces(&mut values.values, values.width, Goldilocks::ONE);
        values.bit_reverse_rows()
    }

    fn coset_dft_batch(&self, values: Values, shift: Goldilocks) -> Self::Evaluations {
        self.check();
        self.part.coset_dft_batch(values, shift)
    }

    fn idft_batch(&self, values: Values) -> Values {
        self.check();
        self.part.idft_batch(values)
    }

    fn coset_lde_batch_with_transform<T>(
        &self,
        values: Values,
        added_bits: usize,
        shift: Goldilocks,
        transform: T,
    ) -> Self::Evaluations
    where
        T: FnOnce(&mut RowMajorMatrixViewMut<'_, Goldilocks>, Layout),
    {
        self.check();
        self.part.coset_lde_batch_with_blocks(values, added_bits, shift, transform, |_| {
            |_, _| self.check()
        })
    }
}
