//! Helpers for writing wasm that works on numbers of four 64-bit limbs, lowest limb first.

use wasm_encoder::{Function, InstructionSink, MemArg, ValType};

/// The locals that hold a number's limbs.
pub(super) type Limbs = [u32; 4];

/// The four locals that start at `first`.
pub(super) const fn limbs_from(first: u32) -> Limbs {
    [first, first + 1, first + 2, first + 3]
}

/// Builds a function whose parameters are followed by `local_count` locals of 64 bits.
pub(super) fn function(local_count: u32, write: impl FnOnce(&mut InstructionSink)) -> Function {
    let mut function = Function::new([(local_count, ValType::I64)]);
    write(&mut function.instructions());
    function.instructions().end();
    function
}

pub(super) fn offset(bytes: u64) -> MemArg {
    MemArg { offset: bytes, align: 0, memory_index: 0 }
}

/// Loads the number whose address is in the local `address`.
pub(super) fn load(code: &mut InstructionSink, address: u32, number: Limbs) {
    for (limb, at) in number.into_iter().zip(0..) {
        code.local_get(address).i64_load(offset(8 * at)).local_set(limb);
    }
}

pub(super) fn store(code: &mut InstructionSink, address: u32, number: Limbs) {
    for (limb, at) in number.into_iter().zip(0..) {
        code.local_get(address).local_get(limb).i64_store(offset(8 * at));
    }
}
