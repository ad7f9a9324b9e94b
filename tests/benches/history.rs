//! Times submitting, listing, sweeping and scraping with a million finished jobs, and compares the
//! times with those for a thousand jobs.
//!
//! Run `cargo build --release && cargo bench --bench history`. The two databases take turns.
#![allow(clippy::unwrap_used, reason = "a benchmark reports by panicking")]

use std::time::Duration;

use prometheus::Registry;
use proofmill_client::Client;
use proofmill_client::proto::job_spec::Effort;
use proofmill_client::proto::{JobSpec, JobState, ListJobsRequest};
use proofmill_jobs::{Database, Keyring, Migrate, Queue, Storage, SweepSettings};
use proofmill_tests::{Daemon, Deployment, HANG, median, milliseconds};

const ROUNDS: usize = 300;
const STEPS: [&str; 6] =
    ["submit", "wait for the proof", "list", "list the failed", "sweep", "scrape"];
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

struct Subject {
    service: Daemon,
    client: Client,
    /// Direct access to the storage, because no API call runs a sweep.
    storage: Storage,
    times: [Vec<f64>; STEPS.len()],
    _deployment: Deployment,
}

fn spec(key: String) -> JobSpec {
    JobSpec {
        circuit: "sha256".into(),
        effort: Some(Effort::Repetitions(1)),
        idempotency_key: key,
        ..JobSpec::default()
    }
}

impl Subject {
    async fn new(deployment: Deployment, history: i64) -> Self {
        let service = deployment.serve("").await;
        service.client().await.prove(spec(String::new())).await.unwrap();
        service.stop().await;
        deployment.add_history(history).await;
        let store = match &deployment.servers {
            Some((postgres, _)) => {
                postgres.execute("VACUUM").await;
                postgres.execute("CHECKPOINT").await;
                Database::postgres(&postgres.url, Migrate::Refuse, HANG).await
            }
            None => {
                Database::sqlite(&deployment.folder.path("proofmill-data"), Migrate::Refuse).await
            }
        };
        let storage = Storage::new(
            "worker",
            store.unwrap(),
            None,
            Queue::memory(),
            Keyring::random().unwrap(),
            &[],
            &Registry::new(),
        );
        let service = deployment.serve("").await;
        Self {
            client: service.client().await,
            service,
            storage,
            times: Default::default(),
            _deployment: deployment,
        }
    }

    async fn round(&mut self, number: usize) {
        let (client, mut id) = (&self.client, String::new());
        let list = async |state: JobState| {
            client
                .list_jobs(ListJobsRequest { state: state.into(), ..Default::default() })
                .await
                .unwrap()
        };
        let settings = SweepSettings {
            grace: Duration::ZERO,
            queue_timeout: Some(WEEK),
            oversize_timeout: WEEK,
            retention: Some(WEEK),
        };
        let times = [
            milliseconds(async { id = client.submit(spec(number.to_string())).await.unwrap().id })
                .await,
            milliseconds(async { client.wait(&id, |_| ()).await.unwrap() }).await,
            milliseconds(list(JobState::Unspecified)).await,
            milliseconds(list(JobState::Failed)).await,
            milliseconds(async { self.storage.sweeper.sweep_once(&settings).await.unwrap() }).await,
            milliseconds(self.service.metric("proofmill_stored_bytes")).await,
        ];
        self.times.iter_mut().zip(times).for_each(|(all, time)| all.push(time));
    }
}

async fn compare(name: &str, deploy: impl AsyncFn() -> Deployment) {
    let mut few = Subject::new(deploy().await, 1000).await;
    let mut many = Subject::new(deploy().await, 1_000_000).await;
    for number in 0..ROUNDS {
        few.round(number).await;
        many.round(number).await;
    }
    println!(
        "{name}: median ms with a thousand, with a million, and their ratio. Target: at most 2."
    );
    for ((step, few), many) in STEPS.iter().zip(few.times).zip(many.times) {
        let (few, many) = (median(few), median(many));
        println!("{step:<20}{few:>8.2}{many:>8.2}{:>8.2}", many / few);
    }
}

#[tokio::main]
async fn main() {
    compare("PostgreSQL", Deployment::on_disk).await;
    compare("SQLite", Deployment::embedded).await;
}
