//! The MiMC hash in its Feistel form, with cubing, over the field of any proof system.
//!
//! [`round`] and [`hash`] are the only definition of the hash. An [`Arithmetic`] decides what they
//! compute on: plain values, a netlist's wires, constraints, or the columns of a trace.

mod gates;
mod preimage;

pub use gates::Mimc;
pub use preimage::{Field, Number, Preimage, ROUNDS, params, rounds, sample_witness, weakness};

/// The circuit's name.
pub const NAME: &str = "mimc";

/// The operations that a MiMC round is made of.
pub trait Arithmetic {
    /// An element that depends on the input.
    type Value: Clone;
    /// An element that does not depend on the input.
    type Constant;

    /// `a + b`.
    fn add(&mut self, a: Self::Value, b: Self::Value) -> Self::Value;
    /// `a + constant`.
    fn offset(&mut self, a: Self::Value, constant: Self::Constant) -> Self::Value;
    /// `a · a`.
    fn square(&mut self, a: Self::Value) -> Self::Value;
    /// `a · b + c`.
    fn mul_add(&mut self, a: Self::Value, b: Self::Value, c: Self::Value) -> Self::Value;
}

/// One Feistel round: maps (l, r) to (r + (l + c)³, l).
pub fn round<A: Arithmetic>(
    arithmetic: &mut A,
    [left, right]: [A::Value; 2],
    constant: A::Constant,
) -> [A::Value; 2] {
    let base = arithmetic.offset(left.clone(), constant);
    let square = arithmetic.square(base.clone());
    [arithmetic.mul_add(square, base, right), left]
}

/// Computes the hash, which is the left output plus the left input. Without that addition, anyone
/// could invert the hash by running the Feistel network backwards.
pub fn hash<A: Arithmetic<Constant: Copy>>(
    arithmetic: &mut A,
    input: [A::Value; 2],
    constants: &[A::Constant],
) -> A::Value {
    let (last, others) = constants.split_last().expect("at least one round");
    let [left, right] =
        others.iter().fold(input.clone(), |state, &constant| round(arithmetic, state, constant));
    // Adding the input before the last round costs no extra constraint.
    let right = arithmetic.add(right, input[0].clone());
    let [hash, _] = round(arithmetic, [left, right], *last);
    hash
}

/// Derives the first `count` round constants. Reads numbers of `bytes` bytes from one BLAKE3
/// stream, and skips any that is not a field element.
fn constants<E>(count: usize, bytes: usize, element: impl Fn(&Number) -> Option<E>) -> Vec<E> {
    let mut stream = blake3::Hasher::new_derive_key("proofmill v1 mimc constants").finalize_xof();
    let candidates = std::iter::repeat_with(|| {
        let mut number = Number::default();
        stream.fill(&mut number[..bytes]);
        element(&number)
    });
    candidates.flatten().take(count).collect()
}
