//! Small circuits that the others are made of. A *bit* must already be held to 0 or 1, and bits come
//! with the lowest first.

use ark_ff::BigInteger;
use proofmill_snark::ScalarField;

use super::{Builder, Value};

impl<F: ScalarField> Builder<F> {
    /// Requires that `a = b`.
    pub fn equal(&mut self, a: &Value<F>, b: &Value<F>) {
        self.equal_if(&Value::from(1), a, b);
    }

    /// The same, unless `condition` is 0.
    pub fn equal_if(&mut self, condition: &Value<F>, a: &Value<F>, b: &Value<F>) {
        self.enforce(&(a - b), condition, &Value::from(0));
    }

    /// `a · b`.
    pub fn product(&mut self, a: &Value<F>, b: &Value<F>) -> Value<F> {
        self.multiply_add(a, b, &Value::from(0))
    }

    /// `a · b + c`, as one wire unless a factor is constant.
    pub(crate) fn multiply_add(&mut self, a: &Value<F>, b: &Value<F>, c: &Value<F>) -> Value<F> {
        if a.is_constant() || b.is_constant() {
            let (factor, other) = if a.is_constant() { (a, b) } else { (b, a) };
            return other * factor.get() + c;
        }
        let result = self.secret(a.get().times(&b.get()).plus(&c.get()));
        self.enforce(a, b, &(&result - c));
        result
    }

    /// A new wire that must be 0 or 1.
    pub fn bit(&mut self, value: bool) -> Value<F> {
        let bit = self.secret(if value { F::ONE } else { F::ZERO });
        self.enforce(&bit, &bit, &bit);
        bit
    }

    /// Requires that `value` is below `2^count`, and gives its bits, the lowest first.
    ///
    /// # Panics
    /// If `count` is over 297, where a value could have two sets of bits.
    pub fn bits(&mut self, value: &Value<F>, count: usize) -> Vec<Value<F>> {
        assert!(count < F::MODULUS_BIT_SIZE as usize);
        self.any_bits(value, count)
    }

    fn any_bits(&mut self, value: &Value<F>, count: usize) -> Vec<Value<F>> {
        let number = value.get().into_bigint();
        let bits: Vec<_> = (0..count).map(|place| self.bit(number.get_bit(place))).collect();
        self.equal(&Value::pack(&bits), value);
        bits
    }

    /// The bits of any element, as a number below the modulus.
    pub(crate) fn all_bits(&mut self, value: &Value<F>) -> Vec<Value<F>> {
        let bits = self.any_bits(value, F::MODULUS_BIT_SIZE as usize);
        let (most, mut is_level) = (F::NEG_ONE.into_bigint(), Value::from(1));
        for (place, bit) in bits.iter().enumerate().rev() {
            match most.get_bit(place) {
                true => is_level = self.product(&is_level, bit),
                false => self.enforce(&is_level, bit, &Value::from(0)),
            }
        }
        bits
    }

    /// 1 if `value` is 0, and otherwise 0.
    pub fn is_zero(&mut self, value: &Value<F>) -> Value<F> {
        let inverse = self.secret(value.get().inverse().unwrap_or(F::ZERO));
        let is_zero = self.secret(F::ONE - inverse.get() * value.get());
        self.enforce(&inverse, value, &is_zero.not());
        self.enforce(value, &is_zero, &Value::from(0));
        is_zero
    }

    /// `yes` if the bit is 1, and `no` if it is 0.
    pub fn select(&mut self, bit: &Value<F>, yes: &Value<F>, no: &Value<F>) -> Value<F> {
        self.multiply_add(&(yes - no), bit, no)
    }

    /// The item whose index has these bits.
    pub(crate) fn pick(&mut self, index: &[Value<F>], items: &[Value<F>]) -> Value<F> {
        assert_eq!(items.len(), 1 << index.len());
        let Some((top, rest)) = index.split_last() else { return items[0].clone() };
        let (low, high) = items.split_at(items.len() / 2);
        let (low, high) = (self.pick(rest, low), self.pick(rest, high));
        self.select(top, &high, &low)
    }

    /// The bit `enabled` at this index, and 0 at every other.
    pub(crate) fn one_hot(&mut self, enabled: &Value<F>, index: &[Value<F>]) -> Vec<Value<F>> {
        index.iter().fold(vec![enabled.clone()], |fewer, bit| {
            let high: Vec<_> = fewer.iter().map(|one| self.product(one, bit)).collect();
            let low: Vec<_> = fewer.iter().zip(&high).map(|(one, high)| one - high).collect();
            [low, high].concat()
        })
    }

    /// The value beside the bit that is 1, or 0 if none is. At most one may be.
    pub(crate) fn choose(&mut self, cases: &[(&Value<F>, &Value<F>)]) -> Value<F> {
        cases.iter().fold(Value::from(0), |sum, (bit, value)| self.multiply_add(value, bit, &sum))
    }

    /// `2^(unit · n)`, for the `n` with these bits.
    pub(crate) fn power_of_two(&mut self, unit: usize, bits: &[Value<F>]) -> Value<F> {
        bits.iter().enumerate().fold(Value::from(1), |power, (place, bit)| {
            self.select(bit, &power.shifted(unit << place), &power)
        })
    }
}

#[cfg(test)]
mod tests {
    use ark_ff::{AdditiveGroup, Field as _, PrimeField};

    use super::*;
    use crate::Field;

    /// Whether the bits of `number` pass for those of `value`, which it is congruent to.
    fn passes(number: <Field as PrimeField>::BigInt, value: Field) -> bool {
        let mut builder = Builder::constraining();
        let wire = builder.secret(value);
        builder.all_bits(&wire);
        let mut wires = builder.wires.to_vec();
        let (most, mut is_level, mut next) = (Field::NEG_ONE.into_bigint(), true, 3 + 298);
        for place in (0..298).rev() {
            wires[3 + place] = number.get_bit(place).into();
            is_level &= !most.get_bit(place) || number.get_bit(place);
            if most.get_bit(place) && place < 297 {
                (wires[next], next) = (is_level.into(), next + 1);
            }
        }
        builder.is_satisfied_by(&wires)
    }

    #[test]
    fn an_element_has_only_one_set_of_bits() {
        for value in [Field::ZERO, Field::from(5), Field::NEG_ONE] {
            assert!(passes(value.into_bigint(), value));
        }
        for value in [Field::ZERO, Field::from(5)] {
            let mut alias = Field::MODULUS;
            alias.add_with_carry(&value.into_bigint());
            assert!(!passes(alias, value));
        }
    }
}
