//! The `tenants` commands.

use std::io::Write;
use std::time::Duration;

use proofmill_core::text::size;
use proofmill_jobs::{DEFAULT_TENANT, Erased, Fill, KeyState, Migrate, Storage, Tenant, Usage};
use serde_json::{Value, json};

use crate::args::{DatabaseFlags, Global, TenantsCommand};
use crate::failure::{Exit, Failure, Result};
use crate::output::{Output, merged, row, table};

pub(crate) async fn run(
    global: &Global,
    flags: &DatabaseFlags,
    command: TenantsCommand,
    output: Output,
) -> Result<Exit> {
    let makes_a_tenant = matches!(command, TenantsCommand::Create { .. });
    let storage =
        super::open(global, flags, if makes_a_tenant { Migrate::IfEmpty } else { Migrate::Refuse })
            .await?;
    let (directory, fill) = (&storage.tenants, storage.quotas.fill(Duration::ZERO).await?);
    let show =
        |tenant: Tenant| output.print(&present_json(&tenant, &fill), &present_rows(&tenant, &fill));
    match command {
        TenantsCommand::List => list(&storage, &fill, output).await?,
        TenantsCommand::Create { name, limits } => {
            show(directory.create(&name, |own| limits.apply(own)).await?)?
        }
        TenantsCommand::Set { name, limits } => {
            show(directory.set_limits(&name, |own| limits.apply(own)).await?)?
        }
        TenantsCommand::Usage(report) => {
            super::usage::print(&storage, &fill, &report, output).await?
        }
        TenantsCommand::Remove { name, yes } => {
            let tenant = directory.get(&name).await?;
            if !yes && !tenant.is_removed {
                confirm_removal(&name, fill.of(&name))?;
            }
            let Erased { jobs, circuits } = storage.remove_tenant(&name).await?;
            let object = json!({ "tenant": name, "removed": true, "erased_jobs": jobs, "erased_circuits": circuits });
            let done = if name == DEFAULT_TENANT { "Emptied" } else { "Removed" };
            let line = format!(
                "{done} {name}. Jobs erased: {jobs}. Circuits erased: {circuits}. Its usage stays in the ledger."
            );
            output.print(&object, &[line])?;
        }
    }
    storage.close().await;
    Ok(Exit::Done)
}

fn confirm_removal(name: &str, usage: Usage) -> Result<()> {
    let (stored, unfinished) = (size(usage.stored_bytes), usage.queued_jobs + usage.running_jobs);
    writeln!(
        std::io::stderr(),
        "The tenant {name} has {stored} stored. Unfinished jobs: {unfinished}.\n\
         Revoke its keys, and erase its jobs, proofs and circuits for good? [y/N]"
    )
    .ok();
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).ok();
    match &answer.trim().to_lowercase()[..] {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::input("nothing was removed; answer yes, or give --yes")),
    }
}

async fn list(storage: &Storage, fill: &Fill, output: Output) -> Result<()> {
    let (mut tenants, keys) = (storage.tenants.list().await?, storage.tenants.keys().await?);
    tenants.retain(|tenant| !tenant.is_removed);
    let live_keys = |tenant: &Tenant| {
        keys.iter().filter(|key| key.tenant == tenant.name && key.state() == KeyState::Live).count()
    };
    let rows = tenants.iter().map(|tenant| {
        let (usage, limits) = (fill.of(&tenant.name), tenant.limits);
        let own_limits = [
            limits.queued_jobs.map(|jobs| format!("{jobs} queued jobs")),
            limits.stored_bytes.map(size),
            limits.request_rate.map(|rate| format!("{rate} calls a second")),
        ];
        [
            tenant.name.clone(),
            live_keys(tenant).to_string(),
            usage.queued_jobs.to_string(),
            usage.running_jobs.to_string(),
            size(usage.bytes()),
            own_limits.into_iter().flatten().collect::<Vec<_>>().join(", "),
        ]
    });
    let lines = table(["TENANT", "LIVE KEYS", "QUEUED", "RUNNING", "STORAGE", "OWN LIMITS"], rows);
    let object =
        |tenant| merged([present_json(tenant, fill), json!({ "live_keys": live_keys(tenant) })]);
    output.print_all(tenants.iter().map(object), &lines)
}

/// What a tenant has now, and its own limits.
pub(super) fn present_json(Tenant { name, limits, .. }: &Tenant, fill: &Fill) -> Value {
    let Usage { queued_jobs, running_jobs, stored_bytes, reserved_bytes } = fill.of(name);
    json!({
        "tenant": name,
        "queued_jobs": queued_jobs,
        "running_jobs": running_jobs,
        "stored_bytes": stored_bytes,
        "reserved_bytes": reserved_bytes,
        "max_queued_jobs": limits.queued_jobs,
        "max_stored_bytes": limits.stored_bytes,
        "max_request_rate": limits.request_rate,
    })
}

pub(super) fn present_rows(
    Tenant { name, limits, is_removed }: &Tenant,
    fill: &Fill,
) -> Vec<String> {
    if *is_removed {
        return vec![row("tenant", format!("{name} (removed)"))];
    }
    let Usage { queued_jobs, running_jobs, stored_bytes, reserved_bytes } = fill.of(name);
    let most = |limit: Option<u64>, show: fn(u64) -> String| {
        limit.map_or("the service's default".into(), show)
    };
    let (stored, reserved) = (size(stored_bytes), size(reserved_bytes));
    vec![
        row("tenant", name),
        row(
            "queued jobs",
            format!("{queued_jobs}; limit: {}", most(limits.queued_jobs, |jobs| jobs.to_string())),
        ),
        row("running jobs", running_jobs),
        row(
            "storage",
            format!(
                "{stored} stored and {reserved} reserved; limit: {}",
                most(limits.stored_bytes, size)
            ),
        ),
        row("rate limit", most(limits.request_rate, |rate| format!("{rate} calls a second"))),
    ]
}
