//! A tower layer that admits or refuses a call before any of its request is read.
//!
//! gRPC and HTTP calls both pass this layer. The checks run in this order: the API key, the rules for
//! web pages, the key's permissions, the tenant's rate, the limit on concurrent calls, and the memory
//! budget. An admitted call carries a [`Call`], which is the only way for a handler to reach the API.

mod accounts;
mod bodies;
mod browsers;
mod budget;
mod connections;
mod json_meter;
mod key_use;
mod meter;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, ready};
use futures_util::{FutureExt, Stream, StreamExt};
use http::{Request, Response};
use parking_lot::Mutex;
use proofmill_jobs::{DEFAULT_TENANT, KeyHash, LastSeen, Quota};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;
use tonic::body::Body;
use tonic::{Code, Status};

use self::accounts::{Accounts, check_live, unauthenticated};
use self::bodies::{Incoming, Outgoing, RequestMeter};
pub use self::browsers::WebAccess;
pub(crate) use self::budget::Charge;
use self::budget::{Budget, Unit};
pub(crate) use self::connections::Connection;
use self::connections::{Connections, Peer};
use self::key_use::KeyUse;
use crate::methods::{Method, is_http, method_of};
use crate::refusals::{CallerSlot, Identity};
use crate::replies::{before, deadline_in};
use crate::{Api, Auth, Call, Failure, Limits, Socket, Sockets};

/// The only methods that a verify-only key may call.
const VERIFY_ONLY_METHODS: [&str; 5] =
    ["Verify", "BatchVerify", "StreamVerify", "GetCircuit", "DownloadCircuit"];
/// The memory charged for an ordinary call's buffers.
const CALL_BYTES: u64 = 32 << 10;
/// The memory charged for a batch or streaming call. This also covers the largest reply and its
/// encoding, or the bytes that a stream holds unread.
const BULK_CALL_BYTES: u64 = 8 << 20;
/// Health checks and the descriptions of the API need no key. Once this many are open, each connection may have only
/// one.
const MAX_ANONYMOUS_CALLS: usize = 256;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Gate {
    pub(crate) auth: Auth,
    /// Whether callers need API keys. Once set, this is never cleared.
    needs_keys: Arc<AtomicBool>,
    accounts: Accounts,
    key_use: KeyUse,
    connections: Arc<Connections>,
    anonymous: Arc<Semaphore>,
    calls: Arc<Budget>,
    pub(crate) memory: Arc<Budget>,
    pub(crate) uploads: Arc<Budget>,
}

/// The permits and budget charges that a call holds until it has ended and its reply is sent.
pub(crate) struct Pass {
    peer: Arc<Peer>,
    is_anonymous: bool,
    _anonymous_permit: Option<OwnedSemaphorePermit>,
    pub(crate) request: Mutex<Option<Charge>>,
    pub(crate) statement: Mutex<Option<Charge>>,
    pub(crate) charges: Mutex<Vec<Charge>>,
}

impl Drop for Pass {
    fn drop(&mut self) {
        let state = &mut *self.peer.state.lock();
        *if self.is_anonymous { &mut state.anonymous_calls } else { &mut state.calls } -= 1;
        state.last_used = Instant::now();
    }
}

impl Gate {
    pub(crate) fn new(limits: &Limits, auth: Auth) -> Self {
        let needs_keys = Arc::new(AtomicBool::new(auth == Auth::Keys));
        let budget = |limit, unit, name| Budget::new(limit, unit, name, needs_keys.clone());
        Self {
            auth,
            needs_keys: needs_keys.clone(),
            accounts: Accounts::new(),
            key_use: KeyUse::default(),
            connections: Connections::new(limits.connections),
            anonymous: Semaphore::new(MAX_ANONYMOUS_CALLS).into(),
            calls: budget(limits.calls.map(u64::from), Unit::Calls, "at once (--max-calls)"),
            memory: budget(
                limits.bytes_in_flight,
                Unit::Bytes,
                "in flight (--max-bytes-in-flight)",
            ),
            uploads: budget(
                Some(limits.circuit_bytes.saturating_mul(2)),
                Unit::Bytes,
                "being uploaded (twice --max-circuit-bytes)",
            ),
        }
    }

    /// Applies the connection limit to incoming connections. An error, such as running out of file
    /// descriptors, only pauses accepting.
    fn accept(&self, connections: Sockets) -> impl Stream<Item = Connection<Box<dyn Socket>>> {
        static WARNED: LastSeen = LastSeen::new();
        connections.filter_map(async |accepted| {
            let error = match accepted {
                Ok(io) => return Some(self.connections.admit(io)),
                Err(error) => error,
            };
            if WARNED.at_most_every(Duration::from_secs(10)) {
                tracing::warn!(%error, "cannot accept a connection");
            }
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            None
        })
    }

    /// Returns the key that identifies the call, or `None` if callers need no keys.
    async fn require_key(&self, sent: Option<KeyHash>) -> Result<Option<KeyHash>, Failure> {
        if self.auth == Auth::Auto && self.accounts.has_keys(sent.is_some()).await? {
            self.needs_keys.store(true, Relaxed);
        }
        let message = "this service needs an API key: give --api-key, or the header `authorization: Bearer KEY`";
        self.needs_keys
            .load(Relaxed)
            .then(|| sent.ok_or_else(|| unauthenticated(message)))
            .transpose()
    }

    fn admit_anonymous(&self, peer: Arc<Peer>) -> Result<Pass, Failure> {
        let (permit, mut state) =
            (self.anonymous.clone().try_acquire_owned().ok(), peer.state.lock());
        if permit.is_none() && state.anonymous_calls > 0 {
            return Err(Failure::overloaded("too many calls that need no key are open; try again"));
        }
        state.anonymous_calls += 1;
        drop(state);
        Ok(Pass {
            peer,
            is_anonymous: true,
            _anonymous_permit: permit,
            request: None.into(),
            statement: None.into(),
            charges: Mutex::default(),
        })
    }
}

impl Api {
    /// The connections that are ready for HTTP.
    pub(crate) fn accept_connections(
        &self,
        connections: Sockets,
    ) -> impl Stream<Item = Connection<Box<dyn Socket>>> {
        let secure = |connection: Connection<_>| match &self.tls {
            Some(tls) => AbortOnDropHandle::new(tokio::spawn(connection.secure(tls.acceptor())))
                .left_future(),
            None => ready(Ok(Some(connection))).right_future(),
        };
        let secured = self.gate.accept(connections).map(secure).buffer_unordered(usize::MAX);
        secured.filter_map(|connection| ready(connection.ok().flatten()))
    }

    /// A tenant's own limits, or else the defaults.
    pub(crate) fn quota_of(&self, tenant: &str) -> Quota {
        let own = self.gate.accounts.snapshot().limits(tenant);
        self.limits.quota.for_tenant(own, self.gate.needs_keys.load(Relaxed))
    }

    /// Reads the keys and limits for the first time.
    pub(crate) async fn load_keys(&self) {
        self.gate.accounts.read(&self.tenants).await;
    }

    /// Keeps the keys and limits fresh and closes stalled connections, for ever.
    pub(crate) async fn run_gate_tasks(&self) {
        let Gate { accounts, key_use, connections, .. } = &self.gate;
        tokio::join!(
            accounts.refresh_forever(&self.tenants),
            key_use.keep_writing(&self.tenants),
            connections.close_stalled(self.limits.idle_timeout)
        );
    }

    async fn admit(
        self: &Arc<Self>,
        method: &Method,
        key: Option<KeyHash>,
        (peer, caller): (Arc<Peer>, CallerSlot),
    ) -> Result<Call, Failure> {
        let (gate, defaults) = (&self.gate, &self.limits);
        let key = match key {
            Some(hash) => Some(gate.accounts.identify(&hash).await?),
            None => None,
        };
        let tenant: Arc<str> = match (&key, &gate.auth) {
            (Some(key), _) => key.tenant[..].into(),
            (None, Auth::Operator(Some(tenant))) => tenant[..].into(),
            (None, _) => DEFAULT_TENANT.into(),
        };
        let key_id = key.as_ref().map(|key| key.id.clone());
        caller.set(Identity { tenant: tenant.clone(), key_id }).ok();
        if let Some(key) = &key {
            check_live(key)?;
            gate.key_use.note(&key.id);
        }
        if key.is_some_and(|key| key.verify_only)
            && !VERIFY_ONLY_METHODS.contains(&&method.name[..])
        {
            let message = format!("this API key can only verify, and cannot call {}", method.name);
            return Err(Failure::new(Code::PermissionDenied, "VERIFY_ONLY_KEY", message));
        }
        let own = gate.accounts.snapshot().limits(&tenant);
        let is_operator = matches!(gate.auth, Auth::Operator(_));
        let request_rate = own.request_rate.or(defaults.request_rate).filter(|_| !is_operator);
        request_rate.map_or(Ok(()), |rate| gate.accounts.count_call(&tenant, rate))?;
        let quota = self.quota_of(&tenant);

        let is_bulk = method.streams_requests || method.name.starts_with("Batch");
        let call_bytes = if is_bulk { BULK_CALL_BYTES } else { CALL_BYTES };
        let charges =
            vec![gate.calls.open(&tenant).of(1)?, gate.memory.open(&tenant).of(call_bytes)?];
        peer.state.lock().calls += 1;
        let request = Some(gate.memory.open(&tenant).beside(call_bytes)).into();
        let pass = Pass {
            peer,
            is_anonymous: false,
            _anonymous_permit: None,
            request,
            statement: None.into(),
            charges: charges.into(),
        };
        Ok(Call::new(self.clone(), tenant, quota, request_rate, pass.into()))
    }
}

fn bearer(request: &Request<Body>) -> Option<KeyHash> {
    let (scheme, key) =
        request.headers().get(http::header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| KeyHash::of(key.trim().as_bytes()))
}

#[derive(Clone)]
pub(crate) struct Gated<S> {
    pub(crate) api: Arc<Api>,
    pub(crate) inner: S,
}

impl<S> Gated<S>
where
    S: tower::Service<Request<Body>, Response = Response<Body>>,
{
    async fn respond(
        mut self,
        mut request: Request<Body>,
    ) -> Result<Result<Response<Body>, S::Error>, Failure> {
        let Api { gate, limits, .. } = &*self.api;
        let peer = request
            .extensions()
            .get()
            .cloned()
            .ok_or_else(|| Failure::internal("a call came on no known connection"))?;
        let method = method_of(&request);
        let key = match method {
            Some(_) => gate.require_key(bearer(&request)).await?,
            None => None,
        };
        if method.is_some() && is_http(&request) {
            // With a key or with TLS, a page gains nothing by pointing its own name at this service.
            let checks_host = key.is_none() && self.api.tls.is_none();
            self.api.web_access.check(&request, checks_host)?;
        }
        let pass = match method {
            Some(method) => {
                let caller = request.extensions().get().cloned().unwrap_or_default();
                let call = self.api.admit(method, key, (peer, caller)).await?;
                let pass = call.pass().clone();
                request.extensions_mut().insert(call);
                pass
            }
            None => gate.admit_anonymous(peer)?.into(),
        };
        let mut revoked: BoxFuture<Failure> = match key {
            Some(key) => Box::pin(gate.accounts.ended(key)),
            None => Box::pin(std::future::pending()),
        };

        let meter = method.map(|method| RequestMeter::new(method, &request, limits)).transpose()?;
        let request = request.map(|body| {
            Body::new(Incoming {
                body,
                pass: pass.clone(),
                meter,
                idle_timeout: limits.idle_timeout,
                waiting: None,
            })
        });
        let response = tokio::select! {
            biased;
            response = self.inner.call(request) => response,
            failure = &mut revoked => return Err(failure),
        };
        // A unary request has been consumed by now, so free its memory while the call waits for its
        // job.
        pass.request.lock().take_if(|_| method.is_some_and(|method| !method.streams_requests));
        let outgoing = |body| Body::new(Outgoing { body, pass, revoked, rest: Default::default() });
        Ok(response.map(|response| response.map(outgoing)))
    }
}

impl<S> tower::Service<Request<Body>> for Gated<S>
where
    S: tower::Service<Request<Body>, Response = Response<Body>, Future: Send, Error: Send>
        + Clone
        + Send
        + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Body>, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let gated = std::mem::replace(self, self.clone());
        let deadline = deadline_in(request.headers());
        Box::pin(async move {
            let response = before(deadline, gated.respond(request)).await.flatten();
            response.unwrap_or_else(|refusal| Ok(Status::from(refusal).into_http()))
        })
    }
}
