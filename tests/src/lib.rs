//! Runs the built binary, and real PostgreSQL and Redis servers, for tests and benchmarks.
//! Everything listens on loopback, and stops when it is dropped.
#![forbid(unsafe_code)]
#![allow(clippy::unwrap_used, reason = "a harness reports by panicking")]

mod authority;
mod command;
mod daemon;
mod deployment;
mod garage;
mod host;
mod http;
mod postgres;
mod program;
mod redis;

use std::time::Duration;

use tokio::process::Command;

pub use authority::Authority;
pub use command::{Folder, Ran};
pub use daemon::Daemon;
pub use deployment::{Deployment, SEAL_KEY};
pub use garage::Garage;
pub use host::{Host, Setup};
pub use http::{Answer, Events, Http};
pub use postgres::{Postgres, REPLICATED};
pub use program::{Program, free_port};

pub use crate::redis::Redis;

/// How long anything may take before a test calls it a hang.
pub const HANG: Duration = Duration::from_secs(120);

/// Awaits `work`, and panics if `work` takes longer than [`HANG`].
pub async fn within<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(HANG, work).await.unwrap_or_else(|_| panic!("waited too long for {what}"))
}

/// Polls `ask` until it returns a value. Use this for a condition that has no event to wait for.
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

/// Runs a `docker` command, asserts success, and returns its output.
pub async fn docker(arguments: &[&str]) -> String {
    let mut command = Command::new("docker");
    command.args(arguments);
    output_of(command).await
}

async fn output_of(mut command: Command) -> String {
    let output = within("a command", command.output()).await.unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

/// Returns the median of the values.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Returns how long `work` takes, in milliseconds.
pub async fn milliseconds(work: impl Future) -> f64 {
    let started = std::time::Instant::now();
    work.await;
    started.elapsed().as_secs_f64() * 1e3
}
