//! Many proofs under one key. Each equation is raised to a weight of 128 fresh random bits, and
//! their product is checked. All points are in groups of prime order, so if any equation is false
//! the product holds with a chance of at most 2^-128.
//!
//! Where it does not hold, each half is checked, and so on. Only [`Verifier::verify`] ever says no.

use ark_ec::pairing::MillerLoopOutput;
use ark_ec::{AffineRepr, CurveGroup, VariableBaseMSM};
use ark_ff::{AdditiveGroup, PrimeField};
use proofmill_core::{Control, Result};

use crate::curve::{Curve, fill_randomly};
use crate::verifier::{ProofWithInputs, Verifier};

/// arkworks shares a Miller loop's squarings among this many pairs.
const CLAIMS_A_LEAF: usize = 4;

/// A few claims, with the costly part of their product.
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
    /// What [`verify`](Self::verify) says of each claim, or why there was none to read.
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
        let leaves = claims.chunks(CLAIMS_A_LEAF).map(leaf).collect::<Result<Vec<_>>>()?;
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
