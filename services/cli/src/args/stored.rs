//! The arguments of the commands on stored jobs and circuits.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};

use super::Format;
use super::values::seconds;

#[derive(Subcommand)]
pub(crate) enum JobsCommand {
    /// List jobs, the newest first
    List {
        /// Only jobs in this state
        #[arg(long)]
        state: Option<State>,
    },
    /// Show a job
    Get { id: String },
    /// Wait until jobs have ended
    Wait {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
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
#[group(required = true, multiple = true)]
pub(crate) struct SelectedJobs {
    #[arg(value_name = "ID", conflicts_with_all = ["state", "older_than", "all"])]
    pub(crate) ids: Vec<String>,
    /// The jobs in this state
    #[arg(long)]
    pub(crate) state: Option<State>,
    /// The jobs that were accepted longer ago than this
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    pub(crate) older_than: Option<Duration>,
    /// Every job
    #[arg(long, conflicts_with_all = ["state", "older_than"])]
    all: bool,
}

#[derive(Subcommand)]
pub(crate) enum CircuitsCommand {
    /// Check a circuit's file. Show its inputs, its public values, and each system's proof size
    Check {
        /// A .zk file, a Bristol file, or a key
        file: PathBuf,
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
