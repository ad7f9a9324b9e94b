//! A whole run of a program. The run is first interpreted to learn its claim, and then proved step
//! by step.

use std::collections::BTreeSet;

use proofmill_core::{Code, Control, Error, Result, Witness};

use super::circuit::{RunStatement, Snapshot, Step};
use super::machine::{Input, Machine};
use super::memory::{Lines, Tree};
use super::{Size, Words};
use crate::Field;
use crate::pcd::{Carried, PROOF_BYTES, ProvingKey};
use crate::poseidon::{Purpose, RATE, digest};

/// How many lines are hashed between checks for cancellation.
const LINES_AT_ONCE: usize = 512;

/// The hash of the memory that a program starts with.
pub(crate) fn program_hash(words: Words, program: &[u64]) -> Field {
    let top = Tree::of(words, &Lines::new(words, program, &[])).top();
    digest(Purpose::Program, &top[..RATE / 2])
}

/// The hash of a public tape, with its length.
pub(crate) fn tape_hash(words: Words, tape: &[u32]) -> Field {
    let top = Tree::of(words, &Lines::new(words, &[], tape)).top();
    let bytes = Field::from((tape.len() * words.bytes()) as u64);
    digest(Purpose::Tape, &[&top[RATE / 2..], &[bytes]].concat())
}

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Outcome {
    pub(crate) steps: u32,
    pub(crate) answer: u32,
}

/// Runs a program without proving it. Returns `None` if there is no answer within `max_steps`.
pub(crate) fn interpret(size: Size, input: &Input, max_steps: u32) -> Result<Option<Outcome>> {
    let mut machine = Machine::new(size.words, input);
    for steps in 1..=max_steps {
        machine.step(size)?;
        if let Some(answer) = machine.answer {
            return Ok(Some(Outcome { steps, answer }));
        }
    }
    Ok(None)
}

/// A run between two steps.
pub(super) struct Run<'a> {
    size: Size,
    claim: RunStatement,
    pub(super) machine: Machine<'a>,
    tree: Tree,
    steps: u32,
}

impl<'a> Run<'a> {
    /// Creates a run and advances it by `steps` steps.
    pub(super) fn new(
        size: Size,
        claim: RunStatement,
        mut machine: Machine<'a>,
        steps: u32,
        control: &Control,
    ) -> Result<Self> {
        (0..steps).try_for_each(|_| machine.step(size).map(drop))?;
        let mut tree = Tree::of(size.words, &Lines::default());
        for some in machine.lines.numbers().chunks(LINES_AT_ONCE) {
            control.proceed()?;
            tree.write(&machine.lines, some.iter().copied().collect());
        }
        Ok(Self { size, claim, tree, machine, steps })
    }

    fn snapshot(&self) -> Snapshot {
        let Self { machine, tree, steps, .. } = self;
        let (state, tape_bytes) = (machine.state.clone(), machine.tape_bytes);
        Snapshot { state, root: tree.root().into(), tape_bytes, steps: *steps }
    }

    /// Returns the outgoing message of the latest step.
    pub(super) fn message(&self) -> Vec<Field> {
        match self.machine.answer {
            Some(_) => self.claim.last_message(),
            None => self.claim.message(self.snapshot().hash()),
        }
    }

    /// Runs one step, and returns the witness for proving it.
    pub(super) fn advance(&mut self) -> Result<Step> {
        let (before, top) = (self.snapshot(), self.tree.top().into());
        let trace = self.machine.step(self.size)?;
        let mut lines: BTreeSet<_> = trace.lines.iter().copied().collect();
        let mut spare = 0..;
        while lines.len() < self.size.lines() {
            lines.extend(spare.next());
        }
        let write_back = |line| {
            let path = self.tree.path(line);
            self.tree.write(&self.machine.lines, [line].into());
            (line, path)
        };
        let paths = lines.into_iter().map(write_back).collect();
        self.steps += 1;
        Ok(Step { size: self.size, claim: self.claim, before, top, paths, advice: trace.advice })
    }
}

/// Proves the claim. Resumes from the checkpoint in `control` if that checkpoint is valid.
pub(crate) fn prove(
    key: &ProvingKey,
    size: Size,
    claim: RunStatement,
    input: &Input,
    control: &Control,
) -> Result<[u8; PROOF_BYTES]> {
    let outcome = interpret(size, input, claim.step_bound)?;
    let total = outcome.ok_or_else(Error::other_public_values)?.steps;
    let run_after = |steps| Run::new(size, claim, Machine::new(size.words, input), steps, control);

    // A checkpoint is a step count and the proof of those steps. Interpreting the steps again
    // restores everything else.
    let resume = |checkpoint: &Witness| {
        let (steps, proof) = checkpoint.expose().split_first_chunk()?;
        let run =
            run_after(Some(u32::from_le_bytes(*steps)).filter(|steps| *steps <= total)?).ok()?;
        let carried = Carried { message: run.message(), proof: proof.try_into().ok()? };
        key.verifying_key().verify(&carried).ok().map(|()| (run, Some(carried)))
    };
    let (mut run, mut last) = match control.resumed().and_then(resume) {
        Some(resumed) => resumed,
        None => (run_after(0)?, None),
    };

    control.reach(run.steps.into(), total.into(), None);
    while run.steps < total {
        control.proceed()?;
        let carried = key.prove(&run.advance()?, last.as_slice(), control)?;
        let checkpoint = Witness::new([&run.steps.to_le_bytes()[..], &carried.proof].concat());
        control.reach(run.steps.into(), total.into(), Some(checkpoint));
        last = Some(carried);
    }
    last.map(|last| last.proof).ok_or_else(|| Error::new(Code::Internal, "a run has no step"))
}
