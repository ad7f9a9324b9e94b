//! Checks that a proving key blinds its proofs.
//!
//! A proof hides its witness by scaling `A`, and by adding a random multiple of delta to `B`. If delta
//! generates its group, then both are uniform, and the verifier's equation determines `C`. So a proof
//! that verifies reveals nothing, whatever the rest of the proving key holds.
//!
//! Other provers also use the key's delta in G1, which the verifying key lacks. Zeroing that point would
//! take away their blinding, so a key whose two deltas differ has been tampered with, and is refused too.

use ark_ec::AffineRepr;
use ark_ff::Zero;
use proofmill_core::{Error, Result};

use crate::Curve;

/// Refuses a proving key whose two deltas would not blind its proofs.
pub fn check_blinding<C: Curve>(first: C::G1Affine, second: C::G2Affine) -> Result<()> {
    let fault = if first.is_zero() || second.is_zero() {
        "its delta is zero"
    } else if !first.is_in_correct_subgroup_assuming_on_curve()
        || !second.is_in_correct_subgroup_assuming_on_curve()
    {
        "its delta is outside the subgroup"
    } else if !C::multi_pairing(
        [first, -C::G1Affine::generator()],
        [C::G2Affine::generator(), second],
    )
    .is_zero()
    {
        "its two deltas differ"
    } else {
        return Ok(());
    };
    Err(would_show_the_witness(fault))
}

pub(crate) fn would_show_the_witness(fault: &str) -> Error {
    Error::invalid(
        "circuit",
        format!("the proving key could make proofs that show the witness: {fault}"),
    )
}

#[cfg(test)]
pub(crate) mod tests {
    use ark_bls12_381::{Bls12_381, Fr, G1Affine, G2Affine};
    use ark_ec::short_weierstrass::{Affine, SWCurveConfig};

    use super::*;

    pub(crate) fn outside_the_subgroup<G: SWCurveConfig>() -> Affine<G> {
        let mut points =
            (1u64..).filter_map(|x| Affine::<G>::get_point_from_x_unchecked(x.into(), true));
        points.find(|point| !point.is_in_correct_subgroup_assuming_on_curve()).unwrap()
    }

    #[test]
    fn takes_only_one_nonzero_delta_in_both_groups() {
        let first: G1Affine = (G1Affine::generator() * Fr::from(5)).into();
        let second: G2Affine = (G2Affine::generator() * Fr::from(5)).into();
        assert_eq!(check_blinding::<Bls12_381>(first, second), Ok(()));
        for (first, second, fault) in [
            (G1Affine::zero(), G2Affine::zero(), "is zero"),
            (G1Affine::zero(), second, "is zero"),
            (first, G2Affine::zero(), "is zero"),
            (outside_the_subgroup(), second, "outside the subgroup"),
            (first, outside_the_subgroup(), "outside the subgroup"),
            (G1Affine::generator(), second, "differ"),
        ] {
            let message = check_blinding::<Bls12_381>(first, second).unwrap_err().message;
            assert!(message.ends_with(fault), "{message}");
        }
    }
}
