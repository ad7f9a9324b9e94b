//! PostgreSQL and Redis, each with a password and nothing stored.

use sqlx::{Connection, PgConnection};

use crate::{Authority, Host, Setup, eventually};

const POSTGRES_SETUP: &str = r#"
    echo "$PASSWORD" > password
    initdb --no-sync --no-locale -E UTF8 -U postgres -A scram-sha-256 --pwfile password data >/dev/null
    if [ -n "$CA" ]; then
        echo 'hostssl all all all scram-sha-256 clientcert=verify-ca' > data/pg_hba.conf
        FLAGS="-c ssl=on -c ssl_ca_file=../ca -c ssl_cert_file=../cert -c ssl_key_file=../key $FLAGS"
    else
        echo 'host all all all scram-sha-256' > data/pg_hba.conf
    fi"#;
const POSTGRES: &str = r#"postgres -D data -h "$HOST" -p "$PORT" -k '' $FLAGS"#;
const REDIS_SETUP: &str = r#"
    [ -z "$CA" ] || FLAGS="--port 0 --tls-port $PORT --tls-ca-cert-file ca --tls-cert-file cert --tls-key-file key""#;
const REDIS: &str =
    r#"redis-server --bind "$HOST" --port "$PORT" --requirepass "$PASSWORD" --save '' $FLAGS"#;

/// An empty PostgreSQL.
pub struct Postgres {
    /// How to reach it.
    pub url: String,
    /// Where it runs.
    pub host: Host,
}

impl Postgres {
    /// Starts one, and waits until it answers.
    pub async fn start(setup: Setup<'_>) -> Self {
        let host =
            Host::start("PROOFMILL_TEST_POSTGRES_IMAGE", POSTGRES_SETUP, POSTGRES, &setup).await;
        let mut url =
            format!("postgres://postgres:{}@127.0.0.1:{}/postgres", host.password, host.port);
        if let Some(authority) = setup.tls {
            let [ca, cert, key] = authority.client_files();
            url += &format!("?sslmode=verify-full&sslrootcert={ca}&sslcert={cert}&sslkey={key}");
        }
        let postgres = Self { url, host };
        postgres.answers().await;
        postgres
    }

    async fn answers(&self) {
        let answers = async || {
            self.host.assert_alive();
            PgConnection::connect(&self.url).await.ok()
        };
        eventually("PostgreSQL", answers).await;
    }

    /// Stops it without a checkpoint, so that it must recover from its log.
    pub async fn crash(&self) {
        self.host.hold_down("QUIT").await;
    }

    /// Starts it again, and waits until it answers.
    pub async fn resume(&self) {
        self.host.release().await;
        self.answers().await;
    }

    /// A new connection.
    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.url).await.unwrap()
    }

    /// Runs statements on a new connection, and returns that with any transaction still open.
    pub async fn execute(&self, sql: &'static str) -> PgConnection {
        let mut connection = self.connect().await;
        sqlx::raw_sql(sql).execute(&mut connection).await.unwrap();
        connection
    }

    /// The answer to a query for one `bigint`.
    pub async fn count(&self, sql: &'static str) -> i64 {
        sqlx::query_scalar(sql).fetch_one(&mut self.connect().await).await.unwrap()
    }
}

/// An empty Redis, which keeps nothing over a restart.
pub struct Redis {
    /// How to reach it.
    pub url: String,
    /// Where it runs.
    pub host: Host,
    client: redis::Client,
}

impl Redis {
    /// Starts one, and waits until it answers. With an authority it takes only mutual TLS.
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

    /// Kills it.
    pub async fn crash(&self) {
        self.host.hold_down("KILL").await;
    }

    /// Starts it again, and waits until it answers.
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
