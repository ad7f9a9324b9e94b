//! Working memory that is wiped when it is given up.
//!
//! `Zeroizing` writes a byte at a time, which for a proof's views takes longer than drawing their
//! tapes. These fill in bulk, behind a barrier that keeps the compiler from dropping the writes.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use zeroize::optimization_barrier;

/// Values that are overwritten with a blank one when dropped.
pub(super) struct Secret<T: Copy> {
    values: Vec<T>,
    blank: T,
}

impl<T: Copy> Secret<T> {
    #[inline(always)]
    pub(super) fn new(blank: T, count: usize) -> Self {
        Self { values: vec![blank; count], blank }
    }

    #[inline(always)]
    fn wipe(&mut self) {
        self.values.fill(self.blank);
        optimization_barrier(&self.values[..]);
    }
}

impl<T: Copy> Drop for Secret<T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.wipe();
    }
}

impl<T: Copy> Deref for Secret<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.values
    }
}

impl<T: Copy> DerefMut for Secret<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.values
    }
}

/// The most that a thread keeps between proofs.
const KEPT_BYTES: usize = 16 << 20;

thread_local! {
    static KEPT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Zeroed bytes that the thread's next proof reuses: fresh pages cost more than proving does.
pub(super) struct Reused(pub(super) Secret<u8>);

impl Reused {
    pub(super) fn new(count: usize) -> Self {
        let mut values = if count <= KEPT_BYTES { KEPT.take() } else { Vec::new() };
        if values.capacity() < count {
            return Self(Secret::new(0, count));
        }
        values.resize(count, 0);
        Self(Secret { values, blank: 0 })
    }
}

impl Drop for Reused {
    fn drop(&mut self) {
        if self.0.values.capacity() <= KEPT_BYTES {
            self.0.wipe();
            KEPT.set(std::mem::take(&mut self.0.values));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kept_buffer_is_wiped_and_used_again() {
        let mut first = Reused::new(1000);
        first.0.fill(0xa5);
        let address = first.0.as_ptr();
        drop(first);

        let second = Reused::new(1000);
        assert_eq!(second.0.as_ptr(), address);
        assert!(second.0.iter().all(|&byte| byte == 0));
    }
}
