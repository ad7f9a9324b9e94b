//! snarkjs's powers of tau, which are the first phase of a ceremony. The files run to many gigabytes, so only
//! the points that a circuit needs are read, a piece at a time.

use std::ops::Range;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ec::short_weierstrass::Affine;
use proofmill_core::{CircuitFile, Result};
use proofmill_msm::{Group, point_bytes, read_point};

use crate::Curve;
use crate::sections::{Sections, read_range, u32_at};
use crate::zkey::{modulus, off_the_curve};

const HEADER: u32 = 1;
const MAX_POWER: u32 = 32;

/// A list of points. Its number is that of its section.
///
/// A *Lagrange* list has the Lagrange polynomials of a domain at tau: first for the domain of 1 row, then for that
/// of 2 rows, of 4 rows and so on. So the points for `n` rows start at the index `n − 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    /// The powers of tau in G1.
    Powers = 2,
    /// Alpha times the powers of tau.
    Alpha = 4,
    /// Beta times the powers of tau.
    Beta = 5,
    /// Beta in G2.
    BetaInSecond = 6,
    /// The Lagrange list in G1, which has one more domain than the others.
    Lagrange = 12,
    /// The Lagrange list in G2.
    LagrangeInSecond = 13,
    /// Alpha times the Lagrange list.
    AlphaLagrange = 14,
    /// Beta times the Lagrange list.
    BetaLagrange = 15,
}

/// The index of a `.ptau`. Its lists have been checked to have the lengths that its header implies.
pub struct Ptau {
    /// The name of the curve.
    pub curve: &'static str,
    /// The file serves circuits of up to `2^power` rows.
    pub power: u32,
    sections: Sections,
}

impl Ptau {
    /// Reads the header of a file that has been prepared for the second phase. An error's field is `ptau`.
    pub fn open(file: &mut dyn CircuitFile) -> Result<Self> {
        let sections = Sections::index(file, ".ptau", "ptau")?;
        let start = sections.start_of(file, HEADER, 4 + 32)?;
        match start == modulus::<ark_bn254::Fq>() {
            true => Self::open_on::<Bn254>(file, sections),
            false => Self::open_on::<Bls12_381>(file, sections),
        }
    }

    fn open_on<C: Curve>(file: &mut dyn CircuitFile, sections: Sections) -> Result<Self> {
        let field = modulus::<C::BaseField>();
        let header = sections.start_of(file, HEADER, field.len() + 4).ok();
        let header = header.filter(|header| header.starts_with(&field));
        let header = header.ok_or_else(|| sections.bad("is on neither BN254 nor BLS12-381"))?;
        let power = u32_at(&header, field.len());
        if power > MAX_POWER {
            return Err(sections.bad(format!("is damaged: it claims 2^{power} rows")));
        }
        if sections.range(List::Lagrange as u32).is_err() {
            return Err(sections.bad(
                "is not prepared for phase 2; download a prepared file, or run `snarkjs powersoftau prepare phase2`",
            ));
        }
        let (rows, first, second) =
            (1u64 << power, point_bytes::<C::First>(), point_bytes::<C::Second>());
        let lengths = [
            (List::Powers, 2 * rows - 1, first),
            (List::Alpha, rows, first),
            (List::Beta, rows, first),
            (List::BetaInSecond, 1, second),
            (List::Lagrange, 4 * rows - 1, first),
            (List::LagrangeInSecond, 2 * rows - 1, second),
            (List::AlphaLagrange, 2 * rows - 1, first),
            (List::BetaLagrange, 2 * rows - 1, first),
        ];
        for (list, count, size) in lengths {
            sections.sized(list as u32, count * size as u64)?;
        }
        Ok(Self { curve: C::NAME, power, sections })
    }

    /// Reads the stored points with these indices, which the list must have.
    pub fn read<G: Group>(
        &self,
        file: &mut dyn CircuitFile,
        list: List,
        indices: Range<usize>,
    ) -> Result<Vec<u8>> {
        let start = self.sections.range(list as u32)?.start;
        let [from, to] =
            [indices.start, indices.end].map(|at| start + at as u64 * point_bytes::<G>() as u64);
        read_range(file, from..to)
    }

    /// Reads the bytes that follow the powers of tau in the file, as many as a point has.
    pub fn read_past_the_powers<G: Group>(&self, file: &mut dyn CircuitFile) -> Result<Vec<u8>> {
        let (end, length) =
            (self.sections.range(List::Powers as u32)?.end, point_bytes::<G>() as u64);
        if end + length > self.sections.end {
            return Err(self.sections.bad("has its sections in another order than snarkjs's"));
        }
        read_range(file, end..end + length)
    }

    /// Decodes one point that was [read](Self::read) from a list.
    pub fn point<G: Group>(&self, list: List, bytes: &[u8]) -> Result<Affine<G>> {
        read_point(bytes).ok_or_else(|| off_the_curve(&self.sections, list as u32))
    }
}
