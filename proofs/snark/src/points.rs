//! A proving key's points in a file: uncompressed, those of the first group and then the second's.

use std::io::{self, BufReader, BufWriter, Read, Write};

use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_serialize::{CanonicalDeserialize, CanonicalSerialize};
use proofmill_core::{Error, Reader, Result};
use proofmill_msm::Bases;

use crate::{Curve, Domain, ProvingKey, VerifyingKey, check_blinding, damaged};

/// The place of delta among the first group's points.
const DELTA: usize = 1;

/// The size of a constraint system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// All of its wires.
    pub wires: usize,
    /// The constant wire and the public ones, which come first.
    pub public_wires: usize,
    /// Its constraints, rounded up to a power of two.
    pub rows: usize,
}

/// What a proving key has beyond its verifying key.
pub struct Points<C: Curve> {
    /// Beta and delta; then A, B, L and H.
    pub(crate) first: Vec<C::G1Affine>,
    /// B.
    pub(crate) second: Vec<C::G2Affine>,
}

impl<C: Curve> Points<C> {
    /// Writes [`Shape::file_bytes`] bytes.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let first = self.first.iter().try_for_each(|point| point.serialize_uncompressed(&mut out));
        first
            .and_then(|()| {
                self.second.iter().try_for_each(|point| point.serialize_uncompressed(&mut out))
            })
            .map_err(io::Error::other)?;
        out.flush()
    }
}

impl Shape {
    /// The counts of wires and rows.
    pub fn encode(&self) -> Vec<u8> {
        [self.wires, self.rows].map(|count| (count as u32).to_le_bytes()).concat()
    }

    /// Reads them, and refuses any that no key on this curve has.
    pub fn decode<C: Curve>(reader: &mut Reader, public_wires: usize) -> Result<Self> {
        let wires = reader.u32("the count of wires")? as usize;
        let rows = reader.u32("the count of rows")? as usize;
        if wires < public_wires
            || !rows.is_power_of_two()
            || rows > Domain::<C::ScalarField>::MAX_ROWS
        {
            return Err(Error::malformed(format!("no key has {wires} wires and {rows} rows")));
        }
        Ok(Self { wires, public_wires, rows })
    }

    fn first_points(&self) -> usize {
        2 + 3 * self.wires + self.rows - self.public_wires
    }

    /// The size of its points in a file.
    pub fn file_bytes<C: Curve>(&self) -> u64 {
        self.first_points() as u64 * point_bytes::<C::First>() as u64
            + self.wires as u64 * point_bytes::<C::Second>() as u64
    }

    /// The most that its [`ProvingKey`] takes, without tables.
    pub fn memory_bytes<C: Curve>(&self) -> usize {
        (3 * self.wires + self.rows) * Bases::<C::First>::POINT_BYTES
            + self.wires * Bases::<C::Second>::POINT_BYTES
            + self.rows * size_of::<C::ScalarField>()
    }

    /// Reads all that [`load`](Self::load) does, and keeps none of it.
    pub fn check<C: Curve>(&self, file: &mut dyn Read, key: &VerifyingKey<C>) -> Result<()> {
        self.read(file, key, |_, _| (), drop)
    }

    /// Reads the points, which the caller has seen that the file is long enough for.
    pub fn load<C: Curve>(
        &self,
        file: &mut dyn Read,
        key: &VerifyingKey<C>,
    ) -> Result<ProvingKey<C>> {
        let Self { wires, public_wires, rows } = *self;
        let (mut fixed, mut second) = (Vec::new(), Bases::with_capacity(wires));
        let mut first = [wires, wires, wires + rows].map(Bases::with_capacity);
        let take = |index: usize, point| match index.checked_sub(2) {
            None => fixed.push(point),
            Some(index) => first[(index / wires).min(2)].push(point),
        };
        self.read(file, key, take, |point| second.push(point))?;
        let [a, b, c] = first;
        Ok(ProvingKey {
            alpha: key.alpha,
            beta: (fixed[0], key.beta),
            delta: (fixed[DELTA], key.delta),
            public_wires,
            domain: Domain::new(rows),
            a,
            b: (b, second),
            c,
        })
    }

    /// Hands over each point of the first group with its index, and then each of the second.
    fn read<C: Curve>(
        &self,
        file: &mut dyn Read,
        key: &VerifyingKey<C>,
        mut first: impl FnMut(usize, C::G1Affine),
        mut second: impl FnMut(C::G2Affine),
    ) -> Result<()> {
        let mut file = BufReader::with_capacity(1 << 20, file.take(self.file_bytes::<C>()));
        let mut bytes = vec![0; point_bytes::<C::First>()];
        for index in 0..self.first_points() {
            let point = point(&mut file, &mut bytes)?;
            if index == DELTA {
                check_blinding::<C>(point, key.delta)?;
            }
            first(index, point);
        }
        bytes.resize(point_bytes::<C::Second>(), 0);
        (0..self.wires).try_for_each(|_| point(&mut file, &mut bytes).map(&mut second))
    }
}

fn point_bytes<P: SWCurveConfig>() -> usize {
    P::GENERATOR.uncompressed_size()
}

/// A bad one that is on the curve spoils only this key's own proofs, which fail their self-check.
fn point<P: SWCurveConfig>(file: &mut impl Read, bytes: &mut [u8]) -> Result<Affine<P>> {
    file.read_exact(bytes).map_err(Error::unreadable_circuit)?;
    let point =
        Affine::deserialize_uncompressed_unchecked(&*bytes).ok().filter(Affine::is_on_curve);
    point.ok_or_else(|| damaged("a point is not on the curve"))
}
