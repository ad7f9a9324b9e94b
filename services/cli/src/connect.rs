//! Connects a command to its service: either `--server`, or a service embedded in this process.

use std::path::PathBuf;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use proofmill_api::Auth;
use proofmill_client::{Client, StatusCode};
use proofmill_jobs::Migrate;
use proofmill_server::{ApiConfig, Config, Server, StorageLocation, WorkerConfig};
use proofmill_workers::GpuJobs;
use tokio::time::Instant;

use crate::args::{Device, Global, Settings};
use crate::failure::{Failure, Result, without_credentials};
use crate::output::printable;
use crate::{progress, signals, storage, tls};

/// How long to retry a connection. A service that has just been started, as by `proofmill serve &`,
/// may not be listening yet.
const CONNECT_RETRY_TIME: Duration = Duration::from_secs(2);
/// How long a job that is too large for this process waits for another process on the same data
/// folder.
const OVERSIZE_TIMEOUT: Duration = Duration::from_secs(10);

/// What a command needs from its embedded service.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Needs {
    /// The service needs workers. The value says which jobs the workers send to a GPU.
    Workers(Option<GpuJobs>),
    /// The service starts no jobs, because the command would exit before a job ended.
    NoWorkers,
}

impl Needs {
    /// Returns the workers needed for `jobs` jobs that ask for the device `asked`. Opening a GPU
    /// takes longer than it could save on one proof, so a single job uses a GPU only if the device
    /// is set to `gpu`.
    pub(crate) fn to_prove(jobs: u32, asked: Device, settings: &Settings) -> Self {
        let device = if asked == Device::Auto { settings.work.device } else { asked };
        Self::Workers(device.gpu_jobs().filter(|_| jobs > 1 || device == Device::Gpu))
    }
}

impl Global {
    /// Whether jobs outlast this process.
    pub(crate) fn has_storage(&self) -> bool {
        self.server.is_some() || self.data_dir.is_some() || self.operator.is_some()
    }

    /// Prints a note if the server comes from `PROOFMILL_SERVER`. A variable that was set long ago
    /// should not send a secret to another machine unnoticed.
    pub(crate) fn note_inherited_server(&self) {
        if let Some(url) = self.server.as_ref().filter(|_| self.server_is_inherited) {
            let url = printable(&without_credentials(url));
            progress::note(&format!("sending the witness to {url}, which PROOFMILL_SERVER names"));
        }
    }

    pub(crate) fn require_storage(&self, what: &str) -> Result<()> {
        if !self.has_storage() {
            return Err(Failure::input(format!(
                "{what} needs --server or --data-dir: without either, nothing is kept"
            )));
        }
        Ok(())
    }

    /// Fails if the data folder does not exist. A command that only reads would otherwise create
    /// the folder and find it empty.
    pub(crate) fn require_folder(&self) -> Result<()> {
        match self.data_dir.as_ref().filter(|folder| !folder.exists()) {
            Some(folder) => {
                Err(Failure::input(format!("there is no data folder {}", folder.display())))
            }
            None => Ok(()),
        }
    }

    async fn connect(&self, url: &str) -> Result<Client> {
        let tls = tls::of_client(self)?;
        let connect = async || match tls.clone() {
            Some(tls) => Client::connect_with_tls(url, tls).await,
            None => Client::connect(url).await,
        };
        let pauses = ConstantBuilder::new()
            .with_delay(CONNECT_RETRY_TIME / 50)
            .with_jitter()
            .without_max_times();
        let deadline = Instant::now() + CONNECT_RETRY_TIME;
        let connecting = connect
            .retry(pauses)
            .when(|error| error.status == StatusCode::Unavailable && Instant::now() < deadline);
        Ok(connecting.await?)
    }

    /// Runs `command` until it ends or is interrupted.
    pub(crate) async fn with_client<T>(
        &self,
        settings: &Settings,
        needs: Needs,
        command: impl AsyncFnOnce(Client) -> Result<T>,
    ) -> Result<T> {
        let (stop, mut embedded) = (signals::stop()?, None);
        let run = async {
            let client = match &self.server {
                Some(url) => self.connect(url).await?,
                None => Client::from_channel(
                    embedded.insert(self.start_embedded(settings, needs).await?).channel(),
                ),
            };
            match &self.api_key {
                Some(key) => command(client.with_api_key(key)?).await,
                None => command(client).await,
            }
        };
        let outcome = tokio::select! {
            outcome = run => outcome,
            () = stop => Err(Failure::interrupted()),
        };
        if let Some(server) = embedded {
            server.stop().await?;
        }
        outcome
    }

    /// Starts the whole service within this process, without opening a port.
    async fn start_embedded(&self, settings: &Settings, needs: Needs) -> Result<Server> {
        let database_url =
            self.operator.as_ref().and_then(|operator| operator.database_url.clone());
        let (storage, oversize_timeout) = match (database_url, &self.data_dir) {
            (Some(database_url), _) => {
                (StorageLocation::DatabaseOnly { database_url }, Duration::ZERO)
            }
            (None, Some(folder)) => {
                let key_file = std::env::var_os("PROOFMILL_SEAL_KEY_FILE")
                    .filter(|path| !path.is_empty())
                    .map(PathBuf::from);
                (storage::in_folder(folder, key_file.as_deref())?, OVERSIZE_TIMEOUT)
            }
            (None, None) => (StorageLocation::Temporary, Duration::ZERO),
        };
        // No queue timeout or retention is set, because a `serve` on the same folder has its own.
        let api = ApiConfig {
            auth: match (&self.operator, &self.api_key) {
                (Some(operator), _) => Auth::Operator(operator.tenant.clone()),
                (None, Some(_)) => Auth::Keys,
                (None, None) => Auth::None,
            },
            limits: settings.api_limits(),
            oversize_timeout,
            ..ApiConfig::default()
        };
        let work = &settings.work;
        let config = Config {
            // Nothing would sweep up after a temporary database.
            bucket: if self.has_storage() { work.bucket()? } else { None },
            storage,
            lease: work.lease,
            migrate: if self.operator.is_some() { Migrate::Refuse } else { Migrate::Apply },
            // An operator's command has no Redis, so only polling tells it of changes.
            poll: if self.operator.is_some() { Config::default().poll } else { work.poll() },
            catalog_limits: settings.catalog_limits(),
            api: Some(api),
            worker: match needs {
                Needs::Workers(gpu_jobs) => Some(WorkerConfig { gpu_jobs, ..work.worker(None) }),
                Needs::NoWorkers => None,
            },
            ..Config::default()
        };
        Ok(proofmill_server::start(config).await?)
    }
}
