//! The command line. A value that may be secret is accepted unchecked and validated afterwards,
//! because the parser's own errors print the value that was refused.

mod circom;
mod client;
mod examples;
mod groth16;
mod limits;
mod measuring;
mod operators;
mod program;
mod public;
mod server;
mod servers;
mod snarkjs;
mod stored;
mod values;

use std::path::PathBuf;

pub(crate) use circom::*;
use clap::error::{ContextKind, ErrorKind};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
pub(crate) use client::*;
pub(crate) use groth16::*;
pub(crate) use limits::*;
pub(crate) use measuring::*;
pub(crate) use operators::*;
pub(crate) use server::*;
pub(crate) use servers::*;
pub(crate) use stored::*;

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

#[derive(Args, Default)]
#[command(next_help_heading = "Service and output")]
pub(crate) struct Global {
    /// Use the service at this URL, instead of starting one within this process
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "PROOFMILL_SERVER",
        hide_env_values = true
    )]
    pub(crate) server: Option<String>,
    /// Whether `server` came from `PROOFMILL_SERVER`, and not from the command line.
    #[arg(skip)]
    pub(crate) server_is_inherited: bool,
    /// Set if a `jobs` command works directly on the database, as its operator.
    #[arg(skip)]
    pub(crate) operator: Option<Operator>,
    /// Keep jobs and proofs in this folder
    #[arg(long, global = true, value_name = "DIR", env = "PROOFMILL_DATA_DIR")]
    pub(crate) data_dir: Option<PathBuf>,
    /// The API key to send. Other users of this machine can see a command line, so prefer the
    /// environment variable or --api-key-file
    #[arg(
        long,
        global = true,
        value_name = "KEY",
        env = "PROOFMILL_API_KEY",
        hide_env_values = true
    )]
    pub(crate) api_key: Option<String>,
    /// A file that holds the API key
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "PROOFMILL_API_KEY_FILE",
        hide_env_values = true
    )]
    api_key_file: Option<PathBuf>,
    /// The certificate authority that signed the server's certificate, in PEM [default: the
    /// system's]
    #[arg(long, global = true, value_name = "FILE", env = "PROOFMILL_TLS_CA")]
    pub(crate) tls_ca: Option<PathBuf>,
    /// This process's certificate, in PEM. For serve, it turns TLS on; a client presents it for
    /// mutual TLS
    #[arg(long, global = true, value_name = "FILE", env = "PROOFMILL_TLS_CERT")]
    pub(crate) tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert, in PEM
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "PROOFMILL_TLS_KEY",
        hide_env_values = true
    )]
    pub(crate) tls_key: Option<PathBuf>,
    /// Print one JSON object per line
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Clone)]
pub(crate) struct Operator {
    /// `None` for the data folder.
    pub(crate) database_url: Option<String>,
    /// `None` for every tenant.
    pub(crate) tenant: Option<String>,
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
    Jobs(Jobs),
    /// Register, list, export and remove circuit files
    #[command(subcommand)]
    Circuits(CircuitsCommand),
    /// Set up, prove and verify with the arguments of `snarkjs groth16`
    #[command(subcommand)]
    #[cfg_attr(not(feature = "groth16"), command(hide = true))]
    Groth16(Groth16Command),
    /// Contribute to a .zkey, verify one, or export its contract, with snarkjs's arguments
    #[command(subcommand)]
    #[cfg_attr(not(feature = "groth16"), command(hide = true))]
    Zkey(ZkeyCommand),
    /// Compute or check a circom witness, with snarkjs's arguments
    #[command(subcommand)]
    #[cfg_attr(not(feature = "groth16"), command(hide = true))]
    Wtns(WtnsCommand),
    /// Describe a circom circuit's constraints, with snarkjs's arguments
    #[command(subcommand)]
    #[cfg_attr(not(feature = "groth16"), command(hide = true))]
    R1cs(R1csCommand),
    /// Make keys for a circuit or for TinyRAM programs, on this machine
    #[cfg_attr(not(any(feature = "groth16", feature = "recursive")), command(hide = true))]
    Setup(Setup),
    /// Measure the proof systems on this machine, and write tables and plots
    Compare(Compare),
    /// Run one measurement of compare. Each measurement has its own process
    #[command(hide = true)]
    Measure { case: String },
    /// Run the service, for gRPC and HTTP
    Serve(Box<Serve>),
    /// Prove the jobs of a service that uses PostgreSQL and Redis
    Worker(Worker),
    /// Bring a database or a data folder up to this release's schema
    Migrate(DatabaseFlags),
    /// Make, list and revoke API keys
    Keys {
        #[command(flatten)]
        database: DatabaseFlags,
        #[command(subcommand)]
        command: KeysCommand,
    },
    /// List, make and remove tenants, set their limits, and show their usage
    Tenants {
        #[command(flatten)]
        database: DatabaseFlags,
        #[command(subcommand)]
        command: TenantsCommand,
    },
    /// Show how the service is doing, and exit with 3 if something needs attention
    Status(Status),
    /// List the workers, and what they are doing
    Workers {
        #[command(flatten)]
        database: DatabaseFlags,
        #[command(subcommand)]
        command: WorkersCommand,
    },
    /// Show which seal keys are still needed
    SealKeys(SealKeys),
    /// Check an uploaded circuit. `serve` runs this command
    #[command(hide = true)]
    ValidateCircuit(ValidationFlags),
    /// Compute the public values of a circom input. `serve` runs this command
    #[command(hide = true)]
    PublicValues(WasmLimits),
    /// Show this machine's GPU adapters, which one is used, and why the others are not
    Gpu,
    /// Time the prover and the verifier, without the service
    Bench(Bench),
    /// Submit many jobs to a service, and report its throughput and latency
    Load(Load),
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
}

/// Builds the parser for the whole command line, with the examples added to the help.
pub(crate) fn command() -> clap::Command {
    let overall = Cli::command().after_help(examples::section(examples::OVERALL));
    examples::BY_COMMAND.into_iter().fold(overall, |all, (name, lines)| {
        all.mut_subcommand(name, |command| command.after_help(examples::section(lines)))
    })
}

pub(crate) fn parse() -> Result<Cli> {
    let command = command();
    let arguments = snarkjs::respell(&command, std::env::args_os().collect())?;
    let matches = command.try_get_matches_from(arguments).map_err(one_line)?;
    let mut cli = Cli::from_arg_matches(&matches).map_err(one_line)?;
    if let Some((name, matches)) = matches.subcommand() {
        cli.resolve_settings(name, matches)?;
    }
    Ok(cli)
}

fn one_line(error: clap::Error) -> Failure {
    let stray =
        error.get(ContextKind::InvalidArg).is_some_and(|arg| !arg.to_string().starts_with("--"));
    match error.kind() {
        ErrorKind::DisplayHelp
        | ErrorKind::DisplayVersion
        | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => error.exit(),
        // The argument is not shown, because it may be the second word of a secret.
        ErrorKind::UnknownArgument if stray => Failure::input(
            "there are too many arguments; put text that has spaces in quotes, or see --help",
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
    fn every_command_has_examples_that_parse() {
        for shown in command().get_subcommands().filter(|command| !command.is_hide_set()) {
            assert!(shown.get_after_help().is_some(), "{}", shown.get_name());
        }
        let all = examples::BY_COMMAND.iter().map(|(_, lines)| *lines).chain([examples::OVERALL]);
        for line in all.flat_map(str::lines) {
            let words = shlex::split(line.split(" > ").next().unwrap()).unwrap();
            let error = command().try_get_matches_from(words).err();
            assert!(error.is_none_or(|error| error.kind() == ErrorKind::DisplayHelp), "{line}");
        }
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
