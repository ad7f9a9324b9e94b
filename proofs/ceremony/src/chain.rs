//! The chain of contributions. Each record proves that its maker knew the number by which delta changed, and is bound
//! to the circuit and to all records before it.

use ark_ec::AffineRepr;
use proofmill_circom::Curve;
use proofmill_core::{Code, Control, Error, Result, parallel};
use proofmill_snark::times;
use zeroize::Zeroizing;

use crate::false_key;
use crate::points::{hashed, have_one_ratio};
use crate::records::{Beacon, Hash, Record, Records};
use crate::seeded::Draws;

/// Hashes the circuit's hash, and then each record in turn.
struct Transcript(blake2b_simd::State);

impl Transcript {
    fn new(circuit_hash: &Hash) -> Self {
        Self(blake2b_simd::State::new().update(circuit_hash).clone())
    }

    fn add<C: Curve>(&mut self, record: &Record<C>) {
        self.0.update(&record.hashed());
    }

    /// The transcript of a next record with this pair.
    fn with<C: Curve>(&self, pair: &[C::G1Affine; 2]) -> Hash {
        *self.0.clone().update(&hashed(pair)).finalize().as_array()
    }
}

/// The point that a record's response must be a multiple of.
fn challenge<C: Curve>(transcript: &Hash) -> C::G2Affine {
    Draws::new(transcript).point()
}

/// Draws a contribution's secret and its pair.
pub(crate) fn draw<C: Curve>(seed: &[u8; 32]) -> (Zeroizing<C::ScalarField>, [C::G1Affine; 2]) {
    let mut draws = Draws::new(seed);
    let secret: Zeroizing<C::ScalarField> = Zeroizing::new(draws.element());
    let base = draws.point::<C::First>();
    let multiple = times(base.into(), &*secret).into();
    (secret, [base, multiple])
}

/// Makes the record that follows `records`, with no name and no beacon. `delta` is the key's, before the contribution.
pub(crate) fn next_record<C: Curve>(
    records: &Records<C>,
    delta: C::G1Affine,
    secret: &C::ScalarField,
    pair: [C::G1Affine; 2],
) -> Record<C> {
    let mut transcript = Transcript::new(&records.circuit_hash);
    records.list.iter().for_each(|record| transcript.add(record));
    let transcript = transcript.with::<C>(&pair);
    Record {
        delta: times(delta.into(), secret).into(),
        pair,
        response: times(challenge::<C>(&transcript).into(), secret).into(),
        transcript,
        name: Vec::new(),
        beacon: None,
    }
}

/// Checks every record, and returns the delta that they lead to. All beacons together may take `2^max_exponent` hashes.
pub(crate) fn check<C: Curve>(
    records: &Records<C>,
    max_exponent: u8,
    control: &Control,
) -> Result<C::G1Affine> {
    let beacons = records.list.iter().flat_map(|record| &record.beacon);
    let hashes: u128 = beacons.map(|Beacon { exponent, .. }| 1 << exponent).sum();
    let needed = hashes.next_power_of_two().ilog2();
    if needed > max_exponent.into() {
        let message = format!(
            "the key's beacons take up to 2^{needed} hashes to check, and the limit is 2^{max_exponent} (--max-beacon-exponent)"
        );
        return Err(Error::new(Code::LimitExceeded, message).in_field("circuit"));
    }

    let (mut transcript, mut delta) =
        (Transcript::new(&records.circuit_hash), C::G1Affine::generator());
    let mut links = Vec::new();
    for record in &records.list {
        links.push((record, transcript.with::<C>(&record.pair), delta));
        transcript.add(record);
        delta = record.delta;
    }
    let faults =
        parallel::try_map(control.threads(), links.into_iter(), |(record, transcript, before)| {
            control.proceed().and_then(|()| fault_of(record, &transcript, before, control))
        })?;
    match faults.into_iter().zip(1..).find_map(|(fault, number)| Some((fault?, number))) {
        Some((fault, number)) => Err(false_key(format!("contribution {number} {fault}"))),
        None => Ok(delta),
    }
}

/// Checks a record against the transcript that it should have, and the delta before it.
fn fault_of<C: Curve>(
    record: &Record<C>,
    transcript: &Hash,
    before: C::G1Affine,
    control: &Control,
) -> Result<Option<&'static str>> {
    let answer = [challenge::<C>(transcript), record.response];
    let seed = record.beacon.as_ref().map(|beacon| beacon.seed(control)).transpose()?;
    Ok(if record.transcript != *transcript {
        Some("does not follow from the circuit and the contributions before it")
    } else if record.pair[1].is_zero() {
        Some("has a point at infinity")
    } else if !have_one_ratio::<C>(record.pair, answer) {
        Some("does not show knowledge of its secret")
    } else if !have_one_ratio::<C>([before, record.delta], answer) {
        Some("does not multiply delta by its secret")
    } else if seed.is_some_and(|seed| draw::<C>(&seed).1 != record.pair) {
        Some("does not follow from its beacon")
    } else {
        None
    })
}
