//! Provers that change one committed bit or one helper value, and compute all that follows from it.

use proofmill_circuit::Gates;
use serde_json::json;

use super::{Forms, witness};

/// Between them, these use every gadget.
fn every_gadget() -> Vec<(Forms, String)> {
    let numbers = json!({ "a": 9, "b": 3, "s": "0102030405" }).to_string();
    let block = json!({ "a": "07".repeat(16), "s": "0102030405" }).to_string();
    let on_numbers = [
        "public y = [a + b, a - b, a * b, a << 2, a & b, a | b, wrapping_add(a, b), (a as u16 * 2) as u8, s[b]]",
        "public y = [a < b, a == b, a > 1 && b > 1, contains(s, be(b)), s ++ s == s, if a > b { a } else { b } == 9]",
        "assert contains(s, be(b) ++ be(a - 5))",
    ];
    let on_a_block = [
        "public y = hmac_sha256(a, s)",
        "public y = [sha1(s) ++ a[..12], keccak256(s), blake3(s)]",
        "public y = aes128(a, a)[0] == 1 || len(aes128_ctr(a, a, s)) > 0",
        "public y = merkle_root(sha256, a ++ a, [a ++ a], len(s) & 1)",
    ];
    let forms =
        |inputs: &str, line: &str| Forms::new(&format!("{inputs}\nsecret s: bytes[..7]\n{line}"));
    let first = on_numbers.map(|line| (forms("secret a: u8\nsecret b: u8", line), numbers.clone()));
    first
        .into_iter()
        .chain(on_a_block.map(|line| (forms("secret a: bytes[16]", line), block.clone())))
        .collect()
}

#[test]
fn a_wrong_commitment_fails_an_equation_whatever_output_is_claimed() {
    for (forms, input) in every_gadget() {
        let (run, Gates::Bits(gates)) =
            (forms.file.run(&witness(&input)).unwrap(), forms.with_cores.gates())
        else {
            unreachable!()
        };
        let (secret, mut claim) =
            (run.secret.expose(), forms.with_cores.claim(&run.public).unwrap());
        let starts = std::cell::RefCell::new(Vec::new());
        let honest = forms.equations(secret, &claim, |start| {
            starts.borrow_mut().push(start);
            0
        });
        assert!(honest.iter().all(|&word| word == 0));

        // The outputs' errors are the last values of the last equations.
        let (ands, outputs) = (gates.multiplications() % 32, gates.output_elements());
        let first_output = 32 * (honest.len() - (ands + outputs).div_ceil(32)) + ands;
        // AES has 11,000 ANDs that are all alike, so a long list is sampled.
        let starts = starts.into_inner();
        for &wrong in starts.iter().step_by(starts.len().div_ceil(1500)) {
            let error = |start| u32::from(start == wrong);
            let errors = forms.equations(secret, &claim, error);
            for (output, at) in (0..outputs).zip(first_output..) {
                claim.output[output / 8] ^=
                    ((errors[at / 32] >> (at % 32)) as u8 & 1) << (output % 8);
            }
            let failing = forms
                .equations(secret, &claim, error)
                .into_iter()
                .filter(|&word| word != 0)
                .count();
            assert!(
                (1..=5).contains(&failing),
                "{failing} equations fail for bit {wrong} of\n{}",
                forms.source
            );
        }
    }
}

#[test]
fn no_offset_but_the_true_one_satisfies_contains() {
    let forms = Forms::new("secret x: bytes[..5]\npublic part: bytes[2]\nassert contains(x, part)");
    // The secret input is five bytes, three bits of length and three bits of offset.
    let holds = |bytes: [u8; 5], length: u8, offset: u8, part: &str| {
        forms.holds(&[&bytes[..], &[length | offset << 3]].concat(), &[part.into()])
    };
    for offset in 0..8 {
        assert_eq!(holds([1, 2, 3, 4, 0], 4, offset, "0304"), offset == 2);
        // Zeros past the end are not part of the text.
        assert!(!holds([1, 2, 3, 4, 0], 4, offset, "0400") && !holds([0; 5], 1, offset, "0000"));
    }
}

#[test]
fn a_prover_cannot_hash_one_text_and_search_another() {
    let forms =
        Forms::new("secret x: bytes[..5]\npublic size = len(x)\nassert contains(x, hex\"07\")");
    let holds = |bytes: [u8; 5], length: u8, offset: u8| {
        forms.holds(&[&bytes[..], &[length | offset << 3]].concat(), &[length.to_string()])
    };
    for length in 0..8 {
        assert_eq!(holds([7, 0, 0, 0, 0], length, 0), (1..=5).contains(&length), "length {length}");
        for at in 1..5 {
            for bit in 0..8 {
                let mut bytes = [7, 0, 0, 0, 0];
                bytes[usize::from(at)] = 1 << bit;
                assert_eq!(holds(bytes, length, 0), (at + 1..=5).contains(&length));
            }
        }
    }
}

#[test]
fn each_hidden_length_in_an_array_is_constrained() {
    let forms = Forms::new("secret x: [bytes[..2]; 2]\npublic same = x[0] == x[1]");
    // Each item is two bytes and two bits of length.
    let holds =
        |second_length: u8| forms.holds(&[0, 0, 0, 0, second_length << 2], &["false".into()]);
    assert_eq!([1, 2, 3].map(holds), [true, true, false]);
}

#[test]
fn a_prover_cannot_deny_contains_to_avoid_a_check() {
    for line in [
        "assert !contains(x, hex\"07\")",
        "assert (contains(x, hex\"07\") && x[0] + 250 > 0) || true",
        "if contains(x, hex\"07\") { assert false }",
    ] {
        let forms = Forms::new(&format!("secret x: bytes[2]\n{line}"));
        // The secret input is `x` alone, so the prover has nothing to choose.
        assert_eq!(forms.constraints.input_bytes(), 2);
        assert!(!forms.holds(&[7, 0], &[]) && forms.holds(&[1, 0], &[]));
    }
}
