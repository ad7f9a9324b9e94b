//! A Solidity contract that verifies proofs under one key on BN254.

use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use proofmill_circom::Curve;
use proofmill_circom::json::decimals;
use proofmill_snark::VerifyingKey;

/// A point's coordinates in the order of the EVM, which has `c1` before `c0`.
fn words<G: SWCurveConfig>(point: Affine<G>) -> Vec<String> {
    [point.x, point.y]
        .iter()
        .flat_map(|coordinate| decimals(coordinate).into_iter().rev())
        .collect()
}

/// Writes the contract. `helpers` are more functions, which go at its end.
pub(crate) fn source<C: Curve>(key: &VerifyingKey<C>, helpers: &str) -> String {
    let mut constants = String::new();
    let mut declare = |name: &str, words: Vec<String>| {
        let suffixes: &[_] = if words.len() == 2 { &["X", "Y"] } else { &["X1", "X0", "Y1", "Y0"] };
        for (suffix, word) in suffixes.iter().zip(words) {
            constants += &format!("    uint256 private constant {name}_{suffix} = {word};\n");
        }
    };
    declare("ALPHA", words(key.alpha));
    for (name, point) in
        [("MINUS_BETA", key.beta), ("MINUS_GAMMA", key.gamma), ("MINUS_DELTA", key.delta)]
    {
        declare(name, words(-point));
    }
    key.ic
        .iter()
        .enumerate()
        .for_each(|(index, point)| declare(&format!("IC{index}"), words(*point)));

    let count = key.ic.len() - 1;
    let add = |index: usize| {
        include_str!("contract_input.sol.in")
            .replace("{index}", &index.to_string())
            .replace("{place}", &format!("{:#x}", 0xe4 + 0x20 * index))
    };
    // Solidity has no array of length 0.
    let parameter = if count == 0 {
        String::new()
    } else {
        format!(",\n        uint256[{count}] calldata /* the inputs, from 0x104 on */")
    };
    include_str!("contract.sol.in")
        .replace("{constants}\n", &constants)
        .replace("{inputs}", &parameter)
        .replace("{additions}\n", &(1..=count).map(add).collect::<String>())
        .replace("{helpers}\n", helpers)
}
