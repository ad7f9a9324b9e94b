//! Our prover against the library's verifier: what it accepts, the masks, and cancellation.

use std::cell::Cell;
use std::collections::HashSet;

use bulletproofs::r1cs::{R1CSProof, Verifier};
use bulletproofs::{BulletproofGens, PedersenGens};
use curve25519_dalek_ng::ristretto::{CompressedRistretto, RistrettoPoint};
use curve25519_dalek_ng::scalar::Scalar;
use proofmill_core::{Code, Control, Result};

use super::masks::Masks;
use super::vectors::{PIECE, SECRET_PIECE, powers, public_sum, secret_sum, tabulate};
use super::{Assignment, prove, prove_with};
use crate::constraints::{constrain, multipliers};
use crate::generators::{self, generators, points};
use crate::mimc::Preimage;
use crate::protocol::{ITEM_BYTES, NEVER, Proceed, transcript};

struct Case {
    preimage: Preimage,
    hash: Scalar,
    assignment: Assignment,
}

impl Case {
    fn new(rounds: usize) -> Self {
        Self::claiming(rounds, Scalar::zero())
    }

    fn claiming(rounds: usize, added_to_the_hash: Scalar) -> Self {
        let (preimage, input) = (Preimage::new(rounds), [3u8, 4].map(Scalar::from));
        let hash = preimage.hash(input) + added_to_the_hash;
        let mut assignment = Assignment::with_capacity(multipliers(rounds));
        constrain(&mut assignment, preimage.constants(), Some(input), hash).unwrap();
        Self { preimage, hash, assignment }
    }

    fn count(&self) -> usize {
        self.assignment.left.len()
    }

    fn prove(&self, proceed: Proceed) -> Result<Vec<u8>> {
        prove(&self.assignment, transcript(b""), proceed)
    }

    fn is_proved_by(&self, body: &[u8]) -> bool {
        let mut verifier = Verifier::new(transcript(b""));
        constrain(&mut verifier, self.preimage.constants(), None, self.hash).unwrap();
        let proof = R1CSProof::from_bytes(body).unwrap();
        assert_eq!(proof.to_bytes(), body);
        let generators = BulletproofGens::new(self.count().next_power_of_two(), 1);
        verifier.verify(&proof, &PedersenGens::default(), &generators).is_ok()
    }
}

fn items(body: &[u8]) -> &[[u8; ITEM_BYTES]] {
    body[1..].as_chunks().0
}

/// Runs `work`, and cancels it once it has made `allowed` checks. Returns the checks made in all.
fn cancelling_after<T>(
    allowed: usize,
    work: impl FnOnce(Proceed) -> Result<T>,
) -> (Result<T, Code>, usize) {
    let (control, checks) = (Control::default(), Cell::new(0));
    let outcome = work(&|| {
        if checks.replace(checks.get() + 1) == allowed {
            control.cancel();
        }
        control.proceed()
    });
    (outcome.map_err(|error| error.code), checks.get())
}

/// The longer proofs compute their generators once or twice.
#[test]
fn the_library_accepts_a_true_proof_and_refuses_a_false_one() {
    for rounds in [1, 2, 3, 4, 15, 16, 64] {
        for (added, is_true) in [(Scalar::zero(), true), (Scalar::one(), false)] {
            let case = Case::claiming(rounds, added);
            assert_eq!(case.is_proved_by(&case.prove(NEVER).unwrap()), is_true, "{rounds}");
        }
    }
}

#[test]
fn every_mask_is_drawn_afresh() {
    let drawn = [(); 2].map(|()| Masks::draw(5, NEVER).unwrap());
    let lists = drawn.iter().flat_map(|masks| {
        let Masks { commitments, left, right, coefficients } = masks;
        [commitments, left, right, coefficients]
    });
    // A mask with few random bits would share its upper half with another.
    let halves: HashSet<_> =
        lists.flat_map(|list| list.iter()).flat_map(|mask| mask.as_bytes().chunks(16)).collect();
    assert_eq!(halves.len(), 2 * 2 * (3 + 5 + 5 + 5));
}

#[test]
fn two_proofs_share_no_point_or_scalar() {
    let case = Case::new(2);
    let [first, second] = [(); 2].map(|()| case.prove(NEVER).unwrap());
    assert!(items(&first).iter().all(|item| !items(&second).contains(item)));
}

/// Adding 1 to a mask must add its generator to its commitment. The proof then holds only if the
/// mask is in the prover's answers too.
#[test]
fn every_mask_is_applied() {
    type Pick = fn(&mut Masks) -> &mut [Scalar];
    let case = Case::new(2);
    let (count, hiding) = (case.count(), PedersenGens::default().B_blinding);
    let points = points(count.next_power_of_two(), NEVER).unwrap();
    let lists: [(Pick, Vec<(usize, RistrettoPoint)>); 4] = [
        (|masks| &mut masks.commitments, (0..3).map(|item| (item, hiding)).collect()),
        (|masks| &mut masks.left, points.g[..count].iter().map(|&g| (2, g)).collect()),
        (|masks| &mut masks.right, points.h[..count].iter().map(|&h| (2, h)).collect()),
        (|masks| &mut masks.coefficients, (3..8).map(|item| (item, hiding)).collect()),
    ];
    let prove =
        |masks: &Masks| prove_with(&case.assignment, masks, transcript(b""), NEVER).unwrap();
    let mut masks = Masks::draw(count, NEVER).unwrap();
    let mut before = prove(&masks);
    for (pick, places) in lists {
        for (index, (item, generator)) in places.into_iter().enumerate() {
            pick(&mut masks)[index] += Scalar::one();
            let after = prove(&masks);
            let point = |body| CompressedRistretto(items(body)[item]).decompress().unwrap();
            assert_eq!(point(&after) - point(&before), generator, "mask {index} of item {item}");
            assert!(case.is_proved_by(&after), "mask {index} of item {item}");
            before = after;
        }
    }
}

#[test]
fn stops_at_whichever_check_finds_it_cancelled() {
    let case = Case::new(8);
    // The first proof also hashes the generators.
    case.prove(NEVER).unwrap();
    let (proof, all) = cancelling_after(usize::MAX, |proceed| case.prove(proceed));
    assert!(case.is_proved_by(&proof.unwrap()) && all > 50, "{all} checks");
    for allowed in 0..all {
        let stopped = cancelling_after(allowed, |proceed| case.prove(proceed));
        assert_eq!(stopped, (Err(Code::Cancelled), allowed + 1));
    }
}

#[test]
fn long_vectors_are_handled_in_pieces_with_a_check_before_each() {
    let (length, base) = (PIECE + 1, PedersenGens::default().B);
    let scalars = powers(Scalar::from(3u8), length);
    let points: Vec<_> =
        std::iter::successors(Some(base), |point| Some(point + base)).take(length).collect();
    let sum = |count: usize| {
        base * (1u64..).zip(&scalars[..count]).map(|(k, s)| Scalar::from(k) * s).sum::<Scalar>()
    };
    let count = 2 * SECRET_PIECE + 1;
    assert_eq!(
        cancelling_after(usize::MAX, |proceed| secret_sum(&scalars[..count], &points, proceed)),
        (Ok(sum(count)), 3)
    );
    let points: Vec<_> = points.iter().collect();
    assert_eq!(
        cancelling_after(usize::MAX, |proceed| public_sum(&scalars, &points, proceed)),
        (Ok(sum(length)), 2)
    );
    assert_eq!(
        cancelling_after(usize::MAX, |proceed| tabulate(length, proceed, |i| scalars[i])),
        (Ok(scalars.clone().into()), 2)
    );
}

/// No other test here uses this length, so its generators are not cached yet.
#[test]
fn generators_are_hashed_in_pieces_and_a_cancelled_run_is_not_kept() {
    let length = 2 * generators::PIECE;
    let ours = |proceed: Proceed| points(length, proceed).map(|points| points.h.len());
    assert_eq!(cancelling_after(1, ours), (Err(Code::Cancelled), 2));
    assert_eq!(cancelling_after(usize::MAX, ours), (Ok(length), 4));
    assert_eq!(cancelling_after(0, ours), (Ok(length), 0));
    let theirs = |proceed: Proceed| generators(length, 1, proceed).map(|all| all.gens_capacity);
    assert_eq!(cancelling_after(1, theirs), (Err(Code::Cancelled), 2));
    assert_eq!(cancelling_after(usize::MAX, theirs), (Ok(length), 2));
    assert_eq!(cancelling_after(0, theirs), (Ok(length), 0));
}
