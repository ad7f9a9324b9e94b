//! How jobs that run for hours are scheduled. The job here is a fake that never ends.

use futures_util::FutureExt;
use proofmill_catalog::Catalog;
use proofmill_client::Client;
use proofmill_client::proto::{JobSpec, JobState};
use proofmill_tests::{Deployment, eventually, within};
use tokio::sync::oneshot;

use crate::circom::job;
use crate::requests::{BUSY, proved, spec, until_metric, until_running};

on_both_pairs![a_long_job_whose_worker_dies_resumes_from_its_checkpoint];

pub(crate) const CHECKPOINTS: &str = "SELECT count(checkpoint) FROM jobs";
const RUNNING: &str = "SELECT count(*) FROM jobs WHERE state = 'running'";

/// Returns a job that never ends. The catalog has this circuit only with its feature `faults`.
fn long_job() -> JobSpec {
    job("fake-long", "no secret")
}

/// Waits for the first progress report with at least `least` steps done, and returns that report.
pub(crate) async fn progress(client: &Client, id: &str, least: u64) -> (u64, u64) {
    let (reached, report) = oneshot::channel();
    let mut reached = Some(reached);
    let watching = client.wait(id, |job| {
        if let Some(progress) =
            job.progress.filter(|progress| progress.total > 0 && progress.done >= least)
        {
            reached.take().map(|reached| reached.send((progress.done, progress.total)));
        }
    });
    tokio::select! {
        biased;
        report = within("steps", report) => report.unwrap(),
        ended = watching.boxed_local() => panic!("{ended:?}"),
    }
}

#[test]
fn programs_are_scheduled_as_the_fake_is_and_hashes_are_not() {
    let is_long = |name| Catalog::standard().system(name).unwrap().is_long;
    assert_eq!(["fake-long", "recursive", "zkboo"].map(is_long), [true, true, false]);
}

async fn a_long_job_whose_worker_dies_resumes_from_its_checkpoint(deployment: &Deployment) {
    let first = deployment.serve("--lease 2").await;
    let client = first.client().await;
    let id = client.submit(long_job()).await.unwrap().id;
    progress(&client, &id, 4).await;
    first.kill().await;
    assert_eq!(deployment.count(CHECKPOINTS).await, 1);
    assert!(deployment.count("SELECT cpu_us FROM jobs").await > 0);

    let second = deployment.serve("--lease 2").await;
    assert!(progress(&second.client().await, &id, 0).await.0 >= 4);
}

#[tokio::test]
async fn long_jobs_leave_a_slot_for_short_ones_and_stop_when_cancelled() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 2 --poll 0 --job-timeout 3").await;
    let client = service.client().await;
    let long = client.submit_batch(vec![long_job(); 2]).await.unwrap();
    // Eight steps take longer than `--job-timeout`, which does not apply to them.
    progress(&client, &long[0].id, 8).await;
    for message in ["a", "b", "c"] {
        proved(&client, &client.submit(spec(message)).await.unwrap().id, &spec(message)).await;
    }
    assert_eq!(client.job(&long[1].id).await.unwrap().state(), JobState::Queued);

    client.cancel(&long[0].id).await.unwrap();
    until_running(&client, &long[1].id).await;
    client.cancel(&long[1].id).await.unwrap();
    until_metric(&service, BUSY, 0.0).await;
    assert_eq!(deployment.count(CHECKPOINTS).await, 0);
}

#[tokio::test]
async fn long_jobs_leave_memory_for_short_ones() {
    let deployment = Deployment::embedded().await;
    let api = deployment.serve("--workers 0").await;
    let client = api.client().await;
    let long = client.submit_batch(vec![long_job(); 2]).await.unwrap();
    let both = deployment.count("SELECT sum(memory_bytes) FROM jobs").await;
    api.stop().await;

    let service = deployment.serve(&format!("--workers 4 --memory-bytes {both}")).await;
    let client = service.client().await;
    progress(&client, &long[0].id, 1).await;
    proved(&client, &client.submit(spec("a")).await.unwrap().id, &spec("a")).await;
    assert_eq!(client.job(&long[1].id).await.unwrap().state(), JobState::Queued);
}

#[tokio::test]
async fn a_long_job_has_a_time_limit_of_its_own() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--long-job-timeout 1").await;
    let client = service.client().await;
    let id = client.submit(long_job()).await.unwrap().id;
    let error = within("a job", client.wait(&id, |_| ())).await.unwrap().error.unwrap();
    assert!(error.code == "JOB_TIMEOUT" && error.message.contains("--long-job-timeout"));
}

/// A job on its last attempt runs alone, and no long job may turn that into hours of waiting.
#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_last_attempt_neither_waits_for_a_long_job_nor_outlasts_a_step() {
    const SUSPECT: &str = "UPDATE jobs SET attempts = 2, device = 'cpu' WHERE state = 'queued'";
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let client = api.client().await;
    let long = client.submit(long_job()).await.unwrap().id;
    deployment.postgres().execute(SUSPECT).await;
    let _worker = deployment.worker("--threads 2 --device cpu").await;
    until_running(&client, &long).await;
    proved(&client, &client.submit(spec("a")).await.unwrap().id, &spec("a")).await;
    assert_eq!(client.job(&long).await.unwrap().attempts, 1);

    // The job asks for a GPU, so that it stays queued until it has been marked as a suspect.
    let mut short = spec("b");
    short.set_device(proofmill_client::proto::Device::Gpu);
    let id = client.submit(short).await.unwrap().id;
    deployment.postgres().execute(SUSPECT).await;
    assert_eq!(proved(&client, &id, &spec("b")).await.attempts, 3);
    eventually("the long job", async || (deployment.count(RUNNING).await == 1).then_some(())).await;
    assert!(progress(&client, &long, 0).await.0 >= 1);
}
