use super::{Arithmetic, Element};

/// Several elements of `F` side by side, one per lane. Every operation acts on all lanes. A single
/// element also implements this trait, with one lane, so one algorithm serves processors with and
/// without vector instructions.
pub trait Lanes<F: Element>: Arithmetic + Send + Sync {
    /// The number of lanes, which is a power of two.
    const COUNT: usize;

    /// Whether this processor has the instructions that the type needs.
    fn is_available() -> bool;

    /// Calls `work` in a function where the vector instructions can be inlined. Panics if they are
    /// not available.
    fn run<R>(work: impl FnOnce() -> R) -> R;

    /// Puts `value` in every lane. Panics if the vector instructions are not available.
    fn splat(value: &F) -> Self;

    /// Reads a lane.
    fn get(&self, lane: usize) -> F;

    /// Writes a lane.
    fn set(&mut self, lane: usize, value: &F);

    /// Writes every lane.
    fn load<'a>(&mut self, each: impl Fn(usize) -> &'a F);

    /// Writes each lane to its own item of `out`, at the place that `place` picks.
    fn store<T>(&self, out: &mut [T], place: impl Fn(&mut T) -> &mut F);

    /// Inverts every lane with a single field inversion. Returns `None` if any lane is 0.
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

    #[inline(always)]
    fn store<T>(&self, out: &mut [T], place: impl Fn(&mut T) -> &mut F) {
        *place(&mut out[0]) = *self;
    }
}
