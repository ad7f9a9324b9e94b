use proofmill_core::{Control, Result, Wiped, parallel};
use proofmill_lanes::{Kernel, Simd};

use super::check::{self, Check};
use super::matrix::{Matrix, W_COLUMN};
use super::trees::Trees;
use super::{streams, xor_into};
use crate::Instance;
use crate::encoding::{Body, blocks_of};
use crate::setting::Layout;
use crate::transcript::{self, Challenge, Coins, Hash, Salt};

/// Every step of the prover before the grinding.
pub(crate) struct Answer<'a> {
    pub(crate) instance: &'a Instance<'a>,
    pub(crate) layout: Layout,
    /// The circuit's committed bits, packed.
    pub(crate) bits: &'a [u8],
    pub(crate) entropy: &'a [u8; 32],
    pub(crate) control: &'a Control,
}

/// A prover that waits for the last challenge.
pub(crate) struct Answered {
    layout: Layout,
    salt: Salt,
    trees: Trees,
    corrections: Vec<u8>,
    hash_of_w: [u128; 2],
    pub(crate) second: Hash,
    pub(crate) answers: Vec<u128>,
}

impl Kernel for Answer<'_> {
    type Output = Result<Answered>;

    fn run<S: Simd>(self, simd: S) -> Result<Answered> {
        let Self { instance, layout, bits, entropy, control } = self;
        let Coins { salt, roots, masks } = Coins::derive(entropy, instance.header, layout, bits);
        let start = transcript::start(instance.header, layout.setting, &salt);

        let trees = Trees::from_roots(simd, layout.setting, start.iv, &roots);
        let commitments = trees.commit(simd, &salt);
        let (matrix, corrections) = self.expand(simd, start.iv, &trees, &self.w(&masks))?;
        let first = transcript::first(&start.statement_hash, &commitments, &corrections);

        let (hashes, rows) = matrix.hash_and_transpose(simd, first.keys, control)?;
        let hash_of_w = hashes[W_COLUMN];
        let second =
            transcript::second(&first.hash, &hash_of_w, &hashes[..layout.setting.columns()]);
        let weights = transcript::weights(&second, instance.constraints.equations());
        let answers =
            Check { instance, layout, rows: &rows, weights: &weights, control }.answers(simd)?;
        Ok(Answered { layout, salt, trees, corrections, hash_of_w, second, answers })
    }
}

impl Answer<'_> {
    fn w(&self, masks: &[u128]) -> Wiped<u128> {
        let mut w = Wiped::new(self.layout.blocks(), 0);
        xor_into(&mut w, blocks_of(self.bits));
        let (whole, rest) = self.bits.as_chunks::<16>();
        w[whole.len()] = rest.iter().rfold(0, |block, &byte| block << 8 | u128::from(byte));
        w[self.layout.circuit_blocks..].copy_from_slice(masks);
        w
    }

    /// Returns the columns, with `w` beside them, and the corrections.
    fn expand<S: Simd>(
        &self,
        simd: S,
        iv: u128,
        trees: &Trees,
        w: &[u128],
    ) -> Result<(Matrix, Vec<u8>)> {
        let Self { instance, layout, control, .. } = *self;
        let mut matrix = Matrix::new(layout);
        let (width, tiles) = (matrix.width, matrix.tiles().len());

        // The streams and the answers each count as about half of the work.
        let check_steps = check::passes::<S>(layout) * instance.constraints.equations();
        let tile_steps = check_steps.div_ceil(tiles);
        control.begin((tiles * tile_steps + check_steps) as u64);

        let tile_sums = layout.setting.trees * width;
        let mut sums = Wiped::new(tiles * tile_sums, 0);
        let work = matrix.tiles().zip(sums.chunks_exact_mut(tile_sums));
        parallel::try_for_each(control.threads(), work, |(mut tile, sums)| {
            streams::expand(simd, layout.setting, iv, trees.leaves(), &mut tile, sums);
            let w = &w[tile.first_block..];
            xor_into(tile.column(W_COLUMN), w.iter().copied());
            control.advance(tile_steps as u64);
            control.proceed()
        })?;

        let mut corrections = Vec::with_capacity(layout.setting.trees * w.len());
        for tree in 0..layout.setting.trees {
            for (sums, w) in sums.chunks_exact(tile_sums).zip(w.chunks(width)) {
                corrections.extend(
                    sums[tree * width..].iter().zip(w).map(|(sum, w)| (sum ^ w).to_le_bytes()),
                );
            }
        }
        Ok((matrix, corrections.into_flattened()))
    }
}

impl Answered {
    /// Writes the proof file.
    pub(crate) fn open(self, header: &[u8], challenge: Challenge) -> Vec<u8> {
        let Self { layout, salt, trees, corrections, hash_of_w, answers, .. } = self;
        let openings = trees.open(&salt, challenge.delta(layout.setting));
        Body { layout, salt, challenge, hash_of_w, answers, corrections: &corrections, openings }
            .write(header)
    }
}
