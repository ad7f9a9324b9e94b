use proofmill_client::Client;
use sqlx::{Connection, SqliteConnection, query, query_scalar};

use crate::{Daemon, Folder, Postgres, Ran, Redis, Setup};

/// The seal key of every process that uses PostgreSQL.
pub const SEAL_KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

/// A store and a queue for one test. No process uses either at first.
pub struct Deployment {
    /// The working folder. Its environment variables name the servers, if there are any.
    pub folder: Folder,
    /// The servers, or `None` for SQLite and the in-process queue.
    pub servers: Option<(Postgres, Redis)>,
}

impl Deployment {
    /// Creates a deployment on SQLite and the in-process queue.
    pub async fn embedded() -> Self {
        Self { folder: Folder::default(), servers: None }
    }

    /// Creates a database on the PostgreSQL that all tests share, and starts a Redis.
    pub async fn servers() -> Self {
        let (postgres, redis) = tokio::join!(Postgres::shared(), Redis::start(None));
        Self::on(postgres, redis)
    }

    /// Starts a PostgreSQL and a Redis that the test may break.
    pub async fn own_servers() -> Self {
        Self::servers_with(Setup::default()).await
    }

    /// Starts a PostgreSQL with these settings, and a Redis.
    pub async fn servers_with(setup: Setup<'_>) -> Self {
        let redis = Redis::start(setup.tls);
        let (postgres, redis) = tokio::join!(Postgres::start(setup), redis);
        Self::on(postgres, redis)
    }

    /// Starts the servers for a benchmark. PostgreSQL runs natively, in the temporary folder.
    pub async fn on_disk() -> Self {
        Self::servers_with(Setup { on_disk: true, ..Setup::default() }).await
    }

    fn on(postgres: Postgres, redis: Redis) -> Self {
        let mut folder = Folder::default();
        folder.environment = vec![
            ("PROOFMILL_DATABASE_URL", postgres.url.clone()),
            ("PROOFMILL_REDIS_URL", redis.url.clone()),
            ("PROOFMILL_SEAL_KEY", SEAL_KEY.into()),
        ];
        Self { folder, servers: Some((postgres, redis)) }
    }

    /// Returns the deployment's PostgreSQL.
    pub fn postgres(&self) -> &Postgres {
        &self.servers.as_ref().unwrap().0
    }

    /// Returns the deployment's Redis.
    pub fn redis(&self) -> &Redis {
        &self.servers.as_ref().unwrap().1
    }

    /// Runs a query on the deployment's database, and returns the number that the query selects.
    pub async fn count(&self, sql: &'static str) -> i64 {
        match &self.servers {
            Some((postgres, _)) => postgres.count(sql).await,
            None => query_scalar(sql).fetch_all(&mut self.sqlite().await).await.unwrap()[0],
        }
    }

    /// Adds `jobs` copies of the database's only job, which must have ended. The proof is not
    /// copied.
    pub async fn add_history(&self, jobs: i64) {
        macro_rules! copy {
            ($id:literal, $times:literal) => {
                concat!(
                    "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $1)
                     INSERT INTO jobs (id, idempotency_key, tenant, state, system, device, kind, priority,
                         statement, options, security_bits, trusted_setup, max_proof_bytes, seal_key_id,",
                    $times,
                    ") SELECT ", $id, ", 'key ' || n, tenant, state, system, device, kind, priority,
                         statement, options, security_bits, trusted_setup, max_proof_bytes, seal_key_id,",
                    $times,
                    " FROM numbers, (SELECT * FROM jobs LIMIT 1) model"
                )
            };
        }
        if let Some((postgres, _)) = &self.servers {
            let copy = query(copy!("lpad(to_hex(n), 32, '0')::uuid", "ended_at")).bind(jobs);
            copy.execute(&mut postgres.connect().await).await.unwrap();
            postgres.execute("ANALYZE").await;
        } else {
            let copy = query(copy!("unhex(printf('%032x', n))", "created_us, queued_us, ended_us"));
            copy.bind(jobs).execute(&mut self.sqlite().await).await.unwrap();
        }
    }

    /// Runs SQL statements directly on the deployment's database, bypassing the service.
    pub async fn execute(&self, sql: String) {
        let sql: &'static str = sql.leak();
        match &self.servers {
            Some((postgres, _)) => drop(postgres.execute(sql).await),
            None => drop(query(sql).execute(&mut self.sqlite().await).await.unwrap()),
        }
    }

    /// Opens a new connection to the deployment's SQLite database.
    pub async fn sqlite(&self) -> SqliteConnection {
        let url = format!("sqlite:{}", self.folder.path("proofmill-data/proofmill.db").display());
        SqliteConnection::connect(&url).await.unwrap()
    }

    /// Starts `serve` on free ports.
    pub async fn serve(&self, flags: &str) -> Daemon {
        let line = format!("serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 {flags}");
        Daemon::start(&self.folder, &line).await
    }

    /// Starts `serve` on free ports, in a container that shares this machine's loopback.
    /// `docker_flags` go to `docker run`.
    pub async fn serve_contained(&self, docker_flags: &str, flags: &str) -> Daemon {
        let line = format!("serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 {flags}");
        Daemon::start_contained(&self.folder, &format!("--network host {docker_flags}"), &line)
            .await
    }

    /// Adds to an operator's command the flag that names the deployment's database, if it needs one.
    pub fn on_database(&self, line: &str) -> String {
        let place = if self.servers.is_some() { "" } else { "--data-dir proofmill-data" };
        format!("{line} {place}")
    }

    /// Runs an operator's command on the deployment's database.
    pub async fn run(&self, line: &str) -> Ran {
        self.folder.run(&self.on_database(line)).await
    }

    /// Runs an operator's command on the deployment's database, and returns the one object that the
    /// command prints.
    pub async fn operate(&self, line: &str) -> serde_json::Value {
        self.folder.json(&self.on_database(line)).await
    }

    /// Connects a new client with a new API key of this tenant. Flags of `keys create` may follow
    /// the tenant's name.
    pub async fn client_of(&self, service: &Daemon, tenant: &str) -> Client {
        let created = self.operate(&format!("keys create --tenant {tenant}")).await;
        service.client().await.with_api_key(created["key"].as_str().unwrap()).unwrap()
    }

    /// Starts `worker`, which picks a free metrics port by itself.
    pub async fn worker(&self, flags: &str) -> Daemon {
        Daemon::start(&self.folder, &format!("worker {flags}")).await
    }
}
