//! snarkjs's witness: a header with the field, and then each wire's plain value.

use std::io::Cursor;

use proofmill_core::{Result, Wiped};

use crate::curve::{Curve, VALUE_BYTES, Value, limbs};
use crate::sections::{Sections, u32_at};
use crate::zkey::modulus;

/// The first bytes of a `.wtns` file.
pub const MAGIC: &[u8; 4] = b"wtns";

const HEADER: u32 = 1;
const VALUES: u32 = 2;

/// Reads a witness for a key on the curve `C` with this many wires. The values may exceed the modulus.
pub fn read<C: Curve>(bytes: &[u8], wires: usize) -> Result<Wiped<Value>> {
    let file = &mut Cursor::new(bytes);
    let sections = Sections::index(file, ".wtns", "witness")?;
    if sections.end != bytes.len() as u64 {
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
    let mut values = Wiped::new(wires, Value::zero());
    let stored = bytes[range.start as usize..].chunks_exact(VALUE_BYTES);
    values.iter_mut().zip(stored).for_each(|(value, bytes)| *value = limbs(bytes));
    Ok(values)
}
