//! The Redis queue. Each lane has a stream of tickets, and all events share one channel. Both carry
//! job ids, and never a job's contents.
//!
//! Tickets are read without acknowledgement, so there is no pending list to maintain. If a worker
//! dies holding a ticket, the other workers find the job when they poll.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, Retryable};
use futures_util::StreamExt;
use parking_lot::Mutex;
use redis::aio::{ConnectionManager, ConnectionManagerConfig, PubSub};
use redis::streams::StreamReadReply;
use redis::{Client, ClientTlsConfig, RedisResult, TlsCertificates};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Backend, MAX_TICKETS, RedisTls};
use crate::events::{Event, Events};
use crate::{Error, JobId, Lane, Result, backoff, url};

const GROUP: &str = "workers";
/// How long Redis has to answer.
const TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_millis(350);
/// How long the event channel may be silent before Redis is pinged.
const PING_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Redis {
    server: Arc<Server>,
    outbox: mpsc::Sender<Outgoing>,
    /// Spare connections for reading tickets. A blocking read occupies its connection, so each read
    /// needs its own.
    idle_readers: Mutex<Vec<ConnectionManager>>,
    events: Arc<Events>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

enum Outgoing {
    Command(redis::Cmd),
    /// A marker whose sender is dropped once every earlier command has been sent.
    Flush(oneshot::Sender<()>),
}

struct Server {
    client: Client,
    /// The event channel. Its name includes the database number, because Redis shares channels
    /// among its databases and deployments must not receive each other's events.
    channel: String,
    is_unreachable: AtomicBool,
}

impl Redis {
    pub(super) async fn connect(url: &str, tls: RedisTls, events: Arc<Events>) -> Result<Self> {
        let client = client(url, tls)?;
        let channel = match client.get_connection_info().redis_settings().db() {
            0 => "proofmill:events".into(),
            database => format!("proofmill:events:{database}"),
        };
        let server = Arc::new(Server { client, channel, is_unreachable: AtomicBool::new(false) });
        let (outbox, outgoing) = mpsc::channel(2 * MAX_TICKETS);
        let subscribed = server.subscribe().await;
        let tasks = [
            tokio::spawn(server.clone().send(outgoing)),
            tokio::spawn(server.clone().listen(subscribed, events.clone())),
        ];
        let _tasks = tasks.map(AbortOnDropHandle::new);
        Ok(Self { server, outbox, idle_readers: Mutex::default(), events, _tasks })
    }

    fn post(&self, command: redis::Cmd) {
        // If the outbox is full, Redis is not keeping up. The command is dropped, and polling makes
        // up for it.
        self.outbox.try_send(Outgoing::Command(command)).ok();
    }

    async fn read_tickets(
        &self,
        lanes: &[Lane],
        limit: usize,
        wait: Duration,
    ) -> RedisResult<usize> {
        let idle = self.idle_readers.lock().pop();
        let mut connection = idle.map_or_else(|| self.server.connection(), Ok)?;
        let streams: Vec<_> = lanes.iter().map(stream).collect();
        let mut read = redis::cmd("XREADGROUP");
        read.arg((
            "GROUP",
            GROUP,
            "worker",
            "COUNT",
            limit,
            "BLOCK",
            wait.as_millis().max(1) as u64,
        ));
        read.arg(("NOACK", "STREAMS")).arg(&streams).arg(vec![">"; streams.len()]);
        let reply: Option<StreamReadReply> = loop {
            match read.query_async(&mut connection).await {
                Err(error) if matches!(error.code(), Some("NOGROUP" | "UNBLOCKED")) => {
                    make_groups(&mut connection, &streams).await?;
                }
                reply => break reply?,
            }
        };
        self.idle_readers.lock().push(connection);
        Ok(reply.iter().flat_map(|reply| &reply.keys).map(|stream| stream.ids.len()).sum())
    }
}

fn client(url: &str, RedisTls { ca, identity }: RedisTls) -> Result<Client> {
    url::check_credentials("the Redis URL", url)?;
    let plain = Client::open(url).map_err(|_| {
        Error::Setting("the Redis URL is not of the form redis[s]://[:PASSWORD@]HOST[:PORT]".into())
    })?;
    if ca.is_none() && identity.is_none() {
        return Ok(plain);
    }
    if !url.starts_with("rediss://") {
        return Err(Error::Setting("certificates for Redis need a rediss:// URL".into()));
    }
    let client_tls =
        identity.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
    Client::build_with_tls(url, TlsCertificates { client_tls, root_cert: ca })
        .map_err(|_| Error::Setting("a certificate or the key for Redis cannot be used".into()))
}

fn stream(lane: &Lane) -> String {
    format!("proofmill:tickets:{}:{}", lane.system, lane.device)
}

/// Creates the consumer group of each stream. A group starts at id 0, so that it also gets the
/// tickets that were added before it existed.
async fn make_groups(connection: &mut ConnectionManager, streams: &[String]) -> RedisResult<()> {
    for stream in streams {
        let mut create = redis::cmd("XGROUP");
        match create.arg(("CREATE", stream, GROUP, 0, "MKSTREAM")).exec_async(connection).await {
            Err(error) if error.code() == Some("BUSYGROUP") => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

impl Server {
    /// Runs one exchange with a timeout, and logs when Redis becomes unreachable or recovers.
    async fn attempt<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = RedisResult<T>>,
    ) -> Option<T> {
        let outcome = match timeout(limit, work).await {
            Ok(outcome) => outcome.map_err(|error| error.to_string()),
            Err(_) => Err("no answer".into()),
        };
        let address = self.client.get_connection_info().addr();
        match (&outcome, self.is_unreachable.swap(outcome.is_err(), Relaxed)) {
            (Err(error), false) => {
                tracing::warn!(%address, error, "Redis is away; jobs go on by polling")
            }
            (Ok(_), true) => tracing::info!(%address, "Redis is back"),
            _ => {}
        }
        outcome.ok()
    }

    /// A connection that opens on first use, and opens again by itself after it is closed.
    fn connection(&self) -> RedisResult<ConnectionManager> {
        let config =
            ConnectionManagerConfig::new().set_response_timeout(None).set_number_of_retries(0);
        ConnectionManager::new_lazy_with_config(self.client.clone(), config)
    }

    /// Sends the commands in the outbox. Commands that are waiting together share one round trip.
    async fn send(self: Arc<Self>, mut outgoing: mpsc::Receiver<Outgoing>) {
        let (mut reusable, mut batch) = (None, Vec::new());
        while outgoing.recv_many(&mut batch, 1000).await > 0 {
            let (mut pipeline, mut flushes) = (redis::pipe(), Vec::new());
            for item in batch.drain(..) {
                match item {
                    Outgoing::Command(command) => _ = pipeline.add_command(command),
                    Outgoing::Flush(done) => flushes.push(done),
                }
            }
            if pipeline.is_empty() {
                continue;
            }
            let sending = async {
                let connection = reusable.take().map_or_else(|| self.connection(), Ok)?;
                // After a restart of Redis, the first try only discovers that the connection is closed.
                (|| async { pipeline.exec_async(&mut connection.clone()).await })
                    .retry(backoff().with_min_delay(Duration::ZERO).with_max_times(1))
                    .await
                    .map(|()| connection)
            };
            // Drop a connection that failed, because its manager would keep using one that has gone
            // silent.
            reusable = self.attempt(TIMEOUT, sending).await;
            drop(flushes);
            if reusable.is_none() {
                sleep(retry_delay()).await;
            }
        }
    }

    async fn subscribe(&self) -> Option<PubSub> {
        let subscribing = async {
            let mut subscription = self.client.get_async_pubsub().await?;
            subscription.subscribe(&self.channel).await.map(|()| subscription)
        };
        self.attempt(TIMEOUT, subscribing).await
    }

    async fn listen(self: Arc<Self>, mut subscribed: Option<PubSub>, events: Arc<Events>) {
        loop {
            if let Some((mut sink, mut messages)) = subscribed.map(PubSub::split) {
                loop {
                    match timeout(PING_AFTER, messages.next()).await {
                        Ok(Some(message)) => {
                            if let Some((id, event)) = decode(message.get_payload_bytes()) {
                                events.deliver(id, event);
                            }
                        }
                        Err(_) if self.attempt(TIMEOUT, sink.ping::<()>()).await.is_some() => {}
                        _ => break,
                    }
                }
            }
            sleep(retry_delay()).await;
            subscribed =
                (|| async { self.subscribe().await.ok_or(()) }).retry(backoff()).await.ok();
        }
    }
}

/// A pause after a failure, with jitter so that processes do not retry in step.
fn retry_delay() -> Duration {
    backoff().with_min_delay(RETRY_DELAY).build().next().unwrap_or(RETRY_DELAY)
}

fn encode(id: JobId, event: Event) -> String {
    match event {
        Event::Queued => format!("{id} queued"),
        Event::Running => format!("{id} running"),
        Event::Progress { done, total } => format!("{id} progress {done} {total}"),
        Event::Ended => format!("{id} ended"),
        Event::DiskFull => format!("{id} disk-full"),
    }
}

/// Parses an event. An unknown event is ignored, because a newer release may add more.
fn decode(payload: &[u8]) -> Option<(JobId, Event)> {
    let mut words = str::from_utf8(payload).ok()?.split(' ');
    let id = words.next()?.parse().ok()?;
    let event = match words.next()? {
        "queued" => Event::Queued,
        "running" => Event::Running,
        "progress" => Event::Progress {
            done: words.next()?.parse().ok()?,
            total: words.next()?.parse().ok()?,
        },
        "ended" => Event::Ended,
        "disk-full" => Event::DiskFull,
        _ => return None,
    };
    Some((id, event))
}

#[async_trait]
impl Backend for Redis {
    fn enqueue(&self, lane: &Lane, id: JobId) {
        let mut add = redis::cmd("XADD");
        add.arg((stream(lane), "MAXLEN", "~", MAX_TICKETS, "*", "job", id.to_string()));
        self.post(add);
    }

    fn publish(&self, id: JobId, event: Event) {
        self.events.deliver(id, event);
        self.post(redis::Cmd::publish(&self.server.channel, encode(id, event)));
    }

    async fn take(&self, lanes: &[Lane], limit: usize, wait: Duration) -> usize {
        let until = sleep(wait.min(retry_delay()));
        let taken =
            self.server.attempt(wait + TIMEOUT, self.read_tickets(lanes, limit, wait)).await;
        if taken.is_none() {
            until.await;
        }
        taken.unwrap_or(0)
    }

    async fn flush(&self) {
        let (done, sent) = oneshot::channel();
        if self.outbox.try_send(Outgoing::Flush(done)).is_ok() {
            timeout(TIMEOUT, sent).await.ok();
        }
    }
}
