//! A prover for constraint systems (section 5.3 of the paper) that can be cancelled, which the
//! library's prover cannot. The library's verifier checks its proofs.
//!
//! The proof has one phase and no committed inputs. Commitments to secrets use the library's
//! constant-time multiplication. The inner product argument does not: its vectors are blinded, and
//! would be safe to publish.

mod assignment;
mod inner_product;
mod masks;
mod messages;
#[cfg(test)]
mod tests;
mod vectors;

use bulletproofs::PedersenGens;
use curve25519_dalek_ng::ristretto::RistrettoPoint;
use curve25519_dalek_ng::scalar::Scalar;
use curve25519_dalek_ng::traits::Identity;
use merlin::Transcript;
use proofmill_core::Result;
use zeroize::Zeroizing;

pub(crate) use self::assignment::Assignment;
use self::inner_product::Basis;
use self::masks::Masks;
use self::messages::Messages;
use self::vectors::{dot, powers, secret_sum, tabulate};
use crate::generators::{Points, points};
use crate::protocol::Proceed;

/// The first byte of a proof that has one phase.
const ONE_PHASE: u8 = 0;
/// The coefficients of t(X) that are committed to. The constraints fix that of X², and t(0) is 0.
const COMMITTED: [(usize, &[u8]); 5] =
    [(1, b"T_1"), (3, b"T_3"), (4, b"T_4"), (5, b"T_5"), (6, b"T_6")];

/// Returns the body of a proof that `assignment` satisfies its constraints.
pub(crate) fn prove(
    assignment: &Assignment,
    transcript: Transcript,
    proceed: Proceed,
) -> Result<Vec<u8>> {
    prove_with(assignment, &Masks::draw(assignment.left.len(), proceed)?, transcript, proceed)
}

fn prove_with(
    assignment: &Assignment,
    masks: &Masks,
    transcript: Transcript,
    proceed: Proceed,
) -> Result<Vec<u8>> {
    let Assignment { left, right, output, .. } = assignment;
    let (count, length) = (left.len(), left.len().next_power_of_two());
    let (Points { g, h }, pedersen) = (points(length, proceed)?, PedersenGens::default());
    let mut messages = Messages::new(transcript, vec![ONE_PHASE]);
    messages.separate(b"r1cs v1");
    messages.assume_number(b"m", 0);

    let commit = |on_g: &[Scalar], on_h: &[Scalar], mask: &Scalar| -> Result<_> {
        let hiding = pedersen.B_blinding * mask;
        Ok(hiding + secret_sum(on_g, g, proceed)? + secret_sum(on_h, h, proceed)?)
    };
    messages.send_point(b"A_I1", commit(left, right, &masks.commitments[0])?);
    messages.send_point(b"A_O1", commit(output, &[], &masks.commitments[1])?);
    messages.send_point(b"S1", commit(&masks.left, &masks.right, &masks.commitments[2])?);
    messages.separate(b"r1cs-1phase");
    for label in [&b"A_I2"[..], b"A_O2", b"S2"] {
        messages.assume_point(label, RistrettoPoint::identity());
    }

    let (y, z) = (messages.challenge(b"y"), messages.challenge(b"z"));
    let [w_left, w_right, w_output] = assignment.weights(z, proceed)?;
    let (y_powers, y_inverses) = (powers(y, length), powers(y.invert(), length));
    let l1 = tabulate(count, proceed, |i| left[i] + y_inverses[i] * w_right[i])?;
    let r0 = tabulate(count, proceed, |i| w_output[i] - y_powers[i])?;
    let r1 = tabulate(count, proceed, |i| y_powers[i] * right[i] + w_left[i])?;
    let r3 = tabulate(count, proceed, |i| y_powers[i] * masks.right[i])?;

    // t(X) is the inner product of the polynomials l(X) and r(X), whose coefficients are vectors.
    let mut t = Zeroizing::new([Scalar::zero(); 7]);
    for (l_degree, l) in [(1, &l1), (2, output), (3, &masks.left)] {
        for (r_degree, r) in [(0, &r0), (1, &r1), (3, &r3)] {
            proceed()?;
            t[l_degree + r_degree] += dot(l, r);
        }
    }
    for ((degree, label), mask) in COMMITTED.into_iter().zip(masks.coefficients.iter()) {
        messages.send_point(label, pedersen.commit(t[degree], *mask));
    }

    let (u, x) = (messages.challenge(b"u"), messages.challenge(b"x"));
    let x_powers = powers(x, t.len());
    let l = tabulate(length, proceed, |i| match i < count {
        true => x * (l1[i] + x * (output[i] + x * masks.left[i])),
        false => Scalar::zero(),
    })?;
    let r = tabulate(length, proceed, |i| match i < count {
        true => r0[i] + x * r1[i] + x_powers[3] * r3[i],
        false => -y_powers[i],
    })?;
    let committed_powers = COMMITTED.map(|(degree, _)| x_powers[degree]);
    messages.send_scalar(b"t_x", dot(&t[..], &x_powers));
    messages.send_scalar(b"t_x_blinding", dot(&masks.coefficients, &committed_powers));
    messages.send_scalar(b"e_blinding", dot(&masks.commitments, &x_powers[1..4]));

    // The verifier counts the padding as part of a second phase, whose generators it scales by u.
    let q = pedersen.B * messages.challenge(b"w");
    let g_scales = tabulate(length, proceed, |i| if i < count { Scalar::one() } else { u })?;
    let h_scales = tabulate(length, proceed, |i| g_scales[i] * y_inverses[i])?;
    let bases = [Basis::new(g, g_scales), Basis::new(h, h_scales)];
    inner_product::prove(&mut messages, [l, r], bases, q, proceed)?;
    Ok(messages.into_body())
}
