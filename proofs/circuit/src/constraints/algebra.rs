use proofmill_core::Result;

/// Values that must all be zero, from the lowest bit of a word to the highest.
pub type Equation<V> = [V; 32];

/// What constraints run on. In a ring of characteristic 2, addition stands for XOR and multiplication for AND.
pub trait Algebra {
    /// What stands for one bit.
    type Value: Copy;

    /// A public bit.
    fn constant(&self, bit: bool) -> Self::Value;
    /// The committed bit with this index.
    fn committed(&self, index: usize) -> Self::Value;
    /// `a + b`.
    fn add(&self, a: Self::Value, b: Self::Value) -> Self::Value;
    /// `a · b`.
    fn multiply(&self, a: Self::Value, b: Self::Value) -> Self::Value;
    /// Receives the next equation.
    fn require_zero(&mut self, equation: &Equation<Self::Value>);
    /// Calls `work`, which must be `#[inline(always)]`. A vector algebra makes this a function of its own with its
    /// instructions enabled, so that long code is not copied into each of its callers.
    #[inline(always)]
    fn call<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        work(self)
    }
    /// Called now and then during a run. Returning an error stops the run.
    fn checkpoint(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Bounds the degree of each equation, as a polynomial in the committed bits.
#[derive(Default)]
pub struct Degrees {
    /// The degree of each equation so far.
    pub equations: Vec<u8>,
}

impl Algebra for Degrees {
    type Value = u8;

    fn constant(&self, _: bool) -> u8 {
        0
    }

    fn committed(&self, _: usize) -> u8 {
        1
    }

    fn add(&self, a: u8, b: u8) -> u8 {
        a.max(b)
    }

    fn multiply(&self, a: u8, b: u8) -> u8 {
        a.saturating_add(b)
    }

    fn require_zero(&mut self, equation: &Equation<u8>) {
        self.equations.push(equation.iter().fold(0, |highest, &degree| degree.max(highest)));
    }
}

/// Runs constraints on the bits themselves, for tests.
pub struct PlainBits<'a> {
    /// The committed bits, packed lowest bit first.
    pub committed: &'a [u8],
    /// The value of each equation so far, as a word.
    pub equations: Vec<u32>,
}

impl Algebra for PlainBits<'_> {
    type Value = bool;

    fn constant(&self, bit: bool) -> bool {
        bit
    }

    fn committed(&self, index: usize) -> bool {
        self.committed[index / 8] >> (index % 8) & 1 == 1
    }

    fn add(&self, a: bool, b: bool) -> bool {
        a ^ b
    }

    fn multiply(&self, a: bool, b: bool) -> bool {
        a & b
    }

    fn require_zero(&mut self, equation: &Equation<bool>) {
        self.equations.push(equation.iter().rfold(0, |word, &bit| word << 1 | u32::from(bit)));
    }
}
