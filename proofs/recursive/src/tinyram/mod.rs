//! vnTinyRAM with 16 registers, following the TinyRAM Architecture Specification v2.000.
//!
//! Memory and the public tape are the two halves of one Merkle tree, whose leaves are *lines* of 32
//! bytes. A *step* is one node of the proof-carrying data. A step opens a few lines, runs
//! instructions on them, and writes the lines back. The step ends when it has run its maximum
//! number of instructions or needs more lines than it can open. So Merkle paths are checked once
//! per line, where the paper checks them twice per instruction.
//!
//! `machine` is the interpreter, `circuit` is the predicate, and `run` turns the interpreter's
//! steps into witnesses for the predicate.

pub(crate) mod assembler;
mod circuit;
mod instruction;
mod machine;
mod memory;
pub(crate) mod run;
#[cfg(test)]
mod tests;

pub(crate) use self::circuit::{RunStatement, Step};
pub(crate) use self::machine::Input;

const REGISTERS: usize = 16;
/// The number of bits in a byte's offset within its line.
const OFFSET_BITS: usize = 5;
const LINE_BYTES: usize = 1 << OFFSET_BITS;
/// Enough instructions to fill a 16-bit memory. This limit bounds what a verifier must hash.
pub(crate) const MAX_INSTRUCTIONS: usize = 1 << 14;
/// The longest public tape whose end still has a 16-bit address.
pub(crate) const MAX_PUBLIC_WORDS: usize = (1 << 15) - 1;

/// The size of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Words {
    Short = 16,
    Long = 32,
}

impl Words {
    pub(crate) fn bits(self) -> usize {
        self as usize
    }

    fn bytes(self) -> usize {
        self.bits() / 8
    }

    /// Reduces a number modulo `2^W`.
    pub(crate) fn wrap(self, number: u64) -> u32 {
        (number & ((1 << self.bits()) - 1)) as u32
    }

    /// The height of the Merkle tree. Each level takes three bits of a line's number.
    fn levels(self) -> usize {
        (self.bits() - OFFSET_BITS + 1).div_ceil(3)
    }

    /// The number of the public tape's first line.
    fn tape_line(self) -> u32 {
        1 << (3 * self.levels() - 1)
    }
}

/// The machine parameters that a setup fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub(crate) words: Words,
    /// The maximum number of instructions per step.
    pub(crate) instructions: usize,
}

impl Size {
    /// How many lines a step opens. One instruction can need two.
    pub(crate) fn lines(self) -> usize {
        (2 + self.instructions / 10).min(32)
    }

    pub(crate) fn name(self) -> String {
        format!("tinyram {} {}", self.words.bits(), self.instructions)
    }
}
