use std::ops::{Deref, DerefMut};

use zeroize::optimization_barrier;

/// A buffer of secrets that is overwritten when dropped, at the speed of a plain fill. `Zeroizing`
/// writes a byte at a time, which is too slow for a prover's large buffers.
pub struct Wiped<T: Copy> {
    items: Vec<T>,
    blank: T,
}

impl<T: Copy> Wiped<T> {
    /// Creates `count` copies of `blank`. Wiping writes `blank` again.
    #[inline(always)]
    pub fn new(count: usize, blank: T) -> Self {
        Self::from_vec(vec![blank; count], blank)
    }

    /// Takes over a buffer.
    #[inline(always)]
    pub fn from_vec(items: Vec<T>, blank: T) -> Self {
        Self { items, blank }
    }

    /// Wipes the buffer now, and returns it for reuse.
    #[inline(always)]
    pub fn take(&mut self) -> Vec<T> {
        self.items.fill(self.blank);
        optimization_barrier(&self.items[..]);
        std::mem::take(&mut self.items)
    }
}

impl<T: Copy> Deref for Wiped<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T: Copy> DerefMut for Wiped<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<T: Copy> Drop for Wiped<T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.take();
    }
}
