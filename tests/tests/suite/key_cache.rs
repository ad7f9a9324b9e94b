//! Workers keep proving keys on their disks, and jobs go to the workers that have their keys.

use std::path::PathBuf;

use proofmill_client::Client;
use proofmill_client::proto::{Circuit, JobSpec, JobState};
use proofmill_tests::{Daemon, Deployment, eventually};
use rustix::process::Signal;

use crate::circom::{add_as, fixture, job};

on_both_pairs![
    a_restarted_worker_proves_from_its_disk_and_repairs_what_is_damaged_there,
    a_worker_first_takes_the_jobs_whose_key_it_has,
];

/// For the small keys of these tests, this is a wait of over an hour.
const PATIENT: &str = "--key-wait 30000d";

/// `range` is the name of a built-in circuit.
fn name_of(circuit: &str) -> String {
    format!("my-{circuit}")
}

async fn add(client: &Client, circuit: &str) -> Circuit {
    add_as(client, &name_of(circuit), circuit).await
}

fn job_of(circuit: &str) -> JobSpec {
    job(&name_of(circuit), fixture(circuit, "input.json"))
}

/// How many keys came from the disk, were fetched, were repaired, and were not kept.
async fn loads(worker: &Daemon) -> Vec<f64> {
    let mut counts = Vec::new();
    for source in ["disk", "fetched", "repaired", "not_kept"] {
        counts.push(
            worker.metric(&format!("proofmill_key_loads_total{{source=\"{source}\"}}")).await,
        );
    }
    counts
}

fn files_of_the_only_key(deployment: &Deployment) -> Vec<PathBuf> {
    let list =
        |folder: PathBuf| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let cache = if deployment.servers.is_some() {
        ".cache/proofmill/keys"
    } else {
        "proofmill-data/cache/keys"
    };
    list(deployment.folder.path(cache)).filter(|path| path.is_dir()).flat_map(list).collect()
}

async fn a_restarted_worker_proves_from_its_disk_and_repairs_what_is_damaged_there(
    deployment: &Deployment,
) {
    let prove_twice = async |flags: &str| {
        let service = deployment.serve(flags).await;
        let client = service.client().await;
        add(&client, "merkle").await;
        for _ in 0..2 {
            assert_eq!(
                client.prove(job_of("merkle")).await.unwrap().job.state(),
                JobState::Succeeded
            );
        }
        let outcome = (loads(&service).await, service.proc_file("maps").contains("/key\n"));
        service.stop().await;
        outcome
    };
    assert_eq!(prove_twice("").await, (vec![0.0, 1.0, 0.0, 0.0], true));
    let files = files_of_the_only_key(deployment);
    assert_eq!(files.len(), 4, "a lock, the key, its checksum and the compiled wasm: {files:?}");
    assert_eq!(prove_twice("").await, (vec![1.0, 0.0, 0.0, 0.0], true));
    assert_eq!(prove_twice("--cache-bytes 1KiB").await.0, [2.0, 0.0, 0.0, 0.0]);

    for file in files {
        let mut bytes = std::fs::read(&file).unwrap();
        bytes.iter_mut().step_by(1000).for_each(|byte| *byte ^= 1);
        std::fs::write(file, bytes).unwrap();
    }
    assert_eq!(prove_twice("").await, (vec![0.0, 0.0, 1.0, 0.0], true));
    for flags in ["--disk-cache-bytes 0", "--disk-cache-bytes 100KiB"] {
        assert_eq!(prove_twice(flags).await, (vec![0.0, 0.0, 0.0, 1.0], false));
    }
}

/// Waits for the jobs, and returns their positions in the order in which they started.
async fn order_of(client: &Client, ids: &[String]) -> Vec<usize> {
    let mut starts = Vec::new();
    for (position, id) in ids.iter().enumerate() {
        let job = client.wait(id, |_| ()).await.unwrap();
        assert_eq!(job.state(), JobState::Succeeded);
        starts.push((job.start_time.map(|time| (time.seconds, time.nanos)), position));
    }
    starts.sort();
    starts.into_iter().map(|(_, position)| position).collect()
}

async fn a_worker_first_takes_the_jobs_whose_key_it_has(deployment: &Deployment) {
    let service = deployment.serve("").await;
    for circuit in ["range", "multiplier"] {
        add(&service.client().await, circuit).await;
    }
    service.client().await.prove(job_of("range")).await.unwrap();
    service.stop().await;

    let api = deployment.serve("--workers 0").await;
    let mut ids = Vec::new();
    for circuit in ["multiplier", "range", "multiplier", "range"] {
        ids.push(api.client().await.submit(job_of(circuit)).await.unwrap().id);
    }
    api.stop().await;
    let service = deployment.serve(&format!("--workers 1 {PATIENT}")).await;
    assert_eq!(order_of(&service.client().await, &ids).await, [1, 3, 0, 2]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run tests/run"]
async fn a_job_waits_for_the_worker_that_has_its_key_but_not_for_ever() {
    const REPORTS_A_KEY: &str = r#"SELECT count(*) FROM processes WHERE report LIKE '%"keys":["%'"#;
    let deployment = Deployment::servers().await;
    let api = deployment.serve("--workers 0").await;
    let client = api.client().await;
    let key_bytes = add(&client, "range").await.size_bytes;
    // Without polling, only a ticket that is passed on can wake the right worker.
    let holder = deployment.worker("--poll 0 --disk-cache-dir holder").await;
    client.prove(job_of("range")).await.unwrap();
    eventually("a report", async || (deployment.count(REPORTS_A_KEY).await == 1).then_some(()))
        .await;

    let other = deployment.worker(&format!("--poll 0 --disk-cache-dir other {PATIENT}")).await;
    for _ in 0..6 {
        client.prove(job_of("range")).await.unwrap();
    }
    assert_eq!(loads(&other).await, [0.0; 4]);
    other.stop().await;

    let one_second = (1 << 30) / key_bytes;
    let other = deployment.worker(&format!("--disk-cache-dir other --key-wait {one_second}")).await;
    holder.signal(Signal::STOP);
    // The stopped worker must go on counting as alive, so that only the end of the wait can free the job.
    deployment
        .execute(format!(
            "UPDATE processes SET seen_us = 2 * seen_us WHERE name = '{}'",
            holder.name()
        ))
        .await;
    assert_eq!(client.prove(job_of("range")).await.unwrap().job.state(), JobState::Succeeded);
    assert_eq!(loads(&other).await, [0.0, 1.0, 0.0, 0.0]);
}

#[tokio::test]
async fn a_cache_folder_that_cannot_be_used_stops_the_start_only_if_it_was_asked_for() {
    let deployment = Deployment::embedded().await;
    deployment.folder.write("file", "");
    deployment
        .folder
        .run("serve --disk-cache-dir file")
        .await
        .fails(2, "--disk-cache-dir: cannot use file");

    std::fs::create_dir(deployment.folder.path("proofmill-data")).unwrap();
    deployment.folder.write("proofmill-data/cache", "");
    assert!(deployment.serve("").await.stop().await.contains("give --disk-cache-dir"));
}
