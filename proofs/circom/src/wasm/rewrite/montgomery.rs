//! Modular arithmetic on 64-bit limbs, with the 128-bit instructions of wasm's wide arithmetic.
//! circom's own functions use 32-bit limbs.
//!
//! Each function takes the addresses of its operands and then of its result. As in circom's library, a
//! result is corrected by the modulus at most once. So the two agree on every 256-bit operand, even on
//! one that is not below the modulus.

use wasm_encoder::{BlockType, Function, InstructionSink};

use super::limbs::{Limbs, function, limbs_from, load, offset, store};
use crate::Value;
use crate::wasm::inverse::inverse_modulo_word;

// No function has more than three parameters, so the locals from 3 on are free in each.
const X: Limbs = limbs_from(3);
const Y: Limbs = limbs_from(7);
const TOTAL: Limbs = limbs_from(11);
/// The fifth and sixth limbs of [`TOTAL`].
const TOP: [u32; 2] = [15, 16];
const CARRY: u32 = 17;
const FACTOR: u32 = 18;
const LOCAL_COUNT: u32 = 17;

pub(super) fn add(modulus: &Value) -> Function {
    function(LOCAL_COUNT, |code| {
        load(code, 0, X);
        load(code, 1, Y);
        add_limbs(code, TOTAL, X, Y);
        code.local_get(CARRY).local_set(TOP[0]);
        subtract_modulus_if_reached(code, modulus);
        store(code, 2, TOTAL);
    })
}

pub(super) fn subtract(modulus: &Value) -> Function {
    function(LOCAL_COUNT, |code| {
        load(code, 0, X);
        load(code, 1, Y);
        subtract_limbs(code, TOTAL, X, Y);
        for (limb, constant) in Y.into_iter().zip(modulus.0) {
            code.local_get(CARRY).i64_const(constant as i64).i64_and().local_set(limb);
        }
        add_limbs(code, TOTAL, TOTAL, Y);
        store(code, 2, TOTAL);
    })
}

pub(super) fn multiply(modulus: &Value) -> Function {
    product(modulus, [0, 1, 2])
}

pub(super) fn square(modulus: &Value) -> Function {
    product(modulus, [0, 0, 1])
}

pub(super) fn from_montgomery(modulus: &Value) -> Function {
    function(LOCAL_COUNT, |code| {
        load(code, 0, TOTAL);
        for _ in TOTAL {
            cancel_lowest_limb(code, modulus);
        }
        store_product(code, modulus, 1);
    })
}

/// Koç, Acar and Kaliski's "coarsely integrated operand scanning".
fn product(modulus: &Value, [left, right, result]: [u32; 3]) -> Function {
    function(LOCAL_COUNT, |code| {
        for round in 0..4 {
            code.local_get(right).i64_load(offset(8 * round)).local_set(FACTOR);
            for (limb, at) in TOTAL.into_iter().zip(0..) {
                code.local_get(FACTOR).local_get(left).i64_load(offset(8 * at)).i64_mul_wide_u();
                if round > 0 {
                    add_word(code, limb);
                }
                if at > 0 {
                    add_word(code, CARRY);
                }
                code.local_set(CARRY).local_set(limb);
            }
            code.local_get(TOP[0]).i64_const(0);
            add_word(code, CARRY);
            code.local_set(TOP[1]).local_set(TOP[0]);
            cancel_lowest_limb(code, modulus);
        }
        store_product(code, modulus, result);
    })
}

/// Adds the multiple of the modulus that makes the total's lowest limb 0, and drops that limb.
fn cancel_lowest_limb(code: &mut InstructionSink, modulus: &Value) {
    let multiplier = inverse_modulo_word(modulus.0[0]).wrapping_neg();
    code.local_get(TOTAL[0]).i64_const(multiplier as i64).i64_mul().local_set(FACTOR);
    for (at, constant) in modulus.0.into_iter().enumerate() {
        code.local_get(FACTOR).i64_const(constant as i64).i64_mul_wide_u();
        add_word(code, TOTAL[at]);
        if at == 0 {
            code.local_set(CARRY).drop();
        } else {
            add_word(code, CARRY);
            code.local_set(CARRY).local_set(TOTAL[at - 1]);
        }
    }
    code.local_get(TOP[0]).local_get(TOP[1]);
    add_word(code, CARRY);
    code.local_set(TOP[0]).local_set(TOTAL[3]);
}

/// Few products reach the modulus, so the highest limbs are looked at first.
fn store_product(code: &mut InstructionSink, modulus: &Value, result: u32) {
    code.local_get(TOTAL[3]).i64_const(modulus.0[3] as i64).i64_ge_u();
    code.local_get(TOP[0]).i32_wrap_i64().i32_or().if_(BlockType::Empty);
    subtract_modulus_if_reached(code, modulus);
    code.end();
    store(code, result, TOTAL);
}

fn subtract_modulus_if_reached(code: &mut InstructionSink, modulus: &Value) {
    for (limb, constant) in Y.into_iter().zip(modulus.0) {
        code.i64_const(constant as i64).local_set(limb);
    }
    subtract_limbs(code, X, TOTAL, Y);
    code.local_get(TOP[0]).local_get(CARRY).i64_add().local_set(CARRY);
    for (limb, difference) in TOTAL.into_iter().zip(X) {
        code.local_get(limb).local_get(difference);
        code.local_get(CARRY).i64_const(0).i64_lt_s().select().local_set(limb);
    }
}

/// Adds a local to the 128-bit number that is on the stack.
fn add_word(code: &mut InstructionSink, word: u32) {
    code.local_get(word).i64_const(0).i64_add128();
}

/// Leaves 1 in [`CARRY`] if the sum overflows, and otherwise 0.
fn add_limbs(code: &mut InstructionSink, sum: Limbs, left: Limbs, right: Limbs) {
    for at in 0..4 {
        code.local_get(left[at]).i64_const(0);
        add_word(code, right[at]);
        if at > 0 {
            add_word(code, CARRY);
        }
        code.local_set(CARRY).local_set(sum[at]);
    }
}

/// Leaves -1 in [`CARRY`] if the difference is negative, and otherwise 0.
fn subtract_limbs(code: &mut InstructionSink, difference: Limbs, left: Limbs, right: Limbs) {
    for at in 0..4 {
        code.local_get(left[at]).i64_const(0).local_get(right[at]).i64_const(0).i64_sub128();
        if at > 0 {
            code.local_get(CARRY).local_get(CARRY).i64_add128();
        }
        code.local_set(CARRY).local_set(difference[at]);
    }
}
