//! The random scalars that make a proof hide its witness.

use curve25519_dalek_ng::scalar::Scalar;
use proofmill_core::{Result, entropy};
use zeroize::Zeroizing;

use super::COMMITTED;
use super::vectors::{PIECE, Scalars};
use crate::protocol::Proceed;

/// The blindings of one proof. Two proofs with the same masks would show the witness.
pub(super) struct Masks {
    /// α, β and ρ, which hide the commitments to the inputs, to the outputs, and to the vectors below.
    pub(super) commitments: Scalars,
    /// s_L, which hides the vector l(x).
    pub(super) left: Scalars,
    /// s_R, which hides the vector r(x).
    pub(super) right: Scalars,
    /// The τ that hides each committed coefficient of t(X).
    pub(super) coefficients: Scalars,
}

impl Masks {
    /// Draws every mask from the operating system.
    pub(super) fn draw(multipliers: usize, proceed: Proceed) -> Result<Self> {
        Ok(Self {
            commitments: random(3, proceed)?,
            left: random(multipliers, proceed)?,
            right: random(multipliers, proceed)?,
            coefficients: random(COMMITTED.len(), proceed)?,
        })
    }
}

/// Reduces 512 bits to each scalar, which leaves no bias that could be seen.
fn random(count: usize, proceed: Proceed) -> Result<Scalars> {
    let mut scalars = Zeroizing::new(Vec::with_capacity(count));
    let mut wide = Zeroizing::new([0; 64]);
    for index in 0..count {
        if index % PIECE == 0 {
            proceed()?;
        }
        for half in wide.as_chunks_mut().0 {
            *half = *entropy()?;
        }
        scalars.push(Scalar::from_bytes_mod_order_wide(&wide));
    }
    Ok(scalars)
}
