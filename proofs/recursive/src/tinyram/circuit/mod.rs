//! The compliance predicate: one step of the machine (the paper's section 2.3, steps 2 and 3).
//!
//! A message is the claim, followed by the hash of the machine after the step. Once the machine has
//! answered, that hash is 0. So the last message reveals nothing but the claim, and no step can
//! follow it.

mod alu;
pub(super) mod cache;
pub(super) mod cpu;

use ark_ff::AdditiveGroup;
use zeroize::Zeroizing;

use self::cache::Cache;
use self::cpu::{Choice, Cpu};
use super::machine::{Advice, State};
use super::memory::Children;
use super::{REGISTERS, Size};
use crate::Field;
use crate::pcd::Predicate;
use crate::poseidon::{Purpose, RATE, digest, hash};
use crate::r1cs::{Builder, Value};

/// The claim that this program, on this public tape and some secret tape, gives this answer within
/// this many steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RunStatement {
    pub(crate) program: Field,
    pub(crate) tape: Field,
    pub(crate) step_bound: u32,
    pub(crate) answer: u32,
    /// The hash of the statement's context.
    pub(crate) context: Field,
}

impl RunStatement {
    fn elements(&self) -> [Field; 5] {
        [self.program, self.tape, self.step_bound.into(), self.answer.into(), self.context]
    }

    pub(super) fn message(&self, machine: Field) -> Vec<Field> {
        [&self.elements()[..], &[machine]].concat()
    }

    pub(crate) fn last_message(&self) -> Vec<Field> {
        self.message(Field::ZERO)
    }
}

/// The machine's state between two steps.
#[derive(Clone, Default)]
pub(super) struct Snapshot {
    pub(super) state: Zeroizing<State>,
    pub(super) root: Zeroizing<Field>,
    pub(super) tape_bytes: u32,
    pub(super) steps: u32,
}

impl Snapshot {
    /// Returns the snapshot as field elements. All except the first two are 0 when a run starts.
    fn elements(&self) -> Zeroizing<Vec<Field>> {
        let State { pc, registers, flag, position, has_ended } = &*self.state;
        let first =
            [self.tape_bytes, self.steps, *pc, (*flag).into(), *position, (*has_ended).into()];
        let numbers = first.iter().chain(registers).map(|&number| number.into());
        Zeroizing::new([*self.root].into_iter().chain(numbers).collect())
    }

    pub(super) fn hash(&self) -> Field {
        digest(Purpose::State, &self.elements())
    }
}

/// The witness for one step.
#[derive(Clone)]
pub(crate) struct Step {
    pub(super) size: Size,
    pub(super) claim: RunStatement,
    pub(super) before: Snapshot,
    /// The root's children, which only the first step uses.
    pub(super) top: Zeroizing<Children>,
    /// The lines that the step opens, in increasing order. Each line comes with its Merkle path as
    /// it is after the earlier lines are written back.
    pub(super) paths: Vec<(u32, Zeroizing<Vec<Children>>)>,
    pub(super) advice: Zeroizing<Vec<Advice>>,
}

impl Step {
    /// Creates a step with no data, for a setup.
    pub(crate) fn blank(size: Size) -> Self {
        let path = vec![Children::default(); size.words.levels()];
        Self {
            size,
            claim: RunStatement::default(),
            before: Snapshot::default(),
            top: Zeroizing::default(),
            paths: vec![(0, path.into()); size.lines()],
            advice: vec![Advice::default(); size.instructions].into(),
        }
    }
}

impl Predicate for Step {
    fn name(&self) -> String {
        self.size.name()
    }

    fn arity(&self) -> usize {
        1
    }

    fn message_length(&self) -> usize {
        6
    }

    fn outgoing(
        &self,
        builder: &mut Builder,
        incoming: &[Vec<Value>],
        is_base: &Value,
    ) -> Vec<Value> {
        let claim = self.claim.elements().map(|element| builder.secret(element));
        let [program, tape, step_bound, answer, _] = &claim;
        let before: Vec<_> =
            self.before.elements().iter().map(|&part| builder.secret(part)).collect();
        let (parts, registers) = before.split_first_chunk().expect("a snapshot");
        let [root, tape_bytes, steps, pc, flag, position, has_ended] = parts;
        debug_assert_eq!(registers.len(), REGISTERS);

        // Every step but the first continues from its incoming message.
        let machine = hash(builder, Purpose::State, &before);
        for (own, given) in claim.iter().chain([&machine]).zip(&incoming[0]) {
            builder.equal_if(&is_base.not(), own, given);
        }

        // The first step starts from zeros, with the claim's program and tape.
        let top = self.top.map(|child| builder.secret(child));
        let of_tape = [&top[RATE / 2..], std::slice::from_ref(tape_bytes)].concat();
        for (purpose, parts, wanted) in [
            (Purpose::Node, &top[..], root),
            (Purpose::Program, &top[..RATE / 2], program),
            (Purpose::Tape, &of_tape, tape),
        ] {
            let found = hash(builder, purpose, parts);
            builder.equal_if(is_base, &found, wanted);
        }
        before[2..].iter().for_each(|part| builder.equal_if(is_base, part, &Value::from(0)));

        // The tape must be a whole number of words, so that reading stops exactly at its end.
        let words = self.size.words;
        let length = builder.bits(tape_bytes, words.bits());
        builder.equal(&Value::pack(&length[..words.bytes().ilog2() as usize]), &Value::from(0));

        let mut cache = Cache::open(builder, words, &self.paths);
        let mut cpu = Cpu {
            words,
            pc: builder.bits(pc, words.bits()),
            registers: registers.to_vec(),
            flag: flag.clone(),
            position: position.clone(),
            has_ended: has_ended.clone(),
            has_answered: Value::from(0),
            tape_bytes: tape_bytes.clone(),
            answer: answer.clone(),
        };
        for advice in self.advice.iter() {
            let choice = Choice::new(builder, advice);
            cpu.execute(builder, &mut cache, &choice);
        }
        let root = cache.write_back(builder, root);

        let steps = steps + Value::from(1);
        builder.bits(&(step_bound - &steps), 32);
        let Cpu { pc, registers, flag, position, has_ended, has_answered, tape_bytes, .. } = cpu;
        let parts = [root, tape_bytes, steps, Value::pack(&pc), flag, position, has_ended];
        let machine = hash(builder, Purpose::State, &[&parts[..], &registers].concat());
        [&claim[..], &[builder.product(&machine, &has_answered.not())]].concat()
    }
}
