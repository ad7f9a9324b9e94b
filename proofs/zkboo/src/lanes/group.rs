//! The work that the prover and the verifier both do for a group: drawing tapes, running linear
//! gates and hashing views.

use proofmill_circuit::word::Evaluator;
use proofmill_core::Result;
use proofmill_core::Wiped;
use proofmill_lanes::blake3::Hasher;
use proofmill_lanes::rows::{gather, scatter};
use proofmill_lanes::{Block, MAX_LANES, Simd, Tapes, Vector};

use crate::Engine;
use crate::encoding::Layout;
use crate::phases::{Phase, Stopwatch};
use crate::transcript::{BLOCK_BYTES, Identity, TAPE_LABEL, VIEW_LABEL};

/// The current block of each party's tape and view, in each lane.
#[derive(Clone, Copy)]
pub(super) struct Window<V, const N: usize> {
    pub(super) tape: [Block<V>; N],
    pub(super) view: [Block<V>; N],
}

/// The tapes and commitments of N parties in each lane. Both advance one block at a time.
struct Parties<'a, S: Simd, const N: usize> {
    simd: S,
    window: Wiped<Window<S::V, N>>,
    tapes: Vec<S::Tapes>,
    hasher: Hasher<S, N>,
    clock: Stopwatch<'a>,
}

impl<'a, S: Simd, const N: usize> Parties<'a, S, N> {
    /// `lanes` holds the parties of each repetition. Unused lanes run on zeros.
    #[inline(always)]
    fn new(simd: S, engine: &Engine<'a>, layout: &Layout, lanes: &[[Identity; N]]) -> Self {
        let mut clock = Stopwatch::start(engine.phases);
        let blank = [[simd.splat(0); 16]; N];
        let mut window = Wiped::new(1, Window { tape: blank, view: blank });
        let identities = &mut window[0].view;
        let mut rows = Wiped::new(MAX_LANES, [0; BLOCK_BYTES]);
        for (party, block) in identities.iter_mut().enumerate() {
            for (row, lane) in rows.iter_mut().zip(lanes) {
                *row = lane[party].block(TAPE_LABEL);
            }
            gather(simd, block, &rows, 0);
        }
        let mut keys = Hasher::new(simd, 1);
        keys.absorb(identities);
        let mut tapes = Vec::with_capacity(N);
        for key in keys.finish() {
            tapes.push(S::Tapes::new(simd, key));
        }
        clock.lap(Phase::Tapes);

        for block in identities.iter_mut() {
            for (word, bytes) in block.iter_mut().zip(VIEW_LABEL.as_chunks().0) {
                *word = simd.splat(u32::from_le_bytes(*bytes));
            }
        }
        let blocks = |bytes: usize| bytes.div_ceil(BLOCK_BYTES);
        let mut hasher =
            Hasher::new(simd, 1 + blocks(layout.input_bytes) + blocks(layout.gate_bytes));
        hasher.absorb(identities);
        clock.lap(Phase::Commitments);
        Self { simd, window, tapes, hasher, clock }
    }

    #[inline(always)]
    fn draw_tapes(&mut self) {
        self.clock.lap(Phase::Evaluation);
        for (tapes, block) in self.tapes.iter_mut().zip(&mut self.window[0].tape) {
            tapes.fill(block);
        }
        self.clock.lap(Phase::Tapes);
    }

    #[inline(always)]
    fn commit_views(&mut self) {
        self.clock.lap(Phase::Evaluation);
        self.hasher.absorb(&self.window[0].view);
        self.clock.lap(Phase::Commitments);
    }
}

/// The behaviour that differs between the prover and the verifier. A wire is N vectors, and a
/// linear gate acts on each of them in the same way.
///
/// Each method reads the current tape blocks from the window, and writes the view blocks to it.
pub(super) trait Role<S: Simd, const N: usize> {
    /// Makes the input shares for the block at byte `offset`. `mask` clears the bits past the end
    /// of the input. Returns the wires that the circuit reads.
    fn share_input(
        &mut self,
        window: &mut Window<S::V, N>,
        offset: usize,
        mask: &[u32; 16],
    ) -> [[S::V; N]; 16];
    /// Called before the block of gates whose outputs start at byte `offset`.
    fn begin_gates(&mut self, _window: &mut Window<S::V, N>, _offset: usize) {}
    /// Called after the block of gates whose outputs start at byte `offset`.
    fn end_gates(&mut self, _window: &Window<S::V, N>, _offset: usize) {}
    fn and(&mut self, w: &mut Window<S::V, N>, at: usize, a: [S::V; N], b: [S::V; N]) -> [S::V; N];
    fn add(&mut self, w: &mut Window<S::V, N>, at: usize, a: [S::V; N], b: [S::V; N]) -> [S::V; N];
    fn checkpoint(&self) -> Result<()>;
    /// The parties' shares of a wire.
    fn shares(wire: [S::V; N]) -> [S::V; N];
    /// Called after the last gate.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// Runs a circuit for one group.
pub(super) struct Group<'a, S: Simd, R, const N: usize> {
    parties: Parties<'a, S, N>,
    pub(super) role: R,
    pub(super) inputs: Wiped<[S::V; N]>,
    inputs_read: usize,
    gates_run: usize,
}

impl<'a, S: Simd, R: Role<S, N>, const N: usize> Group<'a, S, R, N> {
    /// Hashes the input shares into the commitments, and prepares for the first gate.
    #[inline(always)]
    pub(super) fn begin(
        simd: S,
        engine: &Engine<'a>,
        layout: &Layout,
        lanes: &[[Identity; N]],
        mut role: R,
    ) -> Self {
        let mut parties = Parties::new(simd, engine, layout, lanes);
        let words = 16 * layout.input_bytes.div_ceil(BLOCK_BYTES);
        let mut inputs = Wiped::new(words, [simd.splat(0); N]);
        for (index, wires) in inputs.as_chunks_mut().0.iter_mut().enumerate() {
            let offset = index * BLOCK_BYTES;
            let mask = std::array::from_fn(|word| {
                let bits = layout.input_bits.saturating_sub(8 * offset + 32 * word).min(32);
                ((1u64 << bits) - 1) as u32
            });
            parties.draw_tapes();
            *wires = role.share_input(&mut parties.window[0], offset, &mask);
            parties.commit_views();
        }
        let mut group = Self { parties, role, inputs, inputs_read: 0, gates_run: 0 };
        group.begin_block();
        group
    }

    /// Pads the last block of gates with zeros, and hashes it into the commitments.
    #[inline(always)]
    pub(super) fn end(&mut self) {
        let used = self.gates_run % 16;
        if used > 0 {
            for view in &mut self.parties.window[0].view {
                view[used..].fill(self.parties.simd.splat(0));
            }
            self.end_block(4 * (self.gates_run - used));
        }
    }

    /// Writes each party's output share and commitment to `rows`, which has one row per party and
    /// lane.
    #[inline(always)]
    pub(super) fn announce(
        &self,
        layout: &Layout,
        wires: &[[S::V; N]],
        rows: &mut [Vec<&mut [u8]>; N],
    ) -> Result<()> {
        self.role.check()?;
        let Parties { simd, hasher, .. } = &self.parties;
        let mut output = Vec::with_capacity(wires.len());
        for (party, rows) in rows.iter_mut().enumerate() {
            output.clear();
            for &wire in wires {
                output.push(R::shares(wire)[party]);
            }
            // The commitment goes second, because it overwrites the unused end of the last output
            // word.
            scatter(*simd, &output, rows, 0);
            scatter(*simd, &hasher.finish()[party], rows, layout.output_bytes);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn window(&mut self) -> &mut Window<S::V, N> {
        &mut self.parties.window[0]
    }

    #[inline(always)]
    fn begin_block(&mut self) {
        self.parties.draw_tapes();
        self.role.begin_gates(&mut self.parties.window[0], 4 * self.gates_run);
    }

    #[inline(always)]
    fn end_block(&mut self, offset: usize) {
        self.role.end_gates(&self.parties.window[0], offset);
        self.parties.commit_views();
    }

    #[inline(always)]
    pub(super) fn count_gates(&mut self, words: usize) {
        self.gates_run += words;
        if self.gates_run.is_multiple_of(16) {
            std::hint::cold_path();
            self.parties.simd.vectorize(
                #[inline(always)]
                || {
                    self.end_block(4 * self.gates_run - BLOCK_BYTES);
                    self.begin_block();
                },
            );
        }
    }
}

impl<S: Simd, R: Role<S, N>, const N: usize> Evaluator for Group<'_, S, R, N> {
    type Word = [S::V; N];

    #[inline(always)]
    fn checkpoint(&mut self) -> Result<()> {
        self.role.checkpoint()
    }

    #[inline(always)]
    fn input(&mut self) -> Self::Word {
        self.inputs_read += 1;
        self.inputs[self.inputs_read - 1]
    }

    #[inline(always)]
    fn constant(&self, value: u32) -> Self::Word {
        [self.parties.simd.splat(value); N]
    }

    #[inline(always)]
    fn xor(&self, mut a: Self::Word, b: Self::Word) -> Self::Word {
        for i in 0..N {
            a[i] = a[i] ^ b[i];
        }
        a
    }

    #[inline(always)]
    fn mask(&self, mut a: Self::Word, mask: u32) -> Self::Word {
        for a in &mut a {
            *a = *a & self.parties.simd.splat(mask);
        }
        a
    }

    #[inline(always)]
    fn rotate_right(&self, mut a: Self::Word, by: u32) -> Self::Word {
        for a in &mut a {
            *a = a.rotate_right(by);
        }
        a
    }

    #[inline(always)]
    fn shift_right(&self, mut a: Self::Word, by: u32) -> Self::Word {
        for a in &mut a {
            *a = a.shift_right(by);
        }
        a
    }

    #[inline(always)]
    fn and(&mut self, a: Self::Word, b: Self::Word) -> Self::Word {
        self.role.and(&mut self.parties.window[0], self.gates_run % 16, a, b)
    }

    #[inline(always)]
    fn add(&mut self, a: Self::Word, b: Self::Word) -> Self::Word {
        self.role.add(&mut self.parties.window[0], self.gates_run % 16, a, b)
    }

    /// Counts the gate here, not in `and` or `add`. There, the possible call at the end of a block
    /// would force the gate's result through the stack.
    #[inline(always)]
    fn after_nonlinear(&mut self) {
        self.count_gates(1);
    }
}
