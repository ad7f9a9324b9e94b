//! Our own circuits under keys from [`setup`], on BLS12-381. The last public input is the hash of the
//! statement's context.

mod boolean;
mod file;
mod generator;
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
    let (key, points) = generator::generate(&constraints, 1 + subject.public_wires(), control)?;
    let head =
        file::head(subject, &key, Some([constraints.wires, constraints.rows.next_power_of_two()]));
    let written =
        proving_key.write_all(&head).and_then(|()| file::write_points(&points, proving_key));
    written.map_err(|why| {
        Error::new(Code::Internal, format!("cannot write the proving key: {why}"))
    })?;
    Ok(file::head(subject, &key, None))
}
