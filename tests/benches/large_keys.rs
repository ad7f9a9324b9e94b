//! Times Groth16 with large keys through the service: PostgreSQL, Redis, a folder as the object store,
//! an API and one worker. Run it with `benches/groth16 DATA service`.
#![allow(clippy::unwrap_used, reason = "a benchmark reports by panicking")]

use std::io::Write;
use std::path::PathBuf;

use proofmill_tests::{Daemon, Deployment, median, milliseconds};

const ROUNDS: usize = 3;
const KEYS: usize = 8;
const MILLION: &str = "mixed-1000000";
const PROVE_SECONDS: &str = r#"proofmill_prove_seconds_sum{device="cpu",system="groth16"}"#;

fn file(circuit: &str, name: &str) -> PathBuf {
    let folder = std::env::var_os("PROOFMILL_LARGE_KEYS").expect("run benches/groth16");
    PathBuf::from(folder).join(circuit).join(name)
}

fn key_bytes(circuit: &str) -> u64 {
    file(circuit, "circuit.zkey").metadata().unwrap().len()
}

struct Service {
    api: Daemon,
    deployment: Deployment,
}

/// The seconds that one proof took.
#[derive(Clone, Copy)]
struct Times {
    /// From the start of `proofmill prove` to its end, with the witness's upload.
    command: f64,
    /// Fetching the witness, loading the key, proving and the self-check.
    worker: f64,
}

impl Service {
    async fn start() -> Self {
        let mut deployment = Deployment::on_disk().await;
        deployment.folder.environment.push(("PROOFMILL_BLOB_URL", "file://blobs".into()));
        Self { api: deployment.serve("--workers 0").await, deployment }
    }

    async fn run(&self, line: String) {
        self.deployment.folder.json(&format!("{line} --server {}", self.api.url())).await;
    }

    async fn add(&self, name: &str, key: PathBuf) {
        self.run(format!("circuits add {name} {}", key.display())).await;
    }

    /// Adds a circuit's key with one more section. To the service, each such file is another key.
    async fn add_a_copy(&self, circuit: &str, number: usize) {
        let (mut key, path) = (
            std::fs::read(file(circuit, "circuit.zkey")).unwrap(),
            self.deployment.folder.path("copy.zkey"),
        );
        key[8] += 1;
        let mut copy = std::fs::File::create(&path).unwrap();
        copy.write_all(&key).unwrap();
        copy.write_all(&[&(100 + number as u32).to_le_bytes()[..], &[0; 8]].concat()).unwrap();
        self.add(&format!("key-{number}"), path).await;
    }

    async fn prove(&self, worker: &Daemon, name: &str, circuit: &str) -> Times {
        let before = worker.metric(PROVE_SECONDS).await;
        let line = format!(
            "prove {name} --input {} -o out.proof",
            file(circuit, "witness.wtns").display()
        );
        let command = milliseconds(self.run(line)).await / 1e3;
        Times { command, worker: worker.metric(PROVE_SECONDS).await - before }
    }
}

fn medians(times: &[Times]) -> Times {
    let of = |pick: fn(&Times) -> f64| median(times.iter().map(pick).collect());
    Times { command: of(|times| times.command), worker: of(|times| times.worker) }
}

async fn sizes() {
    let (service, counts) = (Service::start().await, [625_000, 5_000_000]);
    let (names, mut times) =
        (counts.map(|count| format!("mixed-{count}")), [(); 2].map(|()| Vec::new()));
    let mut peaks = [0; 2];
    for name in &names {
        service.add(name, file(name, "circuit.zkey")).await;
    }
    for _ in 0..ROUNDS {
        for (at, name) in names.iter().enumerate() {
            let worker = service.deployment.worker("").await;
            service.prove(&worker, name, name).await;
            times[at].push(service.prove(&worker, name, name).await);
            peaks[at] = peaks[at].max(worker.peak_memory_bytes());
            worker.stop().await;
        }
    }
    println!(
        "| constraints | key, MB | `prove`, s | in the worker, s | `prove`, µs a constraint | the worker's peak memory, MB | peak ÷ key |"
    );
    for (at, name) in names.iter().enumerate() {
        let (Times { command, worker }, key, peak) =
            (medians(&times[at]), key_bytes(name) as f64 / 1e6, peaks[at] as f64 / 1e6);
        let each = command * 1e6 / f64::from(counts[at]);
        println!(
            "| {} | {key:.0} | {command:.2} | {worker:.2} | {each:.2} | {peak:.0} | {:.2} |",
            counts[at],
            peak / key
        );
    }
    println!(
        "\nThe API's peak memory was {:.0} MB.\n",
        service.api.peak_memory_bytes() as f64 / 1e6
    );
}

async fn caches() {
    let service = Service::start().await;
    let flags = format!("--cache-bytes {}", key_bytes(MILLION) * 9 / 4);
    let (mut fetched, mut restarted, mut warm, mut in_turn) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut worker = service.deployment.worker(&flags).await;
    for number in 0..KEYS {
        service.add_a_copy(MILLION, number).await;
        fetched.push(service.prove(&worker, &format!("key-{number}"), MILLION).await);
    }
    for _ in 0..ROUNDS {
        worker.stop().await;
        worker = service.deployment.worker(&flags).await;
        restarted.push(service.prove(&worker, "key-0", MILLION).await);
        for _ in 0..2 {
            warm.push(service.prove(&worker, "key-0", MILLION).await);
        }
        for number in (0..KEYS).rev() {
            in_turn.push(service.prove(&worker, &format!("key-{number}"), MILLION).await);
        }
    }
    println!("| the key is | `prove`, s | in the worker, s | in the worker ÷ the first row |");
    let rows = [
        ("in memory", &warm),
        ("on disk, and the worker has just started", &restarted),
        ("one of 8 in turn, with memory for 2", &in_turn),
        ("only in the object store", &fetched),
    ];
    for (case, times) in rows {
        let Times { command, worker } = medians(times);
        println!("| {case} | {command:.2} | {worker:.2} | {:.2} |", worker / medians(&warm).worker);
    }
}

#[tokio::main]
async fn main() {
    sizes().await;
    caches().await;
}
