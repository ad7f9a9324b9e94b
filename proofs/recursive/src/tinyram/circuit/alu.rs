//! Arithmetic, logic, shifts and comparisons. All these instructions share one bit decomposition of
//! a `2W`-bit number. Each instruction defines that number, and takes its result and its flag from
//! the bits.

use super::cpu::Ops;
use crate::r1cs::{Builder, Value};
use crate::tinyram::instruction::Op::{self, *};

/// The instructions that set a register and the flag.
pub(super) const WRITING: [Op; 13] =
    [And, Or, Xor, Not, Add, Sub, Mull, Umulh, Smulh, Udiv, Umod, Shl, Shr];
/// The instructions that set only the flag.
pub(super) const COMPARING: [Op; 5] = [Cmpe, Cmpa, Cmpae, Cmpg, Cmpge];

/// A word, with its bits.
pub(super) struct Operand {
    pub(super) value: Value,
    pub(super) bits: Vec<Value>,
}

impl Operand {
    pub(super) fn new(builder: &mut Builder, value: Value, bits: usize) -> Self {
        Self { bits: builder.bits(&value, bits), value }
    }

    fn sign(&self) -> &Value {
        &self.bits[self.bits.len() - 1]
    }

    /// The word's value in two's complement.
    fn signed(&self) -> Value {
        &self.value - self.sign().shifted(self.bits.len())
    }

    fn magnitude(&self, builder: &mut Builder) -> Value {
        builder.select(self.sign(), &-self.signed(), &self.value)
    }
}

/// The outputs of the ALU. `result` and `flag` are 0 for an instruction that does not set them
/// here.
pub(super) struct Computed {
    pub(super) result: Value,
    pub(super) flag: Value,
    /// For a `read`, the word that the prover supplied, now constrained to `W` bits.
    pub(super) secret_word: Value,
}

pub(super) fn compute(
    builder: &mut Builder,
    ops: &Ops,
    x: &Operand,
    y: &Operand,
    secret_word: &Value,
) -> Computed {
    let (bits, one) = (x.bits.len(), Value::from(1));
    let (modulus, divides) = (one.shifted(bits), ops.any(&[Udiv, Umod]));

    let both: Vec<_> = x.bits.iter().zip(&y.bits).map(|(x, y)| builder.product(x, y)).collect();
    let (both, sum) = (Value::pack(&both), &x.value + &y.value);
    let difference = &x.value + &modulus - &y.value;
    let signed_difference = x.signed() + &modulus - y.signed();
    let (factor, magnitudes) =
        (factor(builder, ops, y), [x, y].map(|side| side.magnitude(builder)));
    let product = builder.product(&x.value, &factor);
    let signed_product = builder.product(&magnitudes[0], &magnitudes[1]);
    let (dividend, divisor) = (x.value.number(), y.value.number());
    let division = [dividend.checked_div(divisor), dividend.checked_rem(divisor)]
        .map(|part| builder.secret(part.unwrap_or(0).into()));

    let wide = builder.choose(&[
        (&ops.any(&[And]), &both),
        (&ops.any(&[Or]), &(&sum - &both)),
        (&ops.any(&[Xor]), &(&sum - both.shifted(1))),
        (&ops.any(&[Not]), &(&modulus - &one - &y.value)),
        (&ops.any(&[Add]), &sum),
        (&ops.any(&[Sub, Cmpe, Cmpae]), &difference),
        (&ops.any(&[Cmpa]), &(&difference - &one)),
        (&ops.any(&[Cmpge]), &signed_difference),
        (&ops.any(&[Cmpg]), &(&signed_difference - &one)),
        (&ops.any(&[Mull, Umulh, Shl, Shr]), &product),
        (&ops.any(&[Smulh]), &signed_product),
        (&divides, &(&division[0] + division[1].shifted(bits))),
        (&ops.any(&[Read]), secret_word),
    ]);
    let wide_bits = builder.bits(&wide, 2 * bits);
    let [low, high] = [&wide_bits[..bits], &wide_bits[bits..]].map(Value::pack);
    let [low_is_zero, high_is_zero, y_is_zero] =
        [&low, &high, &y.value].map(|value| builder.is_zero(value));

    // The quotient is `low`, and the remainder `high`. Both are 0 for a divisor of 0.
    let by_zero = builder.product(&divides, &y_is_zero);
    builder.equal_if(&by_zero, &wide, &Value::from(0));
    let (by_nonzero, restored) = (&divides - &by_zero, builder.multiply_add(&low, &y.value, &high));
    builder.equal_if(&by_nonzero, &restored, &x.value);
    let room = builder.product(&(&y.value - &one - &high), &by_nonzero);
    builder.bits(&room, bits);

    // A signed product fits in a word if its magnitude is below `2^(W−1)`, or if the product is
    // exactly `−2^(W−1)`.
    let signs_differ = builder.select(x.sign(), &y.sign().not(), y.sign());
    let is_zero = builder.product(&low_is_zero, &high_is_zero);
    let is_negative = builder.product(&signs_differ, &is_zero.not());
    let is_small = builder.product(&high_is_zero, &wide_bits[bits - 1].not());
    let is_edge = builder.is_zero(&(&wide - one.shifted(bits - 1)));
    let fits = builder.multiply_add(&is_edge, &is_negative, &is_small);

    let result = builder.choose(&[
        (&ops.any(&[And, Or, Xor, Not, Add, Sub, Mull, Udiv, Shl]), &low),
        (&ops.any(&[Umulh, Umod, Shr]), &high),
        (&ops.any(&[Smulh]), &(&high + is_negative.shifted(bits - 1))),
    ]);
    let carry = &wide_bits[bits];
    let flag = builder.choose(&[
        (&ops.any(&[And, Or, Xor, Not, Cmpe]), &low_is_zero),
        (&ops.any(&[Add, Cmpa, Cmpae, Cmpg, Cmpge]), carry),
        (&ops.any(&[Sub]), &carry.not()),
        (&ops.any(&[Mull, Umulh]), &high_is_zero.not()),
        (&ops.any(&[Smulh]), &fits.not()),
        (&ops.any(&[Shl]), x.sign()),
        (&ops.any(&[Shr]), &x.bits[0]),
    ]);
    Computed { result, flag: flag + by_zero, secret_word: low }
}

/// Returns the factor that `x` is multiplied by. A left shift is a product with `2^y`, and a right
/// shift is the high half of a product with `2^(W − y)`. For `y ≥ W`, both shifts give 0.
fn factor(builder: &mut Builder, ops: &Ops, y: &Operand) -> Value {
    let (distance, beyond) = y.bits.split_at(y.bits.len().ilog2() as usize);
    let left = builder.power_of_two(1, distance);
    let right = builder.power_of_two(1, &distance.iter().map(Value::not).collect::<Vec<_>>());
    let power = builder.choose(&[(&ops.any(&[Shl]), &left), (&ops.any(&[Shr]), &right.shifted(1))]);
    let is_within = builder.is_zero(&Value::pack(beyond));
    let shifting = builder.product(&power, &is_within);
    builder.multiply_add(&y.value, &ops.any(&[Mull, Umulh]), &shifting)
}
