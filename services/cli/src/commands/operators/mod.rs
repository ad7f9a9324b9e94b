//! The commands that an operator runs directly on the database. No API key can do what they do.

pub(super) mod keys;
mod problems;
pub(super) mod seal_keys;
pub(super) mod status;
pub(super) mod tenants;
mod usage;
pub(super) mod workers;

use std::time::Duration;

use prometheus::Registry;
use proofmill_jobs::{Database, Keyring, Migrate, Queue, Storage};
use serde_json::json;

use crate::args::{DatabaseFlags, Global};
use crate::failure::{Exit, Failure, Result};
use crate::output::Output;

/// A command that stalls in a transaction holds its locks for half of this time.
const LEASE: Duration = Duration::from_secs(30);

/// Opens the service's storage, with no Redis and no seal key. Only `Migrate::IfEmpty` makes a data folder.
pub(super) async fn open(
    global: &Global,
    flags: &DatabaseFlags,
    migrate: Migrate,
) -> Result<Storage> {
    let database = match (&flags.database_url, &global.data_dir) {
        (Some(url), _) => Database::postgres(url, migrate, LEASE).await?,
        (None, Some(folder)) => {
            if migrate != Migrate::IfEmpty {
                global.require_folder()?;
                if !Database::is_in(folder) {
                    return Err(Failure::input(format!(
                        "{} is not a data folder: it has no database",
                        folder.display()
                    )));
                }
            }
            Database::sqlite(folder, migrate).await?
        }
        (None, None) => {
            return Err(Failure::input(
                "give the --database-url or the --data-dir of the service; for `serve` that is proofmill-data unless it was given another",
            ));
        }
    };
    Ok(Storage::new(
        "operator",
        database,
        None,
        Queue::memory(),
        Keyring::empty(),
        &[],
        &Registry::new(),
    ))
}

pub(super) async fn migrate(
    global: &Global,
    flags: &DatabaseFlags,
    output: Output,
) -> Result<Exit> {
    open(global, flags, Migrate::Apply).await?.close().await;
    output.print(&json!({ "migrated": true }), &["The database is up to date.".into()])?;
    Ok(Exit::Done)
}
