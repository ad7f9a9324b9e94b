//! Wrong and damaged files get an error that names the file and the cause.

use super::*;
use crate::Beacon;

/// Finds a section in any of snarkjs's files.
fn start_of(file: &[u8], id: u8) -> usize {
    let mut at = 12;
    while file[at] != id {
        at += 12 + u32::from_le_bytes(file[at + 4..at + 8].try_into().unwrap()) as usize;
    }
    at + 12
}

fn patched(file: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    [&file[..at], bytes, &file[at + bytes.len()..]].concat()
}

#[test]
fn names_what_is_wrong_with_the_powers_of_tau() {
    let (r1cs, ptau) = (fixture("bn254", "circuit.r1cs"), fixture("bn254", "powers.ptau"));
    let (header, lagrange) = (start_of(&ptau, 1), start_of(&ptau, 12));
    for (file, cause) in [
        (r1cs.clone(), "it is not a .ptau file, but a .r1cs file"),
        (b"<html>Not found</html>".into(), "it is not a .ptau file"),
        (ptau[..ptau.len() / 2].into(), "truncated"),
        (fixture("bls12-381", "powers.ptau"), "are on BLS12-381, and the circuit is on BN254"),
        (patched(&ptau[..lagrange - 12], 8, &[7]), "not prepared for phase 2"),
        (patched(&ptau, header + 4, &[0]), "neither BN254 nor BLS12-381"),
        (patched(&ptau, header + 36, &[28]), "where its counts call for"),
        (patched(&ptau, header + 36, &[64]), "claims 2^64 rows"),
        (patched(&ptau, lagrange + 130 * 64, &[1, 2, 3]), "section 12 is not on the curve"),
    ] {
        refused(setup(&r1cs, &file), "ptau", cause);
    }
    let larger = include_bytes!("../../../../examples/circom/circuit.r1cs");
    refused(setup(larger, &ptau), "ptau", "the power 7, and the circuit needs 9");
}

#[test]
fn names_what_is_wrong_with_the_constraints() {
    let (r1cs, ptau) = (fixture("bn254", "circuit.r1cs"), fixture("bn254", "powers.ptau"));
    let (header, terms) = (start_of(&r1cs, 1), start_of(&r1cs, 2));
    let custom_gates =
        [&patched(&r1cs, 8, &[4])[..], &[5, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0]].concat();
    for (file, cause) in [
        (ptau.clone(), "it is not a .r1cs file, but a .ptau file"),
        (Vec::new(), "truncated"),
        (custom_gates, "custom gates"),
        (patched(&r1cs, header, &[255; 4]), "its field has 4294967295 bytes"),
        (patched(&r1cs, header + 4, &[3]), "neither BN254 nor BLS12-381"),
        (patched(&r1cs, header + 36, &[255; 4]), "section 3 has a length"),
        (patched(&r1cs, header + 40, &[255; 4]), "cannot hold"),
        (patched(&r1cs, header + 60, &[255; 4]), "fewer constraints"),
        (patched(&r1cs, header + 60, &[102]), "fewer constraints"),
        (patched(&r1cs, header + 60, &[100]), "more constraints"),
        (patched(&r1cs, terms, &[255; 4]), "is damaged"),
        (patched(&r1cs, terms + 4, &[102]), "a term of constraint 0 is out of range"),
        (patched(&r1cs, terms + 8, &[255; 32]), "a term of constraint 0 is out of range"),
    ] {
        refused(setup(&file, &ptau), "r1cs", cause);
    }
}

#[test]
fn names_what_is_wrong_with_a_contribution_s_arguments() {
    let plonk = include_bytes!("../../../groth16/fixtures/multiplier-plonk/circuit.zkey");
    refused(contribute(plonk, "", Source::Random(&[])), "circuit", "PLONK");
    let key = fixture("bn254", "beacon.zkey");
    let many = patched(&key, section(&key, zkey::CONTRIBUTIONS).start + 64, &[255; 4]);
    refused(
        contribute(&many, "", Source::Random(&[])),
        "circuit",
        "list of contributions is malformed",
    );
    for (length, exponent, cause) in
        [(0, 10, "not 0"), (256, 10, "not 256"), (1, 9, "not 9"), (1, 64, "not 64")]
    {
        refused(Beacon::new(vec![1; length], exponent), "beacon", cause);
    }
}

#[test]
fn refuses_too_many_contributions_by_their_count_or_their_size() {
    let key = fixture("bn254", "mixed.zkey");
    let start = section(&key, zkey::CONTRIBUTIONS).start;
    let oversized = [&key[..start - 8], &9000u64.to_le_bytes(), &[0; 9000]].concat();
    for key in [patched(&key, start + 64, &[6]), oversized] {
        refused(verify("bn254", &key), "circuit", "exceeds the limit of 5 contributions");
    }
}
