//! Checks that a key came from a circuit, the powers of tau, and the contributions that the key lists.

use std::io::SeekFrom;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use proofmill_circom::sections::{Sections, read_range};
use proofmill_circom::{Curve, Zkey, zkey};
use proofmill_core::{CircuitFile, Control, Error, Result, parallel};
use proofmill_msm::point_bytes;
use proofmill_snark::{Curve as _, Shape, check_blinding};

use crate::initial::Inputs;
use crate::points::in_the_group;
use crate::ratio::RatioCheck;
use crate::records::{Ceremony, Records};
use crate::writing::Sink;
use crate::{chain, false_key};

const POINTS_PER_TASK: usize = 1024;

/// Verifies a key, and returns its ceremony. The powers of tau are trusted. The key's beacons may take `2^max_exponent`
/// hashes in all.
pub fn verify(
    r1cs: &mut dyn CircuitFile,
    ptau: &mut dyn CircuitFile,
    key: &mut dyn CircuitFile,
    max_exponent: u8,
    control: &Control,
) -> Result<Ceremony> {
    let (inputs, sections) = (&mut Inputs::open(r1cs, ptau)?, zkey::index(key)?);
    match (zkey::curve(key, &sections)?, inputs.powers.index.curve) {
        (found, wanted) if found != wanted => {
            Err(false_key(format!("the key is on {found}, and the circuit is on {wanted}")))
        }
        (Bn254::NAME, _) => verify_on::<Bn254>(inputs, key, sections, max_exponent, control),
        _ => verify_on::<Bls12_381>(inputs, key, sections, max_exponent, control),
    }
}

fn verify_on<C: Curve>(
    inputs: &mut Inputs,
    file: &mut dyn CircuitFile,
    sections: Sections,
    max_exponent: u8,
    control: &Control,
) -> Result<Ceremony> {
    let (Zkey { shape, delta, sections, .. }, key) = Zkey::<C>::open(file, sections)?;
    let size = file.seek(SeekFrom::End(0)).map_err(Error::unreadable_circuit)?;
    if !sections.ids().eq(zkey::PROTOCOL..=zkey::CONTRIBUTIONS) || sections.end != size {
        return Err(false_key("the key must have sections 1 to 10, and nothing else"));
    }
    if shape != inputs.shape {
        let describe = |Shape { wires, public_wires, rows }| {
            format!("{wires} wires, {} public values and {rows} rows", public_wires - 1)
        };
        let (found, wanted) = (describe(shape), describe(inputs.shape));
        return Err(false_key(format!(
            "the key is for another circuit: it has {found}, and the circuit has {wanted}"
        )));
    }

    let records = Records::<C>::read(file, &sections)?;
    if chain::check(&records, max_exponent, control)? != delta {
        return Err(false_key("the key's delta is not the one that its contributions give"));
    }
    check_blinding::<C>(delta, key.delta)?;

    let (l, h) = (RatioCheck::<C>::new(None)?, RatioCheck::new(Some(shape.rows))?);
    let mut comparer = Comparer { file, sections: &sections, id: 0, position: 0, l, h, control };
    let circuit_hash = inputs.derive::<C>(&mut comparer, control)?;
    for (id, check) in [(zkey::L, comparer.l), (zkey::H, comparer.h)] {
        check.holds(key.delta).then_some(()).ok_or_else(|| mismatch(id))?;
    }
    if circuit_hash != records.circuit_hash {
        return Err(false_key(
            "the key's circuit hash is not that of this circuit and these powers of tau; if the ceremony began with a \
             .ptau of another size, give that file",
        ));
    }
    Ok(records.summary())
}

fn mismatch(id: u32) -> Error {
    false_key(match id {
        zkey::HEADER => {
            "the key's header (section 2) does not follow from these powers of tau".into()
        }
        zkey::TERMS => "the key is for another circuit: its constraints (section 4) differ".into(),
        _ => format!(
            "section {id} of the key does not follow from the circuit, the powers of tau and the contributions"
        ),
    })
}

/// Compares the initial key, as it is derived, with the key in a file.
struct Comparer<'a, C: Curve> {
    file: &'a mut dyn CircuitFile,
    sections: &'a Sections,
    /// The current section, and how far into the file it has been compared.
    id: u32,
    position: u64,
    l: RatioCheck<C>,
    h: RatioCheck<C>,
    control: &'a Control,
}

impl<C: Curve> Sink for Comparer<'_, C> {
    fn begin(&mut self, id: u32, length: u64) -> Result<()> {
        (self.id, self.position) =
            (id, self.sections.sized(id, length).map_err(|_| mismatch(id))?.start);
        Ok(())
    }

    fn take(&mut self, initial: &[u8]) -> Result<()> {
        let (id, end) = (self.id, self.position + initial.len() as u64);
        let found = read_range(self.file, std::mem::replace(&mut self.position, end)..end)?;
        let compared = match id {
            zkey::L | zkey::H => {
                let (sections, threads) = (self.sections, self.control.threads());
                let tasks = found.chunks(POINTS_PER_TASK * point_bytes::<C::First>());
                parallel::try_for_each(threads, tasks, |points| {
                    in_the_group::<C::First>(points, sections, id).map(drop)
                })?;
                let check = if id == zkey::L { &mut self.l } else { &mut self.h };
                return check.take([found, initial.into()], threads);
            }
            // The header ends with delta, which the chain of contributions has checked.
            zkey::HEADER => initial.len() - point_bytes::<C::First>() - point_bytes::<C::Second>(),
            _ => initial.len(),
        };
        (found[..compared] == initial[..compared]).then_some(()).ok_or_else(|| mismatch(id))
    }
}
