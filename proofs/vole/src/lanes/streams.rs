//! Expands each leaf into its stream, and sums the streams into columns. No stream is ever stored.

use proofmill_lanes::{Blocks, CIPHERS, Ciphers, Simd};

use super::counter_block;
use super::matrix::{MAX_TILE_BLOCKS, Tile};
use crate::setting::Setting;

/// Fills a tile's columns from the leaves of all trees. `sums` gets the sum of each tree's streams, tree by tree.
/// Both must be zero at the start.
pub(super) fn expand<S: Simd>(
    simd: S,
    setting: Setting,
    iv: u128,
    leaves: &[u128],
    tile: &mut Tile,
    sums: &mut [u128],
) {
    let (first_block, width) = (tile.first_block, tile.width());
    let columns = tile.blocks.chunks_exact_mut(setting.depth * width);
    let trees = leaves
        .chunks_exact(setting.leaves_per_tree())
        .zip(columns)
        .zip(sums.chunks_exact_mut(width));
    simd.vectorize(
        #[inline(always)]
        || {
            let (mut ciphers, mut counters) = (S::Ciphers::new(simd), [0; MAX_TILE_BLOCKS]);
            for (tree, ((leaves, columns), sum)) in trees.enumerate() {
                for (counter, block) in counters[..width].iter_mut().zip(first_block as u32..) {
                    *counter = counter_block(iv, 1 << 31 | tree as u32, block);
                }
                for (group, keys) in leaves.as_chunks::<CIPHERS>().0.iter().enumerate() {
                    ciphers.set_keys(keys);
                    for half in 0..2 {
                        add_eight_streams(simd, &ciphers, half, &counters[..width], columns, sum);
                        update_upper_columns(
                            simd.wide(),
                            2 * group + half + 1,
                            &mut columns[3 * width..],
                            sum,
                        );
                    }
                }
            }
        },
    );
}

/// Adds eight leaves' streams to the running sum and to the first three columns. The leaves differ only in the
/// lowest three bits of their places.
#[inline(always)]
fn add_eight_streams<S: Simd>(
    simd: S,
    ciphers: &S::Ciphers,
    half: usize,
    counters: &[u128],
    columns: &mut [u128],
    sum: &mut [u128],
) {
    let (wide, width) = (simd.wide(), counters.len());
    let (first, rest) = columns.split_at_mut(width);
    let (second, third) = rest.split_at_mut(width);
    let count = S::Wide::COUNT;
    let columns = first
        .chunks_exact_mut(count)
        .zip(second.chunks_exact_mut(count))
        .zip(third.chunks_exact_mut(count));
    for ((counters, sum), ((first, second), third)) in
        counters.chunks_exact(count).zip(sum.chunks_exact_mut(count)).zip(columns)
    {
        let s = ciphers.encrypt_under_eight(half, wide.load(counters));
        let (s23, s67) = (wide.xor(s[2], s[3]), wide.xor(s[6], s[7]));
        let upper = wide.xor(wide.xor(s[4], s[5]), s67);
        add_to(wide, first, wide.xor(wide.xor(s[1], s[3]), wide.xor(s[5], s[7])));
        add_to(wide, second, wide.xor(s23, s67));
        add_to(wide, third, upper);
        add_to(wide, sum, wide.xor(wide.xor(wide.xor(s[0], s[1]), s23), upper));
    }
}

/// An upper column is a sum over runs of leaves, and each run is the running sum at its end minus that at its
/// start. So the running sum goes into a column whenever that column's bit is about to change.
#[inline(always)]
fn update_upper_columns<B: Blocks>(
    wide: B,
    eights_done: usize,
    columns: &mut [u128],
    sum: &[u128],
) {
    for column in
        columns.chunks_exact_mut(sum.len()).take(eights_done.trailing_zeros() as usize + 1)
    {
        for (blocks, sum) in column.chunks_exact_mut(B::COUNT).zip(sum.chunks_exact(B::COUNT)) {
            add_to(wide, blocks, wide.load(sum));
        }
    }
}

#[inline(always)]
fn add_to<B: Blocks>(wide: B, blocks: &mut [u128], term: B::V) {
    wide.store(wide.xor(wide.load(blocks), term), blocks);
}
