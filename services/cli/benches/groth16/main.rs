//! The Groth16 figures of `docs/performance.md`. Run it with `benches/groth16`.

mod support;

use std::io::Cursor;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use proofmill_catalog::{
    Catalog, Circuit, Effort, Expected, Limits, PendingProof, Plan, Request, Verification,
};
use proofmill_core::{Code, Control, Params, Result, Statement, Witness};
use support::{Peer, in_turns, milliseconds, path_in, peak_megabytes, proofmill, run};

const CIRCUITS: [&str; 2] = ["bench-bits", "bench-field"];
const SNARKJS_WITNESS: &str = "
    const [library, input, wasm] = process.argv.slice(1).map(path => fs.readFileSync(path));
    vm.runInThisContext(library.toString());
    readline.createInterface({ input: process.stdin }).on('close', () => process.exit()).on('line', () =>
        snarkjs.wtns.calculate(JSON.parse(input), new Uint8Array(wasm), { type: 'mem' }).then(() => console.log()));";

fn fixture(circuit: &str, file: &str) -> PathBuf {
    path_in("PROOFMILL_TEST_DATA", "circom").join(circuit).join(file)
}

fn read(circuit: &str, file: &str) -> Vec<u8> {
    std::fs::read(fixture(circuit, file)).expect("a fixture")
}

struct Job {
    catalog: Catalog,
    circuit: Circuit,
    plan: Plan,
}

impl Job {
    fn new(name: &str, input: &str, limits: Limits) -> Self {
        let catalog = Catalog::new(limits);
        let file: Arc<[u8]> =
            [read(name, "circuit.zkey"), read(name, "circuit.wasm")].concat().into();
        let circuit = catalog.read(move || Ok(Cursor::new(file.clone()))).expect("a circuit");
        let request = Request {
            circuit: circuit.clone(),
            system: None,
            params: Params::new(),
            public: Vec::new(),
            context: Vec::new(),
            effort: Effort::Default,
            witness: Witness::new(read(name, input)),
        };
        Self { plan: catalog.plan(request).expect("a plan"), catalog, circuit }
    }

    fn try_to_prove(&self, statement: &Statement, threads: usize) -> Result<Vec<u8>> {
        self.catalog.prove(
            &self.circuit,
            statement,
            &[],
            &self.plan.witness,
            &Control::with_threads(threads),
        )
    }

    fn prove(&self, threads: usize) -> Vec<u8> {
        self.try_to_prove(&self.plan.statement, threads).expect("a proof")
    }
}

fn warm() {
    println!(
        "| circuit | ark-groth16, ms | no tables, ms | warm, ms | ratio | two threads, ms | speed-up | two proofs at once, speed-up | building tables, s |"
    );
    for name in CIRCUITS {
        let files = ["circuit.zkey", "witness.wtns"].map(|file| fixture(name, file));
        let peer = Peer::start(Command::new(path_in("PROOFMILL_PEERS", "ark-prover")).args(files));
        let plain = Job::new(name, "witness.wtns", Limits { table_bytes: 0, ..Limits::default() });
        let job = Job::new(name, "witness.wtns", Limits::default());
        let building = milliseconds(|| {
            job.catalog.warm_up(&job.circuit, &job.plan.statement).expect("tables")
        }) / 1e3;
        job.catalog
            .self_check(&job.circuit, &job.plan.statement, 100, &job.prove(2), &Control::default())
            .expect("a true proof");
        // What a second core is worth on this machine, when the two share nothing.
        let both =
            || std::thread::scope(|scope| drop((scope.spawn(|| job.prove(1)), job.prove(1))));
        let (one, two) = (|| drop(job.prove(1)), || drop(job.prove(2)));
        let [ark, plain, one, two, both] =
            in_turns(21, [&|| peer.work(), &|| drop(plain.prove(1)), &one, &two, &both]);
        println!(
            "| `{name}` | {ark:.0} | {plain:.0} | {one:.0} | {:.2} | {two:.0} | {:.2} | {:.2} | {building:.1} |",
            ark / one,
            one / two,
            2.0 * one / both
        );
    }
}

fn one_shot() {
    let (folder, rapidsnark) =
        (tempfile::tempdir().expect("a folder"), std::env::var_os("RAPIDSNARK"));
    println!("| circuit | `groth16 prove`, ms | rapidsnark, ms |");
    for name in CIRCUITS {
        let inputs = ["circuit.zkey", "witness.wtns"].map(|file| fixture(name, file));
        let files =
            [inputs, ["proof.json", "public.json"].map(|file| folder.path().join(file))].concat();
        let theirs =
            || rapidsnark.iter().for_each(|program| run(Command::new(program).args(&files)));
        let [ours, theirs] =
            in_turns(15, [&|| run(proofmill(["groth16", "prove"]).args(&files)), &theirs]);
        println!(
            "| `{name}` | {ours:.0} | {:.0} |",
            if rapidsnark.is_some() { theirs } else { f64::NAN }
        );
    }
}

fn witness() {
    println!("| circuit | witness, ms | with compiling the wasm, ms | snarkjs, ms |");
    for name in ["merkle"].into_iter().chain(CIRCUITS) {
        let files = ["input.json", "circuit.wasm"].map(|file| fixture(name, file));
        let snarkjs = std::env::var_os("SNARKJS").map(|library| {
            Peer::start(Command::new("node").args(["-e", SNARKJS_WITNESS]).arg(library).args(files))
        });
        let job = Job::new(name, "input.json", Limits::default());
        // Asked for other public values, a prover stops as soon as it has the witness.
        let other = Statement { public: vec!["0".into()], ..job.plan.statement.clone() };
        let ours = || {
            assert_eq!(job.try_to_prove(&other, 1).map_err(|why| why.code), Err(Code::FalseWitness))
        };
        let file: Arc<[u8]> =
            [read(name, "circuit.zkey"), read(name, "circuit.wasm")].concat().into();
        let compile = || {
            let file = file.clone();
            job.catalog
                .read_and_check_generator(move || Ok(Cursor::new(file.clone())))
                .expect("a circuit");
        };
        let [ours, compile, theirs] =
            in_turns(15, [&ours, &compile, &|| snarkjs.iter().for_each(Peer::work)]);
        println!(
            "| `{name}` | {ours:.1} | {:.0} | {:.0} |",
            ours + compile,
            if snarkjs.is_some() { theirs } else { f64::NAN }
        );
    }
}

fn batch() {
    println!(
        "| circuit | one by one, ms a proof | 256 together, ms a proof | ratio | with one false, ms a proof |"
    );
    for name in ["multiplier", "merkle", "multiplier-bls12-381"] {
        let (job, control) =
            (Job::new(name, "witness.wtns", Limits::default()), Control::default());
        let proofs: Vec<_> = (0..256).map(|_| job.prove(1)).collect();
        let mut one_false = proofs.clone();
        let c = proofs[0].len() - job.plan.max_body_bytes as usize / 4;
        one_false[100][c..].copy_from_slice(&proofs[0][c..]);
        let public = job.plan.statement.public.clone();
        let expected =
            Expected { circuit: Some(job.circuit.clone()), public, ..Expected::default() };
        let singly = || {
            let verdicts = proofs
                .iter()
                .map(|proof| job.catalog.verify(proof, &expected, &control).expect("a verdict"));
            assert!(verdicts.into_iter().all(|verdict| verdict.reason.is_none()));
        };
        let together = |proofs: &[Vec<u8>], false_ones| {
            let begin =
                |proof: &Vec<u8>| match job.catalog.start_verifying(proof, &expected, &control) {
                    Ok(Verification::Pending(pending)) => pending,
                    _ => panic!("a proof that is well formed"),
                };
            let verdicts = PendingProof::finish_all(proofs.iter().map(begin).collect(), &control)
                .expect("verdicts");
            assert_eq!(
                verdicts.iter().filter(|verdict| verdict.reason.is_some()).count(),
                false_ones
            );
        };
        let [one, all, searching] =
            in_turns(7, [&singly, &|| together(&proofs, 0), &|| together(&one_false, 1)])
                .map(|ms| ms / 256.0);
        println!("| `{name}` | {one:.2} | {all:.2} | {:.2} | {searching:.2} |", one / all);
    }
}

fn scale() {
    let folder = tempfile::tempdir().expect("a folder");
    let files = ["key", "witness", "proof", "public"].map(|file| folder.path().join(file));
    println!("| constraints | key, MB | `groth16 prove`, s | µs a constraint | peak memory, MB |");
    for count in [30_000, 300_000, 1_000_000] {
        run(Command::new(path_in("PROOFMILL_PEERS", "chain-key"))
            .arg(count.to_string())
            .args(&files[..2]));
        let key = files[0].metadata().expect("a key").len() as f64 / 1e6;
        let peak = peak_megabytes(proofmill(["groth16", "prove"]).args(&files));
        let [time] = in_turns(3, [&|| run(proofmill(["groth16", "prove"]).args(&files))]);
        println!(
            "| {count} | {key:.0} | {:.2} | {:.1} | {peak:.0} |",
            time / 1e3,
            time * 1e3 / f64::from(count)
        );
    }
}

fn main() {
    let parts: [(&str, fn()); 5] = [
        ("prove", warm),
        ("one-shot", one_shot),
        ("witness", witness),
        ("batch", batch),
        ("scale", scale),
    ];
    let asked: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, part) in parts {
        if asked.is_empty() || asked.iter().any(|word| word == name) {
            part();
            println!();
        }
    }
}
