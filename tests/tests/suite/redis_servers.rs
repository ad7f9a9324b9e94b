//! Redis as a cluster, behind Sentinel, as Valkey, and with rights that do not suffice.
//!
//! Wherever polling is off, a job goes through Redis both ways or not at all.

use std::time::Duration;

use futures_util::future::join_all;
use proofmill_tests::{Daemon, Deployment, Program, eventually, free_port, within};
use tokio::time::timeout;

use crate::requests::{tiny, until_metric};

const REDIS_UP: &str = "proofmill_redis_up";
/// The rights that the manual lists.
const RIGHTS: &str =
    "~proofmill:* &proofmill:* +xadd +xreadgroup +xgroup +publish +subscribe +ping";

async fn server(program: &str, config: &str) -> (Program, u16) {
    let port = free_port();
    let config = format!("bind 127.0.0.1\nport {port}\n{config}");
    (Program::start(program, &config, port).await, port)
}

async fn ask<T: redis::FromRedisValue>(port: u16, command: &str) -> T {
    try_asking(port, command).await.unwrap()
}

async fn try_asking<T: redis::FromRedisValue>(port: u16, command: &str) -> redis::RedisResult<T> {
    let client = redis::Client::open(("127.0.0.1", port)).unwrap();
    let config =
        redis::AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
    let mut connection = client.get_multiplexed_async_connection_with_config(&config).await?;
    redis::Cmd::new().arg(command.split(' ').collect::<Vec<_>>()).query_async(&mut connection).await
}

/// Asks again after an error, because Sentinel disconnects the clients of the replica that it promotes.
async fn until_it_says(port: u16, command: &str, text: &str) {
    eventually(text, async || {
        let answer = try_asking::<redis::Value>(port, command).await.ok()?;
        format!("{answer:?}").contains(text).then_some(())
    })
    .await;
}

async fn without_polling(deployment: &Deployment, url: &str) -> [Daemon; 2] {
    let flags = format!("--poll 0 --redis-url {url}");
    let daemons =
        [deployment.serve(&format!("--workers 0 {flags}")).await, deployment.worker(&flags).await];
    let client = daemons[0].client().await;
    for system in ["zkboo", "vole"] {
        let spec = proofmill_client::proto::JobSpec {
            system: system.into(),
            ..crate::requests::spec("a")
        };
        within("a proof", client.prove(spec)).await.unwrap();
    }
    for daemon in &daemons {
        until_metric(daemon, REDIS_UP, 1.0).await;
    }
    daemons
}

async fn a_cluster_carries_tickets_and_events(program: &str) {
    let node = async |_| {
        let bus = free_port();
        let user = format!("user proofmill on >secret {RIGHTS} +cluster|slots");
        let (node, port) =
            server(program, &format!("cluster-enabled yes\ncluster-port {bus}\n{user}")).await;
        (node, port, bus)
    };
    let nodes = join_all((0..3).map(node)).await;
    for ((_, port, _), slots) in nodes.iter().zip(["0 5000", "5001 10000", "10001 16383"]) {
        ask::<()>(*port, &format!("CLUSTER ADDSLOTSRANGE {slots}")).await;
        ask::<()>(*port, &format!("CLUSTER MEET 127.0.0.1 {} {}", nodes[0].1, nodes[0].2)).await;
    }
    for (_, port, _) in &nodes {
        until_it_says(*port, "CLUSTER INFO", "cluster_state:ok").await;
    }
    let deployment = Deployment::servers().await;
    // At most one of the first two nodes has the streams. Nothing listens on the port before the second.
    for hosts in [
        format!("127.0.0.1:{}", nodes[0].1),
        format!("127.0.0.1:{},127.0.0.1:{}", free_port(), nodes[1].1),
    ] {
        join_all(
            without_polling(&deployment, &format!("redis://proofmill:secret@{hosts}"))
                .await
                .map(Daemon::stop),
        )
        .await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_redis_cluster_works() {
    a_cluster_carries_tickets_and_events("redis-server config").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Valkey: run tests/run"]
async fn valkey_works_alone_and_as_a_cluster() {
    let (deployment, (_valkey, port)) =
        tokio::join!(Deployment::servers(), server("valkey-server config", ""));
    without_polling(&deployment, &format!("redis://127.0.0.1:{port}")).await;
    a_cluster_carries_tickets_and_events("valkey-server config").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn the_master_that_sentinel_chooses_is_followed() {
    let common =
        format!("repl-diskless-sync-delay 0\nuser proofmill on >secret {RIGHTS} +role +select");
    let (master, master_port) = server("redis-server config", &common).await;
    let (_replica, replica_port) =
        server("redis-server config", &format!("{common}\nreplicaof 127.0.0.1 {master_port}"))
            .await;
    until_it_says(replica_port, "INFO replication", "master_link_status:up").await;
    let watch = format!(
        "sentinel monitor main 127.0.0.1 {master_port} 1\nsentinel down-after-milliseconds main 3000\n\
         sentinel failover-timeout main 5000\nrequirepass watcher"
    );
    let (_sentinel, port) = server("redis-server config --sentinel", &watch).await;

    let deployment = Deployment::servers().await;
    let url = format!(
        "redis+sentinel://proofmill:secret@127.0.0.1:{port}/main/2?sentinel_password=watcher"
    );
    let [api, worker] = without_polling(&deployment, &url).await;
    drop(master);
    until_metric(&worker, REDIS_UP, 0.0).await;
    until_it_says(replica_port, "ROLE", "master").await;
    for daemon in [&api, &worker] {
        daemon.logged("Redis is back").await;
    }
    let client = api.client().await;
    eventually("a proof", async || {
        timeout(Duration::from_secs(20), client.prove(tiny("b"))).await.ok()
    })
    .await
    .unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_wrong_password_or_a_missing_right_shows_in_the_log_and_the_metric() {
    let deployment = Deployment::servers().await;
    let (_redis, port) = server("redis-server config", "").await;
    let grant = async |rights: &str| {
        ask::<()>(port, &format!("ACL SETUSER proofmill on >secret {rights}")).await
    };
    let serve = async |password| {
        deployment
            .serve(&format!("--redis-url redis://proofmill:{password}@127.0.0.1:{port}"))
            .await
    };
    grant(RIGHTS).await;
    let service = serve("hunter2").await;
    until_metric(&service, REDIS_UP, 0.0).await;
    within("a proof", service.client().await.prove(tiny("a"))).await.unwrap();
    let log = service.stop().await;
    assert!(log.contains("WRONGPASS") && !log.contains("hunter2"), "{log}");

    for command in ["xadd", "publish", "subscribe", "xreadgroup"] {
        grant(&format!("-{command}")).await;
        let service = serve("secret").await;
        service.logged(&format!("'{command}'")).await;
        within("a proof", service.client().await.prove(tiny("a"))).await.unwrap();
        assert_eq!(service.metric(REDIS_UP).await, 0.0, "{command}");
        grant(RIGHTS).await;
        until_metric(&service, REDIS_UP, 1.0).await;
    }
}
