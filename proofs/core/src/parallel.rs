//! Sharing one proof's work among a bounded number of threads.

use parking_lot::Mutex;

use crate::{CpuMeter, Result};

/// Works through `items` on this thread and on up to `threads - 1` of rayon's, and stops at the
/// first error.
pub fn try_for_each<T>(
    threads: usize,
    mut items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let helpers = threads.min(items.len()).saturating_sub(1);
    if helpers == 0 {
        return items.try_for_each(work);
    }

    let remaining = Mutex::new(Ok(items));
    let drain = || {
        let next = || remaining.lock().as_mut().ok()?.next();
        if let Err(error) = std::iter::from_fn(next).try_for_each(&work) {
            *remaining.lock() = Err(error);
        }
    };
    let meter = CpuMeter::of_this_thread();
    rayon::in_place_scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(|_| meter.as_ref().map_or_else(drain, |meter| meter.measure(drain)));
        }
        drain();
    });
    remaining.into_inner().map(drop)
}
