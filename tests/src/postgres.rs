//! An empty PostgreSQL database for one test. Most databases are on one server, which all tests
//! share. A test that breaks its server, configures the server or reads the server's files starts
//! its own.

use sqlx::{AssertSqlSafe, Connection, PgConnection, raw_sql};
use tokio::sync::OnceCell;

use crate::{Host, Setup, eventually, within};

const POSTGRES_SETUP: &str = r#"
    echo "$PASSWORD" > password
    initdb --no-sync --no-locale -E UTF8 -U postgres -A scram-sha-256 --pwfile password data >/dev/null
    if [ -n "$CA" ]; then
        echo 'hostssl all all all scram-sha-256 clientcert=verify-ca' > data/pg_hba.conf
        FLAGS="-c ssl=on -c ssl_ca_file=../ca -c ssl_cert_file=../cert -c ssl_key_file=../key $FLAGS"
    else
        printf 'host %s all all scram-sha-256\n' all replication > data/pg_hba.conf
    fi"#;
const POSTGRES: &str = r#"postgres -D data -h "$HOST" -p "$PORT" -k '' $FLAGS"#;
/// The flags of the shared server. No test crashes that server, so it need not sync to disk. The
/// server accepts many connections, because each process of each test may open 23.
const SHARED_FLAGS: &str = "-c fsync=off -c max_connections=2000";

/// The flags of a primary and its standby. A standby that was away finds its log kept, and comes back at once.
pub const REPLICATED: &str =
    "-c wal_keep_size=1GB -c wal_retrieve_retry_interval=100 -c max_connections=300";

/// An empty database.
pub struct Postgres {
    /// The database's URL.
    pub url: String,
    server: Server,
}

enum Server {
    Own(Host),
    Shared { server: &'static Postgres, database: String },
}

impl Postgres {
    /// Makes a database on the shared server, which the first caller starts.
    pub async fn shared() -> Self {
        static SERVER: OnceCell<Postgres> = OnceCell::const_new();
        let start = async || {
            let server = Self::start(Setup { flags: SHARED_FLAGS, ..Setup::default() }).await;
            server.host().remove_when_this_process_ends();
            server
        };
        let server = SERVER.get_or_init(start).await;
        let database = format!("test_{:x}", getrandom::u64().unwrap());
        let create = raw_sql(AssertSqlSafe(format!("CREATE DATABASE {database}")));
        create.execute(&mut server.connect().await).await.unwrap();
        Self { url: url(server.host(), &database), server: Server::Shared { server, database } }
    }

    /// Starts a server for the caller alone, and waits until it answers.
    pub async fn start(setup: Setup<'_>) -> Self {
        let host =
            Host::start("PROOFMILL_TEST_POSTGRES_IMAGE", POSTGRES_SETUP, POSTGRES, &setup).await;
        let mut url = url(&host, "postgres");
        if let Some(authority) = setup.tls {
            let [ca, cert, key] = authority.client_files();
            url += &format!("?sslmode=verify-full&sslrootcert={ca}&sslcert={cert}&sslkey={key}");
        }
        let postgres = Self { url, server: Server::Own(host) };
        postgres.answers().await;
        postgres
    }

    /// Starts a standby of this server, which must have the flags [`REPLICATED`].
    pub async fn start_standby(&self) -> Self {
        let copy = format!(
            "pg_basebackup -D data -R -c fast -N -d {}",
            self.host().url_from_a_host(&self.url).await
        );
        let setup = Setup { flags: REPLICATED, ..Setup::default() };
        let host = Host::start("PROOFMILL_TEST_POSTGRES_IMAGE", &copy, POSTGRES, &setup).await;
        let url = self.url.replace(&self.address(), &format!("127.0.0.1:{}", host.port));
        let standby = Self { url, server: Server::Own(host) };
        standby.answers().await;
        standby
    }

    /// Waits until this server's standby has everything that has been written.
    pub async fn until_copied(&self) {
        let written = "SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint";
        let copied = "SELECT coalesce(max(flush_lsn - '0/0'), 0)::bigint FROM pg_stat_replication";
        let written = self.count(written).await;
        eventually("the standby", async || (self.count(copied).await >= written).then_some(()))
            .await;
    }

    /// Stops this primary in good order, and starts it again as a standby of `standby`, which is not yet promoted.
    pub async fn step_down_for(&self, standby: &Self) {
        self.until_copied().await;
        self.host().hold_down("INT").await;
        let source = standby.host().url_from_a_host(&standby.url).await;
        let follow = format!(
            r#"touch data/standby.signal; echo "primary_conninfo = '{source}'" > data/postgresql.auto.conf"#
        );
        self.host().run(&follow).await;
        self.resume().await;
    }

    /// Makes this standby a primary.
    pub async fn promote(&self) {
        assert_eq!(self.count("SELECT pg_promote()::int::bigint").await, 1);
    }

    /// Makes every session refuse writes, as a managed server does when its disk is nearly full, or undoes that.
    pub async fn set_read_only(&self, is_read_only: bool) {
        let mut connection = self.connect().await;
        let set = format!("ALTER SYSTEM SET default_transaction_read_only = {is_read_only}");
        for sql in [set, "SELECT pg_reload_conf()".into()] {
            raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
        }
    }

    /// Returns the `HOST:PORT` in the database's URL.
    pub fn address(&self) -> String {
        self.url.split(['@', '/']).nth(3).unwrap().into()
    }

    /// Returns the server's host. Panics for the shared server, which no test may disturb.
    #[track_caller]
    pub fn host(&self) -> &Host {
        match &self.server {
            Server::Own(host) => host,
            Server::Shared { .. } => panic!("this test needs `Deployment::own_servers`"),
        }
    }

    /// Returns the output of `pg_dump` for this database.
    pub async fn dump(&self) -> String {
        match &self.server {
            Server::Own(host) => host.run("pg_dump").await,
            Server::Shared { server, database } => {
                server.host().run(&format!("pg_dump {database}")).await
            }
        }
    }

    async fn answers(&self) {
        let answers = async || {
            self.host().assert_alive();
            PgConnection::connect(&self.url).await.ok()
        };
        eventually("PostgreSQL", answers).await;
    }

    /// Stops the server without a checkpoint, so that it must recover from its log.
    pub async fn crash(&self) {
        self.host().hold_down("QUIT").await;
    }

    /// Starts the server again, and waits until it answers.
    pub async fn resume(&self) {
        self.host().release().await;
        self.answers().await;
    }

    /// Opens a new connection.
    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.url).await.unwrap()
    }

    /// Runs statements on a new connection, and returns the connection with any transaction still
    /// open.
    pub async fn execute(&self, sql: &'static str) -> PgConnection {
        let mut connection = self.connect().await;
        raw_sql(sql).execute(&mut connection).await.unwrap();
        connection
    }

    /// Runs a query that selects one `bigint`, and returns the value.
    pub async fn count(&self, sql: &'static str) -> i64 {
        sqlx::query_scalar(sql).fetch_one(&mut self.connect().await).await.unwrap()
    }
}

impl Drop for Postgres {
    /// Frees the database's files, which a container keeps in memory.
    fn drop(&mut self) {
        let Server::Shared { server, database } = &self.server else { return };
        let remove = async {
            let sql = raw_sql(AssertSqlSafe(format!("DROP DATABASE {database} WITH (FORCE)")));
            sql.execute(&mut PgConnection::connect(&server.url).await?).await
        };
        // `drop` cannot await, so another thread runs the statement.
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                runtime().map(|runtime| runtime.block_on(within("a database to go", remove))).ok()
            });
        });
    }
}

fn url(host: &Host, database: &str) -> String {
    format!("postgres://postgres:{}@127.0.0.1:{}/{database}", host.password, host.port)
}
