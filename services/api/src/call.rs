use std::sync::Arc;

use proofmill_jobs::{Job, Quota, Scope};
use tonic::Request;

use crate::convert::job_message;
use crate::gate::{Charge, Pass};
use crate::{Api, Auth, Failure};

/// A statement is in memory several times: as a row, decoded, as a message and encoded. A small
/// statement fits within the memory that every call is charged.
const STATEMENT_COPIES: u64 = 8;
const SMALL_STATEMENT_BYTES: usize = 2048;

/// A handle to the API on behalf of one caller. Clones can be passed to other tasks and threads.
#[derive(Clone)]
pub(crate) struct Call(Arc<Caller>, opentelemetry::Context);

struct Caller {
    api: Arc<Api>,
    tenant: Arc<str>,
    quota: Quota,
    request_rate: Option<u64>,
    pass: Arc<Pass>,
}

impl Call {
    pub(crate) fn new(
        api: Arc<Api>,
        tenant: Arc<str>,
        quota: Quota,
        request_rate: Option<u64>,
        pass: Arc<Pass>,
    ) -> Self {
        Self(
            Arc::new(Caller { api, tenant, quota, request_rate, pass }),
            opentelemetry::Context::new(),
        )
    }

    pub(crate) fn of<T>(request: &Request<T>) -> Result<Self, Failure> {
        Self::in_extensions(request.extensions())
    }

    pub(crate) fn in_extensions(extensions: &http::Extensions) -> Result<Self, Failure> {
        let Self(caller, _) = extensions
            .get()
            .ok_or_else(|| Failure::internal("a call bypassed the admission checks"))?;
        Ok(Self(caller.clone(), extensions.get().cloned().unwrap_or_default()))
    }

    /// Makes a request for a gRPC handler, on behalf of this caller.
    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.extensions_mut().insert(self.clone());
        request.extensions_mut().insert(self.trace().clone());
        request
    }

    /// Frees the memory that was charged for the request, which must have been consumed.
    pub(crate) fn release_request(&self) {
        self.pass().request.lock().take();
    }

    pub(crate) fn trace(&self) -> &opentelemetry::Context {
        &self.1
    }

    pub(crate) fn tenant(&self) -> &Arc<str> {
        &self.0.tenant
    }

    /// Whose jobs the caller may read, cancel and delete.
    pub(crate) fn scope(&self) -> Scope<'_> {
        match self.gate.auth {
            Auth::Operator(None) => Scope::AllTenants,
            _ => Scope::Tenant(self.tenant()),
        }
    }

    /// A job as this caller may see it. The workers' names are the operator's own business.
    pub(crate) fn job_message(&self, job: &Job) -> proofmill_proto::Job {
        let mut message = job_message(&self.catalog, job);
        if let Auth::Operator(_) = self.gate.auth {
            message.tenant.clone_from(&job.tenant);
            message.worker = job.worker.clone().unwrap_or_default();
        }
        message
    }

    pub(crate) fn quota(&self) -> &Quota {
        &self.0.quota
    }

    pub(crate) fn request_rate(&self) -> Option<u64> {
        self.0.request_rate
    }

    pub(crate) fn pass(&self) -> &Arc<Pass> {
        &self.0.pass
    }

    /// Waits for room in the memory budget, and holds `bytes` until the charge is dropped.
    pub(crate) async fn charge_memory(&self, bytes: u64) -> Result<Charge, Failure> {
        self.gate.memory.open(self.tenant()).wait_for(bytes).await
    }

    /// Waits for room in the memory budget, and holds `bytes` until the reply has been sent.
    pub(crate) async fn reserve(&self, bytes: u64) -> Result<(), Failure> {
        let charge = self.charge_memory(bytes).await?;
        self.pass().charges.lock().push(charge);
        Ok(())
    }

    /// Runs `read`, and meanwhile charges the memory budget for `bytes`. Of those, what `kept` says stays charged until
    /// the request has been handled.
    pub(crate) fn read_within_budget<T>(
        &self,
        bytes: u64,
        read: impl FnOnce() -> Result<T, Failure>,
        kept: impl FnOnce(&T) -> u64,
    ) -> Result<T, Failure> {
        let charge = &self.pass().request;
        charge.lock().as_mut().map_or(Ok(()), |charge| charge.raise_by(bytes))?;
        let read = read()?;
        if let Some(charge) = charge.lock().as_mut() {
            charge.lower_by(bytes.saturating_sub(kept(&read)));
        }
        Ok(read)
    }

    /// Charges the memory budget for a statement. The statement is already in memory, so this fails
    /// instead of waiting for room.
    pub(crate) fn hold_statement(&self, bytes: usize) -> Result<(), Failure> {
        let counted = bytes.saturating_sub(SMALL_STATEMENT_BYTES) as u64;
        self.pass()
            .statement
            .lock()
            .get_or_insert_with(|| self.gate.memory.open(self.tenant()))
            .raise_to(STATEMENT_COPIES * counted)
    }
}

impl std::ops::Deref for Call {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.0.api
    }
}
