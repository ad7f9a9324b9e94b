//! The gates hold exactly when the interpreter accepts.

use proofmill_circuit::Definition;

use super::{Forms, read};
use crate::ZkFile;
use crate::oracle::{interpret, random_input, random_program};

#[test]
fn random_programs_agree_with_the_interpreter() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..1500 {
        let (source, inputs) =
            (random_program(seed), (0..6).map(|turn| random_input(6 * seed + turn)));
        // A fault that every run would meet is a mistake in the file.
        if let Err(mistake) = ZkFile::read(source.as_bytes()) {
            inputs.for_each(|input| {
                assert!(interpret(&source, &input).is_err(), "{mistake:#?}\n{source}")
            });
            continue;
        }
        let forms = Forms::new(&source);
        for input in inputs {
            *if forms.agree_on(&input).is_ok() { &mut accepted } else { &mut refused } += 1;
        }
    }
    assert!(accepted > 2500 && refused > 2500, "{accepted} and {refused}");
}

/// Runs lines that follow `secret x: u8`. Returns the public values, or the failing line among those lines.
fn run(lines: &str, x: u8) -> Result<String, usize> {
    let forms = Forms::new(&format!("secret x: u8\n{lines}"));
    forms
        .agree_on(&format!(r#"{{"x": {x}}}"#))
        .map(|values| values.join(" "))
        .map_err(|line| line - 1)
}

#[test]
fn operators_have_rust_s_precedence() {
    for (expression, value) in [
        ("x + 2 * 3", "11"),
        ("x - 2 - 1", "2"),
        ("x << 1 + 1", "20"),
        ("x | 2 ^ 3 & 6", "5"),
        ("x & 4 == 4", "true"),
        ("x < 3 && x < 4 || x < 6", "true"),
        ("!x as u16 + 1", "251"),
        ("x as u64 ^ !0 as u64", "18446744073709551610"),
        ("be([x as u16, 258]) ++ le([[x as u16], [258 as u16]])", "0005010205000201"),
        ("x as u16 * 300", "1500"),
        (r#"be(x) ++ "a" == hex"0561""#, "true"),
    ] {
        assert_eq!(
            run(&format!("public y = {expression}"), 5).as_deref(),
            Ok(value),
            "{expression}"
        );
    }
}

#[test]
fn a_fault_counts_exactly_when_a_run_reaches_it() {
    for (lines, passes, fails) in [
        ("let unused = x + 1", 254, 255),
        ("let unused = x - 1", 1, 0),
        ("let unused = x * 2", 127, 128),
        ("let unused = x << 2", 63, 64),
        ("let unused = (x as u16 * 2) as u8", 127, 128),
        (r#"let unused = "abc"[x]"#, 2, 3),
        ("let unused = if x > 9 { x + 250 } else { x }", 9, 10),
        ("let unused = x < 9 && x + 250 > 0", 9, 8),
        ("let unused = x < 9 || x + 250 > 0", 8, 9),
        ("if x == 3 { assert false }", 2, 3),
        (r#"if x == 3 { let unused = "abc"[2..4] }"#, 2, 3),
        ("fn check(y: u8) { assert y > 0 } if x < 5 { check(x) }", 1, 0),
        ("for i in 0..4 { if i > 0 { assert x != i - 1 } }", 3, 2),
    ] {
        assert_eq!((run(lines, passes), run(lines, fails)), (Ok(String::new()), Err(1)), "{lines}");
    }
}

#[test]
fn names_are_scoped_and_a_user_s_own_come_first() {
    for (lines, value) in [
        ("let sum = 0\nfor i in 1..=3 { sum = sum + x * i }\npublic y = sum", "30"),
        ("let a = x\nif x > 1 { let a = 9\na = a - 1 }\npublic y = a", "5"),
        (
            "let a = 1\nif x > 9 { a = 2 } else if x > 4 { a = 3 } else { a = 4 }\npublic y = a + x as u32",
            "8",
        ),
        ("public y = sha256(x)\nfn sha256(n: u8) -> u8 { n + 1 }", "6"),
        ("let a = 200\nif false { a = x }\npublic y = a", "200"),
        ("let len = x\npublic y = [len; 2]", "5 5"),
        ("fn plus_x(n: u8) -> u8 {\nlet m = n\n(m + x) * 2 }\npublic y = plus_x(1)", "12"),
    ] {
        assert_eq!(run(lines, 5).as_deref(), Ok(value), "{lines}");
    }
}

#[test]
fn only_the_tokens_decide_the_verifier_hash() {
    let hash = |source: &str| read(source).verifier_hash();
    let plain = "secret x: u8\nassert x > 1";
    for same in [
        "version 1\n# Note\n  secret x :u8 assert\tx>1 # end",
        "\u{feff}secret x: u8\r\n\r\nassert x >\u{a0}1\r\n",
    ] {
        assert_eq!(hash(same), hash(plain));
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(ZkFile::read(&utf16).unwrap().verifier_hash(), hash(plain));
    for other in
        ["secret x: u8\nassert x > 11", "secret x: u8\nassert x >= 1", "secret y: u8\nassert y > 1"]
    {
        assert_ne!(hash(other), hash(plain));
    }
    assert_ne!(
        hash(r#"secret x: bytes[3] assert x == "a b""#),
        hash("secret x: bytes[3] assert x == \"a\tb\"")
    );

    // Where a line break changes the meaning, it is a token.
    let tokens = |source| crate::lexer::tokens(source).unwrap().len();
    assert_eq!([tokens("f\n(x)"), tokens("f +\n(x)")], [tokens("f (x)") + 1, tokens("f + (x)")]);
}
