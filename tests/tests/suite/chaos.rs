//! Injects every kind of fault in a seeded order, while jobs keep arriving at two replicas and
//! three workers. PostgreSQL has a standby, and a second tenant takes all that it can.
//!
//! `PROOFMILL_TEST_FAULT_JOBS` makes the run longer, and `PROOFMILL_TEST_FAULT_SEED` picks another
//! order of faults.

mod contained {
    use std::cell::RefCell;
    use std::time::Duration;

    use fastrand::Rng;
    use futures_util::future::join_all;
    use futures_util::{StreamExt, stream};
    use proofmill_client::proto::verify_request::Source;
    use proofmill_client::proto::{JobSelection, JobSpec, JobState};
    use proofmill_client::{Client, Result, StatusCode};
    use proofmill_tests::{Daemon, Deployment, Postgres, REPLICATED, Setup, docker, eventually};
    use rustix::process::Signal;
    use sqlx::PgConnection;
    use tokio::time::sleep;

    use crate::circom::job;
    use crate::greedy::{reserve_all_storage, unfinished_batch};
    use crate::requests::{BUSY, endless, of, spec, until_metric};

    const MIN_JOBS_A_FAULT: usize = 80;
    const LEASE: Duration = Duration::from_secs(3);
    const FLAGS: &str = "--lease 3 --patience 1 --device cpu --metrics-listen 127.0.0.1:0";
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
        SwapRoles,
        ReadOnly,
        LockJobs,
        Greed,
    }

    const FAULTS: [Fault; 11] = {
        use Fault::*;
        [
            KillWorker,
            KillApi,
            PauseWorker,
            RestartRedis,
            EmptyRedis,
            RestartPostgres,
            CutNetwork,
            SwapRoles,
            ReadOnly,
            LockJobs,
            Greed,
        ]
    };

    struct Cluster<'a> {
        deployment: &'a Deployment,
        primary: &'a Postgres,
        standby: &'a Postgres,
        /// The API keys of the well-behaved tenant and of the greedy one.
        keys: [String; 2],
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

    /// Joins the URLs of a primary and its standby into one.
    fn both_hosts(first: &str, second: &str) -> String {
        format!("{},{}", first.rsplit_once('/').unwrap().0, second.split_once('@').unwrap().1)
    }

    async fn api(deployment: &Deployment) -> Daemon {
        deployment.serve("--workers 0 --lease 3 --max-bytes-in-flight 608MiB").await
    }

    async fn worker(deployment: &Deployment) -> Daemon {
        deployment.worker(&format!("--threads 1 {FLAGS}")).await
    }

    impl Cluster<'_> {
        /// Injects one fault. Only a process that was killed is started again. A worker's fault
        /// happens while `held` blocks the storing of proofs.
        async fn inflict(&mut self, fault: Fault, held: Option<PgConnection>, rng: &mut Rng) {
            let (deployment, which) = (self.deployment, rng.usize(..2));
            let (postgres, redis) = (self.primary, deployment.redis());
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
                    let client =
                        self.apis[which].client().await.with_api_key(&self.keys[0]).unwrap();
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
                Fault::SwapRoles => {
                    postgres.step_down_for(self.standby).await;
                    sleep(away).await;
                    self.standby.promote().await;
                    std::mem::swap(&mut self.primary, &mut self.standby);
                }
                Fault::ReadOnly => {
                    postgres.set_read_only(true).await;
                    sleep(LEASE + away).await;
                    postgres.set_read_only(false).await;
                }
                Fault::LockJobs => {
                    let _lock = postgres.execute("BEGIN; LOCK TABLE jobs").await;
                    sleep(LEASE + away).await;
                }
                Fault::Greed => self.take_every_slot_and_all_memory().await,
            }
        }

        async fn greedy_client(&self) -> Client {
            self.apis[0].client().await.with_api_key(&self.keys[1]).unwrap()
        }

        /// Lasts until the other tenant's jobs have all ended, which they can do only on lent slots.
        async fn take_every_slot_and_all_memory(&self) {
            let greedy = self.greedy_client().await;
            let looping = |_| JobSpec {
                idempotency_key: fastrand::u64(..).to_string(),
                ..job("loops", r#"{"a": 1}"#)
            };
            let loops: Vec<_> = (0..3).map(looping).collect();
            let loops = answer("loops", async || greedy.submit_batch(loops.clone()).await).await;
            let hold_memory = async |api: &Daemon| loop {
                unfinished_batch(api.channel().await, &self.keys[1], 250 << 10).await;
                sleep(Duration::from_millis(500)).await;
            };
            let others_are_served = async {
                sleep(LEASE).await;
                self.until_none(
                    "SELECT count(*) FROM jobs WHERE ended_at IS NULL AND tenant = 'good'",
                )
                .await;
            };
            tokio::select! {
                _ = join_all(self.apis.iter().chain(&self.apis).map(hold_memory)) => {}
                () = others_are_served => {}
            }
            // In a long run, a loop may have reached its timeout by now.
            let loops =
                JobSelection { ids: loops.into_iter().map(|job| job.id).collect(), filter: None };
            eventually("a cancellation", async || greedy.cancel_jobs(loops.clone()).await.ok())
                .await;
        }

        /// Waits until a count is zero. It may take long, but must keep falling.
        async fn until_none(&self, sql: &'static str) {
            let mut left = i64::MAX;
            while left > 0 {
                left = eventually(sql, async || {
                    Some(self.primary.count(sql).await).filter(|&now| now < left)
                })
                .await;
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
            system: "vole".into(),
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

    async fn assert_ledger_equals_the_jobs(
        deployment: &Deployment,
        primary: &Postgres,
        tenant: &str,
    ) {
        let ledger = deployment.operate(&format!("tenants usage {tenant}")).await;
        let of_jobs = async |sum: &str| {
            let sql = format!(
                "SELECT coalesce(sum({sum}), 0)::bigint FROM jobs WHERE tenant = '{tenant}'"
            );
            primary.count(sql.leak()).await
        };
        for state in ["succeeded", "failed", "cancelled"] {
            let jobs = of_jobs(&format!("(state = '{state}')::integer")).await;
            assert_eq!(ledger[format!("jobs_{state}")], jobs, "{tenant}: {state}");
        }
        assert_eq!(ledger["proof_bytes"], of_jobs("proof_bytes").await, "{tenant}");
        // Only the greedy tenant cancels running jobs, whose time is in the ledger alone.
        if tenant == "good" {
            let cpu_us = (ledger["cpu_seconds"].as_f64().unwrap() * 1e6).round() as i64;
            assert!(cpu_us > 0 && cpu_us == of_jobs("cpu_us").await, "{ledger}");
            assert_eq!(ledger["verifications"], ledger["jobs_succeeded"]);
        }
    }

    #[tokio::test]
    #[ignore = "needs Docker: run tests/run"]
    async fn every_accepted_job_ends_exactly_once_whatever_fails() {
        use Fault::*;
        let jobs =
            setting("PROOFMILL_TEST_FAULT_JOBS", (FAULTS.len() * MIN_JOBS_A_FAULT) as u64) as usize;
        let jobs_a_fault = MIN_JOBS_A_FAULT.max(jobs / 100);
        let mut rng = Rng::with_seed(setting("PROOFMILL_TEST_FAULT_SEED", 1));
        let mut deployment =
            Deployment::servers_with(Setup { flags: REPLICATED, ..Setup::default() }).await;
        let mut keys = <[String; 2]>::default();
        for (key, tenant) in keys.iter_mut().zip(["good", "greedy"]) {
            *key = deployment.operate(&format!("keys create --tenant {tenant}")).await["key"]
                .as_str()
                .unwrap()
                .into();
        }
        deployment.postgres().execute(AUDIT).await;
        let standby = &deployment.postgres().start_standby().await;
        deployment
            .folder
            .environment
            .push(("PROOFMILL_DATABASE_URL", both_hosts(&deployment.postgres().url, &standby.url)));
        let deployment = &deployment;
        let (primary, redis) = (deployment.postgres(), deployment.redis());
        let line = format!(
            "worker --threads 1 {FLAGS} --database-url {} --redis-url {}",
            both_hosts(
                &primary.host().url_from_a_container(&primary.url).await,
                &standby.host().url_from_a_container(&standby.url).await
            ),
            redis.host.url_from_a_container(&redis.url).await
        );
        let apis = vec![api(deployment).await, api(deployment).await];
        let clients =
            apis.iter().map(async |api| api.client().await.with_api_key(&keys[0]).unwrap());
        let clients = &RefCell::new(join_all(clients).await);
        let workers = vec![worker(deployment).await, worker(deployment).await];
        let remote = Daemon::start_contained(&deployment.folder, "", &line).await;
        let mut cluster =
            Cluster { deployment, primary, standby, keys, apis, workers, remote, clients };

        // The greedy tenant keeps its share of the storage throughout.
        let greedy = cluster.greedy_client().await;
        endless(&greedy).await;
        assert_eq!(reserve_all_storage(&greedy).await.code.unwrap(), "STORAGE_FULL");

        // The sweeper folds only old entries, so these are made to look old. Both replicas then fold throughout.
        let make_entries_old = "
            CREATE FUNCTION age() RETURNS trigger LANGUAGE plpgsql AS
                'BEGIN NEW.made_us := NEW.made_us - 3600000000; RETURN NEW; END';
            CREATE TRIGGER age BEFORE INSERT ON ledger_entries FOR EACH ROW WHEN (NEW.write_id IS NULL)
                EXECUTE FUNCTION age()";
        primary.execute(make_entries_old).await;

        let (mut ids, mut faults) = (Vec::new(), Vec::new());
        while ids.len() < jobs {
            if faults.is_empty() {
                faults = FAULTS.into();
                rng.shuffle(&mut faults);
            }
            let fault = faults.pop().unwrap();
            println!("{fault:?} after {} jobs", ids.len());
            let held = match fault {
                KillWorker | PauseWorker | CutNetwork => {
                    Some(cluster.primary.execute("BEGIN; LOCK TABLE proof_chunks").await)
                }
                _ => None,
            };
            let submitting = stream::iter(ids.len()..ids.len() + jobs_a_fault)
                .map(|number| submit(clients, number));
            let ((), more) = tokio::join!(
                cluster.inflict(fault, held, &mut rng),
                submitting.buffered(16).collect::<Vec<_>>()
            );
            ids.extend(more);
        }
        cluster
            .until_none("SELECT count(*) FROM jobs WHERE ended_at IS NULL AND device = 'cpu'")
            .await;

        let client = clients.borrow()[0].clone();
        let is_lost = async |(number, id): (usize, &String)| {
            let job = answer("a job", async || client.job(id).await).await;
            if job.state() != JobState::Succeeded {
                assert_eq!((job.attempts, &job.error.unwrap().code[..]), (3, "WORKER_LOST"));
                return 1;
            }
            let mut request = of(message(number), Source::JobId(id.clone()));
            request.statement.as_mut().unwrap().system = "vole".into();
            assert!(
                answer("a verdict", async || client.verify(request.clone()).await).await.valid,
                "{job:?}"
            );
            0
        };
        let lost = stream::iter(ids.iter().enumerate())
            .map(is_lost)
            .buffered(8)
            .collect::<Vec<usize>>()
            .await;
        let (lost, postgres) = (lost.into_iter().sum::<usize>(), cluster.primary);
        assert_eq!(
            postgres.count("SELECT count(*) FROM jobs WHERE tenant = 'good'").await,
            ids.len() as i64
        );
        let ended = postgres.count("SELECT count(ended_at) FROM jobs").await;
        for sql in ["SELECT count(*) FROM endings", "SELECT count(DISTINCT id) FROM endings"] {
            assert_eq!(postgres.count(sql).await, ended, "{sql}");
        }
        for tenant in ["good", "greedy"] {
            assert_ledger_equals_the_jobs(deployment, postgres, tenant).await;
        }
        assert!(postgres.count("SELECT count(*) FROM ledger").await > 0);
        let stray = "SELECT (SELECT sum(length(data)) FROM proof_chunks) - sum(proof_bytes)::bigint + count(witness)
                     FROM jobs WHERE ended_at IS NOT NULL";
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
