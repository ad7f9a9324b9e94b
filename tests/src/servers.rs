//! PostgreSQL and Redis: in containers of the images that `tests/run` names, or else native.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use testcontainers::bollard::models::PortBinding;
use testcontainers::core::Mount;
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage, ImageExt};

use crate::eventually;

/// Each script runs in an empty folder, with `HOST`, `PORT` and `PASSWORD` set.
const POSTGRES: &str = r#"
    for folder in /usr/lib/postgresql/*/bin; do PATH=$PATH:$folder; done
    echo "$PASSWORD" > password
    initdb --no-sync --no-locale -E UTF8 -U postgres -A scram-sha-256 --pwfile password data >/dev/null
    echo 'host all all all scram-sha-256' > data/pg_hba.conf
    exec postgres -D data -h "$HOST" -p "$PORT" -k ''"#;
const REDIS: &str =
    r#"exec redis-server --bind "$HOST" --port "$PORT" --requirepass "$PASSWORD" --save ''"#;

const CONTAINER_PORT: u16 = 7000;
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

struct Server {
    port: u16,
    password: String,
    host: Host,
}

enum Host {
    Container { _running: Box<ContainerAsync<GenericImage>> },
    Native { child: Child, _folder: TempDir },
}

impl Server {
    async fn start(script: &str, image: Option<String>) -> Self {
        let password = format!("password{:x}", getrandom::u64().unwrap());
        let (host, port) = match image {
            Some(image) => container(&image, script, &password).await,
            None => native(script, &password),
        };
        Self { port, password, host }
    }

    fn assert_alive(&mut self) {
        if let Host::Native { child, .. } = &mut self.host {
            assert_eq!(child.try_wait().unwrap(), None, "a server did not start: run tests/run");
        }
    }
}

async fn container(image: &str, script: &str, password: &str) -> (Host, u16) {
    let (name, tag) = image.rsplit_once(':').unwrap();
    let on_loopback = || {
        let binding = PortBinding { host_ip: Some("127.0.0.1".into()), host_port: None };
        [(format!("{CONTAINER_PORT}/tcp"), Some(vec![binding]))].into()
    };
    let container = GenericImage::new(name, tag)
        .with_entrypoint("sh")
        .with_exposed_port(CONTAINER_PORT.into())
        .with_cmd(["-ec", &format!("cd /tmp; {script}")])
        .with_user("nobody")
        .with_mount(Mount::tmpfs_mount("/tmp"))
        .with_env_var("HOST", "0.0.0.0")
        .with_env_var("PORT", CONTAINER_PORT.to_string())
        .with_env_var("PASSWORD", password)
        .with_host_config_modifier(move |config| {
            config.publish_all_ports = Some(false);
            config.port_bindings = Some(on_loopback());
        });
    let container = container.start().await.unwrap();
    let port = container.get_host_port_ipv4(CONTAINER_PORT).await.unwrap();
    (Host::Container { _running: container.into() }, port)
}

fn native(script: &str, password: &str) -> (Host, u16) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let folder =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir().unwrap();
    let mut command = Command::new("sh");
    if geteuid().is_root() {
        std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command.args(["-ec", script]).current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null());
    command.envs([("HOST", "127.0.0.1"), ("PORT", &port.to_string()), ("PASSWORD", password)]);
    (Host::Native { child: command.spawn().unwrap(), _folder: folder }, port)
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Self::Native { child, .. } = self
            && let Ok(None) = child.try_wait()
        {
            // Both take this as "stop now", and PostgreSQL stops its own children.
            kill_process(Pid::from_child(child), Signal::INT).ok();
            child.wait().ok();
        }
    }
}

/// An empty PostgreSQL with its default settings.
pub struct Postgres {
    /// How to reach it.
    pub url: String,
    _server: Server,
}

impl Postgres {
    /// Starts one, and waits until it answers.
    pub async fn start() -> Self {
        Self::start_in(std::env::var("PROOFMILL_TEST_POSTGRES_IMAGE").ok()).await
    }

    /// The same, natively: a container keeps its files in memory.
    pub async fn start_on_disk() -> Self {
        Self::start_in(None).await
    }

    async fn start_in(image: Option<String>) -> Self {
        let mut server = Server::start(POSTGRES, image).await;
        let url =
            format!("postgres://postgres:{}@127.0.0.1:{}/postgres", server.password, server.port);
        let answers = async || {
            server.assert_alive();
            PgConnection::connect(&url).await.ok()
        };
        eventually("PostgreSQL", answers).await;
        Self { url, _server: server }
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

/// An empty Redis.
pub struct Redis {
    /// How to reach it.
    pub url: String,
    _server: Server,
}

impl Redis {
    /// Starts one, and waits until it answers.
    pub async fn start() -> Self {
        let mut server =
            Server::start(REDIS, std::env::var("PROOFMILL_TEST_REDIS_IMAGE").ok()).await;
        let url = format!("redis://:{}@127.0.0.1:{}", server.password, server.port);
        let answers = async || {
            server.assert_alive();
            ask::<()>(&url, "PING").await.ok()
        };
        eventually("Redis", answers).await;
        Self { url, _server: server }
    }

    /// Runs a command whose words are separated by spaces.
    pub async fn ask<T: redis::FromRedisValue>(&self, command: &str) -> T {
        ask(&self.url, command).await.unwrap()
    }
}

async fn ask<T: redis::FromRedisValue>(url: &str, command: &str) -> redis::RedisResult<T> {
    let config = redis::AsyncConnectionConfig::new().set_response_timeout(Some(crate::HANG));
    let config = config.set_connection_timeout(Some(crate::HANG));
    let mut connection =
        redis::Client::open(url)?.get_multiplexed_async_connection_with_config(&config).await?;
    redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).query_async(&mut connection).await
}
