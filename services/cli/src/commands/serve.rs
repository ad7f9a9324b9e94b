//! `serve`, `worker` and `migrate`.

use std::path::Path;
use std::time::Duration;

use proofmill_catalog::{SYSTEMS, System};
use proofmill_jobs::{Migrate, Store, Upkeep};
use serde_json::json;
use tonic::transport::server::TcpIncoming;

use crate::args::{self, Global};
use crate::failure::{Exit, Failure, Result};
use crate::output::Output;
use crate::service::monitor::{Role, listen};
use crate::service::{Place, Service, cores, logging};

const DEFAULT_FOLDER: &str = "proofmill-data";

pub(super) async fn serve(global: &Global, args: args::Serve) -> Result<Exit> {
    if !args.listen.ip().is_loopback() && args.auth.is_none() {
        return Err(Failure::input(format!(
            "whoever reaches {} could read and change every job; give --auth none to allow that",
            args.listen
        )));
    }
    let (place, store) = match (&args.database_url, &args.redis_url) {
        (Some(database_url), Some(redis_url)) => {
            (Place::Servers { database_url, redis_url }, "PostgreSQL".into())
        }
        (None, None) => {
            let folder = global.data_dir.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER));
            (Place::Folder(folder), format!("SQLite in {}", folder.display()))
        }
        _ => return Err(Failure::input("give both --database-url and --redis-url, or neither")),
    };
    logging::start(&args.process);
    let (settings, work) = (&args.settings, &args.settings.work);
    let (listener, address) = listen(args.listen, "--listen").await?;
    let migrate = if args.no_migrate { Migrate::Refuse } else { Migrate::Apply };
    let service = Service::open(place, migrate, work.lease, settings.catalog_limits()).await?;

    let workers = args.workers.map_or_else(cores, usize::from);
    let worker = service.worker(workers, SYSTEMS.iter().collect(), work, args.process.drain);
    let upkeep = Upkeep {
        queue_timeout: args.queue_timeout,
        oversize_timeout: args.oversize_timeout,
        retention: Some(args.retention),
        poll: work.poll(),
    };
    let api = service.api(
        TcpIncoming::from(listener).with_nodelay(Some(true)),
        settings,
        upkeep,
        worker,
        args.process.drain,
    );
    let metrics = service.monitor(args.process.metrics_listen, Role::Api).await?;
    service.drain_on_signal()?;
    tracing::info!(%address, %metrics, workers, store, "serving");
    let served = api.await;
    service.close().await;
    tracing::info!("stopped");
    served.map(|()| Exit::Done)
}

pub(super) async fn worker(args: args::Worker) -> Result<Exit> {
    let named = args
        .systems
        .iter()
        .map(|name| Ok(System::named(name.trim())?.name))
        .collect::<Result<Vec<_>>>()?;
    let systems = SYSTEMS.iter().filter(|system| named.is_empty() || named.contains(&system.name));
    logging::start(&args.process);
    let place = Place::Servers { database_url: &args.database_url, redis_url: &args.redis_url };
    let limits = args.work.catalog_limits();
    let service = Service::open(place, Migrate::Refuse, args.work.lease, limits).await?;

    let threads = args.threads.map_or_else(cores, usize::from);
    let worker = service.worker(threads, systems.collect(), &args.work, args.process.drain);
    let metrics = service.monitor(args.process.metrics_listen, Role::Worker).await?;
    service.drain_on_signal()?;
    tracing::info!(%metrics, threads, "working");
    tokio::spawn(worker).await?;
    service.close().await;
    tracing::info!("stopped");
    Ok(Exit::Done)
}

pub(super) async fn migrate(args: args::Migrate, output: Output) -> Result<Exit> {
    Store::postgres(&args.database_url, Migrate::Apply, Duration::MAX).await?;
    output.print(&json!({ "migrated": true }), &["The database is up to date.".into()])?;
    Ok(Exit::Done)
}
