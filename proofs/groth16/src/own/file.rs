//! The two key files, as `docs/format.md` gives them. Each has a head, which names its circuit and
//! holds the verifying key. A proving key goes on with its points.

use std::io::{BufReader, Read, SeekFrom, Write};

use ark_bls12_381::{Bls12_381, G1Affine, G2Affine};
use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_serialize::{CanonicalDeserialize, CanonicalSerialize};
use proofmill_circuit::bristol::Bristol;
use proofmill_core::{CircuitFile, Error, Params, Reader, Result};

use super::generator::Points;
use super::subject::Subject;
use crate::proof::compressed;
use crate::verifier::VerifyingKey;

pub(super) const PROVING: &[u8; 8] = b"\x89PMPROV\n";
pub(super) const VERIFYING: &[u8; 8] = b"\x89PMVKEY\n";
const VERSION: u32 = 1;
/// The magic, the version and the head's length.
const START_BYTES: usize = 16;
const G1_BYTES: u64 = 96;
const G2_BYTES: u64 = 192;

/// The size of a proving key's constraint system, and where its points start.
#[derive(Clone, Copy)]
pub(super) struct Body {
    pub(super) wires: usize,
    pub(super) rows: usize,
    start: u64,
}

pub(super) struct Head {
    pub(super) subject: Subject,
    pub(super) key: VerifyingKey<Bls12_381>,
    pub(super) body: Option<Body>,
}

pub(super) fn damaged(why: impl std::fmt::Display) -> Error {
    Error::invalid("circuit", format!("the key is damaged: {why}"))
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

/// `counts` are a proving key's wires and rows.
pub(super) fn head(
    subject: &Subject,
    key: &VerifyingKey<Bls12_381>,
    counts: Option<[usize; 2]>,
) -> Vec<u8> {
    let params: String =
        subject.params.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
    let text = &subject.texts[usize::from(counts.is_none())];
    let VerifyingKey { alpha, beta, gamma, delta, ic } = key;
    let points: Vec<_> = compressed((*alpha, *beta, *gamma, *delta))
        .into_iter()
        .chain(ic.iter().flat_map(compressed))
        .collect();
    let mut head =
        [subject.bare_name().as_bytes(), params.as_bytes(), text, &points].map(sized).concat();
    head.extend(counts.iter().flatten().flat_map(|&count| (count as u32).to_le_bytes()));
    let magic = if counts.is_some() { PROVING } else { VERIFYING };
    [&magic[..], &VERSION.to_le_bytes(), &sized(&head)].concat()
}

pub(super) fn write_points(points: &Points, out: &mut dyn Write) -> std::io::Result<()> {
    let mut out = std::io::BufWriter::new(out);
    points
        .first
        .iter()
        .try_for_each(|point| point.serialize_uncompressed(&mut out))
        .map_err(std::io::Error::other)?;
    points
        .second
        .iter()
        .try_for_each(|point| point.serialize_uncompressed(&mut out))
        .map_err(std::io::Error::other)?;
    out.flush()
}

fn read_bytes(file: &mut dyn CircuitFile, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(count as u64).read_to_end(&mut bytes).map_err(Error::unreadable_circuit)?;
    if bytes.len() < count { Err(damaged("it is truncated")) } else { Ok(bytes) }
}

impl Head {
    pub(super) fn read(file: &mut dyn CircuitFile) -> Result<Self> {
        let size = file
            .seek(SeekFrom::End(0))
            .and_then(|size| file.rewind().map(|()| size))
            .map_err(Error::unreadable_circuit)?;
        let start = read_bytes(file, START_BYTES)?;
        let [version, length] = [2, 3].map(|word| u32::from_le_bytes(start.as_chunks().0[word]));
        if version != VERSION {
            return Err(Error::invalid(
                "circuit",
                format!("the key has format version {version}; this release reads {VERSION}"),
            ));
        }
        let head = Self::parse(&read_bytes(file, length as usize)?, start.starts_with(PROVING))
            .map_err(damaged)?;
        let body = head.body.map_or(0, |body| {
            body.first_points(&head.key) * G1_BYTES + body.wires as u64 * G2_BYTES
        });
        let wanted = START_BYTES as u64 + u64::from(length) + body;
        if size != wanted {
            return Err(damaged(format!("it has {size} bytes, and should have {wanted}")));
        }
        Ok(head)
    }

    fn parse(bytes: &[u8], is_proving: bool) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        let name = String::from_utf8_lossy(reader.sized("the circuit's name")?);
        let lines = String::from_utf8_lossy(reader.sized("the parameters")?);
        let params: Params = lines
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        let subject = match reader.sized("the circuit")? {
            text if name == Bristol::NAME => Subject::of_text(text.into(), &params)?,
            _ => Subject::built_in(&name, &params)?,
        };

        let mut points = reader.sized("the verifying key")?;
        let off_the_curve =
            |_| Error::malformed("a point of the verifying key is not on the curve");
        let (alpha, beta, gamma, delta) =
            CanonicalDeserialize::deserialize_compressed_unchecked(&mut points)
                .map_err(off_the_curve)?;
        let ic = (0..=subject.public_wires()).map(|_| {
            G1Affine::deserialize_compressed_unchecked(&mut points).map_err(off_the_curve)
        });
        let key = VerifyingKey { alpha, beta, gamma, delta, ic: ic.collect::<Result<_>>()? };

        let mut counts = None;
        if is_proving {
            let [wires, rows] = [
                reader.u32("the count of wires")? as usize,
                reader.u32("the count of rows")? as usize,
            ];
            if wires < key.ic.len() || !rows.is_power_of_two() {
                return Err(Error::malformed(format!("no key has {wires} wires and {rows} rows")));
            }
            counts = Some([wires, rows]);
        }
        if head(&subject, &key, counts)[START_BYTES..] != *bytes {
            return Err(Error::malformed("its head is not in its one valid encoding"));
        }
        let body = counts.map(|[wires, rows]| Body {
            wires,
            rows,
            start: (START_BYTES + bytes.len()) as u64,
        });
        Ok(Self { subject, key, body })
    }
}

impl Body {
    fn first_points(&self, key: &VerifyingKey<Bls12_381>) -> u64 {
        2 + 3 * self.wires as u64 + self.rows as u64 - key.ic.len() as u64
    }

    /// Hands over each point of the first group with its index, and then each of the second.
    pub(super) fn read_points(
        &self,
        file: &mut dyn CircuitFile,
        key: &VerifyingKey<Bls12_381>,
        mut first: impl FnMut(usize, G1Affine),
        mut second: impl FnMut(G2Affine),
    ) -> Result<()> {
        file.seek(SeekFrom::Start(self.start)).map_err(Error::unreadable_circuit)?;
        let mut file = BufReader::with_capacity(1 << 20, file);
        for index in 0..self.first_points(key) as usize {
            first(index, point(&mut file, &mut [0; G1_BYTES as usize])?);
        }
        (0..self.wires)
            .try_for_each(|_| point(&mut file, &mut [0; G2_BYTES as usize]).map(&mut second))
    }
}

/// A bad one that is on the curve spoils only this key's own proofs, which fail their self-check.
fn point<P: SWCurveConfig>(file: &mut impl Read, bytes: &mut [u8]) -> Result<Affine<P>> {
    file.read_exact(bytes).map_err(Error::unreadable_circuit)?;
    let point =
        Affine::deserialize_uncompressed_unchecked(&*bytes).ok().filter(Affine::is_on_curve);
    point.ok_or_else(|| damaged("a point is not on the curve"))
}
