//! A proof has one valid encoding.

use proofmill_core::Code;

use super::{Example, noise};

/// Where the challenge starts: after the count and the salt.
const CHALLENGE: usize = 36;

fn malformed(claim: &Example, body: &[u8]) -> String {
    let error = claim.verify(body).unwrap_err();
    assert_eq!(error.code, Code::MalformedProof);
    error.message
}

#[test]
fn refuses_a_proof_with_no_repetitions() {
    assert_eq!(
        malformed(&Example::sha256(b"abc"), &[0; CHALLENGE]),
        "the proof has no repetitions"
    );
}

#[test]
fn refuses_a_challenge_of_three() {
    let claim = Example::sha256(b"abc");
    for repetition in 0..5 {
        let mut body = claim.prove(5, 0);
        body[CHALLENGE + repetition / 4] |= 3 << (2 * (repetition % 4));
        assert_eq!(malformed(&claim, &body), "a challenge is 3, but must be 0, 1 or 2");
    }
}

#[test]
fn refuses_spare_bits_that_are_not_zero() {
    let claim = Example::sha256(b"abc");
    for bit in 2..8 {
        let mut body = claim.prove(5, 0);
        body[CHALLENGE + 1] |= 1 << bit;
        assert_eq!(malformed(&claim, &body), "the challenge's spare bits are not zero");
    }
}

#[test]
fn refuses_trailing_bytes_and_an_unused_input_share() {
    let claim = Example::sha256(b"abc");
    for extra in [1, 3] {
        let body = [claim.prove(5, 0), vec![0; extra]].concat();
        assert_eq!(malformed(&claim, &body), format!("{extra} trailing bytes follow the proof"));
    }
}

#[test]
fn refuses_every_truncation() {
    let claim = Example::sha256(b"abc");
    let body = claim.prove(3, 0);
    for length in 0..body.len() {
        assert!(malformed(&claim, &body[..length]).contains("truncated"));
    }
}

#[test]
fn a_huge_repetition_count_allocates_nothing() {
    let claim = Example::sha256(b"abc");
    for count in [u32::MAX, 20_000] {
        let mut body = claim.prove(3, 0);
        body[..4].copy_from_slice(&count.to_le_bytes());
        assert!(malformed(&claim, &body).contains("truncated"));
    }
}

#[test]
fn refuses_a_change_to_any_part() {
    let claim = Example::sha256(b"abcde");
    let body = claim.prove(40, 0);
    assert_eq!(claim.verify(&body), Ok(()));
    let everywhere = (0..body.len()).step_by(997);
    for at in (0..CHALLENGE + 10 + 80).chain(everywhere).chain(body.len() - 12..body.len()) {
        let mut changed = body.clone();
        changed[at] ^= 1 << (noise(at, 1)[0] % 8);
        assert!(claim.verify(&changed).is_err(), "byte {at}");
    }
}
