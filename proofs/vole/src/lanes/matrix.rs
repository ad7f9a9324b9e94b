//! The matrix that holds the columns at first, and the rows once it is transposed.
//!
//! The matrix has 128 columns, of which the protocol uses the first τk. It is cut into *tiles*, each of which has
//! a few blocks of every column. A tile stays in the cache while it is worked on, and threads share the tiles.

use proofmill_core::{Control, Result, Wiped, parallel};
use proofmill_lanes::{Blocks, MAX_BLOCKS, Simd};

use super::field::Field;
use super::xor_into;
use crate::setting::Layout;

const COLUMNS: usize = 128;
/// The prover keeps `w` in this spare column. `w` is then hashed with the other columns, and each of its bits
/// ends up as the top bit of that bit's tag.
pub(super) const W_COLUMN: usize = COLUMNS - 1;
pub(super) const MAX_TILE_BLOCKS: usize = 108;

pub(crate) struct Matrix {
    blocks: Wiped<u128>,
    /// The blocks of one column in each tile. The last tile may reach past the end of the columns.
    pub(super) width: usize,
    column_blocks: usize,
}

/// One column after another, each from `first_block` on.
pub(super) struct Tile<'a> {
    pub(super) first_block: usize,
    pub(super) blocks: &'a mut [u128],
}

impl Tile<'_> {
    pub(super) fn width(&self) -> usize {
        self.blocks.len() / COLUMNS
    }

    pub(super) fn column(&mut self, column: usize) -> &mut [u128] {
        let width = self.width();
        &mut self.blocks[column * width..][..width]
    }
}

/// The number of tiles, and their width.
fn tiling(layout: Layout) -> (usize, usize) {
    let tiles = layout.blocks().div_ceil(MAX_TILE_BLOCKS);
    let width = layout.blocks().div_ceil(tiles).next_multiple_of(MAX_BLOCKS);
    (layout.blocks().div_ceil(width), width)
}

impl Matrix {
    pub(super) fn new(layout: Layout) -> Self {
        let (tiles, width) = tiling(layout);
        Self {
            blocks: Wiped::new(tiles * COLUMNS * width, 0),
            width,
            column_blocks: layout.blocks(),
        }
    }

    pub(crate) fn memory_bytes(layout: Layout) -> usize {
        let (tiles, width) = tiling(layout);
        tiles * COLUMNS * width * size_of::<u128>()
    }

    pub(super) fn tiles(&mut self) -> impl ExactSizeIterator<Item = Tile<'_>> + Send {
        let width = self.width;
        let tiles = self.blocks.chunks_exact_mut(COLUMNS * width).enumerate();
        tiles.map(move |(index, blocks)| Tile { first_block: index * width, blocks })
    }

    /// Returns `U` of each column, and then the rows.
    pub(super) fn hash_and_transpose<S: Simd>(
        mut self,
        simd: S,
        keys: [u128; 2],
        control: &Control,
    ) -> Result<(Wiped<[u128; 2]>, Wiped<u128>)> {
        let coefficients =
            hash_coefficients(simd, keys, self.column_blocks, self.blocks.len() / COLUMNS);
        let mut parts = Wiped::new(self.tiles().len(), [[0; 2]; COLUMNS]);
        parallel::try_for_each(
            control.threads(),
            self.tiles().zip(parts.iter_mut()),
            |(mut tile, hashes)| {
                hash_columns(simd, &coefficients, &tile, hashes);
                transpose(simd, &mut tile);
                control.proceed()
            },
        )?;

        let mut hashes = Wiped::new(COLUMNS, [0; 2]);
        for part in parts.iter() {
            xor_into(hashes.as_flattened_mut(), part.as_flattened().iter().copied());
        }
        Ok((hashes, self.blocks))
    }
}

/// Each half of `U(x)` is the sum of the blocks of `x` times these coefficients. They are zero past the end of `x`.
fn hash_coefficients<S: Simd>(
    simd: S,
    keys: [u128; 2],
    blocks: usize,
    padded_blocks: usize,
) -> [Vec<u128>; 2] {
    [0, 1].map(|half| {
        let (mut coefficients, mut power) = (vec![0; padded_blocks], 1);
        for coefficient in &mut coefficients[..blocks - 2] {
            power = Field(simd).multiply(power, keys[half]);
            *coefficient = power;
        }
        coefficients[blocks - 2 + half] = 1;
        coefficients
    })
}

fn hash_columns<S: Simd>(
    simd: S,
    coefficients: &[Vec<u128>; 2],
    tile: &Tile,
    hashes: &mut [[u128; 2]],
) {
    let (wide, count) = (simd.wide(), S::Wide::COUNT);
    simd.vectorize(
        #[inline(always)]
        || {
            for (column, hash) in tile.blocks.chunks_exact(tile.width()).zip(hashes) {
                for (coefficients, half) in coefficients.iter().zip(hash) {
                    let mut sums = [wide.splat(&0); 3];
                    let coefficients = coefficients[tile.first_block..].chunks_exact(count);
                    for (blocks, coefficients) in column.chunks_exact(count).zip(coefficients) {
                        let products =
                            wide.partial_products(wide.load(blocks), wide.load(coefficients));
                        for (sum, product) in sums.iter_mut().zip(products) {
                            *sum = wide.xor(*sum, product);
                        }
                    }
                    *half = wide
                        .to_array(wide.reduce(sums))
                        .into_iter()
                        .fold(0, |sum, part| sum ^ part);
                }
            }
        },
    );
}

/// Replaces a tile's columns with its rows, in order.
fn transpose<S: Simd>(simd: S, tile: &mut Tile) {
    let (wide, count, width) = (simd.wide(), S::Wide::COUNT, tile.width());
    let columns = Wiped::from_vec(tile.blocks.to_vec(), 0);
    simd.vectorize(
        #[inline(always)]
        || {
            let mut square = Wiped::new(COLUMNS, wide.splat(&0));
            for (index, rows) in tile.blocks.chunks_exact_mut(COLUMNS * count).enumerate() {
                for (vector, column) in square.iter_mut().zip(columns.chunks_exact(width)) {
                    *vector = wide.load(&column[index * count..]);
                }
                transpose_squares(wide, &mut square[..COLUMNS]);
                for (row, &vector) in square[..COLUMNS].iter().enumerate() {
                    for (position, block) in
                        wide.to_array(vector).into_iter().take(count).enumerate()
                    {
                        rows[position * COLUMNS + row] = block;
                    }
                }
            }
        },
    );
}

/// Transposes a square of 128 by 128 bits in each position of the vectors. Each pass swaps the two corners, off
/// the diagonal, of ever smaller squares.
#[inline(always)]
fn transpose_squares<B: Blocks>(wide: B, square: &mut [B::V]) {
    let (top, bottom) = square.split_at_mut(64);
    for (a, b) in top.iter_mut().zip(bottom) {
        (*a, *b) = (wide.join_low_halves(*a, *b), wide.join_high_halves(*a, *b));
    }
    swap_corners::<B, 32>(wide, square);
    swap_corners::<B, 16>(wide, square);
    swap_corners::<B, 8>(wide, square);
    swap_corners::<B, 4>(wide, square);
    swap_corners::<B, 2>(wide, square);
    swap_corners::<B, 1>(wide, square);
}

#[inline(always)]
fn swap_corners<B: Blocks, const SIDE: usize>(wide: B, square: &mut [B::V]) {
    // Runs of `SIDE` ones and `SIDE` zeros, with ones lowest.
    let mask = wide.splat(&const { u128::MAX / ((1 << SIDE) + 1) });
    for rows in square.chunks_exact_mut(2 * SIDE) {
        let (top, bottom) = rows.split_at_mut(SIDE);
        for (a, b) in top.iter_mut().zip(bottom) {
            let difference = wide.and(wide.xor(wide.shift_halves_right(*a, SIDE as u32), *b), mask);
            *a = wide.xor(*a, wide.shift_halves_left(difference, SIDE as u32));
            *b = wide.xor(*b, difference);
        }
    }
}
