//! We read and write what snarkjs does.

use ark_bn254::Bn254;
use ark_ff::{BigInteger, PrimeField};
use proofmill_circom::input::Signals;
use proofmill_circom::{Curve, Value, Wasm};
use proofmill_system::{Exported, Format};

use super::*;

/// The fixtures that have every file.
const WHOLE: [&str; 5] = ["multiplier", "multiplier-bls12-381", "range", "merkle", "no-publics"];

fn export(format: Format, file: &[u8]) -> Exported {
    let ProofFile { statement, body, .. } = ProofFile::parse(file).unwrap();
    GROTH16.export(format, body, &statement.public).unwrap()
}

fn witness_equals_snarkjs<C: Curve>(name: &str, fixture: impl Fn(&str, &str) -> Vec<u8>) {
    let wasm = Wasm::read(fixture(name, "circuit.wasm"), LIMITS).unwrap();
    let (prime, wires) = wasm.shape().unwrap();
    assert_eq!(prime, C::ScalarField::MODULUS);
    let signals = Signals::parse::<C::ScalarField>(&fixture(name, "input.json"), 0).unwrap();
    wasm.check(&signals).unwrap();
    let ours: Vec<_> = wasm
        .run(&signals, wires, &Control::default())
        .unwrap()
        .iter()
        .flat_map(Value::to_bytes_le)
        .collect();
    assert!(ours == fixture(name, "witness.wtns")[76..], "{name}");
}

#[test]
fn witnesses_equal_snarkjs() {
    for name in ["multiplier", "range", "merkle", "no-publics"] {
        witness_equals_snarkjs::<Bn254>(name, fixture);
    }
    witness_equals_snarkjs::<ark_bls12_381::Bls12_381>("multiplier-bls12-381", fixture);
}

mod public_data {
    #[test]
    #[ignore = "needs the public data: run tests/run"]
    fn the_large_witnesses_equal_snarkjs() {
        let folder = std::env::var("PROOFMILL_TEST_DATA").expect("PROOFMILL_TEST_DATA");
        let read = |name: &str, file: &str| {
            std::fs::read(format!("{folder}/circom/{name}/{file}")).unwrap()
        };
        for name in ["bench-bits", "bench-field"] {
            super::witness_equals_snarkjs::<super::Bn254>(name, read);
        }
    }
}

#[test]
fn our_proofs_verify_from_either_input_with_and_without_tables() {
    for name in WHOLE {
        let (prover, key) = (Prover::new(name, u64::MAX), verifying_key(name));
        let mut proofs = Vec::new();
        for (input, threads) in
            [("input.json", 1), ("witness.wtns", 3), ("witness.wtns", 1), ("input.json", 2)]
        {
            let proof = prover.prove(fixture(name, input), threads).unwrap();
            verify(&key, &proof).unwrap();
            let Exported::Snarkjs(files) = export(Format::Snarkjs, &proof) else { panic!() };
            assert_eq!(files.public, snarkjs_files(name).public);
            proofs.push(proof);
            if proofs.len() == 2 {
                prover.system.warm_up();
            }
        }
        // Both blindings are fresh: A has only r, and B only s.
        let [first, second] = [0, 1].map(|index| ProofFile::parse(&proofs[index]).unwrap().body);
        let quarter = first.len() / 4;
        assert!(first.chunks(quarter).zip(second.chunks(quarter)).all(|(a, b)| a != b));
    }
}

#[test]
fn snarkjs_proofs_verify_and_come_back_byte_for_byte() {
    for name in WHOLE.into_iter().chain(["multiplier-no-contribution"]) {
        let (key, files) = (verifying_key(name), snarkjs_files(name));
        let proof = key.import(&files, &[]).unwrap();
        verify(&key, &proof).unwrap();
        assert_eq!(export(Format::Snarkjs, &proof), Exported::Snarkjs(files));

        let zkey = register(&fixture(name, "circuit.zkey")).unwrap();
        assert_eq!(zkey.verifier_hash(), key.verifier_hash());
        assert!(zkey.verifying_key() == fixture(name, "verification_key.json"), "{name}");
    }
}

#[test]
fn calldata_equals_snarkjs() {
    let proof = verifying_key("merkle").import(&snarkjs_files("merkle"), &[]).unwrap();
    let Exported::Calldata(calldata) = export(Format::Calldata, &proof) else { panic!() };
    assert_eq!(calldata.as_bytes(), fixture("merkle", "calldata.txt").trim_ascii_end());
}

#[test]
fn rapidsnarks_files_verify() {
    let key = verifying_key("no-publics");
    let proof = String::from_utf8(fixture("no-publics", "proof.json"))
        .unwrap()
        .replace(",\n \"curve\": \"bn128\"", "");
    assert!(!proof.contains("curve"));
    let files = SnarkjsFiles { proof: (proof + "\0\0").into(), public: Some(b"null\0".into()) };
    verify(&key, &key.import(&files, &[]).unwrap()).unwrap();
}
