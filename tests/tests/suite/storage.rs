//! Helpers for the tests that call the job store directly, with no service.

use std::time::Duration;

use prometheus::Registry;
use proofmill_jobs::{
    ClaimFilter, ClaimSize, ClaimedJob, Database, FinishedProof, Job, Keyring, Lane, Migrate,
    NewJob, Priority, Queue, Quota, Storage, Submission, SweepSettings, TenantBytes,
};
use proofmill_tests::{Deployment, HANG, SEAL_KEY};

pub(crate) const TENANT: &str = "tenant";
pub(crate) const ROOMY: Quota =
    Quota { queued_jobs: u64::MAX, tenant_bytes: TenantBytes::All, stored_bytes: u64::MAX };
pub(crate) const LENIENT: SweepSettings = SweepSettings {
    queue_timeout: None,
    oversize_timeout: HANG,
    retention: None,
    grace: Duration::ZERO,
};
/// A time that is longer than one tick of either database's clock.
pub(crate) const TICK: Duration = Duration::from_millis(5);

pub(crate) async fn open_with(deployment: &Deployment, keys: &str) -> Storage {
    let (database, queue) = match &deployment.servers {
        Some((postgres, redis)) => (
            Database::postgres(&postgres.url, Migrate::Apply, HANG).await,
            Queue::redis(&redis.url, Default::default()).await.unwrap(),
        ),
        None => (
            Database::sqlite(&deployment.folder.path("proofmill-data"), Migrate::Apply).await,
            Queue::memory(),
        ),
    };
    Storage::new(
        "worker",
        database.unwrap(),
        None,
        queue,
        Keyring::parse(keys).unwrap(),
        &[],
        &Registry::new(),
    )
}

pub(crate) async fn open(deployment: &Deployment) -> Storage {
    open_with(deployment, SEAL_KEY).await
}

pub(crate) fn request() -> Submission {
    Submission {
        any_device: false,
        lane: Lane::cpu("system"),
        kind: "kind".into(),
        circuit: "circuit".into(),
        circuit_name: "circuit".into(),
        labels: Default::default(),
        circuit_key: None,
        priority: Priority::Normal,
        statement: b"statement".into(),
        lacks_public_values: false,
        options: b"options".into(),
        security_bits: 128,
        trusted_setup: false,
        max_proof_bytes: 1000,
        memory_bytes: 1000,
        idempotency_key: None,
        retention: None,
        trace: Default::default(),
    }
}

/// Returns a job with this idempotency key. Each such job has a different witness.
pub(crate) fn keyed(storage: &Storage, key: &str, statement: &[u8]) -> NewJob {
    let (idempotency_key, statement) = (Some(key.into()), statement.into());
    let witness = fastrand::u128(..).to_le_bytes();
    storage.jobs.seal(Submission { idempotency_key, statement, ..request() }, &witness).unwrap()
}

pub(crate) async fn submit(storage: &Storage, request: Submission) -> Job {
    storage
        .jobs
        .submit(TENANT, &ROOMY, &[storage.jobs.seal(request, b"witness").unwrap()])
        .await
        .unwrap()
        .remove(0)
}

pub(crate) fn fitting(memory_bytes: u64) -> ClaimFilter<'static> {
    ClaimFilter {
        kinds: vec!["kind".into()].leak(),
        devices: &["cpu"],
        memory_bytes,
        except_tenants: &[],
    }
}

/// Claims from a new survey, where a worker might reuse one that is a few milliseconds old.
pub(crate) async fn claim_with(
    storage: &Storage,
    filter: ClaimFilter<'_>,
    size: ClaimSize,
    lease: Duration,
) -> Vec<ClaimedJob> {
    storage.claims.next_jobs(&filter).await.unwrap();
    storage.claims.claim(&filter, size, lease).await.unwrap().jobs
}

pub(crate) async fn claim(storage: &Storage, lease: Duration) -> Option<ClaimedJob> {
    claim_with(storage, fitting(u64::MAX), ClaimSize::ONE, lease).await.pop()
}

/// Returns whether the lease was still held.
pub(crate) async fn succeed(
    storage: &Storage,
    claimed: &ClaimedJob,
    file: impl Into<Vec<u8>>,
) -> bool {
    let proof = FinishedProof::new(b"statement".into(), file.into(), Lane::CPU);
    storage.claims.succeed(claimed.token, &proof, Duration::ZERO).await.unwrap()
}

pub(crate) async fn sweep(storage: &Storage, settings: SweepSettings) {
    tokio::time::sleep(TICK).await;
    storage.sweeper.sweep_once(&settings).await.unwrap();
}
