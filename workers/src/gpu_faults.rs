//! Rests a GPU that keeps failing, because opening it again is slow.

use std::time::{Duration, Instant};

use proofmill_catalog::Gpu;

/// One lost device can fail a batch on every stream.
const FAULTS_BEFORE_A_REST: usize = Gpu::STREAMS + 1;
const FIRST_REST: Duration = Duration::from_secs(10);
const LONGEST_REST: Duration = Duration::from_secs(600);

/// The faults since the last valid proof.
#[derive(Default)]
pub(crate) struct Faults {
    count: usize,
    /// When the latest rest began, and its length.
    rest: Option<(Instant, Duration)>,
}

impl Faults {
    /// Each rest is twice as long as the one before. A fault during a rest is of a job that started before it.
    pub(crate) fn count(&mut self, now: Instant) {
        self.count += 1;
        if self.count >= FAULTS_BEFORE_A_REST && !self.is_resting(now) {
            let length = self.rest.map_or(FIRST_REST, |(_, last)| LONGEST_REST.min(2 * last));
            self.rest = Some((now, length));
        }
    }

    pub(crate) fn is_resting(&self, now: Instant) -> bool {
        self.rest.is_some_and(|(start, length)| now < start + length)
    }
}

#[cfg(test)]
#[test]
fn each_failed_try_doubles_the_rest_up_to_a_limit() {
    let (mut faults, mut now) = (Faults::default(), Instant::now());
    (1..FAULTS_BEFORE_A_REST).for_each(|_| faults.count(now));
    for seconds in [10, 20, 40, 80, 160, 320, 600, 600] {
        assert!(!faults.is_resting(now));
        (0..3).for_each(|_| faults.count(now));
        now += Duration::from_secs(seconds);
        assert!(faults.is_resting(now - Duration::from_secs(1)));
    }
}
