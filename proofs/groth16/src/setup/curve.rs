//! What differs between the curves, for keys from `setup`.

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::PrimeField;
use proofmill_circom::{Curve, key_json};
use proofmill_core::text::quoted;
use proofmill_core::{Error, Params, Result};
use proofmill_snark::Curve as _;
use sha3::{Digest, Keccak256};

/// The parameter of a setup, and of a key's file, that names the curve. No statement has it.
pub(super) const PARAM: &str = "curve";

pub(crate) trait SetupCurve: Curve {
    /// The value of [`PARAM`] in a key's file, if the file has that parameter.
    const STORED_NAME: Option<&str>;

    /// Whether the verifying key is sound for any inputs at all, as it must be in a contract. Our own verifier takes only
    /// inputs that come from a statement, and needs neither of these additions:
    ///
    /// - A row for the constant wire. Without it, anyone may be able to make a proof for inputs that are all 0.
    /// - Constraints that a `.zk` file's checks hold. Without them, the checks are only output bits that the verifier sets to 0.
    const CAN_BE_EXPORTED: bool;

    /// The last public input, which binds a proof to its context.
    fn context_input(context: &[u8]) -> Self::ScalarField;
}

impl SetupCurve for Bls12_381 {
    const STORED_NAME: Option<&str> = None;
    const CAN_BE_EXPORTED: bool = false;

    fn context_input(context: &[u8]) -> Self::ScalarField {
        PrimeField::from_le_bytes_mod_order(&blake3::derive_key(
            "proofmill v1 groth16 context",
            context,
        ))
    }
}

impl SetupCurve for Bn254 {
    const STORED_NAME: Option<&str> = Some("bn254");
    const CAN_BE_EXPORTED: bool = true;

    /// A contract can compute this hash cheaply.
    fn context_input(context: &[u8]) -> Self::ScalarField {
        PrimeField::from_be_bytes_mod_order(&Keccak256::digest(context))
    }
}

/// The error for an export that needs [`SetupCurve::CAN_BE_EXPORTED`].
pub(crate) fn only_on_bn254(field: &'static str) -> Error {
    Error::invalid(
        field,
        "keys from setup and their proofs can be exported only on BN254; make the keys with --curve bn254",
    )
}

/// Takes the curve out of the parameters, and returns its name. The default is BLS12-381.
pub(super) fn take_curve(params: &mut Params) -> Result<&'static str> {
    params.remove(PARAM).map_or(Ok(Bls12_381::NAME), |name| {
        key_json::curve_named(&name).ok_or_else(|| {
            Error::invalid(
                "params",
                format!("the curve must be bls12-381 or bn254, not {}", quoted(&name)),
            )
        })
    })
}
