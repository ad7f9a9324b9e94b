//! The command line. A value that may be secret is taken as it comes and checked afterwards,
//! because the parser's own errors repeat what they refuse.

mod client;
mod groth16;
mod server;

use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
pub(crate) use client::*;
pub(crate) use groth16::*;
pub(crate) use server::*;

use crate::failure::{Failure, Result};

/// A zero-knowledge proving service. The service sees each witness that it proves.
#[derive(Parser)]
#[command(name = "proofmill", version, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Service and output")]
pub(crate) struct Global {
    /// Use the service at this URL, not one within this process
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "PROOFMILL_SERVER",
        hide_env_values = true
    )]
    pub(crate) server: Option<String>,
    /// Keep jobs and proofs in this folder
    #[arg(long, global = true, value_name = "DIR", env = "PROOFMILL_DATA_DIR")]
    pub(crate) data_dir: Option<PathBuf>,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Make a proof
    Prove(Prove),
    /// Check proofs against a statement
    Verify(Verify),
    /// Show what a proof claims, without checking it
    Inspect {
        /// The proof file
        file: PathBuf,
    },
    /// List, follow, fetch, cancel and delete jobs
    #[command(subcommand)]
    Jobs(JobsCommand),
    /// Register, list, export and remove circuit files
    #[command(subcommand)]
    Circuits(CircuitsCommand),
    /// Prove and verify with the arguments of `snarkjs groth16`
    #[command(subcommand)]
    #[cfg_attr(not(feature = "groth16"), command(hide = true))]
    Groth16(Groth16Command),
    /// Run the gRPC service
    Serve(Serve),
    /// Prove the jobs of a service that uses PostgreSQL and Redis
    Worker(Worker),
    /// Bring a PostgreSQL database up to this release's schema
    Migrate(Migrate),
    /// Time the prover and the verifier alone
    Bench(Bench),
    /// Drive a service, and report its throughput and latency
    Load(Load),
}

pub(crate) fn parse() -> Result<Cli> {
    let matches = Cli::command().try_get_matches().map_err(one_line)?;
    let mut cli = Cli::from_arg_matches(&matches).map_err(one_line)?;
    if let Some((name, matches)) = matches.subcommand() {
        cli.settle_where(name, matches)?;
    }
    Ok(cli)
}

impl Cli {
    /// Leaves one place for jobs to be. What is typed outranks what the environment holds.
    fn settle_where(&mut self, name: &str, matches: &ArgMatches) -> Result<()> {
        let typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
        let (rival, value, takes_server) = match &mut self.command {
            Command::Serve(serve) => ("database_url", &mut serve.database_url, false),
            Command::Worker(_) | Command::Migrate(_) if typed("data_dir") || typed("server") => {
                return Err(Failure::input(format!(
                    "{name} takes --database-url, not --data-dir or --server"
                )));
            }
            Command::Worker(_) | Command::Migrate(_) => return Ok(()),
            _ => ("server", &mut self.global.server, true),
        };
        if !takes_server && typed("server") {
            return Err(Failure::input("serve takes --listen, not --server"));
        }
        value.take_if(|url| url.is_empty() && !typed(rival));
        match (value.is_some() && self.global.data_dir.is_some(), typed(rival), typed("data_dir")) {
            (false, ..) => {}
            (true, true, false) => self.global.data_dir = None,
            (true, false, true) => *value = None,
            (true, ..) => {
                return Err(Failure::input(format!(
                    "give --{} or --data-dir, not both",
                    rival.replace('_', "-")
                )));
            }
        }
        if let Command::Serve(serve) = &mut self.command
            && serve.database_url.is_none()
            && self.global.data_dir.is_some()
            && !typed("redis_url")
        {
            serve.redis_url = None;
        }
        Ok(())
    }
}

fn one_line(error: clap::Error) -> Failure {
    let stray =
        error.get(ContextKind::InvalidArg).is_some_and(|arg| !arg.to_string().starts_with("--"));
    match error.kind() {
        ErrorKind::DisplayHelp
        | ErrorKind::DisplayVersion
        | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => error.exit(),
        // It may be the second word of a secret.
        ErrorKind::UnknownArgument if stray => Failure::input(
            "there is an argument too many; put text that has spaces in quotes, or see --help",
        ),
        _ => {
            let text = error.render().to_string();
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
            let cause = lines
                .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
            let cause = cause.collect::<Vec<_>>().join(" ").replace(" tip: ", "; ");
            Failure::input(cause.trim_start_matches("error: "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn every_server_flag_has_its_environment_variable() {
        for name in ["serve", "worker", "migrate"] {
            for flag in Cli::command().find_subcommand(name).unwrap().get_arguments() {
                let wanted = format!(
                    "PROOFMILL_{}",
                    flag.get_long().unwrap().replace('-', "_").to_uppercase()
                );
                assert_eq!(flag.get_env().unwrap().to_str().unwrap(), wanted);
            }
        }
    }
}
