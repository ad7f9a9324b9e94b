use proofmill_core::{Control, Result, parallel};
use proofmill_lanes::{Kernel, Simd};

use super::check::Check;
use super::field::Field;
use super::matrix::Matrix;
use super::trees::Trees;
use super::{streams, xor_into};
use crate::Instance;
use crate::encoding::{Body, blocks_of};
use crate::transcript::{self, Challenge, Refusal};

pub(crate) struct Verify<'a> {
    pub(crate) instance: &'a Instance<'a>,
    pub(crate) body: &'a Body<'a>,
    pub(crate) control: &'a Control,
}

impl Kernel for Verify<'_> {
    type Output = Result<()>;

    fn run<S: Simd>(self, simd: S) -> Result<()> {
        let Self { instance, body, control } = self;
        let (layout, setting) = (body.layout, body.layout.setting);
        Refusal::UnusableChallenge.unless(body.challenge.is_usable(setting))?;
        let delta = body.challenge.delta(setting);
        let start = transcript::start(instance.header, setting, &body.salt);

        let trees = Trees::from_openings(simd, setting, start.iv, delta, &body.openings);
        let mut commitments = trees.commit(simd, &body.salt);
        for (tree, opening) in body.openings.iter().enumerate() {
            commitments[tree * setting.leaves_per_tree() + setting.hidden_leaf(delta, tree)] =
                opening.hidden_commitment;
        }
        let first = transcript::first(&start.statement_hash, &commitments, body.corrections);

        let matrix = self.expand(simd, start.iv, delta, &trees)?;
        let (mut hashes, rows) = matrix.hash_and_transpose(simd, first.keys, control)?;
        for column in (0..setting.columns()).filter(|column| delta >> column & 1 == 1) {
            xor_into(&mut hashes[column], body.hash_of_w);
        }
        let second = transcript::second(&first.hash, &body.hash_of_w, &hashes[..setting.columns()]);
        let challenge =
            Challenge::new(&transcript::third(&second, &body.answers), body.challenge.counter);
        Refusal::OtherChallenge.unless(challenge == body.challenge)?;

        let weights = transcript::weights(&second, instance.constraints.equations());
        let y = Field(simd).inverse(delta);
        let found =
            Check { instance, layout, rows: &rows, weights: &weights, control }.at(simd, y)?;
        Refusal::FalseConstraint
            .unless(found == Field(simd).interpolate_through_zero(&body.answers, y))
    }
}

impl Verify<'_> {
    /// Returns the verifier's columns: the prover's, plus `w` wherever that bit of Δ is set.
    fn expand<S: Simd>(&self, simd: S, iv: u128, delta: u128, trees: &Trees) -> Result<Matrix> {
        let Self { body, control, .. } = *self;
        let setting = body.layout.setting;
        // Each hidden leaf moves to place 0, which no column uses.
        let mut placed = Vec::with_capacity(trees.leaves().len());
        for (tree, leaves) in trees.leaves().chunks_exact(setting.leaves_per_tree()).enumerate() {
            let hidden = setting.hidden_leaf(delta, tree);
            placed.extend((0..leaves.len()).map(|place| leaves[place ^ hidden]));
        }

        let mut matrix = Matrix::new(body.layout);
        parallel::try_for_each(control.threads(), matrix.tiles(), |mut tile| {
            let mut unused_sums = vec![0; setting.trees * tile.width()];
            streams::expand(simd, setting, iv, &placed, &mut tile, &mut unused_sums);
            for column in (0..setting.columns()).filter(|column| delta >> column & 1 == 1) {
                let correction = &body.correction(column / setting.depth)[16 * tile.first_block..];
                xor_into(tile.column(column), blocks_of(correction));
            }
            control.proceed()
        })?;
        Ok(matrix)
    }
}
