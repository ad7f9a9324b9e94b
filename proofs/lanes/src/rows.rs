//! Moves words between vectors, which hold one word of each lane, and *rows*, which hold each lane's bytes
//! in order.
//!
//! A row may have any length, and there may be fewer rows than lanes. Missing bytes read as zero
//! and are never written, so neither padding nor an unused lane can reach a proof.

use std::hint::cold_path;

use crate::simd::{MAX_LANES, Simd, Vector};

/// The little-endian word at `index`, with zeros past the end.
#[inline]
pub fn word(bytes: &[u8], index: usize) -> u32 {
    let rest = bytes.get(4 * index..).unwrap_or_default();
    rest.iter().take(4).rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
}

/// Reads `words` from each row, starting at byte `offset`. The number of words must be a multiple
/// of the number of lanes.
#[inline(always)]
pub fn gather<S: Simd>(simd: S, words: &mut [S::V], rows: &[impl AsRef<[u8]>], offset: usize) {
    let width = 4 * S::V::LANES;
    for (index, square) in words.chunks_exact_mut(S::V::LANES).enumerate() {
        let at = offset + index * width;
        for (lane, vector) in square.iter_mut().enumerate() {
            let row = rows.get(lane).and_then(|row| row.as_ref().get(at..)).unwrap_or_default();
            *vector = if row.len() >= width {
                simd.load(row)
            } else if row.is_empty() {
                simd.splat(0)
            } else {
                cold_path();
                let mut padded = [0; 4 * MAX_LANES];
                padded[..row.len()].copy_from_slice(row);
                simd.load(&padded)
            };
        }
        S::V::transpose(square);
    }
}

/// Writes `words` to each row, starting at byte `offset`.
#[inline(always)]
pub fn scatter<S: Simd>(simd: S, words: &[S::V], rows: &mut [impl AsMut<[u8]>], offset: usize) {
    let width = 4 * S::V::LANES;
    for (index, words) in words.chunks(S::V::LANES).enumerate() {
        let mut square = [simd.splat(0); MAX_LANES];
        let square = &mut square[..S::V::LANES];
        for (at, vector) in square.iter_mut().enumerate() {
            *vector = words.get(at).copied().unwrap_or(*vector);
        }
        S::V::transpose(square);
        let at = offset + index * width;
        for (lane, vector) in square.iter().enumerate() {
            let row = rows.get_mut(lane).map_or(&mut [][..], AsMut::as_mut);
            if words.len() == S::V::LANES
                && let Some(bytes) = row.get_mut(at..at + width)
            {
                vector.store(bytes);
            } else if 2 * words.len() == S::V::LANES
                && let Some(bytes) = row.get_mut(at..at + width / 2)
            {
                // A hash has eight words, which fill half of the widest vector.
                let mut whole = [0; 4 * MAX_LANES];
                vector.store(&mut whole);
                bytes.copy_from_slice(&whole[..width / 2]);
            } else {
                cold_path();
                let mut padded = [0; 4 * MAX_LANES];
                vector.store(&mut padded);
                store_part(row, at, &padded[..4 * words.len()]);
            }
        }
    }
}

#[inline(never)]
fn store_part(row: &mut [u8], at: usize, bytes: &[u8]) {
    let rest = row.get_mut(at..).unwrap_or_default();
    let count = rest.len().min(bytes.len());
    rest[..count].copy_from_slice(&bytes[..count]);
}
