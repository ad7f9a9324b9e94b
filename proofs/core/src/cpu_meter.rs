//! Measures the CPU time of one piece of work, on all the threads that help with it.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

thread_local! {
    /// The meter that this thread's time goes to, and the thread's clock when time was last added.
    static RUNNING: RefCell<Option<(CpuMeter, Duration)>> = const { RefCell::new(None) };
}

/// A total of CPU time. Clones share it.
#[derive(Clone, Default)]
pub struct CpuMeter(Arc<AtomicU64>);

impl CpuMeter {
    /// Runs `work`, and adds its time. That includes the helpers in [`parallel`](crate::parallel).
    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> T {
        let _outer = Restore(switch_to(Some(self.clone())));
        work()
    }

    /// The time so far. A thread adds its time when it ends its work, and at each checkpoint.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }

    pub(crate) fn of_this_thread() -> Option<Self> {
        RUNNING.with_borrow(|running| Some(running.as_ref()?.0.clone()))
    }

    /// Adds this thread's time so far to its meter.
    pub(crate) fn update() {
        if let Some(meter) = Self::of_this_thread() {
            switch_to(Some(meter));
        }
    }
}

/// Returns the meter that was running.
fn switch_to(meter: Option<CpuMeter>) -> Option<CpuMeter> {
    let now = thread_clock();
    let (before, since) = RUNNING.replace(meter.map(|meter| (meter, now)))?;
    before.0.fetch_add(now.saturating_sub(since).as_nanos() as u64, Relaxed);
    Some(before)
}

struct Restore(Option<CpuMeter>);

impl Drop for Restore {
    fn drop(&mut self) {
        switch_to(self.0.take());
    }
}

#[cfg(unix)]
fn thread_clock() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::try_from(time).unwrap_or_default()
}

/// Without a clock for each thread, the time that a thread waits counts too.
#[cfg(not(unix))]
fn thread_clock() -> Duration {
    static START: std::sync::LazyLock<std::time::Instant> =
        std::sync::LazyLock::new(std::time::Instant::now);
    START.elapsed()
}

#[cfg(all(test, unix))]
mod tests {
    use std::sync::Barrier;

    use super::*;

    const SPIN: Duration = Duration::from_millis(20);

    fn spin() {
        let end = thread_clock() + SPIN;
        while thread_clock() < end {}
    }

    #[test]
    fn counts_helper_threads_and_not_sleep_or_other_work() {
        let (meter, other, both_started) =
            (CpuMeter::default(), CpuMeter::default(), Barrier::new(2));
        meter.measure(|| {
            std::thread::sleep(3 * SPIN);
            other.measure(spin);
            let work = |_| {
                both_started.wait();
                spin();
                Ok::<_, ()>(())
            };
            crate::parallel::try_for_each(2, 0..2, work).unwrap();
        });
        spin();
        assert!((2 * SPIN..3 * SPIN).contains(&meter.total()), "{:?}", meter.total());
        assert!((SPIN..2 * SPIN).contains(&other.total()), "{:?}", other.total());
    }

    #[test]
    fn a_checkpoint_brings_the_total_up_to_date() {
        let meter = CpuMeter::default();
        meter.measure(|| {
            spin();
            crate::Control::default().reach(1, 2, None);
            assert!(meter.total() >= SPIN);
        });
    }
}
