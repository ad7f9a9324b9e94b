//! Cancels Plonky3's prover, which has no way to stop early.
//!
//! The prover is generic over its parts. So we give it parts that check for cancellation, and that
//! leave by unwinding the stack up to [`catch`]. Unwinding in this way prints no panic message. In a
//! program that is built to abort on a panic, the parts check nothing and the proof is finished.

mod dft;
#[cfg(test)]
pub(crate) mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use p3_symmetric::CryptographicHasher;
use proofmill_core::{Error, Result};
use rand::{SeedableRng, TryCryptoRng, TryRng};

/// A check that fails once the work has been cancelled.
pub(crate) type Proceed<'a> = &'a (dyn Fn() -> Result<()> + Sync);

/// The check for work that is never cancelled.
pub(crate) const NEVER: Proceed = &|| Ok(());

/// What a cancelled part unwinds with.
struct Stopped(Error);

/// Runs `work`, and returns the error of any [`Cancellable`] part that stops it.
pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    // Only the cache of roots of unity outlives the work, and no check is made while it is changed.
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|cause| match cause.downcast() {
        Ok::<Box<Stopped>, _>(stopped) => Err(stopped.0),
        Err(panic) => resume_unwind(panic),
    })
}

/// One of Plonky3's parts, with the same results. Use it only inside [`catch`], or with [`NEVER`].
#[derive(Clone)]
pub(crate) struct Cancellable<'a, T> {
    part: T,
    proceed: Proceed<'a>,
}

impl<'a, T> Cancellable<'a, T> {
    pub(crate) fn new(part: T, proceed: Proceed<'a>) -> Self {
        Self { part, proceed }
    }

    fn check(&self) {
        if cfg!(panic = "unwind")
            && let Err(error) = (self.proceed)()
        {
            resume_unwind(Box::new(Stopped(error)));
        }
    }
}

impl<T: Default> Default for Cancellable<'_, T> {
    fn default() -> Self {
        Self::new(T::default(), NEVER)
    }
}

/// Covers the Merkle trees, the transcript and the grinding.
impl<H: CryptographicHasher<u8, [u8; 32]>> CryptographicHasher<u8, [u8; 32]>
    for Cancellable<'_, H>
{
    const LANES: usize = H::LANES;
    const PREFER_CONTIGUOUS_INPUT: bool = H::PREFER_CONTIGUOUS_INPUT;

    fn hash_iter<I: IntoIterator<Item = u8>>(&self, input: I) -> [u8; 32] {
        self.check();
        self.part.hash_iter(input)
    }

    fn hash_iter_slices<'a, I: IntoIterator<Item = &'a [u8]>>(&self, input: I) -> [u8; 32] {
        self.check();
        self.part.hash_iter_slices(input)
    }

    fn hash_many(&self, input: &[u8], out: &mut [[u8; 32]]) {
        self.check();
        self.part.hash_many(input, out);
    }
}

/// Covers the salts, of which a tree may have tens of millions.
impl<R: TryRng> TryRng for Cancellable<'_, R> {
    type Error = R::Error;

    fn try_next_u32(&mut self) -> Result<u32, R::Error> {
        self.check();
        self.part.try_next_u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, R::Error> {
        self.check();
        self.part.try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), R::Error> {
        self.check();
        self.part.try_fill_bytes(bytes)
    }
}

impl<R: TryCryptoRng> TryCryptoRng for Cancellable<'_, R> {}

impl<R: SeedableRng> SeedableRng for Cancellable<'_, R> {
    type Seed = R::Seed;

    fn from_seed(seed: R::Seed) -> Self {
        Self::new(R::from_seed(seed), NEVER)
    }
}
