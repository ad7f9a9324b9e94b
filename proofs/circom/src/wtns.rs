//! snarkjs's witness: a header with the field, and then each wire's plain value.

use std::io::{Cursor, SeekFrom};
use std::ops::Range;

use ark_ff::PrimeField;
use proofmill_core::{CircuitFile, Error, Result, Wiped, Witness};

use crate::bad_witness;
use crate::curve::{Curve, VALUE_BYTES, Value, limbs};
use crate::sections::{Sections, file_header, section_header, u32_at};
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
        return Err(bad_witness("the witness is not a .wtns file"));
    }
    let (sections, _) = check_layout::<C>(file, wires)?;
    let stored = sections.start_of(file, VALUES, count * VALUE_BYTES)?;
    Ok(stored.chunks_exact(VALUE_BYTES).map(limbs).collect())
}

/// Checks the values of the first wires, or of all.
pub fn check_values<C: Curve>(wires: &[Value]) -> Result<()> {
    if wires[0] != Value::one() {
        return Err(bad_witness("the witness does not start with the constant 1"));
    }
    match wires.iter().position(|value| *value >= C::ScalarField::MODULUS) {
        Some(wire) => {
            Err(bad_witness(format!("value {wire} of the witness is not below the modulus")))
        }
        None => Ok(()),
    }
}

/// Writes a witness byte for byte as snarkjs does.
pub fn write<C: Curve>(wires: &[Value]) -> Witness {
    let header = [modulus::<C::ScalarField>(), (wires.len() as u32).to_le_bytes().into()].concat();
    let mut file = [
        file_header(MAGIC, 2, 2),
        section_header(HEADER, header.len() as u64),
        header,
        section_header(VALUES, size_of_val(wires) as u64),
    ]
    .concat();
    file.reserve_exact(size_of_val(wires));
    file.extend(wires.iter().flat_map(|value| value.0).flat_map(u64::to_le_bytes));
    Witness::new(file)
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
        return Err(sections
            .bad(format!("is for another field than the circuit's, which is on {}", C::NAME)));
    }
    let count = u32_at(&header, field.len()) as usize;
    if count != wires {
        return Err(sections.bad(format!("has {count} values, and the circuit has {wires} wires")));
    }
    let range = sections.sized(VALUES, (wires * VALUE_BYTES) as u64)?;
    Ok((sections, range))
}
