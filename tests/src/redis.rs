//! A Redis for one test. Redis's channels and commands such as `FLUSHALL` affect the whole server,
//! so tests cannot share a server.

use crate::{Authority, Host, Setup, eventually};

const REDIS_SETUP: &str = r#"
    [ -z "$CA" ] || FLAGS="--port 0 --tls-port $PORT --tls-ca-cert-file ca --tls-cert-file cert --tls-key-file key""#;
const REDIS: &str =
    r#"redis-server --bind "$HOST" --port "$PORT" --requirepass "$PASSWORD" --save '' $FLAGS"#;

/// An empty Redis, which keeps nothing over a restart.
pub struct Redis {
    /// The server's URL.
    pub url: String,
    /// The container or folder that the server runs in.
    pub host: Host,
    client: redis::Client,
}

impl Redis {
    /// Starts a Redis, and waits until it answers. If `tls` is set, the server accepts only mutual
    /// TLS.
    pub async fn start(tls: Option<&Authority>) -> Self {
        let setup = Setup { tls, ..Setup::default() };
        let host = Host::start("PROOFMILL_TEST_REDIS_IMAGE", REDIS_SETUP, REDIS, &setup).await;
        let scheme = if tls.is_some() { "rediss" } else { "redis" };
        let url = format!("{scheme}://:{}@127.0.0.1:{}", host.password, host.port);
        let client = match tls.map(Authority::client_files) {
            Some(files) => {
                let [ca, client_cert, client_key] = files.map(|path| std::fs::read(path).unwrap());
                let client_tls = Some(redis::ClientTlsConfig { client_cert, client_key });
                redis::Client::build_with_tls(
                    &url[..],
                    redis::TlsCertificates { client_tls, root_cert: Some(ca) },
                )
            }
            None => redis::Client::open(&url[..]),
        };
        let redis = Self { url, host, client: client.unwrap() };
        redis.answers().await;
        redis
    }

    async fn answers(&self) {
        let answers = async || {
            self.host.assert_alive();
            self.try_to_ask::<()>("PING").await.ok()
        };
        eventually("Redis", answers).await;
    }

    /// Kills the server.
    pub async fn crash(&self) {
        self.host.hold_down("KILL").await;
    }

    /// Starts the server again, and waits until it answers.
    pub async fn resume(&self) {
        self.host.release().await;
        self.answers().await;
    }

    /// Runs a command whose words are separated by spaces.
    pub async fn ask<T: redis::FromRedisValue>(&self, command: &str) -> T {
        self.try_to_ask(command).await.unwrap()
    }

    async fn try_to_ask<T: redis::FromRedisValue>(&self, command: &str) -> redis::RedisResult<T> {
        let config = redis::AsyncConnectionConfig::new().set_response_timeout(Some(crate::HANG));
        let config = config.set_connection_timeout(Some(crate::HANG));
        let mut connection =
            self.client.get_multiplexed_async_connection_with_config(&config).await?;
        redis::Cmd::new()
            .arg(command.split(' ').collect::<Vec<_>>())
            .query_async(&mut connection)
            .await
    }
}
