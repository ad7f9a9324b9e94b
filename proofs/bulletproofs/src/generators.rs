//! The generators, which are hashed to the group once in a process. They take 100 MB at most.
//!
//! Hashing the longest run takes seconds, so it is done in pieces, and outside any lock: a caller
//! that waited for another could not be cancelled. Callers that start together each do the work.

use std::sync::OnceLock;

use bulletproofs::BulletproofGens;
use curve25519_dalek_ng::ristretto::RistrettoPoint;
use proofmill_core::Result;
use sha3::Shake256;
use sha3::digest::{ExtendableOutput, Update, XofReader};

use crate::protocol::Proceed;

/// The generators of each kind that are hashed between two checks for cancellation.
pub(crate) const PIECE: usize = 2048;
/// A run's length is a power of two, up to 2^16.
const LENGTHS: usize = 17;

fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// The library's generators for `parties` runs of `each` bits or multipliers. Both are powers of
/// two, and there are at most 64 parties.
pub(crate) fn generators(
    each: usize,
    parties: usize,
    proceed: Proceed,
) -> Result<&'static BulletproofGens> {
    static ALL: [[OnceLock<BulletproofGens>; 7]; LENGTHS] =
        [const { [const { OnceLock::new() }; 7] }; LENGTHS];
    cached(&ALL[each.ilog2() as usize][parties.ilog2() as usize], || {
        let mut generators = BulletproofGens::new(0, parties);
        while generators.gens_capacity < each {
            proceed()?;
            generators.increase_capacity(each.min(generators.gens_capacity + PIECE / parties));
        }
        Ok(generators)
    })
}

/// The vectors G and H of the library's first party. The library keeps its own copies private.
pub(crate) struct Points {
    pub(crate) g: Vec<RistrettoPoint>,
    pub(crate) h: Vec<RistrettoPoint>,
}

/// The points for `length` multipliers, which is a power of two.
pub(crate) fn points(length: usize, proceed: Proceed) -> Result<&'static Points> {
    static ALL: [OnceLock<Points>; LENGTHS] = [const { OnceLock::new() }; LENGTHS];
    cached(&ALL[length.ilog2() as usize], || {
        Ok(Points { g: hash_run(b'G', length, proceed)?, h: hash_run(b'H', length, proceed)? })
    })
}

fn hash_run(letter: u8, length: usize, proceed: Proceed) -> Result<Vec<RistrettoPoint>> {
    let party = 0u32.to_le_bytes();
    let mut stream =
        Shake256::default().chain(b"GeneratorsChain").chain([letter]).chain(party).finalize_xof();
    let (mut run, mut bytes) = (Vec::with_capacity(length), [0; 64]);
    for index in 0..length {
        if index % PIECE == 0 {
            proceed()?;
        }
        stream.read(&mut bytes);
        run.push(RistrettoPoint::from_uniform_bytes(&bytes));
    }
    Ok(run)
}
