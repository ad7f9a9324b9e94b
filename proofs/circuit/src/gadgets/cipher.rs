use super::{Bits, Bytes, and, constant, wrapping_add, xor};
use crate::builtin::aes::Aes;
use crate::ring::{Bit, Builder};

fn block_of(bytes: &Bytes) -> Bits {
    assert!(bytes.capacity() == 16 && bytes.fixed_length() == Some(16));
    bytes.to_big_endian()
}

/// Encrypts one block with AES-128 (FIPS 197). The key and the block have 16 bytes each.
pub fn aes128(gates: &mut Builder<Bit>, key: &Bytes, block: &Bytes) -> Bytes {
    Bytes::from_big_endian(&Aes::new(&block_of(key)).encrypt(gates, &block_of(block)))
}

/// Encrypts or decrypts `data` with AES-128 in counter mode (SP 800-38A). The whole block is the counter, which is
/// big-endian and wraps around.
pub fn aes128_ctr(
    gates: &mut Builder<Bit>,
    key: &Bytes,
    counter_block: &Bytes,
    data: &Bytes,
) -> Bytes {
    let (mut aes, first) = (Aes::new(&block_of(key)), block_of(counter_block));
    let (presence, mut bits) = (data.presence(gates), Bits::new());
    for (block, index) in data.bits().chunks(128).zip(0..) {
        let counter = wrapping_add(gates, &first, &constant(index, 128));
        let stream = Bytes::from_big_endian(&aes.encrypt(gates, &counter));
        for (&bit, &pad) in block.iter().zip(stream.bits()) {
            let pad = and(gates, pad, presence[bits.len() / 8]);
            bits.push(xor(gates, bit, pad));
        }
    }
    Bytes::with_hidden_length(bits, data.length().into())
}
