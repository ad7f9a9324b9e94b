//! The inner functions of the hashes, for gadgets to call.
//!
//! A circuit can keep such a call as it is, so that each proof system uses the form that suits it. `vole` takes the
//! constraints, Groth16 takes the gates on words, and ZKBoo takes those gates expanded into bits.

use std::array::from_fn;
use std::sync::OnceLock;

use super::blake3::Compression;
use super::keccak::Permutation;
use super::merkle_damgard::{Rounds, add_each};
use super::{sha1, sha256};
use crate::constraints::Step;
use crate::word::{Builder, Circuit, Gate, Routine, Word};

/// A function from words to words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Core {
    /// SHA-256's compression, of a chaining value and a block.
    Sha256,
    /// SHA-256's compression, of a chaining value and a block's whole schedule. This is cheaper for a constant block.
    ScheduledSha256,
    /// SHA-1's compression, of a chaining value and a block.
    Sha1,
    /// BLAKE3's compression, of a chaining value, a block, a counter, a length and flags.
    Blake3,
    /// Keccak-f\[1600\].
    Keccak,
}

const CORES: usize = Core::Keccak as usize + 1;

impl Core {
    /// The number of words in the arguments, and in the result.
    fn words(self) -> (usize, usize) {
        match self {
            Self::Sha256 => (8 + 16, 8),
            Self::ScheduledSha256 => (8 + 64, 8),
            Self::Sha1 => (5 + 16, 5),
            Self::Blake3 => (8 + 16 + 3, 8),
            Self::Keccak => (50, 50),
        }
    }

    pub(crate) fn argument_bits(self) -> usize {
        32 * self.words().0
    }

    pub(crate) fn result_bits(self) -> usize {
        32 * self.words().1
    }

    /// The core as gates, whose secret input is the arguments.
    pub fn gates(self) -> &'static Circuit {
        static BUILT: [OnceLock<Circuit>; CORES] = [const { OnceLock::new() }; CORES];
        BUILT[self as usize].get_or_init(|| {
            let (mut gates, _) = Builder::<Gate>::new(0);
            let arguments: Vec<_> = (0..self.words().0).map(|_| gates.input()).collect();
            let result = self.build(&mut gates, &arguments, sha256::rounds, sha1::rounds);
            Circuit::new(4 * arguments.len(), vec![(gates.finish(&result).into(), 1)])
        })
    }

    /// The core as constraints, whose state is the arguments.
    pub(crate) fn constraints(self) -> &'static Routine<Step> {
        static BUILT: [OnceLock<Routine<Step>>; CORES] = [const { OnceLock::new() }; CORES];
        BUILT[self as usize].get_or_init(|| {
            let (mut gates, arguments) = Builder::new(self.words().0);
            let result = self.build(
                &mut gates,
                &arguments,
                sha256::constrained_rounds,
                sha1::constrained_rounds,
            );
            gates.finish(&result)
        })
    }

    fn build<I: Compression + Permutation>(
        self,
        gates: &mut Builder<I>,
        arguments: &[Word],
        sha256: Rounds<I>,
        sha1: Rounds<I>,
    ) -> Vec<Word> {
        let (chain, block) = arguments.split_at(self.words().1);
        let rounds = match self {
            Self::Sha256 | Self::ScheduledSha256 => sha256,
            Self::Sha1 => sha1,
            Self::Blake3 => {
                let (m, rest) = (from_fn(|i| block[i]), from_fn(|i| block[16 + i]));
                return I::compress(gates, from_fn(|i| chain[i]), m, rest).into();
            }
            Self::Keccak => return I::permute(gates, from_fn(|i| arguments[i])).into(),
        };
        let working = rounds(gates, chain, block.into());
        add_each(gates, chain, working)
    }
}
