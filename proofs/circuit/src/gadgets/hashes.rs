//! Hashes of byte strings.
//!
//! Each hash is written for a hidden length. It pads after every possible length, compresses as many blocks as the
//! longest message needs, and keeps the result of the true last block. For a fixed length, all of that follows from
//! constants, and only the compressions remain.

use super::{Bits, Bytes, and, constant, less_than, resize, select, to_constant, xor, xor_each};
use crate::builtin::blake3::{CHUNK_BYTES, CHUNK_END, CHUNK_START, PARENT, ROOT};
use crate::builtin::{Core, sha1 as sha1_core, sha256 as sha256_core};
use crate::ring::{Bit, Builder, Wire};

fn words(values: &[u32]) -> Bits {
    values.iter().flat_map(|&word| constant(word.into(), 32)).collect()
}

fn swap_bytes(words: &[Wire<Bit>]) -> Bits {
    words.chunks(32).flat_map(|word| word.rchunks(8).flatten().copied()).collect()
}

/// XORs `value` into the start of `sum` if the condition holds.
fn xor_if(
    gates: &mut Builder<Bit>,
    condition: Wire<Bit>,
    value: &[Wire<Bit>],
    sum: &mut [Wire<Bit>],
) {
    for (sum, &bit) in sum.iter_mut().zip(value) {
        let term = and(gates, condition, bit);
        *sum = xor(gates, *sum, term);
    }
}

/// The message's blocks, with `mark` just after the message, and for each block whether it is the last.
struct Blocks {
    bits: Bits,
    is_last: Bits,
}

impl Blocks {
    /// `last_block` gives the number of the last block for each length.
    fn new(
        gates: &mut Builder<Bit>,
        message: &Bytes,
        block_bytes: usize,
        mark: u8,
        last_block: fn(usize) -> usize,
    ) -> Self {
        let count = last_block(message.fixed_length().unwrap_or(message.capacity())) + 1;
        let (mut bits, mut is_last) =
            (resize(message.bits(), 8 * block_bytes * count), constant(0, count));
        let mark = constant(mark.into(), 8);
        for (length, has_length) in message.lengths(gates).into_iter().enumerate() {
            if has_length != Wire::FALSE {
                xor_if(gates, has_length, &mark, &mut bits[8 * length..]);
                xor_if(gates, has_length, &[Wire::TRUE], &mut is_last[last_block(length)..]);
            }
        }
        Self { bits, is_last }
    }
}

fn merkle_damgard(gates: &mut Builder<Bit>, message: &Bytes, initial: &[u32], core: Core) -> Bytes {
    let Blocks { mut bits, is_last } =
        Blocks::new(gates, message, 64, 0x80, |length| (length + 8) / 64);
    let length_in_bits = resize(&[&constant(0, 3)[..], message.length()].concat(), 64);
    let length_field = Bytes::from_big_endian(&length_in_bits);
    let (mut chain, mut digest) = (words(initial), constant(0, 32 * initial.len()));
    for (block, is_last) in bits.chunks_mut(512).zip(is_last) {
        xor_if(gates, is_last, length_field.bits(), &mut block[448..]);
        let block = swap_bytes(block);
        let known: Option<Vec<_>> =
            block.chunks(32).map(|word| Some(to_constant(word)? as u32)).collect();
        chain = match known.filter(|_| core == Core::Sha256) {
            Some(known) => gates.core(
                Core::ScheduledSha256,
                &[chain, words(&sha256_core::schedule(known))].concat(),
            ),
            None => gates.core(core, &[chain, block].concat()),
        };
        xor_if(gates, is_last, &chain, &mut digest);
    }
    Bytes::new(swap_bytes(&digest))
}

/// SHA-256 (FIPS 180-4).
pub fn sha256(gates: &mut Builder<Bit>, message: &Bytes) -> Bytes {
    merkle_damgard(gates, message, &sha256_core::INITIAL, Core::Sha256)
}

/// SHA-1 (FIPS 180-4). It has known collisions.
pub fn sha1(gates: &mut Builder<Bit>, message: &Bytes) -> Bytes {
    merkle_damgard(gates, message, &sha1_core::INITIAL, Core::Sha1)
}

fn sponge(gates: &mut Builder<Bit>, message: &Bytes, mark: u8) -> Bytes {
    const BLOCK_BYTES: usize = 136;
    let Blocks { mut bits, is_last } =
        Blocks::new(gates, message, BLOCK_BYTES, mark, |length| length / BLOCK_BYTES);
    let (mut state, mut digest) = (constant(0, 1600), constant(0, 256));
    for (block, is_last) in bits.chunks_mut(8 * BLOCK_BYTES).zip(is_last) {
        xor_if(gates, is_last, &[Wire::TRUE], &mut block[8 * BLOCK_BYTES - 1..]);
        xor_if(gates, Wire::TRUE, block, &mut state);
        state = gates.core(Core::Keccak, &state);
        xor_if(gates, is_last, &state, &mut digest);
    }
    Bytes::new(digest)
}

/// Keccak-256, as Ethereum uses it.
pub fn keccak256(gates: &mut Builder<Bit>, message: &Bytes) -> Bytes {
    sponge(gates, message, 0x01)
}

/// SHA3-256 (FIPS 202).
pub fn sha3_256(gates: &mut Builder<Bit>, message: &Bytes) -> Bytes {
    sponge(gates, message, 0x06)
}

/// BLAKE3, with 32 bytes of output. Returns `None` for a message whose length is hidden and can exceed 1,024 bytes,
/// because the shape of BLAKE3's tree depends on that length.
pub fn blake3(gates: &mut Builder<Bit>, message: &Bytes) -> Option<Bytes> {
    let message = match message.fixed_length() {
        Some(length) => &message.with_capacity(length),
        None if message.capacity() <= CHUNK_BYTES => message,
        None => return None,
    };
    Some(Bytes::new(blake3_tree(gates, message, 0, ROOT)))
}

/// The chaining value of the chunks from `first_chunk` on. `root` is the flag for the last compression.
fn blake3_tree(gates: &mut Builder<Bit>, message: &Bytes, first_chunk: usize, root: u32) -> Bits {
    let chunks = message.capacity().div_ceil(CHUNK_BYTES);
    if chunks <= 1 {
        return blake3_chunk(gates, message, first_chunk as u32, root);
    }
    let left_chunks = chunks.next_power_of_two() / 2;
    let (left, right) = message.bits().split_at(8 * CHUNK_BYTES * left_chunks);
    let left = blake3_tree(gates, &Bytes::new(left.into()), first_chunk, 0);
    let right = blake3_tree(gates, &Bytes::new(right.into()), first_chunk + left_chunks, 0);
    gates.core(
        Core::Blake3,
        &[words(&sha256_core::INITIAL), left, right, words(&[0, 64, PARENT | root])].concat(),
    )
}

fn blake3_chunk(gates: &mut Builder<Bit>, message: &Bytes, counter: u32, root: u32) -> Bits {
    let Blocks { bits, is_last } =
        Blocks::new(gates, message, 64, 0, |length| length.saturating_sub(1) / 64);
    let (mut chain, mut result) = (words(&sha256_core::INITIAL), constant(0, 256));
    for (index, (block, is_last)) in bits.chunks(512).zip(is_last).enumerate() {
        // The last block has 0 to 64 bytes, and only an empty message has 0. So seven bits of the length are enough.
        let last_count = super::wrapping_add(
            gates,
            &resize(message.length(), 7),
            &constant(64 * index as u64, 7),
        );
        let count = resize(&select(gates, is_last, &last_count, &constant(64, 7)), 32);
        let mut flags = words(&[if index == 0 { CHUNK_START } else { 0 }]);
        xor_if(gates, is_last, &words(&[CHUNK_END | root]), &mut flags);
        chain = gates
            .core(Core::Blake3, &[&chain[..], block, &words(&[counter]), &count, &flags].concat());
        xor_if(gates, is_last, &chain, &mut result);
    }
    result
}

/// HMAC (RFC 2104) with SHA-256.
pub fn hmac_sha256(gates: &mut Builder<Bit>, key: &Bytes, message: &Bytes) -> Bytes {
    let mut key_block = resize(key.bits(), 512);
    if key.capacity() > 64 {
        let is_long = less_than(gates, &constant(64, key.length().len()), key.length());
        let hashed = resize(sha256(gates, key).bits(), 512);
        key_block = select(gates, is_long, &hashed, &key_block);
    }
    [0x36, 0x5c].into_iter().fold(message.clone(), |text, pad| {
        let padded_key =
            Bytes::new(xor_each(gates, &key_block, Bytes::constant(&[pad; 64]).bits()));
        let keyed = padded_key.concat(gates, &text);
        sha256(gates, &keyed)
    })
}

/// The root of a Merkle tree, from a leaf and the siblings of its path. Level 0 is the leaf's. If bit `i` of `index`
/// is 0, level `i` hashes the node and then `siblings[i]`. Otherwise the sibling comes first.
///
/// The leaf, the siblings and the hashes all have one fixed length, and `index` has one bit for each sibling.
pub fn merkle_root(
    gates: &mut Builder<Bit>,
    hash: impl Fn(&mut Builder<Bit>, &Bytes) -> Bytes,
    leaf: &Bytes,
    siblings: &[Bytes],
    index: &[Wire<Bit>],
) -> Bytes {
    assert_eq!(siblings.len(), index.len());
    siblings.iter().zip(index).fold(leaf.clone(), |node, (sibling, &is_right)| {
        let children = node.in_order_with(gates, sibling, is_right);
        hash(gates, &children)
    })
}

impl Bytes {
    /// This string followed by `other`, or the other way round if `swap` is set. Both have one fixed length.
    #[must_use]
    pub fn in_order_with(&self, gates: &mut Builder<Bit>, other: &Self, swap: Wire<Bit>) -> Self {
        assert!([self, other].iter().all(|string| string.fixed_length() == Some(self.capacity())));
        let first = select(gates, swap, other.bits(), self.bits());
        let both = xor_each(gates, self.bits(), other.bits());
        let second = xor_each(gates, &both, &first);
        Self::new([first, second].concat())
    }
}
