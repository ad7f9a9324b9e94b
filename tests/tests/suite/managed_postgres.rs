//! PostgreSQL as hosted services offer it: behind a pooler, and with libpq's parameters in the URL.

use futures_util::future::join_all;
use proofmill_tests::{Authority, Deployment, Program, Setup, free_port, within};

use crate::circom::{add_as, fixture, job};
use crate::requests::{assert_healthy, proved, spec, tiny};

/// Starts PgBouncer in front of the deployment's database, and returns it with the URL that goes through it.
async fn pgbouncer(deployment: &Deployment, mode: &str, backends: u32) -> (Program, String) {
    let (postgres, port) = (deployment.postgres(), free_port());
    let (password, address) = (postgres.url.split([':', '@']).nth(2).unwrap(), postgres.address());
    let config = format!(
        "[databases]\n* = host={} user=postgres password={password}\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
         pool_mode = {mode}\ndefault_pool_size = {backends}\n",
        address.replace(':', " port=")
    );
    // PgBouncer refuses to run as root.
    let pooler =
        Program::start("pgbouncer $([ $(id -u) != 0 ] || echo -u nobody) config", &config, port)
            .await;
    (pooler, postgres.url.replace(&address, &format!("127.0.0.1:{port}")))
}

#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and PgBouncer: run tests/run"]
async fn everything_works_through_pgbouncer_by_session_and_by_transaction() {
    for (mode, backends) in [("session", 60), ("transaction", 3)] {
        let deployment = Deployment::servers().await;
        let (_pooler, url) = pgbouncer(&deployment, mode, backends).await;
        let flag = format!("--database-url {url}");
        let migrate = format!("migrate {flag}");
        for ran in join_all([(); 3].map(|()| deployment.folder.run(&migrate))).await {
            ran.ok();
        }
        let (api, worker) = (
            deployment.serve(&format!("--workers 0 {flag}")).await,
            deployment.worker(&flag).await,
        );
        let client = api.client().await;
        let one = async |number: u32| {
            let spec = if number == 0 { spec([7; 500]) } else { tiny(number.to_string()) };
            let id = client.submit(spec.clone()).await.unwrap().id;
            assert_eq!(proved(&client, &id, &spec).await.attempts, 1);
            client.delete(&id).await.unwrap();
        };
        join_all((0..40).map(one)).await;
        assert_eq!(client.usage().await.unwrap().stored_bytes, 0);
        add_as(&client, "product", "multiplier").await;
        within("a proof", client.prove(job("product", fixture("multiplier", "input.json"))))
            .await
            .unwrap();
        assert_healthy(&api).await;
        assert!([api, worker].iter().all(|daemon| !daemon.log().contains("the database failed")));

        // The pooler's next client must not inherit our settings.
        let mut other = <sqlx::PgConnection as sqlx::Connection>::connect_with(
            &url.parse::<sqlx::postgres::PgConnectOptions>().unwrap().extra_float_digits(None),
        )
        .await
        .unwrap();
        let setting = sqlx::raw_sql("SHOW enable_seqscan").fetch_one(&mut other).await.unwrap();
        assert_eq!(sqlx::Row::get::<&str, _>(&setting, 0), "on");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and PgBouncer: run tests/run"]
async fn a_pooler_that_allows_no_transaction_is_named() {
    let deployment = Deployment::servers().await;
    let (_pooler, url) = pgbouncer(&deployment, "statement", 3).await;
    deployment.folder.run(&format!("migrate --database-url {url}")).await.fails(3, "PgBouncer");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn each_security_setting_in_a_url_is_obeyed() {
    let (ours, theirs) = (Authority::default(), Authority::default());
    let deployment = Deployment::servers_with(Setup { tls: Some(&ours), ..Setup::default() }).await;
    let ([ca, cert, key], [other_ca, ..]) = (ours.client_files(), theirs.client_files());
    let (base, _) = deployment.postgres().url.split_once('?').unwrap();
    let (by_address, by_name) = (base, &base.replace("127.0.0.1", "localhost")[..]);
    const DISTRUSTED: Option<&str> = Some("invalid peer certificate");
    // Each case has the host, the parameters, the system's authority, and the cause of the refusal.
    let cases = [
        (
            by_address,
            "sslmode=require&channel_binding=require&connect_timeout=5".into(),
            &other_ca,
            None,
        ),
        (by_address, format!("sslmode=require&sslrootcert={ca}"), &other_ca, None),
        (by_address, format!("sslmode=require&sslrootcert={other_ca}"), &ca, DISTRUSTED),
        (by_address, format!("sslrootcert={other_ca}"), &ca, DISTRUSTED),
        (
            by_address,
            "sslmode=require&sslrootcert=missing.pem".into(),
            &ca,
            Some("the file of sslrootcert"),
        ),
        (by_address, "sslrootcert=system&target_session_attrs=read-write".into(), &ca, None),
        (by_address, "sslrootcert=system".into(), &other_ca, DISTRUSTED),
        (by_name, format!("sslmode=verify-ca&sslrootcert={ca}"), &other_ca, None),
        (
            by_name,
            format!("sslmode=verify-full&sslrootcert={ca}"),
            &other_ca,
            Some("not valid for name"),
        ),
        (by_name, "sslrootcert=system".into(), &ca, Some("not valid for name")),
    ];
    for (base, parameters, system_ca, cause) in cases {
        let folder = deployment.folder.with("SSL_CERT_FILE", system_ca);
        let ran = folder
            .run(&format!("migrate --database-url {base}?sslcert={cert}&sslkey={key}&{parameters}"))
            .await;
        match cause {
            Some(cause) => ran.fails(3, cause),
            None => ran.ok(),
        };
    }

    let plain = Deployment::servers().await;
    for (parameters, cause) in
        [("channel_binding=require", "channel binding"), ("sslmode=require", "TLS")]
    {
        plain
            .folder
            .run(&format!("migrate --database-url {}?{parameters}", plain.postgres().url))
            .await
            .fails(3, cause);
    }
}
