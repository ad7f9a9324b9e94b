//! Verifies many proofs under one key. Each proof's equation is raised to a fresh random 128-bit
//! weight, and the product of the equations is checked. All points are in groups of prime order, so
//! if any equation is false, the product holds with probability at most 2^-128.
//!
//! If the product does not hold, each half of the batch is checked in the same way. A proof is only
//! ever rejected by [`Verifier::verify`].

use ark_ec::pairing::MillerLoopOutput;
use ark_ec::{AffineRepr, CurveGroup, VariableBaseMSM};
use ark_ff::{AdditiveGroup, PrimeField};
use proofmill_core::{Control, Result};

use crate::curve::{Curve, fill_randomly};
use crate::verifier::{ProofWithInputs, Verifier};

/// arkworks shares a Miller loop's squarings among this many pairs.
const CLAIMS_PER_LEAF: usize = 4;

/// A few claims, with the expensive part of their product precomputed.
struct Leaf<'a, C: Curve> {
    claims: &'a [ProofWithInputs<C>],
    weights: Vec<C::ScalarField>,
    /// The product of `e(weight · A, B)`, before the final exponentiation.
    pairs: C::TargetField,
}

impl<'a, C: Curve> Leaf<'a, C> {
    fn new(claims: &'a [ProofWithInputs<C>]) -> Result<Self> {
        let mut bytes = vec![[0; 16]; claims.len()];
        fill_randomly(bytes.as_flattened_mut())?;
        let weights: Vec<C::ScalarField> =
            bytes.into_iter().map(|w| u128::from_le_bytes(w).into()).collect();
        let weighted = |(claim, weight): (&ProofWithInputs<C>, &C::ScalarField)| {
            claim.proof.a.mul_bigint(weight.into_bigint())
        };
        let a =
            C::G1::normalize_batch(&claims.iter().zip(&weights).map(weighted).collect::<Vec<_>>());
        let pairs = C::multi_miller_loop(a, claims.iter().map(|claim| claim.proof.b)).0;
        Ok(Self { claims, weights, pairs })
    }
}

impl<C: Curve> Verifier<C> {
    /// Returns what [`verify`](Self::verify) would return for each claim. An item of `read` that is
    /// already an error keeps that error.
    pub fn verify_all(
        &self,
        read: impl Iterator<Item = Result<ProofWithInputs<C>>>,
        control: &Control,
    ) -> Result<Vec<Result<()>>> {
        let mut claims = Vec::new();
        let mut answers: Vec<_> = read.map(|claim| claim.map(|claim| claims.push(claim))).collect();
        let verdicts = self.verify_together(&claims, control)?;
        assert_eq!(verdicts.len(), claims.len());
        let well_formed = answers.iter_mut().filter(|answer| answer.is_ok());
        well_formed.zip(verdicts).for_each(|(answer, verdict)| *answer = verdict);
        Ok(answers)
    }

    fn verify_together(
        &self,
        claims: &[ProofWithInputs<C>],
        control: &Control,
    ) -> Result<Vec<Result<()>>> {
        if let [only] = claims {
            return Ok(vec![self.verify(only)]);
        }
        let leaf = |claims| control.proceed().and_then(|()| Leaf::new(claims));
        let leaves = claims.chunks(CLAIMS_PER_LEAF).map(leaf).collect::<Result<Vec<_>>>()?;
        let mut answers = Vec::with_capacity(claims.len());
        self.search(&leaves, &mut answers, control)?;
        Ok(answers)
    }

    fn search(
        &self,
        leaves: &[Leaf<C>],
        answers: &mut Vec<Result<()>>,
        control: &Control,
    ) -> Result<()> {
        control.proceed()?;
        match leaves {
            [] => {}
            _ if self.product_holds(leaves) => {
                answers.extend(leaves.iter().flat_map(|leaf| leaf.claims).map(|_| Ok(())));
            }
            [leaf] => answers.extend(leaf.claims.iter().map(|claim| self.verify(claim))),
            _ => {
                let (left, right) = leaves.split_at(leaves.len() / 2);
                self.search(left, answers, control)?;
                self.search(right, answers, control)?;
            }
        }
        Ok(())
    }

    fn product_holds(&self, leaves: &[Leaf<C>]) -> bool {
        let (mut points, mut weights) = (Vec::new(), Vec::new());
        let mut wires = vec![C::ScalarField::ZERO; self.key.ic.len()];
        for (claim, &weight) in leaves.iter().flat_map(|leaf| leaf.claims.iter().zip(&leaf.weights))
        {
            wires[0] += weight;
            wires[1..]
                .iter_mut()
                .zip(&claim.public)
                .for_each(|(sum, value)| *sum += weight * value);
            points.push(claim.proof.c);
            weights.push(weight);
        }
        let inputs = C::G1::msm_unchecked(&self.key.ic, &wires);
        let c = C::G1::msm_unchecked(&points, &weights);
        let rest =
            C::multi_miller_loop([inputs, c], [self.minus_gamma.clone(), self.minus_delta.clone()]);
        let product = leaves.iter().fold(rest.0, |product, leaf| product * leaf.pairs);
        C::final_exponentiation(MillerLoopOutput(product)) == Some(self.alpha_beta * wires[0])
    }
}
