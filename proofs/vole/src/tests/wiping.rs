//! The prover frees no memory that still holds a secret.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::HashSet;

use proofmill_core::Control;

use super::{Case, ENTROPY};
use crate::reference::field::multiply;
use crate::reference::prover::commit;
use crate::reference::{bit, transpose};
use crate::{Backend, Engine, Setting};

thread_local! {
    static SECRETS: Cell<Option<&'static HashSet<u128>>> = const { Cell::new(None) };
    static FOUND: Cell<usize> = const { Cell::new(0) };
}

/// Looks for this thread's `SECRETS` in all the memory that the thread frees.
struct SearchingAllocator;

#[global_allocator]
static ALLOCATOR: SearchingAllocator = SearchingAllocator;

// SAFETY: the system's allocator does the work. The default `realloc` calls these two methods.
unsafe impl GlobalAlloc for SearchingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same. Zeroing lets `dealloc` read every byte.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        if let Some(secrets) = SECRETS.get() {
            // SAFETY: the memory is still allocated, and has this size.
            let bytes = unsafe { std::slice::from_raw_parts(pointer, layout.size()) };
            let found = crate::encoding::blocks_of(bytes).filter(|block| secrets.contains(block));
            FOUND.set(FOUND.get() + found.count());
        }
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn secrets_freed_by(secrets: &'static HashSet<u128>, work: impl FnOnce()) -> usize {
    SECRETS.set(Some(secrets));
    work();
    SECRETS.set(None);
    FOUND.take()
}

#[test]
fn no_bit_node_column_or_tag_is_left_in_freed_memory() {
    for case in [Case::hash("sha1", 40), Case::cipher("aes128")] {
        let committed = commit(&case.instance(), Setting::FAST, &case.bits(), &ENTROPY);
        let (w, tags) = (&committed.w, transpose(&committed.columns));
        let mut secrets: HashSet<_> =
            committed.columns.iter().flatten().chain(w).copied().collect();
        secrets.extend(committed.trees.iter().flatten().flatten());
        for (row, &tag) in tags.iter().enumerate() {
            secrets.insert(tag | bit(w, row) << 127);
            secrets.extend((1..=8).map(|y| multiply(tag, y) ^ bit(w, row)));
        }
        secrets.remove(&0);
        let secrets = Box::leak(Box::new(secrets));

        assert_eq!(secrets_freed_by(secrets, || drop(std::hint::black_box(vec![w[0]]))), 1);
        for backend in Backend::available() {
            let control = Control::default();
            let prove = || {
                Engine::new(backend, &control).prove(
                    &case.instance(),
                    &case.input,
                    Setting::FAST,
                    &ENTROPY,
                )
            };
            // The proof is freed only afterwards, because it holds nodes.
            let mut proof = None;
            let found = secrets_freed_by(secrets, || proof = prove().ok());
            // The prover also frees its lists of the nodes that the proof opens.
            assert_eq!(found, Setting::FAST.columns(), "{backend:?}");
            assert!(proof.is_some());
        }
    }
}
