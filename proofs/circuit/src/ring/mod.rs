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
mod circuit;
mod elements;

pub use builder::{Builder, Wire};
pub use circuit::Circuit;
#[doc(hidden)]
pub use circuit::Evaluator;
pub use elements::{Bit, Fp, Ring};
#[doc(hidden)]
pub use elements::{element_at, pack, unpack};
pub use zeroize::DefaultIsZeroes;

/// Names a value: by its node in a netlist, or its register in a circuit.
pub(crate) type Index = u32;

/// One value, from earlier ones. Constants are named by their place in the netlist's list.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    /// Counted over all inputs' elements. In a circuit, over the secret ones.
    Input(u32),
    /// Only in a circuit.
    Public(u32),
    Constant(u32),
    Add(Index, Index),
    Sub(Index, Index),
    Mul(Index, Index),
    Offset(Index, u32),
    Scale(Index, u32),
}

/// Gates in order, with inputs and outputs that each have some number of elements.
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

    /// The multiplications, or AND gates. A proof's size follows them.
    pub fn multiplications(&self) -> usize {
        self.nodes.iter().filter(|node| matches!(node, Node::Mul(..))).count()
    }
}
