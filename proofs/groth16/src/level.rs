//! A proof's level, and the checks of its form that need no key.

use proofmill_circom::Curve;
use proofmill_core::{Error, ProofFile, Result};
use proofmill_system::{Estimate, Level};

use crate::{SYSTEM, circom};

/// The level of every proof under a key on the curve `C`.
pub(crate) fn of_key<C: Curve>(is_forgeable: bool) -> Level {
    let security_bits = if is_forgeable { 0 } else { C::SECURITY_BITS };
    Level { trusted_setup: true, ..Level::new(security_bits) }
}

/// Checks a proof's form, and returns the level that its statement implies.
pub(crate) fn of_proof<C: Curve>(ProofFile { statement, body, .. }: &ProofFile) -> Result<Level> {
    if body.len() != C::PROOF_BYTES {
        let (found, wanted, curve) = (body.len(), C::PROOF_BYTES, C::NAME);
        return Err(Error::malformed(format!(
            "the proof's body has {found} bytes; on {curve} it has {wanted}"
        )));
    }
    if !statement.context.is_empty() && statement.circuit == circom::CIRCUIT {
        return Err(Error::malformed(
            "the proof has a context, which a circom circuit cannot bind",
        ));
    }
    Ok(of_key::<C>(circom::lacks_a_contribution(&statement.params)))
}

pub(crate) fn estimate<C: Curve>(
    is_forgeable: bool,
    security_bits: Option<u32>,
    memory_bytes: u64,
) -> Result<Estimate> {
    Ok(Estimate {
        encoded_options: Vec::new(),
        level: of_key::<C>(is_forgeable).at_least(security_bits, SYSTEM)?,
        body_bytes: C::PROOF_BYTES as u64,
        memory_bytes,
    })
}
