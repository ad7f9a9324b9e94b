//! The matrices A and B, which give the prover both sides of each row.

use std::marker::PhantomData;

use bytes::Bytes;
use proofmill_core::parallel;

use crate::{Entry, ScalarField, Shape};

const TERMS_PER_PIECE: usize = 1 << 14;

/// The entries (*terms*) of A and B, as a `.zkey` stores them and in order of their rows. A term has
/// a matrix, a row and a wire, in 32 bits each, and then a coefficient. The coefficient is in
/// Montgomery form twice, so that multiplying it by a plain number gives Montgomery form.
pub struct Matrices<F> {
    terms: Bytes,
    field: PhantomData<F>,
}

impl<F: ScalarField> Matrices<F> {
    /// The size of one term.
    pub const TERM_BYTES: usize = 12 + F::BYTES;

    /// Checks stored terms. Returns `None` if a number in one is out of range. The terms are copied
    /// only if they are out of order, which snarkjs's never are.
    pub fn new(mut terms: Bytes, shape: Shape, threads: usize) -> Option<Self> {
        let pieces = terms.chunks(TERMS_PER_PIECE * Self::TERM_BYTES);
        let spans = parallel::try_map(threads, pieces, |piece| {
            let (mut last_row, mut is_sorted) = (0, true);
            for Entry { row, matrix, wire, coefficient } in
                piece.chunks_exact(Self::TERM_BYTES).map(Self::term)
            {
                let is_inside =
                    matrix < 2 && (row as usize) < shape.rows && (wire as usize) < shape.wires;
                (is_inside && coefficient.is_reduced()).then_some(()).ok_or(())?;
                is_sorted &= std::mem::replace(&mut last_row, row) <= row;
            }
            Ok::<_, ()>(is_sorted.then(|| [Self::term(piece).row, last_row]))
        });
        let spans: Option<Vec<_>> = spans.ok()?.into_iter().collect();
        if !spans.is_some_and(|spans| spans.as_flattened().is_sorted()) {
            let term = |index: u32| &terms[index as usize * Self::TERM_BYTES..][..Self::TERM_BYTES];
            let mut order: Vec<_> = (0..(terms.len() / Self::TERM_BYTES) as u32).collect();
            order.sort_by_cached_key(|&index| Self::term(term(index)).row);
            let mut sorted = Vec::with_capacity(terms.len());
            order.into_iter().for_each(|index| sorted.extend_from_slice(term(index)));
            terms = sorted.into();
        }
        Some(Self { terms, field: PhantomData })
    }

    /// Takes the entries of A and B from a constraint system's, which must fit its shape.
    pub fn from_entries(entries: &[Entry<F>], shape: Shape) -> Self {
        let mut terms = Vec::new();
        Self::write(entries, &mut terms);
        terms.shrink_to_fit();
        Self::new(terms.into(), shape, 1).expect("the entries fit the shape")
    }

    /// Appends the terms for those entries that are in A or B.
    pub fn write(entries: &[Entry<F>], terms: &mut Vec<u8>) {
        let montgomery = F::from(2u8).pow([8 * F::BYTES as u64]);
        for &Entry { row, matrix, wire, coefficient } in
            entries.iter().filter(|entry| entry.matrix < 2)
        {
            terms
                .extend_from_slice([matrix.into(), row, wire].map(u32::to_le_bytes).as_flattened());
            coefficient.times(&montgomery).write(terms);
        }
    }

    /// Reads the term at the start of `bytes`.
    #[inline(always)]
    fn term(bytes: &[u8]) -> Entry<F> {
        let [matrix, row, wire] =
            [0, 1, 2].map(|at| u32::from_le_bytes(bytes[..12].as_chunks().0[at]));
        Entry {
            row,
            matrix: matrix.try_into().unwrap_or(u8::MAX),
            wire,
            coefficient: F::read(&bytes[12..]),
        }
    }

    /// Adds the values of A and B to `sides`, which has the rows from `first_row` on.
    pub fn evaluate(&self, wires: &[F::BigInt], first_row: usize, sides: &mut [[F; 2]]) {
        let (mut before, mut after) = (0, self.terms.len() / Self::TERM_BYTES);
        while before < after {
            let middle = before.midpoint(after);
            match (Self::term(&self.terms[middle * Self::TERM_BYTES..]).row as usize) < first_row {
                true => before = middle + 1,
                false => after = middle,
            }
        }
        let terms = self.terms[before * Self::TERM_BYTES..].chunks_exact(Self::TERM_BYTES);
        for Entry { row, matrix, wire, coefficient } in terms.map(Self::term) {
            let Some(row) = sides.get_mut(row as usize - first_row) else { break };
            let side = &mut row[usize::from(matrix)];
            *side = side.plus(&coefficient.times_plain(&wires[wire as usize]));
        }
    }
}

#[cfg(test)]
mod tests {
    use ark_bn254::Fr;
    use ark_ff::{AdditiveGroup, PrimeField};

    use super::*;

    #[test]
    fn terms_in_any_order_give_the_same_sides() {
        let shape = Shape { wires: 3, public_wires: 1, rows: 2 * TERMS_PER_PIECE };
        let entry = |row: u32| Entry {
            row,
            matrix: (row % 2) as u8,
            wire: row % 3,
            coefficient: Fr::from(row),
        };
        let sorted: Vec<_> = (0..shape.rows as u32).map(entry).collect();
        let (low, high) = sorted.split_at(TERMS_PER_PIECE);
        let (wires, first_row) =
            ([1, 5, 7].map(|value| Fr::from(value).into_bigint()), TERMS_PER_PIECE - 1);
        for entries in
            [sorted.clone(), [high, low].concat(), sorted.iter().rev().copied().collect()]
        {
            let mut sides = [[Fr::ZERO; 2]; 3];
            Matrices::from_entries(&entries, shape).evaluate(&wires, first_row, &mut sides);
            assert_eq!(
                sides,
                [[0, 16383], [16384 * 5, 0], [0, 16385 * 7]].map(|row| row.map(Fr::from))
            );
        }
    }
}
