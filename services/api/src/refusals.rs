//! Tells the operator who is being refused, and why.
//!
//! The first refusal of a kind is logged at once. Further ones are counted, and logged as one line every ten seconds.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tonic::{Code, Status};
use tonic_types::StatusExt;

const LOG_EVERY: Duration = Duration::from_secs(10);

/// Who made a call. The gate fills this in, unless the call's key is missing or unknown.
pub(crate) type CallerSlot = Arc<OnceLock<Identity>>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub(crate) tenant: Arc<str>,
    pub(crate) key_id: Option<String>,
}

/// No caller chooses any part of this, so the number of kinds is bounded.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Kind {
    caller: Option<Identity>,
    code: String,
}

struct Unlogged {
    calls: u64,
    method: String,
    /// The error's text, which is kept only if the service's own limits and keys are its subject.
    cause: Option<String>,
}

#[derive(Default)]
pub(crate) struct Refusals(Mutex<HashMap<Kind, Unlogged>>);

pub(crate) fn is_a_refusal(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        Unauthenticated | PermissionDenied | ResourceExhausted | InvalidArgument | AlreadyExists
    )
}

impl Refusals {
    pub(crate) fn note(&self, caller: Option<&Identity>, method: &str, error: &Status) {
        let code =
            error.get_details_error_info().map_or("MALFORMED_REQUEST".into(), |info| info.reason);
        let is_about_the_request =
            matches!(error.code(), Code::InvalidArgument | Code::AlreadyExists);
        let cause = (!is_about_the_request).then(|| error.message().into());
        let (kind, mut kinds) = (Kind { caller: caller.cloned(), code }, self.0.lock());
        let latest = Unlogged { calls: 1, method: method.into(), cause };
        match kinds.get_mut(&kind) {
            Some(unlogged) => *unlogged = Unlogged { calls: unlogged.calls + 1, ..latest },
            None => {
                log(&kind, &latest);
                kinds.insert(kind, Unlogged { calls: 0, ..latest });
            }
        }
    }

    /// Logs what has been counted, and forgets the kinds that have been quiet.
    pub(crate) fn flush(&self) {
        self.0.lock().retain(|kind, unlogged| {
            if unlogged.calls > 0 {
                log(kind, unlogged);
            }
            std::mem::take(&mut unlogged.calls) > 0
        });
    }

    pub(crate) async fn keep_flushing(&self) {
        loop {
            tokio::time::sleep(LOG_EVERY).await;
            self.flush();
        }
    }
}

fn log(Kind { caller, code }: &Kind, Unlogged { calls, method, cause }: &Unlogged) {
    let tenant = caller.as_ref().map(|caller| &caller.tenant[..]);
    let key = caller.as_ref().and_then(|caller| caller.key_id.as_deref());
    match cause {
        Some(cause) => tracing::warn!(tenant, key, code, cause, method, calls, "refused calls"),
        None => tracing::info!(tenant, key, code, method, calls, "refused calls"),
    }
}
