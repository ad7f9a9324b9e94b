//! Working memory that a thread keeps between proofs.

use std::cell::Cell;

use proofmill_core::Wiped;

/// The largest buffer that a thread keeps between proofs.
const MAX_KEPT_BYTES: usize = 16 << 20;

thread_local! {
    static KEPT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// A zeroed buffer that the thread's next proof reuses, because faulting in fresh pages costs more
/// than proving does.
pub(super) struct ScratchBuffer(pub(super) Wiped<u8>);

impl ScratchBuffer {
    pub(super) fn new(count: usize) -> Self {
        let mut values = if count <= MAX_KEPT_BYTES { KEPT.take() } else { Vec::new() };
        if values.capacity() < count {
            return Self(Wiped::new(count, 0));
        }
        values.resize(count, 0);
        Self(Wiped::from_vec(values, 0))
    }
}

impl Drop for ScratchBuffer {
    fn drop(&mut self) {
        let values = self.0.take();
        if values.capacity() <= MAX_KEPT_BYTES {
            KEPT.set(values);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kept_buffer_is_wiped_and_used_again() {
        let mut first = ScratchBuffer::new(1000);
        first.0.fill(0xa5);
        let address = first.0.as_ptr();
        drop(first);

        let second = ScratchBuffer::new(1000);
        assert_eq!(second.0.as_ptr(), address);
        assert!(second.0.iter().all(|&byte| byte == 0));
    }
}
