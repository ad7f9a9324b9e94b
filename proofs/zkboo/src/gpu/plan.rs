//! How a batch is laid out on the device, and split to fit it. `kernels/layout.wgsl` has the terms.
//!
//! A batch that is too large goes in several dispatches of whole proofs. A proof that is too large
//! alone goes in *parts* of whole tiles: each is run once to commit and again to open, so that the
//! device never holds more than one.

use std::ops::Range;

use proofmill_core::{Code, Error, Result};

use super::program::{Boolean, Instruction};
use crate::encoding::Layout;
use crate::transcript::BLOCK_BYTES;

pub(super) const LANES: usize = 32;
pub(super) const INPUT_ROW: usize = BLOCK_BYTES / 4;
/// A job's record starts with its salt.
pub(super) const QUESTION_BYTES_AT: usize = 8;
pub(super) const INPUT_AT: usize = 9;
/// A proof's notes start with what the oracle's root compresses, and go on with the challenge.
pub(super) const ROOT_WORDS: usize = 26;

/// One thread draws a whole challenge, and lavapipe ends a thread's loops after 65,535 rounds.
const MAX_REPETITIONS: u32 = 20_000;
const CHUNK_BYTES: usize = 1024;
pub(super) const REGISTER_BYTES: usize = 16;

/// What a device can hold, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// In a buffer that kernels use.
    pub(crate) binding: usize,
    /// In one that they do not.
    pub(crate) buffer: usize,
    /// In a workgroup's own memory.
    pub(crate) workgroup: usize,
}

/// In the order of their bindings. The last two are the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Buffer {
    Program,
    Jobs,
    Cells,
    Registers,
    Nodes,
    Notes,
    Bodies,
    Upload,
    Download,
}

impl Buffer {
    pub(super) const ALL: [Self; 9] = [
        Self::Program,
        Self::Jobs,
        Self::Cells,
        Self::Registers,
        Self::Nodes,
        Self::Notes,
        Self::Bodies,
        Self::Upload,
        Self::Download,
    ];
    pub(super) const BOUND: usize = Self::Upload as usize;
    /// Those on the device that hold a witness, a seed, or anything of a hidden party.
    pub(super) const SECRET: [Self; 5] =
        [Self::Jobs, Self::Cells, Self::Registers, Self::Nodes, Self::Notes];
}

pub(super) struct Plan {
    pub(super) layout: Layout,
    pub(super) instructions: Vec<Instruction>,
    pub(super) sliced: bool,
    registers: usize,
    near_registers: usize,
    /// The evaluators in one workgroup: a power of two.
    pub(super) together: usize,
    pub(super) tiles_a_proof: usize,
    gate_row: usize,
    output_row: usize,
    pub(super) rows: usize,
    pub(super) public_at: usize,
    pub(super) seeds_at: usize,
    pub(super) question_at: usize,
    pub(super) job_words: usize,
    openers_at: usize,
    shares_at: usize,
    message_at: usize,
    oracle_at: usize,
    pub(super) oracle_words: usize,
    /// The most proofs in one dispatch.
    pub(super) proofs: usize,
    /// The most tiles in one part.
    tiles: usize,
}

impl Plan {
    /// For up to `proofs` jobs, with public inputs and questions of at most these sizes.
    pub(super) fn new(
        (circuit, layout): (Boolean, Layout),
        proofs: usize,
        [public_bytes, question_bytes]: [usize; 2],
        limits: Limits,
    ) -> Result<Self> {
        let too_large = || Error::new(Code::LimitExceeded, "the proof is too large for the GPU");
        if layout.repetitions > MAX_REPETITIONS {
            return Err(too_large());
        }
        let words = |bytes: usize| bytes.div_ceil(4);
        let tiles_a_proof = (layout.repetitions as usize).div_ceil(LANES);
        let lanes = tiles_a_proof * LANES;
        let gate_row = INPUT_ROW + layout.input_bytes.next_multiple_of(BLOCK_BYTES) / 4;
        let output_row = gate_row + layout.gate_bytes.next_multiple_of(BLOCK_BYTES) / 4;
        let public_at = INPUT_AT + words(layout.input_bytes);
        let seeds_at = public_at + words(public_bytes);
        let question_at = seeds_at + lanes * 3 * 4;
        let openers_at = ROOT_WORDS + lanes;
        let shares_at = openers_at + 1 + lanes;
        let message_at = shares_at + lanes * words(layout.input_bytes);
        let (registers, room) = (circuit.registers(), limits.workgroup / REGISTER_BYTES);
        let mut plan = Self {
            layout,
            instructions: Vec::new(),
            sliced: matches!(circuit, Boolean::Bits(_)),
            registers,
            near_registers: registers.min(room),
            together: 1 << (room / registers).clamp(1, LANES).ilog2(),
            tiles_a_proof,
            gate_row,
            output_row,
            rows: output_row + words(layout.output_bytes).next_multiple_of(4),
            public_at,
            seeds_at,
            question_at,
            job_words: question_at + words(question_bytes),
            openers_at,
            shares_at,
            message_at,
            oracle_at: message_at + words(lanes * 3 * layout.announcement_bytes()),
            oracle_words: words(question_bytes + 32),
            proofs: 1,
            tiles: 1,
        };
        // The instructions are written out only for a circuit that has a chance.
        if !plan.fits(1, 1, limits) {
            return Err(too_large());
        }
        plan.instructions = circuit.instructions();
        plan.tiles =
            largest(tiles_a_proof, |tiles| plan.fits(1, tiles, limits)).ok_or_else(too_large)?;
        if plan.tiles == tiles_a_proof {
            plan.proofs =
                largest(proofs, |proofs| plan.fits(proofs, proofs * tiles_a_proof, limits))
                    .unwrap_or(1);
            plan.tiles *= plan.proofs;
        }
        Ok(plan)
    }

    fn fits(&self, proofs: usize, tiles: usize, limits: Limits) -> bool {
        let sizes = self.sizes_for(proofs, tiles);
        let (bound, host) = sizes.split_at(Buffer::BOUND);
        bound.iter().all(|&size| size <= limits.binding)
            && host.iter().all(|&size| size <= limits.buffer)
    }

    /// The bytes that a dispatch of this many proofs uses of each [`Buffer`].
    pub(super) fn sizes(&self, proofs: usize) -> [usize; 9] {
        self.sizes_for(proofs, self.tiles.min(proofs * self.tiles_a_proof))
    }

    fn sizes_for(&self, proofs: usize, tiles: usize) -> [usize; 9] {
        let (program, jobs) = (size_of_val(&self.instructions[..]), 4 * proofs * self.job_words);
        let absent = (proofs * self.tiles_a_proof - tiles).saturating_sub(1)
            * LANES
            * self.layout.opening_bytes();
        let nodes = (tiles * 3 * LANES * self.view_chunks())
            .max(proofs * self.message_chunks().max(self.oracle_chunks()));
        let bodies = 4 * proofs * self.body_words();
        Buffer::ALL.map(|buffer| match buffer {
            Buffer::Program => program,
            Buffer::Jobs => jobs,
            Buffer::Cells => 4 * self.cells(tiles),
            Buffer::Registers => REGISTER_BYTES * self.registers * self.evaluators(tiles),
            Buffer::Nodes => 32 * nodes,
            Buffer::Notes => 4 * proofs * (self.oracle_at + self.oracle_words),
            Buffer::Bodies => bodies - absent,
            Buffer::Upload => jobs + program,
            Buffer::Download => bodies,
        })
    }

    /// The tiles of each part.
    pub(super) fn parts(&self, proofs: usize) -> Vec<Range<usize>> {
        let all = proofs * self.tiles_a_proof;
        (0..all).step_by(self.tiles).map(|first| first..all.min(first + self.tiles)).collect()
    }

    /// The words of a body that are written while a part is on the device. A word that two parts
    /// share goes to the first: an opening starts with a commitment, which needs no cell.
    pub(super) fn words_of(&self, part: &Range<usize>) -> Range<usize> {
        let start = |tile: usize| match tile {
            0 => 0,
            _ if tile >= self.tiles_a_proof => self.body_words(),
            _ => (self.layout.preamble_bytes() + tile * LANES * self.layout.opening_bytes())
                .div_ceil(4),
        };
        start(part.start)..start(part.end)
    }

    pub(super) fn cells(&self, tiles: usize) -> usize {
        tiles * 3 * self.rows * LANES
    }

    pub(super) fn evaluators(&self, tiles: usize) -> usize {
        if self.sliced { tiles } else { tiles * LANES }
    }

    pub(super) fn body_words(&self) -> usize {
        self.layout.max_body_bytes().div_ceil(4) as usize
    }

    pub(super) fn view_chunks(&self) -> usize {
        (4 * self.output_row).div_ceil(CHUNK_BYTES)
    }

    pub(super) fn message_chunks(&self) -> usize {
        (self.layout.repetitions as usize * 3 * self.layout.announcement_bytes())
            .div_ceil(CHUNK_BYTES)
    }

    pub(super) fn oracle_chunks(&self) -> usize {
        (4 * self.oracle_words).div_ceil(CHUNK_BYTES)
    }

    /// The fields of the kernels' `Batch` that no dispatch changes.
    pub(super) fn constants(&self) -> [usize; 20] {
        [
            self.layout.repetitions as usize,
            self.tiles_a_proof,
            self.sliced.into(),
            self.layout.input_bits,
            self.layout.gate_bits,
            self.layout.output_bytes,
            self.gate_row,
            self.output_row,
            self.rows,
            self.near_registers,
            self.together,
            self.job_words,
            self.public_at,
            self.seeds_at,
            self.question_at,
            self.oracle_at + self.oracle_words,
            self.openers_at,
            self.shares_at,
            self.message_at,
            self.oracle_at,
        ]
    }
}

/// The largest count up to `most` that fits.
fn largest(most: usize, fits: impl Fn(usize) -> bool) -> Option<usize> {
    (1..=most).rev().find(|&count| fits(count))
}
