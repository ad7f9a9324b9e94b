//! The `groth16` commands, which take the same arguments as in snarkjs.

use std::path::Path;

use proofmill_api::{catalog_request, exported_message, statement_message, verdict_message};
use proofmill_catalog::{Catalog, Expected, Format, SnarkjsFiles};
use proofmill_client::Client;
use proofmill_client::proto::exported_proof::Proof;
use proofmill_client::proto::{self, JobSpec, ProofFormat, Statement};
use proofmill_core::Control;
use serde_json::{Value, json};

use super::circuits::{self, CircuitFiles};
use super::export::ProofFiles;
use super::large_witness::LargeWitness;
use super::verify::Report;
use super::{circom, prove};
use crate::args::{Device, Global, Groth16Command, Groth16Flags, Settings};
use crate::connect::Needs;
use crate::failure::{Exit, Failure, Result};
use crate::files;
use crate::output::{Output, job_json, merged, statement_json};
use crate::{progress, signals};
use proofmill_server::cores;

pub(super) async fn run(global: &Global, command: Groth16Command, output: Output) -> Result<Exit> {
    match command {
        Groth16Command::Setup(args) => circom::setup(args, output).await,
        Groth16Command::Prove { zkey, witness, flags } => {
            make(global, &[&zkey], &witness, &flags, output).await
        }
        Groth16Command::Fullprove { input, wasm, zkey, flags } => {
            let made = make(global, &[&zkey, &wasm], &input, &flags, output).await;
            made.map_err(|failure| circom::name_missing_inputs(failure, &wasm, &input))
        }
        Groth16Command::Verify { key, public, proof, min_security } => {
            check(&key, &public, &proof, min_security, output)
        }
    }
}

/// Prints a statement's notes to standard error, because these commands do not print the statement.
fn print_warnings(statement: &Statement) {
    statement.notes.iter().for_each(|note| progress::warn(note));
}

/// A proof, its statement, and the object that `--json` prints.
type MadeProof = (Proof, Statement, Value);

async fn make(
    global: &Global,
    circuit: &[&Path],
    input: &Path,
    flags: &Groth16Flags,
    output: Output,
) -> Result<Exit> {
    let settings = Settings::from_environment()?;
    let key = CircuitFiles::new(circuit)?;
    if !key.is_a_zkey()? {
        return Err(Failure::input("it is not a .zkey file").about(key.name()));
    }
    // Only a worker knows what to do when a GPU fails.
    let needs = Needs::to_prove(1, flags.device, &settings);
    let uses_a_service = global.has_storage() || needs != Needs::Workers(None);
    let large = LargeWitness::at(input);
    let witness = match large {
        Some(_) if uses_a_service => Vec::new(),
        Some(_) => files::read_with_fixed_limit(input, u64::MAX)?,
        None => files::read(input, settings.limits.max_request_bytes)?,
    };
    let device = proto::Device::from(flags.device).into();
    let spec = JobSpec { witness, device, ..JobSpec::default() };
    let new = ProofFiles::create(&flags.proof, Some(&flags.public), &[circuit, &[input]].concat())?;

    let (proof, statement, object) = if uses_a_service {
        global.note_inherited_server();
        global
            .with_client(&settings, needs, async |client| {
                prove_with_service(&client, &key, spec, large, input, flags.device).await
            })
            .await?
    } else {
        let (limits, input, stop) = (settings.catalog_limits(), input.to_owned(), signals::stop()?);
        tokio::select! {
            made = tokio::task::spawn_blocking(move || prove_locally(&Catalog::new(limits), &key, spec, &input)) => made??,
            () = stop => return Err(Failure::interrupted()),
        }
    };
    new.write_exported(proof)?;
    print_warnings(&statement);
    let own = json!({ "file": flags.proof.to_string_lossy(), "public_file": flags.public.to_string_lossy() });
    let to_stderr = files::is_standard(&flags.proof) || files::is_standard(&flags.public);
    Output { to_stderr, ..output }.print(&merged([object, own]), &[]).map(|()| Exit::Done)
}

async fn prove_with_service(
    client: &Client,
    key: &CircuitFiles,
    spec: JobSpec,
    large: Option<LargeWitness>,
    input: &Path,
    device: Device,
) -> Result<MadeProof> {
    let spec = JobSpec { circuit: circuits::reference_of(client, key).await?, ..spec };
    let accepted = LargeWitness::submit(large, client, spec, async |spec| client.start(spec).await);
    let accepted = accepted.await.map_err(|error| prove::with_input_name(Some(input), error))?;
    let job = prove::finish(client, accepted, Some(input)).await?.job;
    prove::note_if_not_on_gpu(device, &job);
    let (proof, object) = (client.export(&job.id, ProofFormat::Snarkjs).await?, job_json(&job));
    Ok((proof, job.statement.unwrap_or_default(), object))
}

/// Proves in this process, without a service. When no job is to be kept, copying the key into a
/// database would take longer than the proof.
fn prove_locally(
    catalog: &Catalog,
    key: &CircuitFiles,
    spec: JobSpec,
    input: &Path,
) -> Result<MadeProof> {
    let (circuit, control) = (key.read(catalog)?, Control::with_threads(cores()));
    let make = || {
        let plan = catalog.plan(catalog_request(circuit.clone(), spec))?;
        let (bits, trusted_setup) = (plan.level.security_bits, plan.level.trusted_setup);
        let file =
            catalog.prove(&circuit, &plan.statement, &plan.options, &plan.witness, &control)?;
        let statement = catalog.self_check(&circuit, &plan.statement, bits, &file, &control)?;
        Ok((
            catalog.export(Format::Snarkjs, &file, None)?,
            statement_message(catalog, statement, bits, trusted_setup),
        ))
    };
    let (exported, statement) =
        make().map_err(|error: proofmill_core::Error| match error.field {
            Some("witness") => Failure::from(error).about(input.display()),
            _ => Failure::from(error).about(key.name()),
        })?;
    let object = statement_json(Some(&statement));
    Ok((exported_message(exported).proof.expect("an exported proof"), statement, object))
}

/// Verifies a proof without a service: the verifier has the key, and trusts nobody else.
fn check(
    key: &Path,
    public: &Path,
    proof: &Path,
    min_security_bits: Option<u32>,
    output: Output,
) -> Result<Exit> {
    let settings = Settings::from_environment()?;
    let (catalog, control) = (Catalog::new(settings.catalog_limits()), Control::default());
    let read = |path| files::read(path, settings.limits.max_request_bytes);
    let circuit = Some(CircuitFiles::new(&[key])?.read(&catalog)?);
    let snarkjs = SnarkjsFiles { public: Some(read(public)?), proof: read(proof)? };
    let expected = Expected { circuit, min_security_bits, ..Expected::default() };

    let verification = catalog.start_verifying_snarkjs(&snarkjs, &expected, &control);
    let mut verdict =
        verification.and_then(|verification| verification.finish(&control)).map_err(|error| {
            let at_fault = match error.field {
                Some("circuit") => key,
                Some("public_values") => public,
                _ => proof,
            };
            Failure::from(error).about(at_fault.display())
        })?;
    if let Some(reason) = verdict.reason.as_mut().filter(|it| it.field == Some("public_values")) {
        reason.message = format!("{}: {}", public.display(), reason.message);
    }
    let answer = verdict_message(&catalog, verdict);
    answer.statement.iter().for_each(print_warnings);
    Report::on(proof.into()).print(Ok(answer), output)
}
