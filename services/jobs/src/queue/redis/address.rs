//! Finds the Redis that a URL names: one server, a cluster, or the master that Sentinels watch.
//!
//! Each new connection looks again, so whoever drops a failed connection follows a failover.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_ok;
use redis::aio::{ConnectionLike, MultiplexedConnection, PubSub};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::sentinel::{SentinelClientBuilder, SentinelServerType};
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, Cmd, ConnectionAddr, ConnectionInfo,
    IntoConnectionInfo, Pipeline, RedisFuture, RedisResult, TlsCertificates, TlsMode, Value,
};

use crate::url::{Url, decoded};
use crate::{CertificateSource, Certificates, Error, Result};

const SENTINEL_PORT: u16 = 26379;
/// A read of tickets blocks on purpose, and the caller of each command sets its own limit.
const NO_LIMIT: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Address {
    /// The hosts of the URL, which are the Sentinels if there is a `master`.
    hosts: Vec<ConnectionInfo>,
    master: Option<Master>,
    tls: CertificateSource,
}

struct Master {
    name: String,
    sentinel_password: Option<String>,
}

fn malformed() -> Error {
    Error::Setting(
        "the Redis URL is not of the form redis[s]://[:PASSWORD@]HOST[:PORT][,HOST...], or \
         redis[s]+sentinel://[:PASSWORD@]HOST[:PORT][,HOST...]/MASTER[/DATABASE][?sentinel_password=PASSWORD]"
            .into(),
    )
}

impl Address {
    pub(super) fn parse(text: &str, tls: CertificateSource) -> Result<Self> {
        let mut url = Url::split("the Redis URL", text)?;
        let mut master = None;
        if let Some(scheme) = url.scheme.strip_suffix("+sentinel") {
            let (name, database) = url.path.split_once('/').unwrap_or((url.path, ""));
            let mut parameters: HashMap<_, _> = url.parameters().collect();
            let sentinel_password = parameters.remove("sentinel_password");
            if name.is_empty() || !parameters.is_empty() {
                return Err(malformed());
            }
            master = Some(Master { name: decoded(name), sentinel_password });
            url = Url { scheme, path: database, query: "", ..url };
        }
        let Url { scheme, credentials, hosts, path, query } = url;
        let hosts = hosts.split(',').map(|host| {
            let has_port = host.contains(':') && !host.ends_with(']');
            let port = if master.is_some() && !has_port {
                format!(":{SENTINEL_PORT}")
            } else {
                String::new()
            };
            let at = if credentials.is_empty() { "" } else { "@" };
            format!("{scheme}://{credentials}{at}{host}{port}/{path}?{query}")
                .into_connection_info()
        });
        let hosts = hosts.collect::<RedisResult<_>>().map_err(|_| malformed())?;
        let address = Self { hosts, master, tls };
        if address.certificates().is_some() && !address.uses_tls() {
            return Err(Error::Setting("certificates for Redis need a rediss:// URL".into()));
        }
        match address.client_of(&address.hosts[0]) {
            Ok(_) => Ok(address),
            Err(_) => {
                Err(Error::Setting("a certificate or the key for Redis cannot be used".into()))
            }
        }
    }

    pub(super) fn database(&self) -> i64 {
        self.hosts[0].redis_settings().db()
    }

    /// The hosts, for the log.
    pub(super) fn describe(&self) -> String {
        self.hosts.iter().map(|host| host.addr().to_string()).collect::<Vec<_>>().join(",")
    }

    /// Opens a connection for commands.
    pub(super) async fn connect(&self) -> RedisResult<Connection> {
        let (client, mut connection) = self.any_server().await?;
        // Every ACL allows HELLO. A server that does not know the command is too old to say that it is a cluster.
        let hello: HashMap<String, Value> =
            redis::cmd("HELLO").query_async(&mut connection).await.unwrap_or_default();
        if hello.get("mode") != Some(&Value::BulkString("cluster".into())) {
            return Ok(Connection::Single(connection));
        }
        let builder = ClusterClient::builder([client.get_connection_info().clone()])
            .response_timeout(NO_LIMIT);
        let builder = self
            .certificates()
            .into_iter()
            .fold(builder.retries(2), |builder, tls| builder.certs(tls));
        Ok(Connection::Cluster(builder.build()?.get_async_connection().await?))
    }

    /// Opens a connection for subscribing. A cluster sends each message to all of its nodes, so any will do.
    pub(super) async fn connect_to_listen(&self) -> RedisResult<PubSub> {
        self.any_server().await?.0.get_async_pubsub().await
    }

    /// Asks all hosts at once, and takes the first that leads to a server.
    async fn any_server(&self) -> RedisResult<(Client, MultiplexedConnection)> {
        let attempts = self.hosts.iter().map(|host| {
            async {
                let client = match &self.master {
                    Some(master) => self.ask_sentinel(host, master).await?,
                    None => self.client_of(host)?,
                };
                let config = AsyncConnectionConfig::new()
                    .set_connection_timeout(None)
                    .set_response_timeout(None);
                let connection = client.get_multiplexed_async_connection_with_config(&config).await;
                connection.map(|connection| (client, connection))
            }
            .boxed()
        });
        Ok(select_ok(attempts).await?.0)
    }

    fn client_of(&self, host: &ConnectionInfo) -> RedisResult<Client> {
        match self.certificates() {
            Some(certificates) => Client::build_with_tls(host.clone(), certificates),
            None => Client::open(host.clone()),
        }
    }

    async fn ask_sentinel(
        &self,
        sentinel: &ConnectionInfo,
        master: &Master,
    ) -> RedisResult<Client> {
        let settings = sentinel.redis_settings();
        let mut builder = SentinelClientBuilder::new(
            [sentinel.addr().clone()],
            &master.name,
            SentinelServerType::Master,
        )?
        .set_client_to_redis_db(settings.db());
        if let Some(user) = settings.username() {
            builder = builder.set_client_to_redis_username(user);
        }
        if let Some(password) = settings.password() {
            builder = builder.set_client_to_redis_password(password);
        }
        if let Some(password) = &master.sentinel_password {
            builder = builder.set_client_to_sentinel_password(password);
        }
        if self.uses_tls() {
            builder = builder.set_client_to_redis_tls_mode(TlsMode::Secure);
        }
        if let Some(certificates) = self.certificates() {
            builder = builder
                .set_client_to_redis_certificates(certificates.clone())
                .set_client_to_sentinel_certificates(certificates);
        }
        builder.build()?.async_get_client().await
    }

    fn uses_tls(&self) -> bool {
        matches!(self.hosts[0].addr(), ConnectionAddr::TcpTls { .. })
    }

    fn certificates(&self) -> Option<TlsCertificates> {
        let Certificates { ca, identity } = self.tls.read();
        let client_tls =
            identity.map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key });
        (ca.is_some() || client_tls.is_some())
            .then_some(TlsCertificates { client_tls, root_cert: ca })
    }
}

pub(super) enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            Self::Single(connection) => connection.req_packed_command(command),
            Self::Cluster(connection) => connection.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        commands: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            Self::Single(connection) => connection.req_packed_commands(commands, offset, count),
            Self::Cluster(connection) => connection.req_packed_commands(commands, offset, count),
        }
    }

    fn get_db(&self) -> i64 {
        match self {
            Self::Single(connection) => connection.get_db(),
            Self::Cluster(connection) => connection.get_db(),
        }
    }
}
