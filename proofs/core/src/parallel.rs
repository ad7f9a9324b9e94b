//! Sharing one proof's work among a bounded number of threads.

use parking_lot::Mutex;

use crate::CpuMeter;

/// Works through `items` on this thread and on up to `threads - 1` of rayon's, and stops at the
/// first error.
pub fn try_for_each<T, E: Send>(
    threads: usize,
    mut items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<(), E> + Sync,
) -> Result<(), E> {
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

/// Works as [`try_for_each`] does, and returns the results in the order of the items.
pub fn try_map<T, U: Send, E: Send>(
    threads: usize,
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    let mut results: Vec<_> = (0..items.len()).map(|_| None).collect();
    try_for_each(threads, items.zip(&mut results), |(item, result)| {
        work(item).map(|done| *result = Some(done))
    })?;
    Ok(results.into_iter().flatten().collect())
}
