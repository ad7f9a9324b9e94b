//! Finds the tenant of an API key, and limits each tenant's rate of calls.
//!
//! A replica caches the hash of every key, and asks the database each second whether any key
//! has changed. So a call needs no query. An unknown key only makes the next refresh happen sooner.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proofmill_jobs::{
    ApiKey, KeyHash, KeyState, MAX_SNAPSHOT_AGE, Snapshot, TenantDirectory, now_us,
};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};
use tonic::Code;

use crate::Failure;

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
const MIN_REFRESH_INTERVAL: Duration = Duration::from_millis(50);
const MIN_BURST: u64 = 10;
const MAX_WAITING: usize = 1024;

pub(super) struct Accounts {
    snapshot: watch::Sender<Arc<Snapshot>>,
    reads: watch::Sender<Reads>,
    refresh_requested: Notify,
    waiting: Semaphore,
    /// Each tenant's token bucket: how many calls were left, and when that was computed.
    buckets: Mutex<HashMap<Arc<str>, (f64, Instant)>>,
}

/// The start times of the last read that finished and of the last read that succeeded.
#[derive(Clone, Copy, Default)]
struct Reads {
    tried: Option<Instant>,
    succeeded: Option<Instant>,
}

pub(super) fn unauthenticated(message: &str) -> Failure {
    Failure::new(Code::Unauthenticated, "BAD_API_KEY", message)
}

pub(super) fn check_live(key: &ApiKey) -> Result<(), Failure> {
    match key.state() {
        KeyState::Live => Ok(()),
        KeyState::Expired => Err(unauthenticated("the API key has expired")),
        KeyState::Revoked => Err(unauthenticated("the API key has been revoked")),
    }
}

impl Accounts {
    pub(super) fn new() -> Self {
        Self {
            snapshot: watch::Sender::default(),
            reads: watch::Sender::default(),
            refresh_requested: Notify::new(),
            waiting: Semaphore::new(MAX_WAITING),
            buckets: Mutex::default(),
        }
    }

    pub(super) fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.borrow().clone()
    }

    pub(super) async fn read(&self, tenants: &TenantDirectory) {
        let began = Some(Instant::now());
        let succeeded = match tenants.snapshot(&self.snapshot()).await {
            Ok(changed) => {
                if let Some(snapshot) = changed {
                    self.snapshot.send_replace(snapshot.into());
                }
                began
            }
            Err(error) => {
                tracing::debug!(%error, "cannot read the keys and limits");
                self.reads.borrow().succeeded
            }
        };
        self.reads.send_replace(Reads { tried: began, succeeded });
    }

    pub(super) async fn refresh_forever(&self, tenants: &TenantDirectory) {
        loop {
            sleep(MIN_REFRESH_INTERVAL).await;
            timeout(REFRESH_INTERVAL, self.refresh_requested.notified()).await.ok();
            self.read(tenants).await;
        }
    }

    /// Finds a key, which may be revoked or expired.
    pub(super) async fn identify(&self, hash: &KeyHash) -> Result<ApiKey, Failure> {
        let find = || self.snapshot.borrow().key(hash).cloned();
        let is_trusted =
            self.reads.borrow().succeeded.is_some_and(|at| at.elapsed() < MAX_SNAPSHOT_AGE);
        if let Some(found) = find().filter(|key| is_trusted && key.state() != KeyState::Expired) {
            return Ok(found);
        }
        // The key may have been made or extended a moment ago.
        self.read_again().await?;
        find().ok_or_else(|| unauthenticated("the API key is unknown"))
    }

    /// Whether the database has an API key. If the caller sent a key and none is cached, this reads
    /// again, because the key may have been made a moment ago.
    pub(super) async fn has_keys(&self, caller_sent_one: bool) -> Result<bool, Failure> {
        let is_unread = self.reads.borrow().succeeded.is_none();
        if !self.snapshot().has_keys() && (caller_sent_one || is_unread) {
            self.read_again().await?;
        }
        Ok(self.snapshot().has_keys())
    }

    /// Waits for a read of the directory that starts after now.
    async fn read_again(&self) -> Result<(), Failure> {
        let _permit = self.waiting.try_acquire().map_err(|_| {
            Failure::overloaded("too many calls are waiting for an API key lookup; try again")
        })?;
        let asked = Some(Instant::now());
        self.refresh_requested.notify_one();
        let reads =
            self.reads.subscribe().wait_for(|reads| reads.tried >= asked).await.map(|reads| *reads);
        if !reads.is_ok_and(|reads| reads.succeeded >= asked) {
            return Err(Failure::database_unavailable());
        }
        Ok(())
    }

    /// Returns a future that completes when the key is revoked or expires.
    pub(super) fn ended(&self, hash: KeyHash) -> impl Future<Output = Failure> + use<> {
        let mut snapshot = self.snapshot.subscribe();
        async move {
            loop {
                let expires_us = match snapshot.borrow_and_update().key(&hash) {
                    None => return unauthenticated("the API key is unknown"),
                    Some(key) => match check_live(key) {
                        Ok(()) => key.details.expires_us,
                        Err(failure) => return failure,
                    },
                };
                let time_left = expires_us.map(|time| (time - now_us()).max(0) as u64);
                let changed = timeout(
                    time_left.map_or(Duration::MAX, Duration::from_micros),
                    snapshot.changed(),
                );
                if let Ok(Err(_)) = changed.await {
                    return std::future::pending().await;
                }
            }
        }
    }

    /// Counts a call against the tenant's rate. A tenant may burst one second's worth of calls, and
    /// at least `MIN_BURST`, which is enough for one CLI command.
    pub(super) fn count_call(&self, tenant: &Arc<str>, rate: u64) -> Result<(), Failure> {
        let (mut buckets, full) =
            (self.buckets.lock(), if rate == 0 { 0 } else { rate.max(MIN_BURST) } as f64);
        let now = Instant::now();
        let (left, at) = buckets.entry(tenant.clone()).or_insert((full, now));
        (*left, *at) = (full.min(*left + rate as f64 * (now - *at).as_secs_f64()), now);
        if *left < 1.0 {
            let message =
                format!("the tenant's limit is {rate} calls a second (--max-request-rate)");
            return Err(Failure::new(Code::ResourceExhausted, "RATE_LIMITED", message));
        }
        *left -= 1.0;
        Ok(())
    }
}
