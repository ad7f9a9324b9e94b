use std::ops::{Deref, DerefMut};

use zeroize::optimization_barrier;

/// A buffer of secrets that is overwritten when dropped, at the speed of a plain fill.
pub struct Wiped<T: Copy> {
    items: Vec<T>,
    blank: T,
}

impl<T: Copy> Wiped<T> {
    /// `count` copies of `blank`, which is also what it is overwritten with.
    #[inline(always)]
    pub fn new(count: usize, blank: T) -> Self {
        Self { items: vec![blank; count], blank }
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
        self.items.fill(self.blank);
        optimization_barrier(&self.items[..]);
    }
}
