//! A PostgreSQL that answers but takes no writes: it is read-only, demoted or locked.

use std::time::Duration;

use futures_util::future::join_all;
use proofmill_client::StatusCode;
use proofmill_tests::{Daemon, Deployment, Postgres, REPLICATED, Setup, eventually, within};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::requests::{proved, readiness, refused, slow, tiny, until_metric, until_running};

const DATABASE_UP: &str = "proofmill_database_up";
const PROOFS_MADE: &str = r#"proofmill_prove_seconds_count{device="cpu",system="zkboo"}"#;

async fn until_ready(api: &Daemon, worker: &Daemon, is_ready: bool) {
    let agree = async || {
        let all = [&readiness(api).await[..], &[worker.get("/readyz").await.0 == 200]].concat();
        (all == [is_ready; 3]).then_some(())
    };
    eventually("the probes", agree).await;
    until_metric(worker, DATABASE_UP, is_ready.into()).await;
}

async fn primary_and_standby() -> (Deployment, Postgres) {
    let deployment =
        Deployment::servers_with(Setup { flags: REPLICATED, ..Setup::default() }).await;
    deployment.folder.run("migrate").await.ok();
    let standby = deployment.postgres().start_standby().await;
    (deployment, standby)
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_read_only_spell_fails_the_probes_and_costs_no_proof() {
    let deployment = Deployment::own_servers().await;
    let (api, postgres) = (deployment.serve("--workers 0 --lease 3").await, deployment.postgres());
    let (client, worker) = (api.client().await, deployment.worker("--lease 3").await);
    let held = postgres.execute("BEGIN; LOCK TABLE proof_chunks").await;
    let id = client.submit(slow()).await.unwrap().id;
    until_running(&client, &id).await;
    postgres.set_read_only(true).await;
    until_ready(&api, &worker, false).await;
    // A transaction that began before the spell could still write.
    postgres
        .execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'",
        )
        .await;
    drop(held);

    refused(client.submit(tiny("a")).await, StatusCode::Unavailable, "DATABASE_UNAVAILABLE");
    until_metric(&worker, PROOFS_MADE, 1.0).await;
    sleep(Duration::from_secs(7)).await;
    assert!([&api, &worker].iter().all(|daemon| daemon.log().contains("read-only")));
    postgres.set_read_only(false).await;
    until_ready(&api, &worker, true).await;
    assert_eq!(proved(&client, &id, &slow()).await.attempts, 1);
    assert_eq!(worker.metric(PROOFS_MADE).await, 1.0);
}

/// Stands for a name in DNS. Each new connection goes to the address in `route`, and old ones stay where they are.
/// While `is_silent` holds an address, connections to it carry nothing and never close.
async fn moving_address(
    route: watch::Receiver<String>,
    is_silent: watch::Receiver<String>,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let (server, mut is_silent) = (route.borrow().clone(), is_silent.clone());
            tokio::spawn(async move {
                let Ok(mut far) = TcpStream::connect(&server).await else { return };
                near.set_nodelay(true).and(far.set_nodelay(true)).unwrap();
                tokio::select! {
                    biased;
                    _ = is_silent.wait_for(|silent| *silent == server) => {}
                    _ = copy_bidirectional(&mut near, &mut far) => return,
                }
                std::future::pending::<()>().await;
            });
        }
    });
    address
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn work_moves_from_a_demoted_primary_and_then_from_a_silent_one() {
    let (deployment, second) = primary_and_standby().await;
    let first = deployment.postgres();
    let (route, silent) = (watch::Sender::new(first.address()), watch::Sender::default());
    let name = moving_address(route.subscribe(), silent.subscribe()).await;
    let flag = format!("--database-url {}", first.url.replace(&first.address(), &name));
    let (api, worker) =
        (deployment.serve(&format!("--workers 0 {flag}")).await, deployment.worker(&flag).await);
    let client = api.client().await;
    let before = within("a proof", client.prove(tiny("a"))).await.unwrap().job.id;

    // The name still leads to the old primary when that comes back as a standby.
    first.step_down_for(&second).await;
    second.promote().await;
    worker.logged("read-only").await;
    until_ready(&api, &worker, false).await;
    route.send_replace(second.address());
    until_ready(&api, &worker, true).await;
    within("a proof", client.prove(tiny("b"))).await.unwrap();

    second.until_copied().await;
    silent.send_replace(second.address());
    let stuck = client.job(&before);
    let fail_over = async {
        until_ready(&api, &worker, false).await;
        first.promote().await;
        route.send_replace(first.address());
        until_ready(&api, &worker, true).await;
    };
    refused(tokio::join!(stuck, fail_over).0, StatusCode::Unavailable, "DATABASE_UNAVAILABLE");
    within("a proof", client.prove(tiny("c"))).await.unwrap();
    proved(&client, &before, &tiny("a")).await;
    // Nobody waited out the 30 seconds that a statement may take.
    assert!([&api, &worker].iter().all(|daemon| !daemon.log().contains("no answer in 33")));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_url_with_two_hosts_follows_the_primary() {
    let (deployment, second) = primary_and_standby().await;
    let first = deployment.postgres();
    let demand = "?target_session_attrs=read-write";
    deployment
        .folder
        .run(&format!("migrate --database-url {}{demand}", second.url))
        .await
        .fails(3, "is read-only");

    let url =
        first.url.replace(&first.address(), &format!("{},{}", second.address(), first.address()));
    let service = deployment.serve(&format!("--database-url {url}{demand}")).await;
    let client = service.client().await;
    within("a proof", client.prove(tiny("a"))).await.unwrap();
    first.step_down_for(&second).await;
    second.promote().await;
    eventually("a proof", async || client.prove(tiny("b")).await.ok()).await;
    assert_eq!(second.count("SELECT count(*) FROM jobs WHERE state = 'succeeded'").await, 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn callers_who_give_up_on_a_lock_leave_no_backends_behind() {
    let deployment = Deployment::servers().await;
    let (service, postgres) = (deployment.serve("").await, deployment.postgres());
    let client = service.client().await;
    let held = postgres.execute("BEGIN; LOCK TABLE jobs").await;
    let backends = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'proofmill'";
    let mut most = 0;
    for _ in 0..30 {
        let impatient =
            |_| timeout(Duration::from_millis(200), client.list_jobs(Default::default()));
        assert!(
            join_all((0..20).map(impatient))
                .await
                .iter()
                .all(|answer| !matches!(answer, Ok(Ok(_))))
        );
        most = most.max(postgres.count(backends).await);
    }
    assert!((10..=23).contains(&most), "{most}");
    assert_eq!(readiness(&service).await, [false; 2]);
    service.logged("lock timeout").await;
    drop(held);
    eventually("readiness", async || (readiness(&service).await == [true; 2]).then_some(())).await;
    within("a proof", client.prove(tiny("a"))).await.unwrap();
}

/// Such a commit obeys no timeout, and its backend does not notice that the client has gone.
#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn commits_that_wait_for_a_lost_standby_fail_the_probes_and_do_not_pile_up() {
    let deployment = Deployment::own_servers().await;
    let (service, postgres) = (deployment.serve("--lease 3").await, deployment.postgres());
    let client = service.client().await;
    postgres.execute("ALTER SYSTEM SET synchronous_standby_names = 'gone'").await;
    postgres.execute("SELECT pg_reload_conf()").await;
    service.logged("waiting for a synchronous standby").await;
    assert_eq!(readiness(&service).await, [false; 2]);
    sleep(Duration::from_secs(12)).await;
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    assert!((1..=8).contains(&postgres.count(waiting).await));

    postgres.execute("ALTER SYSTEM RESET synchronous_standby_names").await;
    postgres.execute("SELECT pg_reload_conf()").await;
    eventually("readiness", async || (readiness(&service).await == [true; 2]).then_some(())).await;
    within("a proof", client.prove(tiny("a"))).await.unwrap();
}
