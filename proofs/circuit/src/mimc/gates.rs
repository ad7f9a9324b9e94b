//! MiMC as gates over a ring, which is how ZKBoo proves it.

use std::sync::Arc;

use proofmill_core::{Params, Result, Witness};

use super::{Arithmetic, Field, NAME, Number, Preimage, constants, hash};
use crate::ring::{Builder, Circuit, Fp, Netlist, Ring, Wire, element_at, pack};
use crate::{Definition, Gates, PublicWires, Relation};

/// Proves knowledge of a MiMC preimage in the field [`Fp`].
#[derive(Clone, Copy)]
pub struct Mimc;

impl Mimc {
    /// Builds the netlist. Its two inputs and its output, the hash, are one element each.
    pub fn netlist<R: Ring>(rounds: usize) -> Netlist<R> {
        let mut gates = Builder::new();
        let input = [(); 2].map(|()| gates.input(1)[0]);
        let hash =
            hash(&mut gates, input, &constants(rounds, Fp::BYTES, |number| element_at(number, 0)));
        gates.output(&[hash]);
        gates.finish()
    }
}

impl<R: Ring> Arithmetic for Builder<R> {
    type Value = Wire<R>;
    type Constant = R;

    fn add(&mut self, a: Wire<R>, b: Wire<R>) -> Wire<R> {
        Builder::add(self, a, b)
    }

    fn offset(&mut self, a: Wire<R>, constant: R) -> Wire<R> {
        Builder::add(self, a, constant.into())
    }

    fn square(&mut self, a: Wire<R>) -> Wire<R> {
        self.mul(a, a)
    }

    fn mul_add(&mut self, a: Wire<R>, b: Wire<R>, c: Wire<R>) -> Wire<R> {
        let product = self.mul(a, b);
        Builder::add(self, c, product)
    }
}

impl Field for Fp {
    type Element = Self;
    const SIZE: &str = "2^128 - 173";
    const BYTES: usize = 16;

    fn element(number: &Number) -> Option<Self> {
        element_at(number, 0).filter(|_| number[Self::BYTES..] == [0; 16])
    }

    fn number(element: Self) -> Number {
        let mut number = Number::default();
        number[..Self::BYTES].copy_from_slice(&element.to_bits().to_le_bytes());
        number
    }

    fn add(a: Self, b: Self) -> Self {
        a.plus(b)
    }

    fn mul(a: Self, b: Self) -> Self {
        a.times(b)
    }
}

impl Definition for Mimc {
    fn name(&self) -> &str {
        NAME
    }

    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        super::params(given)
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        Preimage::<Fp>::public(given)
    }

    fn compile(&self, params: &Params) -> Result<Arc<dyn Relation>> {
        let rounds = super::rounds(params)?;
        Ok(Arc::new(Compiled(Preimage::new(rounds), Self::netlist(rounds).compile(&[])?)))
    }

    fn sample_witness(&self, _: &Params) -> Result<Witness> {
        Ok(super::sample_witness())
    }
}

struct Compiled(Preimage<Fp>, Circuit<Fp>);

impl Relation for Compiled {
    fn gates(&self) -> Gates<'_> {
        Gates::Field(&self.1)
    }

    fn evaluate(&self, witness: &Witness) -> Result<(Witness, Vec<String>)> {
        self.0.evaluate(witness)
    }

    fn claim(&self, public: &[String]) -> Result<PublicWires> {
        Ok(PublicWires {
            input: Vec::new(),
            output: pack(&[Preimage::<Fp>::read_hash(public)?]).to_vec(),
        })
    }
}
