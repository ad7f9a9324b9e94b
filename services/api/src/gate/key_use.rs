//! Records when each API key was last used, without a write for every call.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use proofmill_jobs::{TenantDirectory, now_us};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

/// A key's first use is written at once. Later ones are written this often.
const WRITE_EVERY: Duration = Duration::from_secs(60);

struct Use {
    unwritten_us: Option<i64>,
    due: Instant,
}

#[derive(Default)]
pub(super) struct KeyUse {
    by_id: Mutex<HashMap<String, Use>>,
    new_key: Notify,
}

impl KeyUse {
    pub(super) fn note(&self, id: &str) {
        let (mut by_id, unwritten_us) = (self.by_id.lock(), Some(now_us()));
        match by_id.get_mut(id) {
            Some(known) => known.unwritten_us = unwritten_us,
            None => {
                by_id.insert(id.into(), Use { unwritten_us, due: Instant::now() });
                self.new_key.notify_one();
            }
        }
    }

    pub(super) async fn keep_writing(&self, tenants: &TenantDirectory) {
        loop {
            timeout(WRITE_EVERY / 4, self.new_key.notified()).await.ok();
            for (id, used_us) in self.take_due() {
                if let Err(error) = tenants.note_use(&id, used_us).await {
                    tracing::debug!(%error, "cannot record the use of a key");
                    self.by_id
                        .lock()
                        .entry(id)
                        .and_modify(|it| _ = it.unwritten_us.get_or_insert(used_us));
                }
            }
        }
    }

    /// Also forgets the keys that have been quiet since their last write.
    fn take_due(&self) -> Vec<(String, i64)> {
        let (mut due, now) = (Vec::new(), Instant::now());
        self.by_id.lock().retain(|id, key| {
            if key.due > now {
                return true;
            }
            key.due = now + WRITE_EVERY;
            key.unwritten_us.take().map(|time| due.push((id.clone(), time))).is_some()
        });
        due
    }
}
