//! The commands of one dispatch, in the order of the protocol.

use std::ops::Range;

use proofmill_gpu::{Commands, Kernels, Launch, WORKGROUP};

use super::buffers::Buffers;
use super::plan::{Buffer, INPUT_ROW, LANES, Plan};
use super::program::is_nonlinear;

/// The number of fields in the kernels' `Batch` struct, after its first.
pub(super) const FIELDS: usize = 28;
/// Keeps each kernel run short. Drivers reset a device that spends too long in one kernel, and
/// lavapipe cuts long loops short.
const INSTRUCTIONS_PER_KERNEL: usize = 16_384;

#[derive(Clone, Copy)]
enum Kernel {
    DrawTapes,
    ShareInput,
    TransposeRows,
    Evaluate,
    HashChunks,
    HashParents,
    Announce,
    WriteOracleInput,
    ChooseChallenge,
    Open,
}

/// The kernels' names in the shader, in the order of [`Kernel`].
pub(super) const ENTRY_POINTS: [&str; 10] = [
    "draw_tapes",
    "share_input",
    "transpose_rows",
    "evaluate",
    "hash_chunks",
    "hash_parents",
    "announce",
    "write_oracle_input",
    "choose_challenge",
    "open",
];

#[derive(Clone, Copy, Default)]
pub(super) enum Text {
    #[default]
    View,
    FirstMessage,
    Oracle,
}

/// The fields of the kernels' `Batch` struct that only some kernels read.
#[derive(Clone, Default)]
struct Step {
    first_tile: usize,
    range: Range<usize>,
    gates_run: usize,
    text: Text,
    chunks: usize,
    span: usize,
}

impl Step {
    fn of(part: &Range<usize>) -> Self {
        Self { first_tile: part.start, ..Self::default() }
    }
}

pub(super) struct Dispatch<'a, 'c> {
    pub(super) commands: &'a mut Commands<'c>,
    pub(super) kernels: &'a Kernels,
    pub(super) buffers: &'a Buffers,
    pub(super) plan: &'a Plan,
}

impl Dispatch<'_, '_> {
    /// Records every command from the upload to the download, and then clears all secrets from the
    /// device.
    pub(super) fn record(mut self, proofs: usize) {
        let (plan, parts) = (self.plan, self.plan.parts(proofs));
        let size = |buffer: Buffer| plan.sizes(proofs)[buffer as usize];
        self.commands.begin("upload");
        self.copy((Buffer::Upload, 0), (Buffer::Jobs, 0), size(Buffer::Jobs));
        self.copy(
            (Buffer::Upload, size(Buffer::Jobs)),
            (Buffer::Program, 0),
            size(Buffer::Program),
        );

        for part in &parts {
            self.run_parties(part);
            self.commit(part);
        }
        self.challenge(proofs);
        // Open the parts in reverse, because the last part is still on the device.
        for (opened, part) in parts.iter().rev().enumerate() {
            if opened > 0 {
                self.run_parties(part);
            }
            let range = plan.words_of(part);
            let (words, start) = (proofs * range.len(), range.start);
            self.commands.begin("response");
            self.run(Kernel::Open, words, &Step { range, ..Step::of(part) });
            self.commands.begin("download");
            self.copy((Buffer::Bodies, 0), (Buffer::Download, 4 * start), 4 * words);
        }

        self.commands.begin("clearing");
        for buffer in Buffer::SECRET {
            self.commands.clear(&self.buffers[buffer], size(buffer));
        }
        self.commands.begin("nothing");
    }

    fn run_parties(&mut self, part: &Range<usize>) {
        let (plan, tiles, mut step) = (self.plan, part.len(), Step::of(part));
        self.commands.begin("tapes");
        self.run(
            Kernel::DrawTapes,
            tiles * 3 * (plan.rows - INPUT_ROW).div_ceil(32) * LANES,
            &step,
        );
        self.run(Kernel::ShareInput, tiles * plan.layout.input_bytes.div_ceil(4) * LANES, &step);
        self.commands.begin("evaluation");
        let transposed = if plan.sliced { plan.cells(tiles) } else { 0 };
        self.run(Kernel::TransposeRows, transposed, &step);
        for instructions in plan.instructions.chunks(INSTRUCTIONS_PER_KERNEL) {
            step.range = step.range.end..step.range.end + instructions.len();
            self.run(Kernel::Evaluate, plan.evaluators(tiles), &step);
            step.gates_run += instructions.iter().filter(|each| is_nonlinear(each)).count();
        }
        self.run(Kernel::TransposeRows, transposed, &step);
    }

    fn commit(&mut self, part: &Range<usize>) {
        let (plan, views) = (self.plan, part.len() * 3 * LANES);
        let step = Step { text: Text::View, chunks: plan.view_chunks(), ..Step::of(part) };
        self.commands.begin("commitments");
        self.hash(views, &step);
        self.run(Kernel::Announce, views * plan.layout.announcement_bytes() / 4, &step);
    }

    fn challenge(&mut self, proofs: usize) {
        let plan = self.plan;
        let message =
            Step { text: Text::FirstMessage, chunks: plan.message_chunks(), ..Step::default() };
        let oracle = Step { text: Text::Oracle, chunks: plan.oracle_chunks(), ..Step::default() };
        self.commands.begin("challenge");
        self.hash(proofs, &message);
        self.run(Kernel::WriteOracleInput, proofs * plan.oracle_words, &message);
        self.hash(proofs, &oracle);
        self.run(Kernel::ChooseChallenge, proofs, &oracle);
    }

    fn copy(&mut self, (from, at): (Buffer, usize), (to, into): (Buffer, usize), bytes: usize) {
        self.commands.copy((&self.buffers[from], at), (&self.buffers[to], into), bytes);
    }

    fn run(&mut self, kernel: Kernel, threads: usize, step: &Step) {
        let Step { first_tile, ref range, gates_run, text, chunks, span } = *step;
        let changing =
            [first_tile, threads, range.start, range.end, gates_run, text as usize, chunks, span];
        let fields = self.plan.constants().into_iter().chain(changing);
        let fields = &fields.map(|field| field as u32).collect::<Vec<_>>();
        let threads = match kernel {
            Kernel::Evaluate => threads.div_ceil(self.plan.evaluators_per_workgroup) * WORKGROUP,
            _ => threads,
        };
        let steps = match kernel {
            Kernel::Evaluate => 64 * range.len(),
            Kernel::ChooseChallenge => 64 * self.plan.layout.repetitions as usize,
            Kernel::DrawTapes | Kernel::HashChunks => 20_000,
            Kernel::HashParents => 1200,
            _ => 200,
        };
        let launch = Launch { kernel: kernel as usize, threads, steps, fields };
        self.commands.run(self.kernels, self.buffers.bindings(), launch);
    }

    fn hash(&mut self, texts: usize, step: &Step) {
        self.run(Kernel::HashChunks, texts * step.chunks, step);
        for span in (0..).map(|level| 1 << level).take_while(|&span| span < step.chunks) {
            self.run(
                Kernel::HashParents,
                texts * step.chunks.div_ceil(2 * span),
                &Step { span, ..step.clone() },
            );
        }
    }
}
