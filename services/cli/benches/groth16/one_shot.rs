//! `proofmill groth16 prove` beside other provers' commands, each from its start until it has written its files.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{in_turns, path_in, peak_megabytes, proofmill, run};
use crate::{CIRCUITS, fixture};

/// Keys from this size on take seconds, and are timed in fewer rounds.
const LARGE_KEY_MEGABYTES: f64 = 100.0;

/// The folders to time. Each has a `circuit.zkey` and a `witness.wtns`.
fn folders() -> Vec<PathBuf> {
    let large =
        ["chain-1000000", "mixed-1000000"].map(|name| path_in("PROOFMILL_LARGE_KEYS", name));
    let more = std::env::var_os("MORE_CIRCUITS")
        .into_iter()
        .flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>());
    let with_keys = more.filter(|folder| folder.join("circuit.zkey").exists());
    CIRCUITS.map(|name| fixture(name, "")).into_iter().chain(large).chain(with_keys).collect()
}

pub(crate) fn compare() {
    let out = tempfile::tempdir().expect("a folder");
    println!(
        "| circuit | key, MB | proofmill, s | without IFMA, s | rapidsnark, s | snarkrs, s | rapidsnark ÷ proofmill | the same without IFMA | peak memory, MB |"
    );
    for folder in folders() {
        let inputs = ["circuit.zkey", "witness.wtns"].map(|file| folder.join(file));
        let files =
            [inputs, ["proof.json", "public.json"].map(|file| out.path().join(file))].concat();
        let ours = || {
            let mut command = proofmill(["groth16", "prove"]);
            command.args(&files);
            command
        };
        let peer = |variable: &str, words: &[&str]| {
            std::env::var_os(variable)
                .inspect(|program| run(Command::new(program).args(words).args(&files)));
        };
        let key = files[0].metadata().expect("a key").len() as f64 / 1e6;
        let tasks: [&dyn Fn(); 4] = [
            &|| run(&mut ours()),
            &|| run(ours().env("PROOFMILL_NO_IFMA", "1")),
            &|| peer("RAPIDSNARK", &[]),
            &|| peer("SNARKRS", &["groth16", "prove"]),
        ];
        let [with, without, rapidsnark, snarkrs] =
            in_turns(if key < LARGE_KEY_MEGABYTES { 9 } else { 3 }, tasks).map(|ms| ms / 1e3);
        let [rapidsnark, snarkrs] = [("RAPIDSNARK", rapidsnark), ("SNARKRS", snarkrs)]
            .map(|(variable, time)| std::env::var_os(variable).map_or(f64::NAN, |_| time));
        println!(
            "| `{}` | {key:.0} | {with:.2} | {without:.2} | {rapidsnark:.2} | {snarkrs:.2} | {:.1} | {:.1} | {:.0} |",
            Path::new(folder.file_name().expect("a name")).display(),
            rapidsnark / with,
            rapidsnark / without,
            peak_megabytes(&mut ours()),
        );
    }
}
