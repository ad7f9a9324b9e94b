use super::mistake;
use crate::{ZkFile, looks_like_zk};

#[test]
fn a_mistake_is_named_with_its_line_and_column() {
    for (line, column, cause) in [
        ("asert x > 1", 1, "expected secret, public, let, assert, if, for or fn, found `asert`"),
        ("assert y > 1", 8, "`y` is not defined"),
        ("assert x", 8, "expected bool, found u8"),
        ("x > 1", 1, "write `assert` before it"),
        ("assert x > 256", 8, "256 does not fit in u8"),
        ("assert x > len(be(x))", 8, "they are u8 and u32"),
        ("assert 1 < x < 3", 14, "comparisons cannot be chained"),
        ("assert x / 2 > 1", 10, "no division"),
        ("assert x << 8 > 1", 13, "below the width of 8 bits"),
        ("assert x << x > 1", 13, "must be a constant"),
        ("assert be(x)[1] > 1", 14, "the index is out of range"),
        ("assert be(x)[..2] == \"ab\"", 8, "the slice is out of range"),
        ("assert x > 1 // why", 14, "a comment starts with #"),
        ("assert be(x) == \u{201c}a\u{201d}", 17, "straight double quotes"),
        ("assert be(x) == \"a", 17, "not closed"),
        ("assert be(x) == hex\"0\"", 17, "even number of digits"),
        ("assert x > 18446744073709551616", 12, "does not fit in u64"),
        ("assert (x > 1", 14, "expected `)`, but the file ends"),
        ("public y = sha256(x)", 19, "turn it into bytes with `be` or `le`"),
        ("public y = sha512(be(x))", 12, "there is no function `sha512`"),
        ("public y = len(be(x), 1)", 12, "takes 1 argument, got 2"),
        ("public y = if x > 1 { x }", 12, "needs an `else`"),
        ("public y = if x > 1 { x } else { true }", 12, "they are u8 and bool"),
        ("public y = y", 12, "used before its own line"),
        ("x = 1", 1, "cannot be assigned"),
        ("let x = 1", 5, "nothing else can have that name"),
        ("for x in 0..1 {}", 5, "nothing else can have that name"),
        ("fn f(x: u8) {}", 6, "nothing else can have that name"),
        ("public x = 1", 8, "already an input"),
        ("for i in 0..2 { i = 1 }", 17, "a loop's counter"),
        ("for i in 0..x {}", 13, "must be a constant"),
        ("let a = 1 fn f() { a = 2 }", 20, "outside this function"),
        ("let a = x a = true", 15, "expected u8, found bool"),
        ("if x > 1 { secret y: u8 }", 12, "cannot be inside braces"),
        ("fn f() { g() } fn g() { f() }", 25, "`f` calls itself"),
        ("fn f() -> u8 { nothing }", 16, "`nothing` is not defined"),
        ("fn f(a: u8, a: u8) {}", 13, "already a parameter"),
        ("let len = x assert len(be(x)) > 0", 20, "cannot be called"),
        ("let a = 300 if false { a = x } assert x > a", 24, "cannot hold its value 300"),
        ("let a = 5000000000 if x != x { a = 0 } assert x > a", 32, "cannot hold its value"),
        ("let a = true if x < 18 { let a = false } assert a", 30, "leave out `let`"),
        ("let a = 18 fn f() { assert x > a } let a = 0 f()", 32, "more than one `let`"),
        ("assert be(x) != \"a\u{200b}\"", 17, "invisible character U+200B"),
        ("assert x = 1", 10, "compare with `==`"),
        ("assert x > 1, \"why\"", 13, "takes no message"),
        ("assert x > 1.5", 14, "only whole numbers"),
        ("assert x > 1 and x < 3", 14, "there is no `and`"),
        ("for i in [1, 2] {}", 10, "takes a range"),
        ("secret y: u8[3]", 11, "write an array as [u8; N]"),
        ("secret y: bytes", 11, "give a length"),
        ("secret y: u128", 11, "expected a type"),
        ("public y: bytes[..4]", 8, "cannot have a hidden length"),
        ("secret y: bytes[..4] assert y ^ y == y", 29, "`^` cannot be used on bytes[..4]"),
        ("secret y: bytes[..4] assert y[..1] == \"a\"", 29, "cannot be sliced"),
        ("secret y: bytes[..1025] public z = blake3(y)", 36, "up to 1024 bytes"),
    ] {
        let message = mistake(&format!("secret x: u8\n{line}")).message;
        assert!(
            message.starts_with(&format!("line 2, column {column}: ")) && message.contains(cause),
            "{line}: {message}"
        );
    }
    assert!(mistake("version 2").message.contains("reads version 1 of the language, not 2"));
    assert!(mistake("assert true").message.contains("has no input"));
}

#[test]
fn an_input_that_nothing_depends_on_is_a_mistake() {
    for lines in [
        "",
        "let h = sha256(y)",
        "let b = y[0]",
        "let b = y[0] + 0",
        "assert len(y) == 2",
        "for i in 0..0 { assert y == y }",
        "if false { assert y[0] > 1 }",
    ] {
        for kind in ["secret", "public"] {
            let message =
                mistake(&format!("secret x: u8\nassert x > 1\n{kind} y: bytes[2]\n{lines}"))
                    .message;
            assert!(
                message.starts_with("line 3, column 8: the input `y` is unused"),
                "{lines}: {message}"
            );
        }
    }
    assert!(mistake("secret x: bytes[..2]").message.contains("`x` is unused"));
}

#[test]
fn a_character_that_could_hide_code_is_refused_even_in_a_comment() {
    for hidden in [
        "\r", "\u{2028}", "\u{2029}", "\u{85}", "\x0b", "\x0c", "\x1b", "\u{202e}", "\u{2066}",
        "\u{200f}", "\u{61c}",
    ] {
        let source = format!("secret x: u8\nassert x > 0\n# note{hidden}assert x > 17\n");
        let mistake = ZkFile::read(source.as_bytes()).err().unwrap();
        assert!(mistake.error.message.starts_with("line 3, column 7: "), "{}", mistake.error);
        assert!(!mistake.excerpt.concat().contains(hidden));
    }
    let latin1 =
        ZkFile::read(b"secret x: bytes[4] # caf\xe9\nassert x == \"caf\xe9\"").err().unwrap().error;
    assert!(
        latin1.message.starts_with("line 2, column 13: this text is not valid UTF-8"),
        "{latin1}"
    );
}

#[test]
fn a_comment_cannot_show_an_assert_in_another_encoding() {
    let start = "secret x: u8\nassert x > 0\n#";
    let utf16: Vec<u8> =
        format!("\u{feff}{start}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [
        [&utf16[..], b"\rassert x > 170\n"].concat(),
        [start.as_bytes(), b"\x85assert x > 17"].concat(),
    ] {
        let message = ZkFile::read(&file).err().unwrap().error.message;
        assert!(
            message.starts_with("line 3, column 2: ")
                && message.ends_with("save the file as UTF-8"),
            "{message}"
        );
    }
}

#[test]
fn a_variable_that_nothing_reads_gets_a_warning() {
    use proofmill_circuit::Definition;

    let file =
        super::read("secret x: u8\nlet sum = x + 1\nlet _fits = x * 2\nlet is_old = sum > 17");
    assert_eq!(
        file.warnings(),
        ["line 4: nothing reads `is_old`; is an `assert` or a `public` missing?"]
    );
}

#[test]
fn the_excerpt_marks_the_place_and_stays_short() {
    let excerpt = |source: &str| ZkFile::read(source.as_bytes()).err().unwrap().excerpt;
    assert_eq!(
        excerpt("secret x: u8\r\nassert x > limit # é\r\n"),
        ["  |", "2 | assert x > limit # é", "  |            ^^^^^"]
    );
    let long =
        excerpt(&format!("secret x: u8 assert {0} limit {0} x > 1", "x > 1 && ".repeat(9999)));
    assert!(long.len() == 3 && long.iter().all(|line| line.len() < 300));
}

#[test]
fn a_file_is_told_from_a_bristol_file_even_with_a_mistake() {
    for file in [
        "secret x: u8",
        "# note\n\nversion 1",
        "secrte x: u8\nassert x > 1",
        "private x: u8",
        "l\0e\0t\0",
        "# old line endings\rsecret x: u8\r",
    ] {
        assert!(looks_like_zk(file.as_bytes()), "{file}");
    }
    for file in
        ["# secret inputs\n1 3\n2 1 1\n1 1\n2 1 0 1 2 AND", "", "hello", "zkey\u{1}\na\nb\nfn\u{7}"]
    {
        assert!(!looks_like_zk(file.as_bytes()), "{file}");
    }
}

#[test]
fn damaged_programs_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for seed in 0..3000 {
        let source = crate::oracle::random_program(seed);
        let mut tokens: Vec<_> = crate::lexer::tokens(&source)
            .unwrap()
            .iter()
            .map(|token| token.span.text(&source))
            .collect();
        let [to, from] = [(); 2].map(|()| random.usize(..tokens.len()));
        tokens[to] =
            [tokens[from], "", "0", "4294967296", "\"\""][random.usize(..8).saturating_sub(3)];
        accepted += usize::from(ZkFile::read(tokens.join(" ").as_bytes()).is_ok());
    }
    assert!((30..2000).contains(&accepted), "{accepted}");
}
