//! `serve` and `worker`.

use std::path::Path;

use proofmill_api::WebAccess;
use proofmill_catalog::{Catalog, System};
use proofmill_jobs::Migrate;
use proofmill_server::{
    ApiConfig, Config, Error, MonitorAddress, Server, StorageLocation, Traces, WorkerConfig,
};
use tracing::field::display;

use crate::args::{self, Auth, Device, Global, Process, Work};
use crate::failure::{Exit, Failure, Result};
use crate::{allocator, logging, signals, storage, tls};

const DEFAULT_FOLDER: &str = "proofmill-data";

pub(super) async fn serve(global: &Global, args: args::Serve) -> Result<Exit> {
    let is_exposed = !args.listen.ip().to_canonical().is_loopback();
    let tls = tls::of_server(global, &args.tls_client_ca)?;
    if is_exposed && tls.is_none() && !args.plaintext {
        let and_keys =
            if args.auth.is_none() { ". It also needs an API key, or --auth none" } else { "" };
        return Err(Failure::input(format!(
            "{} is beyond loopback, where witnesses and API keys must not travel in the clear; give \
             --tls-cert and --tls-key, or --plaintext if a proxy or a private network protects them{and_keys}",
            args.listen
        )));
    }
    logging::start(&args.process);
    let traces = Traces::start(args.process.otlp_endpoint.clone(), "proofmill-api")?;

    let (servers, settings, work) = (&args.servers, &args.settings, &args.settings.work);
    let (storage, store) = match (&servers.database.database_url, &servers.redis.redis_url) {
        (None, None) => {
            let folder = global.data_dir.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER));
            let storage = storage::in_folder(folder, servers.seal_key_file.as_deref())?;
            (storage, format!("SQLite in {}", folder.display()))
        }
        _ => (storage::in_servers(servers)?, "PostgreSQL".into()),
    };
    let worker = Some(work.worker(args.workers)).filter(|worker| worker.threads > 0);
    let (workers, has_tls) = (worker.as_ref().map_or(0, |worker| worker.threads), tls.is_some());
    let api = ApiConfig {
        listen: Some(args.listen),
        tls,
        web_access: WebAccess { origins: args.allow_origin, hosts: args.allow_host },
        auth: args.auth.unwrap_or(Auth::Auto).into(),
        must_have_api_keys: is_exposed && args.auth.is_none(),
        limits: args.callers.api_limits(settings),
        isolation: Some(args.callers.validation_limits(work)),
        // With PostgreSQL, a worker that has a GPU may still join.
        refuses_gpu_jobs_without_gpu: workers > 0
            && matches!(storage, StorageLocation::Folder { .. }),
        queue_timeout: Some(args.queue_timeout),
        oversize_timeout: args.oversize_timeout,
        retention: Some(args.retention),
    };
    let config = Config {
        migrate: if args.no_migrate { Migrate::Refuse } else { Migrate::Apply },
        catalog_limits: settings.catalog_limits(),
        api: Some(api),
        ..config_without_api(storage, worker, work, &args.process)?
    };
    let server = proofmill_server::start(config).await.map_err(|error| match error {
        Error::NoApiKeys => Failure::input(format!(
            "whoever reaches {} could read and change every job; make a key with `proofmill keys \
             create`, or give --auth keys, or --auth none to allow that",
            args.listen
        )),
        error => error.into(),
    })?;

    drain_on_signal(&server)?;
    let (address, metrics) = (server.address.map(display), server.monitor_address.map(display));
    let keys = server.needs_api_keys;
    tracing::info!(
        name = server.name,
        address,
        metrics,
        workers,
        store,
        keys,
        tls = has_tls,
        "serving"
    );
    wait_until_stopped(server, traces).await
}

pub(super) async fn worker(args: args::Worker) -> Result<Exit> {
    let worker = WorkerConfig { systems: systems_of(&args)?, ..args.work.worker(args.threads) };
    let threads = worker.threads;
    logging::start(&args.process);
    let traces = Traces::start(args.process.otlp_endpoint.clone(), "proofmill-worker")?;
    let storage = storage::in_servers(&args.servers)?;
    let config = config_without_api(storage, Some(worker), &args.work, &args.process)?;
    let server = proofmill_server::start(config).await?;

    drain_on_signal(&server)?;
    tracing::info!(
        name = server.name,
        metrics = server.monitor_address.map(display),
        threads,
        "working"
    );
    wait_until_stopped(server, traces).await
}

fn config_without_api(
    storage: StorageLocation,
    worker: Option<WorkerConfig>,
    work: &Work,
    process: &Process,
) -> Result<Config> {
    let monitor =
        process.metrics_listen.map_or(MonitorAddress::FirstFreePort, MonitorAddress::Exactly);
    let worker = worker.map(|worker| {
        let disk_cache = storage::disk_cache(&storage, process)?;
        Ok::<_, Failure>(WorkerConfig { disk_cache, key_wait: process.key_wait, ..worker })
    });
    Ok(Config {
        storage,
        bucket: work.bucket()?,
        migrate: Migrate::Refuse,
        lease: work.lease,
        poll: work.poll(),
        drain: process.drain,
        catalog_limits: work.catalog_limits(),
        api: None,
        worker: worker.transpose()?,
        monitor: Some(monitor),
        registry: allocator::metrics_registry(),
    })
}

fn drain_on_signal(server: &Server) -> Result<()> {
    let (signal, drain) = (signals::stop()?, server.drain_token());
    tokio::spawn(async move {
        signal.await;
        tracing::info!("draining");
        drain.cancel();
    });
    Ok(())
}

async fn wait_until_stopped(server: Server, traces: Traces) -> Result<Exit> {
    let stopped = server.wait().await;
    traces.flush().await;
    tracing::info!("stopped");
    stopped?;
    Ok(Exit::Done)
}

fn systems_of(args: &args::Worker) -> Result<Vec<System>> {
    let suits = |system: &System| system.has_gpu_path || args.work.device != Device::Gpu;
    let named = args.systems.iter().map(|name| match Catalog::standard().system(name.trim())? {
        system if suits(system) => Ok(system.name),
        system => Err(Failure::from(system.no_gpu_path(None)).about("--device gpu")),
    });
    let named = named.collect::<Result<Vec<_>>>()?;
    Ok(Catalog::standard()
        .systems()
        .iter()
        .filter(
            |system| if named.is_empty() { suits(system) } else { named.contains(&system.name) },
        )
        .cloned()
        .collect())
}
