//! Runs circuits on bits by bit-slicing. A *slice* holds one wire's share in up to 31 groups: bit g
//! of a lane belongs to that lane of group g. So one vector operation runs a gate for hundreds of
//! repetitions.
//!
//! Tapes and views have the same layout as for circuits on words, with 32 gates per word. Every 512
//! gates, a transposition within each lane turns the groups' next tape blocks into slices, and
//! turns the slices of their views back into words.
//!
//! A wire holds the slices of the first two parties. The prover keeps the wire's plain value in
//! the first slice's top bit, which belongs to no group, and derives the third party's slice from that.
//! So the prover goes through the gates only once.

use std::hint::cold_path;

use proofmill_circuit::ring::{Bit, Circuit, Evaluator, Ring};
use proofmill_core::Result;
use proofmill_core::Wiped;
use proofmill_lanes::{Simd, Vector};

use super::adder::multiply;
use super::group::{Group, Role};
use super::program::{Plain, Task};
use crate::Engine;
use crate::encoding::Layout;

pub(super) const GROUPS: usize = 31;
/// The bit of each lane that holds the plain value.
const PLAIN: usize = GROUPS;
const GATES_PER_BLOCK: usize = 512;
const MAX_VECTOR_BYTES: usize = 64;

/// One word per group or, after transposing, one slice per bit of that word.
type Square<V> = [V; 32];

/// Within each lane, swaps bit b of vector g with bit g of vector b.
#[inline(always)]
fn transpose<S: Simd>(simd: S, square: &mut Square<S::V>) {
    #[inline(always)]
    fn swap<S: Simd>(simd: S, v: &mut [S::V], [low, high]: [usize; 2], by: u32) {
        let moved = (v[low].shift_right(by) ^ v[high]) & simd.splat(u32::MAX / ((1 << by) + 1));
        (v[low], v[high]) = (v[low] ^ moved.shift_left(by), v[high] ^ moved);
    }
    // Two passes, each on so few vectors at a time that they stay in registers.
    simd.vectorize(
        #[inline(always)]
        || {
            for first in 0..8 {
                let mut v =
                    [square[first], square[first + 8], square[first + 16], square[first + 24]];
                for (pair, by) in [([0, 2], 16), ([1, 3], 16), ([0, 1], 8), ([2, 3], 8)] {
                    swap(simd, &mut v, pair, by);
                }
                [square[first], square[first + 8], square[first + 16], square[first + 24]] = v;
            }
            for eight in square.as_chunks_mut::<8>().0 {
                let mut v = *eight;
                for low in [0, 1, 2, 3] {
                    swap(simd, &mut v, [low, low + 4], 4);
                }
                for low in [0, 1, 4, 5] {
                    swap(simd, &mut v, [low, low + 2], 2);
                }
                for low in [0, 2, 4, 6] {
                    swap(simd, &mut v, [low, low + 1], 1);
                }
                *eight = v;
            }
        },
    );
}

/// Appends the word that every lane of the vector holds.
#[inline(always)]
fn push_word<V: Vector>(bytes: &mut Vec<u8>, vector: V) {
    let end = bytes.len();
    bytes.resize(end + 4 * V::LANES, 0);
    vector.store(&mut bytes[end..]);
    bytes.truncate(end + 4);
}

struct Sliced<'a, 'p, S: Simd, R, const N: usize> {
    simd: S,
    groups: Vec<Group<'a, S, R, N>>,
    /// Where the plain values go, if anyone wants them. The verifier, whose N is 2, has none.
    plain: Option<&'p mut Plain>,
    /// One square per word of the block and per party. Before a gate runs, its slice holds the sum
    /// of tapes that masks the product. Afterwards, the slice holds the product. For the verifier,
    /// the second party's products come from the proof.
    block: Wiped<[Square<S::V>; 2]>,
    gates_run: usize,
}

#[inline(always)]
pub(super) fn run<S: Simd, R: Role<S, N>, const N: usize>(
    simd: S,
    engine: &Engine,
    layout: &Layout,
    (circuit, public): (&Circuit<Bit>, &[Bit]),
    mut plain: Option<&mut Plain>,
    tasks: Vec<Task<R, N>>,
) -> Result<()> {
    let blank = [[simd.splat(0); 32]; 2];
    let (mut groups, mut announcements) = (Vec::with_capacity(tasks.len()), Vec::new());
    for task in tasks {
        groups.push(Group::begin(simd, engine, layout, &task.lanes, task.role));
        announcements.push(task.announcements);
    }

    if let Some(plain) = &mut plain {
        // The buffer never grows, so no unwiped copy is left.
        plain.gates.reserve_exact(
            circuit.multiplications().next_multiple_of(GATES_PER_BLOCK) / 8 + MAX_VECTOR_BYTES,
        );
    }
    let mut sliced = Sliced { simd, groups, plain, block: Wiped::new(16, blank), gates_run: 0 };
    sliced.begin_block();
    let wires = circuit.run(public, &mut sliced)?;
    sliced.end();

    let mut outputs = vec![blank; wires.len().div_ceil(32)];
    for (bit, wire) in wires.iter().enumerate() {
        [outputs[bit / 32][0][bit % 32], outputs[bit / 32][1][bit % 32]] = *wire;
    }
    for square in outputs.as_flattened_mut() {
        transpose(simd, square);
    }
    if let Some(plain) = sliced.plain {
        for [first, _] in &outputs {
            push_word(&mut plain.output, first[PLAIN]);
        }
        plain.output.truncate(wires.len().div_ceil(8));
    }
    for (g, (group, rows)) in sliced.groups.iter().zip(&mut announcements).enumerate() {
        let mut words = Vec::with_capacity(outputs.len());
        for [first, second] in &outputs {
            let mut wire = [first[PLAIN]; N];
            (wire[0], wire[1]) = (first[g], second[g]);
            words.push(wire);
        }
        group.announce(layout, &words, rows)?;
    }
    Ok(())
}

impl<S: Simd, R: Role<S, N>, const N: usize> Sliced<'_, '_, S, R, N> {
    const IS_PROVER: bool = N == 3;

    #[inline(always)]
    fn begin_block(&mut self) {
        for (g, group) in self.groups.iter_mut().enumerate().take(GROUPS) {
            let window = group.window();
            for (at, [first, second]) in self.block[..16].iter_mut().enumerate() {
                first[g] = window.tape[0][at] ^ window.tape[1][at];
                second[g] = if Self::IS_PROVER {
                    window.tape[1][at] ^ window.tape[N - 1][at]
                } else {
                    window.view[1][at]
                };
            }
        }
        for square in self.block.as_flattened_mut() {
            transpose(self.simd, square);
        }
    }

    /// Passes the views of the block that ends at `gates_run` to the groups, which hash them.
    #[inline(always)]
    fn end_block(&mut self) {
        for squares in self.block.iter_mut() {
            for square in &mut squares[..N - 1] {
                transpose(self.simd, square);
            }
        }
        if let Some(plain) = &mut self.plain {
            for [first, _] in &self.block[..16] {
                push_word(&mut plain.gates, first[PLAIN]);
            }
        }
        for (g, group) in self.groups.iter_mut().enumerate().take(GROUPS) {
            let view = &mut group.window().view;
            for (at, [first, second]) in self.block[..16].iter().enumerate() {
                view[0][at] = first[g];
                if Self::IS_PROVER {
                    view[1][at] = second[g];
                    view[N - 1][at] = first[g] ^ second[g] ^ first[PLAIN];
                }
            }
            group.count_gates(16);
        }
    }

    /// Pads the last block of gates with zeros, and hashes it into the commitments.
    #[inline(always)]
    fn end(&mut self) {
        let used = self.gates_run % GATES_PER_BLOCK;
        if used > 0 {
            for spare in used..GATES_PER_BLOCK {
                for square in &mut self.block[spare / 32] {
                    square[spare % 32] = self.simd.splat(0);
                }
            }
            self.gates_run += GATES_PER_BLOCK - used;
            self.end_block();
        }
    }

    /// Returns all ones if `bit` is set, and all zeros otherwise.
    #[inline(always)]
    fn spread(&self, bit: Bit) -> S::V {
        self.simd.splat((bit.to_bits() as u32).wrapping_neg())
    }

    /// Returns the third party's slice of a wire.
    #[inline(always)]
    fn third(&self, [first, second]: [S::V; 2]) -> S::V {
        // This is all ones if the plain value is 0, and all zeros otherwise.
        let ones = self.simd.splat(u32::MAX);
        let inverted = first.shift_right(PLAIN as u32).wrapping_add(ones);
        first ^ second ^ inverted ^ ones
    }
}

impl<S: Simd, R: Role<S, N>, const N: usize> Evaluator<Bit> for Sliced<'_, '_, S, R, N> {
    type Wire = [S::V; 2];

    #[inline(always)]
    fn checkpoint(&mut self) -> Result<()> {
        self.groups[0].role.checkpoint()
    }

    #[inline(always)]
    fn input(&self, index: usize) -> Self::Wire {
        let mut wire = [self.simd.splat(0); 2];
        for (group, g) in self.groups.iter().zip(0..) {
            for (slice, word) in wire.iter_mut().zip(group.inputs[index / 32]) {
                *slice = *slice
                    | (word.shift_right(index as u32 % 32) & self.simd.splat(1)).shift_left(g);
            }
        }
        if Self::IS_PROVER {
            let plain = self.groups[0].inputs[index / 32][N - 1];
            wire[0] = wire[0] | plain.shift_right(index as u32 % 32).shift_left(PLAIN as u32);
        }
        wire
    }

    #[inline(always)]
    fn constant(&self, value: Bit) -> Self::Wire {
        [self.spread(value); 2]
    }

    #[inline(always)]
    fn add(&self, a: Self::Wire, b: Self::Wire) -> Self::Wire {
        [a[0] ^ b[0], a[1] ^ b[1]]
    }

    #[inline(always)]
    fn sub(&self, a: Self::Wire, b: Self::Wire) -> Self::Wire {
        self.add(a, b)
    }

    #[inline(always)]
    fn scale(&self, a: Self::Wire, factor: Bit) -> Self::Wire {
        [a[0] & self.spread(factor), a[1] & self.spread(factor)]
    }

    #[inline(always)]
    fn mul(&mut self, a: Self::Wire, b: Self::Wire) -> Self::Wire {
        let (at, bit, zero) = (self.gates_run / 32 % 16, self.gates_run % 32, self.simd.splat(0));
        let mut product = [multiply(a, b, [self.block[at][0][bit], zero]), self.block[at][1][bit]];
        if Self::IS_PROVER {
            product[1] = multiply([a[1], self.third(a)], [b[1], self.third(b)], [product[1], zero]);
            product[0] = product[0] ^ ((product[0] ^ (a[0] & b[0])) & self.simd.splat(1 << PLAIN));
        }
        [self.block[at][0][bit], self.block[at][1][bit]] = product;
        self.gates_run += 1;
        if self.gates_run.is_multiple_of(GATES_PER_BLOCK) {
            cold_path();
            self.simd.vectorize(
                #[inline(always)]
                || {
                    self.end_block();
                    self.begin_block();
                },
            );
        }
        product
    }
}
