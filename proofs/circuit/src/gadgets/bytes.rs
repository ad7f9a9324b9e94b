use super::logic::one_hot;
use super::{
    Bits, add, and, any, constant, equal, not, or, resize, subtract, to_constant, width_for,
    window, xor, xor_each,
};
use crate::ring::{Bit, Builder, Wire};

/// A byte with a ninth bit, which says whether the byte is within its string's length.
const SYMBOL_BITS: usize = 9;

/// A string of bytes. Its length may be hidden, and is then at most its *capacity*.
///
/// Every gadget relies on this: the length does not exceed the capacity, and the bytes past the length are zero.
#[derive(Clone, Debug)]
pub struct Bytes {
    bits: Bits,
    /// As wide as the capacity needs.
    length: Bits,
}

impl Bytes {
    /// A string of fixed length. `bits` has each byte in turn, with its lowest bit first.
    pub fn new(bits: Bits) -> Self {
        assert!(bits.len().is_multiple_of(8));
        let capacity = bits.len() / 8;
        Self { bits, length: constant(capacity as u64, width_for(capacity)) }
    }

    /// A string that is known while the circuit is built.
    pub fn constant(bytes: &[u8]) -> Self {
        Self::new(bytes.iter().flat_map(|&byte| constant(byte.into(), 8)).collect())
    }

    /// The big-endian bytes of a number. A Bristol circuit's input `0102` gives the bytes 01 and 02.
    pub fn from_big_endian(number: &[Wire<Bit>]) -> Self {
        Self::new(number.rchunks(8).flatten().copied().collect())
    }

    /// The number that has these bytes, read big-endian.
    pub fn to_big_endian(&self) -> Bits {
        self.bits.rchunks(8).flatten().copied().collect()
    }

    /// A string of hidden length, in a space of `bits`. `length` has [`width_for`] the capacity.
    ///
    /// If these wires come from the prover, **the circuit must require all of [`violations`](Self::violations) to be
    /// zero**. Otherwise a prover could hash one string and search another.
    pub fn with_hidden_length(bits: Bits, length: Bits) -> Self {
        assert!(bits.len().is_multiple_of(8) && length.len() == width_for(bits.len() / 8));
        Self { bits, length }
    }

    /// Returns wires that are all zero just when the length is within the capacity and every later byte is zero.
    pub fn violations(&self, gates: &mut Builder<Bit>) -> Bits {
        let lengths = self.lengths(gates);
        let (mut has_ended, mut violations) = (Wire::FALSE, Bits::new());
        for (byte, &ends_here) in self.bits.chunks(8).zip(&lengths) {
            has_ended = xor(gates, has_ended, ends_here);
            let is_nonzero = any(gates, byte);
            violations.push(and(gates, has_ended, is_nonzero));
        }
        let fits = xor(gates, has_ended, lengths[self.capacity()]);
        violations.push(not(gates, fits));
        violations
    }

    /// Each byte in turn, up to the capacity, with its lowest bit first.
    pub fn bits(&self) -> &[Wire<Bit>] {
        &self.bits
    }

    /// The length in bytes, as a number of [`width_for`] the capacity.
    pub fn length(&self) -> &[Wire<Bit>] {
        &self.length
    }

    /// The most bytes that the string can have.
    pub fn capacity(&self) -> usize {
        self.bits.len() / 8
    }

    /// The length, if it is known while the circuit is built.
    pub fn fixed_length(&self) -> Option<usize> {
        to_constant(&self.length).map(|length| length as usize)
    }

    /// Returns a copy of this string that has room for `capacity` bytes. Panics if the string may be longer.
    #[must_use]
    pub fn with_capacity(&self, capacity: usize) -> Self {
        assert!(capacity >= self.fixed_length().unwrap_or(self.capacity()));
        Self {
            bits: resize(&self.bits, 8 * capacity),
            length: resize(&self.length, width_for(capacity)),
        }
    }

    /// One wire for each length up to the capacity, which says whether the string has that length.
    pub(super) fn lengths(&self, gates: &mut Builder<Bit>) -> Bits {
        one_hot(gates, &self.length, self.capacity())
    }

    /// One wire for each byte, which says whether that byte is within the length.
    pub(super) fn presence(&self, gates: &mut Builder<Bit>) -> Bits {
        let (lengths, mut is_present) = (self.lengths(gates), Wire::TRUE);
        let step = |&ends_here| {
            is_present = xor(gates, is_present, ends_here);
            is_present
        };
        lengths[..self.capacity()].iter().map(step).collect()
    }

    /// This string, followed by `other`. If this one has a hidden length, each bit of the result takes about one AND
    /// for each bit of that length.
    #[must_use]
    pub fn concat(&self, gates: &mut Builder<Bit>, other: &Self) -> Self {
        let capacity = self.capacity() + other.capacity();
        let width = width_for(capacity);
        let (length, _) = add(gates, &resize(&self.length, width), &resize(&other.length, width));
        let (unused, _) =
            subtract(gates, &constant(self.capacity() as u64, self.length.len()), &self.length);
        let after_the_capacity = [&constant(0, self.bits.len())[..], &other.bits].concat();
        let moved = match to_constant(&unused) {
            Some(unused) => resize(
                after_the_capacity.get(8 * unused as usize..).unwrap_or_default(),
                8 * capacity,
            ),
            None => window(gates, &after_the_capacity, 8, &unused, capacity),
        };
        Self { bits: xor_each(gates, &resize(&self.bits, 8 * capacity), &moved), length }
    }

    /// Whether two strings have the same length and the same bytes.
    pub fn equals(&self, gates: &mut Builder<Bit>, other: &Self) -> Wire<Bit> {
        let capacity = self.capacity().max(other.capacity());
        let [a, b] = [self, other]
            .map(|string| string.with_capacity(capacity))
            .map(|it| [it.bits, it.length].concat());
        equal(gates, &a, &b)
    }

    fn symbols(&self, gates: &mut Builder<Bit>) -> Bits {
        let bytes = self.bits.chunks(8).zip(self.presence(gates));
        bytes.flat_map(|(byte, is_present)| byte.iter().copied().chain([is_present])).collect()
    }

    /// Whether `part` occurs at `offset`, within this string's length. An empty part occurs at every offset.
    ///
    /// If the prover gives the offset, a result of 1 shows that `part` occurs. A result of 0 shows nothing.
    pub fn contains_at(
        &self,
        gates: &mut Builder<Bit>,
        part: &Self,
        offset: &[Wire<Bit>],
    ) -> Wire<Bit> {
        let (symbols, part_symbols) = (self.symbols(gates), part.symbols(gates));
        let found = window(gates, &symbols, SYMBOL_BITS, offset, part.capacity());
        starts_with(gates, &found, &part_symbols)
    }

    /// Whether `part` occurs anywhere within this string's length. This tries every offset, so it takes about nine
    /// ANDs times both capacities.
    pub fn contains(&self, gates: &mut Builder<Bit>, part: &Self) -> Wire<Bit> {
        let (symbols, part) = (self.symbols(gates), part.symbols(gates));
        (0..=self.capacity()).fold(Wire::FALSE, |found, offset| {
            let is_here =
                starts_with(gates, &resize(&symbols[SYMBOL_BITS * offset..], part.len()), &part);
            or(gates, found, is_here)
        })
    }
}

/// Whether each symbol of `part` that is present equals the symbol of `text` in its place.
fn starts_with(gates: &mut Builder<Bit>, text: &[Wire<Bit>], part: &[Wire<Bit>]) -> Wire<Bit> {
    let mismatch = |(found, wanted): (&[_], &[_])| {
        let difference = xor_each(gates, found, wanted);
        let differs = any(gates, &difference);
        and(gates, differs, wanted[SYMBOL_BITS - 1])
    };
    let mismatches: Bits =
        text.chunks(SYMBOL_BITS).zip(part.chunks(SYMBOL_BITS)).map(mismatch).collect();
    let differs = any(gates, &mismatches);
    not(gates, differs)
}
