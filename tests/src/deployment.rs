use sqlx::{Connection, PgConnection, SqliteConnection, query_scalar};

use crate::{Daemon, Folder, Postgres, Redis};

/// The seal key of every process that uses PostgreSQL.
pub const SEAL_KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

/// A store and a queue of a test's own, with no process using them yet.
pub struct Deployment {
    /// Its environment names the servers, if there are any.
    pub folder: Folder,
    /// Absent for SQLite and the in-process queue.
    pub servers: Option<(Postgres, Redis)>,
}

impl Deployment {
    /// SQLite and the in-process queue.
    pub async fn embedded() -> Self {
        Self { folder: Folder::default(), servers: None }
    }

    /// PostgreSQL and Redis.
    pub async fn servers() -> Self {
        let (postgres, redis) = tokio::join!(Postgres::start(), Redis::start());
        Self::on(postgres, redis)
    }

    /// These servers.
    pub fn on(postgres: Postgres, redis: Redis) -> Self {
        let mut folder = Folder::default();
        folder.environment = vec![
            ("PROOFMILL_DATABASE_URL", postgres.url.clone()),
            ("PROOFMILL_REDIS_URL", redis.url.clone()),
            ("PROOFMILL_SEAL_KEY", SEAL_KEY.into()),
        ];
        Self { folder, servers: Some((postgres, redis)) }
    }

    /// Its PostgreSQL.
    pub fn postgres(&self) -> &Postgres {
        &self.servers.as_ref().unwrap().0
    }

    /// Its Redis.
    pub fn redis(&self) -> &Redis {
        &self.servers.as_ref().unwrap().1
    }

    /// The number that a query of its database gives.
    pub async fn count(&self, sql: &'static str) -> i64 {
        if let Some((postgres, _)) = &self.servers {
            let mut connection = PgConnection::connect(&postgres.url).await.unwrap();
            return query_scalar(sql).fetch_one(&mut connection).await.unwrap();
        }
        let url = format!("sqlite:{}", self.folder.path("proofmill-data/proofmill.db").display());
        query_scalar(sql)
            .fetch_one(&mut SqliteConnection::connect(&url).await.unwrap())
            .await
            .unwrap()
    }

    /// Starts `serve` on free ports.
    pub async fn serve(&self, flags: &str) -> Daemon {
        let line = format!("serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 {flags}");
        Daemon::start(&self.folder, &line).await
    }

    /// Starts `worker`, which finds itself a metrics port.
    pub async fn worker(&self, flags: &str) -> Daemon {
        Daemon::start(&self.folder, &format!("worker {flags}")).await
    }
}
