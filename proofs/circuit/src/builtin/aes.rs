//! AES-128 (FIPS 197), with 32 AND gates in each of its 200 S-boxes.
//!
//! The S-box inverts in GF(256) through the subfield GF(16). With x = a + bY, the norm N = x · x^16
//! lies in GF(16), and 1/x = a/N + (b/N) · Y^16. This takes three products of nine ANDs each, and
//! one inversion of five ANDs. Everything else is linear, and is derived from the field's
//! arithmetic when the circuit is built.

use std::array;

use super::Cipher;
use super::cipher::Bits;
use crate::ring::{Bit, Builder, Netlist, Wire};

/// Proves knowledge of an AES-128 key.
pub const AES128: Cipher = Cipher {
    name: "aes128",
    encrypt: |gates, key, plaintext| Aes::new(&key).encrypt(gates, &plaintext),
};

type Byte = [Wire<Bit>; 8];
/// An element of GF(16), in the basis 1, W, Z, WZ.
type Nibble = [Wire<Bit>; 4];
/// An element of GF(256), written as a sum of terms. Each term is a wire times a constant.
type Terms = Vec<(Wire<Bit>, u8)>;

/// Generators of GF(4), GF(16) and GF(256): 3^85, 3^17 and 3.
const W: u8 = 0xbd;
const Z: u8 = 0xe1;
const Y: u8 = 3;

/// Inversion in GF(16), found by exhaustive search. Each mask selects values to XOR from a list.
/// The list starts with the four input bits, and each AND appends its result.
const INVERSION_ANDS: [[u16; 2]; 5] =
    [[0b1, 0b100], [0b1111, 0b10011], [0b11, 0b11000], [0b11101, 0b100011], [0b1010, 0b110001]];
const INVERSION_OUTPUTS: [u16; 4] = [0b100000101, 0b100101111, 0b111110101, 0b110011110];

fn times(a: u8, b: u8) -> u8 {
    (0..8).rev().fold(0, |sum: u8, k| (sum << 1) ^ ((sum >> 7) * 0x1b) ^ ((b >> k & 1) * a))
}

fn terms(byte: &Byte, factor: u8) -> impl Iterator<Item = (Wire<Bit>, u8)> {
    byte.iter().zip(0..).map(move |(&wire, k)| (wire, times(1 << k, factor)))
}

/// Returns wires for the low `N` bits of `linear(sum)`.
fn bits<const N: usize>(
    gates: &mut Builder<Bit>,
    sum: &Terms,
    linear: impl Fn(u8) -> u8,
) -> [Wire<Bit>; N] {
    let images: Vec<_> = sum.iter().map(|&(wire, constant)| (wire, linear(constant))).collect();
    array::from_fn(|k| {
        gates.xor_all(images.iter().filter(|term| term.1 >> k & 1 == 1).map(|term| term.0))
    })
}

struct Tower {
    basis: [u8; 4],
    /// Maps each x = a + bY to a byte with a in the low four bits and b in the high four.
    coordinates: [u8; 256],
}

impl Tower {
    fn new() -> Self {
        let basis = [1, W, Z, times(W, Z)];
        let element = |bits: u8| (0..4).fold(0, |sum, k| sum ^ ((bits >> k & 1) * basis[k]));
        let mut coordinates = [0; 256];
        (0..=255)
            .for_each(|c| coordinates[usize::from(element(c) ^ times(element(c >> 4), Y))] = c);
        Self { basis, coordinates }
    }

    fn substitute(&self, gates: &mut Builder<Bit>, x: &Byte) -> Byte {
        let coordinates = |x: u8| self.coordinates[usize::from(x)];
        let both: Byte = bits(gates, &terms(x, 1).collect(), coordinates);
        let [a, b] = [0, 4].map(|first| array::from_fn(|k| both[first + k]));
        let conjugate = (0..4).fold(Y, |y, _| times(y, y));
        let squares =
            |of: Nibble, factor| of.into_iter().zip(self.basis.map(|e| times(times(e, e), factor)));

        let [a_operands, b_operands] = [a, b].map(|half| karatsuba_operands(gates, half));
        let mut norm = product(gates, &a_operands, &b_operands, Y ^ conjugate);
        norm.extend(squares(a, 1).chain(squares(b, times(Y, conjugate))));
        let norm = bits(gates, &norm, coordinates);
        let reciprocal = invert(gates, norm);
        let reciprocal = karatsuba_operands(gates, reciprocal);
        let mut inverse = product(gates, &a_operands, &reciprocal, 1);
        inverse.extend(product(gates, &b_operands, &reciprocal, conjugate));

        let mixed = bits(gates, &inverse, |x| (0..5).fold(0, |sum, by| sum ^ x.rotate_left(by)));
        add(gates, &mixed, &constant(0x63))
    }
}

/// Builds the AES S-box as a circuit of its own, on one byte with the lowest bit first.
pub fn aes_s_box() -> Netlist<Bit> {
    let mut gates = Builder::new();
    let input = gates.input(8);
    let output = Tower::new().substitute(&mut gates, &array::from_fn(|k| input[k]));
    gates.output(&output);
    gates.finish()
}

/// Returns the nine operands for two levels of Karatsuba multiplication. Each level has the low
/// half, the high half and their sum.
fn karatsuba_operands(gates: &mut Builder<Bit>, [a, b, c, d]: Nibble) -> [[Wire<Bit>; 3]; 3] {
    let sum = [gates.xor(a, c), gates.xor(b, d)];
    [[a, b], [c, d], sum].map(|[low, high]| [low, high, gates.xor(low, high)])
}

/// `a · b · factor`, by (a0 + a1 t)(b0 + b1 t) = a0 b0 (1 + t) + a1 b1 (t + t²) + (a0 + a1)(b0 + b1) t.
fn product(
    gates: &mut Builder<Bit>,
    a: &[[Wire<Bit>; 3]; 3],
    b: &[[Wire<Bit>; 3]; 3],
    factor: u8,
) -> Terms {
    let [outer, inner] = [Z, W].map(|t| [1 ^ t, t ^ times(t, t), t]);
    let term = |k: usize| {
        let (i, j) = (k / 3, k % 3);
        (gates.and(a[i][j], b[i][j]), times(times(outer[i], inner[j]), factor))
    };
    (0..9).map(term).collect()
}

fn invert(gates: &mut Builder<Bit>, x: Nibble) -> Nibble {
    let mut values = x.to_vec();
    let pick = |gates: &mut Builder<Bit>, values: &[Wire<Bit>], mask: u16| {
        gates.xor_all((0..values.len()).filter(|k| mask >> k & 1 == 1).map(|k| values[k]))
    };
    for masks in INVERSION_ANDS {
        let [a, b] = masks.map(|mask| pick(gates, &values, mask));
        values.push(gates.and(a, b));
    }
    INVERSION_OUTPUTS.map(|mask| pick(gates, &values, mask))
}

fn constant(value: u8) -> Byte {
    array::from_fn(|k| Bit::from(value >> k & 1 == 1).into())
}

fn add(gates: &mut Builder<Bit>, a: &Byte, b: &Byte) -> Byte {
    array::from_fn(|k| gates.xor(a[k], b[k]))
}

/// AES under one key. Keys and blocks are big-endian numbers, with the lowest bit first.
pub(crate) struct Aes {
    tower: Tower,
    /// The first block computes each round's key just before that round, and later blocks reuse it.
    round_keys: Vec<[Byte; 16]>,
}

fn bytes(bits: &[Wire<Bit>]) -> [Byte; 16] {
    array::from_fn(|i| bits.as_chunks().0[15 - i])
}

impl Aes {
    pub(crate) fn new(key: &[Wire<Bit>]) -> Self {
        Self { tower: Tower::new(), round_keys: vec![bytes(key)] }
    }

    fn round_key(&mut self, gates: &mut Builder<Bit>, round: usize) -> [Byte; 16] {
        if round == self.round_keys.len() {
            let mut key = self.round_keys[round - 1];
            let mut word = [13, 14, 15, 12].map(|i| self.tower.substitute(gates, &key[i]));
            let round_constant = (1..round).fold(1, |constant, _| times(constant, 2));
            word[0] = add(gates, &word[0], &constant(round_constant));
            for i in 0..16 {
                key[i] = add(gates, &key[i], &word[i % 4]);
                word[i % 4] = key[i];
            }
            self.round_keys.push(key);
        }
        self.round_keys[round]
    }

    pub(crate) fn encrypt(&mut self, gates: &mut Builder<Bit>, plaintext: &[Wire<Bit>]) -> Bits {
        let (plaintext, key) = (bytes(plaintext), self.round_keys[0]);
        let mut state: [Byte; 16] = array::from_fn(|i| add(gates, &plaintext[i], &key[i]));
        for round in 1..=10 {
            let (key, tower) = (self.round_key(gates, round), &self.tower);
            // ShiftRows: byte i of the new state is byte 5i mod 16 of the old state.
            let shifted: [Byte; 16] =
                array::from_fn(|i| tower.substitute(gates, &state[5 * i % 16]));
            let factors = if round < 10 { [2, 3, 1, 1] } else { [1, 0, 0, 0] };
            state = array::from_fn(|i| {
                let column =
                    (0..4).flat_map(|j| terms(&shifted[i / 4 * 4 + (i + j) % 4], factors[j]));
                bits(gates, &column.chain(terms(&key[i], 1)).collect(), |x| x)
            });
        }
        state.into_iter().rev().flatten().collect()
    }
}
