//! Adding a contribution to a key.

use std::io::Write;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::Field;
use proofmill_circom::sections::{Sections, pieces, read_range};
use proofmill_circom::{Curve, Zkey, zkey};
use proofmill_core::{CircuitFile, Control, Result, entropy, parallel};
use proofmill_msm::{point_bytes, scale};
use proofmill_snark::{Curve as _, check_blinding, times};
use zeroize::Zeroizing;

use crate::points::{in_the_group, stored};
use crate::records::{Beacon, Ceremony, Record, Records, short_name};
use crate::writing::{KeyWriter, Sink};
use crate::{PIECE_POINTS, chain};

/// How many points a thread multiplies at a time.
const POINTS_PER_TASK: usize = 2048;

/// Where a contribution's secret comes from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// The operating system's entropy, together with these bytes.
    Random(&'a [u8]),
    /// The beacon alone.
    Beacon(&'a Beacon),
}

impl Source<'_> {
    fn seed(self, control: &Control) -> Result<Zeroizing<[u8; 32]>> {
        Ok(Zeroizing::new(match self {
            Self::Random(text) => {
                let mut hasher = Zeroizing::new(blake3::Hasher::new_keyed(&*entropy()?));
                hasher.update(text).finalize().into()
            }
            Self::Beacon(beacon) => beacon.seed(control)?,
        }))
    }
}

/// Writes the key with one more contribution, and returns the new key's ceremony. The earlier contributions are
/// not checked. The secret is wiped from the heap.
pub fn contribute(
    old: &mut dyn CircuitFile,
    new: &mut dyn Write,
    name: &str,
    source: Source,
    control: &Control,
) -> Result<Ceremony> {
    let sections = zkey::index(old)?;
    match zkey::curve(old, &sections)? {
        Bn254::NAME => contribute_on::<Bn254>(old, sections, new, name, source, control),
        _ => contribute_on::<Bls12_381>(old, sections, new, name, source, control),
    }
}

fn contribute_on<C: Curve>(
    old: &mut dyn CircuitFile,
    sections: Sections,
    new: &mut dyn Write,
    name: &str,
    source: Source,
    control: &Control,
) -> Result<Ceremony> {
    let (Zkey { shape, delta, sections, .. }, key) = Zkey::<C>::open(old, sections)?;
    check_blinding::<C>(delta, key.delta)?;
    let mut records = Records::<C>::read(old, &sections)?;
    let mut header =
        read_range(old, sections.sized(zkey::HEADER, zkey::header_bytes::<C>() as u64)?)?;

    let (secret, pair) = chain::draw::<C>(&*source.seed(control)?);
    let inverse = Zeroizing::new(C::ScalarField::ONE / *secret);
    let record = Record {
        name: short_name(name),
        beacon: if let Source::Beacon(beacon) = source { Some(beacon.clone()) } else { None },
        ..chain::next_record(&records, delta, &*secret, pair)
    };
    let deltas =
        [stored(&[record.delta]), stored::<C::Second>(&[times(key.delta.into(), &*secret).into()])]
            .concat();
    header.truncate(header.len() - deltas.len());
    records.list.push(record);

    control.begin((shape.wires - shape.public_wires + shape.rows) as u64);
    let (mut writer, size) = (KeyWriter::new(new)?, point_bytes::<C::First>());
    writer.section(zkey::PROTOCOL, &1u32.to_le_bytes())?;
    writer.section(zkey::HEADER, &[header, deltas].concat())?;
    for id in zkey::IC..=zkey::H {
        let range = sections.range(id)?;
        writer.begin(id, range.end - range.start)?;
        for piece in pieces(range, size * PIECE_POINTS.max(2 * POINTS_PER_TASK * control.threads()))
        {
            let mut bytes = control.proceed().and_then(|()| read_range(old, piece))?;
            if id == zkey::L || id == zkey::H {
                parallel::try_for_each(
                    control.threads(),
                    bytes.chunks_mut(size * POINTS_PER_TASK),
                    |bytes| {
                        let mut points = in_the_group::<C::First>(bytes, &sections, id)?;
                        scale(&mut points, &*inverse);
                        bytes.copy_from_slice(&stored(&points));
                        control.advance(points.len() as u64);
                        control.proceed()
                    },
                )?;
            }
            writer.take(&bytes)?;
        }
    }
    writer.section(zkey::CONTRIBUTIONS, &records.encode()).map(|()| records.summary())
}
