//! The flags that say where jobs are stored, and the secrets that give access to that storage.

use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args};

use super::{Cli, Command, Global, Jobs, Operator, SealKeys, Status};
use crate::failure::{Failure, Result};
use crate::{files, progress};

const HEADING: &str = "Servers";
const OF_CLIENTS: [&str; 5] = ["server", "api_key", "tls_ca", "tls_cert", "tls_key"];

#[derive(Args)]
pub(crate) struct DatabaseFlags {
    /// The URL of PostgreSQL. For TLS, end the URL with ?sslmode=verify-full&sslrootcert=FILE
    #[arg(long, global = true, value_name = "URL", env = "PROOFMILL_DATABASE_URL", hide_env_values = true, help_heading = HEADING)]
    pub(crate) database_url: Option<String>,
    /// A file that holds the PostgreSQL URL
    #[arg(long, global = true, value_name = "FILE", env = "PROOFMILL_DATABASE_URL_FILE", help_heading = HEADING)]
    database_url_file: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Servers {
    #[command(flatten)]
    pub(crate) database: DatabaseFlags,
    #[command(flatten)]
    pub(crate) redis: RedisFlags,
    /// A file that holds the seal keys, instead of PROOFMILL_SEAL_KEY. With PostgreSQL, either the
    /// file or the variable is required
    #[arg(long, value_name = "FILE", env = "PROOFMILL_SEAL_KEY_FILE", hide_env_values = true, help_heading = HEADING)]
    pub(crate) seal_key_file: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct RedisFlags {
    /// The URL of Redis, which is used together with --database-url. For TLS, start the URL with
    /// rediss://. For Sentinel, write redis+sentinel://HOST,HOST/MASTER
    #[arg(long, value_name = "URL", env = "PROOFMILL_REDIS_URL", hide_env_values = true, help_heading = HEADING)]
    pub(crate) redis_url: Option<String>,
    /// A file that holds the Redis URL
    #[arg(long, value_name = "FILE", env = "PROOFMILL_REDIS_URL_FILE", help_heading = HEADING)]
    redis_url_file: Option<PathBuf>,
    /// The certificate authority that signed Redis's certificate, in PEM [default: the system's]
    #[arg(long, value_name = "FILE", env = "PROOFMILL_REDIS_TLS_CA", help_heading = HEADING)]
    pub(crate) redis_tls_ca: Option<PathBuf>,
    /// A client certificate to present to Redis, in PEM
    #[arg(long, value_name = "FILE", env = "PROOFMILL_REDIS_TLS_CERT", help_heading = HEADING)]
    pub(crate) redis_tls_cert: Option<PathBuf>,
    /// The private key of --redis-tls-cert, in PEM
    #[arg(long, value_name = "FILE", env = "PROOFMILL_REDIS_TLS_KEY", hide_env_values = true, help_heading = HEADING)]
    pub(crate) redis_tls_key: Option<PathBuf>,
}

/// The parsed arguments, with the source of each. A flag on the command line overrides an
/// environment variable.
struct ArgSources<'a>(&'a ArgMatches);

impl ArgSources<'_> {
    fn is_typed(&self, id: &str) -> bool {
        [id, &format!("{id}_file")].iter().any(|id| self.is_typed_itself(id))
    }

    fn is_typed_itself(&self, id: &str) -> bool {
        self.0.try_contains_id(id).is_ok()
            && self.0.value_source(id) == Some(ValueSource::CommandLine)
    }

    /// Returns whether `first` wins over `second`, when two mutually exclusive settings are both
    /// set.
    fn prefers(&self, [first, second]: [&str; 2], typed: [bool; 2]) -> Result<bool> {
        let [first, second] = [first, second].map(|id| id.replace('_', "-"));
        let source = match typed {
            [true, false] | [false, true] => return Ok(typed[0]),
            [true, true] => "",
            [false, false] => ": each has its PROOFMILL_ variable set",
        };
        Err(Failure::input(format!("give --{first} or --{second}, not both{source}")))
    }

    /// Resolves a secret into `value`, reading the secret from `file` if it was given that way.
    fn secret(&self, id: &str, value: &mut Option<String>, file: Option<&Path>) -> Result<()> {
        value.take_if(|text| text.is_empty() && !self.is_typed_itself(id));
        let ids = [id, &format!("{id}_file")];
        if let Some(file) = file
            && (value.is_none() || !self.prefers(ids, ids.map(|id| self.is_typed_itself(id)))?)
        {
            *value = Some(files::read_secret_line(&ids[1].replace('_', "-"), file)?.to_string());
        }
        Ok(())
    }

    fn choose_url_or_folder(
        &self,
        id: &str,
        url: &mut Option<String>,
        folder: &mut Option<PathBuf>,
    ) -> Result<()> {
        let ids = [id, "data_dir"];
        if url.is_some() && folder.is_some() {
            match self.prefers(ids, ids.map(|id| self.is_typed(id)))? {
                true => *folder = None,
                false => *url = None,
            }
        }
        Ok(())
    }

    fn database(
        &self,
        DatabaseFlags { database_url, database_url_file }: &mut DatabaseFlags,
    ) -> Result<()> {
        self.secret("database_url", database_url, database_url_file.as_deref())
    }

    fn servers(&self, servers: &mut Servers) -> Result<()> {
        self.database(&mut servers.database)?;
        self.redis(&mut servers.redis)
    }

    fn redis(&self, redis: &mut RedisFlags) -> Result<()> {
        self.secret("redis_url", &mut redis.redis_url, redis.redis_url_file.as_deref())
    }

    /// Leaves at most one of the database's URL and the data folder set.
    fn operators_database(
        &self,
        command: &str,
        database: &mut DatabaseFlags,
        global: &mut Global,
    ) -> Result<()> {
        self.refuse(command, &OF_CLIENTS, "it takes --database-url or --data-dir")?;
        let had_url = database.database_url.is_some();
        self.choose_url_or_folder(
            "database_url",
            &mut database.database_url,
            &mut global.data_dir,
        )?;
        if had_url && database.database_url.is_none() {
            progress::note("this works on --data-dir, not on the environment's PostgreSQL");
        }
        Ok(())
    }

    /// A database in the environment counts only if nothing says that the user is one of the tenants.
    fn asks_as_operator(&self, jobs: &Jobs, global: &Global) -> bool {
        let is_set = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
        let has_database =
            is_set(&jobs.database.database_url) || jobs.database.database_url_file.is_some();
        let has_a_key = is_set(&global.api_key) || global.api_key_file.is_some();
        let is_a_tenant = is_set(&global.server) || global.data_dir.is_some() || has_a_key;
        self.is_typed("database_url")
            || jobs.tenant.is_some()
            || jobs.all_tenants
            || (has_database && !is_a_tenant)
    }

    fn refuse(&self, command: &str, ids: &[&str], instead: &str) -> Result<()> {
        match ids.iter().find(|id| self.is_typed(id)) {
            Some(id) => Err(Failure::input(format!(
                "{command} does not take --{}; {instead}",
                id.replace('_', "-")
            ))),
            None => Ok(()),
        }
    }
}

impl Cli {
    /// Resolves conflicting settings to one place where jobs are stored, and reads the secrets for
    /// that place.
    pub(super) fn resolve_settings(&mut self, name: &str, matches: &ArgMatches) -> Result<()> {
        let (given, global) = (ArgSources(matches), &mut self.global);
        match &mut self.command {
            Command::Serve(serve) => {
                given.refuse(name, &["server"], "it takes --listen")?;
                given.refuse(name, &["api_key"], "it takes --auth keys")?;
                given.refuse(name, &["tls_ca"], "for mutual TLS it takes --tls-client-ca")?;
                let servers = &mut serve.servers;
                given.servers(servers)?;
                given.choose_url_or_folder(
                    "database_url",
                    &mut servers.database.database_url,
                    &mut global.data_dir,
                )?;
                servers
                    .redis
                    .redis_url
                    .take_if(|_| global.data_dir.is_some() && !given.is_typed("redis_url"));
                Ok(())
            }
            Command::Worker(worker) => {
                given.refuse(
                    name,
                    &[&OF_CLIENTS[..], &["data_dir"]].concat(),
                    "it takes --database-url",
                )?;
                given.servers(&mut worker.servers)
            }
            Command::Migrate(database) => {
                given.refuse(name, &OF_CLIENTS, "it takes --database-url or --data-dir")?;
                given.database(database)?;
                global
                    .data_dir
                    .take_if(|_| database.database_url.is_some() && !given.is_typed("data_dir"));
                given.operators_database(name, database, global)
            }
            Command::Keys { database, .. }
            | Command::Tenants { database, .. }
            | Command::Workers { database, .. }
            | Command::SealKeys(SealKeys { database, .. }) => {
                given.database(database)?;
                given.operators_database(name, database, global)
            }
            Command::Status(Status { database, redis, .. }) => {
                given.database(database)?;
                given.redis(redis)?;
                given.operators_database(name, database, global)
            }
            Command::Jobs(jobs) if given.asks_as_operator(jobs, global) => {
                let has_a_server = global.server.as_ref().is_some_and(|url| !url.is_empty());
                if has_a_server && !given.is_typed("database_url") && !given.is_typed("data_dir") {
                    return Err(Failure::input(
                        "--tenant and --all-tenants work on a database, and not on a server; type --database-url or --data-dir",
                    ));
                }
                given.database(&mut jobs.database)?;
                given.operators_database("jobs on a database", &mut jobs.database, global)?;
                let (database_url, tenant) =
                    (jobs.database.database_url.clone(), jobs.tenant.clone());
                (global.server, global.api_key) = (None, None);
                global.operator = Some(Operator { database_url, tenant });
                Ok(())
            }
            _ => {
                given.secret("server", &mut global.server, None)?;
                given.choose_url_or_folder("server", &mut global.server, &mut global.data_dir)?;
                global.server_is_inherited = !given.is_typed("server");
                // An API key from the environment applies to a server, or to a data folder that
                // also comes from the environment.
                let is_for_the_folder = given.is_typed("api_key") || !given.is_typed("data_dir");
                if global.server.is_none() && !(global.data_dir.is_some() && is_for_the_folder) {
                    global.api_key = None;
                    return Ok(());
                }
                given.secret("api_key", &mut global.api_key, global.api_key_file.as_deref())
            }
        }
    }
}
