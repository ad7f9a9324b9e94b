//! Circuits over any finite ring. Boolean circuits are those over [`Bit`].
//!
//! A [`Builder`] makes a [`Netlist`]. Choosing which of its inputs are public gives a [`Circuit`],
//! which can be evaluated and proved.
//!
//! ```
//! use proofmill_circuit::ring::Builder;
//!
//! // x · x + y, modulo 2^32.
//! let mut builder = Builder::<u32>::new();
//! let (x, y) = (builder.input(1)[0], builder.input(1)[0]);
//! let square = builder.mul(x, x);
//! let sum = builder.add(square, y);
//! builder.output(&[sum]);
//!
//! let circuit = builder.finish().compile(&[1])?; // y is public
//! assert_eq!(circuit.evaluate(&[7], &[1])?, [50]);
//! # Ok::<(), proofmill_circuit::Error>(())
//! ```

mod builder;
mod calls;
mod circuit;
mod elements;

pub use builder::{Builder, Wire};
#[doc(hidden)]
pub use calls::Values;
pub use circuit::Circuit;
#[doc(hidden)]
pub use circuit::Evaluator;
pub use elements::{Bit, Fp, Ring};
#[doc(hidden)]
pub use elements::{element_at, pack, unpack};
pub use zeroize::DefaultIsZeroes;

use crate::builtin::Core;

/// Identifies a value: a node index in a netlist, or a register in a circuit.
pub(crate) type Index = u32;

/// A gate that computes one value from earlier values. A constant is given by its index in the
/// netlist's list of constants.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    /// An input element. A netlist counts the elements of all inputs, and a circuit counts only the
    /// secret ones.
    Input(u32),
    /// A public input element. Occurs only in a circuit, never in a netlist.
    Public(u32),
    Constant(u32),
    Add(Index, Index),
    Sub(Index, Index),
    Mul(Index, Index),
    Offset(Index, u32),
    Scale(Index, u32),
    /// Occurs only in gates from [`compile_with_cores`](crate::Definition::compile_with_cores).
    Core(CoreStep),
}

/// One part of a call to a [`Core`]. A call is its arguments, then `Run`, and then its results.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoreStep {
    /// Passes the next bit. The node's own value is never used.
    Argument(Index),
    /// Runs the core on the bits that were passed. The node's own value is never used.
    Run(Core),
    /// This bit of the core's result.
    Result(u32),
}

/// An ordered list of gates, with inputs and outputs that each consist of ring elements.
#[derive(Clone, Debug, Default)]
pub struct Netlist<R> {
    pub(crate) input_widths: Vec<usize>,
    pub(crate) output_widths: Vec<usize>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) constants: Vec<R>,
    pub(crate) outputs: Vec<Index>,
}

impl<R: Ring> Netlist<R> {
    /// How many elements each input has.
    pub fn input_widths(&self) -> &[usize] {
        &self.input_widths
    }

    /// How many elements each output has.
    pub fn output_widths(&self) -> &[usize] {
        &self.output_widths
    }

    /// The number of multiplications, which are the AND gates of a Boolean circuit. A proof's size
    /// grows with this number.
    pub fn multiplications(&self) -> usize {
        self.nodes.iter().filter(|node| matches!(node, Node::Mul(..))).count()
    }
}
