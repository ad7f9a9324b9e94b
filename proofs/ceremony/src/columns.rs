//! Each wire's point in a key: the sum, over the rows, of the wire's coefficient times the row's Lagrange point.
//!
//! The constraints and the Lagrange points are both in order of rows, so both files are read once, from start to end.
//! Only the sums stay in memory.

use ark_ec::short_weierstrass::Affine;
use proofmill_circom::ptau::{List, Ptau};
use proofmill_circom::{Curve, Value};
use proofmill_core::{Control, Result, parallel};
use proofmill_msm::{Group, Term, Totals, point_bytes, sparse_sums};
use proofmill_snark::Entry;

use crate::initial::{Inputs, Opened};

/// A piece has at most this many terms, and spans at most this many rows.
const PIECE_LENGTH: usize = if cfg!(test) { 40 } else { 1 << 13 };
const PIECES_PER_THREAD: usize = 4;

/// For each of the matrices A, B and C, the list whose points its terms multiply. `None` leaves the matrix out.
pub(crate) type Lists = [Option<List>; 3];

/// Returns a sum for each wire.
pub(crate) fn sums<C: Curve, G: Group<ScalarField = C::ScalarField>>(
    Inputs { circuit, powers, shape }: &mut Inputs,
    lists: Lists,
    control: &Control,
) -> Result<Totals<G>> {
    let (mut totals, mut pieces) = (Totals::new(shape.wires), Vec::<Vec<Entry<Value>>>::new());
    let mut add_up = |pieces: Vec<Vec<_>>| {
        let read = |terms| Piece::read::<G>(terms, powers, lists, shape.rows);
        let pieces: Vec<_> = pieces.into_iter().map(read).collect::<Result<_>>()?;
        let parts = parallel::try_map(control.threads(), pieces.into_iter(), |piece| {
            control.advance(piece.terms.len() as u64);
            control.proceed().and_then(|()| piece.sums::<C, G>(&powers.index))
        })?;
        parts.iter().flatten().for_each(|(wire, part)| totals.add(*wire as usize, part));
        Ok(())
    };
    circuit.for_each_term::<C>(|term| {
        if lists[usize::from(term.matrix)].is_none() {
            return Ok(());
        }
        match pieces.last_mut() {
            Some(last) if last.len().max((term.row - last[0].row) as usize) < PIECE_LENGTH => {
                last.push(term)
            }
            _ => {
                if pieces.len() == PIECES_PER_THREAD * control.threads() {
                    add_up(std::mem::take(&mut pieces))?;
                }
                pieces.push(vec![term]);
            }
        }
        Ok(())
    })?;
    add_up(pieces).map(|()| totals)
}

/// Neighbouring terms, with the stored points of their rows for each matrix.
struct Piece {
    terms: Vec<Entry<Value>>,
    points: Vec<Option<(List, Vec<u8>)>>,
}

impl Piece {
    fn read<G: Group>(
        terms: Vec<Entry<Value>>,
        powers: &mut Opened<Ptau>,
        lists: Lists,
        rows: usize,
    ) -> Result<Self> {
        let [first, last] =
            [terms[0], terms[terms.len() - 1]].map(|term| rows - 1 + term.row as usize);
        let mut read =
            |list| Ok((list, powers.index.read::<G>(powers.file, list, first..last + 1)?));
        let points = lists.into_iter().map(|list| list.map(&mut read).transpose());
        Ok(Self { points: points.collect::<Result<_>>()?, terms })
    }

    fn sums<C: Curve, G: Group<ScalarField = C::ScalarField>>(
        &self,
        ptau: &Ptau,
    ) -> Result<Vec<(u32, Affine<G>)>> {
        let (mut points, mut terms) = (Vec::new(), Vec::with_capacity(self.terms.len()));
        for sum in self.terms.chunk_by(|a, b| (a.row, a.matrix) == (b.row, b.matrix)) {
            let (list, stored) =
                self.points[usize::from(sum[0].matrix)].as_ref().expect("a wanted matrix");
            let (start, point) = (
                (sum[0].row - self.terms[0].row) as usize * point_bytes::<G>(),
                points.len() as u32,
            );
            points.push(ptau.point::<G>(*list, &stored[start..])?);
            terms.extend(sum.iter().map(|term| Term {
                sum: term.wire,
                point,
                scalar: term.coefficient,
            }));
        }
        Ok(sparse_sums(&points, &mut terms))
    }
}
