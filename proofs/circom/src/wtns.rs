//! snarkjs's witness: a header with the field, and then each wire's plain value.

use std::io::{Cursor, SeekFrom};
use std::ops::Range;

use proofmill_core::{CircuitFile, Error, Result, Wiped};

use crate::curve::{Curve, VALUE_BYTES, Value, limbs};
use crate::sections::{Sections, u32_at};
use crate::zkey::modulus;

/// The first bytes of a `.wtns` file.
pub const MAGIC: &[u8; 4] = b"wtns";

const HEADER: u32 = 1;
const VALUES: u32 = 2;

/// Reads a witness for a key on the curve `C` with this many wires. The values may exceed the modulus.
pub fn read<C: Curve>(bytes: &[u8], wires: usize) -> Result<Wiped<Value>> {
    let (_, range) = check_layout::<C>(&mut Cursor::new(bytes), wires)?;
    let mut values = Wiped::new(wires, Value::zero());
    let stored = bytes[range.start as usize..].chunks_exact(VALUE_BYTES);
    values.iter_mut().zip(stored).for_each(|(value, bytes)| *value = limbs(bytes));
    Ok(values)
}

/// Checks a file as [`read`] does, but reads only its first `count` values.
pub fn read_first<C: Curve>(
    file: &mut dyn CircuitFile,
    wires: usize,
    count: usize,
) -> Result<Vec<Value>> {
    let mut magic = [0; MAGIC.len()];
    file.rewind().and_then(|()| file.read_exact(&mut magic)).map_err(Error::unreadable_circuit)?;
    if magic != *MAGIC {
        return Err(Error::invalid("witness", "the witness is not a .wtns file"));
    }
    let (sections, _) = check_layout::<C>(file, wires)?;
    let stored = sections.start_of(file, VALUES, count * VALUE_BYTES)?;
    Ok(stored.chunks_exact(VALUE_BYTES).map(limbs).collect())
}

/// Checks everything but the values, and says where those are.
fn check_layout<C: Curve>(
    file: &mut dyn CircuitFile,
    wires: usize,
) -> Result<(Sections, Range<u64>)> {
    let sections = Sections::index(file, ".wtns", "witness")?;
    if sections.end != file.seek(SeekFrom::End(0)).map_err(Error::unreadable_circuit)? {
        return Err(sections.bad("is damaged: bytes follow its last section"));
    }
    let field = modulus::<C::ScalarField>();
    let header = sections.start_of(file, HEADER, field.len() + 4)?;
    if !header.starts_with(&field) {
        return Err(
            sections.bad(format!("is for another field than the key's, which is on {}", C::NAME))
        );
    }
    let count = u32_at(&header, field.len()) as usize;
    if count != wires {
        return Err(sections.bad(format!("has {count} values, and the key has {wires} wires")));
    }
    let range = sections.sized(VALUES, (wires * VALUE_BYTES) as u64)?;
    Ok((sections, range))
}
