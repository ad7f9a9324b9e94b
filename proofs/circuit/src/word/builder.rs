use super::{Gate, Instruction, Register, Routine};

/// A value in a routine under construction: a public constant, or the result of a gate.
#[derive(Clone, Copy, Debug)]
pub struct Word(Value);

#[derive(Clone, Copy, Debug)]
enum Value {
    Public(u32),
    Wire(Register),
}
use Value::{Public, Wire};

impl From<u32> for Word {
    fn from(value: u32) -> Self {
        Self(Public(value))
    }
}

/// Builds a [`Routine`].
///
/// An operation on constants alone is computed at once, and `and` with a constant becomes a mask.
/// Every other `and` and `add` becomes a gate, in the order of the calls. Proofs depend on that
/// order.
#[derive(Debug)]
pub struct Builder<I = Gate> {
    state_words: usize,
    /// Each gate sets a wire of its own, until `finish` maps wires onto registers.
    gates: Vec<I>,
}

impl<I: Instruction> Builder<I> {
    /// Starts a routine that receives `state_words` words of state. Returns the builder and those
    /// words.
    pub fn new(state_words: usize) -> (Self, Vec<Word>) {
        let state = (0..state_words).map(|wire| Word(Wire(wire as Register))).collect();
        (Self { state_words, gates: Vec::new() }, state)
    }

    /// The next word of the secret input.
    pub fn input(&mut self) -> Word {
        self.push(Gate::Input)
    }

    /// `a ^ b`.
    pub fn xor(&mut self, a: Word, b: Word) -> Word {
        match (a.0, b.0) {
            (Public(a), Public(b)) => (a ^ b).into(),
            _ => self.binary(Gate::Xor, a, b),
        }
    }

    /// `a & b`.
    pub fn and(&mut self, a: Word, b: Word) -> Word {
        match (a.0, b.0) {
            (Public(a), Public(b)) => (a & b).into(),
            (Wire(wire), Public(mask)) | (Public(mask), Wire(wire)) => {
                self.push(|to| Gate::Mask(to, wire, mask))
            }
            (Wire(_), Wire(_)) => self.binary(Gate::And, a, b),
        }
    }

    /// `a + b` modulo 2^32.
    pub fn add(&mut self, a: Word, b: Word) -> Word {
        match (a.0, b.0) {
            (Public(a), Public(b)) => a.wrapping_add(b).into(),
            _ => self.binary(Gate::Add, a, b),
        }
    }

    /// `a` rotated right by 1 to 31 bits.
    pub fn rotate_right(&mut self, a: Word, by: u32) -> Word {
        assert!((1..32).contains(&by));
        match a.0 {
            Public(a) => a.rotate_right(by).into(),
            Wire(a) => self.push(|to| Gate::RotateRight(to, a, by)),
        }
    }

    /// `a` shifted right by 1 to 31 bits.
    pub fn shift_right(&mut self, a: Word, by: u32) -> Word {
        assert!((1..32).contains(&by));
        match a.0 {
            Public(a) => (a >> by).into(),
            Wire(a) => self.push(|to| Gate::ShiftRight(to, a, by)),
        }
    }

    /// `a` shifted left by 1 to 31 bits.
    pub fn shift_left(&mut self, a: Word, by: u32) -> Word {
        let rotated = self.rotate_right(a, 32 - by);
        self.and(rotated, (u32::MAX << by).into())
    }

    /// The XOR of three rotations of `a`, each by 1 to 31 bits.
    pub fn xor_rotations(&mut self, a: Word, by: [u8; 3]) -> Word {
        assert!(by.iter().all(|by| (1..32).contains(by)));
        match a.0 {
            Public(a) => by.iter().fold(0, |sum, &by| sum ^ a.rotate_right(by.into())).into(),
            Wire(a) => self.push(|to| Gate::XorRotations(to, a, by)),
        }
    }

    /// The XOR of two rotations of `a` and one right shift of `a`, each by 1 to 31 bits.
    pub fn xor_rotations_and_shift(&mut self, a: Word, by: [u8; 3]) -> Word {
        assert!(by.iter().all(|by| (1..32).contains(by)));
        let [first, second, shift] = by.map(u32::from);
        match a.0 {
            Public(a) => (a.rotate_right(first) ^ a.rotate_right(second) ^ a >> shift).into(),
            Wire(a) => self.push(|to| Gate::XorRotationsAndShift(to, a, by)),
        }
    }

    /// `a` with its four bytes in the opposite order.
    pub fn swap_bytes(&mut self, a: Word) -> Word {
        let (right, left) = (self.rotate_right(a, 8), self.rotate_right(a, 24));
        let (odd, even) = (self.and(right, 0xff00_ff00.into()), self.and(left, 0x00ff_00ff.into()));
        self.xor(odd, even)
    }

    /// For each bit, `b` where `a` is set and `c` elsewhere, as `(a & (b ^ c)) ^ c`.
    pub fn choose(&mut self, a: Word, b: Word, c: Word) -> Word {
        if let (Wire(a), Wire(b), Wire(c)) = (a.0, b.0, c.0) {
            return self.push(|to| Gate::Choose(to, [a, b, c]));
        }
        let difference = self.xor(b, c);
        let chosen = self.and(a, difference);
        self.xor(chosen, c)
    }

    /// For each bit, the majority of the three, as `((a ^ b) & (b ^ c)) ^ b`.
    pub fn majority(&mut self, a: Word, b: Word, c: Word) -> Word {
        if let (Wire(a), Wire(b), Wire(c)) = (a.0, b.0, c.0) {
            return self.push(|to| Gate::Majority(to, [a, b, c]));
        }
        let (ab, bc) = (self.xor(a, b), self.xor(b, c));
        let outvoted = self.and(ab, bc);
        self.xor(outvoted, b)
    }

    /// Finishes the routine. `results` becomes the state that the next routine receives.
    pub fn finish(mut self, results: &[Word]) -> Routine<I> {
        let mut results: Vec<Register> = results.iter().map(|&word| self.wire(word)).collect();
        let registers = allocate(self.state_words, &mut self.gates, &mut results);
        let count = |wanted: fn(&Gate) -> bool| {
            self.gates.iter().filter_map(I::as_gate).filter(wanted).count()
        };
        Routine {
            state_words: self.state_words,
            input_words: count(|gate| matches!(gate, Gate::Input(_))),
            nonlinear_gates: count(|gate| {
                matches!(
                    gate,
                    Gate::And(..) | Gate::Add(..) | Gate::Choose(..) | Gate::Majority(..)
                )
            }),
            registers: registers.max(results.len()),
            gates: self.gates,
            results,
        }
    }

    fn binary(&mut self, gate: fn(Register, Register, Register) -> Gate, a: Word, b: Word) -> Word {
        let (a, b) = (self.wire(a), self.wire(b));
        self.push(|to| gate(to, a, b))
    }

    pub(crate) fn wire(&mut self, word: Word) -> Register {
        match word.0 {
            Wire(wire) => wire,
            Public(value) => self.push_wire(|to| Gate::Constant(to, value)),
        }
    }

    pub(crate) fn push<G: Into<I>>(&mut self, gate: impl FnOnce(Register) -> G) -> Word {
        Word(Wire(self.push_wire(gate)))
    }

    fn push_wire<G: Into<I>>(&mut self, gate: impl FnOnce(Register) -> G) -> Register {
        let to = (self.state_words + self.gates.len()) as Register;
        self.gates.push(gate(to).into());
        to
    }
}

impl Instruction for Gate {
    const CAN_OVERWRITE_AN_OPERAND: bool = true;

    fn as_gate(&self) -> Option<Gate> {
        Some(*self)
    }

    fn rename(&mut self, operand: impl FnMut(&mut Register)) -> Option<&mut Register> {
        let (to, operands) = match self {
            Self::Input(to) | Self::Constant(to, _) => (to, [None, None, None]),
            Self::Mask(to, a, _)
            | Self::RotateRight(to, a, _)
            | Self::ShiftRight(to, a, _)
            | Self::XorRotations(to, a, _)
            | Self::XorRotationsAndShift(to, a, _) => (to, [Some(a), None, None]),
            Self::Xor(to, a, b) | Self::And(to, a, b) | Self::Add(to, a, b) => {
                (to, [Some(a), Some(b), None])
            }
            Self::Choose(to, three) | Self::Majority(to, three) => (to, three.each_mut().map(Some)),
        };
        operands.into_iter().flatten().for_each(operand);
        Some(to)
    }
}

/// Maps wires to registers, reusing a register once its wire is dead. Returns the number of
/// registers.
fn allocate<I: Instruction>(
    state_words: usize,
    gates: &mut [I],
    results: &mut [Register],
) -> usize {
    let mut uses = vec![0u32; state_words + gates.len()];
    for gate in gates.iter_mut() {
        gate.rename(|wire| uses[*wire as usize] += 1);
    }
    results.iter().for_each(|&wire| uses[wire as usize] += 1);

    let mut register_of: Vec<Register> = (0..state_words as Register).collect();
    let mut count = state_words as Register;
    let (mut free, mut dead_operands) = (Vec::new(), Vec::new());
    for gate in gates {
        let to = gate.rename(|operand| {
            let wire = *operand as usize;
            *operand = register_of[wire];
            uses[wire] -= 1;
            if uses[wire] == 0 {
                dead_operands.push(*operand);
            }
        });
        if I::CAN_OVERWRITE_AN_OPERAND {
            free.append(&mut dead_operands);
        }
        let register = to.map(|to| {
            let is_unused = uses[*to as usize] == 0;
            *to = free.pop().unwrap_or_else(|| {
                count += 1;
                count - 1
            });
            if is_unused {
                free.push(*to);
            }
            *to
        });
        register_of.push(register.unwrap_or_default());
        free.append(&mut dead_operands);
    }
    for result in results {
        *result = register_of[*result as usize];
    }
    count as usize
}
