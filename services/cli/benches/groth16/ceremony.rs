//! A ceremony's commands beside snarkjs's and snarkrs's. Each tool works on another tool's key, so this also checks that they agree.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::{milliseconds, path_in, peak_megabytes, proofmill, run};

/// Runs `setup`, `contribute` or `verify` on some files. snarkjs's bundle is for browsers, and uses only one thread
/// unless it finds a browser's `Worker`. It also asks for more random bytes at once than a browser's `crypto` gives.
const SNARKJS: &str = r#"
    const [library, step, ...paths] = process.argv.slice(1);
    delete globalThis.Blob;
    Object.defineProperty(globalThis, "crypto", { value: { getRandomValues: require("node:crypto").randomFillSync } });
    globalThis.navigator ??= { hardwareConcurrency: os.availableParallelism() };
    globalThis.Worker = class extends worker_threads.Worker {
        constructor(url) { super("const self = require('worker_threads').parentPort;" + atob(url.split(",")[1]), { eval: true }) }
        addEventListener(type, listener) { this.on(type, data => listener({ data })) }
    };
    vm.runInThisContext(fs.readFileSync(library, "utf8"));
    const read = at => new Uint8Array(fs.readFileSync(paths[at])), key = { type: "mem" };
    const steps = {
        setup: () => snarkjs.zKey.newZKey(read(0), read(1), key),
        contribute: () => snarkjs.zKey.contribute(read(0), key, "snarkjs", "text"),
        verify: () => snarkjs.zKey.verifyFromR1cs(read(0), read(1), read(2)),
    };
    steps[step]().then(result => {
        if (key.data) fs.writeFileSync(paths.at(-1), key.data);
        process.exit(result ? 0 : 1);
    });"#;

/// Times one step of each tool, and prints the row. `files` gives a tool's arguments.
fn row(words: [&str; 2], flags: &[&str], files: impl Fn(&str) -> Vec<PathBuf>, key: &Path) {
    let seconds = |command: &mut Command| milliseconds(|| run(command)) / 1e3;
    let mut peak = 0.0;
    let ours = milliseconds(|| {
        peak = peak_megabytes(
            proofmill(words).args(files("proofmill")).args(flags).stdout(Stdio::null()),
        );
    }) / 1e3;
    let snarkjs = std::env::var_os("SNARKJS").map_or(f64::NAN, |library| {
        seconds(
            Command::new("node")
                .args(["-e", SNARKJS])
                .arg(library)
                .arg(words[1])
                .args(files("snarkjs")),
        )
    });
    let snarkrs = std::env::var_os("SNARKRS").map_or(f64::NAN, |program| {
        seconds(Command::new(program).args(words).args(files("snarkrs")).args(flags))
    });
    let key = key.metadata().expect("a key").len() as f64 / 1e6;
    println!(
        "| `{}` | {ours:.1} | {snarkjs:.1} | {snarkrs:.1} | {:.1} | {:.1} | {peak:.0} | {key:.0} |",
        words.join(" "),
        snarkjs / ours,
        snarkrs / ours
    );
}

pub(crate) fn compare() {
    let out = tempfile::tempdir().expect("a folder");
    let inputs = ["circuit.r1cs", "powers.ptau"]
        .map(|file| path_in("PROOFMILL_LARGE_KEYS", "ceremony").join(file));
    let key = |tool: &str, number: u8| out.path().join(format!("{tool}-{number}.zkey"));
    let (initial, has_snarkjs) = (key("proofmill", 0), std::env::var_os("SNARKJS").is_some());
    println!(
        "| command | proofmill, s | snarkjs, s | snarkrs, s | snarkjs ÷ proofmill | snarkrs ÷ proofmill | peak memory, MB | key, MB |"
    );

    row(["groth16", "setup"], &[], |tool| [&inputs[..], &[key(tool, 0)]].concat(), &initial);
    let read = |path: &Path| std::fs::read(path).expect("a key");
    assert!(!has_snarkjs || read(&initial) == read(&key("snarkjs", 0)), "the first keys differ");

    row(["zkey", "contribute"], &["-e=text"], |tool| vec![initial.clone(), key(tool, 1)], &initial);
    let other =
        |tool: &str| if tool == "proofmill" && has_snarkjs { "snarkjs" } else { "proofmill" };
    row(["zkey", "verify"], &[], |tool| [&inputs[..], &[key(other(tool), 1)]].concat(), &initial);
}
