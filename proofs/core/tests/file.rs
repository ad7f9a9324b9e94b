//! The proof file has one encoding, and no bytes can make its parser panic.
#![cfg(test)]

use proofmill_core::{Code, ProofFile, Statement};
use proptest::{prelude::*, test_runner::RngSeed};

fn statement() -> Statement {
    Statement {
        circuit: "sha256".into(),
        verifier_hash: [7; 32],
        system: "zkboo".into(),
        params: [("aa".into(), "1".into()), ("bb".into(), "2".into())].into(),
        public: vec!["00ff".into()],
        context: b"\x00\x1b nonce".to_vec(),
    }
}

fn refusal(bytes: &[u8]) -> String {
    let error = ProofFile::parse(bytes).unwrap_err();
    assert_eq!(error.code, Code::MalformedProof);
    error.message
}

fn with_replaced(from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut bytes = ProofFile::header_of(&statement());
    let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
    bytes[at..at + to.len()].copy_from_slice(to);
    bytes
}

#[test]
fn reads_back_what_it_wrote() {
    let header = ProofFile::header_of(&statement());
    let bytes = [&header[..], b"body"].concat();
    let file = ProofFile::parse(&bytes).unwrap();
    assert_eq!((file.statement, file.header, file.body), (statement(), &header[..], &b"body"[..]));
}

#[test]
fn refuses_every_truncated_header() {
    let header = ProofFile::header_of(&statement());
    assert_eq!(refusal(b""), "the proof is empty");
    for length in 1..header.len() {
        assert!(refusal(&header[..length]).contains("truncated"));
    }
}

#[test]
fn refuses_a_foreign_file() {
    assert_eq!(refusal(b"{}"), "this is not a proofmill proof file");
    assert_eq!(refusal(&with_replaced(b"PMILL", b"PMILK")), "this is not a proofmill proof file");
}

#[test]
fn refuses_another_format_version() {
    let error = ProofFile::parse(&with_replaced(b"\r\n\x01", b"\r\n\x02")).unwrap_err();
    assert_eq!(error.code, Code::UnsupportedVersion);
}

#[test]
fn refuses_parameters_that_repeat_or_are_out_of_order() {
    for key in [b"aa", b"a0"] {
        assert!(refusal(&with_replaced(b"bb", key)).contains("out of order"));
    }
}

#[test]
fn refuses_text_that_a_terminal_would_obey() {
    assert!(refusal(&with_replaced(b"00ff", b"\x1b[2J")).contains("not printable"));
}

#[test]
fn refuses_bytes_after_the_statement() {
    let bytes = [statement().encode(), vec![0]].concat();
    assert!(Statement::decode(&bytes).unwrap_err().message.contains("trailing"));
}

#[test]
fn accepts_parts_at_their_limits() {
    let largest = Statement { context: vec![0; 1024], circuit: "c".repeat(64), ..statement() };
    assert_eq!(ProofFile::parse(&ProofFile::header_of(&largest)).unwrap().statement, largest);
}

#[test]
fn refuses_parts_past_their_limits() {
    for oversized in [
        Statement { context: vec![0; 1025], ..statement() },
        Statement { circuit: "c".repeat(65), ..statement() },
        Statement { public: vec!["0".repeat(1 << 20)], ..statement() },
    ] {
        assert!(refusal(&ProofFile::header_of(&oversized)).contains("the limit is"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 2000,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_changed_header_is_refused_or_is_the_encoding_of_what_it_says(
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut bytes = ProofFile::header_of(&statement());
        for (at, byte) in changes {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Ok(file) = ProofFile::parse(&bytes) {
            prop_assert_eq!(ProofFile::header_of(&file.statement), file.header);
        }
    }
}
