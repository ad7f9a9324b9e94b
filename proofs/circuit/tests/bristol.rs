//! Reading and writing Bristol files.
#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::io::{self, BufReader, Read};

use proofmill_circuit::Definition;
use proofmill_circuit::bristol::{self, Bristol};
use proofmill_circuit::ring::{Bit, Builder};
use proofmill_core::{Code, Error, Params, Result, Witness};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

/// The inputs are a (5 bits) and b (1 bit). The outputs are a4 ^ b and [1, !a0, a1 & a3, a2 & b].
const EVERY_GATE: &str = "5 12\n2 5 1\n2 1 4\n\n2 1 4 5 6 XOR\n1 1 6 7 EQW\n1 1 1 8 EQ\n1 1 0 9 INV\n4 2 1 2 3 5 10 11 MAND\n";

/// Yields three bytes at a time, so that line endings fall on the edges of the reader's buffer.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(3).read(out)
    }
}

fn read(text: impl AsRef<[u8]>) -> Result<Bristol> {
    Bristol::read(BufReader::new(Trickle(text.as_ref())))
}

fn public_inputs(list: &str) -> Params {
    Params::from([("public-inputs".into(), list.into())])
}

fn evaluate(text: &str, public: &str, witness: &str) -> Result<Vec<String>> {
    let relation = read(text)?.compile(&public_inputs(public))?;
    Ok(relation.evaluate(&Witness::new(witness.as_bytes().to_vec()))?.1)
}

#[test]
fn every_gate_does_what_it_says_and_public_inputs_come_first() {
    assert_eq!(evaluate(EVERY_GATE, "", r#"{"inputs": ["0a", "1"]}"#).unwrap(), ["1", "7"]);
    assert_eq!(
        evaluate(EVERY_GATE, "1", r#"{"inputs": ["0X0015", "1"]}"#).unwrap(),
        ["1", "0", "9"]
    );
    assert_eq!(
        evaluate(EVERY_GATE, "1, 0", "\u{feff}{\"inputs\": [\"B\", \"0\"]}").unwrap(),
        ["0b", "0", "0", "5"]
    );
}

#[test]
fn an_or_gate_costs_one_and_and_has_the_hash_of_its_four_gates() {
    let or = "1 3\n1 1 1\n2 1 0 1 2 OR";
    for (a, b, expected) in [(0, 0, "0"), (0, 1, "1"), (1, 0, "1"), (1, 1, "1")] {
        let witness = format!(r#"{{"inputs": ["{a}", "{b}"]}}"#);
        assert_eq!(evaluate(or, "", &witness).unwrap(), [expected]);
    }
    assert_eq!(read(or).unwrap().netlist().multiplications(), 1);
    let spelled_out = "4 6\n1 1 1\n1 1 0 2 INV\n1 1 1 3 INV\n2 1 2 3 4 AND\n1 1 4 5 INV";
    assert_eq!(read(or).unwrap().verifier_hash(), read(spelled_out).unwrap().verifier_hash());
}

#[test]
fn the_verifier_hash_is_the_one_that_the_format_gives() {
    let widths_and_outputs = [2, 5, 1, 2, 1, 4, 2, 3, 5, 8, 10];
    #[rustfmt::skip]
    let values = [
        0, 4, 0,  0, 5, 0,  2, 0, 1,
        1, 1, 0,
        0, 0, 0,  4, 4, 0,
        0, 1, 0,  0, 3, 0,  3, 6, 7,  0, 2, 0,  3, 9, 1,
    ];
    let words = widths_and_outputs.into_iter().chain(values);
    let bytes: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
    assert_eq!(
        read(EVERY_GATE).unwrap().verifier_hash(),
        blake3::derive_key("proofmill v1 bristol circuit", &bytes)
    );
}

#[test]
fn a_file_reads_the_same_in_utf16_and_with_a_comment_in_latin1() {
    let marked = || std::iter::once(0xfeff).chain(EVERY_GATE.encode_utf16());
    let files: [Vec<u8>; 3] = [
        marked().flat_map(u16::to_le_bytes).collect(),
        marked().flat_map(u16::to_be_bytes).collect(),
        [b"# caf\xe9\n", EVERY_GATE.as_bytes()].concat(),
    ];
    for file in files {
        assert_eq!(read(file).unwrap().verifier_hash(), read(EVERY_GATE).unwrap().verifier_hash());
    }
}

#[test]
fn an_error_of_the_source_comes_out_unchanged() {
    struct Failing(Error);
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other(self.0.clone()))
        }
    }
    let error = Error::new(Code::ChecksumMismatch, "a stored piece is damaged");
    for good_bytes in [0, 20] {
        let source = EVERY_GATE.as_bytes()[..good_bytes].chain(Failing(error.clone()));
        assert_eq!(Bristol::read(BufReader::new(source)).err().unwrap(), error);
    }
}

#[test]
fn a_header_that_may_lack_its_outputs_is_named_beside_the_gate_that_fails() {
    let message = |header| read(format!("1 9\n{header}\n2 1 0 7 8 AND")).err().unwrap().message;
    let fault = "line 3: wire 7 is used before it is set";
    assert!(message("2 4 4").starts_with(&format!("{fault}; line 2 was read in the older format")));
    assert!(message("2 4 4").ends_with("its header lacks the line of outputs"));
    assert_eq!(message("3 4 1"), fault);
    assert_eq!(message("1 8"), "line 3: the line that gives the outputs is missing");
}

#[test]
fn the_older_format_reads_like_the_newer() {
    let hash = |text| read(text).unwrap().verifier_hash();
    assert_eq!(hash("1 3\n1 1 1\n\n2 1 0 1 2 AND"), hash("1 3\n2 1 1\n1 1\n2 1 0 1 2 AND"));
    assert_eq!(hash("1 3\n2 0 1\n2 1 0 1 2 AND"), hash("1 3\n1 2\n1 1\n2 1 0 1 2 AND"));
}

#[test]
fn the_verifier_hash_follows_the_circuit_and_not_how_it_was_saved() {
    let hash = |text: String| read(text).unwrap().verifier_hash();
    let edited = |from, to| EVERY_GATE.replace(from, to);
    for same in [
        edited("\n", "\r\n"),
        edited("\n", "\r"),
        edited("\n", " \t\n\n"),
        edited(" ", "\t "),
        format!("\u{feff}{EVERY_GATE}"),
        edited("\n", "\n\u{feff}"),
        edited("\n", " # 1 2 AND\n"),
        edited("\n", "#\r#\n"),
        format!("# Gates of every kind\n\n  # \"protocol\"\n{EVERY_GATE}# The end"),
        EVERY_GATE.trim_end().to_lowercase(),
        edited("5 12", "6 12").replace("4 2 1 2 3 5 10 11 MAND", "2 1 1 3 10 AND\n2 1 2 5 11 AND"),
    ] {
        assert_eq!(hash(same), hash(EVERY_GATE.into()));
    }
    let others = [
        ("XOR", "AND"),
        ("1 8 EQ", "0 8 EQ"),
        ("0 9 INV", "1 9 INV"),
        ("INV", "EQW"),
        ("10 11", "11 10"),
        ("2 5 1", "2 4 2"),
        ("2 1 4\n", "2 2 3\n"),
    ];
    for (from, to) in others {
        assert_ne!(hash(edited(from, to)), hash(EVERY_GATE.into()), "{to}");
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let cases = [
        ("4 5 6 XOR", "4 9 6 XOR", "line 5: wire 9 is used before it is set"),
        ("3 5 10 11", "3 10 10 11", "line 9: wire 10 is used before it is set"),
        ("0 9 INV", "0 8 INV", "line 8: wire 8 is set twice"),
        ("0 9 INV", "0 3 INV", "line 8: wire 3 is set twice"),
        ("0 9 INV", "12 9 INV", "line 8: wire 12 is out of range"),
        ("1 1 0 9", "2 1 0 9", "line 8: INV must be preceded by 1 and 1, then 2 wire numbers"),
        ("4 2 1 2", "4 2 2", "line 9: MAND must be preceded by 2n and n"),
        ("1 8 EQ", "2 8 EQ", "line 7: the value of an EQ gate must be 0 or 1"),
        ("XOR", "NAND", "line 5: \"NAND\" is not XOR"),
        (" XOR", "", "line 5: the gate has no name"),
        ("4 5 6", "4 -5 6", "line 5: \"-5\" is not a number"),
        ("4 5 6", "4 five 6", "line 5: \"five\" is not a number"),
        ("6 XOR", "6 -7", "line 5: \"-7\" is not a number"),
        ("2 5 1\n", "2 5 1 XOR\n", "line 2: the line that gives the inputs is missing"),
        ("5 12", "4 12", "line 9: there are more gates than the header's 4"),
        ("5 12", "6 12", "line 1: the header says 6 gates, but the file has 5"),
        ("5 12", "5 13", "line 1: the outputs are the last of 13 wires, but wire 12 is never set"),
        ("5 12", "5", "line 1: a Bristol file starts with"),
        ("5 12", "# A title\n5 12 gates", "line 2: a Bristol file starts with"),
        ("4 5 6 XOR", "4 5 # 6 XOR", "line 5: the gate has no name"),
        ("4 5 6 XOR", "4 9 6 OR", "line 5: wire 9 is used before it is set"),
        ("2 5 1", "3 5 1", "line 2: the line declares 3 inputs, but gives 2 widths"),
        ("2 1 4\n", "2 0 4\n", "line 3: a circuit needs an output"),
        // The reader must refuse these sizes without allocating memory for them.
        ("5 12", "9000000000 9000000000", "line 1: the header says 9000000000 gates"),
        ("5 12", "5 4000000000", "line 1: the header says 4000000000 wires"),
        ("2 5 1", "2 5 18446744073709551615", "line 2: the limit is"),
    ];
    for ending in ["\n", "\r\n", "\r"] {
        for (from, to, cause) in cases {
            let message =
                read(EVERY_GATE.replace(from, to).replace('\n', ending)).err().unwrap().message;
            assert!(message.starts_with(cause), "{message}");
        }
    }
    assert_eq!(read(" \n").err().unwrap().message, "the circuit file is empty");
}

#[test]
fn a_file_may_reach_each_limit_but_not_pass_it() {
    let refusal = |text: String| bristol::read(text.as_bytes()).err().map(|error| error.message);
    let ports = |count: usize| format!("0 {count}\n{count}{}\n1 1", " 1".repeat(count));
    let output_bits = |bits: usize| format!("0 {bits}\n1 {bits}\n1 {bits}");
    let line = |bytes: usize| format!("#{}\n{EVERY_GATE}", " ".repeat(bytes - 1));
    let cases: [(&dyn Fn(usize) -> String, _, _); 3] = [
        (&ports, 1 << 16, "line 2: the limit is 65536 inputs"),
        (&output_bits, 1 << 18, "line 3: the limit is 65536 outputs, with 262144 bits"),
        (&line, 64 << 20, "line 1: the line is longer than 64 MiB"),
    ];
    for (file, limit, cause) in cases {
        assert_eq!(refusal(file(limit)), None);
        let message = refusal(file(limit + 1)).unwrap();
        assert!(message.starts_with(cause), "{message}");
    }
}

#[test]
fn a_bad_input_is_named_and_not_shown() {
    let cases = [
        (r#"{"inputs": ["77", "1"]}"#, "input 0 is wider than its 5 bits"),
        (r#"{"inputs": ["1", "77z"]}"#, "input 1: digit 3 is not a hex digit"),
        (r#"{"inputs": [77, "1"]}"#, "input 0 must be a string"),
        (r#"{"inputs": ["", "1"]}"#, "input 0 needs 2 hex digits, got 0"),
        (r#"{"inputs": ["77"]}"#, "the circuit has 2 inputs, got 1"),
        (r#"{"inputs": "77"}"#, "must be a list"),
        (r#"{"inputs": [], "77": 1}"#, "a field other than \"inputs\""),
        (r#"{"77": 1}"#, "lacks \"inputs\""),
        (r#""77""#, "not a JSON object"),
        (
            &format!("{{\"inputs\": [{0}{1}, \"1\"]}}", "[".repeat(99_999), "]".repeat(99_999)),
            "input 0 must be",
        ),
    ];
    for (witness, cause) in cases {
        let message = evaluate(EVERY_GATE, "", witness).unwrap_err().message;
        assert!(message.contains(cause) && !message.contains("77"), "{message}");
    }
    assert!(evaluate(EVERY_GATE, "2", "").unwrap_err().message.contains("from 0 to 1"));
}

#[test]
fn registers_follow_the_live_wires() {
    let gates: String = (0..10_000).map(|k| format!("2 1 {k} {} {} XOR\n", k + 1, k + 2)).collect();
    let netlist = bristol::read(format!("10000 10002\n1 2\n1 1\n{gates}").as_bytes()).unwrap();
    assert_eq!(netlist.compile(&[]).unwrap().live_wires(), 2);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_built_circuit_computes_the_same_from_its_file(
        input in prop::collection::vec(any::<bool>(), 1..20),
        gates in prop::collection::vec(any::<(u8, [Index; 2])>(), 0..100),
        outputs in prop::collection::vec(any::<Index>(), 1..20),
    ) {
        let mut builder = Builder::new();
        let mut wires: Vec<_> = builder.input(input.len()).into_iter().zip(input.iter().copied()).collect();
        for (kind, operands) in gates {
            let [(a, x), (b, y)] = operands.map(|index| *index.get(&wires));
            wires.push(match kind % 5 {
                0 => (Bit::from(x).into(), x),
                1 => (builder.not(a), !x),
                2 => (builder.xor(a, b), x ^ y),
                3 => (builder.sub(a, b), x ^ y),
                _ => (builder.and(a, b), x & y),
            });
        }
        let (outputs, expected): (Vec<_>, Vec<_>) = outputs.iter().map(|index| *index.get(&wires)).unzip();
        builder.output(&outputs);
        let mut file = Vec::new();
        bristol::write(&builder.finish(), &mut file).unwrap();

        let bits = |values: Vec<bool>| values.into_iter().map(Bit::from).collect::<Vec<_>>();
        let circuit = bristol::read(&file[..]).unwrap().compile(&[]).unwrap();
        prop_assert_eq!(circuit.evaluate(&bits(input), &[]).unwrap(), bits(expected));
    }

    #[test]
    fn a_damaged_file_is_refused_with_a_line_or_runs(edits in prop::collection::vec(any::<[Index; 2]>(), 1..4)) {
        let mut text = EVERY_GATE.as_bytes().to_vec();
        for [place, byte] in edits {
            *place.get_mut(&mut text) = *byte.get(b"0123456789 \nX\xff");
        }
        match read(text) {
            Err(error) => prop_assert!(error.message.starts_with("line ")),
            Ok(circuit) => {
                let witness = circuit.sample_witness(&Params::new()).unwrap();
                prop_assert!(circuit.compile(&Params::new()).unwrap().evaluate(&witness).is_ok());
            }
        }
    }
}
