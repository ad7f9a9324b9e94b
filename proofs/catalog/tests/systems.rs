//! One suite for every system: each proves what it should, and binds all of its statement.
#![cfg(all(
    feature = "bulletproofs",
    feature = "groth16",
    feature = "recursive",
    feature = "stark"
))]
#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::io::Cursor;
use std::sync::{Arc, LazyLock};

use num_bigint::BigUint;
use proofmill_catalog::{Catalog, Circuit, Effort, Expected, Format, Limits, Request};
use proofmill_core::{Code, Control, Error, Params, ProofFile, Result, Statement, Witness};

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| Catalog::new(Limits::default()));
const MIMC: &str = r#"{"left": "123456789012345678901234567890", "right": "5"}"#;
const AND: &[u8] = b"1 3\n2 1 1\n1 1\n2 1 0 1 2 AND";

fn params(pairs: &[(&str, &str)]) -> Params {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

fn built_in(name: &str) -> Circuit {
    CATALOG.built_in(name).unwrap()
}

fn keyed(circuit: &Circuit, pairs: &[(&str, &str)]) -> Circuit {
    keyed_by("groth16", Some(circuit), pairs)
}

fn keyed_by(system: &str, circuit: Option<&Circuit>, pairs: &[(&str, &str)]) -> Circuit {
    let mut key = Vec::new();
    CATALOG
        .system(system)
        .unwrap()
        .setup(circuit, &params(pairs), &mut key, &Control::with_threads(2))
        .unwrap();
    let key: Arc<[u8]> = key.into();
    CATALOG.read(move || Ok(Cursor::new(key.clone()))).unwrap()
}

fn blinding(seed: usize) -> String {
    blake3::hash(&seed.to_le_bytes()).to_string()
}

fn range_of(values: &[&str]) -> String {
    let blindings: Vec<_> = (0..values.len()).map(blinding).collect();
    format!(r#"{{"values": {values:?}, "blindings": {blindings:?}}}"#)
}

struct Case {
    circuit: Circuit,
    system: &'static str,
    params: Params,
    witness: String,
}

impl Case {
    fn new(circuit: Circuit, system: &'static str, pairs: &[(&str, &str)], witness: &str) -> Self {
        Self { circuit, system, params: params(pairs), witness: witness.into() }
    }

    fn mimc(system: &'static str, rounds: &str) -> Self {
        let (mimc, pairs) = (built_in("mimc"), [("rounds", rounds)]);
        Self::new(
            if system == "groth16" { keyed(&mimc, &pairs) } else { mimc },
            system,
            &pairs,
            MIMC,
        )
    }

    fn request(&self) -> Request {
        Request {
            circuit: self.circuit.clone(),
            system: Some(self.system.into()),
            params: self.params.clone(),
            public: Vec::new(),
            context: b"a nonce".into(),
            effort: Effort::Default,
            witness: Witness::new(self.witness.clone().into_bytes()),
        }
    }

    fn prove(&self) -> Result<(Statement, Vec<u8>)> {
        let plan = CATALOG.plan(self.request())?;
        let file = CATALOG.prove(
            &self.circuit,
            &plan.statement,
            &plan.options,
            &plan.witness,
            &Control::default(),
        )?;
        assert!(file.len() as u64 <= plan.max_proof_bytes);
        assert!(CATALOG.system(self.system)?.kinds().contains(&plan.kind));
        Ok((plan.statement, ProofFile::parse(&file)?.body.into()))
    }

    /// Why this body does not prove this statement to a verifier who wants just that, at any level.
    fn objection(&self, statement: &Statement, body: &[u8]) -> Option<Error> {
        let expected = Expected {
            circuit: Some(self.circuit.clone()),
            any_statement: true,
            min_security_bits: Some(0),
            ..Expected::default()
        };
        let file = [&ProofFile::header_of(statement), body].concat();
        CATALOG
            .verify(&file, &expected, &Control::default())
            .map_or_else(Some, |verdict| verdict.reason)
    }
}

fn every_kind() -> Vec<Case> {
    let and = CATALOG.read_bristol(AND).unwrap();
    static TINYRAM: LazyLock<Circuit> = LazyLock::new(|| {
        keyed_by("recursive", None, &[("instructions-per-step", "2"), ("word-bits", "32")])
    });
    let square = r#"{"program": "read r0, 1\nmull r0, r0, r0\nanswer r0", "secret": [300]}"#;
    let mut cases: Vec<_> = CATALOG
        .systems()
        .iter()
        .filter(|system| system.can_prove("mimc"))
        .map(|system| Case::mimc(system.name, "6"))
        .collect();
    cases.extend([
        Case::new(built_in("sha1"), "zkboo", &[], "abc"),
        Case::new(built_in("sha1"), "vole", &[], "abc"),
        Case::new(and.clone(), "vole", &[("public-inputs", "1")], r#"{"inputs": ["1", "1"]}"#),
        Case::new(TINYRAM.clone(), "recursive", &[], square),
        Case::new(
            keyed(&and, &[("public-inputs", "1")]),
            "groth16",
            &[],
            r#"{"inputs": ["1", "1"]}"#,
        ),
        Case::new(
            keyed(&and, &[("public-inputs", "1"), ("curve", "bn254")]),
            "groth16",
            &[],
            r#"{"inputs": ["1", "1"]}"#,
        ),
        Case::new(keyed(&built_in("blake3"), &[("length", "3")]), "groth16", &[], "abc"),
        Case::new(
            built_in("range"),
            "bulletproofs",
            &[("bits", "16")],
            &range_of(&["7", "0", "65535"]),
        ),
    ]);
    cases
}

/// The statement with one part changed, to another that is well formed where there is one.
fn neighbours(case: &Case, statement: &Statement) -> Vec<Statement> {
    let mut all = Vec::new();
    let mut change = |edit: &dyn Fn(&mut Statement)| {
        let mut other = statement.clone();
        edit(&mut other);
        all.extend((other != *statement).then_some(other));
    };
    change(&|other| other.circuit = "sha256".into());
    change(&|other| other.verifier_hash[31] ^= 1);
    change(&|other| other.context[0] ^= 1);
    change(&|other| other.context.push(0));
    change(&|other| other.context.clear());
    change(&|other| drop(other.public.pop()));
    change(&|other| other.public.push(other.public[0].clone()));
    change(&|other| other.public.reverse());
    CATALOG.systems().iter().for_each(|system| change(&|other| other.system = system.name.into()));
    for (key, value) in &statement.params {
        let value: u32 = value.parse().unwrap();
        for value in [value + 1, value - 1, value / 2] {
            change(&|other| drop(other.params.insert(key.clone(), value.to_string())));
        }
    }
    for index in 0..statement.public.len() {
        change(&|other| match case.circuit.name() {
            "range" => other.public[index] = "00".repeat(32),
            _ => {
                let last = other.public[index].pop();
                other.public[index].push(if last == Some('0') { '1' } else { '0' });
            }
        });
    }
    all
}

#[test]
fn a_proof_is_of_its_own_statement_and_no_other() {
    for case in every_kind() {
        let (statement, body) = case.prove().unwrap();
        assert_eq!(case.objection(&statement, &body), None);
        for other in neighbours(&case, &statement) {
            assert!(case.objection(&other, &body).is_some(), "{other:?} passes for {statement:?}");
        }
        // These reach the system itself, with nothing else amiss.
        let other = Statement { context: b"another".into(), ..statement.clone() };
        assert_eq!(case.objection(&other, &body).unwrap().code, Code::FalseProof, "{statement:?}");
    }
}

#[test]
fn a_changed_body_is_refused() {
    for case in every_kind() {
        let (statement, body) = case.prove().unwrap();
        let flipped = (0..body.len()).step_by(body.len().div_ceil(60)).map(|at| {
            let mut changed = body.clone();
            changed[at] ^= 1 << (at % 8);
            changed
        });
        let resized = [0, 1, 32, 64].map(|cut| body[..(body.len() - cut) * cut.min(1)].to_vec());
        for changed in
            flipped.chain(resized).chain([1, 64].map(|more| [body.clone(), vec![0; more]].concat()))
        {
            assert!(
                case.objection(&statement, &changed).unwrap().code.is_verdict(),
                "{statement:?}"
            );
        }
    }
}

#[test]
fn no_two_proofs_are_alike_and_none_is_made_of_other_public_values() {
    for case in every_kind() {
        let (statement, body) = case.prove().unwrap();
        assert_ne!(case.prove().unwrap().1, body);
        let public = neighbours(&case, &statement).pop().unwrap().public;
        assert_eq!(
            CATALOG.plan(Request { public, ..case.request() }).unwrap_err().code,
            Code::FalseWitness
        );
        let too_much = Request { effort: Effort::SecurityBits(129), ..case.request() };
        assert_eq!(CATALOG.plan(too_much).unwrap_err().field, Some("security_bits"));
    }
}

/// MiMC on plain numbers, in the field of a prime, or of that extended by a root of 7.
fn plain_mimc(prime: &BigUint, is_extended: bool, bytes: usize, rounds: usize) -> BigUint {
    let size = if is_extended { prime * prime } else { prime.clone() };
    let halves = |x: &BigUint| (x % prime, x / prime);
    let add = |x: &BigUint, y: &BigUint| {
        let ((a, b), (c, d)) = (halves(x), halves(y));
        (a + c) % prime + (b + d) % prime * prime
    };
    let mul = |x: &BigUint, y: &BigUint| {
        let ((a, b), (c, d)) = (halves(x), halves(y));
        (&a * &c + &b * &d * 7u8) % prime + (a * d + b * c) % prime * prime
    };
    let mut stream = blake3::Hasher::new_derive_key("proofmill v1 mimc constants").finalize_xof();
    let numbers = std::iter::repeat_with(|| {
        let mut number = vec![0; bytes];
        stream.fill(&mut number);
        BigUint::from_bytes_le(&number)
    });
    let input: BigUint = "123456789012345678901234567890".parse().unwrap();
    let (mut left, mut right) = (input.clone(), BigUint::from(5u8));
    for constant in numbers.filter(|number| *number < size).take(rounds) {
        let base = add(&left, &constant);
        (left, right) = (add(&right, &mul(&mul(&base, &base), &base)), left);
    }
    add(&left, &input)
}

#[test]
fn each_system_hashes_as_plain_numbers_do_in_its_field() {
    let hex = |digits: &str| BigUint::parse_bytes(digits.as_bytes(), 16).unwrap();
    let fields = [
        ("zkboo", hex("ffffffffffffffffffffffffffffff53"), false, 16),
        (
            "groth16",
            hex("73eda753299d7d483339d80809a1d80553bda402fffe5bfeffffffff00000001"),
            false,
            32,
        ),
        ("stark", hex("ffffffff00000001"), true, 16),
        (
            "bulletproofs",
            hex("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed"),
            false,
            32,
        ),
    ];
    for (system, prime, is_extended, bytes) in fields {
        for rounds in [1, 2, 15, 16, 162] {
            let case = Case::mimc(system, &rounds.to_string());
            let (statement, body) = case.prove().unwrap();
            assert_eq!(
                statement.public,
                [plain_mimc(&prime, is_extended, bytes, rounds).to_string()],
                "{system}"
            );
            assert_eq!(case.objection(&statement, &body), None);
        }
        let size = prime.pow(1 + u32::from(is_extended));
        let with = |left: &BigUint| {
            Case {
                witness: format!(r#"{{"left": {left}, "right": 0}}"#),
                ..Case::mimc(system, "1")
            }
            .prove()
        };
        assert!(with(&(&size - 1u8)).is_ok());
        assert!(
            with(&size).unwrap_err().message.starts_with("left must be a decimal number below")
        );
    }
}

#[test]
fn bodies_have_the_studys_sizes() {
    let size = |system, rounds| Case::mimc(system, rounds).prove().unwrap().1.len();
    assert_eq!(
        [size("groth16", "15"), size("bulletproofs", "15"), size("bulletproofs", "63")],
        [192, 737, 865]
    );
    let most = CATALOG.plan(Case::mimc("bulletproofs", "4095").request()).unwrap().max_body_bytes;
    assert_eq!(most, 1249);
}

#[test]
fn range_takes_each_width_and_count_and_says_which_value_is_out() {
    let case = |bits: u32, values: &[&str]| {
        Case::new(
            built_in("range"),
            "bulletproofs",
            &[("bits", &bits.to_string())],
            &range_of(values),
        )
    };
    for (bits, count) in [(8, 64), (8, 33), (16, 1), (32, 2), (64, 5)] {
        let most = ((1u128 << bits) - 1).to_string();
        let honest = case(bits, &vec![&most[..]; count]);
        let (statement, body) = honest.prove().unwrap();
        assert_eq!((honest.objection(&statement, &body), statement.public.len()), (None, count));
        for outside in [(1u128 << bits).to_string(), "-1".into()] {
            let refusal = case(bits, &["0", &outside]).prove().unwrap_err();
            assert_eq!(
                (refusal.code, refusal.message),
                (
                    Code::FalseWitness,
                    format!("value 1 is out of range: it does not fit in {bits} bits")
                )
            );
        }
    }
    for (bad, cause) in [
        (case(8, &[]), "1 to 64 values"),
        (case(8, &["1"; 65]), "1 to 64 values"),
        (case(12, &["1"]), "8, 16, 32 or 64"),
        (case(8, &["1.5"]), "whole number"),
    ] {
        assert!(bad.prove().unwrap_err().message.contains(cause));
    }
    for (witness, cause) in [
        (r#"{"values": [1], "blindings": []}"#, "as many blindings"),
        (r#"{"values": [1], "blindings": ["07"]}"#, "64 hex digits"),
    ] {
        assert!(
            Case { witness: witness.into(), ..case(8, &[]) }
                .prove()
                .unwrap_err()
                .message
                .contains(cause)
        );
    }
}

#[test]
fn the_verifier_holds_a_stark_to_its_minimum_whatever_its_options() {
    let verify = |pairs: &[(&str, &str)], named: &[(&str, &str)], min_security_bits| {
        let case = Case::new(built_in("mimc"), "stark", pairs, MIMC);
        let (statement, body) = case.prove().unwrap();
        let expected = Expected {
            circuit: Some(case.circuit),
            system: Some("stark".into()),
            params: params(named),
            public: statement.public.clone(),
            context: Some(statement.context.clone()),
            min_security_bits,
            ..Expected::default()
        };
        let file = [ProofFile::header_of(&statement), body].concat();
        CATALOG
            .verify(&file, &expected, &Control::default())
            .unwrap()
            .reason
            .map(|reason| reason.code)
    };
    let weak = [("queries", "46")];
    assert_eq!(verify(&[], &[], None), None);
    assert_eq!(verify(&[("queries", "140"), ("folding", "4")], &[], None), None);
    assert_eq!(verify(&weak, &[], None), Some(Code::InsufficientSecurity));
    assert_eq!(verify(&weak, &weak, Some(62)), Some(Code::InsufficientSecurity));
    assert_eq!(verify(&weak, &[], Some(61)), None);
    assert_eq!(verify(&[], &weak, Some(0)), Some(Code::StatementMismatch));
    assert_eq!(verify(&[("rounds", "1")], &[], Some(0)), Some(Code::StatementMismatch));
}

#[test]
fn a_job_that_was_queued_at_a_higher_estimate_passes_its_self_check_and_shows_the_lower_one() {
    let stark = Case::new(built_in("mimc"), "stark", &[("queries", "46")], MIMC);
    for (case, stored, current) in [(stark, 106, 61), (Case::mimc("groth16", "6"), 120, 117)] {
        let (statement, body) = case.prove().unwrap();
        let file = [ProofFile::header_of(&statement), body].concat();
        CATALOG.self_check(&case.circuit, &statement, stored, &file, &Control::default()).unwrap();
        assert_eq!(CATALOG.current_level(&statement, stored), current);
    }
}

#[test]
fn range_refuses_blindings_that_were_not_drawn_at_random() {
    const ORDER: &str = "edd3f55c1a631258d69cf7a2def9de1400000000000000000000000000000010";
    let prove = |blindings: &[&str]| {
        let values = vec!["1"; blindings.len()];
        let witness = format!(r#"{{"values": {values:?}, "blindings": {blindings:?}}}"#);
        Case::new(built_in("range"), "bulletproofs", &[("bits", "8")], &witness).prove()
    };
    let (good, counting) =
        (blinding(0), (0..32).map(|byte| format!("{byte:02x}")).collect::<String>());
    prove(&[&good, &blinding(1)]).unwrap();
    let small = format!("{:064x}", 1234);
    let minus_one = ORDER.replacen("ed", "ec", 1);
    for weak in [&"00".repeat(32)[..], &"ab".repeat(32), &small, &counting, ORDER, &minus_one] {
        let refusal = prove(&[&good, weak]).unwrap_err();
        assert!(refusal.message.starts_with("blinding 1 is not random"), "{weak}: {refusal}");
    }
    for near in [good.clone(), format!("00{}", &good[2..])] {
        let refusal = prove(&[&good, &blinding(1), &near]).unwrap_err();
        assert!(refusal.message.starts_with("blindings 0 and 2 are"), "{refusal}");
    }
}

#[test]
fn a_proof_under_keys_passes_neither_as_the_built_in_nor_under_other_keys() {
    let (case, twin) = (Case::mimc("groth16", "6"), Case::mimc("groth16", "6"));
    let (statement, body) = case.prove().unwrap();
    assert_eq!(twin.objection(&statement, &body).unwrap().code, Code::StatementMismatch);
    let renamed = Statement { verifier_hash: twin.circuit.verifier_hash(), ..statement.clone() };
    assert_eq!(twin.objection(&renamed, &body).unwrap().code, Code::FalseProof);

    let bare = Case { circuit: built_in("mimc"), ..twin };
    assert_eq!(bare.objection(&statement, &body).unwrap().code, Code::StatementMismatch);
    let renamed = Statement {
        circuit: "mimc".into(),
        verifier_hash: bare.circuit.verifier_hash(),
        ..statement.clone()
    };
    assert!(bare.objection(&renamed, &body).is_some());
    assert!(bare.prove().unwrap_err().message.contains("proofmill setup"));

    assert!(
        Case { params: params(&[("rounds", "7")]), ..case }
            .prove()
            .unwrap_err()
            .message
            .contains("rounds=6")
    );
    assert!(CATALOG.check_export(Format::Snarkjs, &statement, Some(body.len() as u64)).is_err());
}

#[test]
fn job_kinds_keep_their_stored_names() {
    let kinds = |system| CATALOG.system(system).unwrap().kinds().join(" ");
    let gates = "aes128 blake3 keccak256 lowmc mimc sha1 sha256 sha3-256 bristol zk".split(' ');
    let gate_kinds =
        |system| gates.clone().map(|name| format!("{system}/{name}")).collect::<Vec<_>>().join(" ");
    assert_eq!(kinds("zkboo"), gate_kinds("zkboo"));
    assert_eq!(kinds("vole"), gate_kinds("vole").replace(" vole/mimc", ""));
    assert!(kinds("groth16").starts_with("groth16/circom groth16/keyed-aes128 "));
    assert_eq!(kinds("stark"), "stark/mimc");
    assert_eq!(kinds("bulletproofs"), "bulletproofs/mimc bulletproofs/range");
    assert_eq!(kinds("recursive"), "recursive/tinyram");
}

#[test]
fn a_system_that_does_not_repeat_takes_only_one_repetition() {
    let plan = |count| {
        let effort = Effort::Repetitions(count);
        CATALOG.plan(Request { effort, ..Case::mimc("stark", "6").request() })
    };
    plan(1).unwrap();
    assert_eq!(plan(2).unwrap_err().field, Some("repetitions"));
}
