//! Measures `.zk` files: the examples, the cost of the language over a built-in hash, and the whole `verify` command.
//!
//! Run `cargo bench --package proofmill --bench language`. Each ratio comes from alternating rounds.
#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

#[path = "../../../proofs/zkboo/benches/support/timing.rs"]
mod timing;

use std::fs;
use std::io::Cursor;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use proofmill_catalog::{Catalog, Circuit, Effort, Expected, Request};
use proofmill_core::{Control, Params, ProofFile, Witness};
use timing::medians;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/zk");

/// A circuit and an input, under `vole` on one thread.
struct Case {
    circuit: Circuit,
    input: Vec<u8>,
}

impl Case {
    fn new(source: &str, input: &str) -> Self {
        let source = Arc::<[u8]>::from(source.as_bytes());
        let circuit = Catalog::standard().read(move || Ok(Cursor::new(source.clone()))).unwrap();
        Self { circuit, input: input.into() }
    }

    fn example(name: &str) -> Self {
        let text =
            |extension| fs::read_to_string(format!("{EXAMPLES}/{name}.{extension}")).unwrap();
        Self::new(&text("zk"), &text("json"))
    }

    /// Reads the input, runs the circuit on it, and proves.
    fn prove(&self) -> Vec<u8> {
        let request = Request {
            circuit: self.circuit.clone(),
            system: Some("vole".into()),
            params: Params::new(),
            public: Vec::new(),
            context: Vec::new(),
            effort: Effort::Default,
            witness: Witness::new(self.input.clone()),
        };
        let (catalog, control) = (Catalog::standard(), Control::default());
        let plan = catalog.plan(request).unwrap();
        catalog
            .prove(&self.circuit, &plan.statement, &plan.options, &plan.witness, &control)
            .unwrap()
    }

    fn verify(&self, proof: &[u8]) {
        let expected = Expected {
            circuit: Some(self.circuit.clone()),
            any_statement: true,
            ..Expected::default()
        };
        assert_eq!(
            Catalog::standard().verify(proof, &expected, &Control::default()).unwrap().reason,
            None
        );
    }
}

fn examples() {
    println!("| file | proof file, bytes | prove, ms | verify, ms |\n|---|---|---|---|");
    for name in ["adult", "hmac", "encrypted", "disclose", "member"] {
        let case = Case::example(name);
        let proof = case.prove();
        let [prove, verify] = medians([&|| drop(case.prove()), &|| case.verify(&proof)]);
        println!("| `{name}.zk` | {} | {prove:.1} | {verify:.1} |", proof.len());
    }
}

fn against_built_in_hashes() {
    println!("\n| hash | message | bytes | prove | verify |\n|---|---|---|---|---|");
    for (name, length) in
        [("sha256", 55), ("sha256", 1000), ("sha1", 55), ("blake3", 64), ("keccak256", 135)]
    {
        let message = vec![b'x'; length];
        let source = format!("secret message: bytes[{length}]\npublic digest = {name}(message)");
        let file = Case::new(&source, &format!(r#"{{"message": "{}"}}"#, hex::encode(&message)));
        let built_in =
            Case { circuit: Catalog::standard().built_in(name).unwrap(), input: message };
        let proofs = [built_in.prove(), file.prove()];
        let prove = medians([&|| drop(built_in.prove()), &|| drop(file.prove())]);
        let verify = medians([&|| built_in.verify(&proofs[0]), &|| file.verify(&proofs[1])]);
        let bytes = proofs.each_ref().map(|proof| proof.len() as f64);
        let [bytes, prove, verify] = [bytes, prove, verify].map(|[built_in, file]| file / built_in);
        println!("| `{name}` | {length} | {bytes:.2} | {prove:.2} | {verify:.2} |");
    }
}

/// Saves a proof, and returns a function that runs `proofmill verify` on it.
fn verify_command(circuit: &Path, proof: &[u8], path: &Path) -> impl Fn() {
    fs::write(path, proof).unwrap();
    let public = ProofFile::parse(proof).unwrap().statement.public;
    move || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_proofmill"));
        command.arg("verify").arg(path).arg("--circuit").arg(circuit);
        command.args(public.iter().map(|value| format!("--public={value}")));
        assert!(command.output().unwrap().status.success());
    }
}

/// The command's start-up is its time on the smallest file, less the engine's time on that file.
fn whole_command() {
    const SMALLEST: &str = "secret bit: bool\nassert bit";
    let folder = tempfile::tempdir().unwrap();
    let [smallest_file, smallest_path, member_path] =
        ["smallest.zk", "smallest.proof", "member.proof"].map(|name| folder.path().join(name));
    fs::write(&smallest_file, SMALLEST).unwrap();
    let (member, smallest) = (Case::example("member"), Case::new(SMALLEST, r#"{"bit": true}"#));
    let (member_proof, smallest_proof) = (member.prove(), smallest.prove());
    let [engine, command, smallest_engine, smallest_command] = medians([
        &|| member.verify(&member_proof),
        &verify_command(&Path::new(EXAMPLES).join("member.zk"), &member_proof, &member_path),
        &|| smallest.verify(&smallest_proof),
        &verify_command(&smallest_file, &smallest_proof, &smallest_path),
    ]);
    let start_up = smallest_command - smallest_engine;
    println!(
        "\n`verify` of member.zk: command {command:.1} ms, engine {engine:.1} ms, start-up {start_up:.1} ms. Without its start-up, the command takes {:.2} times the engine's time.",
        (command - start_up) / engine
    );
}

fn main() {
    examples();
    against_built_in_hashes();
    whole_command();
}
