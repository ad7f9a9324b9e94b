use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::args::{LogFormat, Process};

/// Starts logging to standard error. Libraries log only warnings and errors at any log level,
/// because their traces may show the data that they handle.
pub(crate) fn start(process: &Process) {
    let level = process.log_level;
    let filter =
        Targets::new().with_default(level.min(Level::WARN)).with_target("proofmill", level);
    let on_terminal = stderr().is_terminal();
    let layer = tracing_subscriber::fmt::layer().with_writer(stderr).log_internal_errors(false);
    let layer = if process.log_format.map_or(on_terminal, |format| format == LogFormat::Text) {
        layer.with_ansi(on_terminal).with_target(false).boxed()
    } else {
        layer.json().flatten_event(true).boxed()
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
}
