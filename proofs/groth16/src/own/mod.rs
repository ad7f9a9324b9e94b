//! Our own circuits under keys from [`setup`], on BLS12-381. The last public input is the hash of the
//! statement's context.

mod boolean;
mod file;
mod keys;
mod mimc;
mod r1cs;
mod subject;
mod system;
#[cfg(test)]
mod tests;

use std::io::Write;

use proofmill_core::{Code, Control, Error, Result};

pub(crate) use self::keys::read;
pub use self::subject::Subject;

pub(crate) fn is_key(start: &[u8]) -> bool {
    start.starts_with(file::PROVING) || start.starts_with(file::VERIFYING)
}

/// Writes a proving key, and returns its verifying key. Whoever runs it could keep the trapdoor, and
/// forge proofs with that.
pub fn setup(subject: &Subject, proving_key: &mut dyn Write, control: &Control) -> Result<Vec<u8>> {
    let constraints = subject.constraints(control)?;
    let shape = constraints.shape(1 + subject.public_wires());
    let (key, points) = proofmill_snark::generate(shape, &constraints.entries, control)?;
    let head = file::head(subject, &key, Some(shape));
    let written = proving_key.write_all(&head).and_then(|()| points.write(proving_key));
    written.map_err(|why| {
        Error::new(Code::Internal, format!("cannot write the proving key: {why}"))
    })?;
    Ok(file::head(subject, &key, None))
}
