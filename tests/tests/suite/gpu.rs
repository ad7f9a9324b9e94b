//! Workers with a GPU. CI has a software adapter, and with none these tests fail.

use proofmill_client::proto::job_spec::Effort;
use proofmill_client::proto::{Device, Job, JobSpec, JobState};
use proofmill_client::{Client, StatusCode};
use proofmill_tests::{Daemon, Deployment, Folder, eventually, within};

use crate::circom::{add_as, job};
use crate::registry::AND;
use crate::requests::{digest, endless, proved, refused, slow, spec, until_metric};

on_both_pairs![
    queued_jobs_of_one_circuit_share_a_dispatch_and_a_lone_one_goes_at_once,
    each_job_is_proved_where_it_asked_and_says_so,
    a_fault_sends_its_batch_to_the_processor_and_harms_no_other,
];

const BATCHES: &str = "proofmill_gpu_batch_jobs_count";
const MIMC: &str = r#"{"left": "1", "right": "2"}"#;
/// The environment variable that makes the machine appear to have no adapter.
const NO_ADAPTER: (&str, &str) = ("WGPU_BACKEND", "noop");

pub(crate) fn on(device: Device, spec: JobSpec) -> JobSpec {
    JobSpec { device: device.into(), ..spec }
}

fn small(message: impl AsRef<[u8]>) -> JobSpec {
    JobSpec { effort: Some(Effort::Repetitions(9)), ..spec(message) }
}

async fn prove(client: &Client, spec: JobSpec) -> Job {
    proved(client, &client.submit(spec.clone()).await.unwrap().id, &spec).await
}

pub(crate) async fn fallbacks(worker: &Daemon, cause: &str) -> f64 {
    worker.metric(&format!(r#"proofmill_gpu_fallbacks_total{{cause="{cause}"}}"#)).await
}

async fn proofs_made(worker: &Daemon, device: &str) -> f64 {
    worker
        .metric(&format!(r#"proofmill_prove_seconds_count{{device="{device}",system="zkboo"}}"#))
        .await
}

pub(crate) async fn serve_with(
    deployment: &Deployment,
    (name, value): (&'static str, &str),
    flags: &str,
) -> Daemon {
    Daemon::start(
        &deployment.folder.with(name, value),
        &format!("serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 {flags}"),
    )
    .await
}

async fn queue_up(deployment: &Deployment, specs: &[JobSpec]) -> Vec<Job> {
    let api = deployment.serve("--workers 0").await;
    let jobs = api.client().await.submit_batch(specs.to_vec()).await.unwrap();
    api.stop().await;
    jobs
}

async fn queued_jobs_of_one_circuit_share_a_dispatch_and_a_lone_one_goes_at_once(
    deployment: &Deployment,
) {
    // Messages of two lengths need two circuits.
    let message = |i: usize| format!("{i:0width$}", width = 5 + i % 2);
    let specs: Vec<_> = (0..100).map(|i| small(message(i))).collect();
    let queued = queue_up(deployment, &specs).await;
    let service = deployment.serve("--workers 1 --device gpu").await;
    let client = service.client().await;
    for (job, spec) in queued.iter().zip(&specs) {
        let job = proved(&client, &job.id, spec).await;
        assert_eq!((job.device(), job.attempts), (Device::Gpu, 1));
    }
    let batches = service.metric(BATCHES).await;
    assert!(batches <= 12.0, "{batches} batches");
    assert_eq!(service.metric("proofmill_gpu_batch_jobs_sum").await, 100.0);

    assert_eq!(prove(&client, small("alone")).await.device(), Device::Gpu);
    assert_eq!(service.metric(BATCHES).await, batches + 1.0);
    assert_eq!(
        [proofs_made(&service, "gpu").await, proofs_made(&service, "cpu").await],
        [101.0, 0.0]
    );
    until_metric(&service, r#"proofmill_worker_slots_busy{device="gpu"}"#, 0.0).await;
    assert!(
        deployment.operate("tenants usage default").await["gpu_seconds"].as_f64().unwrap() > 0.0
    );
}

async fn each_job_is_proved_where_it_asked_and_says_so(deployment: &Deployment) {
    let service = deployment.serve("--device gpu").await;
    let client = service.client().await;
    for (device, made_on) in
        [(Device::Unspecified, Device::Gpu), (Device::Gpu, Device::Gpu), (Device::Cpu, Device::Cpu)]
    {
        assert_eq!(prove(&client, on(device, spec("a"))).await.device(), made_on);
    }
    let error = refused(
        client.submit(on(Device::Gpu, job("mimc", MIMC))).await,
        StatusCode::InvalidArgument,
        "NO_GPU",
    );
    assert!(error.message.starts_with("mimc has no GPU path"), "{error}");
    add_as(&client, "product", "multiplier-bls12-381").await;
    for spec in [job("mimc", MIMC), on(Device::Gpu, job("product", r#"{"a": 3, "b": 4}"#))] {
        assert_eq!(within("a proof", client.prove(spec)).await.unwrap().job.device(), Device::Cpu);
    }
    refused(
        client.submit(JobSpec { device: 9, ..spec("a") }).await,
        StatusCode::InvalidArgument,
        "INVALID_FIELD",
    );

    let too_large = prove(&client, on(Device::Gpu, slow())).await;
    assert_eq!((too_large.device(), too_large.attempts), (Device::Cpu, 1));
    assert_eq!(fallbacks(&service, "too_large").await, 1.0);
}

async fn a_fault_sends_its_batch_to_the_processor_and_harms_no_other(deployment: &Deployment) {
    let specs: Vec<_> = (0..40).map(|i| on(Device::Gpu, small(format!("{i:02}")))).collect();
    for fault in ["allocation", "lost"] {
        let queued = queue_up(deployment, &specs).await;
        let service =
            serve_with(deployment, ("PROOFMILL_GPU_FAULTS", fault), "--workers 2 --device gpu")
                .await;
        let (client, mut on_cpu) = (service.client().await, 0.0);
        for (job, spec) in queued.iter().zip(&specs) {
            let job = proved(&client, &job.id, spec).await;
            assert_eq!(job.attempts, 1);
            on_cpu += f64::from(job.device() == Device::Cpu);
        }
        assert!(on_cpu >= 1.0 && (on_cpu <= 2.0 || fault == "lost"), "{on_cpu} after {fault}");
        assert_eq!(fallbacks(&service, "fault").await, on_cpu);
        assert_eq!(prove(&client, small("later")).await.device(), Device::Gpu);
        assert!(service.stop().await.contains("the GPU failed"));
    }
}

#[tokio::test]
async fn jobs_for_the_processor_are_not_held_without_a_slot() {
    let deployment = Deployment::embedded().await;
    let api = deployment.serve("--workers 0").await;
    let stuck = endless(&api.client().await).await;
    api.stop().await;
    let for_the_gpu = vec![on(Device::Gpu, small("a")); 6];
    queue_up(&deployment, &[for_the_gpu, vec![stuck; 20]].concat()).await;

    let service = deployment.serve("--workers 1 --drain 0").await;
    let started = "SELECT count(*) FROM jobs WHERE device = 'cpu' AND state = 'running'";
    let claimed = "SELECT count(*) FROM jobs WHERE device = 'cpu' AND claim > 0";
    let settled = async || {
        (deployment.count(claimed).await > 1 && deployment.count(started).await == 1).then_some(())
    };
    eventually("the others to be handed back", settled).await;
    assert_eq!(deployment.count("SELECT max(attempts) FROM jobs").await, 1);
    service.stop().await;
}

/// Such a handler would free a driver's state while its threads use it. The crash is a race, so this test looks for the cause.
#[cfg(target_env = "gnu")]
#[tokio::test]
async fn the_process_ends_without_the_exit_handlers_of_libraries() {
    let mut folder = Folder::default();
    folder.environment = vec![("LD_DEBUG", "files".into())];
    let ran = folder.run("completions bash").await;
    assert!(ran.code == 0 && ran.out.contains("proofmill"), "{ran:?}");
    assert!(ran.err.contains("calling init") && !ran.err.contains("calling fini"), "{}", ran.err);
}

#[tokio::test]
async fn waiting_for_the_gpu_is_not_running_time() {
    let deployment = Deployment::embedded().await;
    let specs = vec![JobSpec { effort: Some(Effort::Repetitions(1)), ..spec([7; 6000]) }; 8];
    let queued = queue_up(&deployment, &specs).await;
    let service = deployment.serve("--workers 2 --device gpu --job-timeout 1").await;
    for (job, spec) in queued.iter().zip(&specs) {
        assert_eq!(proved(&service.client().await, &job.id, spec).await.device(), Device::Gpu);
    }
}

#[tokio::test]
async fn a_wrong_proof_is_made_again_on_the_processor() {
    let deployment = Deployment::embedded().await;
    let service = serve_with(&deployment, ("PROOFMILL_FAULTY_PROOFS", "1"), "--device gpu").await;
    let job = prove(&service.client().await, small("a")).await;
    assert_eq!((job.device(), job.attempts), (Device::Cpu, 1));
    assert_eq!(fallbacks(&service, "wrong_proof").await, 1.0);
    assert_eq!(
        service.metric(r#"proofmill_self_check_failures_total{device="gpu",system="zkboo"}"#).await,
        1.0
    );
}

#[tokio::test]
async fn a_device_that_keeps_failing_is_left_alone() {
    let deployment = Deployment::embedded().await;
    let service =
        serve_with(&deployment, ("PROOFMILL_GPU_FAULTS", &"allocation,".repeat(9)), "--device gpu")
            .await;
    let client = service.client().await;
    for _ in 0..6 {
        assert_eq!(prove(&client, small("a")).await.device(), Device::Cpu);
    }
    assert_eq!(fallbacks(&service, "fault").await, 6.0);
    assert_eq!(service.stop().await.matches("the GPU failed").count(), 4);
}

#[tokio::test]
async fn auto_never_picks_a_software_adapter() {
    let deployment = Deployment::embedded().await;
    let service = serve_with(&deployment, ("WGPU_ADAPTER_NAME", "llvmpipe"), "").await;
    service.logged(r#""software":true"#).await;
    let client = service.client().await;
    for _ in 0..10 {
        assert_eq!(prove(&client, small("a")).await.device(), Device::Cpu);
    }
    assert_eq!(prove(&client, on(Device::Gpu, small("a"))).await.device(), Device::Gpu);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_job_that_asks_for_a_gpu_waits_for_a_worker_with_one() {
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--device cpu --poll 0").await;
    let (client, spec) = (api.client().await, on(Device::Gpu, small("a")));
    let id = client.submit(spec.clone()).await.unwrap().id;
    prove(&client, small("b")).await;
    assert_eq!(client.job(&id).await.unwrap().state(), JobState::Queued);
    assert_eq!(api.metric(r#"proofmill_queue_depth{device="gpu",system="zkboo"}"#).await, 1.0);

    let _worker = deployment.worker("--device gpu --poll 0").await;
    assert_eq!(proved(&client, &id, &spec).await.device(), Device::Gpu);
}

#[tokio::test]
async fn the_commands_prove_on_a_gpu() {
    let folder = Folder::default();
    folder.write("and.txt", AND);
    folder.write("in.json", r#"{"inputs": ["1", "1"]}"#);
    let found = folder.json("gpu").await;
    assert!(found["adapters"][0]["passed_over"].is_null(), "{found}");
    for (at, system) in ["zkboo", "groth16"].into_iter().enumerate() {
        assert!(found["systems"][at]["system"] == system && found["systems"][at]["usable"] == true);
    }
    assert_eq!(folder.json("prove sha256 --text a --device gpu -o a.proof").await["device"], "gpu");
    folder.run(&format!("verify a.proof --circuit sha256 --public {}", digest("a"))).await.ok();
    assert_eq!(
        folder.json("prove and.txt --input in.json --device gpu -o b.proof").await["device"],
        "gpu"
    );
    folder.run("verify b.proof --circuit and.txt --any-statement").await.ok();
    assert_eq!(folder.json("prove sha256 --text a -o c.proof").await["device"], "cpu");
    assert_eq!(
        folder.json("bench sha1 --device gpu --repetitions 3 --seconds 0.1").await["device"],
        "gpu"
    );

    let keyed = "prove sha256 --text a --data-dir d --idempotency-key k";
    folder.json(&format!("{keyed} --device gpu --no-wait")).await;
    assert_eq!(folder.json(keyed).await["device"], "gpu");
    let job = folder.json("prove sha256 --text a --device gpu --no-wait --data-dir d").await;
    let id = job["id"].as_str().unwrap();
    assert_eq!(folder.json(&format!("jobs wait {id} --data-dir d")).await["device"], "gpu");
}

#[tokio::test]
async fn asking_for_a_gpu_that_cannot_be_had_says_why() {
    let mut deployment = Deployment::embedded().await;
    let folder = &mut deployment.folder;
    folder
        .run(&format!("prove mimc --text '{MIMC}' --device gpu"))
        .await
        .fails(2, "mimc has no GPU path");
    folder.run("bench mimc --device gpu").await.fails(2, "mimc has no GPU path");
    folder
        .run("worker --device gpu --systems zkboo,groth16,vole")
        .await
        .fails(2, "vole has no GPU path");

    folder.environment = vec![("WGPU_ADAPTER_NAME", "none such".into())];
    folder
        .run("prove sha256 --text a --device gpu")
        .await
        .fails(2, "was passed over: WGPU_ADAPTER_NAME does not match");
    let listing = folder.run("gpu").await;
    assert!(listing.code == 2 && listing.out.starts_with("passed over"), "{listing:?}");
    folder.environment = vec![(NO_ADAPTER.0, NO_ADAPTER.1.into())];
    for line in ["prove sha256 --text a", "bench sha256", "load", "serve --listen 127.0.0.1:0"] {
        folder.run(&format!("{line} --device gpu")).await.fails(2, "adapter was found");
    }
    folder.run("gpu").await.fails(2, "WGPU_BACKEND restricts");
    // A worker looks for its GPU before it connects to these servers.
    folder.write("worker.key", "07".repeat(32));
    let servers = "--database-url postgres://127.0.0.1:1/none --redis-url redis://127.0.0.1:1";
    let worker = format!("worker --device gpu {servers} --seal-key-file worker.key");
    folder.run(&worker).await.fails(2, "adapter was found");
    let service = deployment.serve("").await;
    let client = service.client().await;
    let error = refused(
        client.submit(on(Device::Gpu, spec("a"))).await,
        StatusCode::InvalidArgument,
        "NO_GPU",
    );
    assert!(error.message.contains("adapter was found"), "{error}");
    assert_eq!(prove(&client, spec("a")).await.device(), Device::Cpu);
}

#[tokio::test]
async fn a_software_adapter_is_not_shown_as_capacity() {
    let deployment = Deployment::embedded().await;
    let service = serve_with(&deployment, ("WGPU_ADAPTER_NAME", "llvmpipe"), "--workers 2").await;
    assert_eq!(service.metric(r#"proofmill_worker_slots{device="cpu"}"#).await, 2.0);
    assert_eq!(service.metric(r#"proofmill_worker_slots{device="gpu"}"#).await, 0.0);
    let worker = deployment.operate("workers list").await;
    assert!(worker["device"] == "cpu" && worker["gpu"].is_string(), "{worker}");
}
