//! What a wasm's file declares about its inputs, read without compiling or running the wasm.
//!
//! The API checks an input against these declarations, because the API must never run a tenant's code.
//! circom writes its table of inputs as data, and the table's address and the number of values as
//! constants. A wasm that departs from circom's layout declares less, or nothing. The prover asks the
//! running wasm in every case, so no proof depends on what is read here.
//!
//! Reading takes one pass over the file, and copies no more bytes than the file has.

use std::collections::HashMap;

use wasmparser::Operator::{
    Call, End, I32Const, I32Load, I32Store, I64Const, I64ExtendI32U, I64Or, I64Shl, LocalGet,
};
use wasmparser::{
    DataKind, DataSectionReader, ExternalKind, MemArg, Operator, OperatorsReader, Parser, Payload,
    TypeRef,
};

use super::input_table::{
    EARLY_COUNT_OFFSET, EARLY_TABLE_BYTES, InputTable, SLOT_BYTES, TABLE_OFFSET,
};

/// The exported functions whose code is read.
const FUNCTIONS: [&str; 5] =
    ["getVersion", "getSharedRWMemoryStart", "getInputSize", "getInputSignalSize", "init"];
/// The length of the longest code that is recognised, which is that of `getInputSignalSize`.
const MAX_OPERATORS: usize = 10;
/// A table with more than a million slots is left to the prover.
const MAX_TABLE_BYTES: usize = SLOT_BYTES << 20;

#[derive(Default)]
pub(super) struct DeclaredInputs {
    /// How many values the input signals have in all.
    pub(super) count: Option<u32>,
    pub(super) table: Option<InputTable>,
}

impl DeclaredInputs {
    pub(super) fn read(wasm: &[u8]) -> Self {
        let Some(parts) = Parts::read(wasm) else { return Self::default() };
        let table = parts.table(wasm.len().min(MAX_TABLE_BYTES));
        let count = match &table {
            Some(table) => Some(table.count),
            // The prover takes an early wasm's count from its table, and not from `getInputSize`.
            None => parts.constant("getInputSize").filter(|_| !parts.is_early()),
        };
        Self { count, table }
    }
}

/// The parts of a wasm that describe its inputs.
#[derive(Default)]
struct Parts<'a> {
    /// The first operators of each of the [`FUNCTIONS`] that the wasm exports.
    code: HashMap<&'a str, Vec<Operator<'a>>>,
    data: Option<DataSectionReader<'a>>,
    has_start_function: bool,
}

impl<'a> Parts<'a> {
    fn read(wasm: &'a [u8]) -> Option<Self> {
        // Imported functions are numbered first, and then those of the code section.
        let (mut parts, mut indices, mut function) = (Self::default(), HashMap::new(), 0);
        for payload in Parser::new(0).parse_all(wasm) {
            match payload.ok()? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        function += u32::from(matches!(import.ok()?.ty, TypeRef::Func(_)));
                    }
                }
                Payload::ExportSection(section) => {
                    for export in section {
                        let export = export.ok()?;
                        if export.kind == ExternalKind::Func && FUNCTIONS.contains(&export.name) {
                            indices.insert(export.name, export.index);
                            parts.code.insert(export.name, Vec::new());
                        }
                    }
                }
                Payload::StartSection { .. } => parts.has_start_function = true,
                Payload::CodeSectionEntry(body) => {
                    for (name, _) in indices.iter().filter(|(_, index)| **index == function) {
                        parts.code.insert(name, first_operators(body.get_operators_reader().ok()?));
                    }
                    function += 1;
                }
                Payload::DataSection(section) => parts.data = Some(section),
                _ => {}
            }
        }
        Some(parts)
    }

    /// Whether the wasm has the exports of circom 2.0.0 to 2.0.3.
    fn is_early(&self) -> bool {
        self.code.contains_key("getVersion") && !self.code.contains_key("getInputSignalSize")
    }

    /// The result of an exported function that only returns a constant.
    fn constant(&self, function: &str) -> Option<u32> {
        constant(self.code.get(function)?)
    }

    /// Reads the table of inputs, if the wasm has circom's layout.
    fn table(&self, max_bytes: usize) -> Option<InputTable> {
        // A start function could change the table.
        if self.has_start_function {
            return None;
        }
        let start =
            (self.constant("getSharedRWMemoryStart")? as usize).checked_add(TABLE_OFFSET)?;
        // `init` begins by storing the number of input values after the table.
        let [
            I32Const { value: address },
            I32Const { value: count },
            I32Store { memarg: MemArg { offset: 0, .. } },
            ..,
        ] = self.code.get("init")?[..]
        else {
            return None;
        };
        let (count_offset, count) = ((address as u32 as usize).checked_sub(start)?, count as u32);
        if self.is_early() {
            let slots = initial_memory(self.data.clone()?, start, EARLY_TABLE_BYTES)?;
            return (count_offset == EARLY_COUNT_OFFSET)
                .then(|| InputTable::from_early_slots(&slots, count));
        }
        let is_from_circom = looks_up_a_size(self.code.get("getInputSignalSize")?)
            && self.constant("getInputSize") == Some(count)
            && count_offset.is_power_of_two();
        if !is_from_circom || count_offset > max_bytes {
            return None;
        }
        InputTable::from_slots(&initial_memory(self.data.clone()?, start, count_offset)?, count)
    }
}

/// Returns `length` bytes from the address `start`, as the data segments fill them.
pub(super) fn initial_memory(
    data: DataSectionReader,
    start: usize,
    length: usize,
) -> Option<Vec<u8>> {
    let mut memory = vec![0; length];
    for segment in data {
        let segment = segment.ok()?;
        let DataKind::Active { offset_expr, .. } = segment.kind else { return None };
        let address = constant(&first_operators(offset_expr.get_operators_reader()))? as usize;
        let from = segment.data.get(start.saturating_sub(address)..).unwrap_or_default();
        let to = memory.get_mut(address.saturating_sub(start)..).unwrap_or_default();
        let overlap = from.len().min(to.len());
        to[..overlap].copy_from_slice(&from[..overlap]);
    }
    Some(memory)
}

fn first_operators(code: OperatorsReader<'_>) -> Vec<Operator<'_>> {
    code.into_iter().map_while(Result::ok).take(MAX_OPERATORS).collect()
}

fn constant(code: &[Operator]) -> Option<u32> {
    if let [I32Const { value }, End] = code { Some(*value as u32) } else { None }
}

/// Whether `code` is circom's `getInputSignalSize`, which joins the halves of a name's hash, finds the
/// name's slot, and loads the size from that slot.
fn looks_up_a_size(code: &[Operator]) -> bool {
    matches!(
        code,
        [
            LocalGet { local_index: 0 },
            I64ExtendI32U,
            I64Const { value: 32 },
            I64Shl,
            LocalGet { local_index: 1 },
            I64ExtendI32U,
            I64Or,
            Call { .. },
            I32Load { memarg: MemArg { offset: 12, .. } },
            End,
        ]
    )
}
