//! The *circuit's hash*, which is BLAKE2b of the initial key's points. Every contribution is bound to it.

use ark_ec::short_weierstrass::Affine;
use proofmill_circom::Curve;
use proofmill_circom::ptau::{List, Ptau};
use proofmill_core::{Control, Result};
use proofmill_msm::{Group, Totals};

use crate::initial::Opened;
use crate::points::hashed;
use crate::records::Hash;
use crate::{PIECE_POINTS, overrun};

/// snarkjs hashes the quotient's points in whole pieces of this size. With more rows than this, it hashes one point too many.
const SNARKJS_PIECE: usize = 1 << 14;

#[derive(Default)]
pub(crate) struct CircuitHash(blake2b_simd::State);

impl CircuitHash {
    /// Adds the length that comes before a list.
    pub(crate) fn add_count(&mut self, count: usize) {
        self.0.update(&(count as u32).to_be_bytes());
    }

    pub(crate) fn add<G: Group>(&mut self, points: &[Affine<G>]) {
        self.0.update(&hashed(points));
    }

    /// Adds the list H in bellman's form, which has `tau^i · (tau^rows − 1)` for each `i` below `rows − 1`.
    pub(crate) fn add_quotient_points<C: Curve>(
        &mut self,
        powers: &mut Opened<Ptau>,
        rows: usize,
        control: &Control,
    ) -> Result<()> {
        self.add_count(rows - 1);
        let has_one_more = rows > SNARKJS_PIECE;
        let is_overrun = has_one_more && rows.ilog2() == powers.index.power;
        let count = rows - 1 + usize::from(has_one_more && !is_overrun);
        for first in (0..count).step_by(PIECE_POINTS) {
            control.proceed()?;
            let end = count.min(first + PIECE_POINTS);
            let [low, high] = [0, rows]
                .map(|shift| powers.points::<C::First>(List::Powers, shift + first..shift + end));
            let mut differences = Totals::new(end - first);
            for (at, (low, high)) in low?.into_iter().zip(high?).enumerate() {
                differences.add(at, &high);
                differences.add(at, &-low);
            }
            self.add(&differences.get(0..end - first));
        }
        if is_overrun {
            let low = powers.points::<C::First>(List::Powers, rows - 1..rows)?[0];
            let high = powers.index.read_past_the_powers::<C::First>(powers.file)?;
            self.add(&[overrun::sum(&high, -low)]);
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Hash {
        *self.0.finalize().as_array()
    }
}
