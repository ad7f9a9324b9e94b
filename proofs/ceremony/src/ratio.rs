//! Checks that a key's list is the initial key's list divided by delta.
//!
//! Both lists are added up with the same random weights, and one pairing compares the sums. A wrong list passes
//! with a probability of 2^-120.

use ark_ec::AffineRepr;
use ark_ff::{AdditiveGroup, Field};
use proofmill_circom::{Curve, Value, limbs};
use proofmill_core::{Control, Result, entropy};
use proofmill_msm::{Bases, PointList, Scalars, point_bytes, read_point, run_msms};
use proofmill_snark::root_of_unity;

use crate::points::have_one_ratio;

const WEIGHT_BYTES: usize = 15;

pub(crate) struct RatioCheck<C: Curve> {
    weights: blake3::OutputReader,
    /// The weighted sums of the key's points and of the initial key's.
    sums: [C::G1; 2],
    balance: Option<Balance<C>>,
}

/// The list H has one more point than a proof needs. Adding `root^i · X` to each `H[i]`, for any point `X`, changes no proof.
/// Honest keys do differ in that way: those that went through bellman's format, and those from a larger `.ptau`.
/// So the weights must make `Σ weight[i] · root^i` zero, and the first weight is corrected at the end.
struct Balance<C: Curve> {
    root: C::ScalarField,
    power: C::ScalarField,
    total: C::ScalarField,
    first_points: Option<[C::G1Affine; 2]>,
}

impl<C: Curve> RatioCheck<C> {
    /// For the list H, give the number of rows.
    pub(crate) fn new(rows: Option<usize>) -> Result<Self> {
        let (power, total) = (C::ScalarField::ONE, C::ScalarField::ZERO);
        Ok(Self {
            weights: blake3::Hasher::new_keyed(&*entropy()?).finalize_xof(),
            sums: [C::G1::ZERO; 2],
            balance: rows.map(|rows| Balance {
                root: root_of_unity(rows),
                power,
                total,
                first_points: None,
            }),
        })
    }

    /// Takes the next stored points of the key, and then of the initial key. All must be on the curve.
    pub(crate) fn take(&mut self, pieces: [Vec<u8>; 2], threads: usize) -> Result<()> {
        let draw = |_| {
            let mut bytes = [0; 32];
            self.weights.fill(&mut bytes[..WEIGHT_BYTES]);
            limbs(&bytes)
        };
        let weights: Vec<Value> =
            (0..pieces[0].len() / point_bytes::<C::First>()).map(draw).collect();
        if let Some(Balance { root, power, total, first_points }) = &mut self.balance {
            let first = |piece: &Vec<u8>| read_point(piece).expect("a point on the curve");
            first_points.get_or_insert_with(|| pieces.each_ref().map(first));
            for &weight in &weights {
                *total += *power * C::ScalarField::from(weight);
                *power *= *root;
            }
        }
        // An MSM reports its own progress, which must not replace the command's.
        let control = Control::with_threads(threads);
        let weights = Scalars::new(&weights, &control)?;
        let [key, initial] = pieces.map(|piece| {
            Bases::<C::First>::new(vec![
                PointList::new(piece.into(), 0, threads).expect("points on the curve"),
            ])
        });
        let plans = [&key, &initial].map(|bases| bases.plan(&[&weights], threads));
        run_msms(&[&plans[0], &plans[1]], &control)?;
        self.sums.iter_mut().zip(&plans).for_each(|(sum, plan)| *sum += plan.total());
        Ok(())
    }

    pub(crate) fn holds(&self, delta: C::G2Affine) -> bool {
        let correction = |at: usize| {
            Some(self.balance.as_ref()?.first_points?[at] * self.balance.as_ref()?.total)
        };
        let sums = [0, 1].map(|at| (self.sums[at] - correction(at).unwrap_or_default()).into());
        have_one_ratio::<C>(sums, [C::G2Affine::generator(), delta])
    }
}
