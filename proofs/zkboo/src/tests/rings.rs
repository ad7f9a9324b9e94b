//! Tests the decomposition over Z_2, Z_2^32, Z_2^64, a prime field, and Z_3. In Z_3, the number 3
//! has no inverse and a quarter of the tape must be skipped.

use proofmill_circuit::builtin::{AES128, Mimc};
use proofmill_circuit::ring::{Bit, Builder, Circuit, Evaluator, Fp, Ring, pack};
use proofmill_core::{Code, Control, Result};
use proofmill_lanes::Tape;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::HEADER;
use crate::encoding::Body;
use crate::party::Party;
use crate::reference::protocol::Committed;
use crate::reference::rings::{Parties, draw};
use crate::transcript::Coins;
use crate::{Backend, Engine, Function, Instance, reference};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Z3(u8);

impl zeroize::DefaultIsZeroes for Z3 {}

impl Ring for Z3 {
    const BITS: usize = 2;

    fn from_bits(bits: u128) -> Option<Self> {
        (bits < 3).then_some(Self(bits as u8))
    }

    fn to_bits(self) -> u128 {
        self.0.into()
    }

    fn plus(self, other: Self) -> Self {
        Self((self.0 + other.0) % 3)
    }

    fn minus(self, other: Self) -> Self {
        Self((self.0 + 3 - other.0) % 3)
    }

    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0 % 3)
    }
}

pub(super) fn random<R: Ring>(seed: u8, count: usize) -> Vec<R> {
    draw(&mut Tape::new(&[seed; 32]), count).to_vec()
}

/// Returns the reference's verdict, and asserts that every back end agrees.
fn verify(instance: &Instance, file: &[u8]) -> Result<()> {
    let body = &file[HEADER.len()..];
    let verdict = reference::verify(instance, body);
    for backend in Backend::available() {
        assert_eq!(
            Engine::new(backend, &Control::with_threads(2)).verify(instance, body),
            verdict,
            "{backend:?}"
        );
    }
    verdict
}

fn assert_all_paths_agree<R: Ring>(
    circuit: &Circuit<R>,
    [secret, public, output]: [&[R]; 3],
    repetitions: u32,
) {
    let (input, public, output) = (pack(secret), pack(public), pack(output));
    let instance =
        Instance { function: Function::ring(circuit, &public), output: &output, header: HEADER };
    let expected = reference::prove(&instance, &input, repetitions, &[9; 32]).unwrap();
    for (backend, threads) in Backend::available().flat_map(|backend| [(backend, 1), (backend, 3)])
    {
        let control = Control::with_threads(threads);
        let proof = Engine::new(backend, &control).prove(&instance, &input, repetitions, &[9; 32]);
        assert!(proof.unwrap() == expected, "{backend:?}, {threads} threads, {repetitions} times");
        assert_eq!(control.progress().0, control.progress().1);
    }
    assert_eq!(verify(&instance, &expected), Ok(()));
}

/// Computes each expected value while the circuit is built, without the netlist or its registers.
fn check_random_circuit<R: Ring>(
    widths: [usize; 2],
    gates: &[(u8, [Index; 2])],
    outputs: &[Index],
    repetitions: u32,
) {
    let (secret, public, mut builder) =
        (random::<R>(1, widths[0]), random(2, widths[1]), Builder::new());
    let mut wires = Vec::new();
    for values in [&public, &secret] {
        wires.extend(builder.input(values.len()).into_iter().zip(values.iter().copied()));
    }
    for (&(kind, operands), constant) in gates.iter().zip(random::<R>(3, gates.len())) {
        let [(a, x), (b, y)] = operands.map(|index| *index.get(&wires));
        wires.push(match kind % 8 {
            0 => (constant.into(), constant),
            1 | 2 => (builder.add(a, b), x.plus(y)),
            3 => (builder.sub(a, b), x.minus(y)),
            _ => (builder.mul(a, b), x.times(y)),
        });
    }
    let (outputs, expected): (Vec<_>, Vec<_>) =
        outputs.iter().map(|index| *index.get(&wires)).unzip();
    builder.output(&outputs);
    let circuit = builder.finish().compile(&[0]).unwrap();
    assert_eq!(circuit.evaluate(&secret, &public).unwrap(), expected);
    assert_all_paths_agree(&circuit, [&secret, &public, &expected], repetitions);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        cases: 40,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn random_circuits_agree_with_plain_evaluation_on_every_path(
        widths in [0..600usize, 1..40],
        gates in prop::collection::vec(any::<(u8, [Index; 2])>(), 0..2500),
        outputs in prop::collection::vec(any::<Index>(), 1..100),
        repetitions in 1..40u32,
    ) {
        check_random_circuit::<Bit>(widths, &gates, &outputs, repetitions);
        let (widths, gates) = (widths.map(|width| width.div_ceil(20)), &gates[..gates.len() / 20]);
        check_random_circuit::<u32>(widths, gates, &outputs, 4);
        check_random_circuit::<u64>(widths, gates, &outputs, 4);
        check_random_circuit::<Fp>(widths, gates, &outputs, 4);
        check_random_circuit::<Z3>(widths, gates, &outputs, 4);
    }
}

/// `count` ANDs on `width` secret bits.
fn ands(width: usize, count: usize) -> Circuit<Bit> {
    let mut builder = Builder::new();
    let mut wires = builder.input(width);
    for k in 0..count {
        let product = builder.and(wires[(k + 1) % width], wires[(k + 2) % width]);
        wires[k % width] = builder.xor(wires[k % width], product);
    }
    builder.output(&wires);
    builder.finish().compile(&[]).unwrap()
}

#[test]
fn bit_circuits_agree_on_both_sides_of_each_block_and_batch() {
    let sizes = [0, 1, 31, 32, 33, 511, 512, 513, 1024].map(|count| (count.max(1), count, 5));
    let batches =
        [127, 128, 129, 219, 256, 257, 512, 513, 1100].map(|repetitions| (9, 600, repetitions));
    for (width, count, repetitions) in sizes.into_iter().chain(batches) {
        let (circuit, secret) = (ands(width, count), random(4, width));
        assert_all_paths_agree(
            &circuit,
            [&secret, &[], &circuit.evaluate(&secret, &[]).unwrap()],
            repetitions,
        );
    }
    let (aes, [key, block]) =
        (AES128.netlist().compile(&[1]).unwrap(), [5, 6].map(|seed| random(seed, 128)));
    assert_all_paths_agree(&aes, [&key, &block, &aes.evaluate(&key, &block).unwrap()], 20);
}

#[test]
fn elements_are_drawn_without_bias() {
    let drawn = random::<Z3>(7, 30_000);
    for value in 0..3 {
        assert!(drawn.iter().filter(|element| element.0 == value).count().abs_diff(10_000) < 300);
    }
}

/// An honest evaluator, except that party 1 adds one to its share of the last product.
struct WrongProduct<R: Ring>(Parties<R, 3>, usize);

impl<R: Ring> Evaluator<R> for WrongProduct<R> {
    type Wire = [R; 3];

    fn input(&self, index: usize) -> [R; 3] {
        self.0.input(index)
    }

    fn constant(&self, value: R) -> [R; 3] {
        self.0.constant(value)
    }

    fn add(&self, a: [R; 3], b: [R; 3]) -> [R; 3] {
        self.0.add(a, b)
    }

    fn sub(&self, a: [R; 3], b: [R; 3]) -> [R; 3] {
        self.0.sub(a, b)
    }

    fn scale(&self, a: [R; 3], factor: R) -> [R; 3] {
        self.0.scale(a, factor)
    }

    fn mul(&mut self, a: [R; 3], b: [R; 3]) -> [R; 3] {
        let mut product = self.0.mul(a, b);
        if let Some(recorded) = self.0.branches[1].gates.get_mut(self.1 - 1) {
            *recorded = recorded.plus(R::from_bits(1).unwrap());
            product[1] = *recorded;
        }
        product
    }
}

fn check_cheats<R: Ring>() {
    let (circuit, secret) = (Mimc::netlist::<R>(5).compile(&[1]).unwrap(), random::<R>(8, 1));
    let one = R::from_bits(1).unwrap();
    let hash = circuit.evaluate(&secret, &[one]).unwrap()[0];
    let [public, other_public, output, forged] =
        [one, R::default(), hash, hash.plus(one)].map(|value| pack(&[value]));
    let honest =
        Instance { function: Function::ring(&circuit, &public), output: &output, header: HEADER };
    let coins = Coins::derive(&[0; 32], &honest, &pack(&secret), 219);
    let prove = |instance: &Instance, wrong_gate: usize| {
        let repetition = |r| {
            let mut cheat =
                WrongProduct(Parties::sharing(&circuit, &secret, &coins.identities(r)), wrong_gate);
            let wires = circuit.run(&[one], &mut cheat).unwrap();
            Committed::new(coins.identities(r), cheat.0.finish(&wires))
        };
        let proof = reference::fiat_shamir(
            instance,
            &coins.salt,
            &(0..219).map(repetition).collect::<Vec<_>>(),
        );
        verify(instance, &proof).map_err(|error| error.code)
    };
    let (forged, none) = (Instance { output: &forged, ..honest }, usize::MAX);
    assert_eq!(prove(&honest, none), Ok(()));
    assert_eq!(prove(&forged, none), Err(Code::FalseProof));
    assert_eq!(prove(&forged, circuit.multiplications()), Err(Code::FalseProof));
    assert_eq!(
        prove(&Instance { function: Function::ring(&circuit, &other_public), ..honest }, none),
        Err(Code::FalseProof)
    );
}

#[test]
fn refuses_a_forged_output_a_wrong_product_and_another_public_input_in_every_ring() {
    check_cheats::<Bit>();
    check_cheats::<u32>();
    check_cheats::<u64>();
    check_cheats::<Fp>();
    check_cheats::<Z3>();
}

/// Makes a proof, and lets `edit` change the gate outputs and the input share of the first response
/// that has a share. Returns the verifier's error message.
fn refusal<R: Ring>(circuit: &Circuit<R>, edit: impl Fn(&mut [u8], &mut [u8])) -> String {
    let secret = random::<R>(9, circuit.secret_elements());
    let output = pack(&circuit.evaluate(&secret, &[]).unwrap());
    let instance =
        Instance { function: Function::ring(circuit, &[]), output: &output, header: HEADER };
    let file = reference::prove(&instance, &pack(&secret), 20, &[0; 32]).unwrap();
    let mut body = Body::parse(&file[HEADER.len()..], circuit).unwrap();
    let response = body.responses.iter_mut().find(|z| z.challenge != Party::Zero).unwrap();
    let (mut gates, mut share) = (response.gates.to_vec(), response.input_share.to_vec());
    edit(&mut gates, &mut share);
    (response.gates, response.input_share) = (&gates, &share);
    verify(&instance, &body.encode_after(HEADER)).unwrap_err().message
}

#[test]
fn refuses_spare_bits_and_values_outside_the_ring() {
    let (bits, field) = (ands(5, 11), Mimc::netlist::<Fp>(2).compile(&[]).unwrap());
    assert_eq!(refusal(&bits, |gates, _| gates[1] |= 8), "a view's spare bits are not zero");
    assert_eq!(refusal(&bits, |_, share| share[0] |= 32), "a view's spare bits are not zero");
    assert_eq!(
        refusal(&bits, |gates, _| gates[1] ^= 4),
        "the opened views do not match the challenge"
    );
    let modulus = Fp::MODULUS.to_le_bytes();
    assert_eq!(
        refusal(&field, |gates, _| gates[..16].copy_from_slice(&modulus)),
        "a value is not in the circuit's ring"
    );
    assert_eq!(
        refusal(&field, |_, share| share[..16].copy_from_slice(&modulus)),
        "a value is not in the circuit's ring"
    );
}
