//! `Check(z, y)`: the constraints, run in GF(2^128).
//!
//! The prover needs `Check` at `d` points, and takes one point in each position of a vector. The verifier needs it
//! at one point.

use proofmill_circuit::constraints::{Algebra, Equation};
use proofmill_core::{Control, Result, parallel};
use proofmill_lanes::{Blocks, MAX_BLOCKS, Simd};

use crate::Instance;
use crate::setting::Layout;

/// The inputs of `Check` that are the same at every point.
#[derive(Clone, Copy)]
pub(super) struct Check<'a> {
    pub(super) instance: &'a Instance<'a>,
    pub(super) layout: Layout,
    /// For the prover, each tag with its committed bit on top. For the verifier, each `q`.
    pub(super) rows: &'a [u128],
    pub(super) weights: &'a [u128],
    pub(super) control: &'a Control,
}

/// How many times the prover runs the constraints.
pub(super) fn passes<S: Simd>(layout: Layout) -> usize {
    layout.degree.div_ceil(S::Wide::COUNT)
}

impl Check<'_> {
    /// Returns the prover's answers. Each pass reports one step of progress for each equation.
    pub(super) fn answers<S: Simd>(self, simd: S) -> Result<Vec<u128>> {
        let (wide, count) = (simd.wide(), S::Wide::COUNT);
        let mut answers = vec![0; passes::<S>(self.layout) * count];
        parallel::try_for_each(
            self.control.threads(),
            answers.chunks_exact_mut(count).enumerate(),
            |(pass, answers)| {
                let points = std::array::from_fn(|position| (pass * count + position + 1) as u128);
                answers
                    .copy_from_slice(&self.run::<S, S::Wide, true>(simd, wide, points)?[..count]);
                Ok(())
            },
        )?;
        answers.truncate(self.layout.degree);
        Ok(answers)
    }

    /// Returns the verifier's value, at `y = 1/Δ`.
    pub(super) fn at<S: Simd>(self, simd: S, y: u128) -> Result<u128> {
        Ok(self.run::<S, S::Narrow, false>(simd, simd.narrow(), [y; MAX_BLOCKS])?[0])
    }

    fn run<S: Simd, B: Blocks, const IS_PROVER: bool>(
        self,
        simd: S,
        blocks: B,
        points: [u128; MAX_BLOCKS],
    ) -> Result<[u128; MAX_BLOCKS]> {
        simd.vectorize(
            #[inline(always)]
            || {
                let (y, sum) = (blocks.load(&points), blocks.splat(&0));
                let mut field = InField::<S, B, IS_PROVER> {
                    simd,
                    blocks,
                    check: self,
                    y,
                    sum,
                    equations: 0,
                    reported: 0,
                };
                self.instance.constraints.evaluate(self.instance.public, &mut field)?;
                field.checkpoint()?;
                Ok(blocks.to_array(blocks.xor(field.sum, field.masks())))
            },
        )
    }
}

struct InField<'a, S, B: Blocks, const IS_PROVER: bool> {
    simd: S,
    blocks: B,
    check: Check<'a>,
    y: B::V,
    /// The weighted sum of the equations so far.
    sum: B::V,
    equations: usize,
    /// How many of the equations have been reported as progress.
    reported: usize,
}

impl<S: Simd, B: Blocks, const IS_PROVER: bool> InField<'_, S, B, IS_PROVER> {
    /// The sum of `y^j` times mask block `j`, packed.
    #[inline(always)]
    fn masks(&self) -> B::V {
        let (blocks, layout) = (self.blocks, self.check.layout);
        let mut sum = blocks.splat(&0);
        for block in (layout.circuit_blocks..layout.circuit_blocks + layout.degree - 1).rev() {
            let mut packed = blocks.splat(&0);
            for row in (128 * block..128 * (block + 1)).rev() {
                let carries = blocks.times_x64(blocks.shift_halves_right(packed, 63));
                let times_x = blocks.xor(blocks.shift_halves_left(packed, 1), carries);
                packed = blocks.xor(times_x, self.committed(row));
            }
            sum = blocks.multiply(blocks.xor(sum, packed), self.y);
        }
        sum
    }
}

impl<S: Simd, B: Blocks, const IS_PROVER: bool> Algebra for InField<'_, S, B, IS_PROVER> {
    type Value = B::V;

    #[inline(always)]
    fn constant(&self, bit: bool) -> B::V {
        self.blocks.splat(if bit { &1 } else { &0 })
    }

    /// `z`, which is `w + v·y` for the prover and `q·y` for the verifier.
    #[inline(always)]
    fn committed(&self, index: usize) -> B::V {
        let blocks = self.blocks;
        let (row, zero) = (blocks.splat(&self.check.rows[index]), blocks.splat(&0));
        if !IS_PROVER {
            return blocks.multiply(row, self.y);
        }
        let bit = blocks.join_high_halves(blocks.shift_halves_right(row, 63), zero);
        let tag = blocks.and(row, blocks.splat(&(u128::MAX >> 1)));
        // A tag has at most 121 bits and the prover's points have 4, so their product needs no reduction.
        let low = blocks.multiply_halves::<0x00>(tag, self.y);
        let high = blocks.join_low_halves(zero, blocks.multiply_halves::<0x01>(tag, self.y));
        blocks.xor(blocks.xor(low, high), bit)
    }

    #[inline(always)]
    fn add(&self, a: B::V, b: B::V) -> B::V {
        self.blocks.xor(a, b)
    }

    #[inline(always)]
    fn multiply(&self, a: B::V, b: B::V) -> B::V {
        self.blocks.multiply(a, b)
    }

    #[inline(always)]
    fn require_zero(&mut self, equation: &Equation<B::V>) {
        let (blocks, weight, sum) =
            (self.blocks, &self.check.weights[self.equations], &mut self.sum);
        self.equations += 1;
        // A call of its own keeps this long loop from being copied into every kind of step.
        self.simd.vectorize(
            #[inline(always)]
            move || {
                let (mut shifted, mut carries) = (blocks.splat(&0), blocks.splat(&0));
                for (bit, &value) in (0..32).zip(equation) {
                    shifted = blocks.xor(shifted, blocks.shift_halves_left(value, bit));
                    carries = blocks.xor(carries, blocks.shift_halves_right(value, 64 - bit));
                }
                let packed = blocks.xor(shifted, blocks.times_x64(carries));
                *sum = blocks.xor(*sum, blocks.multiply(packed, blocks.splat(weight)));
            },
        );
    }

    #[inline(always)]
    fn call<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let simd = self.simd;
        simd.vectorize(
            #[inline(always)]
            move || work(self),
        )
    }

    #[inline(always)]
    fn checkpoint(&mut self) -> Result<()> {
        if IS_PROVER {
            self.check.control.advance((self.equations - self.reported) as u64);
            self.reported = self.equations;
        }
        self.check.control.proceed()
    }
}
