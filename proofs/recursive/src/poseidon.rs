//! The Poseidon hash (Grassi and others, 2021), with a state of nine elements, the S-box `x^5`, 8
//! full rounds and 63 partial rounds. Hashing eight inputs costs 405 constraints. The constants
//! come from Poseidon's Grain generator.

use std::sync::LazyLock;

use ark_crypto_primitives::sponge::poseidon::{PoseidonConfig, find_poseidon_ark_and_mds};
use ark_ff::{AdditiveGroup, Field as _, PrimeField, Zero};

use crate::Field;
use crate::r1cs::{Builder, Value};

/// How many elements one permutation absorbs.
pub(crate) const RATE: usize = 8;
const WIDTH: usize = RATE + 1;
const FULL_ROUNDS: usize = 8;
const PARTIAL_ROUNDS: usize = 63;
/// The generator's first nine matrices are skipped. The tenth is the first with no invariant
/// subspace, as a test shows.
const SKIPPED_MATRICES: u64 = 9;

/// The kind of data being hashed, for domain separation. The purpose and the number of inputs
/// initialise the sponge's capacity element.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Key = 1,
    Message,
    Node,
    Program,
    Tape,
    State,
}

/// A weighted sum of signals, as (index, weight) pairs. Signal 0 is the constant 1. The input state
/// follows, and then the output of each S-box.
type WeightedSum = Vec<(usize, Field)>;

/// The permutation with its linear layers multiplied out.
struct Permutation {
    s_box_inputs: Vec<WeightedSum>,
    outputs: Vec<WeightedSum>,
}

static PERMUTATION: LazyLock<Permutation> =
    LazyLock::new(|| Permutation::of(&config(SKIPPED_MATRICES)));

fn config(skipped_matrices: u64) -> PoseidonConfig<Field> {
    let (bits, full, partial) =
        (Field::MODULUS_BIT_SIZE.into(), FULL_ROUNDS as u64, PARTIAL_ROUNDS as u64);
    let (ark, mds) = find_poseidon_ark_and_mds(bits, RATE, full, partial, skipped_matrices);
    PoseidonConfig::new(FULL_ROUNDS, PARTIAL_ROUNDS, 5, mds, ark, RATE, 1)
}

impl Permutation {
    fn of(config: &PoseidonConfig<Field>) -> Self {
        const SIGNALS: usize = 1 + WIDTH + FULL_ROUNDS * WIDTH + PARTIAL_ROUNDS;
        let signal = |index: usize| (0..SIGNALS).map(|at| Field::from(at == index)).collect();
        let sparse = |weights: &Vec<Field>| {
            weights.iter().copied().enumerate().filter(|(_, weight)| !weight.is_zero()).collect()
        };
        let (mut state, mut s_box_inputs): (Vec<Vec<_>>, _) =
            ((1..=WIDTH).map(signal).collect(), vec![]);
        for (round, constants) in config.ark.iter().enumerate() {
            let is_partial = (FULL_ROUNDS / 2..FULL_ROUNDS / 2 + PARTIAL_ROUNDS).contains(&round);
            state.iter_mut().zip(constants).for_each(|(element, constant)| element[0] += constant);
            for element in &mut state[..if is_partial { 1 } else { WIDTH }] {
                s_box_inputs.push(sparse(element));
                *element = signal(WIDTH + s_box_inputs.len());
            }
            let mixed = |row: &Vec<Field>| {
                let weight = |at: usize| row.iter().zip(&state).map(|(by, of)| *by * of[at]).sum();
                (0..SIGNALS).map(weight).collect()
            };
            state = config.mds.iter().map(mixed).collect();
        }
        Self { s_box_inputs, outputs: state.iter().map(sparse).collect() }
    }

    fn apply(&self, builder: &mut Builder, state: &[Value]) -> Vec<Value> {
        let mixed = |mix: &WeightedSum, signals: &[Value]| {
            Value::weighted(mix.iter().map(|&(index, weight)| (&signals[index], weight)))
        };
        let mut signals = Vec::with_capacity(1 + WIDTH + self.s_box_inputs.len());
        signals.push(Value::constant(Field::ONE));
        signals.extend_from_slice(state);
        for mix in &self.s_box_inputs {
            let base = mixed(mix, &signals);
            let square = builder.product(&base, &base);
            let fourth = builder.product(&square, &square);
            signals.push(builder.product(&fourth, &base));
        }
        self.outputs.iter().map(|mix| mixed(mix, &signals)).collect()
    }
}

/// Hashes at least one input inside a circuit.
pub(crate) fn hash(builder: &mut Builder, purpose: Purpose, inputs: &[Value]) -> Value {
    let mut state = vec![Value::constant(Field::ZERO); WIDTH];
    state[0] = Value::from((purpose as u64) << 32 | inputs.len() as u64);
    for block in inputs.chunks(RATE) {
        state[1..].iter_mut().zip(block).for_each(|(element, input)| *element = &*element + input);
        state = PERMUTATION.apply(builder, &state);
    }
    state[1].clone()
}

/// Computes the same value as [`hash`], outside any circuit.
pub(crate) fn digest(purpose: Purpose, inputs: &[Field]) -> Field {
    let inputs: Vec<_> = inputs.iter().copied().map(Value::constant).collect();
    hash(&mut Builder::solving(None), purpose, &inputs).get()
}

#[cfg(test)]
mod tests {
    use ark_crypto_primitives::sponge::poseidon::PoseidonSponge;
    use ark_crypto_primitives::sponge::{CryptographicSponge, FieldBasedCryptographicSponge};
    use ark_ff::BitIteratorBE;
    use proofmill_msm::Arithmetic;

    use super::*;

    #[test]
    fn the_hash_is_the_librarys() {
        for length in [1, 7, 8, 9, 16, 22] {
            let inputs: Vec<_> = (0..length).map(|at| -Field::from(at * at + 3)).collect();
            let mut sponge = PoseidonSponge::new(&config(SKIPPED_MATRICES));
            sponge.state[0] = Field::from(3u64 << 32 | length);
            sponge.absorb(&inputs);
            let expected = sponge.squeeze_native_field_elements(1)[0];

            let mut builder = Builder::solving(None);
            let wires: Vec<_> = inputs.iter().map(|&input| builder.secret(input)).collect();
            assert_eq!(hash(&mut builder, Purpose::Node, &wires).get(), expected);
            assert!(builder.is_satisfied);
            assert_eq!(digest(Purpose::Node, &inputs), expected);
        }
    }

    type Matrix = Vec<Vec<Field>>;

    fn product(a: &Matrix, b: &Matrix) -> Matrix {
        let cell = |row: &[Field], column: usize| {
            row.iter().zip(b).fold(Field::ZERO, |sum, (a, b)| sum.plus(&a.times(&b[column])))
        };
        a.iter().map(|row| (0..WIDTH).map(|column| cell(row, column)).collect()).collect()
    }

    /// Raises a matrix to the power `p^3`.
    fn conjugate(matrix: &Matrix) -> Matrix {
        (0..3).fold(matrix.clone(), |base, _| {
            let bits = BitIteratorBE::without_leading_zeros(Field::MODULUS).skip(1);
            bits.fold(base.clone(), |power, bit| {
                let square = product(&power, &power);
                if bit { product(&square, &base) } else { square }
            })
        })
    }

    /// Grassi, Rechberger and Schofnegger's condition: the matrix's first powers all have
    /// irreducible minimal polynomials of degree 9. So they lie in the field of `p^9` elements, and
    /// not in its subfield of `p^3` elements.
    fn is_strong(matrix: &Matrix) -> bool {
        let other = conjugate(matrix);
        let powers = |base: &Matrix| {
            let all = std::iter::successors(Some(base.clone()), |power| Some(product(power, base)));
            all.take(4 * WIDTH).collect::<Vec<_>>()
        };
        conjugate(&conjugate(&other)) == *matrix
            && powers(matrix).iter().zip(&powers(&other)).all(|(power, other)| power != other)
    }

    #[test]
    fn the_matrix_is_the_first_with_no_invariant_subspace() {
        assert_eq!((0..).find(|&skipped| is_strong(&config(skipped).mds)), Some(SKIPPED_MATRICES));
    }
}
