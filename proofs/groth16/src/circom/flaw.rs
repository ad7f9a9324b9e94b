//! Faults that a verifying key shows in its own points, and that let anyone prove a false statement.

use ark_ec::AffineRepr;
use proofmill_circom::Curve;
use proofmill_snark::VerifyingKey;

/// Why a circom key gives no security, as a sentence for a user. `None` if no flaw shows.
pub(crate) fn flaw_of<C: Curve>(key: &VerifyingKey<C>) -> Option<&'static str> {
    if key.lacks_a_contribution() {
        Some(NO_CONTRIBUTION)
    } else if key.leaves_a_value_unbound() {
        Some("this key leaves a public value unbound, so a proof also holds for other values")
    } else if has_a_statement_that_anyone_can_prove(key) {
        Some(
            "this key's first IC point is at infinity or repeats another of its points, so anyone \
             can forge a proof of some public values",
        )
    } else {
        None
    }
}

pub(crate) const NO_CONTRIBUTION: &str =
    "nobody contributed to this key's setup, so anyone can forge its proofs";

/// If `IC[0] + Σ x[i] IC[i + 1]` is `k · alpha` for a known `k`, then `(alpha, beta + k · gamma, 0)` is a
/// proof of `x`. Where `IC[0]` is at infinity or is `±alpha`, that holds for `x = 0`. Where `IC[0]` is
/// plus or minus the point of a public value, it holds when that value is `∓1` and the rest are 0.
///
/// snarkjs gives the constant wire a row of its own, so none of its keys is like this. On BLS12-381, our own
/// `setup` does not, and its honest keys can have `IC[0]` at infinity.
fn has_a_statement_that_anyone_can_prove<C: Curve>(key: &VerifyingKey<C>) -> bool {
    let constant = &key.ic[0];
    constant.is_zero() || key.ic[1..].iter().chain([&key.alpha]).any(|point| point.x == constant.x)
}
