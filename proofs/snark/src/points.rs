//! Reads and writes a proving key's points. The file holds them uncompressed: the G1 points, then
//! the G2 points.

use std::io::{self, BufReader, BufWriter, Read, Write};

use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_serialize::{CanonicalDeserialize, CanonicalSerialize};
use proofmill_core::{Error, Reader, Result};
use proofmill_msm::{Group, PointList, write_point};

use crate::{Curve, ProvingKey, VerifyingKey, check_blinding, damaged, max_rows};

/// The index of delta among the G1 points.
const DELTA: usize = 1;

/// The size of a constraint system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The total number of wires.
    pub wires: usize,
    /// The number of public wires, including the constant wire. These wires come first.
    pub public_wires: usize,
    /// The number of constraints, rounded up to a power of two.
    pub rows: usize,
}

/// The points of a proving key that are not in its verifying key.
pub struct Points<C: Curve> {
    /// The G1 points: beta and delta, then the lists A, B, L and H.
    pub(crate) first: Vec<C::G1Affine>,
    /// The G2 points: the list B.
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
    /// Encodes the numbers of wires and rows.
    pub fn encode(&self) -> Vec<u8> {
        [self.wires, self.rows].map(|count| (count as u32).to_le_bytes()).concat()
    }

    /// Reads what [`encode`](Self::encode) wrote, and refuses numbers that are impossible for a key
    /// on this curve.
    pub fn decode<C: Curve>(reader: &mut Reader, public_wires: usize) -> Result<Self> {
        let wires = reader.u32("the count of wires")? as usize;
        let rows = reader.u32("the count of rows")? as usize;
        if wires < public_wires || !rows.is_power_of_two() || rows > max_rows::<C::ScalarField>() {
            return Err(Error::malformed(format!("no key has {wires} wires and {rows} rows")));
        }
        Ok(Self { wires, public_wires, rows })
    }

    fn first_points(&self) -> usize {
        2 + 3 * self.wires + self.rows - self.public_wires
    }

    /// The size of the points in a proving key file.
    pub fn file_bytes<C: Curve>(&self) -> u64 {
        self.first_points() as u64 * point_bytes::<C::First>() as u64
            + self.wires as u64 * point_bytes::<C::Second>() as u64
    }

    /// The maximum memory that a [`ProvingKey`] of this shape takes, not counting MSM tables.
    pub fn memory_bytes<C: Curve>(&self) -> usize {
        (2 * self.wires + self.rows) * proofmill_msm::point_bytes::<C::First>()
            + self.wires * proofmill_msm::point_bytes::<C::Second>()
    }

    /// Reads and checks the points as [`load`](Self::load) does, without keeping them.
    pub fn check<C: Curve>(&self, file: &mut dyn Read, key: &VerifyingKey<C>) -> Result<()> {
        self.read(file, key, |_, _| (), drop)
    }

    /// Reads the points into a proving key. The caller must already have checked that the file is
    /// long enough.
    pub fn load<C: Curve>(
        &self,
        file: &mut dyn Read,
        key: &VerifyingKey<C>,
    ) -> Result<ProvingKey<C>> {
        let Self { wires, public_wires, rows } = *self;
        let secret_wires = wires - public_wires;
        let mut first = [wires, secret_wires, rows].map(room_for::<C::First>);
        let mut second = room_for::<C::Second>(wires);
        // The prover needs neither beta and delta nor the list B in G1.
        let (b_start, l_start) = (2 + wires, 2 + 2 * wires);
        let take = |index: usize, point| match index {
            _ if index >= l_start + secret_wires => write_point(&point, &mut first[2]),
            _ if index >= l_start => write_point(&point, &mut first[1]),
            _ if (2..b_start).contains(&index) => write_point(&point, &mut first[0]),
            _ => {}
        };
        self.read(file, key, take, |point| write_point(&point, &mut second))?;
        let [a, l, h] = first;
        Ok(ProvingKey::new(
            key,
            rows,
            [list(a, 0)?, list(l, public_wires)?, list(h, 0)?],
            list(second, 0)?,
        ))
    }

    /// Calls `first` with each G1 point and its index, and then `second` with each G2 point.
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

fn room_for<G: Group>(points: usize) -> Vec<u8> {
    Vec::with_capacity(points * proofmill_msm::point_bytes::<G>())
}

fn list<G: Group>(points: Vec<u8>, first_wire: usize) -> Result<PointList<G>> {
    PointList::new(points.into(), first_wire, 1).ok_or_else(off_the_curve)
}

fn off_the_curve() -> Error {
    damaged("a point is not on the curve")
}

fn point_bytes<P: SWCurveConfig>() -> usize {
    P::GENERATOR.uncompressed_size()
}

/// Reads a point and checks only that it is on the curve. A wrong point that is on the curve spoils
/// only this key's own proofs, which then fail their self-check.
fn point<P: SWCurveConfig>(file: &mut impl Read, bytes: &mut [u8]) -> Result<Affine<P>> {
    file.read_exact(bytes).map_err(Error::unreadable_circuit)?;
    let point =
        Affine::deserialize_uncompressed_unchecked(&*bytes).ok().filter(Affine::is_on_curve);
    point.ok_or_else(off_the_curve)
}
