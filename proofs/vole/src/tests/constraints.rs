//! No constraint is missing. Honest proofs would still verify without one, so only these tests can tell.

use proofmill_circuit::builtin::constrained_sha256_rounds;
use proofmill_circuit::constraints::Term::{Committed, Minus, Plus};
use proofmill_circuit::constraints::{Constraints, Step};
use proofmill_circuit::word::{Builder, Circuit, Word};
use proofmill_core::{Code, Control};
use sha2::{Digest, Sha256};

use super::{Case, noise, refused};
use crate::Setting;
use crate::transcript::Refusal;

const SHA256_INITIAL: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

fn failing(equations: Vec<u32>) -> usize {
    equations.into_iter().filter(|&equation| equation != 0).count()
}

#[test]
fn flipping_any_committed_bit_fails_a_constraint() {
    let hashes = ["sha256", "sha1", "blake3", "keccak256"].map(|name| Case::hash(name, 5));
    for mut case in hashes.into_iter().chain([Case::cipher("lowmc")]) {
        let mut bits = case.bits();
        assert_eq!(case.equations(&bits), vec![0; case.constraints.equations()]);
        for index in 0..case.constraints.committed_bits() {
            bits[index / 8] ^= 1 << (index % 8);
            assert_ne!(failing(case.equations(&bits)), 0, "bit {index}");
            if index % 499 == 0 {
                assert_eq!(
                    case.verify(&case.body_for(&bits, Setting::FAST)),
                    refused(Refusal::FalseConstraint)
                );
            }
            bits[index / 8] ^= 1 << (index % 8);
        }
        for index in 0..8 * case.public.output.len() {
            case.public.output[index / 8] ^= 1 << (index % 8);
            assert_ne!(failing(case.equations(&bits)), 0, "output bit {index}");
            case.public.output[index / 8] ^= 1 << (index % 8);
        }
    }
}

/// Changes the claimed output until the last equations hold, one for each of its words. The lowest wrong bit of
/// such an equation is a wrong bit of the claim.
fn claim_the_resulting_output(case: &mut Case, bits: &[u8], to_bytes: fn(u32) -> [u8; 4]) {
    loop {
        let equations = case.equations(bits);
        let last = &equations[equations.len() - case.public.output.len() / 4..];
        if last.iter().all(|&equation| equation == 0) {
            return;
        }
        let flips = last.iter().flat_map(|equation| to_bytes(equation & equation.wrapping_neg()));
        case.public.output.iter_mut().zip(flips).for_each(|(byte, flip)| *byte ^= flip);
    }
}

/// Keccak's digest is four of the five lanes in the last state's first row. This tries all 16 values of those four
/// bits, at every position of the row at once.
fn claim_the_resulting_keccak_digest(case: &mut Case, bits: &[u8]) {
    let mut digest = [0u32; 8];
    for candidate in 0..16u32 {
        let words: [u32; 8] = std::array::from_fn(|i| (candidate >> (i / 2) & 1).wrapping_neg());
        case.public.output = words.map(u32::to_le_bytes).concat();
        let equations = case.equations(bits);
        let row = &equations[equations.len() - 50..][..10];
        for (i, word) in digest.iter_mut().enumerate() {
            *word |= words[i]
                & !row[i % 2..].iter().step_by(2).fold(0, |wrong, equation| wrong | equation);
        }
    }
    case.public.output = digest.map(u32::to_le_bytes).concat();
}

/// Puts one wrong word at each place in turn, computes all later words from it, and claims the output that results.
fn cheat_at_each_word(mut case: Case, max_failing: usize, claim: impl Fn(&mut Case, &[u8])) {
    let first = 8 * case.input.len();
    for (count, wrong) in (first..case.constraints.committed_bits()).step_by(32).enumerate() {
        let error = |index| u32::from(index == wrong) << (count % 32);
        let cheat = case.constraints.assign_with_errors(
            &case.input,
            &case.public,
            &Control::default(),
            error,
        );
        let bits = cheat.unwrap().bits;
        claim(&mut case, &bits);
        let failing = failing(case.equations(&bits));
        assert!(
            (1..=max_failing).contains(&failing),
            "{failing} equations fail for the word at {wrong}"
        );
        if count % 4 == 0 {
            assert_eq!(
                case.verify(&case.body_for(&bits, Setting::FAST)),
                refused(Refusal::FalseConstraint)
            );
        }
    }
}

#[test]
fn one_wrong_word_of_sha_fails_its_own_equation() {
    for (name, length) in [("sha256", 64), ("sha1", 55)] {
        cheat_at_each_word(Case::hash(name, length), 1, |case, bits| {
            claim_the_resulting_output(case, bits, u32::to_be_bytes);
        });
    }
}

#[test]
fn one_wrong_word_of_blake3_or_of_a_hidden_length_fails_its_own_equation() {
    for case in [
        Case::hash("blake3", 64),
        Case::hidden_length("sha256", 9),
        Case::hidden_length("blake3", 9),
    ] {
        cheat_at_each_word(case, 1, |case, bits| {
            claim_the_resulting_output(case, bits, u32::to_le_bytes)
        });
    }
}

#[test]
fn one_wrong_word_of_keccak_fails_the_equations_of_its_row() {
    cheat_at_each_word(Case::hash("keccak256", 135), 5, claim_the_resulting_keccak_digest);
    cheat_at_each_word(Case::hidden_length("sha3-256", 9), 5, |case, bits| {
        claim_the_resulting_output(case, bits, u32::to_le_bytes);
    });
}

#[test]
fn a_wrong_word_that_passes_to_another_block_chunk_or_parent_is_refused() {
    // The last word that Keccak's first block commits, and those of BLAKE3's first and second chunks.
    for (name, length, word) in
        [("keccak256", 140, 299), ("blake3", 1025, 16 * 224 - 1), ("blake3", 1025, 17 * 224 - 1)]
    {
        let mut case = Case::hash(name, length);
        let error = |index| u32::from(index == 8 * length + 32 * word);
        let cheat = case.constraints.assign_with_errors(
            &case.input,
            &case.public,
            &Control::default(),
            error,
        );
        let (bits, honest_output) = (cheat.unwrap().bits, case.public.output.clone());
        match name {
            "blake3" => claim_the_resulting_output(&mut case, &bits, u32::to_le_bytes),
            _ => claim_the_resulting_keccak_digest(&mut case, &bits),
        }
        assert!(case.public.output != honest_output && failing(case.equations(&bits)) <= 5);
        assert_eq!(
            case.verify(&case.body_for(&bits, Setting::FAST)),
            refused(Refusal::FalseConstraint)
        );
    }
}

#[test]
fn a_run_of_keccak256_is_refused_as_one_of_sha3_256() {
    let (cheat, mut case) = (Case::hash("keccak256", 9), Case::hash("sha3-256", 9));
    let bits = cheat.bits();
    case.public = cheat.public;
    assert_eq!(
        case.verify(&case.body_for(&bits, Setting::FAST)),
        refused(Refusal::FalseConstraint)
    );
}

#[test]
fn one_wrong_gate_fails_its_own_constraint() {
    let mut case = Case::cipher("lowmc");
    for wrong in 128..case.constraints.committed_bits() {
        let error = |index| u32::from(index == wrong);
        let cheat = case
            .constraints
            .assign_with_errors(&case.input, &case.public, &Control::default(), error)
            .unwrap();
        assert!(!cheat.is_satisfied());
        // The 600 ANDs fill 75 bytes of the equations, and the output's errors follow.
        let errors: Vec<u8> =
            case.equations(&cheat.bits).into_iter().flat_map(u32::to_le_bytes).collect();
        case.public.output.iter_mut().zip(&errors[75..]).for_each(|(byte, error)| *byte ^= error);
        assert_eq!(case.equations(&cheat.bits).into_iter().map(u32::count_ones).sum::<u32>(), 1);
        if wrong % 50 == 0 {
            assert_eq!(
                case.verify(&case.body_for(&cheat.bits, Setting::FAST)),
                refused(Refusal::FalseConstraint)
            );
        }
    }
}

/// The SHA-256 rounds on 32 bytes, given as big-endian words, with this padding after them.
fn rounds_on_32_bytes(
    gates: &mut Builder<Step>,
    initial: &[Word],
    message: Vec<Word>,
    padding: [u32; 2],
) -> Vec<Word> {
    let padding = [padding[0], 0, 0, 0, 0, 0, 0, padding[1]].map(Word::from);
    constrained_sha256_rounds(gates, initial, [&message[..], &padding].concat())
}

fn big_endian_input(gates: &mut Builder<Step>) -> Vec<Word> {
    let words = [(); 8].map(|()| gates.input());
    words.map(|word| gates.swap_bytes(word)).into()
}

#[test]
fn a_run_with_another_initial_value_padding_or_length_is_refused() {
    let other_initial = std::array::from_fn(|i| SHA256_INITIAL[i] ^ u32::from(i == 7));
    for (initial, padding, verdict) in [
        (SHA256_INITIAL, [1 << 31, 256], Ok(())),
        (other_initial, [1 << 31, 256], refused(Refusal::FalseConstraint)),
        (SHA256_INITIAL, [1 << 30, 256], refused(Refusal::FalseConstraint)),
        (SHA256_INITIAL, [1 << 31, 248], refused(Refusal::FalseConstraint)),
    ] {
        let (mut case, (mut gates, _)) = (Case::hash("sha256", 32), Builder::new(0));
        let (initial, message) = (initial.map(Word::from), big_endian_input(&mut gates));
        for (before, after) in
            initial.into_iter().zip(rounds_on_32_bytes(&mut gates, &initial, message, padding))
        {
            let digest_word = gates.public();
            let digest_word = gates.swap_bytes(digest_word);
            gates.require_sum(&[Plus(before), Plus(after), Minus(digest_word)]);
        }
        let mut cheat = Case::of_steps(gates, &[], case.input.clone(), vec![0; 32]);
        let bits = cheat.bits();
        claim_the_resulting_output(&mut cheat, &bits, u32::to_be_bytes);
        assert_eq!(failing(cheat.equations(&bits)), 0);

        case.public = cheat.public;
        assert_eq!(case.verify(&case.body_for(&bits, Setting::FAST)), verdict);
    }
}

#[test]
fn gadgets_compose_into_a_hash_of_a_hash() {
    let (mut gates, _) = Builder::new(0);
    let (initial, mut words) = (SHA256_INITIAL.map(Word::from), big_endian_input(&mut gates));
    for _ in 0..2 {
        let working = rounds_on_32_bytes(&mut gates, &initial, words, [1 << 31, 256]);
        words = initial
            .into_iter()
            .zip(working)
            .map(|(before, after)| gates.add(before, after))
            .collect();
    }
    let digest: Vec<_> = words.into_iter().map(|word| gates.swap_bytes(word)).collect();
    let message = noise(4, 32);
    let expected = Sha256::digest(Sha256::digest(&message)).to_vec();
    let case = Case::of_steps(gates, &digest, message, expected);
    assert_eq!(case.constraints.degree(), 7);
    assert_eq!(case.verify(&case.body_for(&case.bits(), Setting::FAST)), Ok(()));
}

#[test]
fn a_sum_holds_for_one_result_alone() {
    for (seed, count) in (0..200).zip((2..=6).cycle()) {
        // Words of all ones, or of none, make the longest carries.
        let words = noise(seed, 4 * count)
            .into_iter()
            .map(|byte| [0, 0xff, 0xff, byte][usize::from(byte) % 4]);
        let (input, (mut gates, _)) = (words.collect::<Vec<_>>(), Builder::new(0));
        let mut terms: Vec<_> = (1..count).map(|_| Plus(gates.input())).collect();
        terms.extend([Committed, [Plus, Minus][usize::from(seed) % 2](gates.input())]);
        gates.sum(&terms);

        let case = Case::of_steps(gates, &[], input, Vec::new());
        let mut bits = case.bits();
        assert_eq!(case.equations(&bits), [0]);
        for (byte, error) in bits[4 * count..]
            .iter_mut()
            .zip([seed | 1, seed / 3, 0, seed / 128].iter().cycle().skip(count))
        {
            *byte ^= error;
        }
        assert_ne!(case.equations(&bits), [0]);
    }
}

#[test]
fn a_degree_above_eight_and_a_result_above_one_are_refused() {
    let power = |degree: usize, is_result: bool| {
        let (mut gates, _) = Builder::<Step>::new(0);
        let input = gates.input();
        let product = (1..degree).fold(input, |product, _| gates.uncommitted_and(product, input));
        gates.require_equal(product, input);
        let routine = gates.finish(&[if is_result { product } else { input }]);
        let constraints = Constraints::of_words(Circuit::new(4, vec![(routine.into(), 1)]));
        constraints.map(|constraints| constraints.degree()).map_err(|error| error.code)
    };
    assert_eq!(
        [1, 8, 9].map(|degree| power(degree, false)),
        [Ok(2), Ok(8), Err(Code::LimitExceeded)]
    );
    assert_eq!([1, 2].map(|degree| power(degree, true)), [Ok(2), Err(Code::Internal)]);
}
