//! Our own circuits under keys from [`make_keys`], on BLS12-381 or BN254. The last public input is the hash of the
//! statement's context.

mod boolean;
mod circuit;
mod curve;
mod file;
mod helpers;
mod keys;
mod mimc;
mod prepared;
mod r1cs;
#[cfg(test)]
mod tests;

use std::io::Write;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use proofmill_circuit::Definition;
use proofmill_core::{Code, Control, Error, Params, Result};
use proofmill_snark::Curve as _;
use proofmill_system::FileKind;

pub(crate) use self::circuit::FixedCircuit;
use self::curve::SetupCurve;
pub(crate) use self::curve::only_on_bn254;
pub(crate) use self::keys::read;
#[cfg(feature = "gpu")]
pub(crate) use self::prepared::PreparedKeys;

pub(crate) fn file_kind(start: &[u8]) -> Option<FileKind> {
    match start.first_chunk()? {
        file::PROVING => Some(FileKind::ProvingKey { takes_a_witness_generator: false }),
        file::VERIFYING => Some(FileKind::Other),
        _ => None,
    }
}

/// Writes a proving key, and returns its verifying key. Whoever runs this could keep the trapdoor, and
/// forge proofs with it.
pub(crate) fn make_keys(
    circuit: &dyn Definition,
    params: &Params,
    proving_key: &mut dyn Write,
    control: &Control,
) -> Result<Vec<u8>> {
    let params = &mut params.clone();
    match curve::take_curve(params)? {
        Bn254::NAME => {
            make_keys_on(&FixedCircuit::<Bn254>::new(circuit, params)?, proving_key, control)
        }
        _ => make_keys_on(&FixedCircuit::<Bls12_381>::new(circuit, params)?, proving_key, control),
    }
}

fn make_keys_on<C: SetupCurve>(
    circuit: &FixedCircuit<C>,
    proving_key: &mut dyn Write,
    control: &Control,
) -> Result<Vec<u8>> {
    let constraints = circuit.constraints(control)?;
    let shape = constraints.shape(1 + circuit.public_wires());
    let (key, points) = proofmill_snark::generate::<C>(shape, &constraints.entries, control)?;
    let head = file::head(circuit, &key, Some(shape));
    let written = proving_key.write_all(&head).and_then(|()| points.write(proving_key));
    written.map_err(|why| {
        Error::new(Code::Internal, format!("cannot write the proving key: {why}"))
    })?;
    Ok(file::head(circuit, &key, None))
}
