//! The Redis queue. Each lane has a stream of tickets, and all events share one channel. Both carry
//! job ids, and never a job's contents.
//!
//! Tickets are read without acknowledgement, so there is no pending list to maintain. If a worker
//! dies holding a ticket, the other workers find the job when they poll.

mod address;
mod status;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, Retryable};
use futures_util::StreamExt;
use parking_lot::Mutex;
use prometheus::IntGauge;
use redis::RedisResult;
use redis::aio::PubSub;
use redis::streams::StreamReadReply;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::address::{Address, Connection};
use self::status::{Status, Use};
use super::{Backend, MAX_TICKETS};
use crate::events::{Event, Events};
use crate::{CertificateSource, JobId, Lane, Result, backoff};

const MAX_UNSENT: usize = 20_000;
const GROUP: &str = "workers";
/// How long Redis has to answer.
const TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_millis(350);
/// How long a connection may be silent before it is checked.
const CHECK_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Redis {
    server: Arc<Server>,
    outbox: mpsc::Sender<Outgoing>,
    /// Spare connections for reading tickets. A blocking read occupies its connection, so each read
    /// needs its own.
    idle_readers: Mutex<Vec<Connection>>,
    events: Arc<Events>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

enum Outgoing {
    Ticket(Lane, JobId),
    Event(JobId, Event),
    /// A marker whose sender is dropped once every earlier command has been sent.
    Flush(#[expect(dead_code, reason = "only its drop matters")] oneshot::Sender<()>),
}

struct Server {
    address: Address,
    /// The event channel. Its name includes the database number, because Redis shares channels
    /// among its databases and deployments must not receive each other's events.
    channel: String,
    status: Status,
}

impl Redis {
    pub(super) async fn connect(
        url: &str,
        tls: CertificateSource,
        events: Arc<Events>,
    ) -> Result<Self> {
        let address = Address::parse(url, tls)?;
        let channel = match address.database() {
            0 => "proofmill:events".into(),
            database => format!("proofmill:events:{database}"),
        };
        let server = Arc::new(Server { status: Status::new(address.describe()), address, channel });
        let (outbox, outgoing) = mpsc::channel(MAX_UNSENT);
        let subscribed = server.subscribe().await;
        let tasks = [
            tokio::spawn(server.clone().send(outgoing)),
            tokio::spawn(server.clone().listen(subscribed, events.clone())),
        ];
        let _tasks = tasks.map(AbortOnDropHandle::new);
        Ok(Self { server, outbox, idle_readers: Mutex::default(), events, _tasks })
    }

    fn post(&self, message: Outgoing) {
        // If the outbox is full, Redis is not keeping up. The message is dropped, and polling makes
        // up for it.
        self.outbox.try_send(message).ok();
    }

    async fn read_tickets(
        &self,
        lanes: &[Lane],
        limit: usize,
        wait: Duration,
    ) -> RedisResult<usize> {
        let idle = self.idle_readers.lock().pop();
        let mut connection = self.server.reuse_or_connect(idle).await?;
        let streams: Vec<_> = lanes.iter().map(|lane| stream(&connection, lane)).collect();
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

fn stream(connection: &Connection, Lane { system, device }: &Lane) -> String {
    match connection {
        Connection::Single(_) => format!("proofmill:tickets:{system}:{device}"),
        // The braces put every stream in one slot, so that one command can read several.
        Connection::Cluster(_) => format!("proofmill:tickets:{{all}}:{system}:{device}"),
    }
}

/// Creates the consumer group of each stream. A group starts at id 0, so that it also gets the
/// tickets that were added before it existed.
async fn make_groups(connection: &mut Connection, streams: &[String]) -> RedisResult<()> {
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
    /// Runs one exchange with a timeout, and reports how it went.
    async fn attempt<T>(
        &self,
        purpose: Use,
        limit: Duration,
        work: impl Future<Output = RedisResult<T>>,
    ) -> Option<T> {
        let outcome = match timeout(limit, work).await {
            Ok(outcome) => outcome.map_err(|error| error.to_string()),
            Err(_) => Err("no answer".into()),
        };
        self.status.report(purpose, outcome.as_ref().err().map(String::as_str));
        outcome.ok()
    }

    async fn reuse_or_connect(&self, idle: Option<Connection>) -> RedisResult<Connection> {
        match idle {
            Some(connection) => Ok(connection),
            None => self.address.connect().await,
        }
    }

    /// Sends the tickets and then the events, since a cluster refuses a pipeline that spans slots. With `is_check`, this
    /// adds one of each that nobody acts on, to show that both are allowed.
    async fn send_on(
        &self,
        connection: &mut Connection,
        messages: &[Outgoing],
        is_check: bool,
    ) -> RedisResult<()> {
        let (mut tickets, mut events) = (redis::pipe(), redis::pipe());
        for message in messages {
            match message {
                Outgoing::Ticket(lane, id) => {
                    let (stream, trimming) =
                        (stream(connection, lane), ("MAXLEN", "~", MAX_TICKETS));
                    tickets.cmd("XADD").arg((stream, trimming, "*", "job", id.to_string()));
                }
                Outgoing::Event(id, event) => {
                    _ = events.publish(&self.channel, encode(*id, *event))
                }
                Outgoing::Flush(_) => {}
            }
        }
        if is_check {
            let stream = stream(connection, &Lane::cpu("check"));
            tickets.cmd("XADD").arg((stream, "MAXLEN", 1, "*", "job", ""));
            events.publish(&self.channel, "check");
        }
        let mut outcome = Ok(());
        for commands in [tickets, events].iter().filter(|commands| !commands.is_empty()) {
            outcome = outcome.and(commands.exec_async(connection).await);
        }
        outcome
    }

    /// Sends the messages in the outbox. Messages that are waiting together share one round trip.
    async fn send(self: Arc<Self>, mut outgoing: mpsc::Receiver<Outgoing>) {
        let (mut idle, mut batch) = (self.send_all(None, &[]).await, Vec::new());
        loop {
            let check_after = if idle.is_some() { CHECK_AFTER } else { TIMEOUT };
            if timeout(check_after, outgoing.recv_many(&mut batch, 1000)).await == Ok(0) {
                return;
            }
            if batch.is_empty() || batch.iter().any(|it| !matches!(it, Outgoing::Flush(_))) {
                idle = self.send_all(idle, &batch).await;
            }
            batch.clear();
            if idle.is_none() {
                sleep(retry_delay()).await;
            }
        }
    }

    /// Returns the connection if it can be used again.
    async fn send_all(
        &self,
        mut idle: Option<Connection>,
        messages: &[Outgoing],
    ) -> Option<Connection> {
        let send = || {
            let idle = idle.take();
            // After a failure, only a whole check shows that Redis works again.
            let is_check = idle.is_none() || messages.is_empty();
            async move {
                let mut connection = self.reuse_or_connect(idle).await?;
                self.send_on(&mut connection, messages, is_check).await.map(|()| connection)
            }
        };
        // After a restart or a failover, the first try only discovers that the connection is of no use.
        let twice = send.retry(backoff().with_min_delay(Duration::ZERO).with_max_times(1));
        self.attempt(Use::Sending, TIMEOUT, twice).await
    }

    async fn subscribe(&self) -> Option<PubSub> {
        let subscribing = async {
            let mut subscription = self.address.connect_to_listen().await?;
            subscription.subscribe(&self.channel).await.map(|()| subscription)
        };
        self.attempt(Use::Listening, TIMEOUT, subscribing).await
    }

    async fn listen(self: Arc<Self>, mut subscribed: Option<PubSub>, events: Arc<Events>) {
        loop {
            if let Some((mut sink, mut messages)) = subscribed.map(PubSub::split) {
                loop {
                    match timeout(CHECK_AFTER, messages.next()).await {
                        Ok(Some(message)) => {
                            if let Some((id, event)) = decode(message.get_payload_bytes()) {
                                events.deliver(id, event);
                            }
                        }
                        Err(_)
                            if self
                                .attempt(Use::Listening, TIMEOUT, sink.ping::<()>())
                                .await
                                .is_some() => {}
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
        self.post(Outgoing::Ticket(lane.clone(), id));
    }

    fn publish(&self, id: JobId, event: Event) {
        self.events.deliver(id, event);
        self.post(Outgoing::Event(id, event));
    }

    async fn take(&self, lanes: &[Lane], limit: usize, wait: Duration) -> usize {
        let until = sleep(wait.min(retry_delay()));
        let taken = self
            .server
            .attempt(Use::ReadingTickets, wait + TIMEOUT, self.read_tickets(lanes, limit, wait))
            .await;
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

    fn error(&self) -> Option<String> {
        self.server.status.error()
    }

    fn up_gauge(&self) -> Option<IntGauge> {
        Some(self.server.status.is_up.clone())
    }
}
