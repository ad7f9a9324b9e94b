//! Working memory that a thread keeps between proofs.

use std::cell::Cell;

use proofmill_core::Wiped;

/// The most that a thread keeps between proofs.
const KEPT_BYTES: usize = 16 << 20;

thread_local! {
    static KEPT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Zeroed bytes that the thread's next proof reuses: fresh pages cost more than proving does.
pub(super) struct Reused(pub(super) Wiped<u8>);

impl Reused {
    pub(super) fn new(count: usize) -> Self {
        let mut values = if count <= KEPT_BYTES { KEPT.take() } else { Vec::new() };
        if values.capacity() < count {
            return Self(Wiped::new(count, 0));
        }
        values.resize(count, 0);
        Self(Wiped::from_vec(values, 0))
    }
}

impl Drop for Reused {
    fn drop(&mut self) {
        let values = self.0.take();
        if values.capacity() <= KEPT_BYTES {
            KEPT.set(values);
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
