//! The prover. With the wire values `w` and the quotient's values `h`, this is a valid proof that
//! hides nothing:
//!
//! ```text
//! A = alpha + Σ w[i] A[i]
//! B = beta  + Σ w[i] B[i]
//! C = Σ w[i] L[i] (secret wires only) + Σ h[i] H[i]
//! ```
//!
//! The prover draws fresh `r` and `s`, and gives out `(A / r, r (B + s delta), C + s A)`. Its first point is
//! uniform among the nonzero points, its second is uniform and independent of the first, and the
//! verifier's equation determines the third. So it has the distribution of the paper's proof (Baghery,
//! Kohlweiss, Siim and Volkhov, "Another Look at Extraction and Randomization of Groth's zk-SNARK",
//! 2021). The paper's own blinding would need one more MSM, for `B` in G1.

use ark_ec::AffineRepr;
use ark_ec::scalar_mul::double_and_add;
use ark_ec::short_weierstrass::Projective;
use ark_ff::{Field, PrimeField};
use proofmill_core::{Control, Result};
use proofmill_msm::{Bases, Group, Piece, PointList, Scalars, run_msms};
use zeroize::Zeroizing;

use crate::blinding::would_show_the_witness;
use crate::curve::{Curve, Plain, ScalarField};
use crate::quotient::{Sides, quotient};
use crate::{Proof, VerifyingKey};

/// A proving key, with its points ready for MSMs.
#[expect(missing_docs, reason = "the fields have the names above")]
pub struct ProvingKey<C: Curve> {
    alpha: C::G1Affine,
    beta: C::G2Affine,
    delta: C::G2Affine,
    pub rows: usize,
    pub a: Bases<C::First>,
    pub b: Bases<C::Second>,
    /// The lists L and H.
    pub c: Bases<C::First>,
}

/// The three sums above, without alpha and beta. They show the witness to anyone who can guess it.
#[expect(missing_docs, reason = "the fields have the names above")]
pub struct Sums<C: Curve> {
    pub a: C::G1,
    pub b: C::G2,
    pub c: C::G1,
}

/// The secrets `r` and `s`. A proof hides the witness only if they are fresh.
pub struct Blinding<C: Curve>([Zeroizing<C::ScalarField>; 2]);

impl<C: Curve> Blinding<C> {
    /// Draws both from the operating system's entropy.
    pub fn random() -> Result<Self> {
        Ok(Self([C::ScalarField::random()?, C::ScalarField::random()?]))
    }
}

impl<C: Curve> ProvingKey<C> {
    /// Joins the lists of a key with this many rows. The key must have passed [`check_blinding`](crate::check_blinding).
    pub fn new(
        key: &VerifyingKey<C>,
        rows: usize,
        [a, l, h]: [PointList<C::First>; 3],
        b: PointList<C::Second>,
    ) -> Self {
        let (a, b, c) = (Bases::new(vec![a]), Bases::new(vec![b]), Bases::new(vec![l, h]));
        Self { alpha: key.alpha, beta: key.beta, delta: key.delta, rows, a, b, c }
    }

    /// Makes a proof, which verifies only if the wires satisfy the constraints.
    pub fn prove(
        &self,
        wires: &[Plain<C>],
        sides: &Sides<C::ScalarField>,
        control: &Control,
    ) -> Result<Proof<C>> {
        self.proof_from(self.sums(wires, sides, control)?, &Blinding::random()?)
    }

    /// The part of a proof that takes the time, and that a GPU can do instead.
    pub fn sums(
        &self,
        wires: &[Plain<C>],
        sides: &Sides<C::ScalarField>,
        control: &Control,
    ) -> Result<Sums<C>> {
        let h = Scalars::from_pieces(quotient(self.rows, sides, control, Piece::new)?);
        let (wires, threads) = (Scalars::new(wires, control)?, control.threads_now());
        let (a, b) = (self.a.plan(&[&wires], threads), self.b.plan(&[&wires], threads));
        let c = self.c.plan(&[&wires, &h], threads);
        run_msms(&[&b, &c, &a], control)?;
        Ok(Sums { a: a.total(), b: b.total(), c: c.total() })
    }

    /// Turns the sums into a proof.
    pub fn proof_from(
        &self,
        Sums { a, b, c }: Sums<C>,
        blinding: &Blinding<C>,
    ) -> Result<Proof<C>> {
        let (a, b) = ((a + self.alpha).into(), (b + self.beta).into());
        blind(Proof { a, b, c: c.into() }, self.delta, blinding)
    }
}

fn blind<C: Curve>(
    Proof { a, b, c }: Proof<C>,
    delta: C::G2Affine,
    Blinding([r, s]): &Blinding<C>,
) -> Result<Proof<C>> {
    // No factor hides a zero, and a point of small order could become zero. An honest key gives neither.
    if a.is_zero() {
        return Err(would_show_the_witness("its points cancel out"));
    }
    if !a.is_in_correct_subgroup_assuming_on_curve()
        || !b.is_in_correct_subgroup_assuming_on_curve()
    {
        return Err(would_show_the_witness("some of its points are outside the subgroup"));
    }
    let inverse = Zeroizing::new(C::ScalarField::ONE / **r);
    Ok(Proof {
        a: times(a.into(), &*inverse).into(),
        b: times(times(delta.into(), s) + b, r).into(),
        c: (times(a.into(), s) + c).into(),
    })
}

/// Multiplies a point by a secret. arkworks' own multiplication would leave copies of the secret on the heap.
pub fn times<G: Group>(point: Projective<G>, secret: &G::ScalarField) -> Projective<G> {
    double_and_add(&point, Zeroizing::new(secret.into_bigint()).as_ref())
}

#[cfg(test)]
mod tests {
    use ark_bls12_381::{Bls12_381, G1Affine, G2Affine};

    use super::*;
    use crate::blinding::tests::outside_the_subgroup;

    #[test]
    fn a_point_that_blinding_could_turn_into_zero_is_refused() {
        let (a, b) = (G1Affine::generator(), G2Affine::generator());
        let blinding = Blinding::<Bls12_381>::random().unwrap();
        let blinded = |a, b| blind(Proof { a, b, c: a }, G2Affine::generator(), &blinding);
        assert!(blinded(a, b).is_ok());
        let of_order_three = G1Affine::new_unchecked(0.into(), 2.into());
        for (a, b, fault) in [
            (G1Affine::zero(), b, "cancel out"),
            (of_order_three, b, "outside the subgroup"),
            (a, outside_the_subgroup(), "outside the subgroup"),
        ] {
            assert!(blinded(a, b).unwrap_err().message.ends_with(fault));
        }
    }
}
