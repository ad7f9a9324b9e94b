//! MiMC in the field of a curve's scalars, as two constraints a round.

use std::marker::PhantomData;

use ark_ff::PrimeField;
use proofmill_circom::{Value, limbs};
use proofmill_circuit::mimc::{self, Arithmetic, Field, Number};

use super::r1cs::{Builder, ONE, Wire, value_of};

pub(super) type Preimage<F> = mimc::Preimage<Scalars<F>>;
type Terms<F> = Vec<(Wire, F)>;

pub(super) struct Scalars<F>(PhantomData<F>);

impl<F: PrimeField<BigInt = Value>> Field for Scalars<F> {
    type Element = F;
    const SIZE: &str = match F::MODULUS_BIT_SIZE {
        254 => "the order of BN254's groups, a little under 2^254",
        _ => "the order of BLS12-381's groups, a little under 2^255",
    };
    const BYTES: usize = 32;

    fn element(number: &Number) -> Option<F> {
        F::from_bigint(limbs(number))
    }

    fn number(element: F) -> Number {
        let limbs = element.into_bigint().0;
        std::array::from_fn(|at| limbs[at / 8].to_le_bytes()[at % 8])
    }

    fn add(a: F, b: F) -> F {
        a + b
    }

    fn mul(a: F, b: F) -> F {
        a * b
    }
}

impl<F: PrimeField> Arithmetic for Builder<F> {
    type Value = Terms<F>;
    type Constant = F;

    fn add(&mut self, a: Terms<F>, b: Terms<F>) -> Terms<F> {
        [a, b].concat()
    }

    fn offset(&mut self, a: Terms<F>, constant: F) -> Terms<F> {
        [a, vec![(ONE, constant)]].concat()
    }

    fn square(&mut self, a: Terms<F>) -> Terms<F> {
        self.mul_add(a.clone(), a, Terms::new())
    }

    fn mul_add(&mut self, a: Terms<F>, b: Terms<F>, c: Terms<F>) -> Terms<F> {
        let result = (
            self.wire(|values| value_of(&a, values) * value_of(&b, values) + value_of(&c, values)),
            F::ONE,
        );
        let product: Terms<F> =
            c.iter().map(|&(wire, coefficient)| (wire, -coefficient)).chain([result]).collect();
        self.enforce(&a, &b, &product);
        vec![result]
    }
}

/// The hash is the first public wire. On BLS12-381, 4,095 rounds just fill 8,192 rows.
pub(super) fn build<F: PrimeField<BigInt = Value>>(
    builder: &mut Builder<F>,
    preimage: &Preimage<F>,
    input: [F; 2],
) {
    let input = input.map(|value| vec![(builder.wire(|_| value), F::ONE)]);
    mimc::hash(builder, input, preimage.constants());
    builder.publish_the_last_wire(1);
}
