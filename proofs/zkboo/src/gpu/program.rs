//! Translates a circuit on words or on bits into a list of instructions, which `evaluate.wgsl`
//! interprets. So no circuit needs its own shader or waits for a shader compiler.

use proofmill_circuit::ring::{self, Bit, Node, Ring};
use proofmill_circuit::word::{self, Gate};

use crate::Function;

pub(super) const OP_BITS: u32 = 4;

/// The interpreter's operations. The nonlinear ones must come last, starting with `Add`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Op {
    Input,
    Public,
    Constant,
    Output,
    Xor,
    Offset,
    Mask,
    Rotate,
    Shift,
    XorRotations,
    XorRotationsAndShift,
    Add,
    And,
    Choose,
    Majority,
}

pub(super) const OP_NAMES: [(Op, &str); 15] = [
    (Op::Input, "INPUT"),
    (Op::Public, "PUBLIC"),
    (Op::Constant, "CONSTANT"),
    (Op::Output, "OUTPUT"),
    (Op::Xor, "XOR"),
    (Op::Offset, "OFFSET"),
    (Op::Mask, "MASK"),
    (Op::Rotate, "ROTATE"),
    (Op::Shift, "SHIFT"),
    (Op::XorRotations, "XOR_ROTATIONS"),
    (Op::XorRotationsAndShift, "XOR_ROTATIONS_AND_SHIFT"),
    (Op::Add, "ADD"),
    (Op::And, "AND"),
    (Op::Choose, "CHOOSE"),
    (Op::Majority, "MAJORITY"),
];

/// Four words: the result register packed with the operation, two operand registers, and a third
/// register or an immediate value.
pub(super) type Instruction = [u32; 4];

fn instruction(op: Op, to: u32, [a, b, k]: [u32; 3]) -> Instruction {
    [to << OP_BITS | op as u32, a, b, k]
}

pub(super) fn is_nonlinear(instruction: &Instruction) -> bool {
    instruction[0] % (1 << OP_BITS) >= Op::Add as u32
}

#[derive(Clone, Copy)]
pub(super) enum Boolean<'a> {
    Words(&'a word::Circuit),
    Bits(&'a ring::Circuit<Bit>),
}

impl<'a> Boolean<'a> {
    pub(super) fn of(function: Function<'a>) -> Option<Self> {
        function.downcast().map(Self::Words).or_else(|| function.downcast().map(Self::Bits))
    }

    /// Returns the number of registers. This is at least 1, because an instruction reads register 0
    /// for an operand that it does not use.
    pub(super) fn registers(self) -> usize {
        match self {
            Self::Words(circuit) => {
                circuit.registers()
                    + circuit.routines().map(|(_, state)| state.len()).max().unwrap_or(0)
            }
            Self::Bits(circuit) => circuit.live_wires(),
        }
        .max(1)
    }

    pub(super) fn instructions(self) -> Vec<Instruction> {
        let (mut list, outputs) = match self {
            Self::Words(circuit) => translate_words(circuit),
            Self::Bits(circuit) => (translate_bits(circuit), circuit.output_registers().to_vec()),
        };
        list.extend(outputs.iter().zip(0..).map(|(&a, k)| instruction(Op::Output, a, [a, 0, k])));
        list
    }
}

/// Returns the instructions, and the registers that hold the output.
fn translate_words(circuit: &word::Circuit) -> (Vec<Instruction>, Vec<u32>) {
    let (mut list, mut state, mut inputs) = (Vec::new(), &[][..], 0);
    let copy = |to, from| instruction(Op::Mask, to, [from, 0, u32::MAX]);
    let packed = |[first, second, third]: [u8; 3]| u32::from_le_bytes([first, second, third, 0]);
    for (gates, results) in circuit.routines() {
        // Copy the state through spare registers, because one result may occupy the register that
        // another must move to.
        let spare = circuit.registers() as u32..;
        list.extend(spare.clone().zip(state).map(|(to, &from)| copy(to, from)));
        list.extend((0..state.len() as u32).zip(spare).map(|(to, from)| copy(to, from)));
        list.extend(gates.iter().map(|gate| match *gate {
            Gate::Input(to) => {
                inputs += 1;
                instruction(Op::Input, to, [0, 0, inputs - 1])
            }
            Gate::Constant(to, value) => instruction(Op::Constant, to, [0, 0, value]),
            Gate::Xor(to, a, b) => instruction(Op::Xor, to, [a, b, 0]),
            Gate::Mask(to, a, mask) => instruction(Op::Mask, to, [a, 0, mask]),
            Gate::RotateRight(to, a, by) => instruction(Op::Rotate, to, [a, 0, by]),
            Gate::ShiftRight(to, a, by) => instruction(Op::Shift, to, [a, 0, by]),
            Gate::And(to, a, b) => instruction(Op::And, to, [a, b, b]),
            Gate::Add(to, a, b) => instruction(Op::Add, to, [a, b, 0]),
            Gate::XorRotations(to, a, by) => instruction(Op::XorRotations, to, [a, 0, packed(by)]),
            Gate::XorRotationsAndShift(to, a, by) => {
                instruction(Op::XorRotationsAndShift, to, [a, 0, packed(by)])
            }
            Gate::Choose(to, three) => instruction(Op::Choose, to, three),
            Gate::Majority(to, three) => instruction(Op::Majority, to, three),
        }));
        state = results;
    }
    (list, state.to_vec())
}

fn translate_bits(circuit: &ring::Circuit<Bit>) -> Vec<Instruction> {
    let spread = |k: u32| (circuit.constants()[k as usize].to_bits() as u32).wrapping_neg();
    let each = |&(to, node): &(u32, Node)| match node {
        Node::Input(k) => instruction(Op::Input, to, [0, 0, k]),
        Node::Public(k) => instruction(Op::Public, to, [0, 0, k]),
        Node::Constant(k) => instruction(Op::Constant, to, [0, 0, spread(k)]),
        Node::Add(a, b) | Node::Sub(a, b) => instruction(Op::Xor, to, [a, b, 0]),
        Node::Mul(a, b) => instruction(Op::And, to, [a, b, b]),
        Node::Offset(a, k) => instruction(Op::Offset, to, [a, 0, spread(k)]),
        Node::Scale(a, k) => instruction(Op::Mask, to, [a, 0, spread(k)]),
        Node::Core(_) => unreachable!("ZKBoo asks for gates without cores"),
    };
    circuit.gates().iter().map(each).collect()
}
