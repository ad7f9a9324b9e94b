//! SHA-256 of a message that fits one block, from single gates. Names follow FIPS 180-4.
//!
//! Every byte, word and digest here has its lowest bit first.

use std::array::from_fn;

use proofmill_circuit::ring::{Bit, Builder, Wire};

pub(crate) type Byte = [Wire<Bit>; 8];
type Word = [Wire<Bit>; 32];

/// A block has 64 bytes, and the padding needs nine.
const MAX_MESSAGE_BYTES: usize = 55;

/// Returns the digest as a number of 256 bits, whose hex is what `sha256sum` prints.
pub(crate) fn hash(builder: &mut Builder<Bit>, message: &[Byte]) -> Vec<Wire<Bit>> {
    let mut w = pad(message);
    for t in 16..64 {
        let s0 = xor(builder, [rotr(w[t - 15], 7), rotr(w[t - 15], 18), shr(w[t - 15], 3)]);
        let s1 = xor(builder, [rotr(w[t - 2], 17), rotr(w[t - 2], 19), shr(w[t - 2], 10)]);
        w.push(sum(builder, &[w[t - 16], s0, w[t - 7], s1]));
    }

    let primes: Vec<u128> = (2..).filter(|&n| (2..n).all(|d| n % d != 0)).take(64).collect();
    let initial: [Word; 8] = from_fn(|i| root_fraction(primes[i], 2));
    let mut state = initial;
    for (w, prime) in w.into_iter().zip(primes) {
        let [a, b, c, d, e, f, g, h] = state;
        let s0 = xor(builder, [rotr(a, 2), rotr(a, 13), rotr(a, 22)]);
        let s1 = xor(builder, [rotr(e, 6), rotr(e, 11), rotr(e, 25)]);
        let ch = from_fn(|i| choose(builder, e[i], f[i], g[i]));
        let maj = from_fn(|i| majority(builder, a[i], b[i], c[i]));
        let t1 = sum(builder, &[h, s1, ch, root_fraction(prime, 3), w]);
        state = [sum(builder, &[t1, s0, maj]), a, b, c, sum(builder, &[d, t1]), e, f, g];
    }
    (0..8).rev().flat_map(|i| sum(builder, &[initial[i], state[i]])).collect()
}

/// Pads a message to 16 big-endian words (section 5.1.1).
fn pad(message: &[Byte]) -> Vec<Word> {
    assert!(message.len() <= MAX_MESSAGE_BYTES, "the message must fit one block");
    let mut block = message.to_vec();
    block.push(constant(0x80));
    block.resize(MAX_MESSAGE_BYTES + 1, constant(0));
    block.extend((8 * message.len() as u64).to_be_bytes().map(|byte| constant(byte.into())));
    block.chunks(4).map(|bytes| from_fn(|i| bytes[3 - i / 8][i % 8])).collect()
}

/// The first 32 bits after the point in a square or cube root (sections 4.2.2 and 5.3.3).
fn root_fraction(prime: u128, degree: u32) -> Word {
    // Each root is below 8, so it has three bits before the point.
    let mut root = 0_u128;
    for bit in (0..35).rev() {
        if (root | 1 << bit).pow(degree) <= prime << (32 * degree) {
            root |= 1 << bit;
        }
    }
    constant(root)
}

/// The lowest `N` bits of `value`.
fn constant<const N: usize>(value: u128) -> [Wire<Bit>; N] {
    from_fn(|i| Bit::from(value >> i & 1 == 1).into())
}

fn rotr(word: Word, by: usize) -> Word {
    from_fn(|i| word[(i + by) % 32])
}

fn shr(word: Word, by: usize) -> Word {
    from_fn(|i| word.get(i + by).copied().unwrap_or(Bit::from(false).into()))
}

fn xor(builder: &mut Builder<Bit>, words: [Word; 3]) -> Word {
    from_fn(|i| builder.xor_all(words.map(|word| word[i])))
}

/// Adds words modulo 2^32.
fn sum(builder: &mut Builder<Bit>, words: &[Word]) -> Word {
    words[1..].iter().fold(words[0], |total, word| {
        let mut carry = Bit::from(false).into();
        from_fn(|i| {
            if i > 0 {
                carry = majority(builder, total[i - 1], word[i - 1], carry);
            }
            builder.xor_all([total[i], word[i], carry])
        })
    })
}

/// `if x { y } else { z }`, in one AND gate.
fn choose(builder: &mut Builder<Bit>, x: Wire<Bit>, y: Wire<Bit>, z: Wire<Bit>) -> Wire<Bit> {
    let differ = builder.xor(y, z);
    let change = builder.and(x, differ);
    builder.xor(z, change)
}

/// The value that at least two of the three bits have. If `x` and `y` differ, `z` decides.
fn majority(builder: &mut Builder<Bit>, x: Wire<Bit>, y: Wire<Bit>, z: Wire<Bit>) -> Wire<Bit> {
    let differ = builder.xor(x, y);
    choose(builder, differ, z, x)
}
