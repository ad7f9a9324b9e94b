//! The last section of a `.zkey`: the circuit's hash, and a record of each contribution.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use proofmill_circom::sections::{Sections, read_range};
use proofmill_circom::{Curve, zkey};
use proofmill_core::{CircuitFile, Code, Control, Error, Reader, Result};
use proofmill_msm::point_bytes;
use proofmill_snark::Curve as _;
use sha2::{Digest, Sha256};

use crate::points::{hashed, in_the_group, stored};

/// A BLAKE2b hash.
pub type Hash = [u8; 64];

/// The largest public ceremonies have a few thousand contributions, and a record has at most 1.1 kB.
const MAX_CONTRIBUTIONS: u32 = if cfg!(test) { 5 } else { 1 << 16 };
const MAX_SECTION_BYTES: u64 = 1280 * MAX_CONTRIBUTIONS as u64;
/// snarkjs keeps this many UTF-16 units of a name.
const MAX_NAME_UNITS: usize = 64;

// A record ends with optional fields, each after its tag.
const NAME: u8 = 1;
const EXPONENT: u8 = 2;
const BEACON_VALUE: u8 = 3;

/// What a key says of its own ceremony.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ceremony {
    /// The hash of the initial key.
    pub circuit_hash: Hash,
    /// The contributions, oldest first.
    pub contributions: Vec<Contribution>,
}

impl Ceremony {
    /// Whether anyone can work out delta, because no contribution had a secret of its own.
    pub fn lacks_a_secret(&self) -> bool {
        self.contributions.iter().all(|contribution| contribution.beacon.is_some())
    }
}

/// One contribution, as its maker can recognise it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contribution {
    /// The hash that the contributor was shown.
    pub hash: Hash,
    /// A label that no hash covers, so anyone could have changed it.
    pub name: Option<String>,
    /// `None` if the contribution had a secret of its own.
    pub beacon: Option<Beacon>,
}

/// A public value, such as a future block's hash, from which a contribution follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Beacon {
    /// The value, of 1 to 255 bytes.
    pub value: Vec<u8>,
    /// The value is hashed `2^exponent` times.
    pub exponent: u8,
}

impl Beacon {
    /// Checks a beacon against snarkjs's limits.
    pub fn new(value: Vec<u8>, exponent: u8) -> Result<Self> {
        let fault = match (value.len(), exponent) {
            (1..=255, 10..=63) => return Ok(Self { value, exponent }),
            (1..=255, _) => format!("a beacon's exponent must be from 10 to 63, not {exponent}"),
            (length, _) => format!("a beacon's value must have 1 to 255 bytes, not {length}"),
        };
        Err(Error::invalid("beacon", fault))
    }

    /// Hashes the value again and again with SHA-256.
    pub(crate) fn seed(&self, control: &Control) -> Result<[u8; 32]> {
        let mut seed: [u8; 32] = Sha256::digest(&self.value).into();
        for _ in 1..1u64 << self.exponent {
            control.proceed()?;
            seed = Sha256::digest(seed).into();
        }
        Ok(seed)
    }
}

/// A contribution that multiplied delta by a secret.
#[derive(Clone)]
pub(crate) struct Record<C: Curve> {
    /// Delta after the contribution.
    pub(crate) delta: C::G1Affine,
    /// A point that the contributor chose, and that point times the secret.
    pub(crate) pair: [C::G1Affine; 2],
    /// The secret times the point that follows from the `transcript`.
    pub(crate) response: C::G2Affine,
    /// The hash of the circuit's hash, of all earlier records, and of the `pair`.
    pub(crate) transcript: Hash,
    pub(crate) name: Vec<u8>,
    pub(crate) beacon: Option<Beacon>,
}

/// Cuts a name to the length that a record keeps.
pub(crate) fn short_name(name: &str) -> Vec<u8> {
    let mut units = 0;
    let fits = |c: &char| {
        units += c.len_utf16();
        units <= MAX_NAME_UNITS
    };
    name.chars().take_while(fits).collect::<String>().into()
}

impl<C: Curve> Record<C> {
    /// The bytes that later transcripts, and the contribution's own hash, cover.
    pub(crate) fn hashed(&self) -> Vec<u8> {
        [
            hashed(&[self.delta]),
            hashed(&self.pair),
            hashed(&[self.response]),
            self.transcript.into(),
        ]
        .concat()
    }

    fn encode(&self) -> Vec<u8> {
        let mut fields = Vec::new();
        if !self.name.is_empty() {
            fields.extend([NAME, self.name.len() as u8].iter().chain(&self.name));
        }
        if let Some(Beacon { value, exponent }) = &self.beacon {
            fields
                .extend([EXPONENT, *exponent, BEACON_VALUE, value.len() as u8].iter().chain(value));
        }
        let counts = [self.beacon.is_some().into(), fields.len() as u32].map(u32::to_le_bytes);
        let points = [stored(&[self.delta]), stored(&self.pair), stored(&[self.response])];
        [points.concat(), self.transcript.into(), counts.concat(), fields].concat()
    }

    fn decode(reader: &mut Reader, sections: &Sections) -> Result<Self> {
        let first = reader.bytes(3 * point_bytes::<C::First>() as u64, "points")?;
        let first = in_the_group::<C::First>(first, sections, zkey::CONTRIBUTIONS)?;
        let second = reader.bytes(point_bytes::<C::Second>() as u64, "a point")?;
        let response = in_the_group::<C::Second>(second, sections, zkey::CONTRIBUTIONS)?[0];
        let (transcript, kind) = (reader.array("a transcript")?, reader.u32("a kind")?);
        let (name, rest) = match reader.sized("the fields")? {
            [NAME, length, rest @ ..] => {
                rest.split_at_checked((*length).into()).ok_or_else(malformed)?
            }
            rest => (&[][..], rest),
        };
        let beacon = match (kind, rest) {
            (0, []) => None,
            (1, &[EXPONENT, exponent, BEACON_VALUE, length, ref value @ ..])
                if value.len() == usize::from(length) =>
            {
                Some(Beacon::new(value.into(), exponent).map_err(|_| malformed())?)
            }
            _ => return Err(malformed()),
        };
        Ok(Self {
            delta: first[0],
            pair: [first[1], first[2]],
            response,
            transcript,
            name: name.into(),
            beacon,
        })
    }
}

fn malformed() -> Error {
    Error::malformed("a record is malformed")
}

/// The whole section.
#[derive(Clone)]
pub(crate) struct Records<C: Curve> {
    pub(crate) circuit_hash: Hash,
    pub(crate) list: Vec<Record<C>>,
}

impl<C: Curve> Records<C> {
    pub(crate) fn read(file: &mut dyn CircuitFile, sections: &Sections) -> Result<Self> {
        let range = sections.range(zkey::CONTRIBUTIONS)?;
        let too_many = || {
            let error =
                sections.bad(format!("exceeds the limit of {MAX_CONTRIBUTIONS} contributions"));
            error.with_code(Code::LimitExceeded)
        };
        if range.end - range.start > MAX_SECTION_BYTES {
            return Err(too_many());
        }
        let bytes = read_range(file, range)?;
        let decode = || {
            let mut reader = Reader::new(&bytes);
            let (circuit_hash, count) = (reader.array("the hash")?, reader.u32("the count")?);
            let record = |at| match at {
                MAX_CONTRIBUTIONS => Err(too_many()),
                _ => Record::decode(&mut reader, sections),
            };
            let list = (0..count).map(record).collect::<Result<_>>()?;
            reader.finish("the records").map(|()| Self { circuit_hash, list })
        };
        decode().map_err(|error| match error.code {
            Code::MalformedProof => {
                sections.bad("is damaged: its list of contributions is malformed")
            }
            _ => error,
        })
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let start = [&self.circuit_hash[..], &(self.list.len() as u32).to_le_bytes()].concat();
        start.into_iter().chain(self.list.iter().flat_map(Record::encode)).collect()
    }

    pub(crate) fn summary(&self) -> Ceremony {
        let contribution = |record: &Record<C>| Contribution {
            hash: *blake2b_simd::blake2b(&record.hashed()).as_array(),
            name: (!record.name.is_empty()).then(|| String::from_utf8_lossy(&record.name).into()),
            beacon: record.beacon.clone(),
        };
        Ceremony {
            circuit_hash: self.circuit_hash,
            contributions: self.list.iter().map(contribution).collect(),
        }
    }
}

/// Whether a file is a `.zkey` that lists contributions, all of which are beacons. Anyone can forge such a key's proofs,
/// though its verifying key looks sound.
pub fn has_only_beacons(file: &mut dyn CircuitFile) -> bool {
    let mut read = || -> Result<Ceremony> {
        let sections = zkey::index(file)?;
        Ok(match zkey::curve(file, &sections)? {
            Bn254::NAME => Records::<Bn254>::read(file, &sections)?.summary(),
            _ => Records::<Bls12_381>::read(file, &sections)?.summary(),
        })
    };
    read().is_ok_and(|ceremony| !ceremony.contributions.is_empty() && ceremony.lacks_a_secret())
}
