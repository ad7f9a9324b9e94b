//! The `keys` commands.

use proofmill_jobs::{ApiKey, KeyDetails, KeyState, Migrate, time_text};
use serde_json::{Value, json};

use crate::args::{DatabaseFlags, Global, KeysCommand};
use crate::failure::{Exit, Result};
use crate::output::{Output, merged, row, table};

pub(crate) async fn run(
    global: &Global,
    flags: &DatabaseFlags,
    command: KeysCommand,
    output: Output,
) -> Result<Exit> {
    let makes_a_key = matches!(command, KeysCommand::Create { .. });
    let storage =
        super::open(global, flags, if makes_a_key { Migrate::IfEmpty } else { Migrate::Refuse })
            .await?;
    let directory = &storage.tenants;
    match command {
        KeysCommand::Create { tenant, verify_only, details: flags } => {
            let mut details = KeyDetails::default();
            flags.apply(&mut details);
            let (key, secret) = directory.create_key(&tenant, verify_only, &details).await?;
            let mut rows =
                vec![row("id", &key.id), row("tenant", &key.tenant), row("may", may(&key))];
            rows.extend(details.label.map(|label| row("label", label)));
            rows.extend(details.expires_us.map(|time| row("expires", time_text(time))));
            rows.extend([
                row("key", &*secret),
                "Only the key's hash is stored, so it cannot be shown again.".into(),
            ]);
            output.print(&merged([key_json(&key), json!({ "key": *secret })]), &rows)?;
        }
        KeysCommand::List => show(&directory.keys().await?, output)?,
        KeysCommand::Set { id, details: flags } => {
            show(&[directory.change_key(&id, |details| flags.apply(details)).await?], output)?
        }
        KeysCommand::Revoke { id } => show(&[directory.revoke_key(&id).await?], output)?,
    }
    storage.close().await;
    Ok(Exit::Done)
}

fn may(key: &ApiKey) -> &'static str {
    match key.state() {
        KeyState::Revoked => "revoked",
        KeyState::Expired => "expired",
        KeyState::Live if key.verify_only => "verify only",
        KeyState::Live => "prove and verify",
    }
}

fn key_json(key: &ApiKey) -> Value {
    json!({
        "id": key.id,
        "tenant": key.tenant,
        "label": key.details.label,
        "verify_only": key.verify_only,
        "revoked": key.state() == KeyState::Revoked,
        "expired": key.state() == KeyState::Expired,
        "create_time": time_text(key.created_us),
        "revoke_time": key.revoked_us.map(time_text),
        "expire_time": key.details.expires_us.map(time_text),
        "last_use_time": key.used_us.map(time_text),
    })
}

fn show(keys: &[ApiKey], output: Output) -> Result<()> {
    let rows = keys.iter().map(|key| {
        [
            key.id.clone(),
            key.tenant.clone(),
            may(key).into(),
            time_text(key.created_us),
            key.details.expires_us.map_or("never".into(), time_text),
            key.used_us.map_or("-".into(), time_text),
            key.details.label.clone().unwrap_or_default(),
        ]
    });
    let lines = table(["ID", "TENANT", "ACCESS", "MADE", "EXPIRES", "LAST USED", "LABEL"], rows);
    output.print_all(keys.iter().map(key_json), &lines)
}
