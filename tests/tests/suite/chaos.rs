//! Injects every kind of fault in a seeded order, while jobs keep arriving at two replicas and
//! three workers.
//!
//! `PROOFMILL_TEST_FAULT_JOBS` makes the run longer, and `PROOFMILL_TEST_FAULT_SEED` picks another
//! order of faults.

mod contained {
    use std::cell::RefCell;
    use std::time::Duration;

    use fastrand::Rng;
    use futures_util::{StreamExt, stream};
    use proofmill_client::proto::job_spec::Effort;
    use proofmill_client::proto::verify_request::Source;
    use proofmill_client::proto::{JobSpec, JobState, VerifyRequest};
    use proofmill_client::{Client, Result, StatusCode};
    use proofmill_tests::{Daemon, Deployment, docker, eventually};
    use rustix::process::Signal;
    use sqlx::PgConnection;
    use tokio::time::sleep;

    use crate::requests::{BUSY, of, spec, until_metric};

    const JOBS_A_FAULT: usize = 80;
    const LEASE: Duration = Duration::from_secs(3);
    const FLAGS: &str = "--lease 3 --metrics-listen 127.0.0.1:0";
    /// SQL that makes the database record each time that a job ends, or changes after its end.
    const AUDIT: &str = "
        CREATE TABLE endings (id uuid);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO endings VALUES (NEW.id); RETURN NULL; END';
        CREATE TRIGGER note AFTER UPDATE ON jobs FOR EACH ROW
            WHEN (NEW.ended_at IS NOT NULL OR OLD.ended_at IS NOT NULL) EXECUTE FUNCTION note()";

    #[derive(Clone, Copy, Debug)]
    enum Fault {
        KillWorker,
        KillApi,
        PauseWorker,
        RestartRedis,
        EmptyRedis,
        RestartPostgres,
        CutNetwork,
    }

    struct Cluster<'a> {
        deployment: &'a Deployment,
        apis: Vec<Daemon>,
        workers: Vec<Daemon>,
        /// The third worker, which runs on a Docker network.
        remote: Daemon,
        clients: &'a RefCell<Vec<Client>>,
    }

    fn setting(name: &str, default: u64) -> u64 {
        std::env::var(name).map_or(default, |value| value.parse().expect(name))
    }

    fn message(number: usize) -> String {
        format!("message {number}")
    }

    async fn api(deployment: &Deployment) -> Daemon {
        deployment.serve("--workers 0 --lease 3").await
    }

    async fn worker(deployment: &Deployment) -> Daemon {
        deployment.worker(&format!("--threads 1 {FLAGS}")).await
    }

    impl Cluster<'_> {
        /// Injects one fault. Only a process that was killed is started again. A worker's fault
        /// happens while `held` blocks the storing of proofs.
        async fn inflict(&mut self, fault: Fault, held: Option<PgConnection>, rng: &mut Rng) {
            let (deployment, which) = (self.deployment, rng.usize(..2));
            let (postgres, redis) = (deployment.postgres(), deployment.redis());
            let (soon, away) =
                (Duration::from_millis(rng.u64(..300)), Duration::from_millis(rng.u64(..4000)));
            if held.is_some() {
                // Each worker holds eight jobs that it is storing, and one job in its slot.
                let running =
                    "SELECT count(*) FROM jobs WHERE state = 'running' AND lease_until > now()";
                eventually("full workers", async || {
                    (postgres.count(running).await >= 27).then_some(())
                })
                .await;
            }
            sleep(soon).await;
            match fault {
                Fault::KillWorker => {
                    self.workers.remove(which).kill().await;
                    drop(held);
                    self.workers.push(worker(deployment).await);
                }
                Fault::KillApi => {
                    self.apis.remove(which).kill().await;
                    self.apis.insert(which, api(deployment).await);
                    let client = self.apis[which].client().await;
                    self.clients.borrow_mut()[which] = client;
                }
                Fault::PauseWorker => {
                    self.workers[which].signal(Signal::STOP);
                    drop(held);
                    sleep(LEASE + Duration::from_secs(1) + away / 2).await;
                    self.workers[which].signal(Signal::CONT);
                }
                Fault::RestartRedis => {
                    redis.crash().await;
                    sleep(away).await;
                    redis.resume().await;
                }
                Fault::EmptyRedis => redis.ask("FLUSHALL").await,
                Fault::RestartPostgres => {
                    postgres.crash().await;
                    sleep(away).await;
                    postgres.resume().await;
                }
                Fault::CutNetwork => {
                    docker(&["network", "disconnect", "bridge", self.remote.container()]).await;
                    drop(held);
                    sleep(LEASE + away).await;
                    docker(&["network", "connect", "bridge", self.remote.container()]).await;
                }
            }
        }
    }

    /// Repeats a call while it fails with `UNAVAILABLE`, and allows no other error. A replica may
    /// give that error just after PostgreSQL is back, from a connection that the replica does not
    /// yet know is dead.
    async fn answer<T>(what: &str, mut call: impl AsyncFnMut() -> Result<T>) -> T {
        let attempt = async || {
            let outcome = call().await;
            outcome.inspect_err(|why| assert_eq!(why.status, StatusCode::Unavailable, "{why}")).ok()
        };
        eventually(what, attempt).await
    }

    /// Submits a job as a careful client would: with an idempotency key, to either replica, until
    /// one answers.
    async fn submit(clients: &RefCell<Vec<Client>>, number: usize) -> String {
        let job = JobSpec {
            effort: Some(Effort::Repetitions(8)),
            idempotency_key: number.to_string(),
            ..spec(message(number))
        };
        let mut replica = number;
        let submit = async || {
            replica += 1;
            let client = clients.borrow()[replica % 2].clone();
            client.submit(job.clone()).await
        };
        answer("a replica", submit).await.id
    }

    #[tokio::test]
    #[ignore = "needs Docker: run tests/run"]
    async fn every_accepted_job_ends_exactly_once_whatever_fails() {
        use Fault::*;
        let (jobs, seed) = (
            setting("PROOFMILL_TEST_FAULT_JOBS", 560) as usize,
            setting("PROOFMILL_TEST_FAULT_SEED", 1),
        );
        let (deployment, mut rng) = (&Deployment::own_servers().await, Rng::with_seed(seed));
        let (postgres, redis) = (deployment.postgres(), deployment.redis());
        let apis = vec![api(deployment).await, api(deployment).await];
        postgres.execute(AUDIT).await;
        let line = format!(
            "worker --threads 1 {FLAGS} --database-url {} --redis-url {}",
            postgres.host().url_from_a_container(&postgres.url).await,
            redis.host.url_from_a_container(&redis.url).await
        );
        let clients = &RefCell::new(vec![apis[0].client().await, apis[1].client().await]);
        let workers = vec![worker(deployment).await, worker(deployment).await];
        let remote = Daemon::start_contained(&deployment.folder, "", &line).await;
        let mut cluster = Cluster { deployment, apis, workers, remote, clients };

        let (mut ids, mut faults) = (Vec::new(), Vec::new());
        while ids.len() < jobs {
            if faults.is_empty() {
                faults = vec![
                    KillWorker,
                    KillApi,
                    PauseWorker,
                    RestartRedis,
                    EmptyRedis,
                    RestartPostgres,
                    CutNetwork,
                ];
                rng.shuffle(&mut faults);
            }
            let fault = faults.pop().unwrap();
            println!("{fault:?} after {} jobs", ids.len());
            let held = match fault {
                KillWorker | PauseWorker | CutNetwork => {
                    Some(postgres.execute("BEGIN; LOCK TABLE proof_chunks").await)
                }
                _ => None,
            };
            let submitting = stream::iter(ids.len()..ids.len() + JOBS_A_FAULT)
                .map(|number| submit(clients, number));
            let ((), more) = tokio::join!(
                cluster.inflict(fault, held, &mut rng),
                submitting.buffered(16).collect::<Vec<_>>()
            );
            ids.extend(more);
        }
        let unfinished = "SELECT count(*) FROM jobs WHERE ended_at IS NULL";
        eventually("every job", async || (postgres.count(unfinished).await == 0).then_some(()))
            .await;

        let (client, mut lost) = (cluster.apis[0].client().await, 0);
        for (number, id) in ids.iter().enumerate() {
            let job = answer("a job", async || client.job(id).await).await;
            if job.state() != JobState::Succeeded {
                assert_eq!((job.attempts, &job.error.unwrap().code[..]), (3, "WORKER_LOST"));
                lost += 1;
                continue;
            }
            let request = VerifyRequest {
                min_security_bits: Some(4),
                ..of(message(number), Source::JobId(id.clone()))
            };
            let verdict = answer("a verdict", async || client.verify(request.clone()).await).await;
            assert!(verdict.valid, "{job:?}");
        }
        let counts = [
            "SELECT count(*) FROM jobs",
            "SELECT count(*) FROM endings",
            "SELECT count(DISTINCT id) FROM endings",
        ];
        for sql in counts {
            assert_eq!(postgres.count(sql).await, ids.len() as i64, "{sql}");
        }
        let stray = "SELECT (SELECT sum(length(data)) FROM proof_chunks) - sum(proof_bytes)::bigint + count(witness) FROM jobs";
        assert_eq!(postgres.count(stray).await, 0);
        let retried = postgres.count("SELECT count(*) FROM jobs WHERE attempts > 1").await;
        println!("{} jobs, {retried} retried, {lost} struck on all three attempts", ids.len());
        assert!(retried > 0 && lost <= ids.len() / 100);

        // The worker that was cut off has reconnected by itself.
        for worker in cluster.workers.drain(..) {
            until_metric(&worker, BUSY, 0.0).await;
            worker.stop().await;
        }
        answer("a proof", async || client.prove(spec("a")).await).await;
    }
}
