//! Multi-scalar multiplication (MSM): the sum of `scalar[i] * point[i]`. This crate uses
//! Pippenger's bucket method, with signed digits, the curve's endomorphism, and affine additions that
//! share their inversions. The running time and the memory accesses depend on the scalars.
//!
//! A ceremony needs two other shapes of the same work: [`sparse_sums`] and [`scale`].
//!
//! Internal to proofmill: these items may change in any release.

mod bases;
mod buckets;
mod endomorphism;
mod field;
mod layout;
mod naf;
mod points;
mod scalars;
mod scaling;
mod side_by_side;
mod sparse;
mod sum;
mod table;
mod weighting;

use ark_ec::short_weierstrass::SWCurveConfig;
pub use bases::Bases;
pub use endomorphism::ScalarField;
pub use field::{Arithmetic, Element, Lanes, Stored};
pub use points::{PointList, point_bytes, read_point, write_point};
pub use scalars::{PIECE_LENGTH, Piece, Scalars};
pub use scaling::scale;
pub use sparse::{Term, Totals, sparse_sums};
pub use sum::{Shared, Sum, run_msms};

/// A curve group that this crate can run an MSM on.
pub trait Group: SWCurveConfig<BaseField: Element, ScalarField: ScalarField> {}

impl<G: SWCurveConfig<BaseField: Element, ScalarField: ScalarField>> Group for G {}

/// A vector of coordinates, one per lane.
type Vector<G> = <<G as ark_ec::CurveConfig>::BaseField as Element>::Vector;
