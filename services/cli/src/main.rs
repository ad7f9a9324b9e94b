//! The `proofmill` command. The command is a gRPC client, either of `--server` or of a service
//! embedded in its own process.

mod allocator;
mod args;
mod commands;
mod connect;
mod failure;
mod files;
mod json_lines;
mod logging;
mod output;
#[cfg(unix)]
mod process;
mod progress;
mod signals;
mod storage;
mod tls;

use std::process::ExitCode;

use crate::failure::{Exit, Failure};

fn main() -> ExitCode {
    #[cfg(unix)]
    process::prepare();
    let outcome = args::parse().and_then(|cli| {
        let runtime = tokio::runtime::Runtime::new()
            .map_err(|why| Failure::service(format!("cannot start threads: {why}")))?;
        let outcome = runtime.block_on(commands::run(cli));
        // A thread may still be waiting for standard input, a name server or a GPU.
        runtime.shutdown_background();
        outcome
    });
    let exit: Exit = outcome.unwrap_or_else(|failure| failure.report());
    #[cfg(unix)]
    process::end(exit);
    #[cfg(not(unix))]
    ExitCode::from(exit as u8)
}
