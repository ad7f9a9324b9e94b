//! Connections to PostgreSQL that go silent without closing, as when a firewall forgets them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use proofmill_tests::{Deployment, eventually, within};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::requests::{proved, slow, spec};

/// Returns a database URL that goes through a proxy. The first connection that sends `trigger`
/// receives nothing more.
async fn through_a_proxy(deployment: &Deployment, trigger: &'static str) -> String {
    let url = &deployment.postgres().url;
    let server = deployment.postgres().address();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxied = url.replace(&server, &listener.local_addr().unwrap().to_string());
    let has_fired = Arc::new(AtomicBool::new(false));
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut from_client, mut to_client) = client.into_split();
            let (mut from_server, mut to_server) =
                TcpStream::connect(&server).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_server, &mut to_client).await });
            let has_fired = has_fired.clone();
            tokio::spawn(async move {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(count @ 1..) = from_client.read(&mut buffer).await {
                    let is_trigger =
                        String::from_utf8_lossy(&buffer[..count.min(200)]).contains(trigger);
                    if is_trigger && !has_fired.swap(true, SeqCst) {
                        std::future::pending::<()>().await;
                    }
                    to_server.write_all(&buffer[..count]).await.ok();
                }
            });
        }
    });
    proxied
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_proof_is_stored_over_another_connection() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let url = through_a_proxy(&deployment, "WITH ended").await;
    let worker = deployment.worker(&format!("--lease 100 --database-url {url}")).await;
    let proof = within("a proof", api.client().await.prove(spec("a"))).await.unwrap();
    assert_eq!(proof.job.attempts, 1);
    worker.logged("gave no answer").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn leases_are_renewed_over_another_connection() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let (client, postgres) = (api.client().await, deployment.postgres());
    let held = postgres.execute("BEGIN; LOCK TABLE proof_chunks").await;
    let id = client.submit(slow()).await.unwrap().id;
    let url = through_a_proxy(&deployment, "WITH held").await;
    let worker = deployment.worker(&format!("--lease 12 --database-url {url}")).await;
    worker.logged("cannot renew leases").await;
    let renewed = "SELECT count(*) FROM jobs WHERE lease_until > started_at + interval '13 s'";
    eventually("a renewal", async || (postgres.count(renewed).await == 1).then_some(())).await;
    drop(held);
    assert_eq!(proved(&client, &id, &slow()).await.attempts, 1);
}
