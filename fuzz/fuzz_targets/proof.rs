//! No bytes make the decoder or a verifier panic, and a header has one encoding.
#![no_main]

use std::sync::LazyLock;

use proofmill_catalog::{Catalog, Expected, Limits};
use proofmill_core::{Control, ProofFile};

static CATALOG: LazyLock<Catalog> =
    LazyLock::new(|| Catalog::new(Limits { cache_bytes: 64 << 20, ..Limits::default() }));

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(proof) = ProofFile::parse(file) else { return };
    assert_eq!(ProofFile::header_of(&proof.statement), proof.header);
    let circuit = CATALOG
        .is_from_a_file(&proof.statement.circuit)
        .then(|| CATALOG.read_bristol(&b"1 3\n2 1 1\n1 1\n2 1 0 1 2 AND\n"[..]).unwrap());
    let expected = Expected {
        circuit,
        any_statement: true,
        min_security_bits: Some(0),
        ..Expected::default()
    };
    let (inspected, verdict) =
        (CATALOG.inspect(&proof), CATALOG.verify(file, &expected, &Control::default()));
    if verdict.is_ok_and(|verdict| verdict.reason.is_none()) {
        inspected.unwrap();
    }
});
