//! Fills an array of constants several elements at a time.
//!
//! circom fills such an array with one call for each element, every time that its template runs. For
//! Poseidon's tables, those calls are most of the wasm's code.

use wasm_encoder::{Function, InstructionSink};
use wasmparser::BinaryReader;

use super::limbs::{function, offset};

/// How many elements one call copies.
pub(super) const GROUP: usize = 8;
const ELEMENT_BYTES: i32 = 40;

// The opcodes in circom's code for one copy.
const CALL: u8 = 0x10;
const LOCAL_GET: u8 = 0x20;
const I32_CONST: u8 = 0x41;
const I32_ADD: u8 = 0x6a;
const I32_MUL: u8 = 0x6c;

/// The code `copy(position * 40 + base, source)`, where `base` is a local and the rest are constants.
struct ElementCopy {
    position: i32,
    base: u32,
    source: i32,
}

impl ElementCopy {
    fn read(code: &mut BinaryReader, copy_function: u32) -> Option<Self> {
        let position = after(code, I32_CONST)?.read_var_i32().ok()?;
        let size = after(code, I32_CONST)?.read_var_i32().ok()?;
        let base = after(after(code, I32_MUL)?, LOCAL_GET)?.read_var_u32().ok()?;
        let source = after(after(code, I32_ADD)?, I32_CONST)?.read_var_i32().ok()?;
        let callee = after(code, CALL)?.read_var_u32().ok()?;
        (size == ELEMENT_BYTES && callee == copy_function).then_some(Self {
            position,
            base,
            source,
        })
    }
}

fn after<'r, 'a>(code: &'r mut BinaryReader<'a>, opcode: u8) -> Option<&'r mut BinaryReader<'a>> {
    (code.read_u8().ok()? == opcode).then_some(code)
}

/// [`GROUP`] copies to neighbouring elements.
pub(super) struct CopyGroup {
    first: ElementCopy,
    sources: [i32; GROUP],
    /// The length of circom's code for these copies.
    pub(super) code_bytes: usize,
}

impl CopyGroup {
    /// Reads the group that `code` starts with, if there is one.
    pub(super) fn read(code: &[u8], copy_function: u32) -> Option<Self> {
        let mut code = BinaryReader::new(code, 0);
        let first = ElementCopy::read(&mut code, copy_function)?;
        let mut sources = [first.source; GROUP];
        for (source, step) in sources[1..].iter_mut().zip(1..) {
            let next = ElementCopy::read(&mut code, copy_function)?;
            if (next.base, next.position) != (first.base, first.position.checked_add(step)?) {
                return None;
            }
            *source = next.source;
        }
        Some(Self { first, sources, code_bytes: code.current_position() })
    }

    /// Writes one call of [`copy_group`], whose index is `callee`.
    pub(super) fn write(&self, code: &mut InstructionSink, callee: u32) {
        let ElementCopy { position, base, .. } = self.first;
        code.i32_const(position.wrapping_mul(ELEMENT_BYTES)).local_get(base).i32_add();
        for source in self.sources {
            code.i32_const(source);
        }
        code.call(callee);
    }
}

/// Takes the address of the first element to fill, and then the address of each source.
pub(super) fn copy_group() -> Function {
    function(0, |code| {
        for element in 0..GROUP as u32 {
            let (source, to) = (1 + element, u64::from(element) * ELEMENT_BYTES as u64);
            code.local_get(0).local_get(source).i64_load(offset(0)).i64_store(offset(to));
            for at in [8, 24] {
                code.local_get(0).local_get(source).v128_load(offset(at));
                code.v128_store(offset(to + at));
            }
        }
    })
}
