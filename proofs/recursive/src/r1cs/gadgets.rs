//! Small circuits that the larger ones are built from. An argument called a *bit* must already be
//! constrained to 0 or 1. Lists of bits have the lowest bit first.

use ark_ff::BigInteger;
use proofmill_snark::ScalarField;

use super::{Builder, Value};

impl<F: ScalarField> Builder<F> {
    /// Requires that `a = b`.
    pub fn equal(&mut self, a: &Value<F>, b: &Value<F>) {
        self.equal_if(&Value::from(1), a, b);
    }

    /// Requires that `a = b`, unless `condition` is 0.
    pub fn equal_if(&mut self, condition: &Value<F>, a: &Value<F>, b: &Value<F>) {
        self.enforce(&(a - b), condition, &Value::from(0));
    }

    /// `a · b`.
    pub fn product(&mut self, a: &Value<F>, b: &Value<F>) -> Value<F> {
        self.multiply_add(a, b, &Value::from(0))
    }

    /// Returns `a · b + c`. The result is one new wire unless a factor is constant.
    pub(crate) fn multiply_add(&mut self, a: &Value<F>, b: &Value<F>, c: &Value<F>) -> Value<F> {
        if a.is_constant() || b.is_constant() {
            let (factor, other) = if a.is_constant() { (a, b) } else { (b, a) };
            return other * factor.get() + c;
        }
        let result = self.secret(a.get().times(&b.get()).plus(&c.get()));
        self.enforce(a, b, &(&result - c));
        result
    }

    /// Adds a wire that must be 0 or 1.
    pub fn bit(&mut self, value: bool) -> Value<F> {
        let bit = self.secret(if value { F::ONE } else { F::ZERO });
        self.enforce(&bit, &bit, &bit);
        bit
    }

    /// Requires that `value` is below `2^count`, and returns its bits, lowest first.
    ///
    /// # Panics
    /// If `count` exceeds 297, because a value could then have two different lists of bits.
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

    /// Returns the bits of any element, and requires that they form a number below the modulus.
    pub(crate) fn all_bits(&mut self, value: &Value<F>) -> Vec<Value<F>> {
        let bits = self.any_bits(value, F::MODULUS_BIT_SIZE as usize);
        let (largest, mut matches_so_far) = (F::NEG_ONE.into_bigint(), Value::from(1));
        for (place, bit) in bits.iter().enumerate().rev() {
            match largest.get_bit(place) {
                true => matches_so_far = self.product(&matches_so_far, bit),
                false => self.enforce(&matches_so_far, bit, &Value::from(0)),
            }
        }
        bits
    }

    /// Returns 1 if `value` is 0, and 0 otherwise.
    pub fn is_zero(&mut self, value: &Value<F>) -> Value<F> {
        let inverse = self.secret(value.get().inverse().unwrap_or(F::ZERO));
        let is_zero = self.secret(F::ONE - inverse.get() * value.get());
        self.enforce(&inverse, value, &is_zero.not());
        self.enforce(value, &is_zero, &Value::from(0));
        is_zero
    }

    /// Returns `yes` if `bit` is 1, and `no` if `bit` is 0.
    pub fn select(&mut self, bit: &Value<F>, yes: &Value<F>, no: &Value<F>) -> Value<F> {
        self.multiply_add(&(yes - no), bit, no)
    }

    /// Returns the item whose index has the bits `index`.
    pub(crate) fn pick(&mut self, index: &[Value<F>], items: &[Value<F>]) -> Value<F> {
        assert_eq!(items.len(), 1 << index.len());
        let Some((top, rest)) = index.split_last() else { return items[0].clone() };
        let (low, high) = items.split_at(items.len() / 2);
        let (low, high) = (self.pick(rest, low), self.pick(rest, high));
        self.select(top, &high, &low)
    }

    /// Returns a list with the bit `enabled` at position `index`, and 0 everywhere else.
    pub(crate) fn one_hot(&mut self, enabled: &Value<F>, index: &[Value<F>]) -> Vec<Value<F>> {
        index.iter().fold(vec![enabled.clone()], |fewer, bit| {
            let high: Vec<_> = fewer.iter().map(|one| self.product(one, bit)).collect();
            let low: Vec<_> = fewer.iter().zip(&high).map(|(one, high)| one - high).collect();
            [low, high].concat()
        })
    }

    /// Returns the value whose bit is 1, or 0 if all bits are 0. At most one bit may be 1.
    pub(crate) fn choose(&mut self, cases: &[(&Value<F>, &Value<F>)]) -> Value<F> {
        cases.iter().fold(Value::from(0), |sum, (bit, value)| self.multiply_add(value, bit, &sum))
    }

    /// Returns `2^(unit · n)`, where `n` is the number with these bits.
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

    /// Whether the circuit accepts the bits of `number` as the bits of `value`. The two are
    /// congruent.
    fn accepts(number: <Field as PrimeField>::BigInt, value: Field) -> bool {
        let mut builder = Builder::constraining();
        let wire = builder.secret(value);
        builder.all_bits(&wire);
        let mut wires = builder.wires.to_vec();
        let (largest, mut matches_so_far, mut next) = (Field::NEG_ONE.into_bigint(), true, 3 + 298);
        for place in (0..298).rev() {
            wires[3 + place] = number.get_bit(place).into();
            matches_so_far &= !largest.get_bit(place) || number.get_bit(place);
            if largest.get_bit(place) && place < 297 {
                (wires[next], next) = (matches_so_far.into(), next + 1);
            }
        }
        builder.is_satisfied_by(&wires)
    }

    #[test]
    fn an_element_has_only_one_set_of_bits() {
        for value in [Field::ZERO, Field::from(5), Field::NEG_ONE] {
            assert!(accepts(value.into_bigint(), value));
        }
        for value in [Field::ZERO, Field::from(5)] {
            let mut alias = Field::MODULUS;
            alias.add_with_carry(&value.into_bigint());
            assert!(!accepts(alias, value));
        }
    }
}
