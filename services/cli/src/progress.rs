//! Progress bars. They go to standard error, and only if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use proofmill_client::proto::{Job, JobState};

fn bar(total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
}

pub(crate) fn counted(what: &'static str, total: u64) -> ProgressBar {
    bar(total, "{msg} {wide_bar} {pos}/{len}, {eta} left").with_message(what)
}

pub(crate) fn bytes(what: &'static str, total: u64) -> ProgressBar {
    bar(total, "{msg} {wide_bar} {bytes}/{total_bytes}").with_message(what)
}

pub(crate) fn share(what: &'static str, total: u64) -> ProgressBar {
    bar(total, "{msg} {wide_bar} {percent}%, {elapsed}").with_message(what)
}

/// Shows each report of a job as it comes.
pub(crate) fn of_job() -> impl FnMut(&Job) {
    let bar = share("", 1);
    move |job| {
        if job.state().has_ended() {
            return;
        }
        if let Some(progress) = job.progress {
            bar.set_length(progress.total);
            bar.set_position(progress.done);
        }
        bar.set_message(if job.state() == JobState::Queued { "queued" } else { "proving" });
        bar.enable_steady_tick(std::time::Duration::from_millis(500));
    }
}
