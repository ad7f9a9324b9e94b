//! The arguments of the commands that an operator runs directly on the database.

use std::path::PathBuf;
use std::time::SystemTime;

use clap::{Args, Subcommand};
use proofmill_jobs::{Day, KeyDetails, TenantLimits, micros_of, now_us};

use super::values::{period_end, seconds};
use super::{DatabaseFlags, RedisFlags};

#[derive(Subcommand)]
pub(crate) enum KeysCommand {
    /// Make an API key and print it. The key cannot be shown again
    Create {
        /// The tenant that owns the key. A new name creates a new tenant
        #[arg(long, value_name = "NAME")]
        tenant: String,
        /// Allow the key only to verify proofs and to fetch what a verifier needs
        #[arg(long)]
        verify_only: bool,
        #[command(flatten)]
        details: KeyFlags,
    },
    /// List the keys, with their labels, expiry and last use
    List,
    /// Change a key's label or expiry
    Set {
        id: String,
        #[command(flatten)]
        details: KeyFlags,
    },
    /// Revoke a key, so that it stops working
    Revoke { id: String },
}

#[derive(Args)]
pub(crate) struct KeyFlags {
    /// What the key is for
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// When the key stops working: after a duration such as 90d, at the end of a day such as 2030-01-31 in UTC, at a
    /// time such as 2030-01-31T12:00:00Z, or never
    #[arg(long, value_name = "TIME", value_parser = expiry)]
    expires: Option<Expiry>,
}

#[derive(Clone, Copy)]
struct Expiry(Option<i64>);

fn expiry(text: &str) -> Result<Expiry, String> {
    let time = match seconds(text) {
        _ if text == "never" => return Ok(Expiry(None)),
        Ok(duration) => micros_of(SystemTime::now() + duration),
        Err(_) => period_end(text)?,
    };
    if time <= now_us() { Err("that time has passed".into()) } else { Ok(Expiry(Some(time))) }
}

impl KeyFlags {
    pub(crate) fn apply(self, details: &mut KeyDetails) {
        if let Some(label) = self.label {
            details.label = Some(label).filter(|label| !label.is_empty());
        }
        if let Some(Expiry(time)) = self.expires {
            details.expires_us = time;
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum TenantsCommand {
    /// List the tenants, with what they have now
    List,
    /// Make a tenant that has no keys yet
    Create {
        name: String,
        #[command(flatten)]
        limits: LimitFlags,
    },
    /// Give a tenant limits of its own. The value `default` restores the service's limit
    Set {
        name: String,
        #[command(flatten)]
        limits: LimitFlags,
    },
    /// Show what a tenant has used, what it has now, and its own limits
    Usage(UsageReport),
    /// Revoke a tenant's keys, and erase its jobs, proofs and circuits. Its usage stays in the ledger
    Remove {
        name: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Args)]
pub(crate) struct UsageReport {
    /// The tenant [default: every tenant, including removed ones]
    pub(crate) name: Option<String>,
    /// The first day to count, such as 2030-01-01, in UTC
    #[arg(long, value_name = "DATE")]
    pub(crate) since: Option<Day>,
    /// The last day to count
    #[arg(long, value_name = "DATE")]
    pub(crate) until: Option<Day>,
    /// Print CSV, with one row for each tenant, day and circuit
    #[arg(long)]
    pub(crate) csv: bool,
}

#[derive(Args)]
pub(crate) struct LimitFlags {
    /// The maximum number of the tenant's queued jobs
    #[arg(long, value_name = "N", value_parser = count)]
    max_queued_jobs: Option<Limit>,
    /// The maximum size of the tenant's stored circuits and proofs, including the space
    /// reserved for its accepted jobs
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    max_stored_bytes: Option<Limit>,
    /// The tenant's maximum calls per second at each API replica; 0 suspends the tenant
    #[arg(long, value_name = "N", value_parser = count)]
    max_request_rate: Option<Limit>,
}

impl LimitFlags {
    pub(crate) fn apply(&self, limits: &mut TenantLimits) {
        let set = |limit: &mut _, new: Option<Limit>| *limit = new.map_or(*limit, |Limit(new)| new);
        set(&mut limits.queued_jobs, self.max_queued_jobs);
        set(&mut limits.stored_bytes, self.max_stored_bytes);
        set(&mut limits.request_rate, self.max_request_rate);
    }
}

/// The value of a tenant's limit. `None` means the service's default.
#[derive(Clone, Copy)]
struct Limit(Option<u64>);

fn count(text: &str) -> Result<Limit, &'static str> {
    let count = (text != "default").then(|| text.parse::<u32>().map(u64::from));
    count.transpose().map(Limit).map_err(|_| "give a whole number below 2^32, or default")
}

fn bytes(text: &str) -> Result<Limit, String> {
    (text != "default").then(|| super::values::size(text)).transpose().map(Limit)
}

#[derive(Subcommand)]
pub(crate) enum WorkersCommand {
    /// List the running workers with their jobs, and those that vanished in the last hour
    List,
}

#[derive(Args)]
pub(crate) struct SealKeys {
    #[command(flatten)]
    pub(crate) database: DatabaseFlags,
    /// A file of seal keys, instead of PROOFMILL_SEAL_KEY. With either, each key's place in that list is shown
    #[arg(long, value_name = "FILE", env = "PROOFMILL_SEAL_KEY_FILE", hide_env_values = true)]
    pub(crate) seal_key_file: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Status {
    /// Look again every two seconds, until Ctrl-C
    #[arg(long)]
    pub(crate) watch: bool,
    #[command(flatten)]
    pub(crate) database: DatabaseFlags,
    #[command(flatten)]
    pub(crate) redis: RedisFlags,
}
