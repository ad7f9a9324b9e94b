//! The matrices A and B, which give the prover both sides of each row.

use proofmill_core::{Control, Result, Wiped, parallel};
use proofmill_snark::{Entry, ScalarField};

/// How many lines a thread takes at a time. A line is one row of A or of B.
const LINES_PER_PIECE: usize = 1024;

/// One entry of the matrix A or B.
#[derive(Clone, Copy)]
pub(crate) struct Term<F> {
    /// Twice the row, plus one for B.
    line: u32,
    wire: u32,
    /// In Montgomery form twice, so that multiplying by a plain number gives Montgomery form.
    coefficient: F,
}

impl<F> From<Entry<F>> for Term<F> {
    fn from(Entry { row, matrix, wire, coefficient }: Entry<F>) -> Self {
        Self { line: 2 * row + u32::from(matrix), wire, coefficient }
    }
}

pub(crate) struct Constraints<F> {
    terms: Vec<Term<F>>,
    /// Where each line's terms start, and then where the last line's terms end.
    starts: Vec<u32>,
}

impl<F: ScalarField> Constraints<F> {
    pub(crate) fn memory_bytes(rows: usize, terms: usize) -> usize {
        terms * size_of::<Term<F>>() + rows * 2 * size_of::<u32>()
    }

    /// Indexes the terms by line. Every term's row must be below `rows`.
    pub(crate) fn new(rows: usize, mut terms: Vec<Term<F>>) -> Self {
        if !terms.is_sorted_by_key(|term| term.line) {
            terms.sort_unstable_by_key(|term| term.line);
        }
        let mut starts = vec![0; 2 * rows + 1];
        terms.iter().for_each(|term| starts[term.line as usize + 1] += 1);
        (1..starts.len()).for_each(|line| starts[line] += starts[line - 1]);
        Self { terms, starts }
    }

    /// Computes the value of each line.
    pub(crate) fn sides(&self, wires: &[F::BigInt], control: &Control) -> Result<Wiped<F>> {
        let mut sides = Wiped::new(self.starts.len() - 1, F::ZERO);
        let threads = control.threads_now().min(sides.len().div_ceil(2 * LINES_PER_PIECE));
        let pieces = sides.chunks_mut(LINES_PER_PIECE).enumerate();
        parallel::try_for_each(threads, pieces, |(piece, values)| {
            for (value, line) in values.iter_mut().zip(piece * LINES_PER_PIECE..) {
                let terms = &self.terms[self.starts[line] as usize..self.starts[line + 1] as usize];
                *value = terms.iter().fold(F::ZERO, |sum, term| {
                    sum.plus(&term.coefficient.times_plain(&wires[term.wire as usize]))
                });
            }
            control.proceed()
        })?;
        Ok(sides)
    }
}
