//! The `keys` and `tenants` commands. Both work directly on the database, so no API key can manage
//! keys or tenants.

use std::time::{Duration, SystemTime};

use proofmill_core::text::quoted;
use proofmill_jobs::{
    ApiKey, DEFAULT_TENANT, Database, Migrate, TenantDirectory, TenantLimits, Usage,
};
use serde_json::{Value, json};

use crate::args::{DatabaseFlags, Global, KeysCommand, Limit, TenantsCommand};
use crate::failure::{Exit, Failure, Result};
use crate::output::{Output, merged, row};

/// A command that stalls in a transaction holds its locks for half of this time.
const LEASE: Duration = Duration::from_secs(30);

async fn open(global: &Global, flags: &DatabaseFlags, may_make: bool) -> Result<Database> {
    match (&flags.database_url, &global.data_dir) {
        (Some(url), _) => Ok(Database::postgres(
            url,
            if may_make { Migrate::IfEmpty } else { Migrate::Refuse },
            LEASE,
        )
        .await?),
        (None, Some(folder)) => {
            if !may_make {
                global.require_folder()?;
            }
            Ok(Database::sqlite(folder, Migrate::Apply).await?)
        }
        (None, None) => Err(Failure::input(
            "give the --database-url or the --data-dir of the service; for `serve` that is proofmill-data unless it was given another",
        )),
    }
}

pub(super) async fn keys(
    global: &Global,
    flags: &DatabaseFlags,
    command: KeysCommand,
    output: Output,
) -> Result<Exit> {
    let database = open(global, flags, matches!(command, KeysCommand::Create { .. })).await?;
    let directory = TenantDirectory::new(&database);
    match command {
        KeysCommand::Create { tenant, verify_only } => {
            let (key, secret) = directory.create_key(&tenant, verify_only).await?;
            let rows = [
                row("id", &key.id),
                row("tenant", &key.tenant),
                row("may", may(&key)),
                row("key", &*secret),
                "Only the key's hash is stored, so it cannot be shown again.".into(),
            ];
            output.print(&merged([key_json(&key), json!({ "key": *secret })]), &rows)?;
        }
        KeysCommand::List => {
            directory.keys().await?.iter().try_for_each(|key| show_key(key, output))?
        }
        KeysCommand::Revoke { id } => show_key(&directory.revoke_key(&id).await?, output)?,
    }
    database.close().await;
    Ok(Exit::Done)
}

fn time(micros: i64) -> String {
    const YEAR_9000: i64 = 221_845_392_000_000_000;
    let since_1970 = Duration::from_micros(micros.clamp(0, YEAR_9000) as u64);
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + since_1970).to_string()
}

fn may(key: &ApiKey) -> &'static str {
    if key.verify_only { "verify only" } else { "prove and verify" }
}

fn key_json(key: &ApiKey) -> Value {
    json!({
        "id": key.id,
        "tenant": key.tenant,
        "verify_only": key.verify_only,
        "revoked": key.revoked_us.is_some(),
        "create_time": time(key.created_us),
        "revoke_time": key.revoked_us.map(time),
    })
}

fn show_key(key: &ApiKey, output: Output) -> Result<()> {
    let state = if key.revoked_us.is_some() { "revoked" } else { may(key) };
    output.print(
        &key_json(key),
        &[format!("{}  {}  {state:<16}  {}", key.id, time(key.created_us), key.tenant)],
    )
}

pub(super) async fn tenants(
    global: &Global,
    flags: &DatabaseFlags,
    command: TenantsCommand,
    output: Output,
) -> Result<Exit> {
    let database = open(global, flags, matches!(command, TenantsCommand::Set { .. })).await?;
    let directory = TenantDirectory::new(&database);
    let (name, limits) = match command {
        TenantsCommand::Set { name, max_queued_jobs, max_stored_bytes, max_request_rate } => {
            let change = |limits: &mut TenantLimits| {
                let set = |limit: &mut _, new: Option<Limit>| {
                    *limit = new.map_or(*limit, |Limit(new)| new)
                };
                set(&mut limits.queued_jobs, max_queued_jobs);
                set(&mut limits.stored_bytes, max_stored_bytes);
                set(&mut limits.request_rate, max_request_rate);
            };
            let limits = directory.set_limits(&name, change).await?;
            (name, limits)
        }
        TenantsCommand::Usage { name } => {
            let limits = directory
                .limits(&name)
                .await?
                .or((name == DEFAULT_TENANT).then(TenantLimits::default));
            let limits = limits
                .ok_or_else(|| Failure::input(format!("there is no tenant {}", quoted(&name))))?;
            (name, limits)
        }
    };
    show_tenant(&name, directory.usage(&name).await?, limits, output)?;
    database.close().await;
    Ok(Exit::Done)
}

fn show_tenant(name: &str, usage: Usage, limits: TenantLimits, output: Output) -> Result<()> {
    let Usage { queued_jobs, running_jobs, stored_bytes, reserved_bytes } = usage;
    let object = json!({
        "tenant": name,
        "queued_jobs": queued_jobs,
        "running_jobs": running_jobs,
        "stored_bytes": stored_bytes,
        "reserved_bytes": reserved_bytes,
        "max_queued_jobs": limits.queued_jobs,
        "max_stored_bytes": limits.stored_bytes,
        "max_request_rate": limits.request_rate,
    });
    let most = |limit: Option<u64>| {
        limit.map_or("the service's default".into(), |limit| limit.to_string())
    };
    let rows = [
        row("tenant", name),
        row("queued jobs", format!("{queued_jobs}; limit: {}", most(limits.queued_jobs))),
        row("running jobs", running_jobs),
        row(
            "bytes",
            format!(
                "{stored_bytes} stored and {reserved_bytes} reserved; limit: {}",
                most(limits.stored_bytes)
            ),
        ),
        row("request rate", format!("limit: {}", most(limits.request_rate))),
    ];
    output.print(&object, &rows)
}
