//! The steps that constraints on words are made of, and how to build them.

use crate::word::{Builder, Gate, Instruction, Register, Word};

/// The most words in one sum.
pub(super) const MAX_TERMS: usize = 7;

/// One step of constraints on words. The first register receives the result.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// A gate. `And` and `Add` commit their result, and require it to be right. `Choose` and `Majority`
    /// commit nothing, so they raise the degree.
    Gate(Gate),
    /// An AND that commits nothing, and so raises the degree.
    Product(Register, [Register; 2]),
    /// The next public word.
    Public(Register),
    /// A public number, which is 1 the first time that such a step runs, and then 2, and so on.
    Counter(Register),
    /// Commits a word, which the prover computes from the operands. This step alone constrains nothing.
    Commit(Register, Operands, fn(&[u32]) -> u32),
    /// Commits the signed sum of the operands. This step alone constrains nothing.
    CommitSum(Register, Operands),
    /// Requires two words to be equal.
    RequireEqual([Register; 2]),
    /// Requires the signed sum of the operands to be zero, modulo 2^32.
    RequireSum(Operands),
}

/// Up to seven registers, each with a sign.
#[derive(Clone, Copy, Debug, Default)]
pub struct Operands {
    registers: [Register; MAX_TERMS],
    count: u8,
    /// Bit `i` is set if operand `i` is subtracted.
    subtracted: u8,
}

impl Operands {
    pub(super) fn push(&mut self, register: Register, is_subtracted: bool) {
        self.registers[usize::from(self.count)] = register;
        self.subtracted |= u8::from(is_subtracted) << self.count;
        self.count += 1;
    }

    #[inline]
    pub(super) fn registers(&self) -> &[Register] {
        &self.registers[..self.count.into()]
    }

    fn registers_mut(&mut self) -> &mut [Register] {
        &mut self.registers[..self.count.into()]
    }

    #[inline]
    pub(super) fn is_subtracted(&self, index: usize) -> bool {
        self.subtracted >> index & 1 == 1
    }

    #[inline]
    pub(super) fn subtracted_count(&self) -> u32 {
        self.subtracted.count_ones()
    }
}

impl From<Gate> for Step {
    fn from(gate: Gate) -> Self {
        Self::Gate(gate)
    }
}

impl Instruction for Step {
    /// A word of field elements is too large for the processor's registers, so it is written bit by bit.
    const CAN_OVERWRITE_AN_OPERAND: bool = false;

    fn as_gate(&self) -> Option<Gate> {
        if let Self::Gate(gate) = self { Some(*gate) } else { None }
    }

    fn rename(&mut self, operand: impl FnMut(&mut Register)) -> Option<&mut Register> {
        let (to, operands) = match self {
            Self::Gate(gate) => return gate.rename(operand),
            Self::Product(to, pair) => (Some(to), &mut pair[..]),
            Self::Public(to) | Self::Counter(to) => (Some(to), &mut [][..]),
            Self::Commit(to, operands, _) | Self::CommitSum(to, operands) => {
                (Some(to), operands.registers_mut())
            }
            Self::RequireEqual(pair) => (None, &mut pair[..]),
            Self::RequireSum(operands) => (None, operands.registers_mut()),
        };
        operands.iter_mut().for_each(operand);
        to
    }
}

/// One word in a sum.
#[derive(Clone, Copy, Debug)]
pub enum Term {
    /// A word that is added.
    Plus(Word),
    /// A word that is subtracted.
    Minus(Word),
    /// The place of the result in the equation of [`Builder::sum`], where the result is subtracted.
    Committed,
}

impl Builder<Step> {
    /// The next public word.
    pub fn public(&mut self) -> Word {
        self.push(Step::Public)
    }

    /// A public number that counts from 1, across all routines.
    pub fn counter(&mut self) -> Word {
        self.push(Step::Counter)
    }

    /// `a & b`, whose degree is the sum of theirs.
    pub fn uncommitted_and(&mut self, a: Word, b: Word) -> Word {
        let pair = [a, b].map(|word| self.wire(word));
        self.push(|to| Step::Product(to, pair))
    }

    /// `(a & (b ^ c)) ^ c`, which has degree 2 if the operands have degree 1.
    pub fn uncommitted_choice(&mut self, a: Word, b: Word, c: Word) -> Word {
        let three = [a, b, c].map(|word| self.wire(word));
        self.push(|to| Gate::Choose(to, three))
    }

    /// `((a ^ b) & (a ^ c)) ^ a`, which has degree 2 if the operands have degree 1.
    pub fn uncommitted_majority(&mut self, a: Word, b: Word, c: Word) -> Word {
        let three = [b, a, c].map(|word| self.wire(word));
        self.push(|to| Gate::Majority(to, three))
    }

    /// Commits a word that the prover computes from up to seven others. The caller must constrain it.
    pub fn commit(&mut self, words: &[Word], compute: fn(&[u32]) -> u32) -> Word {
        let operands = self.operands(words.iter().map(|&word| Term::Plus(word)), None);
        self.push(|to| Step::Commit(to, operands, compute))
    }

    /// Requires `a` to equal `b`.
    pub fn require_equal(&mut self, a: Word, b: Word) {
        let pair = [a, b].map(|word| self.wire(word));
        self.push(|_| Step::RequireEqual(pair));
    }

    /// Commits the sum of the terms, modulo 2^32, and requires it to be right. No carry is committed.
    ///
    /// # Panics
    /// Unless exactly one term is [`Term::Committed`], and the terms suit [`require_sum`](Self::require_sum).
    pub fn sum(&mut self, terms: &[Term]) -> Word {
        assert_eq!(terms.iter().filter(|term| matches!(term, Term::Committed)).count(), 1);
        let known = self.operands(terms.iter().copied(), None);
        let sum = self.push(|to| Step::CommitSum(to, known));
        self.require_sum_with(terms, Some(sum));
        sum
    }

    /// Requires the terms to add up to zero, modulo 2^32. Their order decides the degree, so put a term of high
    /// degree last.
    ///
    /// # Panics
    /// Unless there are three to seven terms, of which one or two are subtracted.
    pub fn require_sum(&mut self, terms: &[Term]) {
        self.require_sum_with(terms, None);
    }

    fn require_sum_with(&mut self, terms: &[Term], committed: Option<Word>) {
        let operands = self.operands(terms.iter().copied(), committed);
        assert!(operands.count >= 3 && (1..=2).contains(&operands.subtracted_count()));
        self.push(|_| Step::RequireSum(operands));
    }

    /// Leaves out [`Term::Committed`] if there is no `committed` word yet.
    fn operands(&mut self, terms: impl Iterator<Item = Term>, committed: Option<Word>) -> Operands {
        let mut operands = Operands::default();
        for term in terms {
            match (term, committed) {
                (Term::Plus(word), _) => operands.push(self.wire(word), false),
                (Term::Minus(word), _) | (Term::Committed, Some(word)) => {
                    operands.push(self.wire(word), true);
                }
                (Term::Committed, None) => {}
            }
        }
        operands
    }
}
