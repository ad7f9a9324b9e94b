//! The commands of one dispatch, in the order of the protocol.

use std::ops::Range;

use super::buffers::Buffers;
use super::plan::{Buffer, INPUT_ROW, LANES, Plan};
use super::profile::Clock;
use super::program::is_nonlinear;

pub(super) const WORKGROUP: usize = 64;
/// The number of fields in the kernels' `Batch` struct.
pub(super) const IMMEDIATE_WORDS: usize = 28;
/// The largest number of workgroups per dimension that every device allows.
const GRID_WIDTH: usize = 65_535;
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

pub(super) struct Commands<'a> {
    pub(super) encoder: &'a mut wgpu::CommandEncoder,
    pub(super) pipelines: &'a [wgpu::ComputePipeline],
    pub(super) buffers: &'a Buffers,
    pub(super) plan: &'a Plan,
    pub(super) clock: Option<&'a mut Clock>,
}

impl Commands<'_> {
    /// Records every command from the upload to the download, and then clears all secrets from the
    /// device.
    pub(super) fn record(mut self, proofs: usize) {
        let (plan, parts) = (self.plan, self.plan.parts(proofs));
        let size = |buffer: Buffer| plan.sizes(proofs)[buffer as usize];
        self.lap("upload");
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
            self.phase("response", |pass| {
                pass.run(Kernel::Open, words, &Step { range, ..Step::of(part) })
            });
            self.lap("download");
            self.copy((Buffer::Bodies, 0), (Buffer::Download, 4 * start), 4 * words);
        }

        self.lap("clearing");
        for buffer in Buffer::SECRET {
            self.encoder.clear_buffer(&self.buffers[buffer], 0, Some(size(buffer) as u64));
        }
        self.lap("nothing");
    }

    fn run_parties(&mut self, part: &Range<usize>) {
        let (plan, tiles, mut step) = (self.plan, part.len(), Step::of(part));
        self.phase("tapes", |pass| {
            pass.run(
                Kernel::DrawTapes,
                tiles * 3 * (plan.rows - INPUT_ROW).div_ceil(32) * LANES,
                &step,
            );
            pass.run(
                Kernel::ShareInput,
                tiles * plan.layout.input_bytes.div_ceil(4) * LANES,
                &step,
            );
        });
        self.phase("evaluation", |pass| {
            let transposed = if plan.sliced { plan.cells(tiles) } else { 0 };
            pass.run(Kernel::TransposeRows, transposed, &step);
            for instructions in plan.instructions.chunks(INSTRUCTIONS_PER_KERNEL) {
                step.range = step.range.end..step.range.end + instructions.len();
                pass.run(Kernel::Evaluate, plan.evaluators(tiles), &step);
                step.gates_run += instructions.iter().filter(|each| is_nonlinear(each)).count();
            }
            pass.run(Kernel::TransposeRows, transposed, &step);
        });
    }

    fn commit(&mut self, part: &Range<usize>) {
        let (plan, views) = (self.plan, part.len() * 3 * LANES);
        let step = Step { text: Text::View, chunks: plan.view_chunks(), ..Step::of(part) };
        self.phase("commitments", |pass| {
            pass.hash(views, &step);
            pass.run(Kernel::Announce, views * plan.layout.announcement_bytes() / 4, &step);
        });
    }

    fn challenge(&mut self, proofs: usize) {
        let plan = self.plan;
        let message =
            Step { text: Text::FirstMessage, chunks: plan.message_chunks(), ..Step::default() };
        let oracle = Step { text: Text::Oracle, chunks: plan.oracle_chunks(), ..Step::default() };
        self.phase("challenge", |pass| {
            pass.hash(proofs, &message);
            pass.run(Kernel::WriteOracleInput, proofs * plan.oracle_words, &message);
            pass.hash(proofs, &oracle);
            pass.run(Kernel::ChooseChallenge, proofs, &oracle);
        });
    }

    fn phase(&mut self, name: &'static str, record: impl FnOnce(&mut Pass)) {
        self.lap(name);
        let mut pass = self.encoder.begin_compute_pass(&Default::default());
        pass.set_bind_group(0, self.buffers.bindings(), &[]);
        record(&mut Pass { pass, pipelines: self.pipelines, plan: self.plan });
    }

    fn copy(&mut self, (from, at): (Buffer, usize), (to, into): (Buffer, usize), bytes: usize) {
        let (from, to) = (&self.buffers[from], &self.buffers[to]);
        self.encoder.copy_buffer_to_buffer(from, at as u64, to, into as u64, bytes as u64);
    }

    fn lap(&mut self, name: &'static str) {
        if let Some(clock) = &mut self.clock {
            clock.begin(self.encoder, name);
        }
    }
}

struct Pass<'a, 'e> {
    pass: wgpu::ComputePass<'e>,
    pipelines: &'a [wgpu::ComputePipeline],
    plan: &'a Plan,
}

impl Pass<'_, '_> {
    fn run(&mut self, kernel: Kernel, threads: usize, step: &Step) {
        if threads == 0 {
            return;
        }
        let Step { first_tile, ref range, gates_run, text, chunks, span } = *step;
        let changing =
            [first_tile, threads, range.start, range.end, gates_run, text as usize, chunks, span];
        let fields = self.plan.constants().into_iter().chain(changing);
        let fields: Vec<_> = fields.flat_map(|field| (field as u32).to_le_bytes()).collect();
        self.pass.set_pipeline(&self.pipelines[kernel as usize]);
        self.pass.set_immediates(0, &fields);
        let groups = threads.div_ceil(if let Kernel::Evaluate = kernel {
            self.plan.evaluators_per_workgroup
        } else {
            WORKGROUP
        });
        let height = groups.div_ceil(GRID_WIDTH);
        self.pass.dispatch_workgroups(groups.div_ceil(height) as u32, height as u32, 1);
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
