//! Proofs and keys in other tools' formats, for both kinds of circuit.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use proofmill_circom::{Curve, key_json, proof_json};
use proofmill_core::{Error, Params, ProofFile, Result, Statement};
use proofmill_snark::{Curve as _, Proof, Verifier};
use proofmill_system::{Exported, Format, KeyFormat, SnarkjsFiles, SystemCircuit};

use crate::{SYSTEM, circom, contract};

/// Writes a proof's body with the numbers that its verifier takes.
pub(crate) fn proof(format: Format, body: &[u8], inputs: &[String]) -> Result<Exported> {
    let proof = match (format, body.len()) {
        (Format::Calldata, _) => {
            return proof_json::calldata::<Bn254>(&Proof::decode(body)?, inputs)
                .map(Exported::Calldata);
        }
        (Format::Snarkjs, Bls12_381::PROOF_BYTES) => {
            proof_json::write_proof::<Bls12_381>(&Proof::decode(body)?)
        }
        (Format::Snarkjs, _) => proof_json::write_proof::<Bn254>(&Proof::decode(body)?),
    };
    let public = proof_json::write_public(inputs);
    Ok(Exported::Snarkjs(SnarkjsFiles { proof: proof.into(), public: Some(public.into()) }))
}

/// Writes a verifying key. `helpers` gives more functions for a contract.
pub(crate) fn key<C: Curve>(
    format: KeyFormat,
    verifier: &Verifier<C>,
    helpers: impl FnOnce() -> String,
) -> Result<Vec<u8>> {
    let refusal = match format {
        _ if crate::ONLY_VERIFIES => return Err(crate::no_prover()),
        KeyFormat::Snarkjs => return Ok(key_json::write(verifier)),
        KeyFormat::Solidity if C::NAME != Bn254::NAME => format!(
            "the key is on {}, and the contract works only on BN254, which is circom's default",
            C::NAME
        ),
        KeyFormat::Solidity => match circom::flaw_of(&verifier.key) {
            Some(flaw) => format!("the key gives 0 bits of security: {flaw}"),
            None => return Ok(contract::source(&verifier.key, &helpers()).into()),
        },
    };
    Err(Error::invalid("circuit", refusal))
}

/// Builds a proof file, with no context, around a proof that came in snarkjs's JSON.
pub(crate) fn imported<C: Curve>(
    circuit: &dyn SystemCircuit,
    params: Params,
    public: Vec<String>,
    proof: &Proof<C>,
) -> Vec<u8> {
    let statement = Statement {
        circuit: circuit.name().into(),
        verifier_hash: circuit.verifier_hash(),
        system: SYSTEM.into(),
        params,
        public,
        context: Vec::new(),
    };
    [ProofFile::header_of(&statement), proof.encode()].concat()
}
