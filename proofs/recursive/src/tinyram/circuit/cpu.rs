//! The circuit for one instruction: fetch, decode, load or store, write and jump. Registers always
//! hold words and flags always hold bits, because they start that way and every result is built
//! from bits.

use super::alu::{self, Operand};
use super::cache::Cache;
use crate::r1cs::{Builder, Value};
use crate::tinyram::instruction::{Op, UNUSED_OPCODES};
use crate::tinyram::machine::Advice;
use crate::tinyram::{OFFSET_BITS, Words};

pub(in crate::tinyram) struct Cpu {
    pub(in crate::tinyram) words: Words,
    /// The bits of the program counter.
    pub(in crate::tinyram) pc: Vec<Value>,
    pub(in crate::tinyram) registers: Vec<Value>,
    pub(in crate::tinyram) flag: Value,
    pub(in crate::tinyram) position: Value,
    pub(in crate::tinyram) has_ended: Value,
    pub(in crate::tinyram) has_answered: Value,
    pub(in crate::tinyram) tape_bytes: Value,
    /// The answer that the statement claims.
    pub(in crate::tinyram) answer: Value,
}

/// Everything that the prover may choose for one instruction: whether the machine idles, and what
/// the secret tape holds.
pub(in crate::tinyram) struct Choice {
    is_active: Value,
    word: Value,
    has_ended: Value,
}

impl Choice {
    pub(in crate::tinyram) fn new(builder: &mut Builder, advice: &Advice) -> Self {
        Self {
            is_active: builder.bit(advice.is_active),
            word: builder.secret(advice.word.into()),
            has_ended: builder.bit(advice.has_ended),
        }
    }
}

/// One bit per opcode. All are 0 while the machine idles.
pub(super) struct Ops(Vec<Value>);

impl Ops {
    pub(super) fn any(&self, ops: &[Op]) -> Value {
        ops.iter().map(|&op| &self.0[op as usize]).sum()
    }
}

/// Splits a line's bits into pieces of `width` bits, and returns the bits of the piece that holds
/// the byte at `address`.
fn piece(builder: &mut Builder, all: &[Value], width: usize, address: &[Value]) -> Vec<Value> {
    let pieces: Vec<_> = all.chunks(width).map(Value::pack).collect();
    let piece = builder.pick(&address[(width / 8).ilog2() as usize..OFFSET_BITS], &pieces);
    builder.bits(&piece, width)
}

impl Cpu {
    pub(in crate::tinyram) fn execute(
        &mut self,
        builder: &mut Builder,
        cache: &mut Cache,
        choice: &Choice,
    ) {
        let (bits, zero) = (self.words.bits(), Value::from(0));
        builder.enforce(&self.has_answered, &choice.is_active, &zero);
        builder.enforce(&self.has_ended, &choice.has_ended.not(), &zero);
        self.has_ended = choice.has_ended.clone();

        let code = cache.access(builder, &choice.is_active, &Value::pack(&self.pc[OFFSET_BITS..]));
        let instruction = piece(builder, &code.bits, 2 * bits, &self.pc);
        let (last, fields) = (&instruction[..bits], &instruction[2 * bits - 14..]);
        let (second, first, is_immediate) = (&fields[..4], &fields[4..8], &fields[8]);
        let ops = Ops(builder.one_hot(&choice.is_active, &fields[9..]));

        let stores = ops.any(&[Op::StoreB, Op::StoreW]);
        let source: Vec<_> = first
            .iter()
            .zip(second)
            .map(|(first, second)| builder.select(&stores, first, second))
            .collect();
        let x = builder.pick(&source, &self.registers);
        let named = builder.pick(&last[..4], &self.registers);
        let y = builder.select(is_immediate, &Value::pack(last), &named);
        let (x, y) = (Operand::new(builder, x, bits), Operand::new(builder, y, bits));

        let computed = alu::compute(builder, &ops, &x, &y, &choice.word);
        let (reads_public, reads_secret) = self.reads(builder, &ops, &y);
        let (word, byte) = self.load_or_store(builder, cache, &ops, &reads_public, &x, &y);
        let moves = builder.multiply_add(&ops.any(&[Op::Cmov]), &self.flag, &ops.any(&[Op::Mov]));
        let result = builder.choose(&[
            (&moves, &y.value),
            (&(ops.any(&[Op::LoadW]) + &reads_public), &word),
            (&ops.any(&[Op::LoadB]), &byte),
            (&reads_secret, &computed.secret_word),
        ]) + &computed.result;
        let writes = ops.any(&[Op::LoadB, Op::LoadW, Op::Read]) + ops.any(&alu::WRITING) + moves;
        for (register, selector) in self.registers.iter_mut().zip(builder.one_hot(&writes, first)) {
            *register = builder.select(&selector, &result, register);
        }

        self.jump_or_answer(builder, &ops, &choice.is_active, &y.value);
        let read = ops.any(&[Op::Read]);
        let keeps_the_flag = (ops.any(&alu::WRITING) + ops.any(&alu::COMPARING) + &read).not();
        let new_flag = computed.flag + read - &reads_public - reads_secret;
        self.flag = builder.multiply_add(&self.flag, &keeps_the_flag, &new_flag);
        self.position = &self.position + reads_public * (self.words.bytes() as u64).into();
    }

    /// Returns two bits: whether the instruction takes a word from the public tape, and whether it
    /// takes one from the secret tape.
    fn reads(&self, builder: &mut Builder, ops: &Ops, tape: &Operand) -> (Value, Value) {
        let is_small = builder.is_zero(&Value::pack(&tape.bits[1..]));
        let reads = builder.product(&ops.any(&[Op::Read]), &is_small);
        let secret = builder.product(&reads, &tape.bits[0]);
        let is_at_the_end = builder.is_zero(&(&self.tape_bytes - &self.position));
        (
            builder.product(&(reads - &secret), &is_at_the_end.not()),
            builder.product(&secret, &self.has_ended.not()),
        )
    }

    /// Performs the data access, and returns the word and the byte that were at the address. Only a
    /// `read` can reach the tape's lines.
    fn load_or_store(
        &self,
        builder: &mut Builder,
        cache: &mut Cache,
        ops: &Ops,
        reads_public: &Value,
        x: &Operand,
        y: &Operand,
    ) -> (Value, Value) {
        let (bits, within_word) = (self.words.bits(), self.words.bytes().ilog2() as usize);
        let address = builder.select(reads_public, &self.position, &y.value);
        let address = builder.bits(&address, bits);
        let line =
            Value::pack(&address[OFFSET_BITS..]) + reads_public * self.words.tape_line().into();
        let enabled = ops.any(&[Op::LoadB, Op::LoadW, Op::StoreB, Op::StoreW]) + reads_public;
        let data = cache.access(builder, &enabled, &line);

        let word = piece(builder, &data.bits, bits, &address);
        let bytes: Vec<_> = word.chunks(8).map(Value::pack).collect();
        let (word, byte) = (Value::pack(&word), builder.pick(&address[..within_word], &bytes));

        let byte_place = builder.power_of_two(8, &address[..within_word]);
        let byte_change = builder.product(&(Value::pack(&x.bits[..8]) - &byte), &byte_place);
        let change = builder.choose(&[
            (&ops.any(&[Op::StoreB]), &byte_change),
            (&ops.any(&[Op::StoreW]), &(&x.value - &word)),
        ]);
        let word_place = builder.power_of_two(bits, &address[within_word..OFFSET_BITS]);
        let change = builder.product(&change, &word_place);
        cache.change(builder, &data, &change);
        (word, byte)
    }

    fn jump_or_answer(&mut self, builder: &mut Builder, ops: &Ops, is_active: &Value, y: &Value) {
        let (answers, is_unused) = (ops.any(&[Op::Answer]), ops.0[UNUSED_OPCODES].iter().sum());
        builder.equal_if(&answers, &self.answer, y);
        builder.equal_if(&is_unused, &self.answer, &Value::from(1));
        let halts = answers + is_unused;

        let jumps = builder.select(&self.flag, &ops.any(&[Op::Cjmp]), &ops.any(&[Op::Cnjmp]))
            + ops.any(&[Op::Jmp]);
        let next =
            Value::pack(&self.pc) + (is_active - &halts) * (2 * self.words.bytes() as u64).into();
        let next = builder.select(&jumps, y, &next);
        self.pc = builder.bits(&next, self.words.bits() + 1);
        self.pc.pop();
        self.has_answered = &self.has_answered + halts;
    }
}
