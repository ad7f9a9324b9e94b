//! Pauses the use of a GPU that keeps failing, because opening it again is slow.

use std::time::{Duration, Instant};

use proofmill_catalog::Gpu;

/// One lost device can fail a batch on every stream.
const FAULTS_BEFORE_A_PAUSE: usize = Gpu::STREAMS + 1;
const FIRST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// The faults since the last valid proof.
#[derive(Default)]
pub(crate) struct Faults {
    count: usize,
    /// When the latest pause began, and its length.
    pause: Option<(Instant, Duration)>,
}

impl Faults {
    /// Each pause is twice as long as the one before. A fault during a pause is of a job that started before it.
    pub(crate) fn count(&mut self, now: Instant) {
        self.count += 1;
        if self.count >= FAULTS_BEFORE_A_PAUSE && !self.is_paused(now) {
            let length = self.pause.map_or(FIRST_PAUSE, |(_, last)| LONGEST_PAUSE.min(2 * last));
            self.pause = Some((now, length));
        }
    }

    pub(crate) fn is_paused(&self, now: Instant) -> bool {
        self.pause.is_some_and(|(start, length)| now < start + length)
    }
}

#[cfg(test)]
#[test]
fn each_failed_try_doubles_the_pause_up_to_a_limit() {
    let (mut faults, mut now) = (Faults::default(), Instant::now());
    (1..FAULTS_BEFORE_A_PAUSE).for_each(|_| faults.count(now));
    for seconds in [10, 20, 40, 80, 160, 320, 600, 600] {
        assert!(!faults.is_paused(now));
        (0..3).for_each(|_| faults.count(now));
        now += Duration::from_secs(seconds);
        assert!(faults.is_paused(now - Duration::from_secs(1)));
    }
}
