//! Multi-scalar multiplication: the sum of `scalar[i] * point[i]`, by Pippenger's bucket method
//! with signed digits, and affine additions that share their inversions. Its time and its memory
//! accesses depend on the scalars.
//!
//! Internal to proofmill: these items may change in any release.

mod bases;
mod buckets;
mod field;
mod layout;
mod sum;
mod table;

use ark_ec::short_weierstrass::SWCurveConfig;
use ark_ff::PrimeField;
pub use bases::Bases;
pub use field::{Arithmetic, Element, Lanes};
pub use sum::{Shared, Sum, work_out};

/// A group that can be summed over.
pub trait Group: SWCurveConfig<BaseField: Element> {}

impl<G: SWCurveConfig<BaseField: Element>> Group for G {}

/// A scalar as a plain number, below the group's order.
pub type Scalar<G> = <<G as ark_ec::CurveConfig>::ScalarField as PrimeField>::BigInt;

/// Several coordinates side by side.
type Vector<G> = <<G as ark_ec::CurveConfig>::BaseField as Element>::Vector;
