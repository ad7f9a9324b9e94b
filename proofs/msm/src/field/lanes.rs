use super::{Arithmetic, Element};

/// Elements of `F` side by side, which every operation treats alike. An element is itself one lane,
/// so an algorithm is written once for processors with vectors and without.
pub trait Lanes<F: Element>: Arithmetic + Send + Sync {
    /// A power of two.
    const COUNT: usize;

    /// Whether this processor has the instructions.
    fn is_available() -> bool;

    /// Calls `work` where those instructions can be inlined. Panics unless they are available.
    fn run<R>(work: impl FnOnce() -> R) -> R;

    /// `value` in every lane. Panics unless the instructions are available.
    fn splat(value: &F) -> Self;

    /// Reads a lane.
    fn get(&self, lane: usize) -> F;

    /// Writes a lane.
    fn set(&mut self, lane: usize, value: &F);

    /// Writes every lane.
    fn load<'a>(&mut self, each: impl Fn(usize) -> &'a F);

    /// Each lane's inverse, by one inversion. `None` if any is 0.
    fn inverses(&self) -> Option<Self> {
        let (mut inverses, mut product) = (*self, F::ONE);
        for lane in 0..Self::COUNT {
            inverses.set(lane, &product);
            product = product.times(&self.get(lane));
        }
        let mut rest = product.inverse()?;
        for lane in (0..Self::COUNT).rev() {
            inverses.set(lane, &inverses.get(lane).times(&rest));
            rest = rest.times(&self.get(lane));
        }
        Some(inverses)
    }

    /// Swaps lane `i` of vector `j` with lane `j` of vector `i`, in [`COUNT`](Self::COUNT) vectors.
    fn transpose(square: &mut [Self]) {
        for i in 0..Self::COUNT {
            for j in 0..i {
                let (above, below) = (square[j].get(i), square[i].get(j));
                square[j].set(i, &below);
                square[i].set(j, &above);
            }
        }
    }
}

impl<F: Element> Lanes<F> for F {
    const COUNT: usize = 1;

    fn is_available() -> bool {
        true
    }

    #[inline(always)]
    fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(value: &F) -> Self {
        *value
    }

    #[inline(always)]
    fn get(&self, _: usize) -> F {
        *self
    }

    #[inline(always)]
    fn set(&mut self, _: usize, value: &F) {
        *self = *value;
    }

    #[inline(always)]
    fn load<'a>(&mut self, each: impl Fn(usize) -> &'a F) {
        *self = *each(0);
    }
}
