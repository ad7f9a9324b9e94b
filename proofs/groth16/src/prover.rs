//! With the wires' values `w`, the quotient's `h`, and fresh random `r` and `s`:
//!
//! ```text
//! A = alpha + Σ w[i] A[i] + r delta
//! B = beta  + Σ w[i] B[i] + s delta
//! C = Σ w[i] L[i] (secret wires only) + Σ h[i] H[i] + s A + r B − r s delta
//! ```
//!
//! The `B` in `C` is that of the first group, where its `s delta` cancels the last term.

use proofmill_core::{Control, Result, Wiped};
use proofmill_msm::{Bases, work_out};

use crate::curve::{Curve, ScalarField, Value};
use crate::proof::Proof;
use crate::quotient::Constraints;

pub(crate) struct ProvingKey<C: Curve> {
    pub(crate) alpha: C::G1Affine,
    pub(crate) beta: (C::G1Affine, C::G2Affine),
    pub(crate) delta: (C::G1Affine, C::G2Affine),
    /// The constant wire and the public ones, which come first.
    pub(crate) public_wires: usize,
    pub(crate) constraints: Constraints<C::ScalarField>,
    pub(crate) a: Bases<C::First>,
    pub(crate) b: (Bases<C::First>, Bases<C::Second>),
    /// L and then H: one sum fills one set of buckets.
    pub(crate) c: Bases<C::First>,
}

impl<C: Curve> ProvingKey<C> {
    /// The proof verifies only if the wires satisfy the constraints.
    pub(crate) fn prove(&self, wires: &[Value], control: &Control) -> Result<Proof<C>> {
        let secret = &wires[self.public_wires..];
        let mut scalars = Wiped::new(secret.len() + self.constraints.rows(), Value::zero());
        let (for_l, for_h) = scalars.split_at_mut(secret.len());
        for_l.copy_from_slice(secret);
        self.constraints.quotient(wires, for_h, control)?;

        let threads = control.threads_now();
        let (a, c) = (self.a.plan(wires, threads), self.c.plan(&scalars, threads));
        let b = (self.b.0.plan(wires, threads), self.b.1.plan(wires, threads));
        work_out(&[&b.1, &c, &b.0, &a], control)?;

        let (r, s) = (C::ScalarField::random()?, C::ScalarField::random()?);
        let a = a.total() + self.alpha + self.delta.0 * *r;
        let c = c.total() + a * *s + (b.0.total() + self.beta.0) * *r;
        let b = b.1.total() + self.beta.1 + self.delta.1 * *s;
        Ok(Proof { a: a.into(), b: b.into(), c: c.into() })
    }
}
