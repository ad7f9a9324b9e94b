//! Recognises circom's field library.
//!
//! Every release of circom 2 starts a wasm's code with the same 81 functions, and its memory with the
//! same constants. Both depend only on the curve. A hash of them identifies the library, so the names
//! that a wasm gives its functions play no part.

use ark_ff::PrimeField;
use wasm_encoder::Encode;
use wasmparser::{FunctionBody, Operator, Parser, Payload, TypeRef};

use crate::Value;
use crate::wasm::declared::initial_memory;

pub(super) const FUNCTION_COUNT: usize = 81;
/// The addresses of the library's constants and of its scratch space.
const MEMORY: std::ops::Range<usize> = 8..1952;

const LIBRARIES: [(&str, Value); 2] = [
    ("3b1433f3601d5198bdb085bc1a5078b2e8d8c80750d205133cbc64b41fe3b698", ark_bn254::Fr::MODULUS),
    (
        "dd6bd3a837208f82d9d284ed5cfda574011ac3c3d16ae817051728a4073ddb82",
        ark_bls12_381::Fr::MODULUS,
    ),
];

/// The functions that the rewrite replaces or calls, by their positions in the library.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Routine {
    Divide = 14,
    Invert = 15,
    Add = 16,
    Subtract = 17,
    Multiply = 20,
    Square = 21,
    FromMontgomery = 24,
    Power = 30,
    CopyElement = 33,
    Widen = 36,
    ToIndex = 43,
    Equal = 48,
    NotEqual = 49,
    Greater = 50,
    GreaterOrEqual = 51,
    Less = 52,
    LessOrEqual = 53,
    ShiftLeft = 63,
    ShiftRight = 64,
}

/// circom's library, as it was found in one wasm.
pub(super) struct Library<'a> {
    pub(super) modulus: Value,
    /// How many functions the wasm imports. The library's functions are numbered next.
    pub(super) import_count: u32,
    pub(super) type_count: u32,
    /// The type of each function that the wasm defines.
    pub(super) function_types: Vec<u32>,
    pub(super) bodies: Vec<FunctionBody<'a>>,
}

impl<'a> Library<'a> {
    /// Gives `None` unless the wasm has circom's library for BN254 or BLS12-381, unchanged.
    pub(super) fn find(wasm: &'a [u8]) -> Option<Self> {
        let (mut types, mut function_types, mut bodies) = (Vec::new(), Vec::new(), Vec::new());
        let (mut import_count, mut memory) = (0, None);
        for payload in Parser::new(0).parse_all(wasm) {
            match payload.ok()? {
                Payload::TypeSection(section) => {
                    types = section.into_iter_err_on_gc_types().collect::<Result<_, _>>().ok()?;
                }
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        import_count += u32::from(matches!(import.ok()?.ty, TypeRef::Func(_)));
                    }
                }
                Payload::FunctionSection(section) => {
                    function_types = section.into_iter().collect::<Result<_, _>>().ok()?;
                }
                Payload::CodeSectionEntry(body) if bodies.len() < FUNCTION_COUNT => {
                    bodies.push(body);
                }
                Payload::DataSection(section) => {
                    memory = initial_memory(section, MEMORY.start, MEMORY.len());
                }
                _ => {}
            }
        }
        let mut hasher = blake3::Hasher::new();
        for (body, &type_index) in bodies.iter().zip(&function_types) {
            let signature = types.get(type_index as usize)?;
            let mut bytes = Vec::new();
            for list in [signature.params(), signature.results()] {
                let list = list.iter().map(|&it| wasm_encoder::ValType::try_from(it).ok());
                list.collect::<Option<Vec<_>>>()?.encode(&mut bytes);
            }
            with_relative_calls(body, import_count)?.encode(&mut bytes);
            hasher.update(&bytes);
        }
        let fingerprint = hasher.update(&memory?).finalize().to_hex();
        let &(_, modulus) = LIBRARIES.iter().find(|(known, _)| *known == fingerprint.as_str())?;
        // The rewrite adds its imports to the wasm's own.
        (import_count > 0).then_some(Self {
            modulus,
            import_count,
            type_count: types.len() as u32,
            function_types,
            bodies,
        })
    }

    /// The function's index in the wasm as it came.
    pub(super) fn index(&self, routine: Routine) -> u32 {
        self.import_count + routine as u32
    }
}

/// Returns a function's bytes, with each callee counted from the start of the library. Releases of
/// circom differ in how many imports come before the library.
fn with_relative_calls(body: &FunctionBody, import_count: u32) -> Option<Vec<u8>> {
    let (source, base) = (body.as_bytes(), body.range().start);
    let (mut bytes, mut copied) = (Vec::new(), 0);
    let mut operators = body.get_operators_reader().ok()?;
    while !operators.eof() {
        if let (Operator::Call { function_index }, start) = operators.read_with_offset().ok()? {
            bytes.extend(&source[copied..=start - base]);
            function_index.checked_sub(import_count)?.encode(&mut bytes);
            copied = operators.original_position() - base;
        }
    }
    bytes.extend(&source[copied..]);
    Some(bytes)
}
