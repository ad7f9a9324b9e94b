//! What is read from a wasm without compiling it, and the one change that is made to it.
//!
//! circom computes `x ** n` with a squaring for each of the 256 bits that `n` could have. In a
//! circuit that packs bits with `2 ** i`, that is nearly all the time. Leaving out the zero bytes at
//! the top of `n` only leaves out squarings of 1.

use std::ops::Range;

use wasmparser::{
    BinaryReader, BinaryReaderError, FunctionBody, KnownCustom, Name, Operator, Parser, Payload,
    TypeRef,
};

const PAGE_BYTES: u64 = 1 << 16;
const MAX_PARAMETERS: usize = 16;
/// circom's exponentiation, which takes the base, the exponent's address, its length in bytes, and the result's address.
const POWER: &str = "Fr_F1m_exp";

#[rustfmt::skip]
const SHORTEN_THE_EXPONENT: &[u8] = &[
    0x02, 0x40, 0x03, 0x40,                               // loop {
    0x20, 2, 0x41, 2, 0x49, 0x0d, 1,                      //     if length < 2 { break }
    0x20, 1, 0x20, 2, 0x6a, 0x41, 1, 0x6b, 0x2d, 0, 0,    //     if exponent[length - 1]
    0x0d, 1,                                              //         != 0 { break }
    0x20, 2, 0x41, 1, 0x6b, 0x21, 2,                      //     length -= 1
    0x0c, 0, 0x0b, 0x0b,                                  // }
];

#[derive(Default)]
pub(super) struct Outline {
    pub(super) declared_bytes: u64,
    pub(super) largest_function: usize,
    /// Whether some function would cost far more to compile than its size suggests.
    pub(super) is_costly_to_compile: bool,
    /// Only circom 1 imports `runtime.error`.
    pub(super) is_from_circom_1: bool,
    /// The contents of the code section, and where the section before it ends.
    code: (usize, Range<usize>),
    power: Option<Body>,
}

#[derive(Clone)]
struct Body {
    /// Where the function's length is written.
    start: usize,
    contents: Range<usize>,
    /// Where the code starts, after the locals.
    first_instruction: usize,
}

impl Outline {
    pub(super) fn read(wasm: &[u8]) -> Result<Self, BinaryReaderError> {
        let (mut outline, mut imports, mut power) = (Self::default(), 0, None);
        let (mut bodies, mut section_end, mut body_end) = (Vec::new(), 0, 0);
        for payload in Parser::new(0).parse_all(wasm) {
            let payload = payload?;
            match &payload {
                Payload::TypeSection(section) => {
                    for function in section.clone().into_iter_err_on_gc_types() {
                        outline.is_costly_to_compile |= function?.params().len() > MAX_PARAMETERS;
                    }
                }
                Payload::ImportSection(section) => {
                    for import in section.clone().into_imports() {
                        let import = import?;
                        imports += usize::from(matches!(import.ty, TypeRef::Func(_)));
                        outline.is_from_circom_1 |=
                            (import.module, import.name) == ("runtime", "error");
                    }
                }
                Payload::MemorySection(section) => {
                    for memory in section.clone() {
                        outline.declared_bytes = memory?.initial.saturating_mul(PAGE_BYTES);
                    }
                }
                Payload::CodeSectionStart { range, size, .. } => {
                    (outline.code, body_end) =
                        ((section_end, range.clone()), range.end - *size as usize);
                }
                Payload::CodeSectionEntry(body) => {
                    let (contents, first_instruction) =
                        (body.range(), body.get_operators_reader()?.original_position());
                    outline.is_costly_to_compile |= is_costly_to_compile(body)?;
                    outline.largest_function = outline.largest_function.max(contents.len());
                    bodies.push(Body {
                        start: std::mem::replace(&mut body_end, contents.end),
                        contents,
                        first_instruction,
                    });
                }
                Payload::CustomSection(section) => {
                    power = power.or_else(|| power_in(section.as_known()))
                }
                _ => {}
            }
            section_end = payload.as_section().map_or(section_end, |(_, range)| range.end);
        }
        outline.power = power.and_then(|index| bodies.get(index.checked_sub(imports)?)).cloned();
        Ok(outline)
    }

    /// Returns the wasm with the faster exponentiation. A wasm that has no function named [`POWER`] is
    /// returned unchanged.
    pub(super) fn with_faster_power(&self, wasm: &[u8]) -> Vec<u8> {
        let (Some(Body { start, contents, first_instruction }), (before, code)) =
            (&self.power, &self.code)
        else {
            return wasm.into();
        };
        let body = sized(&[
            &wasm[contents.start..*first_instruction],
            SHORTEN_THE_EXPONENT,
            &wasm[*first_instruction..contents.end],
        ]);
        let section = sized(&[&wasm[code.start..*start], &body, &wasm[contents.end..code.end]]);
        // The section's number is one byte.
        [&wasm[..before + 1], &section, &wasm[code.end..]].concat()
    }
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

fn power_in(section: KnownCustom) -> Option<usize> {
    let KnownCustom::Name(names) = section else { return None };
    let functions = names
        .map_while(Result::ok)
        .find_map(|names| if let Name::Function(map) = names { Some(map) } else { None })?;
    functions
        .into_iter()
        .map_while(Result::ok)
        .find(|naming| naming.name == POWER)
        .map(|naming| naming.index as usize)
}

/// Joins the parts, after their length in five bytes of LEB128.
fn sized(parts: &[&[u8]]) -> Vec<u8> {
    let bytes = parts.concat();
    let length =
        (0..5).map(|at| (bytes.len() >> (7 * at)) as u8 & 0x7f | if at < 4 { 0x80 } else { 0 });
    length.chain(bytes.iter().copied()).collect()
}

#[cfg(test)]
#[test]
fn circoms_power_is_found() {
    let wasm = include_bytes!("../../../groth16/fixtures/buses/circuit.wasm");
    let improved = Outline::read(wasm).unwrap().with_faster_power(wasm);
    assert!(improved.windows(SHORTEN_THE_EXPONENT.len()).any(|code| code == SHORTEN_THE_EXPONENT));
}
