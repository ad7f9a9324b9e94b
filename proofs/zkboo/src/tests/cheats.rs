//! Provers that cheat in the computation, and then commit to their views honestly. These tests find
//! bugs that flipping bits in an honest proof cannot find.

use std::sync::Arc;

use proofmill_circuit::word::{Builder, Circuit, Evaluator};

use super::{Example, noise};
use crate::encoding::Body;
use crate::party::Party;
use crate::reference::protocol::Committed;
use crate::reference::words::{Branch, Parties, share, sum};
use crate::reference::{fiat_shamir, respond};
use crate::transcript::Coins;

const FULL: u32 = 219;
const MISMATCH: &str = "the opened views do not match the challenge";

#[derive(Clone, Copy)]
enum Fault {
    None,
    /// One party flips the lowest bit of the first AND.
    WrongAnd(Party),
    /// The first adder starts from these shares of a carry.
    CarryIn([u32; 3]),
    /// All parties use the second constant in place of the first.
    Constant(u32, u32),
    /// Party 2's input share goes on past the end of the message.
    LongShare,
}

struct Cheat<'a> {
    honest: Parties<'a, 3>,
    fault: Fault,
}

impl Evaluator for Cheat<'_> {
    type Word = [u32; 3];

    fn input(&mut self) -> [u32; 3] {
        self.honest.input()
    }

    fn constant(&self, value: u32) -> [u32; 3] {
        match self.fault {
            Fault::Constant(from, to) if from == value => [to; 3],
            _ => [value; 3],
        }
    }

    fn xor(&self, a: [u32; 3], b: [u32; 3]) -> [u32; 3] {
        self.honest.xor(a, b)
    }

    fn mask(&self, a: [u32; 3], mask: u32) -> [u32; 3] {
        self.honest.mask(a, mask)
    }

    fn rotate_right(&self, a: [u32; 3], by: u32) -> [u32; 3] {
        self.honest.rotate_right(a, by)
    }

    fn shift_right(&self, a: [u32; 3], by: u32) -> [u32; 3] {
        self.honest.shift_right(a, by)
    }

    fn and(&mut self, a: [u32; 3], b: [u32; 3]) -> [u32; 3] {
        let mut product = self.honest.multiply(a, b);
        if let Fault::WrongAnd(party) = self.fault {
            product[party] ^= 1;
            self.fault = Fault::None;
        }
        self.honest.record(product)
    }

    fn add(&mut self, a: [u32; 3], b: [u32; 3]) -> [u32; 3] {
        let Fault::CarryIn(carry_in) = self.fault else { return self.honest.add(a, b) };
        self.fault = Fault::None;
        let carries = self.honest.record(self.honest.carries(a, b, carry_in));
        self.xor(self.xor(a, b), carries)
    }
}

fn commit(
    claim: &Example,
    fault: Fault,
    repetitions: u32,
    attempt: usize,
) -> (Coins, Vec<Committed>) {
    let entropy = noise(attempt, 32).try_into().unwrap();
    let coins = Coins::derive(&entropy, &claim.instance(), &claim.input, repetitions);
    let repetition = |r| {
        let parties = Party::ALL.map(|party| coins.identity(r, party));
        let mut branches = parties.map(|party| Branch::new(&claim.circuit, &party));
        share(&claim.input, &mut branches);
        if let Fault::LongShare = fault {
            branches[Party::Two].input_share.push(0x80);
        }
        let mut cheat = Cheat { honest: Parties::new(branches, None), fault };
        let wires = claim.circuit.run(&mut cheat).unwrap();
        Committed::new(parties, cheat.honest.finish(&wires))
    };
    let committed = (0..repetitions as usize).map(repetition).collect();
    (coins, committed)
}

fn prove(claim: &Example, fault: Fault, repetitions: u32, attempt: usize) -> Vec<u8> {
    let (coins, committed) = commit(claim, fault, repetitions, attempt);
    claim.body(&fiat_shamir(&claim.instance(), &coins.salt, &committed))
}

/// Returns a claim for the digest that the faulty computation gives, which is not the message's
/// digest.
fn faulty_claim(fault: Fault) -> Example {
    let mut claim = Example::sha256(&noise(0, 55));
    let (_, committed) = commit(&claim, fault, 1, 0);
    let output = sum(committed[0].y.each_ref().map(Vec::as_slice));
    assert_ne!(output, claim.output);
    claim.output = output;
    claim
}

fn challenge_of(claim: &Example, body: &[u8]) -> Party {
    Body::parse(body, &claim.circuit).unwrap().responses[0].challenge
}

#[test]
fn a_cheat_with_no_fault_is_accepted() {
    let claim = Example::sha256(&noise(0, 55));
    assert_eq!(claim.verify(&prove(&claim, Fault::None, FULL, 0)), Ok(()));
}

#[test]
fn refuses_a_forged_output() {
    let mut claim = Example::sha256(b"not the preimage");
    claim.output[31] ^= 1;
    assert_eq!(claim.refusal(&prove(&claim, Fault::None, FULL, 0)), MISMATCH);

    // The output shares sum to the forged digest, but one of them does not match its view.
    for party in Party::ALL {
        let (coins, mut committed) = commit(&claim, Fault::None, FULL, 0);
        committed.iter_mut().for_each(|repetition| repetition.y[party][31] ^= 1);
        let proof = fiat_shamir(&claim.instance(), &coins.salt, &committed);
        assert_eq!(claim.refusal(&claim.body(&proof)), MISMATCH);
    }
}

#[test]
fn refuses_a_carry_in_of_one() {
    for shares in [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]] {
        let claim = faulty_claim(Fault::CarryIn(shares));
        assert!(claim.verify(&prove(&claim, Fault::CarryIn(shares), FULL, 0)).is_err());
    }

    // If the carry-in belongs to the party whose view is in the proof, every view is consistent and
    // only the carry-in check can catch it.
    let fault = Fault::CarryIn([0, 1, 0]);
    let claim = faulty_claim(fault);
    let mut proofs = (0..).map(|attempt| prove(&claim, fault, 1, attempt));
    let proof = proofs.find(|proof| challenge_of(&claim, proof).next() == Party::One).unwrap();
    assert_eq!(claim.refusal(&proof), "an adder's carry-in is not zero");
}

#[test]
fn one_wrong_and_passes_two_thirds_of_single_repetitions() {
    let fault = Fault::WrongAnd(Party::One);
    let claim = faulty_claim(fault);
    let mut passed = 0;
    for attempt in 0..900 {
        let proof = prove(&claim, fault, 1, attempt);
        let accepted = claim.verify(&proof).is_ok();
        // Recomputing the wrong view gives a fresh challenge, which matches the proof's a third of
        // the time.
        assert!(accepted || challenge_of(&claim, &proof) == Party::One);
        passed += usize::from(accepted && challenge_of(&claim, &proof) != Party::One);
    }
    assert!((555..=645).contains(&passed), "{passed} of 900");
}

#[test]
fn one_wrong_and_passes_no_full_proof() {
    for (attempt, party) in Party::ALL.into_iter().cycle().take(9).enumerate() {
        let claim = faulty_claim(Fault::WrongAnd(party));
        assert_eq!(claim.refusal(&prove(&claim, Fault::WrongAnd(party), FULL, attempt)), MISMATCH);
    }
}

/// Returns a claim that is cheap enough to verify once per repetition.
fn one_gate() -> Example {
    let (mut builder, _) = Builder::new(0);
    let (x, y) = (builder.input(), builder.input());
    let both = builder.and(x, y);
    Example::new(Circuit::new(8, vec![(Arc::new(builder.finish(&[both])), 1)]), b"two word")
}

/// Every view is honest, so the first message is too. Only one repetition's challenge is wrong.
#[test]
fn refuses_a_prover_who_picks_the_challenge_of_any_one_repetition() {
    let claim = one_gate();
    let (coins, committed) = commit(&claim, Fault::None, FULL, 0);
    let honest = claim.body(&fiat_shamir(&claim.instance(), &coins.salt, &committed));
    assert_eq!(claim.verify(&honest), Ok(()));
    let responses = Body::parse(&honest, &claim.circuit).unwrap().responses;
    for picked in 0..FULL as usize {
        let mut challenges: Vec<_> = responses.iter().map(|response| response.challenge).collect();
        challenges[picked] = challenges[picked].next();
        let proof = respond(&claim.instance(), &coins.salt, &committed, &challenges);
        assert_eq!(claim.refusal(&claim.body(&proof)), MISMATCH, "repetition {picked}");
    }
}

#[test]
fn refuses_a_wrong_output_share_in_any_one_repetition() {
    let claim = one_gate();
    let (coins, mut committed) = commit(&claim, Fault::None, FULL, 0);
    for wrong in 0..FULL as usize {
        committed[wrong].y[Party::One][0] ^= 1;
        let proof = fiat_shamir(&claim.instance(), &coins.salt, &committed);
        assert_eq!(claim.refusal(&claim.body(&proof)), MISMATCH, "repetition {wrong}");
        committed[wrong].y[Party::One][0] ^= 1;
    }
}

#[test]
fn refuses_free_padding_length_and_initial_value() {
    let (padding, bit_length, initial_value) = (0x80, 55 * 8, 0x6a09e667);
    for constant in [padding, bit_length, initial_value] {
        let fault = Fault::Constant(constant, constant ^ 8);
        let claim = faulty_claim(fault);
        assert_eq!(claim.refusal(&prove(&claim, fault, FULL, 0)), MISMATCH);
    }
}

#[test]
fn refuses_padding_smuggled_in_an_input_share() {
    let claim = faulty_claim(Fault::LongShare);
    let (coins, mut committed) = commit(&claim, Fault::LongShare, FULL, 0);
    let whole = fiat_shamir(&claim.instance(), &coins.salt, &committed);
    assert!(claim.refusal(&claim.body(&whole)).contains("trailing bytes"));

    committed.iter_mut().for_each(|repetition| repetition.w[Party::Two].input_share.truncate(55));
    let cut = fiat_shamir(&claim.instance(), &coins.salt, &committed);
    assert_eq!(claim.refusal(&claim.body(&cut)), MISMATCH);
}

/// No x has x & !x = 1. But party 2's share of the product is x2 ^ x0 ^ tape. So when the verifier
/// recomputes party 2, a flipped input share would explain that party's wrong AND. Only the
/// commitment prevents this.
#[test]
fn refuses_an_input_share_chosen_after_the_challenge() {
    let (mut builder, _) = Builder::new(0);
    let x = builder.input();
    let not_x = builder.xor(x, u32::MAX.into());
    let never = builder.and(x, not_x);
    let circuit = Circuit::new(4, vec![(Arc::new(builder.finish(&[never])), 1)]);
    let claim = Example { output: vec![1, 0, 0, 0], ..Example::new(circuit, b"four") };

    let proof = prove(&claim, Fault::WrongAnd(Party::Two), FULL, 0);
    let mut body = Body::parse(&proof, &claim.circuit).unwrap();
    let flipped: Vec<_> = (body.responses.iter())
        .map(|response| sum([response.input_share, &[1, 0, 0, 0], &[0; 4]]))
        .collect();
    for (response, share) in body.responses.iter_mut().zip(&flipped) {
        if response.challenge == Party::Two {
            response.input_share = share;
        }
    }
    assert_eq!(claim.refusal(&body.encode_after(b"")), MISMATCH);
}
