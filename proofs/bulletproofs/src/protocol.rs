//! What both kinds of proof share: cancellation, the transcript and the level.

use merlin::Transcript;
use proofmill_core::{Code, Error, Result};
use proofmill_system::{Estimate, Level};

pub(crate) const SYSTEM: &str = "bulletproofs";
/// Pollard's rho takes 2^125.8 steps in a group of order 2^252.
const SECURITY_BITS: u32 = 125;

/// The size of a point or a scalar in a proof.
pub(crate) const ITEM_BYTES: usize = 32;

/// A check that fails once the work has been cancelled.
pub(crate) type Proceed<'a> = &'a dyn Fn() -> Result<()>;

/// The check for work that is never cancelled.
pub(crate) const NEVER: Proceed = &|| Ok(());

/// Starts the transcript with the header, because the library binds neither the constraints nor the
/// statement.
pub(crate) fn transcript(header: &[u8]) -> Transcript {
    let mut transcript = Transcript::new(b"proofmill v1 bulletproofs");
    transcript.append_message(b"header", header);
    transcript
}

/// The size of the inner product argument for vectors of this length.
pub(crate) fn inner_product_bytes(length: usize) -> usize {
    (2 * length.ilog2() as usize + 2) * ITEM_BYTES
}

pub(crate) fn estimate(
    security_bits: Option<u32>,
    body_bytes: usize,
    length: usize,
) -> Result<Estimate> {
    // The largest `mimc` proof, with its generators and its self-check, takes about a third of this.
    const BYTES_PER_ENTRY: usize = 6 << 10;
    Ok(Estimate {
        encoded_options: Vec::new(),
        level: Level::new(SECURITY_BITS).at_least(security_bits, SYSTEM)?,
        body_bytes: body_bytes as u64,
        memory_bytes: (length * BYTES_PER_ENTRY) as u64,
    })
}

pub(crate) fn level(body: &[u8], wanted: usize) -> Result<Level> {
    if body.len() != wanted {
        let message =
            format!("the proof's body has {} bytes; its statement needs {wanted}", body.len());
        return Err(Error::malformed(message));
    }
    Ok(Level::new(SECURITY_BITS))
}

pub(crate) fn unreadable<E>(_: E) -> Error {
    Error::malformed("the proof's body is not in its one valid encoding")
}

pub(crate) fn false_proof<E>(_: E) -> Error {
    Error::new(Code::FalseProof, "the proof's equation does not hold")
}

pub(crate) fn failed(why: impl std::fmt::Display) -> Error {
    Error::new(Code::Internal, format!("the prover failed: {why}"))
}
