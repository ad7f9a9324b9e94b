use std::path::Path;
use std::time::Duration;

use proofmill_catalog::{Catalog, Circuit};
use proofmill_client::proto::{self, JobSpec};
use proofmill_client::{Accepted, Client, Proof};
use proofmill_workers::GpuJobs;
use serde_json::json;

use super::blindings::SavedBlindings;
use super::circuits;
use super::export::ProofFiles;
use super::large_witness::LargeWitness;
use crate::args::{Device, Format, Global, Priority, ProofOptions, Prove, Settings, pairs};
use crate::connect::Needs;
use crate::failure::{Exit, Failure, Result};
use crate::output::{
    Output, VerifierHints, WrittenProof, blindings_row, job_json, job_rows, merged, print_proof,
};
use crate::{files, progress};

/// A job that ends within this time shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(250);

impl ProofOptions {
    /// Builds the job's request. If no input was given, the request uses a sample witness for the
    /// circuit `sample`.
    pub(super) fn spec(
        &self,
        circuit: &str,
        settings: &Settings,
        sample: Option<&Circuit>,
    ) -> Result<JobSpec> {
        let spec = self.spec_without_witness(circuit)?;
        let input = self.input.read(settings.limits.max_request_bytes)?;
        let witness = match (self.statement.program.added_to(input)?, sample) {
            (Some(witness), _) => witness,
            (None, Some(circuit)) => {
                let system = self.statement.system.as_deref();
                Catalog::standard().sample_witness(circuit, system, &spec.params)?.expose().to_vec()
            }
            (None, None) => {
                return Err(Failure::input(
                    "give --text, --hex or --input, or for TinyRAM --program",
                ));
            }
        };
        Ok(JobSpec { witness, ..spec })
    }

    pub(super) fn spec_without_witness(&self, circuit: &str) -> Result<JobSpec> {
        let params = self.statement.params()?;
        let context = self.statement.context()?.unwrap_or_default();
        self.statement.program.check_circuit(circuit)?;
        Ok(JobSpec {
            circuit: circuit.into(),
            system: self.statement.system.clone().unwrap_or_default(),
            effort: self.effort(),
            params,
            context,
            device: proto::Device::from(self.device).into(),
            ..JobSpec::default()
        })
    }
}

impl Prove {
    /// Adds what only `prove` has flags for.
    pub(super) fn add_job_flags(&self, spec: &mut JobSpec) -> Result<()> {
        let demanded = self.public.read(true)?;
        if !demanded.is_empty() {
            spec.public_values = [self.proof.statement.program.public_values()?, demanded].concat();
        }
        spec.idempotency_key = self.idempotency_key.clone().unwrap_or_default();
        spec.labels = pairs("--label", "label", &self.labels)?;
        spec.retention = self.retention.and_then(|time| time.try_into().ok());
        spec.set_priority(match self.priority {
            Priority::Low => proto::Priority::Low,
            Priority::Normal => proto::Priority::Normal,
            Priority::High => proto::Priority::High,
        });
        Ok(())
    }
}

pub(super) async fn run(global: &Global, args: Prove, output: Output) -> Result<Exit> {
    if let Some(path) = &args.batch {
        return super::prove_batch::run(global, &args, path, output).await;
    }
    if args.no_wait {
        global.require_storage("--no-wait")?;
    }
    let (input, format) = (args.proof.input.file.as_deref(), args.format);
    let circuit_file = Some(Path::new(&args.circuit)).filter(|_| circuits::is_path(&args.circuit));
    let wasm = circuit_file.map(|path| path.with_extension("wasm"));
    let inputs: Vec<_> =
        [input, circuit_file, wasm.as_deref(), args.public.file()].into_iter().flatten().collect();
    let create =
        |path: &Path| ProofFiles::create(path, format.public_file(path).as_deref(), &inputs);
    let settings = Settings::from_environment()?;
    let large = input.and_then(LargeWitness::at);
    let mut spec = match large {
        Some(_) => args.proof.spec_without_witness(&args.circuit)?,
        None => args.proof.spec(&args.circuit, &settings, None)?,
    };
    args.add_job_flags(&mut spec)?;
    let is_keyed = args.idempotency_key.is_some();

    let proof_file = args.output.as_deref().filter(|path| !files::is_stream(path));
    let folder = proof_file.and_then(Path::parent).unwrap_or(Path::new(""));
    global.note_inherited_server();

    if args.no_wait {
        let submit = async |client: Client| {
            spec.circuit = circuits::reference(&client, &args.circuit).await?;
            let blindings = SavedBlindings::add_to(&mut spec, folder)?;
            let job =
                LargeWitness::submit(large, &client, spec, async |spec| client.submit(spec).await);
            let job = job.await.map_err(|error| refusal(input, &blindings, error))?;
            let file = blindings.as_ref().map(|saved| saved.path.as_path());
            let rows = job_rows(&job).into_iter().chain(file.map(blindings_row));
            let own = json!({ "blindings_file": file.map(Path::to_string_lossy) });
            output.print(&merged([job_json(&job), own]), &Vec::from_iter(rows)).map(|()| Exit::Done)
        };
        return global.with_client(&settings, Needs::NoWorkers, submit).await;
    }

    let (mut kept_as, mut kept_blindings) = (None, None);
    let prove = async |client: Client| {
        let fixed = (format == Format::Snarkjs).then(|| format.file_name("").into());
        let named = args.output.clone().or(fixed).as_deref().map(create).transpose()?;
        spec.circuit = circuits::reference(&client, &args.circuit).await?;
        let blindings = SavedBlindings::add_to(&mut spec, folder)?;
        kept_blindings = blindings.as_ref().map(|saved| saved.path.clone());
        let start =
            async |spec| client.start_for(spec, format.exported().unwrap_or_default()).await;
        let accepted = LargeWitness::submit(large, &client, spec, start).await;
        let accepted = accepted.map_err(|error| refusal(input, &blindings, error))?;
        // The id becomes part of a file name, so keep only the characters that a UUID can have.
        let id: String =
            accepted.id().chars().filter(|c| c.is_ascii_hexdigit() || *c == '-').collect();
        let path = args.output.clone().unwrap_or_else(|| format.file_name(&id).into());
        kept_as = global.has_storage().then_some(id);
        let files = named.map_or_else(|| create(&path), Ok)?;
        let proof = finish(&client, accepted, input).await?;
        match format.exported() {
            Some(format) => files.write_exported(client.export(&proof.job.id, format).await?)?,
            None => files.write(&proof.file)?,
        }
        kept_as = None;
        note_if_not_on_gpu(args.proof.device, &proof.job);
        let circuit_file = match circuit_file {
            Some(typed) => Some(circuits::verifying_file(typed)),
            None if format == Format::Calldata => None,
            None => circuits::save_for_verifiers(&client, &proof.job, &path).await,
        };
        let program = args.proof.statement.program.flags();
        let hints = VerifierHints { circuit_file, program, ..VerifierHints::default() };
        let blindings_file = blindings.as_ref().map(|saved| saved.path.as_path());
        let written = WrittenProof { file: &path, format, hints, blindings_file };
        print_proof(output, &proof.job, &written).map(|()| Exit::Done)
    };
    let needs = match Needs::to_prove(1, args.proof.device, &settings) {
        // The idempotency key may find an earlier job that asked for a GPU.
        Needs::Workers(None) if is_keyed && settings.work.device == Device::Auto => {
            Needs::Workers(Some(GpuJobs::Asked))
        }
        needs => needs,
    };
    global.with_client(&settings, needs, prove).await.map_err(|mut failure| {
        if let Some(id) = kept_as.filter(|id| !failure.message.contains(&format!("job {id}"))) {
            failure.message += &format!("; job {id} is kept: see `proofmill jobs`");
        }
        if let Some(path) = kept_blindings.filter(|path| path.exists()) {
            failure.message += &format!("; the blindings are in {}", path.display());
        }
        failure
    })
}

/// Converts the error of a submission that returned no job. New blindings are discarded only if the
/// service refused the request as bad input, because otherwise a job may exist.
fn refusal(
    input: Option<&Path>,
    blindings: &Option<SavedBlindings>,
    error: proofmill_client::Error,
) -> Failure {
    let failure = with_input_name(input, error);
    if failure.exit == Exit::BadInput {
        blindings.iter().for_each(SavedBlindings::discard_if_new);
    }
    failure
}

/// Converts an error, and adds the name of the input file if the error is about the input.
pub(super) fn with_input_name(input: Option<&Path>, error: proofmill_client::Error) -> Failure {
    let is_about_the_input = matches!(error.field.as_deref(), Some("job.witness" | "data"));
    match input.filter(|input| !files::is_standard(input) && is_about_the_input) {
        Some(input) => Failure::from(error).about(input.display()),
        None => error.into(),
    }
}

pub(super) async fn finish(
    client: &Client,
    accepted: Accepted,
    input: Option<&Path>,
) -> Result<Proof> {
    let id = accepted.id().to_owned();
    let showing = async {
        tokio::time::sleep(PROGRESS_DELAY).await;
        // Errors of the progress bar are ignored, because the call itself reports any failure.
        progress::follow(client, &id).await.ok();
        std::future::pending().await
    };
    tokio::select! {
        proof = accepted.finish() => proof.map_err(|error| with_input_name(input, error)),
        never = showing => never,
    }
}

pub(super) fn note_if_not_on_gpu(asked: Device, job: &proto::Job) {
    if asked == Device::Gpu && job.device() != proto::Device::Gpu {
        progress::note(
            "the GPU failed, or cannot take this circuit or its curve, so the CPU made the proof",
        );
    }
}
