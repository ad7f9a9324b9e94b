//! TLS on each connection, and secrets from files.

use proofmill_tests::{Authority, Deployment, Folder, SEAL_KEY, Setup, eventually, within};

use crate::requests::tiny;

const PROVE: &str = "prove sha256 --text a -o a.proof";
const PORTS: &str = "--listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0";

#[tokio::test]
async fn a_client_takes_only_a_server_that_its_authority_names() {
    let (deployment, ours, theirs) =
        (Deployment::embedded().await, Authority::default(), Authority::default());
    let ([ca, cert, key], [other_ca, ..]) = (ours.server_files(), theirs.server_files());
    let service = deployment.serve(&format!("--tls-cert {cert} --tls-key {key}")).await;
    let (folder, address) = (&deployment.folder, service.address());
    for server in [format!("https://{address}"), address.into()] {
        folder.run(&format!("{PROVE} --server {server} --tls-ca {ca}")).await.ok();
    }
    let cases = [
        (format!("https://{address} --tls-ca {other_ca}"), 3, "invalid peer certificate"),
        (
            format!("https://{} --tls-ca {ca}", address.replace("127.0.0.1", "localhost")),
            3,
            "not valid for name",
        ),
        (format!("https://{address}"), 3, "invalid peer certificate"),
        (format!("http://{address}"), 3, "the connection to the service failed"),
        (format!("http://{address}"), 3, "may want https://"),
        (format!("http://{address} --tls-ca {ca}"), 2, "https://"),
        (format!("https://{address} --tls-ca {key}"), 2, "holds no certificate"),
    ];
    for (server, code, cause) in cases {
        folder.run(&format!("{PROVE} --server {server}")).await.fails(code, cause);
    }
    assert_eq!(deployment.count("SELECT count(*) FROM jobs").await, 2);
}

#[tokio::test]
async fn mutual_tls_takes_only_a_client_that_the_authority_names() {
    let (deployment, ours, theirs) =
        (Deployment::embedded().await, Authority::default(), Authority::default());
    let [ca, cert, key] = ours.server_files();
    let service =
        deployment.serve(&format!("--tls-cert {cert} --tls-key {key} --tls-client-ca {ca}")).await;
    let prove = format!("{PROVE} --server https://{} --tls-ca {ca}", service.address());
    let with = |[_, cert, key]: [String; 3]| format!("{prove} --tls-cert {cert} --tls-key {key}");
    deployment.folder.run(&with(ours.client_files())).await.ok();
    for line in [prove.clone(), with(theirs.client_files())] {
        deployment.folder.run(&line).await.fails(3, "");
    }
    assert_eq!(deployment.count("SELECT count(*) FROM jobs").await, 1);
}

#[tokio::test]
async fn a_renewed_certificate_is_used_without_a_restart() {
    let (deployment, old, new) =
        (Deployment::embedded().await, Authority::default(), Authority::default());
    let ([old_ca, cert, key], [new_ca, new_cert, new_key]) =
        (old.server_files(), new.server_files());
    let service = deployment.serve(&format!("--tls-cert {cert} --tls-key {key}")).await;
    let list = async |ca: &str| {
        deployment
            .folder
            .run(&format!("jobs list --server {} --tls-ca {ca}", service.address()))
            .await
    };
    std::fs::copy(new_cert, cert).unwrap();
    list(&old_ca).await.ok();
    service.logged("keeping the old ones").await;
    std::fs::copy(new_key, key).unwrap();
    eventually("the renewal", async || (list(&new_ca).await.code == 0).then_some(())).await;
    list(&old_ca).await.fails(3, "invalid peer certificate");
}

#[tokio::test]
async fn serve_does_not_start_with_half_of_tls() {
    let (folder, authority) = (Folder::default(), Authority::default());
    let ([ca, cert, key], [.., other_key]) = (authority.server_files(), authority.client_files());
    let cases = [
        (format!("--tls-cert {cert}"), "give both"),
        (format!("--tls-client-ca {ca}"), "needs --tls-cert"),
        (format!("--tls-cert {cert} --tls-key {key} --tls-ca {ca}"), "--tls-client-ca"),
        (format!("--tls-cert {cert} --tls-key {cert}"), "holds no private key"),
        (format!("--tls-cert {cert} --tls-key {other_key}"), "cannot use the TLS"),
        (format!("--tls-cert missing --tls-key {key}"), "--tls-cert"),
    ];
    for (flags, cause) in cases {
        folder.run(&format!("serve {PORTS} {flags}")).await.fails(2, cause);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn postgres_and_redis_are_reached_over_tls_with_secrets_from_files() {
    let (ours, theirs) = (Authority::default(), Authority::default());
    let mut deployment =
        Deployment::servers_with(Setup { tls: Some(&ours), ..Setup::default() }).await;
    let ([ca, cert, key], [other_ca, ..]) = (ours.client_files(), theirs.client_files());
    let database_url = deployment.postgres().url.clone();
    deployment.folder.write("database", format!("{database_url}\n"));
    deployment.folder.write("redis", format!("\u{feff}{}\r\n", deployment.redis().url));
    deployment.folder.write("seal", format!("{SEAL_KEY}\n"));
    deployment.folder.environment = vec![
        ("PROOFMILL_DATABASE_URL_FILE", "database".into()),
        ("PROOFMILL_REDIS_URL_FILE", "redis".into()),
        ("PROOFMILL_SEAL_KEY_FILE", "seal".into()),
        ("PROOFMILL_REDIS_TLS_CA", ca.clone()),
        ("PROOFMILL_REDIS_TLS_CERT", cert),
        ("PROOFMILL_REDIS_TLS_KEY", key),
        ("PROOFMILL_LOG_LEVEL", "trace".into()),
    ];
    // With no polling, a job goes through Redis both ways or not at all.
    let (api, worker) =
        (deployment.serve("--workers 0 --poll 0").await, deployment.worker("--poll 0").await);
    within("a proof", api.client().await.prove(tiny("a"))).await.unwrap();

    deployment.folder.write("redis-ca", std::fs::read(&other_ca).unwrap());
    let distrustful = deployment.worker("--redis-tls-ca redis-ca").await;
    distrustful.logged("invalid peer certificate").await;
    deployment.folder.write("redis-ca", std::fs::read(&ca).unwrap());
    distrustful.logged("Redis is back").await;
    let line = format!("migrate --database-url {}", database_url.replace(&ca, &other_ca));
    let refusal = deployment.folder.run(&line).await.fails(3, "invalid peer certificate");
    let printed = [refusal.err, api.log(), worker.log(), distrustful.log()].concat();
    for secret in
        [&deployment.postgres().host().password, &deployment.redis().host.password, SEAL_KEY]
    {
        assert!(!printed.contains(secret));
    }
}

#[tokio::test]
async fn a_password_is_not_printed_however_its_url_is_mistyped() {
    let folder = Folder::default();
    let cases = [
        ("migrate --database-url postgres://u:p@hunter2/x@127.0.0.1/db", "%2F"),
        ("migrate --database-url postgres://u@127.0.0.1/db?passwd=hunter2", "parameter 1"),
        (
            "migrate --database-url postgres://u:hunter2@127.0.0.1/db?sslmode=on",
            "sslmode has a value",
        ),
        ("migrate --database-url-file postgres://u:hunter2@127.0.0.1/db", "--database-url-file"),
        ("migrate --database-url=x --database-url-file=hunter2", "not both"),
        ("postgres://u:hunter2@127.0.0.1/db", "unrecognized subcommand"),
        ("serve --listen redis://:hunter2@127.0.0.1", "HOST:PORT"),
        ("serve --listen postgres://127.0.0.1/db?password=hunter2", "HOST:PORT"),
        ("jobs list --server https://u:hunter2@127.0.0.1", "not of the form"),
    ];
    for (line, cause) in cases {
        assert!(!folder.run(line).await.fails(2, cause).err.contains("hunter2"), "{line}");
    }
}
