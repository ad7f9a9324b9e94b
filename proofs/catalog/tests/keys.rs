//! How the catalog keeps proving keys, and what it refuses of their proofs.
#![cfg(feature = "groth16")]
#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proofmill_catalog::{Catalog, Circuit, Effort, Expected, Limits, Plan, Request, SnarkjsFiles};
use proofmill_core::{Code, Control, Params, ProofFile, Result, Statement, Witness};

fn fixture(circuit: &str, file: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../groth16/fixtures/{circuit}/{file}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn load(catalog: &Catalog, key: u128, file: Vec<u8>) -> (Circuit, Arc<AtomicUsize>) {
    let opened = Arc::new(AtomicUsize::new(0));
    let count = opened.clone();
    let open = move || {
        count.fetch_add(1, Relaxed);
        Ok(Cursor::new(file.clone()))
    };
    (catalog.load(key, open).unwrap(), opened)
}

fn prove(catalog: &Catalog, circuit: &Circuit, name: &str) -> Result<Vec<u8>> {
    prove_from(catalog, circuit, fixture(name, "witness.wtns"))
}

fn prove_from(catalog: &Catalog, circuit: &Circuit, witness: Vec<u8>) -> Result<Vec<u8>> {
    let request = Request {
        circuit: circuit.clone(),
        system: None,
        params: Params::new(),
        public: Vec::new(),
        context: Vec::new(),
        effort: Effort::Default,
        witness: Witness::new(witness),
    };
    let (Plan { statement, witness, .. }, control) = (catalog.plan(request)?, Control::default());
    let file = catalog.prove(circuit, &statement, &[], &witness, &control)?;
    catalog.self_check(circuit, &statement, 0, &file, &control).map(|_| file)
}

#[test]
fn a_proving_key_is_loaded_once_however_many_ask_and_each_time_if_it_does_not_fit() {
    // The middle size holds the key, and not its full tables.
    for (cache_bytes, loads) in [(1 << 30, 1), (2 << 20, 1), (300_000, 3)] {
        let catalog = Catalog::new(Limits { cache_bytes, ..Limits::default() });
        let (circuit, opened) = load(&catalog, 1 << 100, fixture("merkle", "circuit.zkey"));
        for _ in 0..3 {
            std::thread::scope(|scope| {
                for _ in 0..if loads == 1 { 4 } else { 1 } {
                    scope.spawn(|| prove(&catalog, &circuit, "merkle").unwrap());
                }
            });
        }
        assert_eq!(opened.load(Relaxed), 1 + loads, "{cache_bytes}");
    }
}

#[test]
fn a_bad_proving_key_does_not_stand_in_for_another_with_its_verifier_hash() {
    let (catalog, good) = (Catalog::new(Limits::default()), fixture("multiplier", "circuit.zkey"));
    let mut bad = good.clone();
    let last_h_point = bad.len() - (12 + 471) - 64;
    bad[last_h_point..][..64].fill(0);
    let [bad, good] =
        [(1 << 100, bad), (2 << 100, good)].map(|(key, file)| load(&catalog, key, file).0);
    assert_eq!(bad.verifier_hash(), good.verifier_hash());
    assert_eq!(prove(&catalog, &bad, "multiplier").unwrap_err().code, Code::FalseWitness);
    prove(&catalog, &good, "multiplier").unwrap();
}

/// No transcript binds a Groth16 proof's header, so each part of it is checked by a rule.
#[test]
fn a_true_body_under_any_other_header_is_invalid() {
    let catalog = Catalog::new(Limits::default());
    let (circuit, _) =
        load(&catalog, 1 << 100, fixture("multiplier-no-contribution", "circuit.zkey"));
    let file = prove(&catalog, &circuit, "multiplier").unwrap();
    let expected = Expected {
        circuit: Some(circuit),
        any_statement: true,
        min_security_bits: Some(0),
        ..Expected::default()
    };
    let reason = |edit: &dyn Fn(&mut Statement)| {
        let ProofFile { mut statement, body, .. } = ProofFile::parse(&file).unwrap();
        edit(&mut statement);
        let file = [&ProofFile::header_of(&statement), body].concat();
        catalog
            .verify(&file, &expected, &Control::default())
            .unwrap()
            .reason
            .map(|reason| reason.code)
    };
    assert_eq!(reason(&|_| ()), None);
    assert_eq!(reason(&|s| s.verifier_hash[0] ^= 1), Some(Code::StatementMismatch));
    assert_eq!(reason(&|s| s.circuit = "bristol".into()), Some(Code::StatementMismatch));
    assert_eq!(reason(&|s| s.public[0] = "34".into()), Some(Code::FalseProof));
    let malformed: [&dyn Fn(&mut Statement); 6] = [
        &|s| s.system = "zkboo".into(),
        &|s| s.params.clear(),
        &|s| s.public[0] = "033".into(),
        &|s| s.public.push("0".into()),
        &|s| s.public.clear(),
        &|s| s.context.push(0),
    ];
    malformed.iter().for_each(|edit| assert_eq!(reason(edit), Some(Code::MalformedProof)));
}

#[test]
fn a_proof_json_needs_its_public_values_from_a_file_or_from_the_verifier() {
    let catalog = Catalog::new(Limits::default());
    let (key, _) = load(&catalog, 1 << 100, fixture("multiplier", "verification_key.json"));
    let verify = |has_file: bool, named: &[&str]| -> Result<Option<Code>> {
        let public = has_file.then(|| fixture("multiplier", "public.json"));
        let files = SnarkjsFiles { proof: fixture("multiplier", "proof.json"), public };
        let public = named.iter().map(|&value| value.into()).collect();
        let (expected, control) = (
            Expected { circuit: Some(key.clone()), public, ..Expected::default() },
            Control::default(),
        );
        let verdict =
            catalog.start_verifying_snarkjs(&files, &expected, &control)?.finish(&control)?;
        Ok(verdict.reason.map(|reason| reason.code))
    };
    assert_eq!([verify(true, &[]), verify(false, &["33"])], [Ok(None), Ok(None)]);
    assert_eq!(verify(true, &["34"]), Ok(Some(Code::StatementMismatch)));
    assert!(verify(false, &[]).unwrap_err().message.contains("name them"));
}

#[test]
fn the_self_check_under_keys_from_setup_refuses_a_proof_of_another_statement() {
    let (catalog, control) = (Catalog::new(Limits::default()), Control::default());
    let (file, _) = load(&catalog, 1 << 100, b"secret a: u8\npublic b = a + 1".into());
    let mut key = Vec::new();
    catalog
        .system("groth16")
        .unwrap()
        .setup(Some(&file), &Params::new(), &mut key, &control)
        .unwrap();
    let (circuit, _) = load(&catalog, 1 << 101, key);
    let proof = prove_from(&catalog, &circuit, br#"{"a": 3}"#.to_vec()).unwrap();
    let statement = ProofFile::parse(&proof).unwrap().statement;
    assert_eq!(
        catalog.self_check(&circuit, &statement, 0, &proof, &control).unwrap().public,
        ["4"]
    );

    let other = Statement { public: vec!["5".into()], ..statement };
    let moved = [&ProofFile::header_of(&other), ProofFile::parse(&proof).unwrap().body].concat();
    assert_eq!(
        catalog.self_check(&circuit, &other, 0, &moved, &control).unwrap_err().code,
        Code::FalseWitness
    );
}

#[cfg(feature = "recursive")]
#[test]
fn a_program_s_proof_holds_for_no_other_answer_or_context() {
    let released = |file| {
        std::fs::read(format!("{}/../../tests/fixtures/0.1.0/{file}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    let (catalog, control) = (Catalog::new(Limits::default()), Control::default());
    let (circuit, _) = load(&catalog, 1 << 100, released("tinyram/verifying.key"));
    let proof = released("proofs/tinyram.proof");
    let ProofFile { statement, body, .. } = ProofFile::parse(&proof).unwrap();
    assert_eq!(catalog.self_check(&circuit, &statement, 0, &proof, &control).unwrap(), statement);

    let public = [&statement.public[..3], &["9".into()]].concat();
    let expected = Expected { circuit: Some(circuit.clone()), public, ..Expected::default() };
    let reason = catalog.verify(&proof, &expected, &control).unwrap().reason.unwrap();
    assert!(reason.message.ends_with("its answer differs"), "{reason}");

    let other = Statement { context: b"other".into(), ..statement };
    let moved = [&ProofFile::header_of(&other), body].concat();
    assert_eq!(
        catalog.self_check(&circuit, &other, 0, &moved, &control).unwrap_err().code,
        Code::FalseWitness
    );
}

#[cfg(feature = "circom-wasm")]
#[test]
fn a_wasm_is_asked_whether_it_fits_its_key_only_by_the_read_that_checks() {
    let open = |wasm| {
        let file = [fixture("multiplier", "circuit.zkey"), fixture(wasm, "circuit.wasm")].concat();
        move || Ok(Cursor::new(file.clone()))
    };
    let catalog = Catalog::standard();
    catalog.read(open("merkle")).unwrap();
    catalog.read_and_check_generator(open("multiplier")).unwrap();
    let error = catalog.read_and_check_generator(open("merkle")).err().unwrap();
    assert!(error.message.contains("the wasm and the key do not match"), "{error}");
}
