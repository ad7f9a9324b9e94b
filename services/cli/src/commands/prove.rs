use std::path::{Path, PathBuf};
use std::time::Duration;

use proofmill_catalog::Circuit;
use proofmill_client::proto::{self, JobSpec};
use proofmill_client::{Accepted, Client, Proof};

use super::circuits;
use crate::args::{Global, Priority, ProofOptions, Prove, Settings};
use crate::failure::{Exit, Failure, Result};
use crate::files::{self, NewFile};
use crate::output::{Output, job_json, job_rows, print_proof};
use crate::progress;
use crate::service::embedded::Needs;

/// A job that ends sooner shows no progress bar.
const QUICK: Duration = Duration::from_millis(250);

impl ProofOptions {
    /// The request. With no input, the witness is that of `sample`.
    pub(super) fn spec(
        &self,
        circuit: &str,
        settings: &Settings,
        sample: Option<&Circuit>,
    ) -> Result<JobSpec> {
        let params = self.statement.params()?;
        let context = self.statement.context()?.unwrap_or_default();
        let witness = match (self.input.read(settings.limits.max_request_bytes)?, sample) {
            (Some(witness), _) => witness,
            (None, Some(circuit)) => circuit.sample_witness(&params)?.expose().to_vec(),
            (None, None) => return Err(Failure::input("give --text, --hex or --input")),
        };
        Ok(JobSpec {
            circuit: circuit.into(),
            system: self.statement.system.clone().unwrap_or_default(),
            effort: self.effort(),
            witness,
            params,
            context,
            ..JobSpec::default()
        })
    }
}

pub(super) async fn run(global: &Global, args: Prove, output: Output) -> Result<Exit> {
    if args.no_wait {
        global.require_keeping("--no-wait")?;
    }
    let read = [
        args.proof.input.file.as_deref(),
        Some(Path::new(&args.circuit)).filter(|_| circuits::is_path(&args.circuit)),
    ];
    for (path, what) in read.into_iter().zip(["--input", "the circuit"]) {
        if args.output.as_deref().zip(path).is_some_and(|(a, b)| files::is_same(a, b)) {
            return Err(Failure::input(format!(
                "the proof would overwrite {what}; give another -o"
            )));
        }
    }
    let settings = Settings::from_environment()?;
    let mut spec = args.proof.spec(&args.circuit, &settings, None)?;
    spec.idempotency_key = args.idempotency_key.unwrap_or_default();
    spec.set_priority(match args.priority {
        Priority::Low => proto::Priority::Low,
        Priority::Normal => proto::Priority::Normal,
        Priority::High => proto::Priority::High,
    });

    if args.no_wait {
        let submit = async |client: Client| {
            spec.circuit = circuits::reference(&client, &args.circuit).await?;
            let job = client.submit(spec).await?;
            output.print(&job_json(&job), &job_rows(&job)).map(|()| Exit::Done)
        };
        return global.with_client(&settings, Needs::NoWorkers, submit).await;
    }

    let mut kept_as = None;
    let prove = async |client: Client| {
        let named = args.output.as_deref().map(NewFile::create).transpose()?;
        spec.circuit = circuits::reference(&client, &args.circuit).await?;
        let accepted = client.start(spec).await?;
        // The id names a file, so it is trusted no further than a UUID's alphabet.
        let id: String =
            accepted.id().chars().filter(|c| c.is_ascii_hexdigit() || *c == '-').collect();
        let path = args.output.clone().unwrap_or_else(|| PathBuf::from(format!("{id}.proof")));
        kept_as = global.keeps().then_some(id);
        let mut file = named.map_or_else(|| NewFile::create(&path), Ok)?;
        let proof = finish(&client, accepted).await?;
        file.write(&proof.file)?;
        file.finish()?;
        kept_as = None;
        print_proof(output, &proof.job, &path, global, Some(&args.circuit)).map(|()| Exit::Done)
    };
    global.with_client(&settings, Needs::Workers, prove).await.map_err(|failure| match kept_as {
        Some(id) if !failure.message.contains(&format!("job {id}")) => Failure {
            message: format!("{}; job {id} is kept: see `proofmill jobs`", failure.message),
            ..failure
        },
        _ => failure,
    })
}

async fn finish(client: &Client, accepted: Accepted) -> Result<Proof> {
    let id = accepted.id().to_owned();
    let showing = async {
        tokio::time::sleep(QUICK).await;
        // The bar is a courtesy: the call itself reports whatever goes wrong.
        client.wait(&id, progress::of_job()).await.ok();
        std::future::pending().await
    };
    tokio::select! {
        proof = accepted.finish() => Ok(proof?),
        never = showing => never,
    }
}
