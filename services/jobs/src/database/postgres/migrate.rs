//! Applies the migrations, and records them in the table that sqlx keeps for SQLite too.
//!
//! All of it is one transaction, so an upgrade is whole or not at all, and works through a pooler.

use std::collections::HashMap;

use tokio_postgres::types::Type;

use super::link::Link;
use super::target::Target;
use crate::database::Migrate;
use crate::{Error, Result};

/// Processes that start together take turns. The number spells "proofmil".
const LOCK: &str = "SELECT pg_advisory_xact_lock(x'70726f6f666d696c'::bigint)";
const HAS_TABLE: &str = "SELECT to_regclass('_sqlx_migrations') IS NOT NULL";
const CREATE_TABLE: &str = "
    CREATE TABLE IF NOT EXISTS _sqlx_migrations (
        version bigint PRIMARY KEY, description text NOT NULL, installed_on timestamptz NOT NULL DEFAULT now(),
        success boolean NOT NULL, checksum bytea NOT NULL, execution_time bigint NOT NULL)";
const APPLIED: &str = "SELECT version, checksum FROM _sqlx_migrations WHERE success";
const RECORD: &str = "INSERT INTO _sqlx_migrations VALUES ($1, $2, now(), true, $3, 0)";

pub(super) async fn run(target: &Target, migrate: Migrate) -> Result<()> {
    let Link { client, .. } = &Link::open(target, None).await?;
    let migrator = proofmill_migrations::postgres();
    client.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
    if migrate != Migrate::Refuse {
        client.batch_execute(LOCK).await?;
    }
    let mut applied = HashMap::<i64, Vec<u8>>::new();
    if client.query_typed_one(HAS_TABLE, &[]).await?.try_get(0)? {
        for row in client.query_typed(APPLIED, &[]).await? {
            applied.insert(row.try_get(0)?, row.try_get(1)?);
        }
    }
    if migrate.decide(&migrator, applied.keys().max().copied().unwrap_or(0))? {
        for migration in migrator.iter() {
            let (version, checksum) = (migration.version, &migration.checksum[..]);
            let failed = |why: &dyn std::fmt::Display| {
                Error::Startup(format!("cannot migrate the database to version {version}: {why}"))
            };
            let apply = async {
                client.batch_execute(CREATE_TABLE).await?;
                client.batch_execute(migration.sql.as_str()).await?;
                let description = &migration.description[..];
                let row = [
                    (&version as _, Type::INT8),
                    (&description as _, Type::TEXT),
                    (&checksum as _, Type::BYTEA),
                ];
                client.execute_typed(RECORD, &row).await
            };
            match applied.get(&version) {
                None => _ = apply.await.map_err(|why| failed(&Error::from(why)))?,
                Some(recorded) if recorded == checksum => {}
                Some(_) => {
                    return Err(failed(&"a different migration was applied under that number"));
                }
            }
        }
    }
    Ok(client.batch_execute("COMMIT").await?)
}
