//! What is read from a wasm without compiling it.

use wasmparser::{BinaryReader, BinaryReaderError, FunctionBody, Operator, Parser, Payload};

use super::native;

const PAGE_BYTES: u64 = 1 << 16;
const MAX_PARAMETERS: usize = 16;

#[derive(Default)]
pub(super) struct Outline {
    pub(super) declared_bytes: u64,
    /// Whether some function would cost far more to compile than its size suggests.
    pub(super) is_costly_to_compile: bool,
    /// Only circom 1 imports `runtime.error`.
    pub(super) is_from_circom_1: bool,
    pub(super) imports_a_native_function: bool,
}

impl Outline {
    pub(super) fn read(wasm: &[u8]) -> Result<Self, BinaryReaderError> {
        let mut outline = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::TypeSection(section) => {
                    for function in section.into_iter_err_on_gc_types() {
                        outline.is_costly_to_compile |= function?.params().len() > MAX_PARAMETERS;
                    }
                }
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        let import = import?;
                        outline.is_from_circom_1 |=
                            (import.module, import.name) == ("runtime", "error");
                        outline.imports_a_native_function |= import.module == native::MODULE;
                    }
                }
                Payload::MemorySection(section) => {
                    for memory in section {
                        outline.declared_bytes = memory?.initial.saturating_mul(PAGE_BYTES);
                    }
                }
                Payload::CodeSectionEntry(body) => {
                    outline.is_costly_to_compile |= is_costly_to_compile(&body)?;
                }
                _ => {}
            }
        }
        Ok(outline)
    }
}

/// The size of the largest function's code.
pub(super) fn largest_function(wasm: &[u8]) -> usize {
    let size = |payload| match payload {
        Payload::CodeSectionEntry(body) => body.range().len(),
        _ => 0,
    };
    Parser::new(0).parse_all(wasm).map_while(Result::ok).map(size).max().unwrap_or_default()
}

/// Whether a wasm ends within its header or within a section. Stray bytes after a whole wasm do not
/// count as a section, since only custom sections may follow the data.
pub(super) fn is_truncated(wasm: &[u8]) -> bool {
    const HEADER_BYTES: usize = 8;
    const CUSTOM: u8 = 0;
    const DATA: u8 = 11;
    const DATA_COUNT: u8 = 12;
    let Some(sections) = wasm.get(HEADER_BYTES..) else { return true };
    let (mut reader, mut is_past_the_data) = (BinaryReader::new(sections, 0), false);
    while let Ok(section) = reader.read_u8() {
        if section > DATA_COUNT || (is_past_the_data && section != CUSTOM) {
            return false;
        }
        is_past_the_data |= section == DATA;
        let Ok(length) = reader.read_var_u32() else { return reader.eof() };
        if reader.read_bytes(length as usize).is_err() {
            return true;
        }
    }
    false
}

/// The compiler may need about 64 bytes for each local at each branch. circom's functions have a few
/// dozen locals, and tens of bytes to a branch.
fn is_costly_to_compile(body: &FunctionBody) -> Result<bool, BinaryReaderError> {
    const MAX_COST: u64 = 6_000_000;
    let (mut locals, mut branches) = (MAX_PARAMETERS as u64, 0);
    for group in body.get_locals_reader()? {
        locals += u64::from(group?.0);
    }
    for operator in body.get_operators_reader()? {
        branches += match operator? {
            Operator::Block { .. }
            | Operator::Loop { .. }
            | Operator::If { .. }
            | Operator::BrIf { .. } => 1,
            Operator::BrTable { targets } => u64::from(targets.len()) + 1,
            _ => 0,
        };
    }
    Ok(locals.saturating_mul(branches) > MAX_COST.min(4096 + 8 * body.range().len() as u64))
}
