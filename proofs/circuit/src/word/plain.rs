use proofmill_core::{Control, Result};
use zeroize::Zeroizing;

use super::{Circuit, Evaluator};

/// The result of running a circuit on plain values.
pub struct Trace {
    /// One little-endian word per nonlinear gate: the result of an `and`, or the carries of an
    /// `add`.
    pub nonlinear: Zeroizing<Vec<u8>>,
    /// The circuit's output.
    pub output: Vec<u8>,
}

impl Circuit {
    /// Runs the circuit on a secret input of [`input_bytes`](Self::input_bytes).
    pub fn trace(&self, input: &[u8], control: &Control) -> Result<Trace> {
        assert_eq!(input.len(), self.input_bytes);
        let nonlinear = Zeroizing::new(Vec::with_capacity(4 * self.nonlinear_gates()));
        let mut plain = Plain { input: input.chunks(4), nonlinear, control };
        let output = self.run(&mut plain)?.into_iter().flat_map(u32::to_le_bytes).collect();
        Ok(Trace { nonlinear: plain.nonlinear, output })
    }
}

struct Plain<'a> {
    input: std::slice::Chunks<'a, u8>,
    nonlinear: Zeroizing<Vec<u8>>,
    control: &'a Control,
}

impl Evaluator for Plain<'_> {
    type Word = u32;

    fn checkpoint(&mut self) -> Result<()> {
        self.control.proceed()
    }

    fn input(&mut self) -> u32 {
        let bytes = self.input.next().unwrap_or_default();
        bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
    }

    fn constant(&self, value: u32) -> u32 {
        value
    }

    fn xor(&self, a: u32, b: u32) -> u32 {
        a ^ b
    }

    fn mask(&self, a: u32, mask: u32) -> u32 {
        a & mask
    }

    fn rotate_right(&self, a: u32, by: u32) -> u32 {
        a.rotate_right(by)
    }

    fn shift_right(&self, a: u32, by: u32) -> u32 {
        a >> by
    }

    fn and(&mut self, a: u32, b: u32) -> u32 {
        self.nonlinear.extend((a & b).to_le_bytes());
        a & b
    }

    fn add(&mut self, a: u32, b: u32) -> u32 {
        let sum = a.wrapping_add(b);
        self.nonlinear.extend((sum ^ a ^ b).to_le_bytes());
        sum
    }
}
