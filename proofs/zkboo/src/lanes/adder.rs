//! The nonlinear gates on vectors of shares.
//!
//! The reference's adder ripples through 31 bits. But with p = a ^ b, and g the gate's share of
//! a & b with its tape, party i's next carry share is linear in the current ones:
//!
//! ```text
//! c_i' = g_i ^ c_i (p_i ^ p_i+1) ^ c_i+1 p_i
//! ```
//!
//! So a parallel prefix over the 32 bits gives the same shares in five steps.

use proofmill_lanes::Vector;

/// Returns the first party's share of a & b, from the shares and tapes of that party and the next.
#[inline(always)]
pub(super) fn multiply<V: Vector>(a: [V; 2], b: [V; 2], r: [V; 2]) -> V {
    (a[0] & (b[0] ^ b[1])) ^ (a[1] & b[0]) ^ r[0] ^ r[1]
}

/// The prover's scan, which returns the carry shares of parties 0 and 1. Party 2's share is the
/// plain `carry` minus the other two. Substituting that leaves a recurrence with one 2×2 matrix per
/// bit.
#[inline(always)]
pub(super) fn two_carries<V: Vector>(g: [V; 2], p: [V; 3], carry: V) -> [V; 2] {
    let mut c = [g[0], g[1] ^ (carry & p[1])];
    let mut m = [[p[0] ^ p[1], p[0]], [p[1], p[2]]];
    for step in 0..5 {
        let span = 1 << step;
        let below = [c[0].shift_left(span), c[1].shift_left(span)];
        let columns = [
            [m[0][0].shift_left(span), m[1][0].shift_left(span)],
            [m[0][1].shift_left(span), m[1][1].shift_left(span)],
        ];
        for i in 0..2 {
            c[i] = c[i] ^ dot(m[i], below);
            m[i] = [dot(m[i], columns[0]), dot(m[i], columns[1])];
        }
    }
    [c[0].shift_left(1), c[1].shift_left(1)]
}

/// The verifier's scan, which returns the first party's carry shares, given the next party's.
#[inline(always)]
pub(super) fn one_carry<V: Vector>(g: V, p: [V; 2], next: V) -> V {
    let (mut c, mut m) = (g ^ (next & p[0]), p[0] ^ p[1]);
    for step in 0..5 {
        let span = 1 << step;
        c = c ^ (m & c.shift_left(span));
        m = m & m.shift_left(span);
    }
    c.shift_left(1)
}

#[inline(always)]
fn dot<V: Vector>(row: [V; 2], column: [V; 2]) -> V {
    (row[0] & column[0]) ^ (row[1] & column[1])
}
