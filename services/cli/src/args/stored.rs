//! The arguments of the commands on stored jobs and circuits.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args, Subcommand, ValueEnum};

use super::values::{period_end, period_start, positive_seconds, seconds};
use super::{DatabaseFlags, Format};

#[derive(Args)]
pub(crate) struct Jobs {
    #[command(flatten)]
    pub(crate) database: DatabaseFlags,
    /// With --database-url or --data-dir, work on this tenant's jobs
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) tenant: Option<String>,
    /// With --data-dir, work on every tenant's jobs, as --database-url does. To cancel or delete many jobs of every
    /// tenant, you must give this flag
    #[arg(long, global = true, conflicts_with = "tenant")]
    pub(crate) all_tenants: bool,
    #[command(subcommand)]
    pub(crate) command: JobsCommand,
}

#[derive(Subcommand)]
pub(crate) enum JobsCommand {
    /// List jobs, the newest first
    List {
        #[command(flatten)]
        filter: FilterFlags,
        /// List at most this many jobs
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Show a job. If it is queued, say why
    Get { id: String },
    /// Wait until jobs have ended
    Wait {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Stop waiting after this long, with the exit code 124. The jobs go on
        #[arg(long, value_name = "TIME", value_parser = positive_seconds)]
        timeout: Option<Duration>,
    },
    /// Write a job's proof to a file
    Proof {
        id: String,
        /// Where to write the proof; - is standard output
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// The format to write the proof in
        #[arg(long, default_value = "proofmill")]
        format: Format,
    },
    /// Cancel jobs that have not ended
    Cancel(SelectedJobs),
    /// Delete jobs that have ended, with their proofs
    Delete(SelectedJobs),
}

#[derive(Args)]
#[command(group = ArgGroup::new("selected").required(true).multiple(true).args(FILTERS).args(["ids", "all"]))]
pub(crate) struct SelectedJobs {
    #[arg(value_name = "ID", conflicts_with_all = FILTERS, conflicts_with = "all")]
    pub(crate) ids: Vec<String>,
    #[command(flatten)]
    pub(crate) filter: FilterFlags,
    /// Only jobs that were accepted longer ago than this
    #[arg(long, value_name = "TIME", value_parser = seconds, conflicts_with = "until")]
    pub(crate) older_than: Option<Duration>,
    /// Every job
    #[arg(long, conflicts_with_all = FILTERS)]
    all: bool,
}

const FILTERS: [&str; 6] = ["state", "circuit", "labels", "since", "until", "older_than"];

#[derive(Args)]
pub(crate) struct FilterFlags {
    /// Only jobs in this state
    #[arg(long)]
    pub(crate) state: Option<State>,
    /// Only jobs of the circuit with this name, as `jobs list` shows it
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) circuit: Option<String>,
    /// Only jobs with this label. Repeat the flag to ask for several
    #[arg(long = "label", value_name = "KEY=VALUE")]
    pub(crate) labels: Vec<String>,
    /// Only jobs accepted since this: a day such as 2030-01-31 in UTC, a time such as 2030-01-31T12:00:00Z, or how long
    /// ago, such as 2h
    #[arg(long, value_name = "TIME", value_parser = period_start)]
    pub(crate) since: Option<i64>,
    /// Only jobs accepted before this time, or up to the end of this day
    #[arg(long, value_name = "TIME", value_parser = period_end)]
    pub(crate) until: Option<i64>,
}

#[derive(Subcommand)]
pub(crate) enum CircuitsCommand {
    /// Check a circuit's file. Show its inputs, its public values, and each system's proof size
    Check {
        /// A .zk file, a Bristol file, or a key
        file: PathBuf,
    },
    /// Print the inputs that a key's contract takes for a statement, in the form of snarkjs's public.json
    Inputs {
        /// A Groth16 key
        key: PathBuf,
        #[command(flatten)]
        public: super::public::PublicValues,
        #[command(flatten)]
        context: super::ContextOptions,
    },
    #[command(flatten)]
    Registry(RegistryCommand),
}

#[derive(Subcommand)]
pub(crate) enum RegistryCommand {
    /// Check a circuit, and store it under a name
    Add {
        name: String,
        /// A .zk file; a Bristol file; a key from setup; a .zkey, with its .wasm to prove from JSON;
        /// or a verification_key.json
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// If another circuit has the name, move the name to this circuit
        #[arg(long)]
        replace: bool,
    },
    /// List the registered circuits
    List,
    /// Show a circuit, by its name, id or verifier hash
    Get { name: String },
    /// Write the part of a circuit that a verifier needs to a file
    Export {
        name: String,
        /// Where to write the file; - is standard output
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Remove a name, and also its circuit if the circuit has no other name. Accepted jobs still
    /// run
    Remove { name: String },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum State {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}
