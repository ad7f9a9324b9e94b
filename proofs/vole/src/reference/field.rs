//! GF(2^128), modulo X^128 + X^7 + X^2 + X + 1. Bit `i` of a number is the coefficient of X^i.

pub(crate) fn multiply(mut a: u128, b: u128) -> u128 {
    let mut product = 0;
    for bit in 0..128 {
        if b >> bit & 1 == 1 {
            product ^= a;
        }
        a = times_x(a);
    }
    product
}

fn times_x(a: u128) -> u128 {
    a << 1 ^ (0x87 * (a >> 127))
}

/// `a` to the power 2^128 − 2.
pub(crate) fn inverse(a: u128) -> u128 {
    let squares = std::iter::successors(Some(a), |&power| Some(multiply(power, power)));
    squares.skip(1).take(127).fold(1, multiply)
}

/// The sum of X^b times value `b`. For values that are bits, the sum is zero only if they all are.
pub(crate) fn pack(values: &[u128]) -> u128 {
    values.iter().rfold(0, |sum, &value| times_x(sum) ^ value)
}

/// The value at `y` of the polynomial that is `values[j]` at the element numbered `j`.
pub(crate) fn interpolate(values: &[u128], y: u128) -> u128 {
    let points = 0..values.len() as u128;
    points.clone().zip(values).fold(0, |sum, (j, &value)| {
        let others = points.clone().filter(|&other| other != j);
        let above = others.clone().map(|other| y ^ other).fold(1, multiply);
        let below = others.map(|other| j ^ other).fold(1, multiply);
        sum ^ multiply(value, multiply(above, inverse(below)))
    })
}
