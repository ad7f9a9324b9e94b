use zeroize::optimization_barrier;

/// Registers that are overwritten when dropped.
pub(crate) struct Wiped<W: Copy> {
    pub(crate) words: Vec<W>,
    zero: W,
}

impl<W: Copy> Wiped<W> {
    #[inline(always)]
    pub(crate) fn new(count: usize, zero: W) -> Self {
        Self { words: vec![zero; count], zero }
    }
}

impl<W: Copy> Drop for Wiped<W> {
    #[inline(always)]
    fn drop(&mut self) {
        self.words.fill(self.zero);
        optimization_barrier(&self.words[..]);
    }
}
