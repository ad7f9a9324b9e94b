use crate::failure::{Failure, Result};

/// Installs handlers for SIGTERM and Ctrl-C. The returned future completes at the first signal.
#[cfg(unix)]
pub(crate) fn stop() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let catch = |kind| signal(kind).map_err(cannot_catch);
    let (mut terminate, mut interrupt) =
        (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Installs a handler for Ctrl-C. The returned future completes at the first Ctrl-C.
#[cfg(windows)]
pub(crate) fn stop() -> Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c().map_err(cannot_catch)?;
    Ok(async move {
        interrupt.recv().await;
    })
}

fn cannot_catch(why: std::io::Error) -> Failure {
    Failure::service(format!("cannot catch signals: {why}"))
}
