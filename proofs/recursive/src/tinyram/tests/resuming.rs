use std::io::Cursor;

use proofmill_core::{Control, Witness};

use super::*;
use crate::pcd::{self, Carried, ProvingKey};
use crate::tinyram::run::{program_hash, prove, tape_hash};
use crate::tinyram::{RunStatement, Size, Step};

#[test]
fn a_run_goes_on_from_its_own_checkpoint_and_from_no_other() {
    let (size, mut file) = (Size { words: Words::Short, instructions: 1 }, Cursor::new(Vec::new()));
    pcd::setup(&Step::blank(size), &mut file, &Control::with_threads(2)).unwrap();
    let (key, input) = (ProvingKey::read(file).unwrap(), input(size.words, "answer 3", &[], &[]));
    let (program, tape) = (program_hash(size.words, &input.program), tape_hash(size.words, &[]));
    let claim = RunStatement { program, tape, step_bound: 1, answer: 3, context: 0.into() };

    // Returns the new checkpoint, which exists only if the step was proved again.
    let after = |checkpoint: Option<Vec<u8>>| {
        let control = Control::with_threads(2).resuming(checkpoint.map(Witness::new));
        let proof = prove(&key, size, claim, &input, &control).unwrap();
        key.verifying_key().verify(&Carried { message: claim.last_message(), proof }).unwrap();
        control.take_checkpoint().map(|checkpoint| checkpoint.expose().to_vec())
    };
    let own = after(None).unwrap();
    assert_eq!(after(Some(own.clone())), None);

    let (mut too_far, mut false_proof) = (own.clone(), own.clone());
    too_far[0] = 2;
    false_proof[4 + 37] ^= 0x80;
    for other in [too_far, false_proof, own[..50].into()] {
        assert!(after(Some(other)).is_some());
    }
}
