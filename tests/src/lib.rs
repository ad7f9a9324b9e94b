//! Runs the built binary, and real PostgreSQL and Redis servers, for tests and benchmarks.
//! Everything listens on loopback, and stops when it is dropped.
#![forbid(unsafe_code)]
#![allow(clippy::unwrap_used, reason = "a harness reports by panicking")]

mod command;
mod daemon;
mod deployment;
mod servers;

use std::time::Duration;

pub use command::{Folder, Ran};
pub use daemon::Daemon;
pub use deployment::{Deployment, SEAL_KEY};
pub use servers::{Postgres, Redis};

/// How long anything may take before a test calls it a hang.
pub const HANG: Duration = Duration::from_secs(120);

/// Awaits `work`, and fails rather than hang.
pub async fn within<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(HANG, work).await.unwrap_or_else(|_| panic!("waited too long for {what}"))
}

/// Asks until there is an answer, for what gives no event to wait for.
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let asking = async {
        loop {
            match ask().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    within(what, asking).await
}
