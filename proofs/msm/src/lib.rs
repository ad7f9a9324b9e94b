//! Multi-scalar multiplication (MSM): the sum of `scalar[i] * point[i]`. This crate uses
//! Pippenger's bucket method, with signed digits and affine additions that share their inversions.
//! The running time and the memory accesses depend on the scalars.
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
pub use sum::{Shared, Sum, run_msms};

/// A curve group that this crate can run an MSM on.
pub trait Group: SWCurveConfig<BaseField: Element> {}

impl<G: SWCurveConfig<BaseField: Element>> Group for G {}

/// A scalar as a plain integer (not in Montgomery form), below the group's order.
pub type Scalar<G> = <<G as ark_ec::CurveConfig>::ScalarField as PrimeField>::BigInt;

/// A vector of coordinates, one per lane.
type Vector<G> = <<G as ark_ec::CurveConfig>::BaseField as Element>::Vector;
