//! The hashes, HMAC and AES, against published vectors and against libraries.

use serde_json::json;

use super::Forms;

fn noise(length: usize) -> String {
    hex::encode((0..length).map(|i| (i * 151 + length) as u8).collect::<Vec<_>>())
}

#[test]
fn published_vectors_hold() {
    let key = r#"hex"2b7e151628aed2a6abf7158809cf4f3c""#;
    for (source, call, text, expected) in [
        (
            "FIPS 180-4",
            "sha256(x)",
            "616263",
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        ),
        ("FIPS 180-4", "sha1(x)", "616263", "a9993e364706816aba3e25717850c26c9cd0d89d"),
        (
            "FIPS 202",
            "sha3_256(x)",
            "616263",
            "3a985da74fe225b2045c172d6bd390bd855f086e3e9d525b46bfe24511431532",
        ),
        (
            "Ethereum",
            "keccak256(x)",
            "616263",
            "4e03657aea45a94fc7d47ba826c8d667c0d1e6e33a64a036ec44f58fa12d6c45",
        ),
        (
            "BLAKE3",
            "blake3(x)",
            "00",
            "2d3adedff11b61f14c886e35afa036736dcd87a74d27b5c1510225d0f592e213",
        ),
        (
            "RFC 4231, case 2",
            r#"hmac_sha256(x, "what do ya want for nothing?")"#,
            "4a656665",
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
        ),
        (
            "RFC 4231, case 6",
            r#"hmac_sha256(x, "Test Using Larger Than Block-Size Key - Hash Key First")"#,
            &"aa".repeat(131),
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54",
        ),
        (
            "FIPS 197",
            r#"aes128(x, hex"00112233445566778899aabbccddeeff")"#,
            "000102030405060708090a0b0c0d0e0f",
            "69c4e0d86a7b0430d8cdb78070b4c55a",
        ),
        (
            "SP 800-38A, F.5.1",
            &format!(r#"aes128_ctr({key}, hex"f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff", x)"#),
            "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51",
            "874d6191b620e3261bef6864990db6ce9806f66b7970fdff8617187bb9fffdff",
        ),
    ] {
        let forms = Forms::new(&format!("secret x: bytes[{}]\npublic y = {call}", text.len() / 2));
        assert_eq!(
            forms.agree_on(&json!({ "x": text }).to_string()),
            Ok(vec![expected.into()]),
            "{source}"
        );
    }
}

#[test]
fn each_hash_agrees_with_its_library_at_every_hidden_length() {
    for hash in ["sha256", "sha1", "blake3", "keccak256", "sha3_256"] {
        let forms = Forms::new(&format!("secret x: bytes[..137]\npublic y = {hash}(x)"));
        (0..=137).for_each(|length| {
            drop(forms.agree_on(&json!({ "x": noise(length) }).to_string()).unwrap())
        });
    }
}

#[test]
fn each_hash_agrees_with_its_library_across_block_and_chunk_boundaries() {
    let lengths = [
        ("sha256", &[0, 55, 56, 64, 120][..]),
        ("sha1", &[55, 64]),
        ("keccak256", &[135, 136]),
        ("blake3", &[64, 65, 1024, 1025, 3073]),
    ];
    for (hash, lengths) in lengths {
        for &length in lengths {
            let forms = Forms::new(&format!("secret x: bytes[{length}]\npublic y = {hash}(x)"));
            forms.agree_on(&json!({ "x": noise(length) }).to_string()).unwrap();
        }
    }
}

#[test]
fn hmac_and_counter_mode_use_the_true_lengths() {
    let hmac = Forms::new(
        "secret key: bytes[..66]\nsecret text: bytes[..60]\npublic y = hmac_sha256(key, text)",
    );
    for (key, text) in [(0, 0), (63, 55), (64, 56), (65, 60), (66, 1)] {
        hmac.agree_on(&json!({ "key": noise(key), "text": noise(text) }).to_string()).unwrap();
    }
    let ctr = Forms::new(
        "secret key: bytes[16]\nsecret start: bytes[16]\nsecret text: bytes[..20]\npublic y = sha1(aes128_ctr(key, start, text))",
    );
    for (start, text) in [(noise(16), 0), (noise(16), 17), ("ff".repeat(16), 20)] {
        ctr.agree_on(&json!({ "key": noise(16), "start": start, "text": noise(text) }).to_string())
            .unwrap();
    }
}

#[test]
fn a_merkle_path_takes_each_index_and_no_larger_one() {
    let forms = Forms::new(
        "secret leaf: bytes[32]\nsecret path: [bytes[32]; 2]\nsecret at: u8\npublic root = merkle_root(sha256, leaf, path, at)",
    );
    let root = |at: u8| {
        forms.agree_on(
            &json!({ "leaf": noise(32), "path": ["01".repeat(32), "02".repeat(32)], "at": at })
                .to_string(),
        )
    };
    let roots: std::collections::HashSet<_> = (0..4).map(|at| root(at).unwrap()).collect();
    assert_eq!((roots.len(), root(4), root(128)), (4, Err(4), Err(4)));
}

#[test]
fn contains_matches_only_within_the_true_length() {
    for line in ["assert contains(x, part)", "assert !!contains(x, part)"] {
        let forms = Forms::new(&format!("secret x: bytes[..6]\nsecret part: bytes[..3]\n{line}"));
        let holds = |x: &str, part: &str| {
            forms.agree_on(&json!({ "x": x, "part": part }).to_string()).is_ok()
        };
        assert!(
            holds("010203040506", "0506")
                && holds("0100", "00")
                && holds("", "")
                && holds("010102", "0102")
        );
        assert!(
            !holds("01", "0100")
                && !holds("", "00")
                && !holds("010203040506", "0600")
                && !holds("0102", "0201")
        );
    }
}
