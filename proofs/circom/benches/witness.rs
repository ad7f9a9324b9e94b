//! Times the witnesses of circom circuits, beside snarkjs if `SNARKJS` is the path of `snarkjs.min.js`.
//!
//! ```sh
//! cargo bench -p proofmill-circom --bench witness -- FOLDER...
//! ```
//!
//! Each folder has a `circuit.wasm` and an `input.json`. With no folder, the fixture `merkle` is used.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use ark_ff::{BigInteger, PrimeField};
use proofmill_circom::input::Signals;
use proofmill_circom::{Value, Wasm, WasmLimits};
use proofmill_core::{Control, Wiped};

const LIMITS: WasmLimits = WasmLimits { time: Duration::from_secs(600), memory_bytes: 4 << 30 };
/// The rounds for one circuit stop after this time, or at [`MAX_ROUNDS`].
const TIME: Duration = Duration::from_secs(8);
const MIN_ROUNDS: usize = 3;
const MAX_ROUNDS: usize = 21;

/// Computes a witness for each line that it reads. If the line is a path, the `.wtns` is written there.
/// With the argument `warm`, snarkjs is given the same compiled instance and memory at every call, so
/// only its witness calculator does any work.
const SNARKJS: &str = "
    const [library, input, wasm] = process.argv.slice(1, 4).map(path => fs.readFileSync(path));
    vm.runInThisContext(library.toString());
    if (process.argv[4] == 'warm') {
        for (const step of ['compile', 'instantiate']) {
            let result, first = WebAssembly[step];
            WebAssembly[step] = (...values) => result ??= first(...values);
        }
        const memory = new WebAssembly.Memory({ initial: 1 });
        WebAssembly.Memory = function () { return memory };
    }
    const code = new Uint8Array(wasm);
    readline.createInterface({ input: process.stdin }).on('close', () => process.exit()).on('line', async path => {
        const wtns = { type: 'mem' };
        await snarkjs.wtns.calculate(JSON.parse(input), code, wtns);
        if (path) fs.writeFileSync(path, wtns.data);
        console.log();
    });";

/// snarkjs in a Node that keeps running.
struct Snarkjs {
    node: Child,
    answers: BufReader<ChildStdout>,
}

impl Snarkjs {
    fn start(folder: &Path, mode: &str) -> Option<Self> {
        let mut node = Command::new("node")
            .args(["-e", SNARKJS])
            .arg(std::env::var_os("SNARKJS")?)
            .args([folder.join("input.json"), folder.join("circuit.wasm"), mode.into()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("Node");
        let answers = BufReader::new(node.stdout.take().expect("a pipe"));
        Some(Self { node, answers })
    }

    fn compute(&mut self, output: &Path) {
        writeln!(self.node.stdin.as_ref().expect("a pipe"), "{}", output.display()).expect("Node");
        assert!(self.answers.read_line(&mut String::new()).expect("an answer") > 0);
    }
}

impl Drop for Snarkjs {
    fn drop(&mut self) {
        self.node.wait().ok();
    }
}

/// Computes a witness from the input's JSON, as snarkjs does.
fn witness(wasm: &Wasm, (prime, wires): (Value, usize), input: &[u8]) -> Wiped<Value> {
    let count = wasm.max_input_count().expect("a count");
    let signals = if prime == ark_bn254::Fr::MODULUS {
        Signals::parse::<ark_bn254::Fr>(input, count)
    } else {
        Signals::parse::<ark_bls12_381::Fr>(input, count)
    };
    wasm.run(&signals.expect("an input"), wires, &Control::default()).expect("a witness")
}

fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1e3
}

fn print_row(folder: &Path) {
    let [code, input] =
        ["circuit.wasm", "input.json"].map(|file| std::fs::read(folder.join(file)).expect(file));
    let scratch = tempfile::tempdir().expect("a folder");
    let read = |is_kept: bool| {
        let wasm = Wasm::read(code.clone(), LIMITS).expect("a wasm");
        if is_kept {
            wasm.keep_compiled_in(scratch.path().into());
        }
        wasm
    };
    let wasm = read(true);
    let shape = wasm.shape().expect("a witness generator");
    let values = witness(&wasm, shape, &input);
    let values: Vec<u8> = values.iter().flat_map(Value::to_bytes_le).collect();
    let mut peers = ["cold", "warm"].map(|mode| Snarkjs::start(folder, mode));
    for peer in peers.iter_mut().flatten() {
        // Node optimises a wasm during its first few runs.
        let file = scratch.path().join("witness.wtns");
        (0..3).for_each(|_| peer.compute(&file));
        let is_same = std::fs::read(file).expect("a .wtns").ends_with(&values);
        assert!(is_same, "snarkjs computes another witness");
    }

    let (started, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < MIN_ROUNDS || (rounds.len() < MAX_ROUNDS && started.elapsed() < TIME) {
        let [cold, warm] = peers.each_mut().map(|peer| {
            peer.as_mut().map_or(f64::NAN, |peer| milliseconds(|| peer.compute(Path::new(""))))
        });
        let [compiling, from_disk] =
            [false, true].map(|is_kept| milliseconds(|| witness(&read(is_kept), shape, &input)));
        let ours = milliseconds(|| witness(&wasm, shape, &input));
        rounds.push([ours, from_disk, compiling, warm, cold]);
    }
    let [ours, from_disk, compiling, warm, cold] = std::array::from_fn(|column| {
        rounds.sort_by(|a, b| a[column].total_cmp(&b[column]));
        rounds[rounds.len() / 2][column]
    });
    println!(
        "| `{}` | {} | {ours:.1} | {from_disk:.1} | {compiling:.0} | {warm:.1} | {cold:.0} | {:.1} |",
        folder.file_name().unwrap_or_default().display(),
        shape.1,
        warm / ours
    );
}

fn main() {
    // Cargo adds the argument `--bench`.
    let mut folders: Vec<_> =
        std::env::args_os().skip(1).filter(|it| it != "--bench").map(PathBuf::from).collect();
    if folders.is_empty() {
        folders.push(Path::new(env!("CARGO_MANIFEST_DIR")).join("../groth16/fixtures/merkle"));
    }
    println!(
        "| circuit | wires | warm, ms | from disk, ms | with compiling, ms | snarkjs warm, ms | \
         snarkjs with compiling, ms | warm ratio |\n|---|---|---|---|---|---|---|---|"
    );
    folders.iter().for_each(|folder| print_row(folder));
}
