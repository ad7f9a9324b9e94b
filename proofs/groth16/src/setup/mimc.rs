//! MiMC in the field of BLS12-381's scalars, as two constraints a round.

use ark_bls12_381::Fr;
use ark_ff::{Field as _, PrimeField};
use proofmill_circom::limbs;
use proofmill_circuit::mimc::{self, Arithmetic, Field, Number};

use super::r1cs::{Builder, ONE, Wire, value_of};

pub(super) type Preimage = mimc::Preimage<Scalars>;
type Terms = Vec<(Wire, Fr)>;

pub(super) struct Scalars;

impl Field for Scalars {
    type Element = Fr;
    const SIZE: &str = "the order of BLS12-381's groups, a little under 2^255";
    const BYTES: usize = 32;

    fn element(number: &Number) -> Option<Fr> {
        Fr::from_bigint(limbs(number))
    }

    fn number(element: Fr) -> Number {
        let limbs = element.into_bigint().0;
        std::array::from_fn(|at| limbs[at / 8].to_le_bytes()[at % 8])
    }

    fn add(a: Fr, b: Fr) -> Fr {
        a + b
    }

    fn mul(a: Fr, b: Fr) -> Fr {
        a * b
    }
}

impl Arithmetic for Builder {
    type Value = Terms;
    type Constant = Fr;

    fn add(&mut self, a: Terms, b: Terms) -> Terms {
        [a, b].concat()
    }

    fn offset(&mut self, a: Terms, constant: Fr) -> Terms {
        [a, vec![(ONE, constant)]].concat()
    }

    fn square(&mut self, a: Terms) -> Terms {
        self.mul_add(a.clone(), a, Terms::new())
    }

    fn mul_add(&mut self, a: Terms, b: Terms, c: Terms) -> Terms {
        let result = (
            self.wire(|values| value_of(&a, values) * value_of(&b, values) + value_of(&c, values)),
            Fr::ONE,
        );
        let product: Terms =
            c.iter().map(|&(wire, coefficient)| (wire, -coefficient)).chain([result]).collect();
        self.enforce(&a, &b, &product);
        vec![result]
    }
}

/// The hash is the first public wire. With the context's row, 4,095 rounds just fill 8,192.
pub(super) fn build(builder: &mut Builder, preimage: &Preimage, input: [Fr; 2]) {
    let input = input.map(|value| vec![(builder.wire(|_| value), Fr::ONE)]);
    mimc::hash(builder, input, preimage.constants());
    builder.publish_the_last_wire(1);
}
