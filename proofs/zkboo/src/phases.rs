use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A row of the paper's Table 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The whole first move. For the verifier, the recomputation of the first move.
    Commit,
    /// Within `Commit`: expanding seeds into tapes. This phase and the next two are summed over
    /// threads.
    Tapes,
    /// Within `Commit`: running the parties and keeping their views.
    Evaluation,
    /// Within `Commit`: hashing the views.
    Commitments,
    /// Hashing the first message into the challenge (Fiat–Shamir).
    Challenge,
    /// Writing the openings, and wiping what stays hidden.
    Response,
}

/// Collects the time spent in each [`Phase`].
#[derive(Debug, Default)]
pub struct Phases([AtomicU64; 6]);

impl Phases {
    /// The time in `phase` so far.
    pub fn time(&self, phase: Phase) -> Duration {
        Duration::from_nanos(self.0[phase as usize].load(Relaxed))
    }
}

/// One thread's clock. Without a `Phases` to report to, the stopwatch never reads the time.
pub(crate) struct Stopwatch<'a>(Option<(&'a Phases, Instant, [Duration; 6])>);

impl<'a> Stopwatch<'a> {
    pub(crate) fn start(phases: Option<&'a Phases>) -> Self {
        Self(phases.map(|phases| (phases, Instant::now(), Default::default())))
    }

    /// Charges the time since the last lap to `phase`.
    #[inline(always)]
    pub(crate) fn lap(&mut self, phase: Phase) {
        if let Some((_, last, times)) = &mut self.0 {
            let now = Instant::now();
            times[phase as usize] += now - std::mem::replace(last, now);
        }
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        if let Some((phases, _, times)) = &self.0 {
            for (total, time) in phases.0.iter().zip(times) {
                total.fetch_add(time.as_nanos() as u64, Relaxed);
            }
        }
    }
}
