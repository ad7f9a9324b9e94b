//! Circuits from circom, with keys from snarkjs.

mod flaw;
mod keys;
mod prepared;

use std::sync::Arc;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use proofmill_circom::{AnyCircuit, WasmLimits, proof_json};
use proofmill_core::{CircuitFile, Params, ProofFile, Result};
use proofmill_snark::{Curve as _, Proof};
use proofmill_system::{Exported, Format, KeyedCircuit, SnarkjsFiles};

pub(crate) use self::flaw::NO_CONTRIBUTION;
use self::keys::CircomKeys;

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

pub(crate) fn export(
    format: Format,
    ProofFile { statement, body, .. }: &ProofFile,
) -> Result<Exported> {
    let proof = match (format, body.len()) {
        (Format::Calldata, _) => {
            let calldata = proof_json::calldata(&Proof::decode(body)?, &statement.public);
            return calldata.map(Exported::Calldata);
        }
        (Format::Snarkjs, Bls12_381::PROOF_BYTES) => {
            proof_json::write_proof::<Bls12_381>(&Proof::decode(body)?)
        }
        (Format::Snarkjs, _) => proof_json::write_proof::<Bn254>(&Proof::decode(body)?),
    };
    let public = proof_json::write_public(&statement.public);
    Ok(Exported::Snarkjs(SnarkjsFiles { proof: proof.into(), public: Some(public.into()) }))
}
