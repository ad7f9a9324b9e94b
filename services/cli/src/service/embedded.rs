//! The client that a command uses: of `--server`, or of a service within this process.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures_util::stream;
use hyper_util::rt::TokioIo;
use proofmill_api::Auth;
use proofmill_catalog::SYSTEMS;
use proofmill_client::{Client, StatusCode};
use proofmill_jobs::{Migrate, Upkeep};
use proofmill_workers::GpuJobs;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tonic::transport::Endpoint;

use super::{Place, Service, cores, examiner, gpu, public_values, signals, tls};
use crate::args::{CENTURY, Device, Global, Settings};
use crate::failure::{Failure, Result, without_credentials};
use crate::output::printable;
use crate::progress;

const STARTING_TIME: Duration = Duration::from_secs(2);

const OVERSIZE_TIMEOUT: Duration = Duration::from_secs(10);
const PIPE_BYTES: usize = 1 << 20;

/// What a command needs of a service of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Needs {
    /// With the jobs that they send to a GPU.
    Workers(Option<GpuJobs>),
    /// It starts no job, as it would not stay for one.
    NoWorkers,
}

impl Needs {
    /// Workers for jobs that ask for this device. Opening a GPU takes longer than it could save on
    /// one proof, so then it is not tried for its speed.
    pub(crate) fn to_prove(jobs: u32, asked: Device, settings: &Settings) -> Self {
        let device = if asked == Device::Auto { settings.work.device } else { asked };
        Self::Workers(device.gpu_jobs().filter(|_| jobs > 1 || device == Device::Gpu))
    }
}

impl Global {
    /// Whether jobs outlast this process.
    pub(crate) fn keeps(&self) -> bool {
        self.server.is_some() || self.data_dir.is_some()
    }

    /// A variable that was set long ago should not send a secret away unnoticed.
    pub(crate) fn say_where_the_witness_goes(&self) {
        if let Some(url) = self.server.as_ref().filter(|_| self.server_is_inherited) {
            let url = printable(&without_credentials(url));
            progress::note(&format!("sending the witness to {url}, which PROOFMILL_SERVER names"));
        }
    }

    pub(crate) fn require_keeping(&self, what: &str) -> Result<()> {
        if !self.keeps() {
            return Err(Failure::input(format!(
                "{what} needs --server or --data-dir: without either, nothing is kept"
            )));
        }
        Ok(())
    }

    /// Refuses a data folder that is not there, for a command that would only find it empty.
    pub(crate) fn require_folder(&self) -> Result<()> {
        match self.data_dir.as_ref().filter(|folder| !folder.exists()) {
            Some(folder) => {
                Err(Failure::input(format!("there is no data folder {}", folder.display())))
            }
            None => Ok(()),
        }
    }

    /// A service that was started a moment ago, as by `proofmill serve &`, has a while to listen.
    async fn connect(&self, url: &str) -> Result<Client> {
        let give_up = Instant::now() + STARTING_TIME;
        loop {
            let connected = match tls::of_client(self)? {
                Some(tls) => Client::connect_with_tls(url, tls).await,
                None => Client::connect(url).await,
            };
            match connected {
                Err(error)
                    if error.status == StatusCode::Unavailable && Instant::now() < give_up =>
                {
                    tokio::time::sleep(STARTING_TIME / 40).await;
                }
                connected => return Ok(connected?),
            }
        }
    }

    /// Runs `command` until it ends or is interrupted.
    pub(crate) async fn with_client<T>(
        &self,
        settings: &Settings,
        needs: Needs,
        command: impl AsyncFnOnce(Client) -> Result<T>,
    ) -> Result<T> {
        let (stop, mut own) = (signals::stop()?, None);
        let run = async {
            let client = match &self.server {
                Some(url) => self.connect(url).await?,
                None => {
                    let key_file = std::env::var_os("PROOFMILL_SEAL_KEY_FILE")
                        .filter(|path| !path.is_empty())
                        .map(PathBuf::from);
                    let place = self.data_dir.as_deref().map_or(Place::Nowhere, |folder| {
                        Place::Folder(folder, key_file.as_deref())
                    });
                    own.insert(
                        Embedded::start(place, settings, needs, self.api_key.is_some()).await?,
                    )
                    .client
                    .clone()
                }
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
        if let Some(own) = own {
            own.stop().await?;
        }
        outcome
    }
}

/// The whole service, reached over pipes in memory: it opens no port.
struct Embedded {
    client: Client,
    service: Service,
    running: JoinHandle<Result<()>>,
}

impl Embedded {
    async fn start(
        place: Place<'_>,
        settings: &Settings,
        needs: Needs,
        needs_keys: bool,
    ) -> Result<Self> {
        let work = &settings.work;
        let (threads, gpu) = match needs {
            Needs::Workers(jobs) => (cores(), gpu::find(jobs)?),
            Needs::NoWorkers => (0, gpu::find(None)?),
        };
        // Only with a folder can another process come for a job.
        let oversize_timeout =
            if matches!(place, Place::Nowhere) { Duration::ZERO } else { OVERSIZE_TIMEOUT };
        let service = Service::open(place, Migrate::Apply, work, settings.catalog_limits()).await?;
        let (dial, mut calls) = mpsc::unbounded_channel();
        let connections = stream::poll_fn(move |cx| calls.poll_recv(cx));
        let connector = tower::service_fn(move |_| {
            let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
            let sent = dial
                .send(Ok(theirs))
                .map_err(|_| io::Error::other("the embedded service has stopped"));
            std::future::ready(sent.map(|()| TokioIo::new(ours)))
        });
        let channel =
            Endpoint::from_static("http://embedded").connect_with_connector_lazy(connector);

        // How long jobs wait and are kept is for `serve` to say: it may be using this folder.
        let upkeep = Upkeep {
            queue_timeout: CENTURY,
            oversize_timeout,
            retention: None,
            grace: work.lease / 2,
        };
        let worker = service.worker(threads, gpu, SYSTEMS.iter().collect(), work, Duration::ZERO);
        let examiner = examiner::in_this_process(settings.catalog_limits());
        let config = proofmill_api::Config {
            limits: settings.api_limits(),
            auth: if needs_keys { Auth::Keys } else { Auth::None },
            tls: None,
            examiner,
            public_values_runner: public_values::in_this_process(settings.catalog_limits()),
            no_gpu: None,
        };
        let running =
            tokio::spawn(service.api(connections, config, upkeep, worker, Duration::ZERO));
        Ok(Self { client: Client::from_channel(channel), service, running })
    }

    async fn stop(self) -> Result<()> {
        drop(self.client);
        self.service.shutdown.draining.cancel();
        self.service.shutdown.closing.cancel();
        let stopped = self.running.await?;
        self.service.close().await;
        stopped
    }
}
