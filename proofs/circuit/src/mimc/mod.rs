//! MiMC in its Feistel form, with cubing, in whichever field a proof system has.
//!
//! [`round`] and [`hash`] are the one definition. An [`Arithmetic`] says what they compute on: plain
//! values, a netlist's wires, constraints, or the columns of a trace.

mod gates;
mod preimage;

pub use gates::Mimc;
pub use preimage::{Field, Number, Preimage, ROUNDS, params, rounds, sample_witness, weakness};

/// What the circuit is called.
pub const NAME: &str = "mimc";

/// A meaning for each step of a round.
pub trait Arithmetic {
    /// An element that depends on the input.
    type Value: Clone;
    /// One that does not.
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

/// Takes (l, r) to (r + (l + c)³, l).
pub fn round<A: Arithmetic>(
    on: &mut A,
    [left, right]: [A::Value; 2],
    constant: A::Constant,
) -> [A::Value; 2] {
    let base = on.offset(left.clone(), constant);
    let square = on.square(base.clone());
    [on.mul_add(square, base, right), left]
}

/// A bare Feistel network runs backwards, so the hash is the left output plus the left input.
pub fn hash<A: Arithmetic<Constant: Copy>>(
    on: &mut A,
    input: [A::Value; 2],
    constants: &[A::Constant],
) -> A::Value {
    let (last, others) = constants.split_last().expect("at least one round");
    let [left, right] =
        others.iter().fold(input.clone(), |state, &constant| round(on, state, constant));
    // Added before the last round, it costs no constraint of its own.
    let right = on.add(right, input[0].clone());
    let [hash, _] = round(on, [left, right], *last);
    hash
}

/// The first `count` constants: the elements among numbers of this many bytes from one stream.
fn constants<E>(count: usize, bytes: usize, element: impl Fn(&Number) -> Option<E>) -> Vec<E> {
    let mut stream = blake3::Hasher::new_derive_key("proofmill v1 mimc constants").finalize_xof();
    let candidates = std::iter::repeat_with(|| {
        let mut number = Number::default();
        stream.fill(&mut number[..bytes]);
        element(&number)
    });
    candidates.flatten().take(count).collect()
}
