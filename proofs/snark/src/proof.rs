use ark_serialize::{CanonicalDeserialize, CanonicalSerialize};
use proofmill_core::{Error, Result};

use crate::curve::Curve;

/// A Groth16 proof: three points in their groups. Only the prover creates a proof without checking
/// group membership.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields have the paper's names")]
pub struct Proof<C: Curve> {
    pub a: C::G1Affine,
    pub b: C::G2Affine,
    pub c: C::G1Affine,
}

pub(crate) fn compressed(points: impl CanonicalSerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    points.serialize_compressed(&mut bytes).expect("a vector has room");
    bytes
}

impl<C: Curve> Proof<C> {
    /// Encodes the three points, compressed.
    pub fn encode(&self) -> Vec<u8> {
        compressed((self.a, self.b, self.c))
    }

    /// Decodes a proof. Accepts only the encoding that [`encode`](Self::encode) writes, and only
    /// points in their groups.
    pub fn decode(body: &[u8]) -> Result<Self> {
        let (a, b, c) = CanonicalDeserialize::deserialize_compressed_unchecked(body)
            .map_err(|_| Error::malformed("a point of the proof is not on the curve"))?;
        let proof = Self { a, b, c };
        if proof.encode() != body {
            return Err(Error::malformed("the proof's points are not in their one valid encoding"));
        }
        let in_subgroup = [
            ("A", proof.a.is_in_correct_subgroup_assuming_on_curve()),
            ("B", proof.b.is_in_correct_subgroup_assuming_on_curve()),
            ("C", proof.c.is_in_correct_subgroup_assuming_on_curve()),
        ];
        match in_subgroup.iter().find(|(_, is_in)| !is_in) {
            Some((name, _)) => {
                Err(Error::malformed(format!("the proof's {name} is outside the subgroup")))
            }
            None => Ok(proof),
        }
    }
}
