//! Honest ceremonies.

use super::*;
use crate::{Beacon, has_only_beacons};

fn beacon() -> Beacon {
    Beacon::new((1..=10).collect(), 10).unwrap()
}

#[test]
fn setup_gives_snarkjs_s_bytes() {
    for curve in CURVES {
        let (key, ceremony) =
            setup(&fixture(curve, "circuit.r1cs"), &fixture(curve, "powers.ptau")).unwrap();
        assert!(key == fixture(curve, "initial.zkey"), "{curve}");
        assert!(ceremony.lacks_a_secret());
        assert_eq!(verify(curve, &key).unwrap(), ceremony);
    }
}

/// The two kinds of contribution differ only in their seeds.
#[test]
fn a_beacon_gives_snarkjs_s_bytes_and_hash() {
    for (curve, hash) in CURVES.into_iter().zip(["291ada3375294723", "e86c6a94669c53cf"]) {
        let key =
            contribute(&fixture(curve, "snarkjs.zkey"), "Final beacon", Source::Beacon(&beacon()))
                .unwrap();
        assert!(key == fixture(curve, "beacon.zkey"), "{curve}");
        assert!(hex::encode(verify(curve, &key).unwrap().contributions[2].hash).starts_with(hash));
    }
}

#[test]
fn a_mixed_ceremony_that_snarkjs_accepted_verifies() {
    for curve in CURVES {
        let contributions = verify(curve, &fixture(curve, "mixed.zkey")).unwrap().contributions;
        let names: Vec<_> = contributions.iter().map(|it| it.name.as_deref().unwrap()).collect();
        assert_eq!(names, ["first", "bellman", "Final beacon", "proofmill", "last"]);
        assert_eq!(contributions[2].beacon, Some(beacon()));
    }
}

#[test]
fn the_same_text_never_gives_the_same_contribution() {
    for curve in CURVES {
        let name = "é😀".repeat(40);
        let [one, other] = [(); 2].map(|()| {
            contribute(&fixture(curve, "initial.zkey"), &name, Source::Random(b"text")).unwrap()
        });
        assert_ne!(one[section(&one, zkey::HEADER)], other[section(&other, zkey::HEADER)]);
        let ceremony = verify(curve, &one).unwrap();
        assert!(!ceremony.lacks_a_secret());
        assert_eq!(ceremony.contributions[0].name, Some("é😀".repeat(21) + "é"));
    }
}

#[test]
fn a_key_with_only_a_beacon_has_no_secret() {
    let only =
        contribute(&fixture("bn254", "initial.zkey"), "", Source::Beacon(&beacon())).unwrap();
    assert!(verify("bn254", &only).unwrap().lacks_a_secret());
    assert!(has_only_beacons(&mut Cursor::new(only)));
    assert!(!has_only_beacons(&mut Cursor::new(fixture("bn254", "beacon.zkey"))));
}

mod public_data {
    use super::*;

    /// These circuits have full-size coefficients, no public value, or a `.ptau` that is larger than they need.
    #[test]
    #[ignore = "needs the public data: run tests/run"]
    fn other_ceremonies_of_snarkjs_verify() {
        let folder = std::env::var("PROOFMILL_TEST_DATA").expect("PROOFMILL_TEST_DATA");
        let read = |file: &str| std::fs::read(format!("{folder}/circom/{file}")).unwrap();
        for (name, ptau) in [
            ("merkle", "bn128_11"),
            ("no-publics", "bn128_11"),
            ("multiplier-bls12-381", "bls12381_8"),
        ] {
            let [r1cs, key] = ["r1cs", "zkey"].map(|kind| read(&format!("{name}/circuit.{kind}")));
            assert_eq!(
                verify_with(&r1cs, &read(&format!("ptau/{ptau}.ptau")), &key)
                    .unwrap()
                    .contributions
                    .len(),
                1
            );
        }
        let (key, _) =
            setup(&read("multiplier/circuit.r1cs"), &read("ptau/bn128_11.ptau")).unwrap();
        assert!(key == read("multiplier-no-contribution/circuit.zkey"));
    }
}
