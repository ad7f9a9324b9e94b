//! Progress bars, which are shown on standard error only if standard error is a terminal.

use std::io::{self, Read, Seek, Write};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use proofmill_catalog::Catalog;
use proofmill_client::proto::{Device, Job, JobState};
use proofmill_client::{Client, UploadFile};
use proofmill_core::Control;

use crate::failure::{Failure, Result};
use crate::signals;

const LONG_WAIT: Duration = Duration::from_secs(3);
const SHOW_EVERY: Duration = Duration::from_millis(100);

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}

fn bar(total: u64, template: &str) -> ProgressBar {
    ProgressBar::new(total).with_style(style(template)).with_finish(ProgressFinish::AndClear)
}

pub(crate) fn counted(what: &'static str, total: u64) -> ProgressBar {
    bar(total, "{msg} {wide_bar} {pos}/{len}, {eta} left").with_message(what)
}

/// Like [`counted`], but with only the count if the total is not known.
pub(crate) fn counted_if_known(what: &'static str, total: Option<u64>) -> ProgressBar {
    total.map_or_else(
        || bar(0, "{msg} {pos}, {elapsed}").with_message(what),
        |total| counted(what, total),
    )
}

pub(crate) fn bytes(what: &'static str, total: u64) -> ProgressBar {
    bar(total, "{msg} {wide_bar} {bytes}/{total_bytes}").with_message(what)
}

/// A file whose upload shows a bar, until the file is dropped.
pub(crate) fn upload<F: Read + Seek + Send + 'static>(
    what: &'static str,
    total: u64,
    open: impl Fn() -> io::Result<F> + Send + Sync + 'static,
) -> UploadFile {
    let bar = bytes(what, total);
    UploadFile::new(open).with_progress(move |sent| bar.set_position(sent))
}

pub(crate) fn share(what: &'static str, total: u64) -> ProgressBar {
    bar(total, "{msg} {wide_bar} {percent}%, {elapsed}").with_message(what)
}

/// Runs `work` on all cores, and shows its progress. On Ctrl-C, the work is cancelled and can still clean up.
pub(crate) async fn while_running<T: Send + 'static>(
    what: &'static str,
    work: impl FnOnce(&Control) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (control, stop) =
        (Arc::new(Control::with_threads(proofmill_server::cores())), signals::stop()?);
    let mut working = tokio::task::spawn_blocking({
        let control = control.clone();
        move || work(&control)
    });
    let showing = async {
        let bar = share(what, 1);
        loop {
            tokio::time::sleep(SHOW_EVERY).await;
            let (done, total) = control.progress();
            bar.set_length(total.max(1));
            bar.set_position(done);
        }
    };
    tokio::select! {
        outcome = &mut working => outcome?,
        never = showing => never,
        () = stop => {
            control.cancel();
            working.await?.map_err(|_| Failure::interrupted())
        }
    }
}

/// Prints a note to standard error. Unlike a progress bar, a note is printed even without a
/// terminal.
pub(crate) fn note(text: &str) {
    writeln!(std::io::stderr(), "note: {text}").ok();
}

/// Prints a warning to standard error.
pub(crate) fn warn(text: &str) {
    writeln!(std::io::stderr(), "warning: {}", crate::output::printable(text)).ok();
}

/// Waits for a job to end, and shows its progress.
pub(crate) async fn follow(client: &Client, id: &str) -> proofmill_client::Result<Job> {
    let bar = share("", 1);
    let explaining = async {
        tokio::time::sleep(LONG_WAIT).await;
        if client
            .job(id)
            .await
            .is_ok_and(|job| job.state() == JobState::Queued && job.device() == Device::Gpu)
        {
            bar.suspend(|| {
                note("the job asked for a GPU, and no worker that has one has taken it yet")
            });
        }
        std::future::pending().await
    };
    tokio::select! {
        job = client.wait(id, showing(&bar)) => job,
        never = explaining => never,
    }
}

fn showing(bar: &ProgressBar) -> impl FnMut(&Job) {
    move |job| {
        if job.state().has_ended() {
            return;
        }
        if let Some(progress) = job.progress {
            let system = job
                .statement
                .as_ref()
                .and_then(|statement| Catalog::standard().system(&statement.system).ok());
            if system.is_some_and(|system| system.is_long) && progress.total > 0 {
                bar.set_style(style("{msg} {wide_bar} {pos}/{len} steps, {elapsed}"));
            }
            bar.set_length(progress.total);
            bar.set_position(progress.done);
        }
        bar.set_message(if job.state() == JobState::Queued { "queued" } else { "proving" });
        bar.enable_steady_tick(Duration::from_millis(500));
    }
}
