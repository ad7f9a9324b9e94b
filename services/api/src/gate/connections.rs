//! Limits the number of connections, and closes those that leave a reply unread.
//!
//! Bytes that were handed to HTTP/2 cannot be taken back from a single stream, so the whole
//! connection is closed.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::{HANDSHAKE_TIMEOUT, Socket};

const MIN_IDLE_CONNECTIONS: usize = 64;

pub(super) struct Connections {
    limit: Option<usize>,
    /// The open connections, keyed by the memory address of their `Peer`.
    open: Mutex<HashMap<usize, Arc<Peer>>>,
}

/// The state of one connection, shared with its calls.
pub(crate) struct Peer {
    is_closed: AtomicBool,
    reader: AtomicWaker,
    writer: AtomicWaker,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    /// The number of open calls that are charged to a tenant.
    pub(super) calls: usize,
    pub(super) anonymous_calls: usize,
    pub(super) last_used: Instant,
    /// When each unsent piece of a reply was handed to HTTP/2, by the piece's number.
    pub(super) unsent: BTreeMap<u64, Instant>,
}

impl Peer {
    fn close(&self) {
        self.is_closed.store(true, SeqCst);
        self.reader.wake();
        self.writer.wake();
    }

    fn check(&self, waker: &AtomicWaker, cx: &Context) -> io::Result<()> {
        waker.register(cx.waker());
        if self.is_closed.load(SeqCst) {
            Err(io::ErrorKind::ConnectionAborted.into())
        } else {
            Ok(())
        }
    }
}

impl Connections {
    pub(super) fn new(limit: Option<usize>) -> Arc<Self> {
        Arc::new(Self { limit, open: Mutex::default() })
    }

    /// Registers a new connection. At the limit, the connection that has been idle longest is
    /// closed, unless fewer than `MIN_IDLE_CONNECTIONS` are idle: a new client needs time to make its first
    /// call. Busy connections are already bounded by the limit on calls.
    pub(super) fn admit<IO>(self: &Arc<Self>, io: IO) -> Connection<IO> {
        let mut open = self.open.lock();
        if let Some(limit) = self.limit
            && open.len() >= limit
        {
            let idle = open.iter().filter_map(|(&key, peer)| {
                let state = peer.state.lock();
                (state.calls == 0).then_some((state.last_used, key))
            });
            let idle: Vec<_> = idle.collect();
            let longest =
                idle.iter().min().filter(|_| idle.len() >= MIN_IDLE_CONNECTIONS.min(limit));
            longest.and_then(|(_, key)| open.remove(key)).inspect(|peer| peer.close());
        }
        let state = State {
            calls: 0,
            anonymous_calls: 0,
            last_used: Instant::now(),
            unsent: BTreeMap::new(),
        };
        let peer = Arc::new(Peer {
            is_closed: false.into(),
            reader: AtomicWaker::new(),
            writer: AtomicWaker::new(),
            state: state.into(),
        });
        open.insert(Arc::as_ptr(&peer).addr(), peer.clone());
        Connection { io, peer, all: self.clone() }
    }

    pub(super) async fn close_stalled(&self, idle_timeout: Option<Duration>) {
        let Some(idle_timeout) = idle_timeout else { return };
        loop {
            tokio::time::sleep(idle_timeout.min(Duration::from_secs(1))).await;
            for peer in self.open.lock().values() {
                let oldest = peer.state.lock().unsent.first_key_value().map(|(_, &since)| since);
                if oldest.is_some_and(|since| since.elapsed() > idle_timeout) {
                    tracing::debug!(
                        "closing a connection that leaves a reply unread (--idle-timeout)"
                    );
                    peer.close();
                }
            }
        }
    }
}

pub(crate) struct Connection<IO> {
    io: IO,
    pub(crate) peer: Arc<Peer>,
    all: Arc<Connections>,
}

impl Connection<Box<dyn Socket>> {
    /// Makes a TLS handshake. Meanwhile the connection counts against the limit, and can be closed.
    pub(super) async fn secure(self, acceptor: TlsAcceptor) -> Option<Self> {
        let (peer, all) = (self.peer.clone(), self.all.clone());
        let secured = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(self)).await.ok()?;
        let io =
            secured.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed")).ok()?;
        Some(Self { io: Box::new(io), peer, all })
    }
}

impl<IO> Drop for Connection<IO> {
    fn drop(&mut self) {
        self.all.open.lock().remove(&Arc::as_ptr(&self.peer).addr());
    }
}

impl<IO: AsyncRead + Unpin> AsyncRead for Connection<IO> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.peer.check(&self.peer.reader, cx)?;
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl<IO: AsyncWrite + Unpin> AsyncWrite for Connection<IO> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.peer.check(&self.peer.writer, cx)?;
        Pin::new(&mut self.io).poll_write_vectored(cx, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
