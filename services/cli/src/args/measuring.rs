//! The commands that measure.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};

use super::ProofOptions;
use super::values::positive_seconds;

#[derive(Args)]
pub(crate) struct Bench {
    /// What to prove. With no input, a hash is of 55 bytes
    pub(crate) circuit: String,
    #[command(flatten)]
    pub(crate) proof: ProofOptions,
    /// Threads: all on one proof for the times, then one proof each for the rate. With a GPU they only verify
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=1024))]
    pub(crate) threads: u16,
    /// About how long to measure
    #[arg(long, default_value = "3", value_parser = positive_seconds)]
    pub(crate) seconds: Duration,
}

#[derive(Args)]
pub(crate) struct Load {
    /// What to prove. With no input, a hash is of 55 bytes
    #[arg(default_value = "sha256")]
    pub(crate) circuit: String,
    #[command(flatten)]
    pub(crate) proof: ProofOptions,
    /// How many jobs to submit. Their proofs stay stored
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    pub(crate) jobs: u32,
    /// How many are under way at once
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = value_parser!(u16).range(1..))]
    pub(crate) concurrency: u16,
}

#[derive(Args)]
pub(crate) struct Compare {
    /// The folder for the CSV files and the plots
    #[arg(long, value_name = "DIR", default_value = "comparison")]
    pub(crate) out: PathBuf,
    /// The rounds of mimc to measure, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "15,63,255,1023,4095")]
    pub(crate) rounds: Vec<u32>,
    /// The least time for each figure. It is a median of at least three runs
    #[arg(long, default_value = "0.5", value_parser = positive_seconds)]
    pub(crate) seconds: Duration,
}
