//! LowMC with 128-bit blocks and keys, 10 S-boxes and 20 rounds: Picnic's first instance.
//!
//! LowMC counts bits from the top of the first byte. Lists of wires in this module use that order
//! too, and a matrix row is a number whose highest bit comes first.

use super::Cipher;
use super::cipher::Bits;
use crate::ring::{Bit, Builder, Wire};

/// Proves knowledge of a LowMC key.
pub const LOWMC: Cipher = Cipher { name: "lowmc", encrypt };

const ROUNDS: usize = 20;
const SBOXES: usize = 10;

type Matrix = [u128; 128];

/// The generator that LowMC's designers take constants from: Grain's 80-bit LFSR, used as a
/// self-shrinking generator.
struct Grain(u128);

impl Grain {
    fn new() -> Self {
        let mut grain = Self((1 << 80) - 1);
        (0..80).for_each(|_| _ = grain.pair());
        grain
    }

    /// Advances the LFSR by two steps and returns both bits. The lowest bit of the state is the
    /// oldest.
    fn pair(&mut self) -> u128 {
        let pair = [0, 13, 23, 38, 51, 62].iter().fold(0, |sum, tap| sum ^ self.0 >> tap) & 3;
        self.0 = self.0 >> 2 | pair << 78;
        pair
    }

    fn row(&mut self) -> u128 {
        let kept = std::iter::repeat_with(|| self.pair()).filter(|pair| pair & 1 == 1);
        kept.take(128).fold(0, |row, pair| row << 1 | pair >> 1)
    }

    fn matrix(&mut self) -> Matrix {
        loop {
            let matrix = std::array::from_fn(|_| self.row());
            if has_full_rank(matrix) {
                return matrix;
            }
        }
    }
}

fn has_full_rank(mut rows: Matrix) -> bool {
    for i in 0..128 {
        let (pivot, lowest_bit) = (rows[i], rows[i] & rows[i].wrapping_neg());
        rows[i + 1..]
            .iter_mut()
            .filter(|row| **row & lowest_bit != 0)
            .for_each(|row| *row ^= pivot);
    }
    !rows.contains(&0)
}

/// Returns the sum of every subset of each group of four wires. Sharing these sums halves the gates
/// in a matrix product.
fn subset_sums(gates: &mut Builder<Bit>, vector: &[Wire<Bit>]) -> Vec<Bits> {
    let table = |four: &[Wire<Bit>]| {
        four.iter().rev().fold(vec![Bit::default().into()], |sums: Bits, &wire| {
            let with: Bits = sums.iter().map(|&sum| gates.xor(sum, wire)).collect();
            [sums, with].concat()
        })
    };
    vector.chunks(4).map(table).collect()
}

/// Computes `onto + matrix · vector` from the vector's [`subset_sums`]. The inner loop runs over
/// the rows, so that no gate waits for the gate before it.
fn add_product(gates: &mut Builder<Bit>, mut onto: Bits, matrix: &Matrix, sums: &[Bits]) -> Bits {
    for (index, table) in sums.iter().enumerate() {
        for (wire, row) in onto.iter_mut().zip(matrix) {
            *wire = gates.xor(*wire, table[(row >> (124 - 4 * index) & 15) as usize]);
        }
    }
    onto
}

fn encrypt(gates: &mut Builder<Bit>, mut key: Bits, mut state: Bits) -> Bits {
    let mut grain = Grain::new();
    let layers: Vec<_> = (0..ROUNDS).map(|_| grain.matrix()).collect();
    let constants: Vec<_> = (0..ROUNDS).map(|_| grain.row()).collect();
    key.reverse();
    state.reverse();

    let key = subset_sums(gates, &key);
    state = add_product(gates, state, &grain.matrix(), &key);
    for (layer, constant) in layers.iter().zip(constants) {
        for sbox in &mut state.as_chunks_mut::<3>().0[..SBOXES] {
            let [c, b, a] = *sbox;
            let (ab, ac, bc) = (gates.and(a, b), gates.and(a, c), gates.and(b, c));
            *sbox = [gates.xor_all([a, b, c, ab]), gates.xor_all([a, b, ac]), gates.xor(a, bc)];
        }
        let sums = subset_sums(gates, &state);
        state = (0..128).rev().map(|k| Bit::from(constant >> k & 1 == 1).into()).collect();
        state = add_product(gates, state, layer, &sums);
        state = add_product(gates, state, &grain.matrix(), &key);
    }
    state.reverse();
    state
}
