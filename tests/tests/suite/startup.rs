//! What `serve`, `worker` and `migrate` say when they cannot start, and how `serve` stops.

use futures_util::{StreamExt, stream};
use proofmill_client::StatusCode;
use proofmill_proto::WatchJobRequest;
use proofmill_proto::proof_service_client::ProofServiceClient;
use proofmill_tests::{Deployment, Folder, SEAL_KEY, within};

use crate::requests::{proved, slow, tiny, until_running};

const PORTS: &str = "--listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0";

#[tokio::test]
async fn a_bad_setting_gets_one_line_that_shows_no_secret() {
    // The socket is bound but not listening, so nothing else can use its port.
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = reserved.local_addr().unwrap();
    let urls =
        format!("--database-url postgres://u:hunter2@{closed}/db --redis-url redis://{closed}");
    let mut folder = Folder::default();
    folder.write("file", "");
    folder.run(&format!("serve {PORTS} {urls}")).await.fails(2, "needs PROOFMILL_SEAL_KEY");
    folder.environment = vec![("PROOFMILL_SEAL_KEY", "hunter2".into())];
    let ran =
        folder.run(&format!("worker {urls}")).await.fails(2, "seal key 1 is not 64 hex digits");
    assert!(!ran.err.contains("hunter2"));

    folder.environment = vec![("PROOFMILL_SEAL_KEY", SEAL_KEY.into())];
    let cases = [
        (format!("serve {PORTS} {urls}"), 3, "cannot connect to PostgreSQL at 127.0.0.1"),
        (format!("worker {urls}"), 3, "refused"),
        (format!("migrate --database-url postgres://u:hunter2@{closed}/db"), 3, "refused"),
        ("migrate --database-url u:hunter2@".into(), 2, "the database URL is not of the form"),
        (format!("worker {urls} --systems plonk"), 2, "no proof system is named \"plonk\""),
        (format!("serve {PORTS} --redis-url redis://:hunter2@{closed}"), 2, "give both"),
        (format!("serve {PORTS} {urls} --data-dir d"), 2, "not both"),
        (format!("serve {PORTS} --data-dir file"), 2, "cannot use the data folder file"),
        (format!("serve {PORTS} --no-migrate"), 3, "run `proofmill migrate`"),
        (format!("serve {PORTS} --lease 0"), 2, "at least 1 second"),
        (format!("serve --listen {closed}"), 3, "cannot listen on"),
        (
            "serve --listen 0.0.0.0:0 --auth keys".into(),
            2,
            "--tls-cert and --tls-key, or --plaintext",
        ),
        ("serve --listen 0.0.0.0:0 --plaintext".into(), 2, "--auth none"),
        (format!("jobs list --server {closed}"), 3, "cannot reach"),
    ];
    for (line, code, cause) in cases {
        assert!(!folder.run(&line).await.fails(code, cause).err.contains("hunter2"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_worker_needs_the_schema_and_tolerates_a_newer_one() {
    let deployment = Deployment::servers().await;
    deployment.folder.run("worker").await.fails(3, "run `proofmill migrate`");
    deployment.folder.run("migrate").await.ok();
    let newer = "INSERT INTO _sqlx_migrations VALUES (9999, 'newer', now(), true, '', 0)";
    deployment.postgres().execute(newer).await;
    deployment.folder.run("migrate").await.ok();
    let (api, _worker) =
        (deployment.serve("--workers 0 --no-migrate").await, deployment.worker("").await);
    let line = format!("prove sha256 --text 'my secret' -o secret.proof --server {}", api.url());
    assert_eq!(deployment.folder.json(&line).await["state"], "succeeded");
}

#[tokio::test]
async fn sigterm_ends_waiting_calls_and_a_restart_finishes_their_jobs() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 1 --drain 0").await;
    let client = service.client().await;
    let jobs = client.submit_batch(vec![slow(), slow(), tiny("a")]).await.unwrap();
    let mut stub = ProofServiceClient::connect(service.url()).await.unwrap();
    let mut watch =
        stub.watch_job(WatchJobRequest { id: jobs[2].id.clone() }).await.unwrap().into_inner();
    watch.message().await.unwrap();
    until_running(&client, &jobs[0].id).await;
    service.stop().await;
    assert_eq!(
        within("the end", watch.message()).await.unwrap_err().code(),
        StatusCode::Unavailable
    );

    let service = deployment.serve("").await;
    let client = service.client().await;
    for (job, spec) in jobs.iter().zip([slow(), slow(), tiny("a")]) {
        assert_eq!(proved(&client, &job.id, &spec).await.attempts, 1);
    }
}

#[tokio::test]
async fn a_draining_replica_ends_waits_and_lets_other_calls_finish() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0 --drain 100").await;
    let client = service.client().await;
    let id = client.submit(tiny("a")).await.unwrap().id;
    let mut stub = ProofServiceClient::connect(service.url()).await.unwrap();
    let mut watch = stub.watch_job(WatchJobRequest { id }).await.unwrap().into_inner();
    watch.message().await.unwrap();
    let (requests, mut outgoing) = tokio::sync::mpsc::channel(1);
    let mut answers =
        client.verify_stream(stream::poll_fn(move |cx| outgoing.poll_recv(cx))).await.unwrap();

    service.signal(rustix::process::Signal::TERM);
    assert_eq!(
        within("the end", watch.message()).await.unwrap_err().code(),
        StatusCode::Unavailable
    );
    requests.send(Default::default()).await.unwrap();
    assert_eq!(answers.next().await.unwrap().unwrap().unwrap_err().code, "INVALID_FIELD");
    drop(requests);
    assert!(answers.next().await.is_none());
    service.logged("stopped").await;
}

#[tokio::test]
async fn a_missing_seal_key_is_not_replaced_while_a_job_needs_it() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("--workers 0").await;
    let id = service.client().await.submit(tiny("a")).await.unwrap().id;
    service.stop().await;
    let folder = &deployment.folder;
    let (key, path) =
        (folder.read("proofmill-data/seal.key"), folder.path("proofmill-data/seal.key"));
    std::fs::remove_file(&path).unwrap();
    for line in [&format!("serve {PORTS}"), "jobs list --data-dir proofmill-data"] {
        folder.run(line).await.fails(2, "seal.key is missing");
        assert!(!path.exists());
    }

    folder.write("proofmill-data/seal.key", key);
    let service = deployment.serve("").await;
    proved(&service.client().await, &id, &tiny("a")).await;
    service.stop().await;
    std::fs::remove_file(&path).unwrap();
    deployment.serve("").await.logged("making a new seal key").await;
}
