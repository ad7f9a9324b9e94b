//! `serve`, `worker` and `migrate`.

use std::path::Path;
use std::time::Duration;

use proofmill_catalog::{SYSTEMS, System};
use proofmill_jobs::{Migrate, Store, Upkeep};
use serde_json::json;
use tonic::transport::server::TcpIncoming;

use crate::args::{self, Auth, Database, Device, Global};
use crate::failure::{Exit, Failure, Result};
use crate::output::Output;
use crate::service::monitor::{Role, listen};
use crate::service::traces::Traces;
use crate::service::{Place, Service, cores, examiner, gpu, logging, public_values, tls};

const DEFAULT_FOLDER: &str = "proofmill-data";

pub(super) async fn serve(global: &Global, args: args::Serve) -> Result<Exit> {
    let is_exposed = !args.listen.ip().to_canonical().is_loopback();
    let servers = &args.servers;
    let (place, store) = match (&servers.database.database_url, &servers.redis_url) {
        (None, None) => {
            let folder = global.data_dir.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER));
            (
                Place::Folder(folder, servers.seal_key_file.as_deref()),
                format!("SQLite in {}", folder.display()),
            )
        }
        _ => (Place::Servers(servers), "PostgreSQL".into()),
    };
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
    let traces = Traces::start(&args.process, "proofmill-api")?;
    let (settings, work) = (&args.settings, &args.settings.work);
    let (listener, address) = listen(args.listen, "--listen").await?;
    let migrate = if args.no_migrate { Migrate::Refuse } else { Migrate::Apply };
    let workers = args.workers.map_or_else(cores, usize::from);
    let gpu = gpu::find(work.device.gpu_jobs().filter(|_| workers > 0))?;
    // With PostgreSQL, a worker that has a GPU may be on its way.
    let is_alone = workers > 0 && matches!(place, Place::Folder(..));
    let no_gpu = gpu.as_ref().err().filter(|_| is_alone).cloned();
    let service = Service::open(place, migrate, work, settings.catalog_limits()).await?;
    let (auth, has_keys) = (args.auth.unwrap_or(Auth::Auto), service.has_api_keys().await?);
    if is_exposed && args.auth.is_none() && !has_keys {
        return Err(Failure::input(format!(
            "whoever reaches {} could read and change every job; make a key with `proofmill keys \
             create`, or give --auth keys, or --auth none to allow that",
            args.listen
        )));
    }
    let needs_keys = auth == Auth::Keys || (auth == Auth::Auto && has_keys);

    if workers > 0 {
        gpu::log(&gpu);
    }
    let worker = service.worker(workers, gpu, SYSTEMS.iter().collect(), work, args.process.drain);
    let upkeep = Upkeep {
        queue_timeout: args.queue_timeout,
        oversize_timeout: args.oversize_timeout,
        retention: Some(args.retention),
        grace: work.lease / 2,
    };
    let is_encrypted = tls.is_some();
    let config = proofmill_api::Config {
        limits: args.callers.api_limits(settings),
        auth: auth.into(),
        tls,
        examiner: examiner::in_a_child(args.callers.examine(work)),
        public_values_runner: public_values::in_a_child(work.catalog_limits().sandbox),
        no_gpu,
    };
    let api = service.api(
        TcpIncoming::from(listener).with_nodelay(Some(true)),
        config,
        upkeep,
        worker,
        args.process.drain,
    );
    let metrics = service.monitor(args.process.metrics_listen, Role::Api).await?;
    service.drain_on_signal()?;
    tracing::info!(%address, %metrics, workers, store, keys = needs_keys, tls = is_encrypted, "serving");
    let served = api.await;
    tokio::join!(service.close(), traces.flush());
    tracing::info!("stopped");
    served.map(|()| Exit::Done)
}

pub(super) async fn worker(args: args::Worker) -> Result<Exit> {
    let systems = systems_of(&args)?;
    let gpu = gpu::find(args.work.device.gpu_jobs())?;
    logging::start(&args.process);
    let traces = Traces::start(&args.process, "proofmill-worker")?;
    let place = Place::Servers(&args.servers);
    let limits = args.work.catalog_limits();
    let service = Service::open(place, Migrate::Refuse, &args.work, limits).await?;

    let threads = args.threads.map_or_else(cores, usize::from);
    gpu::log(&gpu);
    let worker = service.worker(threads, gpu, systems, &args.work, args.process.drain);
    let metrics = service.monitor(args.process.metrics_listen, Role::Worker).await?;
    service.drain_on_signal()?;
    tracing::info!(%metrics, threads, "working");
    tokio::spawn(worker).await?;
    tokio::join!(service.close(), traces.flush());
    tracing::info!("stopped");
    Ok(Exit::Done)
}

fn systems_of(args: &args::Worker) -> Result<Vec<&'static System>> {
    let suits = |system: &System| system.has_gpu_path || args.work.device != Device::Gpu;
    let named = args.systems.iter().map(|name| match System::named(name.trim())? {
        system if suits(system) => Ok(system.name),
        system => Err(Failure::from(system.no_gpu_path(None)).about("--device gpu")),
    });
    let named = named.collect::<Result<Vec<_>>>()?;
    Ok(SYSTEMS
        .iter()
        .filter(
            |system| if named.is_empty() { suits(system) } else { named.contains(&system.name) },
        )
        .collect())
}

pub(super) async fn migrate(database: Database, output: Output) -> Result<Exit> {
    let url =
        database.database_url.ok_or_else(|| Failure::input("migrate needs --database-url"))?;
    Store::postgres(&url, Migrate::Apply, Duration::MAX).await?;
    output.print(&json!({ "migrated": true }), &["The database is up to date.".into()])?;
    Ok(Exit::Done)
}
