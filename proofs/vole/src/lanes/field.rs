//! GF(2^128) on single elements, for the few hundred products outside the main loops.

use proofmill_lanes::{Blocks, Simd};

#[derive(Clone, Copy)]
pub(super) struct Field<S>(pub(super) S);

impl<S: Simd> Field<S> {
    pub(super) fn multiply(self, a: u128, b: u128) -> u128 {
        let narrow = self.0.narrow();
        self.0.vectorize(
            #[inline(always)]
            || narrow.to_array(narrow.multiply(narrow.splat(&a), narrow.splat(&b)))[0],
        )
    }

    /// `a` to the power 2^128 − 2.
    pub(super) fn inverse(self, a: u128) -> u128 {
        let (mut square, mut product) = (a, 1);
        for _ in 0..127 {
            square = self.multiply(square, square);
            product = self.multiply(product, square);
        }
        product
    }

    /// The value at `y` of the polynomial that is zero at 0, and `values[j − 1]` at the element numbered `j`.
    pub(super) fn interpolate_through_zero(self, values: &[u128], y: u128) -> u128 {
        // The sum is kept as a fraction, so that it needs one inversion.
        let (mut numerator, mut denominator) = (0, 1);
        for (j, &value) in (1..).zip(values) {
            let (mut above, mut below) = (value, 1);
            for other in (0..=values.len() as u128).filter(|&other| other != j) {
                (above, below) = (self.multiply(above, y ^ other), self.multiply(below, j ^ other));
            }
            numerator = self.multiply(numerator, below) ^ self.multiply(above, denominator);
            denominator = self.multiply(denominator, below);
        }
        self.multiply(numerator, self.inverse(denominator))
    }
}
