//! Lays out a batch on the device, and splits the batch if it does not fit. `kernels/layout.wgsl`
//! defines the terms.
//!
//! A batch that is too large is split into several dispatches of whole proofs. A single proof that
//! is too large is split into *parts* of whole tiles. Each part runs once to commit and again to
//! open, so the device never holds more than one part.

use std::ops::Range;

use proofmill_core::{Code, Error, Result};
use proofmill_gpu::Limits;

use super::program::{Boolean, Instruction};
use crate::encoding::Layout;
use crate::transcript::BLOCK_BYTES;

pub(super) const LANES: usize = 32;
pub(super) const INPUT_ROW: usize = BLOCK_BYTES / 4;
/// Word offsets in a job's record, which starts with the salt.
pub(super) const QUESTION_BYTES_AT: usize = 8;
pub(super) const INPUT_AT: usize = 9;
/// A proof's notes start with this many words of input to the oracle's root compression. The
/// challenge follows.
pub(super) const ROOT_WORDS: usize = 26;

/// One thread draws a whole challenge, and lavapipe stops a thread's loops after 65,535 iterations.
const MAX_REPETITIONS: u32 = 20_000;
const CHUNK_BYTES: usize = 1024;
pub(super) const REGISTER_BYTES: usize = 16;

/// A stream's buffers, in the order of their bindings. The last two are not bound, and are mapped
/// by the host.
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
    /// The device buffers that hold a witness, a seed, or any data of a hidden party.
    pub(super) const SECRET: [Self; 5] =
        [Self::Jobs, Self::Cells, Self::Registers, Self::Nodes, Self::Notes];
}

pub(super) struct Plan {
    pub(super) layout: Layout,
    pub(super) instructions: Vec<Instruction>,
    pub(super) sliced: bool,
    registers: usize,
    near_registers: usize,
    /// The number of evaluators per workgroup, which is a power of two.
    pub(super) evaluators_per_workgroup: usize,
    pub(super) tiles_per_proof: usize,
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
    /// The maximum number of proofs per dispatch.
    pub(super) proofs: usize,
    /// The maximum number of tiles per part.
    tiles: usize,
}

impl Plan {
    /// Plans for up to `proofs` jobs, whose public inputs and questions have at most the given
    /// sizes.
    pub(super) fn new(
        (circuit, layout): (Boolean, Layout),
        proofs: usize,
        [public_bytes, question_bytes]: [usize; 2],
        limits: Limits,
    ) -> Result<Self> {
        let too_large = || {
            Error::new(Code::LimitExceeded, "the proof is too large for the GPU").in_field("device")
        };
        if layout.repetitions > MAX_REPETITIONS {
            return Err(too_large());
        }
        let words = |bytes: usize| bytes.div_ceil(4);
        let tiles_per_proof = (layout.repetitions as usize).div_ceil(LANES);
        let lanes = tiles_per_proof * LANES;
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
            evaluators_per_workgroup: 1 << (room / registers).clamp(1, LANES).ilog2(),
            tiles_per_proof,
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
        // Check the size first, to avoid generating instructions for a circuit that cannot fit.
        if !plan.fits(1, 1, limits) {
            return Err(too_large());
        }
        plan.instructions = circuit.instructions();
        plan.tiles =
            largest(tiles_per_proof, |tiles| plan.fits(1, tiles, limits)).ok_or_else(too_large)?;
        if plan.tiles == tiles_per_proof {
            plan.proofs =
                largest(proofs, |proofs| plan.fits(proofs, proofs * tiles_per_proof, limits))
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

    /// Returns how many bytes of each [`Buffer`] a dispatch of this many proofs uses.
    pub(super) fn sizes(&self, proofs: usize) -> [usize; 9] {
        self.sizes_for(proofs, self.tiles.min(proofs * self.tiles_per_proof))
    }

    fn sizes_for(&self, proofs: usize, tiles: usize) -> [usize; 9] {
        let (program, jobs) = (size_of_val(&self.instructions[..]), 4 * proofs * self.job_words);
        let absent = (proofs * self.tiles_per_proof - tiles).saturating_sub(1)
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
        let all = proofs * self.tiles_per_proof;
        (0..all).step_by(self.tiles).map(|first| first..all.min(first + self.tiles)).collect()
    }

    /// Returns the words of a body that are written while `part` is on the device. A word that two
    /// parts share is written by the first part. This works because an opening starts with a
    /// commitment, which is not read from the cells.
    pub(super) fn words_of(&self, part: &Range<usize>) -> Range<usize> {
        let start = |tile: usize| match tile {
            0 => 0,
            _ if tile >= self.tiles_per_proof => self.body_words(),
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

    /// The fields of the kernels' `Batch` struct that are the same in every dispatch.
    pub(super) fn constants(&self) -> [usize; 20] {
        [
            self.layout.repetitions as usize,
            self.tiles_per_proof,
            self.sliced.into(),
            self.layout.input_bits,
            self.layout.gate_bits,
            self.layout.output_bytes,
            self.gate_row,
            self.output_row,
            self.rows,
            self.near_registers,
            self.evaluators_per_workgroup,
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

/// Returns the largest count up to `max` that fits.
fn largest(max: usize, fits: impl Fn(usize) -> bool) -> Option<usize> {
    (1..=max).rev().find(|&count| fits(count))
}
