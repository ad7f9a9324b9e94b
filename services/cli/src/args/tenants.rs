//! The arguments of the commands that an operator runs directly on the database.

use clap::Subcommand;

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
    },
    /// List the keys, without their secrets
    List,
    /// Revoke a key, so that it stops working
    Revoke { id: String },
}

#[derive(Subcommand)]
pub(crate) enum TenantsCommand {
    /// Give a tenant limits of its own. The value `default` restores the service's limit
    Set {
        name: String,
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
    },
    /// Show a tenant's usage and its own limits
    Usage { name: String },
}

/// The value of a tenant's limit. `None` means the service's default.
#[derive(Clone, Copy)]
pub(crate) struct Limit(pub(crate) Option<u64>);

fn count(text: &str) -> Result<Limit, &'static str> {
    let count = (text != "default").then(|| text.parse::<u32>().map(u64::from));
    count.transpose().map(Limit).map_err(|_| "give a whole number below 2^32, or default")
}

fn bytes(text: &str) -> Result<Limit, String> {
    (text != "default").then(|| super::values::size(text)).transpose().map(Limit)
}
