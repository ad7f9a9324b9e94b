//! The instructions and their encoding (the specification's sections 4 and 7).

use super::Words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Op {
    And,
    Or,
    Xor,
    Not,
    Add,
    Sub,
    Mull,
    Umulh,
    Smulh,
    Udiv,
    Umod,
    Shl,
    Shr,
    Cmpe,
    Cmpa,
    Cmpae,
    Cmpg,
    Cmpge,
    Mov,
    Cmov,
    Jmp,
    Cjmp,
    Cnjmp,
    StoreB = 26,
    LoadB,
    StoreW,
    LoadW,
    Read,
    Answer,
}

/// The opcodes that name no instruction. Each behaves as `answer 1`.
pub(super) const UNUSED_OPCODES: std::ops::Range<usize> = 23..26;

/// The instruction field that an operand is encoded in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    First,
    Second,
    Last,
}

impl Op {
    pub(super) const ALL: [(Self, &str); 29] = [
        (Self::And, "and"),
        (Self::Or, "or"),
        (Self::Xor, "xor"),
        (Self::Not, "not"),
        (Self::Add, "add"),
        (Self::Sub, "sub"),
        (Self::Mull, "mull"),
        (Self::Umulh, "umulh"),
        (Self::Smulh, "smulh"),
        (Self::Udiv, "udiv"),
        (Self::Umod, "umod"),
        (Self::Shl, "shl"),
        (Self::Shr, "shr"),
        (Self::Cmpe, "cmpe"),
        (Self::Cmpa, "cmpa"),
        (Self::Cmpae, "cmpae"),
        (Self::Cmpg, "cmpg"),
        (Self::Cmpge, "cmpge"),
        (Self::Mov, "mov"),
        (Self::Cmov, "cmov"),
        (Self::Jmp, "jmp"),
        (Self::Cjmp, "cjmp"),
        (Self::Cnjmp, "cnjmp"),
        (Self::StoreB, "store.b"),
        (Self::LoadB, "load.b"),
        (Self::StoreW, "store.w"),
        (Self::LoadW, "load.w"),
        (Self::Read, "read"),
        (Self::Answer, "answer"),
    ];

    /// Returns the instruction's operands, in the order in which assembly text writes them.
    pub(super) fn operands(self) -> &'static [Operand] {
        use Op::*;
        use Operand::*;
        match self {
            And | Or | Xor | Add | Sub | Mull | Umulh | Smulh | Udiv | Umod | Shl | Shr => {
                &[First, Second, Last]
            }
            Not | Mov | Cmov | LoadB | LoadW | Read => &[First, Last],
            Cmpe | Cmpa | Cmpae | Cmpg | Cmpge => &[Second, Last],
            StoreB | StoreW => &[Last, First],
            Jmp | Cjmp | Cnjmp | Answer => &[Last],
        }
    }
}

/// An instruction is one double word. From the top bit down, the fields are the opcode (five bits),
/// `is_immediate`, two registers (four bits each), padding, and one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Instruction {
    pub(super) op: Op,
    pub(super) is_immediate: bool,
    /// The register that the instruction writes, or stores to memory.
    pub(super) first: usize,
    pub(super) second: usize,
    /// An immediate value, or a register number in the lowest four bits.
    pub(super) last: u32,
}

impl Instruction {
    pub(super) fn encode(self, words: Words) -> u64 {
        let Self { op, is_immediate, first, second, last } = self;
        let fields = (op as usize) << 9 | usize::from(is_immediate) << 8 | first << 4 | second;
        (fields as u64) << (2 * words.bits() - 14) | u64::from(last)
    }

    pub(super) fn decode(double_word: u64, words: Words) -> Self {
        let fields = (double_word >> (2 * words.bits() - 14)) as usize;
        let (first, second) = (fields >> 4 & 15, fields & 15);
        match Op::ALL.iter().find(|(op, _)| *op as usize == fields >> 9) {
            Some(&(op, _)) => {
                let (is_immediate, last) = (fields >> 8 & 1 == 1, words.wrap(double_word));
                Self { op, is_immediate, first, second, last }
            }
            None => Self { op: Op::Answer, is_immediate: true, first, second, last: 1 },
        }
    }
}
