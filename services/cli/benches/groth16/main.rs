//! The Groth16 figures of `docs/performance.md`. Run it with `benches/groth16`.

mod ceremony;
mod one_shot;
mod support;

use std::io::Cursor;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use proofmill_catalog::{
    Catalog, Circuit, Effort, Expected, Limits, PendingProof, Plan, Request, Verification,
};
use proofmill_core::{Control, Params, Witness};
use support::{Peer, in_turns, milliseconds, path_in};

const CIRCUITS: [&str; 2] = ["bench-bits", "bench-field"];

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

    fn prove(&self, threads: usize) -> Vec<u8> {
        let (plan, control) = (&self.plan, Control::with_threads(threads));
        self.catalog
            .prove(&self.circuit, &plan.statement, &[], &plan.witness, &control)
            .expect("a proof")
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

fn main() {
    let parts: [(&str, fn()); 4] = [
        ("prove", warm),
        ("one-shot", one_shot::compare),
        ("batch", batch),
        ("ceremony", ceremony::compare),
    ];
    let asked: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, part) in parts {
        if asked.is_empty() || asked.iter().any(|word| word == name) {
            part();
            println!();
        }
    }
}
