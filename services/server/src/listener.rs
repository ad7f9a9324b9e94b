//! The connections that reach the API: over TCP, and over pipes within this process.

use std::io;
use std::net::SocketAddr;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use hyper_util::rt::TokioIo;
use proofmill_api::Socket;
use tokio::io::DuplexStream;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint};

use crate::Error;

const PIPE_BYTES: usize = 1 << 20;

pub(crate) type Connections = BoxStream<'static, io::Result<Box<dyn Socket>>>;

/// Returns the listener with its address, which tells the port if `address` left it open.
pub(crate) async fn bind(
    address: SocketAddr,
    flag: &'static str,
) -> Result<(TcpListener, SocketAddr), Error> {
    let bound = TcpListener::bind(address).await;
    let bound = bound.and_then(|listener| listener.local_addr().map(|local| (listener, local)));
    bound.map_err(|cause| Error::Listen { address, flag, cause })
}

/// Opens pipes to the API.
#[derive(Clone)]
pub(crate) struct Dialer(mpsc::UnboundedSender<DuplexStream>);

impl Dialer {
    pub(crate) fn channel(&self) -> Channel {
        let Self(sender) = self.clone();
        let connector = tower::service_fn(move |_| {
            let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
            let sent = sender
                .send(theirs)
                .map_err(|_| io::Error::other("the embedded service has stopped"));
            std::future::ready(sent.map(|()| TokioIo::new(ours)))
        });
        Endpoint::from_static("http://embedded").connect_with_connector_lazy(connector)
    }
}

/// Returns the connections of `tcp` and of the dialer as one stream.
pub(crate) fn accept(tcp: Option<TcpListener>) -> (Connections, Dialer) {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let pipes = stream::poll_fn(move |cx| receiver.poll_recv(cx));
    let pipes = pipes.map(|pipe| Ok(Box::new(pipe) as Box<dyn Socket>));
    let sockets = tcp.map(|listener| TcpIncoming::from(listener).with_nodelay(Some(true)));
    let sockets = stream::iter(sockets).flatten().map_ok(|socket| Box::new(socket) as _);
    (stream::select(pipes, sockets).boxed(), Dialer(sender))
}
