//! Real proofs of a small tree, and the cheats that the two circuits must refuse.

use std::io::Cursor;
use std::sync::LazyLock;

use ark_ec::{AffineRepr, PrimeGroup};
use ark_serialize::CanonicalSerialize;
use proofmill_core::Code;
use proofmill_snark::{Curve, Proof, Verifier};
use proofmill_system::ProofSystem;

use super::circuits::{self, Incoming};
use super::file::Head;
use super::*;
use crate::system::Recursive;

/// A message is the sum of the secret bytes in its history.
struct Total(u64);

impl Predicate for Total {
    fn name(&self) -> String {
        "total".into()
    }

    fn arity(&self) -> usize {
        2
    }

    fn message_length(&self) -> usize {
        1
    }

    fn outgoing(&self, builder: &mut Builder, incoming: &[Vec<Value>], _: &Value) -> Vec<Value> {
        let own = builder.secret(self.0.into());
        builder.bits(&own, 8);
        vec![own + &incoming[0][0] + &incoming[1][0]]
    }
}

struct Made {
    file: Vec<u8>,
    key: ProvingKey,
    leaves: [Carried; 2],
}

fn control() -> Control {
    Control::with_threads(2)
}

fn keys() -> (Vec<u8>, ProvingKey) {
    let mut file = Vec::new();
    setup(&Total(0), &mut file, &control()).unwrap();
    let key = ProvingKey::read(Cursor::new(&file)).unwrap();
    (file, key)
}

static MADE: LazyLock<Made> = LazyLock::new(|| {
    let (file, key) = keys();
    let leaves = [3, 40].map(|own| key.prove(&Total(own), &[], &control()).unwrap());
    Made { file, key, leaves }
});

fn refusal(predicate: &dyn Predicate, incoming: &[Carried]) -> Code {
    MADE.key.prove(predicate, incoming, &control()).unwrap_err().code
}

#[test]
fn a_tree_merges_two_proofs_and_goes_on() {
    let Made { key, leaves, .. } = &*MADE;
    let merged = key.prove(&Total(100), leaves, &control()).unwrap();
    let root = key.prove(&Total(1), &[leaves[0].clone(), merged], &control()).unwrap();
    assert_eq!(root.message, [147.into()]);

    let verifying = VerifyingKey::from_bytes(&key.verifying_key().to_bytes()).unwrap();
    assert_eq!(verifying.verify(&root), Ok(()));
    let refused = |message: &[u64]| {
        let message = message.iter().map(|&element| element.into()).collect();
        verifying.verify(&Carried { message, proof: root.proof }).unwrap_err().code
    };
    assert_eq!([refused(&[148]), refused(&[147, 0])], [Code::FalseProof, Code::StatementMismatch]);
}

#[test]
fn refuses_a_node_that_breaks_the_predicate_or_has_a_false_message() {
    assert_eq!(refusal(&Total(256), &[]), Code::FalseWitness);
    assert_eq!(refusal(&Total(1), &MADE.leaves[..1]), Code::InvalidField);
    for changed in 0..2 {
        let mut leaves = MADE.leaves.clone();
        leaves[changed].message[0] += Field::from(1);
        assert_eq!(refusal(&Total(1), &leaves), Code::FalseWitness);
    }
}

fn step(key: &VerifyingKey, incoming: &Incoming) -> Builder {
    let mut builder = Builder::solving(None);
    circuits::step(&mut builder, &Total(1), &key.verifier, incoming).unwrap();
    builder
}

fn incoming(is_base: bool, carried: &[Carried]) -> Incoming {
    let read =
        |carried: &Carried| (carried.message.clone(), Proof::decode(&carried.proof).unwrap());
    Incoming { is_base, messages: carried.iter().map(read).collect() }
}

#[test]
fn only_the_base_case_needs_no_proof_and_it_takes_no_message() {
    let key = MADE.key.verifying_key();
    assert!(step(key, &incoming(false, &MADE.leaves)).is_satisfied);
    assert!(!step(key, &incoming(true, &MADE.leaves)).is_satisfied);
    let base = Incoming::base(&Total(1));
    assert!(step(key, &base).is_satisfied);
    assert!(!step(key, &Incoming { is_base: false, ..base }).is_satisfied);
}

/// A cheating prover knows the trapdoor of keys that they made, and so can forge any proof under
/// those keys.
#[test]
fn a_history_under_another_key_is_bound_to_that_key() {
    let (ours, theirs) = (MADE.key.verifying_key(), keys().1);
    let forged = theirs.prove(&Total(200), &[], &control()).unwrap();
    assert_eq!(ours.verify(&forged).unwrap_err().code, Code::FalseProof);
    let forged = [forged.clone(), forged];
    assert_eq!(refusal(&Total(1), &forged), Code::FalseWitness);

    // Our step circuit accepts their key as its witness, but its public input then binds their key.
    let solved = step(theirs.verifying_key(), &incoming(false, &forged));
    assert!(solved.is_satisfied);
    assert_eq!(solved.wires[1], theirs.verifying_key().input(&[401.into()]));
    assert_ne!(solved.wires[1], ours.input(&[401.into()]));
}

#[test]
fn the_public_input_is_tied_to_the_message() {
    let mut builder = Builder::constraining();
    let key = &MADE.key.verifying_key().verifier;
    circuits::step(&mut builder, &Total(1), key, &Incoming::base(&Total(1))).unwrap();
    let holds = |wires: &[Field]| builder.is_satisfied_by(wires);
    let mut wires = builder.wires.to_vec();
    assert!(holds(&wires));
    wires[1] += Field::from(1);
    assert!(!holds(&wires));
}

#[test]
fn the_translation_refuses_a_false_proof_of_a_step() {
    let circuits = Head::read(&mut Cursor::new(&MADE.file)).unwrap().circuits.unwrap();
    let (a, b, mut builder) =
        (AffineRepr::generator(), AffineRepr::generator(), Builder::solving(None));
    circuits::translation(&mut builder, &circuits.step_verifier, 5.into(), &Proof { a, b, c: a });
    assert!(!builder.is_satisfied);
}

#[test]
fn refuses_a_proof_with_a_point_at_infinity() {
    let honest = Proof::<ark_mnt6_298::MNT6_298>::decode(&MADE.leaves[0].proof).unwrap();
    let (first, second) = (AffineRepr::zero(), AffineRepr::zero());
    for proof in
        [Proof { a: first, ..honest }, Proof { b: second, ..honest }, Proof { c: first, ..honest }]
    {
        let carried =
            Carried { proof: proof.encode().try_into().unwrap(), ..MADE.leaves[0].clone() };
        assert_eq!(
            MADE.key.verifying_key().verify(&carried).unwrap_err().code,
            Code::MalformedProof
        );
    }
}

#[test]
fn refuses_a_key_with_a_known_secret_or_for_another_predicate() {
    let changed = |change: fn(&mut proofmill_snark::VerifyingKey<ark_mnt6_298::MNT6_298>)| {
        let mut key = VerifyingKey::from_bytes(&MADE.file).unwrap();
        change(&mut key.verifier.key);
        VerifyingKey::from_bytes(&key.to_bytes()).err().map(|error| error.message)
    };
    assert_eq!(changed(|_| ()), None);
    assert!(changed(|key| key.delta = key.gamma).unwrap().contains("plain to see"));
    assert!(changed(|key| key.ic[1] = AffineRepr::zero()).unwrap().contains("plain to see"));

    let step = crate::tinyram::Step::blank(crate::tinyram::Size {
        words: crate::tinyram::Words::Short,
        instructions: 1,
    });
    assert!(
        MADE.key.prove(&step, &[], &control()).unwrap_err().message.contains("another predicate")
    );
    let as_tinyram = Recursive { max_steps: 1 }.read_keys(&mut Cursor::new(&MADE.file));
    assert!(as_tinyram.err().unwrap().message.contains("not for tinyram"));
}

#[test]
fn a_key_with_beta_in_place_of_either_delta_is_refused() {
    const POINT_BYTES: usize = 76;
    let mut file = Cursor::new(&MADE.file);
    let step = Head::read(&mut file).unwrap().circuits.unwrap().step;
    for offset in [0, step.file_bytes::<ark_mnt4_298::MNT4_298>()] {
        let (mut changed, beta) = (MADE.file.clone(), (file.position() + offset) as usize);
        changed.copy_within(beta..beta + POINT_BYTES, beta + POINT_BYTES);
        let changed = &mut Cursor::new(changed);
        let checked = Head::read(changed).unwrap().check_points(changed);
        assert!(checked.unwrap_err().message.contains("deltas differ"));
        assert!(ProvingKey::read(changed).err().unwrap().message.contains("deltas differ"));
    }
}

#[test]
fn a_damaged_key_is_refused() {
    let (file, verifying) = (&MADE.file, MADE.key.verifying_key().to_bytes());
    let error = |file: &[u8]| ProvingKey::read(Cursor::new(file)).err().unwrap().message;
    assert!(error(&verifying).contains("only verifies"));
    assert!(error(&file[..file.len() - 1]).contains("should have"));
    let mut flipped = file.clone();
    flipped[4000] ^= 1;
    assert!(error(&flipped).contains("not on the curve"), "{}", error(&flipped));

    for length in 0..verifying.len() {
        assert!(VerifyingKey::from_bytes(&verifying[..length]).is_err());
    }
    for at in (0..verifying.len()).step_by(7) {
        let mut changed = verifying.clone();
        changed[at] ^= 0x41;
        assert!(!VerifyingKey::from_bytes(&changed).is_ok_and(|key| key.to_bytes() != changed));
    }
}

fn fingerprint<F: proofmill_snark::ScalarField>(builder: &Builder<F>) -> (usize, String) {
    let (mut hasher, mut bytes) = (blake3::Hasher::new(), Vec::new());
    for entry in builder.entries.as_ref().unwrap() {
        bytes.clear();
        (entry.row, entry.matrix, entry.wire, entry.coefficient)
            .serialize_compressed(&mut bytes)
            .unwrap();
        hasher.update(&bytes);
    }
    (builder.rows, hasher.finalize().to_hex()[..16].into())
}

/// Keys do not store the constraints, so a change to these fingerprints would invalidate every
/// existing key.
#[test]
fn the_constraints_are_those_that_keys_were_made_for() {
    use crate::tinyram::{Size, Step, Words};
    fn any_key<C: Curve>() -> Verifier<C> {
        let [alpha, first, second] =
            [2u8, 3, 201].map(|k| (C::G1::generator() * C::ScalarField::from(k)).into());
        let beta = C::G2Affine::generator();
        Verifier::new(proofmill_snark::VerifyingKey {
            alpha,
            beta,
            gamma: beta,
            delta: beta,
            ic: vec![first, second],
        })
        .unwrap()
    }
    let steps = [(Words::Short, 128), (Words::Long, 2)].map(|(words, instructions)| {
        let (step, mut builder) =
            (Step::blank(Size { words, instructions }), Builder::constraining());
        circuits::step(&mut builder, &step, &any_key(), &Incoming::base(&step)).unwrap();
        fingerprint(&builder)
    });
    let (a, b, mut builder) =
        (AffineRepr::generator(), AffineRepr::generator(), Builder::constraining());
    circuits::translation(&mut builder, &any_key(), 5.into(), &Proof { a, b, c: a });
    assert_eq!(
        format!("{steps:?} {:?}", fingerprint(&builder)),
        r#"[(206133, "d355b68244c00417"), (53651, "f465727e97614503")] (11893, "7ccd88acb01c82bb")"#
    );
}
