//! The arguments of `bench`, `load` and `compare`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};

use super::ProofOptions;
use super::values::positive_seconds;

#[derive(Args)]
pub(crate) struct Bench {
    /// The circuit to prove. If no input is given, a hash circuit uses a 55-byte message
    pub(crate) circuit: String,
    #[command(flatten)]
    pub(crate) proof: ProofOptions,
    /// The number of threads. All work on one proof to measure the times, and then each makes its
    /// own proofs to measure the rate. With a GPU, they do only the CPU's share
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=1024))]
    pub(crate) threads: u16,
    /// Roughly how long to measure
    #[arg(long, default_value = "3", value_parser = positive_seconds)]
    pub(crate) seconds: Duration,
}

#[derive(Args)]
pub(crate) struct Load {
    /// The circuit to prove. If no input is given, a hash circuit uses a 55-byte message
    #[arg(default_value = "sha256")]
    pub(crate) circuit: String,
    #[command(flatten)]
    pub(crate) proof: ProofOptions,
    /// How many jobs to submit. Their proofs stay stored
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..))]
    pub(crate) jobs: u32,
    /// How many jobs are in progress at once [default: 32, or four batches]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub(crate) concurrency: Option<u16>,
    /// Submit this many jobs in each call, and learn of their ends from one feed
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub(crate) batch: Option<u16>,
}

#[derive(Args)]
pub(crate) struct Compare {
    /// The folder for the CSV files and the plots
    #[arg(long, value_name = "DIR", default_value = "comparison")]
    pub(crate) out: PathBuf,
    /// The numbers of mimc rounds to measure, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "15,63,255,1023,4095")]
    pub(crate) rounds: Vec<u32>,
    /// The minimum time to spend on each figure. Each figure is the median of at least three runs
    #[arg(long, default_value = "0.5", value_parser = positive_seconds)]
    pub(crate) seconds: Duration,
}
