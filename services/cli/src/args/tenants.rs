//! The commands that an operator runs on the database.

use clap::Subcommand;

#[derive(Subcommand)]
pub(crate) enum KeysCommand {
    /// Make a key, and print it for the only time
    Create {
        /// Whose it is. A new name makes a new tenant
        #[arg(long, value_name = "NAME")]
        tenant: String,
        /// Let it only verify, and fetch what a verifier needs
        #[arg(long)]
        verify_only: bool,
    },
    /// List the keys, without their secrets
    List,
    /// Make a key stop working
    Revoke { id: String },
}

#[derive(Subcommand)]
pub(crate) enum TenantsCommand {
    /// Give a tenant limits of its own. The value `default` takes one away again
    Set {
        name: String,
        /// Its queued jobs
        #[arg(long, value_name = "N", value_parser = count)]
        max_queued_jobs: Option<Limit>,
        /// Its stored circuits and proofs, with those of its accepted jobs
        #[arg(long, value_name = "SIZE", value_parser = bytes)]
        max_stored_bytes: Option<Limit>,
        /// Its calls a second, at each API replica; 0 suspends it
        #[arg(long, value_name = "N", value_parser = count)]
        max_request_rate: Option<Limit>,
    },
    /// Show what a tenant has, and its own limits
    Usage { name: String },
}

/// `None` is the service's default.
#[derive(Clone, Copy)]
pub(crate) struct Limit(pub(crate) Option<u64>);

fn count(text: &str) -> Result<Limit, &'static str> {
    let count = (text != "default").then(|| text.parse::<u32>().map(u64::from));
    count.transpose().map(Limit).map_err(|_| "give a whole number below 2^32, or default")
}

fn bytes(text: &str) -> Result<Limit, String> {
    (text != "default").then(|| super::values::size(text)).transpose().map(Limit)
}
