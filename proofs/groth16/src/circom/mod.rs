//! Circuits from circom, with keys from snarkjs.

mod flaw;
mod keys;
mod prepared;

use std::sync::Arc;

use proofmill_circom::{AnyCircuit, WasmLimits};
use proofmill_core::{CircuitFile, Params, Result};
use proofmill_system::KeyedCircuit;

pub(crate) use self::flaw::{NO_CONTRIBUTION, flaw_of};
use self::keys::CircomKeys;
#[cfg(feature = "gpu")]
pub(crate) use self::prepared::PreparedCircom;

/// The name of every circom circuit in statements. Verifier hashes tell the circuits apart.
pub(crate) const CIRCUIT: &str = "circom";
/// The only parameter. A statement has it if nobody contributed to the key's setup.
const NO_CONTRIBUTION_PARAM: (&str, &str) = ("contribution", "none");

pub(crate) fn read(
    file: &mut dyn CircuitFile,
    limits: WasmLimits,
) -> Result<Arc<dyn KeyedCircuit>> {
    Ok(match proofmill_circom::read(file, limits)? {
        AnyCircuit::Bn254(circuit) => Arc::new(CircomKeys::new(*circuit)?),
        AnyCircuit::Bls12_381(circuit) => Arc::new(CircomKeys::new(*circuit)?),
    })
}

/// Whether a statement's parameters say that nobody contributed to its key's setup.
pub(crate) fn lacks_a_contribution(params: &Params) -> bool {
    params.contains_key(NO_CONTRIBUTION_PARAM.0)
}
