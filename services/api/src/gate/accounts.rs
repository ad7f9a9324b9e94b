//! Whose a key is, and how fast its tenant may call.
//!
//! A replica holds every live key's hash, and asks each second whether any has changed. So no call
//! costs a query, and neither does a wrong key, beyond hastening the next one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proofmill_jobs::{KeyHash, Snapshot, TenantDirectory};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};
use tonic::Code;

use crate::Failure;

const READ_EVERY: Duration = Duration::from_secs(1);
const READ_AT_MOST_EVERY: Duration = Duration::from_millis(50);
/// A replica that has not heard from the database for longer cannot know what has been revoked.
const TRUSTED_FOR: Duration = Duration::from_secs(5);
const MIN_BURST: u64 = 10;
const MAX_WAITING: usize = 1024;

pub(super) struct Accounts {
    snapshot: watch::Sender<Arc<Snapshot>>,
    reads: watch::Sender<Reads>,
    wanted: Notify,
    waiting: Semaphore,
    /// For each tenant, the calls that it had left, and when.
    buckets: Mutex<HashMap<Arc<str>, (f64, Instant)>>,
}

/// When the last read that has ended began, and the last that succeeded.
#[derive(Clone, Copy, Default)]
struct Reads {
    tried: Option<Instant>,
    succeeded: Option<Instant>,
}

pub(super) fn unauthenticated(message: &str) -> Failure {
    Failure::new(Code::Unauthenticated, "BAD_API_KEY", message)
}

impl Accounts {
    pub(super) fn new() -> Self {
        Self {
            snapshot: watch::Sender::default(),
            reads: watch::Sender::default(),
            wanted: Notify::new(),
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

    pub(super) async fn keep_reading(&self, tenants: &TenantDirectory) {
        loop {
            sleep(READ_AT_MOST_EVERY).await;
            timeout(READ_EVERY, self.wanted.notified()).await.ok();
            self.read(tenants).await;
        }
    }

    /// A key's tenant, and whether it may only verify.
    pub(super) async fn identify(&self, hash: &KeyHash) -> Result<(Arc<str>, bool), Failure> {
        let find =
            || self.snapshot.borrow().key(hash).map(|key| (key.tenant[..].into(), key.verify_only));
        let is_trusted = self.reads.borrow().succeeded.is_some_and(|at| at.elapsed() < TRUSTED_FOR);
        if let Some(found) = find().filter(|_| is_trusted) {
            return Ok(found);
        }
        // The key may have been made a moment ago.
        self.read_again().await?;
        find().ok_or_else(|| unauthenticated("the API key is unknown, or has been revoked"))
    }

    /// Whether the database has an API key. A caller who sent one may have made it a moment ago.
    pub(super) async fn has_keys(&self, caller_sent_one: bool) -> Result<bool, Failure> {
        let is_unread = self.reads.borrow().succeeded.is_none();
        if !self.snapshot().has_keys() && (caller_sent_one || is_unread) {
            self.read_again().await?;
        }
        Ok(self.snapshot().has_keys())
    }

    /// Waits for a read of the directory that starts after now.
    async fn read_again(&self) -> Result<(), Failure> {
        let _place = self.waiting.try_acquire().map_err(|_| {
            Failure::overloaded("too many calls wait for their keys to be looked up")
        })?;
        let asked = Some(Instant::now());
        self.wanted.notify_one();
        let reads =
            self.reads.subscribe().wait_for(|reads| reads.tried >= asked).await.map(|reads| *reads);
        if !reads.is_ok_and(|reads| reads.succeeded >= asked) {
            return Err(Failure::database_away());
        }
        Ok(())
    }

    /// Ends when a key is no longer live.
    pub(super) fn revoked(&self, hash: KeyHash) -> impl Future<Output = Failure> + use<> {
        let mut snapshot = self.snapshot.subscribe();
        async move {
            snapshot.wait_for(|snapshot| snapshot.key(&hash).is_none()).await.ok();
            unauthenticated("the API key has been revoked")
        }
    }

    /// Counts a call. A tenant can save up one second's worth, and at least what one command needs.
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
