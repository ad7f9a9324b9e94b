//! Copies a key, and later checks the copy. A checksum is one BLAKE3 hash for each part of the key, so
//! that threads can check the parts side by side.

use std::fs::File;
use std::io::{Read, Write};

use proofmill_catalog::map_key;
use proofmill_core::{Control, Error, Result, parallel};

use super::Fault;

const PART_BYTES: usize = 4 << 20;

pub(super) fn copy_with_checksum(
    from: &mut dyn Read,
    to: &mut dyn Write,
    bytes: u64,
    control: &Control,
) -> Result<Vec<u8>, Fault> {
    let (mut part, mut checksum) = (Vec::new(), Vec::new());
    for start in (0..bytes).step_by(PART_BYTES) {
        control.proceed()?;
        part.resize((bytes - start).min(PART_BYTES as u64) as usize, 0);
        from.read_exact(&mut part).map_err(Error::unreadable_circuit)?;
        to.write_all(&part)?;
        checksum.extend(blake3::hash(&part).as_bytes());
    }
    Ok(checksum)
}

/// The mapping ends with the check, so the parts of a key that no proof reads do not stay in memory.
pub(super) fn has_checksum(key: &File, wanted: &[u8], control: &Control) -> Result<bool, Fault> {
    let key = map_key(key.try_clone()?, None)?.bytes;
    let hash = |part| control.proceed().map(|()| *blake3::hash(part).as_bytes());
    let found = parallel::try_map(control.threads_now(), key.chunks(PART_BYTES), hash)?;
    Ok(!key.is_empty() && found.as_flattened() == wanted)
}
