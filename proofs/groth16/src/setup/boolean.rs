//! Boolean circuits as constraints: one for each XOR or AND of two wires, and 34 for a 32-bit sum.
//!
//! Only inputs and the bits of sums need a constraint that keeps them to 0 and 1. The public input's
//! bits, and then the output's, are packed into the public wires.

use std::cell::RefCell;
use std::collections::VecDeque;

use ark_ff::{Field, PrimeField};
use proofmill_circuit::ring::{self, CoreStep, Node, Ring};
use proofmill_circuit::{Gates, PublicWires, word};
use proofmill_core::{Control, Result};

use super::r1cs::{Builder, ONE, Wire, value_of};

/// Whole bytes that stay below the modulus, so that no two strings of bits give one wire's value.
pub(super) const PACKED_BYTES: usize = 31;

/// A wire's value, or 1 minus that value if `flipped`. The wire [`ONE`] gives both constants.
#[derive(Clone, Copy, PartialEq)]
struct Bit {
    wire: Wire,
    flipped: bool,
}

const FALSE: Bit = Bit { wire: ONE, flipped: true };
const TRUE: Bit = Bit { wire: ONE, flipped: false };

impl Bit {
    fn of(value: bool) -> Self {
        if value { TRUE } else { FALSE }
    }

    fn times<F: Field>(self, factor: F) -> [(Wire, F); 2] {
        match self {
            FALSE => [(ONE, F::ZERO); 2],
            Self { wire, flipped: false } => [(wire, factor), (ONE, F::ZERO)],
            Self { wire, flipped: true } => [(wire, -factor), (ONE, factor)],
        }
    }

    fn value<F: Field>(self, values: &[F]) -> bool {
        (values[self.wire as usize] == F::ONE) != self.flipped
    }
}

/// The number with these bits, the lowest first.
fn weighted<F: Field>(bits: &[Bit]) -> Vec<(Wire, F)> {
    let weights = std::iter::successors(Some(F::ONE), |weight| Some(weight.double()));
    bits.iter().zip(weights).flat_map(|(bit, weight)| bit.times(weight)).collect()
}

fn element<F: Field>(value: bool) -> F {
    if value { F::ONE } else { F::ZERO }
}

struct Bits<'a, F: Copy> {
    builder: RefCell<&'a mut Builder<F>>,
    /// What a circuit of words has yet to read of its input.
    unread: VecDeque<Bit>,
    control: &'a Control,
}

impl<F: PrimeField> Bits<'_, F> {
    fn free(&self, value: impl FnOnce(&[F]) -> bool) -> Bit {
        let mut builder = self.builder.borrow_mut();
        let wire = builder.wire(|values| element(value(values)));
        let bit = [(wire, F::ONE)];
        builder.enforce(&bit, &bit, &bit);
        Bit { wire, flipped: false }
    }

    /// Adds `count` wires that are constrained to be bits. Only the prover has their values in `bytes`.
    fn free_bits(&self, count: usize, bytes: &[u8]) -> Result<Vec<Bit>> {
        let bit = |at: usize| {
            self.builder.borrow().check_size()?;
            Ok(self.free(|_| bytes.get(at / 8).is_some_and(|byte| byte >> (at % 8) & 1 == 1)))
        };
        (0..count).map(bit).collect()
    }

    fn xor(&self, a: Bit, b: Bit) -> Bit {
        let flipped = a.flipped != b.flipped;
        match (a.wire, b.wire) {
            (ONE, wire) | (wire, ONE) => Bit { wire, flipped: !flipped },
            (a, b) if a == b => Bit::of(flipped),
            (a, b) => {
                let mut builder = self.builder.borrow_mut();
                let wire = builder.wire(|values| element(values[a as usize] != values[b as usize]));
                builder.enforce(
                    &[(a, F::ONE.double())],
                    &[(b, F::ONE)],
                    &[(a, F::ONE), (b, F::ONE), (wire, -F::ONE)],
                );
                Bit { wire, flipped }
            }
        }
    }

    fn and(&self, a: Bit, b: Bit) -> Bit {
        match (a, b) {
            (FALSE, _) | (_, FALSE) => FALSE,
            (TRUE, bit) | (bit, TRUE) => bit,
            _ => {
                let mut builder = self.builder.borrow_mut();
                let wire = builder.wire(|values| element(a.value(values) && b.value(values)));
                builder.enforce(&a.times(F::ONE), &b.times(F::ONE), &[(wire, F::ONE)]);
                Bit { wire, flipped: false }
            }
        }
    }

    fn proceed(&self) -> Result<()> {
        self.builder.borrow().check_size().and(self.control.proceed())
    }
}

impl<F: PrimeField> word::Evaluator for Bits<'_, F> {
    type Word = [Bit; 32];

    fn checkpoint(&mut self) -> Result<()> {
        self.proceed()
    }

    fn input(&mut self) -> [Bit; 32] {
        std::array::from_fn(|_| self.unread.pop_front().unwrap_or(FALSE))
    }

    fn constant(&self, value: u32) -> [Bit; 32] {
        std::array::from_fn(|k| Bit::of(value >> k & 1 == 1))
    }

    fn xor(&self, a: [Bit; 32], b: [Bit; 32]) -> [Bit; 32] {
        std::array::from_fn(|k| Bits::xor(self, a[k], b[k]))
    }

    fn mask(&self, a: [Bit; 32], mask: u32) -> [Bit; 32] {
        std::array::from_fn(|k| if mask >> k & 1 == 1 { a[k] } else { FALSE })
    }

    fn rotate_right(&self, a: [Bit; 32], by: u32) -> [Bit; 32] {
        std::array::from_fn(|k| a[(k + by as usize) % 32])
    }

    fn shift_right(&self, a: [Bit; 32], by: u32) -> [Bit; 32] {
        std::array::from_fn(|k| a.get(k + by as usize).copied().unwrap_or(FALSE))
    }

    fn and(&mut self, a: [Bit; 32], b: [Bit; 32]) -> [Bit; 32] {
        std::array::from_fn(|k| Bits::and(self, a[k], b[k]))
    }

    fn add(&mut self, a: [Bit; 32], b: [Bit; 32]) -> [Bit; 32] {
        let operands = [weighted(&a), weighted(&b)].concat();
        let sum = self
            .builder
            .borrow()
            .values
            .as_ref()
            .map_or(0, |values| value_of(&operands, values).into_bigint().as_ref()[0]);
        let bits: [Bit; 33] = std::array::from_fn(|k| self.free(|_| sum >> k & 1 == 1));
        self.builder.borrow_mut().enforce(&[], &[], &difference(operands, &weighted(&bits)));
        std::array::from_fn(|k| bits[k])
    }
}

fn difference<F: Field>(mut sum: Vec<(Wire, F)>, less: &[(Wire, F)]) -> Vec<(Wire, F)> {
    sum.extend(less.iter().map(|&(wire, coefficient)| (wire, -coefficient)));
    sum
}

/// Returns the output's bits. A public input is wires here, and not constants: one key serves all its values.
fn run<F: PrimeField>(
    bits: &mut Bits<F>,
    circuit: &ring::Circuit<ring::Bit>,
    secret: &[Bit],
    public: &[Bit],
) -> Result<Vec<Bit>> {
    let mut results = Vec::new();
    let mut r = vec![FALSE; circuit.live_wires()];
    let constant = |k: u32| Bit::of(circuit.constants()[k as usize].to_bits() == 1);
    for &(to, node) in circuit.gates() {
        r[to as usize] = match node {
            Node::Input(k) => secret[k as usize],
            Node::Public(k) => public[k as usize],
            Node::Constant(k) => constant(k),
            Node::Add(a, b) | Node::Sub(a, b) => Bits::xor(bits, r[a as usize], r[b as usize]),
            Node::Mul(a, b) => Bits::and(bits, r[a as usize], r[b as usize]),
            Node::Offset(a, k) => Bits::xor(bits, r[a as usize], constant(k)),
            Node::Scale(a, k) => Bits::and(bits, r[a as usize], constant(k)),
            Node::Core(CoreStep::Argument(a)) => {
                bits.unread.push_back(r[a as usize]);
                r[a as usize]
            }
            Node::Core(CoreStep::Run(core)) => {
                results = core.gates().run(bits)?.concat();
                bits.unread.clear();
                FALSE
            }
            Node::Core(CoreStep::Result(k)) => results[k as usize],
        };
        bits.proceed()?;
    }
    Ok(circuit.output_registers().iter().map(|&output| r[output as usize]).collect())
}

/// The bits of the secret input, the public input and the output.
fn widths(gates: Gates) -> [usize; 3] {
    match gates {
        Gates::Words(circuit) => [8 * circuit.input_bytes(), 0, 8 * circuit.output_bytes()],
        Gates::Bits(circuit) => {
            [circuit.secret_elements(), circuit.public_elements(), circuit.output_elements()]
        }
        Gates::Field(_) => unreachable!("mimc has constraints of its own"),
    }
}

/// The bytes of the public input and of the output.
pub(super) fn public_bytes(gates: Gates) -> [usize; 2] {
    let [_, input, output] = widths(gates);
    [input, output].map(|bits| bits.div_ceil(8))
}

pub(super) fn public_wires(gates: Gates) -> usize {
    public_bytes(gates).iter().map(|bytes| bytes.div_ceil(PACKED_BYTES)).sum()
}

pub(super) fn pack<F: PrimeField>(PublicWires { input, output }: &PublicWires) -> Vec<F> {
    [input, output]
        .into_iter()
        .flat_map(|bytes| bytes.chunks(PACKED_BYTES))
        .map(F::from_le_bytes_mod_order)
        .collect()
}

/// Adds a circuit's constraints or values to the builder. Only the prover has the packed inputs.
pub(super) fn build<F: PrimeField>(
    builder: &mut Builder<F>,
    gates: Gates,
    [secret, public]: [&[u8]; 2],
    first_zero_output: Option<usize>,
    control: &Control,
) -> Result<()> {
    let [secret_bits, public_bits, _] = widths(gates);
    let mut bits = Bits { builder: RefCell::new(builder), unread: VecDeque::new(), control };
    let public = bits.free_bits(public_bits, public)?;
    let secret = bits.free_bits(secret_bits, secret)?;
    let output = match gates {
        Gates::Words(circuit) => {
            bits.unread = secret.into();
            circuit.run(&mut bits)?.concat()
        }
        Gates::Bits(circuit) => run(&mut bits, circuit, &secret, &public)?,
        Gates::Field(_) => unreachable!("mimc has constraints of its own"),
    };
    for (wire, piece) in
        (1..).zip([&public, &output].into_iter().flat_map(|bits| bits.chunks(8 * PACKED_BYTES)))
    {
        builder.enforce(&[], &[], &difference(weighted(piece), &[(wire, F::ONE)]));
    }
    for bit in first_zero_output.map_or(&[][..], |first| &output[first..]) {
        builder.enforce(&[], &[], &bit.times(F::ONE));
    }
    builder.check_size()
}
