//! Without an adapter that has 64-bit integers, every test here fails.

mod chain;
mod kernels;
mod proofs;

use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};

use crate::Prover;

/// Compiling the kernels takes a software adapter a long time, so the tests take turns with one prover.
fn prover() -> MutexGuard<'static, Prover> {
    static PROVER: LazyLock<Mutex<Prover>> = LazyLock::new(|| Prover::find(None).unwrap().into());
    let mut prover = PROVER.lock();
    with_memory(&mut prover, 1 << 30);
    *prover.shortage.get_mut() = None;
    prover
}

/// Gives the prover this much memory, and an empty cache.
fn with_memory(prover: &mut Prover, bytes: usize) {
    prover.memory_bytes = bytes;
    prover.gpu.on_a_stream(|_, _, session| Ok(std::mem::take(session))).unwrap();
}
