//! The function φ that a proof is about, whatever its kind of circuit.

use std::any::Any;
use std::fmt::Debug;

use proofmill_circuit::ring::{self, Ring};
use proofmill_circuit::{Gates, word};
use proofmill_core::Result;
use zeroize::Zeroizing;

use crate::encoding::Response;
use crate::transcript::Identity;

/// A circuit with its public input fixed: a function of the secret input alone.
#[derive(Clone, Copy, Debug)]
pub struct Function<'a> {
    pub(crate) circuit: &'a dyn Decomposition,
    pub(crate) public: &'a [u8],
}

impl<'a> Function<'a> {
    /// A circuit of any kind, with its packed public input.
    pub fn new(gates: Gates<'a>, public: &'a [u8]) -> Self {
        match gates {
            Gates::Words(circuit) => Self::words(circuit),
            Gates::Bits(circuit) => Self::ring(circuit, public),
            Gates::Field(circuit) => Self::ring(circuit, public),
        }
    }

    /// A circuit on words, which has no public input.
    pub fn words(circuit: &'a word::Circuit) -> Self {
        Self { circuit, public: &[] }
    }

    /// A circuit over any ring, with its packed public input.
    pub fn ring<R: Ring>(circuit: &'a ring::Circuit<R>, public: &'a [u8]) -> Self {
        Self { circuit, public }
    }

    pub(crate) fn downcast<C: Any>(&self) -> Option<&'a C> {
        (self.circuit as &dyn Any).downcast_ref()
    }
}

/// The sizes, in bits, of a circuit's secret input, its nonlinear gates' outputs, and its output.
pub(crate) struct Shape {
    pub(crate) input_bits: usize,
    pub(crate) gate_bits: usize,
    pub(crate) output_bits: usize,
}

/// One party's view, the paper's w. Everything else in that party's branch of the computation
/// follows from these fields.
#[derive(Clone)]
pub(crate) struct View {
    pub(crate) input_share: Zeroizing<Vec<u8>>,
    pub(crate) gates: Zeroizing<Vec<u8>>,
}

/// The views of N neighbouring parties, and their output shares.
pub(crate) type Run<const N: usize> = ([View; N], [Vec<u8>; N]);

/// A (2,3)-decomposition (Definition 4.1), on packed values.
pub(crate) trait Decomposition: Any + Debug + Sync {
    fn shape(&self) -> Shape;
    /// Computes φ(x) on plain values.
    fn output(&self, public: &[u8], x: &[u8]) -> Result<Vec<u8>>;
    /// Splits x into shares, and runs all three branches.
    fn run_all(&self, public: &[u8], x: &[u8], parties: &[Identity; 3]) -> Result<Run<3>>;
    /// Runs the two branches that a response opens.
    fn run_opened(&self, public: &[u8], opened: &[Identity; 2], z: &Response) -> Result<Run<2>>;
    /// Returns the third output share, with which the two `shares` reconstruct to y.
    fn third_share(&self, y: &[u8], shares: &[Vec<u8>; 2]) -> Result<Vec<u8>>;
}
