//! Our own circuits under keys from [`make_keys`], on BLS12-381. The last public input is the hash of the
//! statement's context.

mod boolean;
mod circuit;
mod file;
mod keys;
mod mimc;
mod prepared;
mod r1cs;
#[cfg(test)]
mod tests;

use std::io::Write;

use proofmill_core::{Code, Control, Error, Result};
use proofmill_system::FileKind;

pub(crate) use self::circuit::FixedCircuit;
pub(crate) use self::keys::read;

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
    circuit: &FixedCircuit,
    proving_key: &mut dyn Write,
    control: &Control,
) -> Result<Vec<u8>> {
    let constraints = circuit.constraints(control)?;
    let shape = constraints.shape(1 + circuit.public_wires());
    let (key, points) = proofmill_snark::generate(shape, &constraints.entries, control)?;
    let head = file::head(circuit, &key, Some(shape));
    let written = proving_key.write_all(&head).and_then(|()| points.write(proving_key));
    written.map_err(|why| {
        Error::new(Code::Internal, format!("cannot write the proving key: {why}"))
    })?;
    Ok(file::head(circuit, &key, None))
}
