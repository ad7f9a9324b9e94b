//! The initial key, which follows from a circuit and the powers of tau alone.

use std::io::Write;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::Affine;
use proofmill_circom::ptau::{List, Ptau};
use proofmill_circom::r1cs::R1cs;
use proofmill_circom::{Curve, Value, public, zkey};
use proofmill_core::{CircuitFile, Code, Control, Error, Result};
use proofmill_msm::{Group, Totals, point_bytes};
use proofmill_snark::{Curve as _, Entry, Matrices, Shape, max_rows};

use crate::PIECE_POINTS;
use crate::circuit_hash::CircuitHash;
use crate::columns::{self, Lists};
use crate::points::stored;
use crate::records::{Ceremony, Hash, Records};
use crate::writing::{KeyWriter, Sink};

/// Writes the initial key, byte for byte as `snarkjs groth16 setup` does.
pub fn setup(
    r1cs: &mut dyn CircuitFile,
    ptau: &mut dyn CircuitFile,
    key: &mut dyn Write,
    control: &Control,
) -> Result<Ceremony> {
    fn on<C: Curve>(
        inputs: &mut Inputs,
        key: &mut dyn Write,
        control: &Control,
    ) -> Result<Ceremony> {
        let mut writer = KeyWriter::new(key)?;
        let records = Records::<C> {
            circuit_hash: inputs.derive::<C>(&mut writer, control)?,
            list: Vec::new(),
        };
        writer.section(zkey::CONTRIBUTIONS, &records.encode()).map(|()| records.summary())
    }
    let inputs = &mut Inputs::open(r1cs, ptau)?;
    match inputs.powers.index.curve {
        Bn254::NAME => on::<Bn254>(inputs, key, control),
        _ => on::<Bls12_381>(inputs, key, control),
    }
}

/// A file with its index.
pub(crate) struct Opened<'a, T> {
    pub(crate) index: T,
    pub(crate) file: &'a mut dyn CircuitFile,
}

impl Opened<'_, R1cs> {
    /// Calls `take` with each term, in order of rows. After the constraints, each public wire has a row of its own, so that
    /// a proof binds even a wire that no constraint uses.
    pub(crate) fn for_each_term<C: Curve>(
        &mut self,
        mut take: impl FnMut(Entry<Value>) -> Result<()>,
    ) -> Result<()> {
        let R1cs { constraints, outputs, public_inputs, .. } = self.index;
        self.index.for_each_term::<C>(self.file, &mut take)?;
        (0..=(outputs + public_inputs) as u32).try_for_each(|wire| {
            take(Entry {
                row: constraints as u32 + wire,
                matrix: 0,
                wire,
                coefficient: Value::one(),
            })
        })
    }
}

impl Opened<'_, Ptau> {
    pub(crate) fn points<G: Group>(
        &mut self,
        list: List,
        indices: std::ops::Range<usize>,
    ) -> Result<Vec<Affine<G>>> {
        let bytes = self.index.read::<G>(self.file, list, indices)?;
        bytes.chunks_exact(point_bytes::<G>()).map(|point| self.index.point(list, point)).collect()
    }
}

/// A circuit, and powers of tau that are on its curve and large enough for it.
pub(crate) struct Inputs<'a> {
    pub(crate) circuit: Opened<'a, R1cs>,
    pub(crate) powers: Opened<'a, Ptau>,
    pub(crate) shape: Shape,
}

impl<'a> Inputs<'a> {
    pub(crate) fn open(
        r1cs_file: &'a mut dyn CircuitFile,
        ptau_file: &'a mut dyn CircuitFile,
    ) -> Result<Self> {
        let (r1cs, ptau) = (R1cs::open(r1cs_file)?, Ptau::open(ptau_file)?);
        let (curve, public) = (r1cs.curve()?, r1cs.outputs + r1cs.public_inputs);
        public::check_limit(public).map_err(|error| error.in_field("r1cs"))?;
        let rows = r1cs.key_rows();
        if curve != ptau.curve {
            let message =
                format!("the powers of tau are on {}, and the circuit is on {curve}", ptau.curve);
            return Err(Error::invalid("ptau", message));
        }
        if rows.ilog2() > ptau.power {
            let (has, needs) = (ptau.power, rows.ilog2());
            let message = format!(
                "the powers of tau have the power {has}, and the circuit needs {needs} or more"
            );
            return Err(Error::invalid("ptau", message));
        }
        Ok(Self {
            shape: Shape { wires: r1cs.wires, public_wires: public + 1, rows },
            circuit: Opened { index: r1cs, file: r1cs_file },
            powers: Opened { index: ptau, file: ptau_file },
        })
    }

    /// Gives `sink` every section but the last, in snarkjs's order. Returns the circuit's hash.
    pub(crate) fn derive<C: Curve>(
        &mut self,
        sink: &mut dyn Sink,
        control: &Control,
    ) -> Result<Hash> {
        let Shape { wires, public_wires, rows } = self.shape;
        let mut counts = [0u64; 3];
        self.circuit.for_each_term::<C>(|term| {
            counts[usize::from(term.matrix)] += 1;
            control.proceed()
        })?;
        let [in_a, in_b, in_c] = counts;
        let (terms, most_rows) = (u32::try_from(in_a + in_b).ok(), max_rows::<C::ScalarField>());
        let Some(terms) = terms.filter(|_| rows <= most_rows) else {
            let message =
                format!("the circuit exceeds the limit of {most_rows} rows, or of 2^32 terms");
            return Err(Error::new(Code::LimitExceeded, message).in_field("r1cs"));
        };
        control.begin(2 * in_a + 3 * in_b + in_c + rows as u64);

        let mut hash = CircuitHash::default();
        sink.section(zkey::PROTOCOL, &1u32.to_le_bytes())?;
        sink.section(zkey::HEADER, &self.header::<C>(&mut hash)?)?;
        self.terms::<C>(terms, sink, control)?;

        let lists = [List::BetaLagrange, List::AlphaLagrange, List::Lagrange].map(Some);
        let mut combined = columns::sums::<C, C::First>(self, lists, control)?;
        emit(zkey::IC, &mut combined, 0..public_wires, &mut hash, sink)?;
        self.odd_lagrange_points::<C>(sink, control)?;
        hash.add_quotient_points::<C>(&mut self.powers, rows, control)?;
        emit(zkey::L, &mut combined, public_wires..wires, &mut hash, sink)?;
        drop(combined);

        let (a, b): (Lists, Lists) =
            ([Some(List::Lagrange), None, None], [None, Some(List::Lagrange), None]);
        for (id, lists) in [(zkey::A, a), (zkey::B1, b)] {
            emit(
                id,
                &mut columns::sums::<C, C::First>(self, lists, control)?,
                0..wires,
                &mut hash,
                sink,
            )?;
        }
        let mut in_second = columns::sums::<C, C::Second>(
            self,
            [None, Some(List::LagrangeInSecond), None],
            control,
        )?;
        emit(zkey::B2, &mut in_second, 0..wires, &mut hash, sink)?;
        Ok(hash.finish())
    }

    /// Alpha and beta come from the powers of tau. Gamma and delta are 1.
    fn header<C: Curve>(&mut self, hash: &mut CircuitHash) -> Result<Vec<u8>> {
        let Shape { wires, public_wires, rows } = self.shape;
        let counts = [wires, public_wires - 1, rows].map(|count| (count as u32).to_le_bytes());
        let [alpha, beta] =
            [List::Alpha, List::Beta].map(|list| self.powers.points::<C::First>(list, 0..1));
        let beta_in_second = self.powers.points::<C::Second>(List::BetaInSecond, 0..1)?[0];
        let (one, one_in_second) = (C::G1Affine::generator(), C::G2Affine::generator());
        let mut header = [zkey::moduli::<C>(), counts.concat()].concat();
        for (first, second) in [
            (vec![alpha?[0], beta?[0]], vec![beta_in_second, one_in_second]),
            (vec![one], vec![one_in_second]),
        ] {
            hash.add(&first);
            hash.add(&second);
            header.extend([stored(&first), stored(&second)].concat());
        }
        Ok(header)
    }

    fn terms<C: Curve>(
        &mut self,
        count: u32,
        sink: &mut dyn Sink,
        control: &Control,
    ) -> Result<()> {
        sink.begin(
            zkey::TERMS,
            4 + u64::from(count) * Matrices::<C::ScalarField>::TERM_BYTES as u64,
        )?;
        sink.take(&count.to_le_bytes())?;
        let mut entries = Vec::new();
        let mut flush = |entries: &mut Vec<Entry<C::ScalarField>>| {
            let mut bytes = Vec::new();
            Matrices::write(&std::mem::take(entries), &mut bytes);
            control.proceed().and_then(|()| sink.take(&bytes))
        };
        self.circuit.for_each_term::<C>(|Entry { row, matrix, wire, coefficient }| {
            entries.extend((matrix < 2).then(|| Entry {
                row,
                matrix,
                wire,
                coefficient: coefficient.into(),
            }));
            if entries.len() == PIECE_POINTS { flush(&mut entries) } else { Ok(()) }
        })?;
        flush(&mut entries)
    }

    /// The list H has every second point for the domain of twice as many rows.
    fn odd_lagrange_points<C: Curve>(
        &mut self,
        sink: &mut dyn Sink,
        control: &Control,
    ) -> Result<()> {
        let rows = self.shape.rows;
        sink.begin(zkey::H, rows as u64 * point_bytes::<C::First>() as u64)?;
        for first in (0..rows).step_by(PIECE_POINTS) {
            let [from, to] =
                [first, rows.min(first + PIECE_POINTS)].map(|row| 2 * rows - 1 + 2 * row);
            let both = self.powers.points::<C::First>(List::Lagrange, from..to)?;
            let odd: Vec<_> = both.into_iter().skip(1).step_by(2).collect();
            sink.take(&stored(&odd))?;
            control.advance(odd.len() as u64);
            control.proceed()?;
        }
        Ok(())
    }
}

/// Hashes the points of some wires, and passes them on as one section.
fn emit<G: Group>(
    id: u32,
    totals: &mut Totals<G>,
    wires: std::ops::Range<usize>,
    hash: &mut CircuitHash,
    sink: &mut dyn Sink,
) -> Result<()> {
    hash.add_count(wires.len());
    sink.begin(id, wires.len() as u64 * point_bytes::<G>() as u64)?;
    wires.clone().step_by(PIECE_POINTS).try_for_each(|first| {
        let points = totals.get(first..wires.end.min(first + PIECE_POINTS));
        hash.add(&points);
        sink.take(&stored(&points))
    })
}
