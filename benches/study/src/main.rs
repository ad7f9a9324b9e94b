//! Times each peer, and then `proofmill bench`, turn and turn about. All use one thread.
//! `benches/systems` builds both and runs this.

mod bulletproof;
mod snark;
mod stark;

use std::process::Command;
use std::time::Instant;

const ROUNDS: usize = 4095;
const TURNS: usize = 5;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median milliseconds of a peer's proofs over a second, with the size of one.
fn theirs(prove: &dyn Fn() -> usize) -> (f64, usize) {
    let (started, mut times, mut bytes) = (Instant::now(), Vec::new(), 0);
    while started.elapsed().as_secs() < 1 {
        let start = Instant::now();
        bytes = prove();
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    (median(times), bytes)
}

fn proofmill(arguments: &[&str], table_bytes: &str) -> serde_json::Value {
    let program = std::env::args().nth(1).expect("the path of proofmill");
    let ran = Command::new(program)
        .args(arguments)
        .arg("--json")
        .env("PROOFMILL_TABLE_BYTES", table_bytes)
        .output();
    let ran = ran.expect("a process");
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    serde_json::from_slice(&ran.stdout).expect("one object")
}

fn compare(name: &str, peer: &dyn Fn() -> usize, ours: &dyn Fn() -> serde_json::Value) {
    let turns = [(); TURNS].map(|()| (theirs(peer), ours()["prove_ms"].as_f64().expect("a time")));
    let of = |figure: fn(f64, f64) -> f64| {
        turns.iter().map(|&((peer, _), ours)| figure(peer, ours)).collect::<Vec<_>>()
    };
    let ratios = of(|peer, ours| ours / peer);
    let (least, most) = ratios
        .iter()
        .fold((f64::MAX, 0.0), |(least, most), &ratio| (ratio.min(least), ratio.max(most)));
    let [peer, ours, ratio] = [of(|peer, _| peer), of(|_, ours| ours), ratios].map(median);
    println!(
        "| {name} | {peer:.1} | {} | {ours:.1} | {ratio:.2} | {least:.2} to {most:.2} |",
        turns[0].0.1
    );
}

fn main() {
    let (rounds, folder) =
        (format!("--param=rounds={ROUNDS}"), std::env::args().nth(2).expect("a folder for keys"));
    proofmill(&["setup", "mimc", &rounds, "-o", &folder], "0");
    let key = format!("{folder}/proving.key");
    let bench = |circuit: &str, system: &str, table_bytes| {
        proofmill(&["bench", circuit, "--system", system, &rounds], table_bytes)
    };

    println!(
        "{ROUNDS} rounds. Targets for the ratio: at most 0.67 to bellman, 4 to Winterfell and 1.05 to bulletproofs.\n"
    );
    println!(
        "| peer | its time, ms | its proof, bytes | ours, ms | ratio | over {TURNS} turns |\n|---|---|---|---|---|---|"
    );
    let peer = snark::prover();
    compare("bellman", &peer, &|| bench(&key, "groth16", "512MiB"));
    compare("bellman, and ours with no tables", &peer, &|| bench(&key, "groth16", "0"));
    let bits = bench("mimc", "stark", "0")["security_bits"].as_u64().expect("a level") as u32;
    for blowup in [4, 8] {
        let (peer, queries, level) = stark::prover(blowup, bits);
        let name =
            format!("Winterfell: blow-up {blowup}, {queries} queries, {level} bits to our {bits}");
        compare(&name, &peer, &|| bench("mimc", "stark", "0"));
    }
    compare("bulletproofs", &bulletproof::prover(), &|| bench("mimc", "bulletproofs", "0"));
}
