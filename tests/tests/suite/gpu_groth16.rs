//! Groth16 on a worker's GPU. A software adapter compiles the kernels slowly, so only one test runs them.

use std::time::Duration;

use proofmill_client::proto::{Device, Job, JobSpec, JobState};
use proofmill_client::{Client, StatusCode};
use proofmill_tests::{Daemon, Deployment, within};

use crate::circom::{add_as, fixture, fixtures, job};
use crate::gpu::{fallbacks, on, serve_with};
use crate::requests::{refused, tiny};

const COMPILING_TIME: Duration = Duration::from_secs(600);
const GPU_SECONDS: &str = r#"proofmill_gpu_seconds_total{system="groth16"}"#;
const WRONG_PROOFS: &str = r#"proofmill_self_check_failures_total{device="gpu",system="groth16"}"#;

async fn prove(client: &Client, spec: JobSpec) -> proofmill_client::Result<Job> {
    let proved = tokio::time::timeout(COMPILING_TIME, client.prove(spec)).await.expect("an end");
    proved.map(|proof| proof.job).inspect(|job| {
        assert_eq!((job.state(), job.attempts), (JobState::Succeeded, 1));
        assert_eq!(job.gpu_seconds > 0.0, job.device() == Device::Gpu);
    })
}

/// The jobs that met a fault, and those that got a wrong proof.
async fn troubles(service: &Daemon) -> [f64; 2] {
    let wrong = fallbacks(service, "wrong_proof").await;
    assert_eq!(service.metric(WRONG_PROOFS).await, wrong);
    [fallbacks(service, "fault").await, wrong]
}

#[tokio::test]
async fn the_gpu_proves_both_kinds_of_key_and_its_faults_are_never_the_witnesss() {
    let deployment = Deployment::embedded().await;
    let faults = ("PROOFMILL_GPU_FAULTS", "allocation,lost,damaged-key");
    let service = serve_with(&deployment, faults, "--workers 2 --device gpu").await;
    let client = service.client().await;
    add_as(&client, "age", "range").await;
    let from_input = job("age", fixture("range", "input.json"));

    for counts in [[1.0, 0.0], [2.0, 0.0], [2.0, 1.0]] {
        assert_eq!(prove(&client, from_input.clone()).await.unwrap().device(), Device::Cpu);
        assert_eq!(troubles(&service).await, counts);
    }
    let mut wtns = fixture("range", "witness.wtns");
    let (first, second) = tokio::join!(
        prove(&client, from_input.clone()),
        prove(&client, on(Device::Gpu, job("age", wtns.clone())))
    );
    let [first, second] = [first, second].map(Result::unwrap);
    assert_eq!([first.device(), second.device()], [Device::Gpu; 2]);
    assert!(service.metric(GPU_SECONDS).await >= first.gpu_seconds + second.gpu_seconds);
    assert_eq!(
        prove(&client, on(Device::Cpu, from_input.clone())).await.unwrap().device(),
        Device::Cpu
    );

    wtns[76 + 32 * 50] ^= 1;
    for (witness, reaches_the_gpu) in [(wtns, true), (fixture("range", "bad-input.json"), false)] {
        let accepted = client.start(job("age", witness)).await.unwrap();
        let id = accepted.id().to_owned();
        refused(
            within("a job", accepted.finish()).await,
            StatusCode::InvalidArgument,
            "FALSE_WITNESS",
        );
        assert_eq!(client.job(&id).await.unwrap().gpu_seconds > 0.0, reaches_the_gpu);
    }

    let (folder, server) = (&deployment.folder, format!("--server {} --device gpu", service.url()));
    let files = fixtures().join("merkle").display().to_string();
    let made = format!("groth16 prove {files}/circuit.zkey {files}/witness.wtns {server}");
    assert_eq!(folder.json(&made).await["device"], "gpu");
    folder.run(&format!("groth16 verify {files}/verification_key.json")).await.ok();

    folder.write("sum.zk", "secret a: u32\nsecret b: u32\npublic sum = a + b\n");
    folder.write("in.json", r#"{"a": 3, "b": 4}"#);
    folder.run("setup sum.zk --curve bn254 -o keys").await.ok();
    let made = format!("prove keys/proving.key --input in.json -o sum.proof {server}");
    assert_eq!(folder.json(&made).await["device"], "gpu");
    folder.run("verify sum.proof --circuit keys/verifying.key --public 7").await.ok();
    assert_eq!(troubles(&service).await, [2.0, 1.0]);
    service.stop().await;
    let bench = "bench keys/proving.key --input in.json --device gpu --seconds 0.1";
    let damaged = folder.with("PROOFMILL_GPU_FAULTS", "damaged-key").run(bench).await;
    assert!(damaged.err.contains("the GPU made a wrong proof"), "{damaged:?}");

    // An `auto` worker times each device twice. What it chooses then is tested with made-up times.
    let service = serve_with(&deployment, ("PROOFMILL_GPU_POSES_AS_HARDWARE", "1"), "").await;
    for device in [Device::Cpu, Device::Cpu, Device::Gpu, Device::Gpu] {
        assert_eq!(
            prove(&service.client().await, from_input.clone()).await.unwrap().device(),
            device
        );
    }
}

#[tokio::test]
async fn on_an_adapter_that_suits_only_zkboo_groth16_stays_on_the_cpu() {
    let (deployment, unsuited) =
        (Deployment::embedded().await, ("PROOFMILL_GPU_DOES_NOT_SUIT", "groth16"));
    let listing = deployment.folder.with(unsuited.0, unsuited.1).run("gpu").await.ok().out;
    assert!(listing.contains("the adapter does not suit it"), "{listing}");

    let service = serve_with(&deployment, unsuited, "--device gpu").await;
    let client = service.client().await;
    add_as(&client, "product", "multiplier").await;
    for (device, counted) in [(Device::Unspecified, 0.0), (Device::Gpu, 1.0)] {
        let spec = on(device, job("product", r#"{"a": 3, "b": 4}"#));
        assert_eq!(prove(&client, spec).await.unwrap().device(), Device::Cpu);
        assert_eq!(fallbacks(&service, "unsupported").await, counted);
    }
    assert_eq!(prove(&client, tiny("a")).await.unwrap().device(), Device::Gpu);
    assert_eq!(troubles(&service).await, [0.0, 0.0]);
}
