//! The ciphers and MiMC, against independent implementations. LowMC's vectors are public data.
#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use aes::Aes128;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use crypto_bigint::{NonZero, U256};
use proofmill_circuit::Definition;
use proofmill_circuit::builtin::{AES128, LOWMC, Mimc, SHA256};
use proofmill_circuit::ring::Fp;
use proofmill_core::{Params, Result, Witness};

fn evaluate(
    circuit: &dyn Definition,
    params: &Params,
    witness: &str,
) -> Result<(Witness, Vec<String>)> {
    circuit.compile(params)?.evaluate(&Witness::new(witness.as_bytes().to_vec()))
}

fn param(key: &str, value: usize) -> Params {
    Params::from([(key.into(), value.to_string())])
}

#[test]
fn aes_gives_the_vectors_of_fips_197_and_agrees_with_the_library() {
    let relation = AES128.compile(&Params::new()).unwrap();
    let encrypt = |key: &str, plaintext: &str| {
        let witness = format!(r#"{{"key": "{key}", "plaintext": "{plaintext}"}}"#);
        let public = relation.evaluate(&Witness::new(witness.into_bytes())).unwrap().1;
        assert_eq!(public[0], plaintext);
        public[1].clone()
    };
    let appendix_b =
        encrypt("2b7e151628aed2a6abf7158809cf4f3c", "3243f6a8885a308d313198a2e0370734");
    assert_eq!(appendix_b, "3925841d02dc09fbdc118597196a0b32");
    let appendix_c =
        encrypt("000102030405060708090a0b0c0d0e0f", "00112233445566778899aabbccddeeff");
    assert_eq!(appendix_c, "69c4e0d86a7b0430d8cdb78070b4c55a");

    // Across these 16 blocks, the first AES round alone covers every input of the S-box.
    for round in 0..16u8 {
        let key = [round.wrapping_mul(37); 16];
        let mut block = std::array::from_fn::<_, 16, _>(|i| (16 * round + i as u8) ^ key[0]).into();
        let ours = encrypt(&hex::encode(key), &hex::encode(block));
        Aes128::new(&key.into()).encrypt_block(&mut block);
        assert_eq!(ours, hex::encode(block));
    }
}

#[test]
fn the_ciphers_have_few_and_gates_and_take_only_whole_blocks() {
    assert_eq!([AES128, LOWMC].map(|cipher| cipher.netlist().multiplications()), [6400, 600]);
    let short = evaluate(&AES128, &Params::new(), r#"{"key": "00", "plaintext": "00"}"#);
    assert_eq!(short.unwrap_err().message, "key needs 32 hex digits, got 2");
}

#[test]
fn mimc_agrees_with_wide_integer_arithmetic() {
    let p = NonZero::new(U256::from_u128(Fp::MODULUS)).unwrap();
    for (rounds, input, other) in [(1, 0, 0), (2, 1, 2), (162, Fp::MODULUS - 1, 1 << 100)] {
        let mut constants =
            blake3::Hasher::new_derive_key("proofmill v1 mimc constants").finalize_xof();
        let (mut left, mut right) = (U256::from_u128(input), U256::from_u128(other));
        for _ in 0..rounds {
            let mut constant = [0; 16];
            constants.fill(&mut constant);
            let base = (left + U256::from_u128(u128::from_le_bytes(constant))) % p;
            (left, right) = ((right + base * base % p * base) % p, left);
        }
        let hash = ((left + U256::from_u128(input)) % p).to_string_radix_vartime(10);
        let witness = format!(r#"{{"left": "{input}", "right": {other}}}"#);
        assert_eq!(evaluate(&Mimc, &param("rounds", rounds), &witness).unwrap().1, [hash]);
    }
}

#[test]
fn mimc_refuses_what_is_not_in_its_field_and_marks_few_rounds() {
    for left in [&Fp::MODULUS.to_string(), "-1", "1.5", "\"0x1\"", "null"] {
        let refused =
            evaluate(&Mimc, &Params::new(), &format!(r#"{{"left": {left}, "right": 0}}"#));
        assert_eq!(refused.unwrap_err().message, "left must be a decimal number below 2^128 - 173");
    }
    assert!(Mimc.public(&Params::new(), &[Fp::MODULUS.to_string()]).is_err());
    assert!([0, 16_385].iter().all(|&rounds| Mimc.params(&param("rounds", rounds), None).is_err()));

    let safe = (2.0 * (Fp::MODULUS as f64).log(3.0)).ceil() as usize;
    assert_eq!(Mimc.params(&Params::new(), None).unwrap(), param("rounds", safe));
    assert!(
        proofmill_circuit::mimc::weakness(&param("rounds", safe)).is_none()
            && proofmill_circuit::mimc::weakness(&param("rounds", safe - 1)).is_some()
    );
}

#[test]
fn with_a_hidden_length_the_secret_input_has_one_size() {
    let size = |message: &str| {
        evaluate(&SHA256, &param("max-length", 5), message).map(|(input, _)| input.expose().len())
    };
    assert_eq!(size(""), size("abcde"));
    assert_eq!(size("abcdef").unwrap_err().message, "max-length is 5, but the message is longer");
}
