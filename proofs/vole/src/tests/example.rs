//! The example in `docs/format-vole.md`. It pins the format: every later release must accept this proof.

use proofmill_circuit::built_in;
use proofmill_core::{Params, ProofFile, Statement};

use super::{Case, ENTROPY, refused};
use crate::encoding::Body;
use crate::reference::field::{interpolate, inverse, multiply, pack};
use crate::reference::prover::commit;
use crate::reference::{equations, linear_hash, transpose, xor_into};
use crate::transcript::Refusal;
use crate::{Setting, transcript};

const EXAMPLE: &[u8] = include_bytes!("../../fixtures/example.proof");
const NO_GRINDING: &[u8] = include_bytes!("../../fixtures/no-grinding.proof");
const FALSE_CONSTRAINT: &[u8] = include_bytes!("../../fixtures/false-constraint.proof");

fn example() -> Case {
    let sha256 = built_in("sha256").unwrap();
    let mut case = Case::new(&*sha256, &[], Some(b"abc".into()));
    case.header = ProofFile::header_of(&Statement {
        circuit: "sha256".into(),
        verifier_hash: sha256.verifier_hash(),
        system: "vole".into(),
        params: Params::from([("length".into(), "3".into())]),
        public: vec![hex::encode(&case.public.output)],
        context: b"nonce".into(),
    });
    case
}

#[test]
fn each_bad_example_fails_one_step_alone() {
    let mut case = example();
    let honest =
        commit(&case.instance(), Setting::FAST, &case.bits(), &ENTROPY).answer(&case.instance());
    let unground = honest.open(honest.challenges().next().unwrap());
    assert_eq!(case.verdict(&unground), refused(Refusal::UnusableChallenge));

    case.input = b"abd".into();
    let body = case.body_for(&case.bits(), Setting::FAST);
    assert_eq!(case.verify(&body), refused(Refusal::FalseConstraint));
    assert!(unground.write(&case.header) == NO_GRINDING);
    assert!([case.header, body].concat() == FALSE_CONSTRAINT);
}

#[test]
fn the_example_has_the_documented_values() {
    let case = example();
    let (instance, setting) = (case.instance(), Setting::FAST);
    let answered = commit(&instance, setting, &case.bits(), &ENTROPY).answer(&instance);
    let (committed, body) = (&answered.committed, answered.open(answered.grind()));
    assert!(body.write(&case.header) == EXAMPLE);
    assert_eq!(
        case.verdict(&Body::parse(&EXAMPLE[case.header.len()..], &case.constraints).unwrap()),
        Ok(())
    );

    let (delta, start) =
        (body.challenge.delta(setting), transcript::start(&case.header, setting, &body.salt));
    let first = transcript::first(&start.statement_hash, &committed.commitments, body.corrections);
    let mut columns = committed.columns.clone();
    for (_, column) in columns.iter_mut().enumerate().filter(|(bit, _)| delta >> bit & 1 == 1) {
        xor_into(column, &committed.w);
    }
    let (q, y) = (transpose(&columns), inverse(delta));
    let equations = equations(&instance, &q.iter().map(|&q| multiply(q, y)).collect::<Vec<_>>());

    let block = |block: u128| hex::encode(block.to_le_bytes());
    let values = [
        ("Δ", block(delta)),
        ("μ", hex::encode(start.statement_hash)),
        ("iv", block(start.iv)),
        ("leaf 0 of tree 1", block(committed.trees[1][256].unwrap())),
        ("its commitment", hex::encode(committed.commitments[256])),
        ("column 9, block 1", block(columns[9][1])),
        ("h1", hex::encode(first.hash)),
        ("s_1", block(first.keys[1])),
        ("U(column 9)[1]", block(linear_hash(first.keys, &columns[9])[1])),
        ("h2", hex::encode(answered.second)),
        ("third", hex::encode(transcript::third(&answered.second, &body.answers))),
        ("α_1", block(transcript::weights(&answered.second, 2)[1])),
        ("q_1", block(q[1])),
        ("y", block(y)),
        ("pack(equation 0)", block(pack(&equations[0]))),
        ("pack(equation 1)", block(pack(&equations[1]))),
        ("pack(equation 32)", block(pack(&equations[32]))),
        ("pack(equation 183)", block(pack(&equations[183]))),
        ("Check", block(interpolate(&[&[0], &body.answers[..]].concat(), y))),
    ];
    let listing: String =
        values.iter().map(|(name, value)| format!("{name:<18} = {value}\n")).collect();
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/format-vole.md"))
            .unwrap();
    assert!(page.contains(&listing), "the page should list:\n{listing}");
}
