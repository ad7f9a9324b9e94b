//! snarkjs's proving key. Points are affine, in Montgomery form, and all zeros at infinity.

use std::ops::Range;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::{BigInteger, PrimeField};
use bytes::Bytes;
use proofmill_core::{CircuitFile, Error, Result};
use proofmill_msm::{Group, PointList, point_bytes, read_point};
use proofmill_snark::{
    Curve as _, Matrices, ProvingKey, Shape, VerifyingKey, check_blinding, max_rows,
};

use crate::sections::{Sections, pieces, read_range, u32_at};
use crate::{Curve, public};

/// The first bytes of a `.zkey` file.
pub const MAGIC: &[u8; 4] = b"zkey";

/// The section with the protocol's number, which is 1 for Groth16.
pub const PROTOCOL: u32 = 1;
/// The section with the curve, the counts, and alpha, beta, gamma and delta.
pub const HEADER: u32 = 2;
/// The section with a point for each public wire.
pub const IC: u32 = 3;
/// The section with the matrices A and B.
pub const TERMS: u32 = 4;
/// The section with each wire's point for the matrix A.
pub const A: u32 = 5;
/// The section with each wire's point in G1 for the matrix B.
pub const B1: u32 = 6;
/// The section with each wire's point in G2 for the matrix B.
pub const B2: u32 = 7;
/// The section with a point for each secret wire, divided by delta.
pub const L: u32 = 8;
/// The section with a point for each row, divided by delta.
pub const H: u32 = 9;
/// The section with the circuit's hash and the ceremony's contributions. A prover does not read it.
pub const CONTRIBUTIONS: u32 = 10;

/// How many points or terms are checked at a time.
const PIECE_LENGTH: usize = 4096;

/// The index of a `.zkey`. Its sections have been checked to have the lengths that its header implies.
pub struct Zkey<C: Curve> {
    /// The size of the constraint system.
    pub shape: Shape,
    /// How many terms the matrices A and B have together.
    pub terms: usize,
    /// Delta in G1.
    pub delta: C::G1Affine,
    /// Where the sections are.
    pub sections: Sections,
}

/// Finds the sections of a Groth16 key.
pub fn index(file: &mut dyn CircuitFile) -> Result<Sections> {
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

/// Encodes the two moduli with which a key's header starts.
pub fn moduli<C: Curve>() -> Vec<u8> {
    [modulus::<C::BaseField>(), modulus::<C::ScalarField>()].concat()
}

/// The length of a key's header, which ends with delta in both groups.
pub fn header_bytes<C: Curve>() -> usize {
    moduli::<C>().len() + 12 + 3 * (point_bytes::<C::First>() + point_bytes::<C::Second>())
}

/// The name of a key's curve.
pub fn curve(file: &mut dyn CircuitFile, sections: &Sections) -> Result<&'static str> {
    let known = [(Bn254::NAME, moduli::<Bn254>()), (Bls12_381::NAME, moduli::<Bls12_381>())];
    let start = sections.start_of(file, HEADER, known[1].1.len())?;
    let found = known.iter().find(|(_, moduli)| start.starts_with(moduli));
    found.map(|(name, _)| *name).ok_or_else(|| sections.bad("is on neither BN254 nor BLS12-381"))
}

/// The error for a bad point in a section of any file.
pub fn off_the_curve(sections: &Sections, id: u32) -> Error {
    sections.bad(format!("is damaged: a point in section {id} is not on the curve"))
}

impl<C: Curve> Zkey<C> {
    /// Reads the header and the verifying key.
    pub fn open(file: &mut dyn CircuitFile, sections: Sections) -> Result<(Self, VerifyingKey<C>)> {
        let (first, second) = (point_bytes::<C::First>(), point_bytes::<C::Second>());
        let counts_at = moduli::<C>().len();
        let header = sections.start_of(file, HEADER, header_bytes::<C>())?;
        let [wires, public, rows] = [0, 4, 8].map(|at| u32_at(&header, counts_at + at) as usize);
        if public >= wires || !rows.is_power_of_two() || rows > max_rows::<C::ScalarField>() {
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
        sections.sized(TERMS, 4 + terms as u64 * Matrices::<C::ScalarField>::TERM_BYTES as u64)?;
        public::check_limit(public)?;

        // In order: alpha and beta; beta and gamma in the second group; delta in each.
        let bytes = |firsts, seconds, size| {
            &header[counts_at + 12 + firsts * first + seconds * second..][..size]
        };
        let bad_header = || sections.bad("is damaged: a point in its header is not on the curve");
        let g1 = |firsts, seconds| read_point(bytes(firsts, seconds, first)).ok_or_else(bad_header);
        let g2 =
            |firsts, seconds| read_point(bytes(firsts, seconds, second)).ok_or_else(bad_header);
        let (_beta, delta) = (g1(1, 0)?, g1(2, 2)?);
        let ic = read_range(file, sections.range(IC)?)?;
        let ic = ic.chunks_exact(first).map(read_point).collect::<Option<_>>();
        let key = VerifyingKey {
            alpha: g1(0, 0)?,
            beta: g2(2, 0)?,
            gamma: g2(2, 1)?,
            delta: g2(3, 2)?,
            ic: ic.ok_or_else(|| off_the_curve(&sections, IC))?,
        };
        let shape = Shape { wires, public_wires: public + 1, rows };
        Ok((Self { shape, terms, delta, sections }, key))
    }

    /// Checks every point and every term, without keeping the key in memory.
    pub fn check(&self, file: &mut dyn CircuitFile, key: &VerifyingKey<C>) -> Result<()> {
        check_blinding::<C>(self.delta, key.delta)?;
        for piece in
            pieces(self.range_of_terms()?, PIECE_LENGTH * Matrices::<C::ScalarField>::TERM_BYTES)
        {
            self.matrices(read_range(file, piece)?.into(), 1)?;
        }
        [A, B1, L, H].into_iter().try_for_each(|id| self.check_points::<C::First>(file, id))?;
        self.check_points::<C::Second>(file, B2)
    }

    /// Loads and checks what the prover needs, which is all but the list B in G1. If the file is `mapped`
    /// into memory, nothing is copied.
    pub fn load(
        &self,
        file: &mut dyn CircuitFile,
        mapped: Option<&Bytes>,
        key: &VerifyingKey<C>,
        threads: usize,
    ) -> Result<(ProvingKey<C>, Matrices<C::ScalarField>)> {
        check_blinding::<C>(self.delta, key.delta)?;
        let mut read = |range: Range<u64>| match mapped {
            None => read_range(file, range).map(Bytes::from),
            Some(all) if range.end <= all.len() as u64 => {
                Ok(all.slice(range.start as usize..range.end as usize))
            }
            Some(_) => Err(self.sections.bad("has changed since it was opened")),
        };
        let matrices = self.matrices(read(self.range_of_terms()?)?, threads)?;
        let mut section = |id| read(self.sections.range(id)?);
        let a = self.points(A, section(A)?, 0, threads)?;
        let b = self.points(B2, section(B2)?, 0, threads)?;
        let l = self.points(L, section(L)?, self.shape.public_wires, threads)?;
        let h = self.points(H, section(H)?, 0, threads)?;
        Ok((ProvingKey::new(key, self.shape.rows, [a, l, h], b), matrices))
    }

    fn check_points<G: Group>(&self, file: &mut dyn CircuitFile, id: u32) -> Result<()> {
        pieces(self.sections.range(id)?, PIECE_LENGTH * point_bytes::<G>()).try_for_each(|piece| {
            self.points::<G>(id, read_range(file, piece)?.into(), 0, 1).map(drop)
        })
    }

    fn points<G: Group>(
        &self,
        id: u32,
        bytes: Bytes,
        first_wire: usize,
        threads: usize,
    ) -> Result<PointList<G>> {
        PointList::new(bytes, first_wire, threads).ok_or_else(|| off_the_curve(&self.sections, id))
    }

    /// The section of the terms starts with their number.
    fn range_of_terms(&self) -> Result<Range<u64>> {
        self.sections.range(TERMS).map(|range| range.start + 4..range.end)
    }

    fn matrices(&self, terms: Bytes, threads: usize) -> Result<Matrices<C::ScalarField>> {
        Matrices::new(terms, self.shape, threads)
            .ok_or_else(|| self.sections.bad("is damaged: a term of a constraint is out of range"))
    }
}
