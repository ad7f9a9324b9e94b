//! The prover. With the wire values `w`, the quotient's values `h`, and fresh random `r` and `s`:
//!
//! ```text
//! A = alpha + Σ w[i] A[i] + r delta
//! B = beta  + Σ w[i] B[i] + s delta
//! C = Σ w[i] L[i] (secret wires only) + Σ h[i] H[i] + s A + r B − r s delta
//! ```
//!
//! The formula for `C` uses `B` computed in G1. The `s delta` in that `B` cancels the last term, so
//! the code leaves out both.

use proofmill_core::{Control, Result, Wiped};
use proofmill_msm::{Bases, run_msms};

use crate::curve::{Curve, Plain, ScalarField};
use crate::proof::Proof;
use crate::quotient::Domain;

/// A proving key, with its points ready for MSMs.
#[expect(missing_docs, reason = "the fields have the names above")]
pub struct ProvingKey<C: Curve> {
    pub alpha: C::G1Affine,
    pub beta: (C::G1Affine, C::G2Affine),
    pub delta: (C::G1Affine, C::G2Affine),
    /// The number of public wires, including the constant wire. These wires come first.
    pub public_wires: usize,
    pub domain: Domain<C::ScalarField>,
    pub a: Bases<C::First>,
    pub b: (Bases<C::First>, Bases<C::Second>),
    /// The lists L and H, joined so that one MSM with one set of buckets covers both.
    pub c: Bases<C::First>,
}

impl<C: Curve> ProvingKey<C> {
    /// Makes a proof. `sides` holds the value of A and then of B, for each row in turn. The proof
    /// verifies only if the wires satisfy the constraints.
    pub fn prove(
        &self,
        wires: &[Plain<C>],
        sides: Wiped<C::ScalarField>,
        control: &Control,
    ) -> Result<Proof<C>> {
        let secret = &wires[self.public_wires..];
        let mut scalars = Wiped::new(secret.len() + self.domain.rows(), Plain::<C>::default());
        let (for_l, for_h) = scalars.split_at_mut(secret.len());
        for_l.copy_from_slice(secret);
        self.domain.quotient(sides, for_h, control)?;

        let threads = control.threads_now();
        let (a, c) = (self.a.plan(wires, threads), self.c.plan(&scalars, threads));
        let b = (self.b.0.plan(wires, threads), self.b.1.plan(wires, threads));
        run_msms(&[&b.1, &c, &b.0, &a], control)?;

        let (r, s) = (C::ScalarField::random()?, C::ScalarField::random()?);
        let a = a.total() + self.alpha + self.delta.0 * *r;
        let c = c.total() + a * *s + (b.0.total() + self.beta.0) * *r;
        let b = b.1.total() + self.beta.1 + self.delta.1 * *s;
        Ok(Proof { a: a.into(), b: b.into(), c: c.into() })
    }
}
