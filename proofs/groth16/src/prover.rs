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
use proofmill_msm::Bases;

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
    /// The steps that [`prove`](Self::prove) reports.
    pub(crate) const STEPS: u64 = 5;

    /// The proof verifies only if the wires satisfy the constraints.
    pub(crate) fn prove(&self, wires: &[Value], control: &Control) -> Result<Proof<C>> {
        fn step<T>(done: Result<T>, control: &Control) -> Result<T> {
            done.inspect(|_| control.advance(1))
        }
        let secret = &wires[self.public_wires..];
        let mut scalars = Wiped::new(secret.len() + self.constraints.rows(), Value::zero());
        let (for_l, for_h) = scalars.split_at_mut(secret.len());
        for_l.copy_from_slice(secret);
        step(self.constraints.quotient(wires, for_h, control), control)?;

        let (r, s) = (C::ScalarField::random()?, C::ScalarField::random()?);
        let a = step(self.a.sum(wires, control), control)? + self.alpha + self.delta.0 * *r;
        let b = step(self.b.1.sum(wires, control), control)? + self.beta.1 + self.delta.1 * *s;
        let b_unblinded = step(self.b.0.sum(wires, control), control)? + self.beta.0;
        let c = step(self.c.sum(&scalars, control), control)? + a * *s + b_unblinded * *r;
        Ok(Proof { a: a.into(), b: b.into(), c: c.into() })
    }
}
