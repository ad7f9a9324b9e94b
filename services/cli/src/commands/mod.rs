mod bench;
mod blindings;
#[cfg_attr(not(feature = "groth16"), path = "no_circom.rs")]
mod circom;
pub(crate) mod circuits;
mod compare;
mod completions;
mod export;
mod gpu;
mod groth16;
mod inspect;
mod jobs;
mod large_witness;
mod load;
mod operators;
mod prove;
mod prove_batch;
mod serve;
pub(crate) mod setup;
mod verify;

use proofmill_server::ValidationLimits;
use proofmill_server::child::{circuit_validator, public_values};

use self::operators::{keys, seal_keys, status, tenants, workers};
use crate::args::{Cli, Command, ValidationFlags, WorkersCommand};
use crate::failure::{Exit, Result};
use crate::output::Output;

pub(crate) async fn run(Cli { global, command }: Cli) -> Result<Exit> {
    let output = Output { json: global.json, to_stderr: false };
    match command {
        Command::Prove(args) => prove::run(&global, args, output).await,
        Command::Verify(args) => verify::run(&global, args, output).await,
        Command::Inspect { file } => inspect::run(&global, &file, output),
        Command::Jobs(args) => jobs::run(global, args, output).await,
        Command::Circuits(command) => circuits::run(&global, command, output).await,
        Command::Groth16(command) => groth16::run(&global, command, output).await,
        Command::Zkey(command) => circom::zkey(command, output).await,
        Command::Wtns(command) => circom::wtns(command, output).await,
        Command::R1cs(command) => circom::r1cs(command, output),
        Command::Serve(args) => serve::serve(&global, *args).await,
        Command::Worker(args) => serve::worker(args).await,
        Command::Migrate(database) => operators::migrate(&global, &database, output).await,
        Command::Keys { database, command } => keys::run(&global, &database, command, output).await,
        Command::Tenants { database, command } => {
            tenants::run(&global, &database, command, output).await
        }
        Command::Status(args) => status::run(&global, &args, output).await,
        Command::Workers { database, command: WorkersCommand::List } => {
            workers::list(&global, &database, output).await
        }
        Command::SealKeys(args) => seal_keys::run(&global, &args, output).await,
        Command::ValidateCircuit(ValidationFlags { memory_bytes, time, wasm_memory_bytes }) => {
            circuit_validator::run(ValidationLimits { memory_bytes, time, wasm_memory_bytes })
        }
        Command::PublicValues(limits) => public_values::run(limits.time, limits.memory_bytes),
        Command::Setup(args) => setup::run(&global, args, output).await,
        Command::Compare(args) => compare::run(&args, output),
        Command::Measure { case } => compare::measure(&case),
        Command::Gpu => gpu::run(output),
        Command::Bench(args) => bench::run(&global, args, output).await,
        Command::Completions { shell } => completions::run(shell),
        Command::Load(args) => load::run(&global, args, output).await,
    }
}

/// Returns a percentile of `times`, in milliseconds. A `share` of 0.5 gives the median.
fn percentile_ms(times: &mut [std::time::Duration], share: f64) -> f64 {
    times.sort_unstable();
    let rank = (share * times.len() as f64).ceil() as usize;
    times.get(rank.saturating_sub(1)).map_or(0.0, |time| time.as_nanos() as f64 / 1e6)
}
