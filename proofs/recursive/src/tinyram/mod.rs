//! vnTinyRAM, as the TinyRAM Architecture Specification v2.000 gives it, with 16 registers.
//!
//! Memory and the public tape are the two halves of one Merkle tree, whose leaves are *lines* of 32
//! bytes. A *step* is one node of the proof-carrying data. It opens a few lines, runs instructions on
//! them until it has run its share or needs one line too many, and writes them back. So the tree is
//! paid for once a line, where the paper pays for it twice an instruction.
//!
//! `machine` is the interpreter, `circuit` the predicate, and `run` feeds the one to the other.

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
/// A byte's place in its line has this many bits.
const OFFSET_BITS: usize = 5;
const LINE_BYTES: usize = 1 << OFFSET_BITS;
/// All of a 16-bit memory. It bounds what a verifier must hash.
pub(crate) const MAX_INSTRUCTIONS: usize = 1 << 14;
/// The most whose end has a 16-bit address.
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

    /// Modulo `2^W`.
    pub(crate) fn wrap(self, number: u64) -> u32 {
        (number & ((1 << self.bits()) - 1)) as u32
    }

    /// Of the tree. Each takes three bits of a line's number.
    fn levels(self) -> usize {
        (self.bits() - OFFSET_BITS + 1).div_ceil(3)
    }

    /// The number of the public tape's first line.
    fn tape_line(self) -> u32 {
        1 << (3 * self.levels() - 1)
    }
}

/// What a setup fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub(crate) words: Words,
    /// The most that one step runs.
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
