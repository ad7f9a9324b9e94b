use proofmill_core::Wiped;
use zeroize::Zeroizing;

use super::{Block, Simd, Tapes, Vector};
use crate::rows::{gather, scatter};
use crate::tape::Tape;

/// The bytes of one lane in a [`Block`].
const BLOCK_BYTES: usize = 64;

/// This many bytes are drawn from each tape at once, so that the cipher has enough blocks to work
/// on in parallel.
const AHEAD_BYTES: usize = 8 * BLOCK_BYTES;

/// Tapes from the `aes` crate, which uses the processor's AES instructions or else constant-time
/// software.
pub(super) struct LibraryTapes<S> {
    simd: S,
    tapes: Vec<Tape>,
    ahead: Wiped<u8>,
    used: usize,
}

impl<S: Simd> Tapes<S> for LibraryTapes<S> {
    #[inline(always)]
    fn new(simd: S, keys: &[S::V; 8]) -> Self {
        let mut rows = Zeroizing::new(vec![[0; 32]; S::V::LANES]);
        scatter(simd, keys, &mut rows, 0);
        let tapes = rows.iter().map(Tape::new).collect();
        Self { simd, tapes, ahead: Wiped::new(S::V::LANES * AHEAD_BYTES, 0), used: AHEAD_BYTES }
    }

    #[inline(always)]
    fn fill(&mut self, block: &mut Block<S::V>) {
        let (rows, _) = self.ahead.as_chunks_mut::<AHEAD_BYTES>();
        if self.used == AHEAD_BYTES {
            for (tape, row) in self.tapes.iter_mut().zip(rows.iter_mut()) {
                tape.fill(row);
            }
            self.used = 0;
        }
        gather(self.simd, block, rows, self.used);
        self.used += BLOCK_BYTES;
    }
}
