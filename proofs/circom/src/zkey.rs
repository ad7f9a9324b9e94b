//! snarkjs's proving key. Points are affine, in Montgomery form, and all zeros at infinity.

use std::ops::Range;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::Affine;
use ark_ff::{BigInteger, PrimeField};
use proofmill_core::{CircuitFile, Result};
use proofmill_msm::{Arithmetic, Bases, Group};
use proofmill_snark::{Curve as _, Domain, Entry, ProvingKey, Shape, VerifyingKey, check_blinding};

use crate::curve::{Curve, Montgomery, VALUE_BYTES};
use crate::public;
use crate::sections::{Sections, records, u32_at};

pub(crate) const MAGIC: &[u8; 4] = b"zkey";

const PROTOCOL: u32 = 1;
const HEADER: u32 = 2;
const IC: u32 = 3;
const TERMS: u32 = 4;
const A: u32 = 5;
const B1: u32 = 6;
const B2: u32 = 7;
const L: u32 = 8;
const H: u32 = 9;

/// A term has a matrix, a row, a wire and a coefficient.
const TERM_BYTES: usize = 12 + VALUE_BYTES;

/// The index of a `.zkey`. Its sections have been checked to have the lengths that its header implies.
pub struct Zkey<C: Curve> {
    /// The size of the constraint system.
    pub shape: Shape,
    /// How many terms the matrices A and B have together.
    pub terms: usize,
    beta: C::G1Affine,
    delta: C::G1Affine,
    sections: Sections,
}

pub(crate) fn index(file: &mut dyn CircuitFile) -> Result<Sections> {
    let sections = Sections::index(file, ".zkey", "circuit")?;
    let other = |name| Err(sections.bad(format!("is a {name} key; only Groth16 keys can be used")));
    match u32_at(&sections.start_of(file, PROTOCOL, 4)?, 0) {
        1 => Ok(sections),
        2 => other("PLONK"),
        10 => other("FFLONK"),
        protocol => Err(sections.bad(format!("is for the unknown protocol {protocol}"))),
    }
}

/// Encodes a modulus as a header holds it: the length, and then the bytes.
pub(crate) fn modulus<F: PrimeField>() -> Vec<u8> {
    let bytes = F::MODULUS.to_bytes_le();
    [&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat()
}

fn moduli<C: Curve>() -> Vec<u8> {
    [modulus::<C::BaseField>(), modulus::<C::ScalarField>()].concat()
}

/// The [`Curve::NAME`] of a key.
pub(crate) fn curve(file: &mut dyn CircuitFile, sections: &Sections) -> Result<&'static str> {
    let known = [(Bn254::NAME, moduli::<Bn254>()), (Bls12_381::NAME, moduli::<Bls12_381>())];
    let start = sections.start_of(file, HEADER, known[1].1.len())?;
    let found = known.iter().find(|(_, moduli)| start.starts_with(moduli));
    found.map(|(name, _)| *name).ok_or_else(|| sections.bad("is on neither BN254 nor BLS12-381"))
}

fn point_bytes<G: Group<BaseField: Montgomery>>() -> usize {
    2 * <G::BaseField as Montgomery>::BYTES
}

fn point<G: Group<BaseField: Montgomery>>(bytes: &[u8]) -> Option<Affine<G>> {
    let (x, y) = bytes.split_at(bytes.len() / 2);
    let (x, y) = (G::BaseField::from_montgomery(x)?, G::BaseField::from_montgomery(y)?);
    if x == Default::default() && y == Default::default() {
        return Some(Affine::zero());
    }
    let right = x.squared().plus(&G::COEFF_A).times(&x).plus(&G::COEFF_B);
    (y.squared() == right).then(|| Affine::new_unchecked(x, y))
}

fn points<G: Group<BaseField: Montgomery>>(
    file: &mut dyn CircuitFile,
    sections: &Sections,
    (id, range): (u32, Range<u64>),
    mut take: impl FnMut(Affine<G>),
) -> Result<()> {
    let off_the_curve =
        || sections.bad(format!("is damaged: a point in section {id} is not on the curve"));
    records(file, range, point_bytes::<G>(), |bytes| {
        point(bytes).map(&mut take).ok_or_else(off_the_curve)
    })
}

impl<C: Curve> Zkey<C> {
    pub(crate) fn open(
        file: &mut dyn CircuitFile,
        sections: Sections,
    ) -> Result<(Self, VerifyingKey<C>)> {
        let (first, second) = (point_bytes::<C::First>(), point_bytes::<C::Second>());
        let counts_at = moduli::<C>().len();
        let header = sections.start_of(file, HEADER, counts_at + 12 + 3 * (first + second))?;
        let [wires, public, rows] = [0, 4, 8].map(|at| u32_at(&header, counts_at + at) as usize);
        if public >= wires || !rows.is_power_of_two() || rows > Domain::<C::ScalarField>::MAX_ROWS {
            let counts = format!("{wires} wires, {public} public values and a domain of {rows}");
            return Err(sections.bad(format!("is damaged: no key has {counts}")));
        }
        let terms = u32_at(&sections.start_of(file, TERMS, 4)?, 0) as usize;
        let lengths = [
            (IC, public + 1, first),
            (A, wires, first),
            (B1, wires, first),
            (B2, wires, second),
            (L, wires - public - 1, first),
            (H, rows, first),
        ];
        for (id, count, size) in lengths {
            sections.sized(id, count as u64 * size as u64)?;
        }
        sections.sized(TERMS, 4 + terms as u64 * TERM_BYTES as u64)?;
        public::check_limit(public)?;

        // In order: alpha and beta; beta and gamma in the second group; delta in each.
        let bytes = |firsts, seconds, size| {
            &header[counts_at + 12 + firsts * first + seconds * second..][..size]
        };
        let off_the_curve =
            || sections.bad("is damaged: a point in its header is not on the curve");
        let g1 = |firsts, seconds| point(bytes(firsts, seconds, first)).ok_or_else(off_the_curve);
        let g2 = |firsts, seconds| point(bytes(firsts, seconds, second)).ok_or_else(off_the_curve);
        let (beta, delta) = (g1(1, 0)?, g1(2, 2)?);
        let mut key = VerifyingKey {
            alpha: g1(0, 0)?,
            beta: g2(2, 0)?,
            gamma: g2(2, 1)?,
            delta: g2(3, 2)?,
            ic: Vec::new(),
        };
        points(file, &sections, (IC, sections.range(IC)?), |point| key.ic.push(point))?;
        let shape = Shape { wires, public_wires: public + 1, rows };
        Ok((Self { shape, terms, beta, delta, sections }, key))
    }

    /// Makes every check that [`load`](Self::load) makes, without keeping the key in memory.
    pub fn check(&self, file: &mut dyn CircuitFile, key: &VerifyingKey<C>) -> Result<()> {
        check_blinding::<C>(self.delta, key.delta)?;
        self.terms(file, drop)?;
        [A, B1, L, H].into_iter().try_for_each(|id| self.points::<C::First>(file, id, drop))?;
        self.points::<C::Second>(file, B2, drop)
    }

    /// Loads the points, and calls `take_term` for each term of the matrices A and B. A term's
    /// coefficient is in Montgomery form twice, as snarkjs stores it.
    pub fn load(
        &self,
        file: &mut dyn CircuitFile,
        key: &VerifyingKey<C>,
        take_term: impl FnMut(Entry<C::ScalarField>),
    ) -> Result<ProvingKey<C>> {
        check_blinding::<C>(self.delta, key.delta)?;
        self.terms(file, take_term)?;
        Ok(ProvingKey {
            alpha: key.alpha,
            beta: (self.beta, key.beta),
            delta: (self.delta, key.delta),
            public_wires: self.shape.public_wires,
            domain: Domain::new(self.shape.rows),
            a: self.bases(file, &[A], self.shape.wires)?,
            b: (
                self.bases(file, &[B1], self.shape.wires)?,
                self.bases(file, &[B2], self.shape.wires)?,
            ),
            c: self.bases(file, &[L, H], self.shape.wires + self.shape.rows)?,
        })
    }

    fn points<G: Group<BaseField: Montgomery>>(
        &self,
        file: &mut dyn CircuitFile,
        id: u32,
        take: impl FnMut(Affine<G>),
    ) -> Result<()> {
        points(file, &self.sections, (id, self.sections.range(id)?), take)
    }

    fn bases<G: Group<BaseField: Montgomery>>(
        &self,
        file: &mut dyn CircuitFile,
        ids: &[u32],
        most: usize,
    ) -> Result<Bases<G>> {
        let mut bases = Bases::with_capacity(most);
        ids.iter().try_for_each(|&id| self.points(file, id, |point| bases.push(point)))?;
        Ok(bases)
    }

    fn terms(
        &self,
        file: &mut dyn CircuitFile,
        mut take: impl FnMut(Entry<C::ScalarField>),
    ) -> Result<()> {
        let range = self.sections.range(TERMS)?;
        records(file, range.start + 4..range.end, TERM_BYTES, |bytes| {
            let [matrix, row, wire] = [0, 4, 8].map(|at| u32_at(bytes, at));
            let is_inside = matrix < 2
                && (row as usize) < self.shape.rows
                && (wire as usize) < self.shape.wires;
            let coefficient = Montgomery::from_montgomery(&bytes[12..]).filter(|_| is_inside);
            let coefficient = coefficient.ok_or_else(|| {
                self.sections.bad("is damaged: a term of a constraint is out of range")
            })?;
            take(Entry { row, matrix: matrix as u8, wire, coefficient });
            Ok(())
        })
    }
}
