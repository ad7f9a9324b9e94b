//! Checks what each hash binds.

use std::collections::HashSet;

use super::{Example, noise};
use crate::party::Party;
use crate::transcript::{Identity, challenge};
use proofmill_lanes::Tape;

#[test]
fn a_proof_is_of_its_own_header_and_output_alone() {
    let claim = Example::sha256(b"abc");
    let body = claim.prove(219, 0);
    assert_eq!(claim.verify(&body), Ok(()));
    assert!(
        Example { header: b"another".to_vec(), ..Example::sha256(b"abc") }.verify(&body).is_err()
    );
    assert!(Example::sha256(b"abd").verify(&body).is_err());
}

#[test]
fn the_challenge_binds_every_byte_of_every_field() {
    let (header, salt, first_message) = (noise(1, 40), [2; 32], noise(3, 2 * 3 * 64));
    let mut seen = HashSet::new();
    let mut is_new = |header: &[u8], count, salt: &[u8], first_message: &[u8]| {
        let challenge = challenge(header, count, salt.try_into().unwrap(), first_message);
        assert!(seen.insert(challenge[..100].iter().map(|&e| e as u8).collect::<Vec<_>>()));
    };
    let variants = |bytes: &[u8]| -> Vec<Vec<u8>> {
        let flip = |at| (0..bytes.len()).map(|i| bytes[i] ^ u8::from(i == at)).collect();
        (0..bytes.len()).map(flip).collect()
    };
    is_new(&header, 100, &salt, &first_message);
    is_new(&header, 101, &salt, &first_message);
    variants(&header).iter().for_each(|header| is_new(header, 100, &salt, &first_message));
    variants(&salt).iter().for_each(|salt| is_new(&header, 100, salt, &first_message));
    variants(&first_message).iter().for_each(|message| is_new(&header, 100, &salt, message));
}

#[test]
fn the_three_challenges_are_equally_likely() {
    let drawn = challenge(b"", 90_000, &[0; 32], b"");
    for party in Party::ALL {
        let count = drawn.iter().filter(|&&e| e == party).count();
        assert!((29_400..30_600).contains(&count), "{count} of 90,000 are {party:?}");
    }
}

#[test]
fn equal_seeds_share_no_tape_and_no_commitment() {
    let base = Identity { salt: &[0; 32], seed: &[0; 16], repetition: 0, party: Party::Zero };
    let mut last_bit = [0; 32];
    last_bit[31] = 0x80;
    let identities = [
        base,
        Identity { salt: &last_bit, ..base },
        Identity { seed: &[1; 16], ..base },
        Identity { repetition: 1, ..base },
        Identity { party: Party::One, ..base },
    ];
    let hashes = identities.iter().flat_map(|id| [*id.tape_key(), id.commit(b"", b"")]);
    assert_eq!(hashes.collect::<HashSet<_>>().len(), 10);
}

#[test]
fn a_commitment_covers_the_input_share_and_every_gate() {
    let party = Identity { salt: &[0; 32], seed: &[0; 16], repetition: 0, party: Party::Two };
    let commitments = (0..=155).map(|at| {
        let view: Vec<u8> = (0..155).map(|i| u8::from(i == at)).collect();
        party.commit(&view[..55], &view[55..])
    });
    assert_eq!(commitments.collect::<HashSet<_>>().len(), 156);
}

#[test]
fn a_tape_is_aes_and_never_repeats() {
    // FIPS 197, appendix C.1.
    let key = std::array::from_fn(|i| if i < 16 { i as u8 } else { 0x11 * (i as u8 - 16) });
    let (mut tape, mut blocks) = (Tape::new(&key), vec![[0; 16]; 1000]);
    blocks.chunks_mut(7).for_each(|part| tape.fill(part.as_flattened_mut()));
    assert_eq!(u128::from_be_bytes(blocks[0]), 0x69c4e0d8_6a7b0430_d8cdb780_70b4c55a);
    assert_eq!(blocks.iter().collect::<HashSet<_>>().len(), 1000);
}
