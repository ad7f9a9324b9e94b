use proofmill_circuit::Definition;
use proofmill_core::{Code, Params};

use super::{mistake, read};

/// Files that are short, and would each take far too much time or memory.
fn too_large() -> Vec<String> {
    let doubling: String =
        (1..60).map(|n| format!("fn f{n}() {{ f{0}() f{0}() }}\n", n - 1)).collect();
    let deep_calls: String = (1..70).map(|n| format!("fn f{n}() {{ f{}() }}\n", n - 1)).collect();
    let lines = [
        "for i in 0..18446744073709551615 {}",
        "for i in 0..1000 { for j in 0..1000 { for k in 0..1000 {} } }",
        "for i in 0..1000000 { if false { let y = x * x } }",
        "for i in 0..100000 { let y = (i as u64) * 3 }",
        "secret y: bytes[4000000000]",
        "secret y: bytes[..500000]",
        "let y: bytes[..1040000] = \"a\"",
        "if false { let y = be(x)[0..1040000] }",
        "secret y: [[[u64; 4294967296]; 4294967296]; 4294967296]",
        "let y = [[x; 100000]; 100000]",
        "public y = [x; 40000]",
        "let y = sha256(be(x)) for i in 0..100000 { y = sha256(y) }",
        "let y = be(x) for i in 0..100000 { let z = keccak256(y) }",
        "secret y: bytes[..20000] public z = contains(y, y)",
        "secret y: bytes[..40000] let z = y ++ y",
        "secret y: bytes[20000] let z = aes128_ctr(y[..16], y[..16], y)",
        "let y = be(0 as u64) ++ be(0 as u64) for i in 0..100000 { y = aes128(y, y) }",
        "secret y: bytes[20000] for i in 0..1000 { let z = y[x] }",
        "secret y: bytes[20000] for i in 0..1000 { let z = y == y }",
        "secret y: bool for i in 0..300000 { assert y }",
        &format!("fn f0() {{}}\n{doubling}f59()"),
        &format!("fn f0() {{}}\n{deep_calls}f69()"),
        &format!("let y = x\n{}", "let y = [y]\n".repeat(100)),
        &format!("assert {}x{} > 1", "(".repeat(100_000), ")".repeat(100_000)),
        &format!("assert {}true", "!".repeat(100_000)),
        &format!("assert x{} > 1", " as u8".repeat(100_000)),
        &"if true {".repeat(100_000),
        &format!("if true {{}}{}", " else if true {}".repeat(10_000)),
        &format!("secret y: {}", "[".repeat(100_000)),
        &format!("let {} = 1", "y".repeat(65)),
        &"x;".repeat(200_000),
        &"#".repeat(1 << 20),
    ];
    lines.map(|line| format!("secret x: u8\nassert x > 1\n{line}")).into()
}

#[test]
fn a_file_that_would_unroll_too_far_is_refused() {
    for source in too_large() {
        let error = mistake(&source);
        assert_eq!(error.code, Code::LimitExceeded, "{error}\n{source:.200}");
    }
}

#[test]
fn long_chains_and_the_deepest_nesting_fit_a_small_stack() {
    let chain = format!("secret x: u8 assert {}x > 1", "x ^ ".repeat(50_000));
    let brackets =
        format!("secret x: u8 assert {}x{} > 1", "x | 0 + 1 * (".repeat(64), ")".repeat(64));
    let blocks = format!("secret x: u8 {}assert x > 1{}", "if x > 0 {".repeat(64), "}".repeat(64));
    let calls: String =
        (1..64).map(|n| format!("fn f{n}(y: u8) -> u8 {{ 1 + f{}(y) }}\n", n - 1)).collect();
    let calls = format!("secret x: u8 fn f0(y: u8) -> u8 {{ y }}\n{calls}assert f63(x) > 1");
    let read_all =
        move || [chain, brackets, blocks, calls].iter().for_each(|source| drop(read(source)));
    std::thread::Builder::new().stack_size(1 << 20).spawn(read_all).unwrap().join().unwrap();
}

#[test]
fn a_long_hash_is_refused_only_where_it_must_become_gates_on_bits() {
    let file = read("secret x: bytes[65536]\npublic y = sha256(x)");
    assert!(file.compile_with_cores(&Params::new()).is_ok());
    assert_eq!(
        file.compile(&Params::new()).err().map(|error| error.code),
        Some(Code::LimitExceeded)
    );
}
