use super::Bits;
use crate::ring::{Bit, Builder, Wire};

/// `a & b`. Unlike [`Builder::and`], this adds no gate if an operand is a constant or if both are one wire.
pub fn and(gates: &mut Builder<Bit>, a: Wire<Bit>, b: Wire<Bit>) -> Wire<Bit> {
    if a == Wire::FALSE || b == Wire::TRUE || a == b {
        a
    } else if b == Wire::FALSE || a == Wire::TRUE {
        b
    } else {
        gates.and(a, b)
    }
}

/// `a ^ b`, which is a constant if both are one wire.
pub fn xor(gates: &mut Builder<Bit>, a: Wire<Bit>, b: Wire<Bit>) -> Wire<Bit> {
    if a == b { Wire::FALSE } else { gates.xor(a, b) }
}

/// `!a`.
pub fn not(gates: &mut Builder<Bit>, a: Wire<Bit>) -> Wire<Bit> {
    gates.not(a)
}

/// `a | b`.
pub fn or(gates: &mut Builder<Bit>, a: Wire<Bit>, b: Wire<Bit>) -> Wire<Bit> {
    if a == Wire::TRUE || b == Wire::TRUE {
        return Wire::TRUE;
    }
    let (both, one) = (and(gates, a, b), xor(gates, a, b));
    xor(gates, both, one)
}

/// Whether any of the bits is set.
pub fn any(gates: &mut Builder<Bit>, bits: &[Wire<Bit>]) -> Wire<Bit> {
    bits.iter().fold(Wire::FALSE, |found, &bit| or(gates, found, bit))
}

/// The XOR of two values of one width.
pub fn xor_each(gates: &mut Builder<Bit>, a: &[Wire<Bit>], b: &[Wire<Bit>]) -> Bits {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(&a, &b)| xor(gates, a, b)).collect()
}

/// Whether two values of one width are equal.
pub fn equal(gates: &mut Builder<Bit>, a: &[Wire<Bit>], b: &[Wire<Bit>]) -> Wire<Bit> {
    let difference = xor_each(gates, a, b);
    let differs = any(gates, &difference);
    not(gates, differs)
}

/// `if_set` if the condition holds, and otherwise `if_clear`. Both have one width.
pub fn select(
    gates: &mut Builder<Bit>,
    condition: Wire<Bit>,
    if_set: &[Wire<Bit>],
    if_clear: &[Wire<Bit>],
) -> Bits {
    assert_eq!(if_set.len(), if_clear.len());
    if_set.iter().zip(if_clear).map(|(&a, &b)| select_bit(gates, condition, a, b)).collect()
}

fn select_bit(
    gates: &mut Builder<Bit>,
    condition: Wire<Bit>,
    if_set: Wire<Bit>,
    if_clear: Wire<Bit>,
) -> Wire<Bit> {
    if condition.as_constant().is_some() {
        return if condition == Wire::TRUE { if_set } else { if_clear };
    }
    let difference = xor(gates, if_set, if_clear);
    let change = and(gates, condition, difference);
    xor(gates, if_clear, change)
}

/// Returns `count` items of a list, from the item at `offset` on. Each item has `item_bits` wires, and items past
/// the end of the list are zeros. This takes about one AND for each bit of the list.
pub fn window(
    gates: &mut Builder<Bit>,
    list: &[Wire<Bit>],
    item_bits: usize,
    offset: &[Wire<Bit>],
    count: usize,
) -> Bits {
    let last_item = (list.len() / item_bits).saturating_sub(1);
    let (low, high) = offset.split_at(super::width_for(last_item).min(offset.len()));
    let mut bits = list.to_vec();
    // Each bit of the offset, from the highest, either moves the list or does not. Only those items are kept that
    // the lower bits can still bring into the window.
    for (place, &is_set) in low.iter().enumerate().rev() {
        let at = |index: usize| bits.get(index).copied().unwrap_or(Wire::FALSE);
        let kept_bits = ((count + (1 << place) - 1) * item_bits).min(bits.len());
        bits = (0..kept_bits)
            .map(|i| select_bit(gates, is_set, at(i + (item_bits << place)), at(i)))
            .collect();
    }
    bits.resize(count * item_bits, Wire::FALSE);
    let is_past_the_end = any(gates, high);
    bits.into_iter().map(|bit| select_bit(gates, is_past_the_end, Wire::FALSE, bit)).collect()
}

/// Returns `max + 1` wires, of which wire `i` says whether `number` is `i`.
pub(super) fn one_hot(gates: &mut Builder<Bit>, number: &[Wire<Bit>], max: usize) -> Bits {
    let mut prefixes = vec![Wire::TRUE];
    for (place, &bit) in number.iter().enumerate().rev() {
        let split = |prefix| {
            let with_bit = and(gates, prefix, bit);
            [xor(gates, prefix, with_bit), with_bit]
        };
        prefixes = prefixes.into_iter().flat_map(split).collect();
        prefixes.truncate(max.unbounded_shr(place as u32) + 1);
    }
    prefixes.resize(max + 1, Wire::FALSE);
    prefixes
}
