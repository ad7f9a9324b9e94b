//! The verifier. A proof `(A, B, C)` is valid for the public values `x` if
//!
//! ```text
//! e(A, B) = e(alpha, beta) · e(IC[0] + Σ x[i] IC[i + 1], gamma) · e(C, delta)
//! ```

use std::collections::HashSet;

use ark_ec::pairing::PairingOutput;
use ark_ec::{AffineRepr, VariableBaseMSM};
use ark_serialize::CanonicalDeserialize;
use proofmill_core::{Code, Error, Result, VerifierHash};

use crate::curve::Curve;
use crate::proof::{Proof, compressed};

/// A Groth16 verifying key. The points are on their curves, and [`Verifier::new`] checks their
/// subgroups.
#[expect(missing_docs, reason = "the fields have the paper's names")]
pub struct VerifyingKey<C: Curve> {
    pub alpha: C::G1Affine,
    pub beta: C::G2Affine,
    pub gamma: C::G2Affine,
    pub delta: C::G2Affine,
    /// One point for the constant wire, and one per public value.
    pub ic: Vec<C::G1Affine>,
}

impl<C: Curve> VerifyingKey<C> {
    /// Encodes the key's points, compressed.
    pub fn encode(&self) -> Vec<u8> {
        let fixed = compressed((self.alpha, self.beta, self.gamma, self.delta));
        fixed.into_iter().chain(self.ic.iter().flat_map(compressed)).collect()
    }

    /// Decodes a key for a circuit with `public_count` public values.
    pub fn decode(mut bytes: &[u8], public_count: usize) -> Result<Self> {
        let off_the_curve =
            |_| Error::malformed("a point of the verifying key is not on the curve");
        let (alpha, beta, gamma, delta) =
            CanonicalDeserialize::deserialize_compressed_unchecked(&mut bytes)
                .map_err(off_the_curve)?;
        let ic = (0..=public_count).map(|_| {
            C::G1Affine::deserialize_compressed_unchecked(&mut bytes).map_err(off_the_curve)
        });
        Ok(Self { alpha, beta, gamma, delta, ic: ic.collect::<Result<_>>()? })
    }

    /// Returns the hash that identifies this key.
    pub fn hash(&self) -> VerifierHash {
        let Self { alpha, beta, gamma, delta, ic } = self;
        let bytes = [compressed((*alpha, *beta, *gamma, *delta)), compressed(ic)].concat();
        blake3::derive_key(&format!("proofmill v1 groth16 verifying key on {}", C::NAME), &bytes)
    }

    /// Whether a secret of the setup is evident from the key. snarkjs starts every secret at 1, and
    /// contributions change all of them except gamma.
    pub fn lacks_a_contribution(&self) -> bool {
        let is_known = |point: &C::G2Affine| {
            [C::G2Affine::zero(), C::G2Affine::generator(), self.gamma]
                .iter()
                .any(|known| known.x == point.x)
        };
        self.gamma.is_zero()
            || is_known(&self.beta)
            || is_known(&self.delta)
            || self.delta.x == self.beta.x
            || [C::G1Affine::zero(), C::G1Affine::generator()]
                .iter()
                .any(|known| known.x == self.alpha.x)
    }

    /// Whether a proof for one list of public values would also verify for another list. A value
    /// whose point is at infinity can be anything. Two values whose points are equal or opposite
    /// can change together.
    pub fn leaves_a_value_unbound(&self) -> bool {
        let mut seen = HashSet::new();
        self.ic[1..].iter().any(|point| point.is_zero() || !seen.insert(point.x))
    }
}

/// A verifying key whose points are in their groups, with the pairing work that can be precomputed.
pub struct Verifier<C: Curve> {
    /// The key.
    pub key: VerifyingKey<C>,
    /// The pairing of the key's alpha and beta.
    pub alpha_beta: PairingOutput<C>,
    pub(crate) minus_gamma: C::G2Prepared,
    pub(crate) minus_delta: C::G2Prepared,
}

/// A proof with as many public values as its key takes.
pub struct ProofWithInputs<C: Curve> {
    /// The proof.
    pub proof: Proof<C>,
    /// The public values.
    pub public: Vec<C::ScalarField>,
}

impl<C: Curve> Verifier<C> {
    /// Prepares a key for verifying. Refuses a key that has a point outside its group.
    pub fn new(key: VerifyingKey<C>) -> Result<Self> {
        let VerifyingKey { alpha, beta, gamma, delta, ic } = &key;
        if !(ic.iter().chain([alpha]).all(|point| point.is_in_correct_subgroup_assuming_on_curve())
            && [beta, gamma, delta]
                .iter()
                .all(|point| point.is_in_correct_subgroup_assuming_on_curve()))
        {
            return Err(Error::invalid(
                "circuit",
                "a point of the verifying key is outside the subgroup",
            ));
        }
        Ok(Self {
            alpha_beta: C::pairing(*alpha, *beta),
            minus_gamma: (-*gamma).into(),
            minus_delta: (-*delta).into(),
            key,
        })
    }

    /// The number of public values that a proof must come with.
    pub fn public_count(&self) -> usize {
        self.key.ic.len() - 1
    }

    /// Checks the pairing equation.
    pub fn verify(&self, ProofWithInputs { proof, public }: &ProofWithInputs<C>) -> Result<()> {
        let inputs =
            C::G1::msm(&self.key.ic[1..], public).expect("one value per point") + self.key.ic[0];
        let product = C::multi_miller_loop(
            [proof.a, inputs.into(), proof.c],
            [proof.b.into(), self.minus_gamma.clone(), self.minus_delta.clone()],
        );
        if C::final_exponentiation(product) != Some(self.alpha_beta) {
            return Err(Error::new(Code::FalseProof, "the pairing equation does not hold"));
        }
        Ok(())
    }
}
