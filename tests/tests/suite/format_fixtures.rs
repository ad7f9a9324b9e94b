//! The proofs that `docs/format.md` offers to the authors of other verifiers.
//! `tests/fixtures/format/make` wrote them.

use std::fs;

use proofmill_tests::Folder;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format");

/// Copies the fixtures to a new folder, and lists each proof with the arguments that verify it.
fn copied() -> (Folder, Vec<(String, String)>) {
    let (folder, mut proofs) = (Folder::default(), Vec::new());
    let commands = fs::read_to_string(format!("{FIXTURES}/verify.txt")).unwrap();
    for entry in fs::read_dir(FIXTURES).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        folder.write(&name, fs::read(entry.path()).unwrap());
        if name.ends_with(".proof") {
            let start = format!("proofmill verify {name} ");
            let line = commands.lines().find(|line| line.starts_with(&start)).unwrap();
            proofs.push((name, line["proofmill ".len()..].to_owned()));
        }
    }
    assert_eq!(proofs.len(), commands.lines().count());
    (folder, proofs)
}

#[tokio::test]
async fn each_proof_verifies_and_zkboo_s_have_at_least_40_repetitions() {
    let (folder, proofs) = copied();
    for (name, verify) in proofs {
        folder.json(&verify).await;
        let claim = folder.json(&format!("inspect {name}")).await;
        assert_eq!(claim["system"] == "vole", name.starts_with("vole-"));
        assert!(
            claim["system"] == "vole" || claim["repetitions"].as_u64().unwrap() >= 40,
            "{name}"
        );
    }
}

#[tokio::test]
async fn each_proof_is_refused_with_one_bit_changed() {
    let (folder, proofs) = copied();
    for (name, verify) in proofs {
        let mut proof = folder.read(&name);
        let middle = proof.len() / 2;
        proof[middle] ^= 1;
        folder.write(&name, proof);
        assert_eq!(folder.run(&verify).await.code, 1, "{name}");
    }
}
