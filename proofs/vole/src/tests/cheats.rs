//! Provers that cheat in one step of the protocol, and compute all the later hashes honestly.

use std::collections::BTreeMap;

use super::{Case, ENTROPY, TOY, refused};
use crate::Setting;
use crate::reference::field::multiply;
use crate::reference::prover::{Answered, commit};
use crate::reference::{bit, check};
use crate::transcript::{self, Challenge, Refusal};

fn honest(case: &Case, setting: Setting) -> Answered {
    commit(&case.instance(), setting, &case.bits(), &ENTROPY).answer(&case.instance())
}

/// A challenge for each value of Δ under the toy setting, zero included.
fn every_toy_challenge(answered: &Answered) -> BTreeMap<u128, Challenge> {
    let challenges: BTreeMap<_, _> =
        answered.challenges().take(5000).map(|found| (found.delta(TOY), found)).collect();
    assert_eq!(challenges.len(), 256);
    challenges
}

#[test]
fn a_wrong_correction_passes_only_if_its_tree_hides_leaf_zero() {
    let case = Case::one_sum();
    let committed = commit(&case.instance(), TOY, &case.bits(), &ENTROPY);
    let blocks = committed.layout.blocks();
    for block in 0..TOY.trees * blocks {
        let mut cheat = committed.clone();
        cheat.corrections[16 * block + block % 16] ^= 1;
        let answered = cheat.answer(&case.instance());
        // These values of Δ hide every leaf of each tree once.
        for (delta, challenge) in every_toy_challenge(&answered)
            .into_iter()
            .filter(|(delta, _)| delta / 16 + delta % 16 == 15)
        {
            let is_lucky = TOY.hidden_leaf(delta, block / blocks) == 0;
            let expected = if is_lucky { Ok(()) } else { refused(Refusal::OtherChallenge) };
            assert_eq!(
                case.verdict(&answered.open(challenge)),
                expected,
                "block {block}, Δ = {delta}"
            );
        }
    }
}

#[test]
fn a_wrong_correction_in_any_tree_is_refused_at_full_strength() {
    let case = Case::cipher("lowmc");
    let committed = commit(&case.instance(), Setting::FAST, &case.bits(), &ENTROPY);
    for tree in 0..Setting::FAST.trees {
        let mut cheat = committed.clone();
        cheat.corrections[16 * tree * committed.layout.blocks()] ^= 1;
        let answered = cheat.answer(&case.instance());
        let hides_another_leaf = |challenge: &Challenge| {
            Setting::FAST.hidden_leaf(challenge.delta(Setting::FAST), tree) != 0
        };
        let mut usable =
            answered.challenges().filter(|challenge| challenge.is_usable(Setting::FAST));
        let challenge = usable.find(hides_another_leaf).unwrap();
        assert_eq!(case.verdict(&answered.open(challenge)), refused(Refusal::OtherChallenge));
    }
}

#[test]
fn every_grinding_bit_must_be_zero_and_no_other() {
    let case = Case::one_sum();
    for setting in Setting::ALL {
        let answered = honest(&case, setting);
        // Both settings end their grinding bits at bit 130.
        let bit_of =
            |challenge: &Challenge, index: usize| challenge.hash[index / 8] >> (index % 8) & 1 == 1;
        for set in setting.columns() - 1..=131 {
            let has_only_that_bit = |challenge: &Challenge| {
                (setting.columns() - 1..=131)
                    .all(|index| bit_of(challenge, index) == (index == set))
            };
            let body = answered.open(answered.challenges().find(has_only_that_bit).unwrap());
            let is_grinding_bit = (setting.columns()..131).contains(&set);
            let expected =
                if is_grinding_bit { refused(Refusal::UnusableChallenge) } else { Ok(()) };
            assert_eq!(case.verdict(&body), expected, "bit {set}");
        }
    }
}

#[test]
fn a_delta_of_zero_is_refused_and_every_other_works() {
    let case = Case::one_sum();
    let answered = honest(&case, TOY);
    for (delta, challenge) in every_toy_challenge(&answered) {
        let expected = if delta == 0 { refused(Refusal::UnusableChallenge) } else { Ok(()) };
        assert_eq!(case.verdict(&answered.open(challenge)), expected);
    }
}

/// The best attack: the answers lie on a polynomial that is zero at 0, and meets the true one at `d` guesses.
#[test]
fn a_forger_wins_for_exactly_seven_values_of_delta_in_255() {
    let mut case = Case::one_sum();
    let bits = case.bits();
    case.public.output[2] ^= 8;
    let instance = case.instance();
    let mut forged = commit(&instance, TOY, &bits, &ENTROPY).answer(&instance);

    let (layout, w) = (forged.committed.layout, &forged.committed.w);
    let z: Vec<_> = (0..128 * w.len()).map(|r| bit(w, r)).collect();
    let weights = transcript::weights(&forged.second, case.constraints.equations());
    let error = check(&instance, layout, &weights, &z, 0);
    let guesses = [1, 2, 40, 77, 128, 200, 255];
    assert!(error != 0 && guesses.len() == layout.degree);
    for (answer, y) in forged.answers.iter_mut().zip(1..) {
        *answer ^= guesses.iter().map(|&guess| 1 ^ multiply(guess, y)).fold(error, multiply);
    }

    for (delta, challenge) in every_toy_challenge(&forged).into_iter().skip(1) {
        let expected =
            if guesses.contains(&delta) { Ok(()) } else { refused(Refusal::FalseConstraint) };
        assert_eq!(case.verdict(&forged.open(challenge)), expected, "Δ = {delta}");
    }
}

#[test]
fn a_wrong_answer_or_a_wrong_hash_of_w_is_refused() {
    let case = Case::one_sum();
    let answered = honest(&case, Setting::FAST);
    for index in 0..answered.answers.len() {
        let mut cheat = answered.clone();
        cheat.answers[index] ^= 1 << 100;
        assert_eq!(case.verdict(&cheat.open(cheat.grind())), refused(Refusal::FalseConstraint));
    }
    // A prover that commits to one `w` in its trees, and hashes another.
    let committed = answered.committed;
    for block in [0, committed.w.len() - 2, committed.w.len() - 1] {
        let mut cheat = committed.clone();
        cheat.w[block] ^= 1;
        let cheat = cheat.answer(&case.instance());
        assert_eq!(case.verdict(&cheat.open(cheat.grind())), refused(Refusal::OtherChallenge));
    }
}

/// With the same weight on each, two equal errors would cancel.
#[test]
fn errors_in_two_equations_do_not_cancel() {
    let mut case = Case::hash("blake3", 3);
    let bits = case.bits();
    case.public.output[0] ^= 1;
    case.public.output[4] ^= 1;
    assert_eq!(
        case.verify(&case.body_for(&bits, Setting::FAST)),
        refused(Refusal::FalseConstraint)
    );
    // Nor do two errors within one equation.
    case.public.output[4] ^= 1;
    case.public.output[3] ^= 0x80;
    assert_eq!(
        case.verify(&case.body_for(&bits, Setting::FAST)),
        refused(Refusal::FalseConstraint)
    );
}
