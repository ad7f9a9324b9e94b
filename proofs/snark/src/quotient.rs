//! Computes the scalars for a key's H points, in snarkjs's form. The inputs are the values of `a`,
//! `b` and `c = a·b` at the even powers of a `2n`-th root of unity. The outputs are the values of
//! `a·b − c` at the odd powers.
//!
//! Each column goes down the tree of `roots` with the inverse roots, which gives its coefficients in
//! bit-reversed order. Each coefficient is multiplied by its leaf's root, which shifts the
//! polynomial from the even powers to the odd ones. The column then goes back up, so nothing is ever
//! permuted. A subtree is finished before the next is begun, while its values are in the cache.

use proofmill_core::{Control, Result, Wiped, parallel};
use proofmill_msm::{Arithmetic, Lanes, PIECE_LENGTH};

use crate::curve::ScalarField;
use crate::roots::{Roots, root_of_unity};

/// The top of the tree is cut into this many subtrees for each thread, so that the threads end together.
const SUBTREES_PER_THREAD: usize = 4;

/// The most rows that a circuit over this field can have. The field must have a root of unity of twice this order.
pub fn max_rows<F: ScalarField>() -> usize {
    1 << (F::TWO_ADICITY - 1)
}

/// Writes the values of A and B in some rows, given the index of the first. The values start at 0.
pub type Sides<'a, F> = dyn Fn(usize, &mut [[F; 2]]) + Sync + 'a;

/// Computes the quotient's values for `rows` rows, which must be a power of two. Passes each piece of
/// [`PIECE_LENGTH`] plain values to `finish`, and returns its results in order.
pub fn quotient<F: ScalarField, T: Send>(
    rows: usize,
    sides: &Sides<F>,
    control: &Control,
    finish: impl Fn(Wiped<F::BigInt>) -> T + Sync,
) -> Result<Vec<T>> {
    match F::Vector::is_available() && rows >= F::Vector::COUNT.pow(2) {
        true => Transforms::<F, F::Vector>::new(rows, control).quotient(sides, finish),
        false => Transforms::<F, F>::new(rows, control).quotient(sides, finish),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Down,
    Up,
}

/// Some neighbouring rows: their values in the column `a`, then in `b`, then in `c`.
type Block<V> = Wiped<V>;

struct Transforms<'a, F, V> {
    control: &'a Control,
    blocks: usize,
    block_length: usize,
    /// The roots for each [`Direction`].
    roots: [Roots<F, V>; 2],
    /// Going down makes the coefficients `n` times too large. This is the inverse of `n`.
    scale: F,
    zero: V,
}

impl<'a, F: ScalarField, V: Lanes<F>> Transforms<'a, F, V> {
    fn new(rows: usize, control: &'a Control) -> Self {
        let (root, block_length) = (root_of_unity::<F>(2 * rows), PIECE_LENGTH.min(rows));
        let blocks = rows / block_length;
        let roots = [F::ONE / root, root].map(|root| Roots::new(root, blocks, block_length));
        Self {
            control,
            blocks,
            block_length,
            roots,
            scale: F::ONE / F::from(rows as u64),
            zero: V::splat(&F::ZERO),
        }
    }

    /// Passes the plain values of each block to `finish`.
    fn quotient<T: Send>(
        &self,
        sides: &Sides<F>,
        finish: impl Fn(Wiped<F::BigInt>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut blocks = self.in_parallel(0..self.blocks, |block| Ok(self.fill(block, sides)))?;
        let subtrees =
            (SUBTREES_PER_THREAD * self.control.threads_now()).next_power_of_two().min(self.blocks);
        for depth in 0..subtrees.ilog2() {
            self.level_above(Direction::Down, &mut blocks, depth)?;
        }
        let subtree_blocks = blocks.chunks_mut(self.blocks / subtrees).enumerate();
        self.in_parallel(subtree_blocks, |(node, blocks)| self.subtree(node, blocks))?;
        for depth in (0..subtrees.ilog2()).rev() {
            self.level_above(Direction::Up, &mut blocks, depth)?;
        }
        self.in_parallel(blocks.into_iter(), |block| Ok(finish(self.combine(&block))))
    }

    fn fill(&self, block: usize, sides: &Sides<F>) -> Block<V> {
        let mut rows = Wiped::new(self.block_length, [F::ZERO; 2]);
        sides(block * self.block_length, &mut rows);
        let length = self.block_length / V::COUNT;
        let mut block = Wiped::new(3 * length, self.zero);
        V::run(
            #[inline(always)]
            || {
                for (at, rows) in rows.chunks_exact(V::COUNT).enumerate() {
                    block[at].load(|lane| &rows[lane][0]);
                    block[length + at].load(|lane| &rows[lane][1]);
                    block[2 * length + at] = block[at].times(&block[length + at]);
                }
            },
        );
        block
    }

    fn combine(&self, block: &[V]) -> Wiped<F::BigInt> {
        let (length, to_plain) = (block.len() / 3, V::splat(&F::ONE.times_plain(&1u8.into())));
        let mut values = Wiped::new(self.block_length, F::ZERO);
        V::run(
            #[inline(always)]
            || {
                for (at, values) in values.chunks_exact_mut(V::COUNT).enumerate() {
                    let difference =
                        block[at].times(&block[length + at]).minus(&block[2 * length + at]);
                    difference.times(&to_plain).store(values, |value| value);
                }
            },
        );
        Wiped::from_vec(values.iter().map(F::held).collect(), Default::default())
    }

    /// Runs one of the top levels, which have too few nodes to give each thread its own.
    fn level_above(&self, direction: Direction, blocks: &mut [Block<V>], depth: u32) -> Result<()> {
        let pairs =
            blocks.chunks_mut(self.blocks >> depth).enumerate().flat_map(|(node, blocks)| {
                let (low, high) = blocks.split_at_mut(blocks.len() / 2);
                low.iter_mut().zip(high).map(move |pair| (node, pair))
            });
        let pairs = pairs.collect::<Vec<_>>().into_iter();
        self.in_parallel(pairs, |(node, (low, high))| {
            self.between_blocks(direction, node, low, high)
        })
        .map(drop)
    }

    fn subtree(&self, node: usize, blocks: &mut [Block<V>]) -> Result<()> {
        if let [block] = blocks {
            self.within_block(node, block);
            return Ok(());
        }
        let (low, high) = blocks.split_at_mut(blocks.len() / 2);
        let across = |direction, low: &mut [Block<V>], high: &mut [Block<V>]| {
            low.iter_mut()
                .zip(high)
                .try_for_each(|(low, high)| self.between_blocks(direction, node, low, high))
        };
        across(Direction::Down, low, high)?;
        self.subtree(2 * node, low)?;
        self.subtree(2 * node + 1, high)?;
        across(Direction::Up, low, high)
    }

    fn between_blocks(
        &self,
        direction: Direction,
        node: usize,
        low: &mut [V],
        high: &mut [V],
    ) -> Result<()> {
        let root = V::splat(&self.roots[direction as usize].above[node]);
        V::run(
            #[inline(always)]
            || match node {
                0 => low.iter_mut().zip(high).for_each(
                    #[inline(always)]
                    |(low, high)| (*low, *high) = (low.plus(high), low.minus(high)),
                ),
                _ => butterflies(direction, low, high, &root),
            },
        );
        self.control.proceed()
    }

    /// Goes down to the block's leaves, and back up.
    fn within_block(&self, node: usize, block: &mut [V]) {
        let [down, up] = self.roots.each_ref().map(|roots| roots.factors(node));
        let (transposed_from, leaves) =
            ((self.block_length / V::COUNT).ilog2() as usize, up.len() - 1);
        let transpose = |block: &mut [V]| block.chunks_exact_mut(V::COUNT).for_each(V::transpose);
        (0..transposed_from)
            .for_each(|depth| self.level(Direction::Down, block, depth, &down[depth]));
        transpose(block);
        (transposed_from..leaves)
            .for_each(|depth| self.level(Direction::Down, block, depth, &down[depth]));

        let (factor, roots) = (
            V::splat(&up[leaves].times(&self.scale)),
            &self.roots[Direction::Up as usize].levels[leaves],
        );
        V::run(
            #[inline(always)]
            || {
                for (at, root) in roots.iter().enumerate() {
                    let root = root.times(&factor);
                    for value in block[at..].iter_mut().step_by(roots.len()) {
                        *value = value.times(&root);
                    }
                }
            },
        );

        (transposed_from..leaves)
            .rev()
            .for_each(|depth| self.level(Direction::Up, block, depth, &up[depth]));
        transpose(block);
        (0..transposed_from)
            .rev()
            .for_each(|depth| self.level(Direction::Up, block, depth, &up[depth]));
    }

    /// Runs one level within a block, on all three columns.
    #[inline(never)]
    fn level(&self, direction: Direction, block: &mut [V], depth: usize, factor: &F) {
        let (roots, factor) = (&self.roots[direction as usize].levels[depth], V::splat(factor));
        let length = block.len() / 3;
        let half = length / (2 * roots.len());
        V::run(
            #[inline(always)]
            || {
                for (node, root) in roots.iter().enumerate() {
                    let root = root.times(&factor);
                    for column in 0..3 {
                        let (low, high) =
                            block[column * length + 2 * half * node..].split_at_mut(half);
                        butterflies(direction, low, high, &root);
                    }
                }
            },
        );
    }

    fn in_parallel<T, U: Send>(
        &self,
        items: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        parallel::try_map(self.control.threads_now(), items, |item| {
            self.control.proceed().and_then(|()| work(item))
        })
    }
}

#[inline(always)]
fn butterflies<V: Arithmetic>(direction: Direction, low: &mut [V], high: &mut [V], root: &V) {
    for (low, high) in low.iter_mut().zip(high) {
        (*low, *high) = match direction {
            Direction::Down => {
                let product = high.times(root);
                (low.plus(&product), low.minus(&product))
            }
            Direction::Up => (low.plus(high), low.minus(high).times(root)),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a` and `b` are chosen as `X^(n − 1) + 2` and `3 X^(n / 2) + X`, so the answer is known.
    fn check<F: ScalarField>(rows: usize) {
        let (control, root) = (Control::with_threads(2), root_of_unity::<F>(2 * rows));
        let at = |power: usize| {
            let x = root.pow([power as u64]);
            let [top, middle] = [rows - 1, rows / 2].map(|power| x.pow([power as u64]));
            // In the product, 3 X^(3n/2 − 1) + X^n wraps around, and X^n is −1 at the odd powers.
            let wrapped = F::from(3) * middle / x + F::ONE;
            ([top + F::from(2), F::from(3) * middle + x], -wrapped.double())
        };
        let values: Vec<_> = (0..rows).map(|row| at(2 * row).0).collect();
        let sides =
            |first: usize, out: &mut [[F; 2]]| out.copy_from_slice(&values[first..][..out.len()]);
        let expected: Vec<_> = (0..rows).map(|row| at(2 * row + 1).1.into_bigint()).collect();

        let copy = |values: Wiped<F::BigInt>| values.to_vec();
        let mut outcomes = vec![Transforms::<F, F>::new(rows, &control).quotient(&sides, copy)];
        if F::Vector::is_available() && rows >= F::Vector::COUNT.pow(2) {
            outcomes.push(Transforms::<F, F::Vector>::new(rows, &control).quotient(&sides, copy));
        }
        assert!(outcomes.into_iter().all(|out| out.unwrap().concat() == expected), "{rows} rows");
    }

    #[test]
    fn the_quotient_is_right_with_vectors_and_without() {
        for rows in [2, 32, 64, 128, PIECE_LENGTH, 32 * PIECE_LENGTH] {
            check::<ark_bn254::Fr>(rows);
        }
        check::<ark_bls12_381::Fr>(2 * PIECE_LENGTH);
        check::<ark_mnt4_298::Fr>(256);
        check::<ark_mnt6_298::Fr>(256);
    }
}
