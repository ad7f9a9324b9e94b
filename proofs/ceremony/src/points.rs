//! Points as a ceremony reads, hashes and compares them.

use ark_ec::short_weierstrass::Affine;
use ark_ff::{Field, PrimeField, Zero};
use proofmill_circom::Curve;
use proofmill_circom::sections::Sections;
use proofmill_circom::zkey::off_the_curve;
use proofmill_core::Result;
use proofmill_msm::{Group, point_bytes, read_point, write_point};

/// Encodes points as a `.zkey` stores them.
pub(crate) fn stored<G: Group>(points: &[Affine<G>]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(points.len() * point_bytes::<G>());
    points.iter().for_each(|point| write_point(point, &mut bytes));
    bytes
}

/// Encodes points as snarkjs hashes them: `x` and then `y`, big-endian, with `c1` before `c0`. Infinity is all zeros.
pub(crate) fn hashed<G: Group>(points: &[Affine<G>]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(points.len() * point_bytes::<G>());
    for coordinate in points.iter().flat_map(|point| [point.x, point.y]) {
        let start = bytes.len();
        for part in coordinate.to_base_prime_field_elements() {
            part.into_bigint().as_ref().iter().for_each(|limb| bytes.extend(limb.to_le_bytes()));
        }
        bytes[start..].reverse();
    }
    bytes
}

/// Decodes points from a key's section, and checks that they are in the group of prime order. A pairing does not see a
/// part of small order, and a multiple of such a part would show some of a contribution's secret.
pub(crate) fn in_the_group<G: Group>(
    bytes: &[u8],
    sections: &Sections,
    id: u32,
) -> Result<Vec<Affine<G>>> {
    let point =
        |bytes| match read_point::<G>(bytes) {
            None => Err(off_the_curve(sections, id)),
            Some(point) if point.is_in_correct_subgroup_assuming_on_curve() => Ok(point),
            Some(_) => Err(sections
                .bad(format!("is damaged: a point in section {id} is outside the subgroup"))),
        };
    bytes.chunks_exact(point_bytes::<G>()).map(point).collect()
}

/// Whether the second point of each pair is the same multiple of the first. That holds trivially for a pair at infinity.
pub(crate) fn have_one_ratio<C: Curve>(
    [base, multiple]: [C::G1Affine; 2],
    [other_base, other_multiple]: [C::G2Affine; 2],
) -> bool {
    C::multi_pairing([base, -multiple], [other_multiple, other_base]).is_zero()
}
