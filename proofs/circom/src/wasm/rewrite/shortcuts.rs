//! Functions that handle the usual operands quickly, and pass all others to circom's own function,
//! whose index is `original`.
//!
//! circom's wasm keeps a field element in 40 bytes: a header of 64 bits, and then a 256-bit number. If
//! the header's top bit is clear, the element is *short*, and its value is the signed number in the
//! header's lower half. Otherwise the element is *long*, and the header's next bit says whether the
//! number is in Montgomery form. Some of circom's functions change the form of an operand, and a
//! shortcut makes the same change.

use wasm_encoder::{BlockType, Function, InstructionSink};

use super::library::Routine;
use super::limbs::{Limbs, function, limbs_from, load, offset, store};

const HEADER_BYTES: u64 = 8;
const LONG: i64 = i64::MIN;
const MONTGOMERY: i64 = 1 << 62;
const SHORT_SIGN: i64 = 1 << 31;

fn pass_on(code: &mut InstructionSink, parameter_count: u32, original: u32) {
    for parameter in 0..parameter_count {
        code.local_get(parameter);
    }
    code.return_call(original);
}

/// Calls a function of the host, which answers 0 if it leaves these operands to the wasm.
pub(super) fn native(parameter_count: u32, import: u32, original: u32) -> Function {
    function(0, |code| {
        for parameter in 0..parameter_count {
            code.local_get(parameter);
        }
        code.call(import).br_if(0);
        pass_on(code, parameter_count, original);
    })
}

/// circom computes `x ** n` with a squaring for each of the 256 bits that `n` could have. Leaving out
/// the zero bytes at the top of `n` only leaves out squarings of 1.
pub(super) fn power(original: u32) -> Function {
    let [exponent, length, result] = [1, 2, 3];
    function(0, |code| {
        code.block(BlockType::Empty);
        push_overlap(code, exponent, result);
        code.br_if(0).loop_(BlockType::Empty);
        code.local_get(length).i32_const(2).i32_lt_u().br_if(1);
        code.local_get(exponent).local_get(length).i32_add().i32_const(1).i32_sub();
        code.i32_load8_u(offset(0)).br_if(1);
        code.local_get(length).i32_const(1).i32_sub().local_set(length);
        code.br(0).end().end();
        pass_on(code, 4, original);
    })
}

/// Writes a signed 64-bit number as a 256-bit one.
pub(super) fn widen(original: u32) -> Function {
    let [result, value] = [0, 1];
    let zero = 2;
    function(1, |code| {
        code.local_get(value).i64_const(0).i64_ge_s().if_(BlockType::Empty);
        store(code, result, [value, zero, zero, zero]);
        code.return_().end();
        pass_on(code, 2, original);
    })
}

/// Gives an element's lowest 32 bits, to index an array.
pub(super) fn to_index(original: u32) -> Function {
    let [element, header] = [0, 1];
    function(1, |code| {
        code.local_get(element).i64_load(offset(0)).local_set(header);
        push_has_form(code, header, LONG | SHORT_SIGN, 0);
        code.if_(BlockType::Empty).local_get(header).i32_wrap_i64().return_().end();
        push_has_form(code, header, LONG | MONTGOMERY, LONG);
        code.if_(BlockType::Empty);
        // circom counts the upper half of the field as negative.
        push_limb(code, element, 3);
        code.i64_eqz().if_(BlockType::Empty);
        code.local_get(element).i32_load(offset(HEADER_BYTES)).return_().end().end();
        pass_on(code, 1, original);
    })
}

/// Compares two elements, and writes a short 0 or 1.
pub(super) fn compare(comparison: Routine, original: u32) -> Function {
    let [result, left, right, left_header, right_header] = [0, 1, 2, 3, 4];
    let operands = [(left, left_header), (right, right_header)];
    // Compares the two signed numbers on the stack. The result's address lies beneath them.
    let answer = |code: &mut InstructionSink| {
        match comparison {
            Routine::Equal => code.i64_eq(),
            Routine::NotEqual => code.i64_ne(),
            Routine::Greater => code.i64_gt_s(),
            Routine::GreaterOrEqual => code.i64_ge_s(),
            Routine::Less => code.i64_lt_s(),
            _ => code.i64_le_s(),
        };
        code.i64_extend_i32_u().i64_store(offset(0)).return_();
    };
    function(2, |code| {
        for (element, header) in operands {
            code.local_get(element).i64_load(offset(0)).local_tee(header);
        }
        code.i64_or().i64_const(0).i64_ge_s().if_(BlockType::Empty).local_get(result);
        code.local_get(left_header).i64_extend32_s().local_get(right_header).i64_extend32_s();
        answer(code);
        code.end();

        for (element, header) in operands {
            make_long_unless_negative(code, element, header);
        }
        if matches!(comparison, Routine::Equal | Routine::NotEqual) {
            code.local_get(left_header).local_get(right_header).i64_xor().local_set(left_header);
            push_has_form(code, left_header, LONG | MONTGOMERY, 0);
            code.if_(BlockType::Empty).local_get(result).i64_const(0);
            for at in 0..4 {
                push_limb(code, left, at);
                push_limb(code, right, at);
                code.i64_xor().i64_or();
            }
            code.i64_const(0);
            answer(code);
        } else {
            code.block(BlockType::Empty);
            for (element, header) in operands {
                push_has_form(code, header, LONG | MONTGOMERY, LONG);
                code.i32_eqz().br_if(0);
                push_limb(code, element, 0);
                code.i64_const(63).i64_shr_u();
                for at in 1..4 {
                    push_limb(code, element, at);
                    code.i64_or();
                }
                code.i64_const(0).i64_ne().br_if(0);
            }
            code.local_get(result);
            push_limb(code, left, 0);
            push_limb(code, right, 0);
            answer(code);
        }
        code.end();
        pass_on(code, 3, original);
    })
}

fn make_long_unless_negative(code: &mut InstructionSink, element: u32, header: u32) {
    push_has_form(code, header, LONG | SHORT_SIGN, 0);
    code.if_(BlockType::Empty);
    code.local_get(element).local_get(header).i64_extend32_s().local_tee(header);
    code.i64_store(offset(HEADER_BYTES));
    for at in 1..4 {
        code.local_get(element).i64_const(0).i64_store(offset(HEADER_BYTES + 8 * at));
    }
    code.local_get(element).local_get(header).i64_const(LONG).i64_or().local_tee(header);
    code.i64_store(offset(0)).end();
}

/// Shifts a 256-bit number by fewer than 256 bits.
pub(super) fn shift(direction: Routine, original: u32) -> Function {
    const NUMBER: Limbs = limbs_from(3);
    let [result, operand, count] = [0, 1, 2];
    let [bits, zero] = [7, 8];
    let is_left = direction == Routine::ShiftLeft;
    // Bits move towards the start of this list.
    let mut limbs = NUMBER;
    if is_left {
        limbs.reverse();
    }
    let limb = |at: usize| limbs.get(at).copied().unwrap_or(zero);
    let shift_by = |code: &mut InstructionSink, left| {
        if left {
            code.i64_shl()
        } else {
            code.i64_shr_u()
        };
    };
    function(6, |code| {
        push_overlap(code, result, operand);
        code.local_get(count).i32_const(256).i32_ge_u().i32_or().if_(BlockType::Empty);
        pass_on(code, 3, original);
        code.end();

        load(code, operand, NUMBER);
        for step in [2, 1] {
            code.local_get(count).i32_const(64 * step as i32).i32_and().if_(BlockType::Empty);
            for at in 0..4 {
                code.local_get(limb(at + step)).local_set(limb(at));
            }
            code.end();
        }
        code.local_get(count).i64_extend_i32_u().local_set(bits);
        for at in 0..4 {
            code.local_get(limb(at)).local_get(bits);
            shift_by(code, is_left);
            // wasm shifts by a count modulo 64, so a shift by `64 - bits` takes two steps.
            code.local_get(limb(at + 1)).i64_const(1);
            shift_by(code, !is_left);
            code.local_get(bits).i64_const(63).i64_xor();
            shift_by(code, !is_left);
            code.i64_or().local_set(limb(at));
        }
        store(code, result, NUMBER);
    })
}

/// Pushes whether the header's bits under `mask` are `form`.
fn push_has_form(code: &mut InstructionSink, header: u32, mask: i64, form: i64) {
    code.local_get(header).i64_const(mask).i64_and().i64_const(form).i64_eq();
}

fn push_limb(code: &mut InstructionSink, element: u32, at: u64) {
    code.local_get(element).i64_load(offset(HEADER_BYTES + 8 * at));
}

/// Pushes whether the 256-bit numbers at two addresses share a byte.
fn push_overlap(code: &mut InstructionSink, first: u32, second: u32) {
    code.local_get(first).local_get(second).i32_sub().i32_const(31).i32_add();
    code.i32_const(63).i32_lt_u();
}
