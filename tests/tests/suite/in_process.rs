//! The service within the test's own process, with no binary and no flags.

use std::time::Duration;

use proofmill_client::Client;
use proofmill_client::proto::JobState;
use proofmill_server::{ApiConfig, Config, Error, Server, StorageLocation, WorkerConfig, start};
use proofmill_tests::{Deployment, eventually, within};

use crate::circom::job;
use crate::requests::{proved, spec};

fn in_folder(deployment: &Deployment) -> Config {
    let path = deployment.folder.path("proofmill-data");
    Config { storage: StorageLocation::Folder { path, seal_keys: None }, ..Config::default() }
}

fn client_of(server: &Server) -> Client {
    Client::from_channel(server.channel())
}

#[tokio::test]
async fn a_server_answers_in_memory_and_on_its_port_until_it_is_stopped() {
    let api = ApiConfig { listen: Some(([127, 0, 0, 1], 0).into()), ..ApiConfig::default() };
    let server = start(Config { api: Some(api), ..Config::default() }).await.unwrap();
    let url = format!("http://{}", server.address.unwrap());

    let id = client_of(&server).submit(spec("abc")).await.unwrap().id;
    proved(&Client::connect(&url).await.unwrap(), &id, &spec("abc")).await;

    within("the server to stop", server.stop()).await.unwrap();
    assert!(Client::connect(&url).await.is_err());
}

#[tokio::test]
async fn a_server_that_must_have_api_keys_does_not_start_without_one() {
    let api = ApiConfig { must_have_api_keys: true, ..ApiConfig::default() };
    let started = start(Config { api: Some(api), ..Config::default() }).await;
    assert!(matches!(started, Err(Error::NoApiKeys)));
}

/// The worker has room for one long job, so it hands the second back.
#[tokio::test(flavor = "multi_thread")]
async fn a_database_error_while_handing_a_job_back_costs_it_no_attempt() {
    let deployment = Deployment::embedded().await;
    let api = start(Config { worker: None, ..in_folder(&deployment) }).await.unwrap();
    let client = client_of(&api);
    let jobs = client.submit_batch(vec![job("fake-long", "no secret"); 2]).await.unwrap();

    // FAIL keeps what the trigger wrote, so the first two tries fail and the third succeeds.
    let refuse_twice = "
        CREATE TABLE refusals (at INTEGER);
        CREATE TRIGGER refuse_twice BEFORE UPDATE ON jobs
        WHEN NEW.attempts < OLD.attempts AND (SELECT count(*) FROM refusals) < 2
        BEGIN
            INSERT INTO refusals VALUES (1);
            SELECT RAISE(FAIL, 'refused by the test');
        END";
    deployment.execute(refuse_twice.into()).await;

    let worker = Config {
        api: None,
        worker: Some(WorkerConfig { threads: 2, ..WorkerConfig::default() }),
        lease: Duration::from_secs(3600),
        ..in_folder(&deployment)
    };
    let worker = start(worker).await.unwrap();
    eventually("the job to be handed back", async || {
        let is_refused = deployment.count("SELECT count(*) FROM refusals").await == 2;
        let job = client.job(&jobs[1].id).await.unwrap();
        (is_refused && job.state() == JobState::Queued).then(|| assert_eq!(job.attempts, 0))
    })
    .await;

    within("the worker to stop", worker.stop()).await.unwrap();
    within("the API to stop", api.stop()).await.unwrap();
}
