//! Keys that no honest ceremony makes. Each check of the verifier has a key here that only this check refuses.

use ark_bls12_381::Bls12_381;
use ark_bn254::{Bn254, Fr, G1Affine, G2Affine, g1, g2};
use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::Affine;
use proofmill_circom::Curve;
use proofmill_circom::sections::section_header;
use proofmill_msm::{Group, point_bytes, read_point};

use super::*;
use crate::points::stored;
use crate::records::{Record, Records};
use crate::{Beacon, chain};

fn change_point<G: Group>(key: &mut [u8], at: usize, change: impl Fn(Affine<G>) -> Affine<G>) {
    let bytes = &mut key[at..][..point_bytes::<G>()];
    let changed = stored(&[change(read_point(bytes).unwrap())]);
    bytes.copy_from_slice(&changed);
}

fn moved<G: Group>(point: Affine<G>) -> Affine<G> {
    (point + G::GENERATOR).into()
}

/// Rewrites the last section.
fn with_records<C: Curve>(key: &[u8], edit: impl FnOnce(&mut Records<C>)) -> Vec<u8> {
    let file = &mut Cursor::new(key);
    let sections = zkey::index(file).unwrap();
    let mut records = Records::<C>::read(file, &sections).unwrap();
    edit(&mut records);
    let (start, bytes) = (section(key, zkey::CONTRIBUTIONS).start - 12, records.encode());
    [&key[..start], &section_header(zkey::CONTRIBUTIONS, bytes.len() as u64), &bytes].concat()
}

fn edited(file: &str, edit: impl FnOnce(&mut Records<Bn254>)) -> Result<Ceremony> {
    verify("bn254", &with_records(&fixture("bn254", file), edit))
}

/// A key whose delta is the cheat's own number, 7, and whose records are those of the honest ceremony and one more.
fn taken_over(forge: impl FnOnce(&Records<Bn254>, G1Affine) -> Record<Bn254>) -> Result<Ceremony> {
    let (mut key, own) = (fixture("bn254", "initial.zkey"), Fr::from(7));
    let end = section(&key, zkey::HEADER).end;
    change_point::<g1::Config>(&mut key, end - 192, |delta| (delta * own).into());
    change_point::<g2::Config>(&mut key, end - 128, |delta| (delta * own).into());
    for at in
        [zkey::L, zkey::H].map(|id| section(&key, id)).into_iter().flat_map(|it| it.step_by(64))
    {
        change_point::<g1::Config>(&mut key, at, |point| (point * (Fr::from(1) / own)).into());
    }
    let mut honest = Vec::new();
    with_records::<Bn254>(&fixture("bn254", "snarkjs.zkey"), |records| {
        honest = records.list.clone()
    });
    let key = with_records::<Bn254>(&key, |records| {
        records.list = honest;
        records.list.push(forge(records, (G1Affine::generator() * own).into()));
    });
    verify("bn254", &key)
}

/// An honest record that multiplies delta by 5, which is not what the cheat wants.
fn honest_record(records: &Records<Bn254>) -> Record<Bn254> {
    let (secret, base) = (Fr::from(5), G1Affine::generator());
    chain::next_record(records, records.list[1].delta, &secret, [base, (base * secret).into()])
}

#[test]
fn the_last_contributor_cannot_replace_delta_with_a_number_of_their_own() {
    refused(taken_over(|records, _| honest_record(records)), "circuit", "delta is not the one");
    let claiming = |records: &_, delta| Record { delta, ..honest_record(records) };
    refused(taken_over(claiming), "circuit", "contribution 3 does not multiply delta");
}

#[test]
fn a_record_must_show_knowledge_of_its_secret() {
    let append = |pair: [G1Affine; 2]| {
        edited("snarkjs.zkey", |records| {
            records.list.push(chain::next_record(
                records,
                records.list[1].delta,
                &Fr::from(1),
                pair,
            ));
        })
    };
    let one = G1Affine::generator();
    assert_eq!(append([one, one]).unwrap().contributions.len(), 3);
    refused(append([one, moved(one)]), "circuit", "contribution 3 does not show knowledge");
    refused(append([G1Affine::zero(); 2]), "circuit", "contribution 3 has a point at infinity");
}

#[test]
fn refuses_a_chain_with_a_record_dropped_swapped_repeated_or_relabelled() {
    let broken = "does not follow from the circuit and the contributions before it";
    refused(edited("beacon.zkey", |it| drop(it.list.remove(0))), "circuit", broken);
    refused(edited("beacon.zkey", |it| it.list.swap(1, 2)), "circuit", broken);
    refused(edited("beacon.zkey", |it| it.list.push(it.list[2].clone())), "circuit", broken);
    refused(edited("beacon.zkey", |it| it.list[2].transcript[63] ^= 1), "circuit", broken);
    refused(edited("beacon.zkey", |it| it.circuit_hash[0] ^= 1), "circuit", broken);
    refused(edited("beacon.zkey", |it| drop(it.list.pop())), "circuit", "delta is not the one");
    refused(edited("beacon.zkey", |it| it.list.clear()), "circuit", "delta is not the one");
    refused(edited("initial.zkey", |it| it.circuit_hash[0] ^= 1), "circuit", "circuit hash");
}

#[test]
fn a_chosen_secret_cannot_pass_for_a_beacon() {
    let label = |at: usize, exponent| {
        edited("beacon.zkey", |it| {
            it.list[at].beacon = Some(Beacon { value: (1..=10).collect(), exponent })
        })
    };
    assert!(label(2, 10).is_ok());
    refused(label(0, 10), "circuit", "contribution 1 does not follow from its beacon");
    refused(label(2, 11), "circuit", "contribution 3 does not follow from its beacon");
    refused(label(2, 63), "circuit", "2^63 hashes");
    refused(label(0, 12), "circuit", "2^13 hashes");
    refused(label(2, 200), "circuit", "malformed");
}

#[test]
fn refuses_another_point_of_the_group_in_any_section() {
    let key = fixture("bn254", "beacon.zkey");
    let header = section(&key, zkey::HEADER).end - 3 * (64 + 128);
    let mut places = vec![
        (header, false, "header".to_owned()),
        (header + 64, false, "header".into()),
        (header + 128, true, "header".into()),
        (header + 256, true, "header".into()),
        (header + 384, false, "delta is not the one".into()),
        (header + 448, true, "two deltas differ".into()),
    ];
    for id in [zkey::IC, zkey::A, zkey::B1, zkey::B2, zkey::L, zkey::H] {
        let (range, size) = (section(&key, id), if id == zkey::B2 { 128 } else { 64 });
        places.extend(
            [range.start, range.end - size]
                .map(|at| (at, id == zkey::B2, format!("section {id} "))),
        );
    }
    for (at, is_second, cause) in places {
        let mut changed = key.clone();
        match is_second {
            true => change_point::<g2::Config>(&mut changed, at, moved),
            false => change_point::<g1::Config>(&mut changed, at, moved),
        }
        refused(verify("bn254", &changed), "circuit", &cause);
    }
}

#[test]
fn refuses_changes_that_would_cancel_in_a_plain_sum() {
    for id in [zkey::L, zkey::H] {
        // The two points have the same place in their pieces.
        let mut key = fixture("bn254", "beacon.zkey");
        let start = section(&key, id).start + 64;
        change_point::<g1::Config>(&mut key, start, moved);
        change_point::<g1::Config>(&mut key, start + 64 * crate::PIECE_POINTS, |point| {
            -moved(-point)
        });
        refused(verify("bn254", &key), "circuit", &format!("section {id} "));
    }
}

#[test]
fn a_point_outside_the_subgroup_is_neither_accepted_nor_multiplied_by_a_secret() {
    let of_order_three = ark_bls12_381::G1Affine::new_unchecked(0.into(), 2.into());
    let key = fixture("bls12-381", "snarkjs.zkey");
    let starts = [zkey::L, zkey::H].map(|id| section(&key, id).start);
    let changed = starts.map(|at| {
        let mut key = key.clone();
        change_point(&mut key, at, |point: Affine<_>| (point + of_order_three).into());
        key
    });
    let in_a_record = with_records::<Bls12_381>(&key, |it| {
        it.list[0].delta = (it.list[0].delta + of_order_three).into()
    });
    let mut in_delta = fixture("bn254", "snarkjs.zkey");
    let outside =
        (1u8..).find_map(|x| G2Affine::get_point_from_x_unchecked(x.into(), true)).unwrap();
    let at = section(&in_delta, zkey::HEADER).end - 128;
    let in_a_response = with_records::<Bn254>(&in_delta, |it| it.list[1].response = outside);
    change_point(&mut in_delta, at, |_| outside);
    for (curve, key) in changed
        .into_iter()
        .chain([in_a_record])
        .map(|key| ("bls12-381", key))
        .chain([("bn254", in_delta), ("bn254", in_a_response)])
    {
        refused(verify(curve, &key), "circuit", "outside the subgroup");
        refused(contribute(&key, "", Source::Random(&[])), "circuit", "outside the subgroup");
    }
}

#[test]
fn refuses_a_key_for_another_circuit_or_other_powers() {
    let (r1cs, ptau, key) =
        ["circuit.r1cs", "powers.ptau", "beacon.zkey"].map(|file| fixture("bn254", file)).into();
    let other = include_bytes!("../../../groth16/fixtures/multiplier/circuit.zkey");
    refused(verify("bn254", other), "circuit", "it has 4 wires, 1 public values and 4 rows");
    refused(verify("bls12-381", &key), "circuit", "the key is on BN254");

    // circom writes the constraints first. A key does not store the matrix C, so only its list L shows a change there.
    let first_term = |matrix: usize| {
        let mut at = 24;
        for index in 0.. {
            let count = u32::from_le_bytes(r1cs[at..at + 4].try_into().unwrap()) as usize;
            if index % 3 == matrix && count > 0 && r1cs[at + 4] > 2 {
                break;
            }
            at += 4 + 36 * count;
        }
        at + 4
    };
    for (matrix, cause) in
        [(0, "its constraints (section 4) differ"), (1, "(section 4)"), (2, "section 8 ")]
    {
        let mut changed = r1cs.clone();
        changed[first_term(matrix) + 5] ^= 1;
        changed[first_term(matrix) + 35] = 0;
        refused(verify_with(&changed, &ptau, &key), "circuit", cause);
    }
    refused(
        verify_with(&r1cs, include_bytes!("../../../../examples/circom/trial.ptau"), &key),
        "circuit",
        "header",
    );
}

#[test]
fn refuses_any_changed_byte_and_anything_added() {
    let key = with_records::<Bls12_381>(&fixture("bls12-381", "beacon.zkey"), |records| {
        records.list.iter_mut().for_each(|record| record.name.clear());
    });
    assert!(verify("bls12-381", &key).is_ok());
    for at in (0..40).chain((40..key.len()).step_by(37)).chain(key.len() - 22..key.len()) {
        let mut changed = key.clone();
        changed[at] ^= 4;
        assert!(verify("bls12-381", &changed).is_err(), "byte {at}");
        assert!(verify("bls12-381", &key[..at]).is_err(), "{at} bytes");
    }
    let mut longer = [&key[..], &section_header(11, 0)].concat();
    refused(verify("bls12-381", &longer), "circuit", "nothing else");
    longer[8] += 1;
    refused(verify("bls12-381", &longer), "circuit", "nothing else");

    let range = section(&key, zkey::PROTOCOL);
    let padded = [
        &key[..range.start - 12],
        &section_header(zkey::PROTOCOL, 5),
        &[1, 0, 0, 0, 0],
        &key[range.end..],
    ];
    refused(verify("bls12-381", &padded.concat()), "circuit", "section 1 ");
}
