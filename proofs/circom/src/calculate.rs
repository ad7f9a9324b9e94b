//! Computes a `.wtns` from a wasm alone, with no key.

use std::collections::HashSet;
use std::io::Read;

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::PrimeField;
use proofmill_core::{Control, Result, Witness};

use crate::input::Signals;
use crate::{Curve, VALUE_BYTES, Wasm, bad_file, sym, wtns};

/// Runs a wasm on an `input.json`, and returns the `.wtns`.
pub fn witness(wasm: &Wasm, input: &[u8], control: &Control) -> Result<Witness> {
    let (prime, wires) = wasm.shape()?;
    // Each wire's value is in the wasm's memory.
    if wires == 0 || (wires * VALUE_BYTES) as u64 > wasm.memory_limit() {
        return Err(bad_file(format!(
            "the wasm claims {wires} wires, which its memory cannot hold"
        )));
    }
    match prime {
        ark_bn254::Fr::MODULUS => witness_on::<Bn254>(wasm, wires, input, control),
        ark_bls12_381::Fr::MODULUS => witness_on::<Bls12_381>(wasm, wires, input, control),
        _ => Err(bad_file(
            "the wasm is for neither BN254 nor BLS12-381; compile it with --prime bn128 or bls12381",
        )),
    }
}

fn witness_on<C: Curve>(
    wasm: &Wasm,
    wires: usize,
    input: &[u8],
    control: &Control,
) -> Result<Witness> {
    let signals = Signals::parse::<C::ScalarField>(input, wasm.max_input_count()?)?;
    let values = wasm.run(&signals, wires, control)?;
    wtns::check_values::<C>(&values).map(|()| wtns::write::<C>(&values))
}

/// Names the input signals that an `input.json` lacks. A wasm knows only hashes of the names, and a `.sym` does not
/// say which signals are inputs, so this takes both. The list is empty for an input that cannot be read.
pub fn missing_inputs(wasm: &Wasm, input: &[u8], sym: impl Read) -> Result<Vec<String>> {
    // Only the names matter, so any field will do.
    let Ok(Signals(signals)) = Signals::parse::<ark_bn254::Fr>(input, wasm.max_input_count()?)
    else {
        return Ok(Vec::new());
    };
    let mut known: HashSet<_> = signals.into_iter().map(|signal| signal.name).collect();
    let mut missing = Vec::new();
    sym::for_each_signal(sym, |_, name| {
        let Some(name) = name.strip_prefix("main.").map(without_indices) else { return };
        let mut buses = name.match_indices(['.', '[']).map(|(end, _)| &name[..end]);
        if wasm.takes_input(name)
            && !buses.any(|bus| known.contains(bus))
            && known.insert(name.into())
        {
            missing.push(name.into());
        }
    })?;
    Ok(missing)
}

/// Turns `points[0].x[2][1]` into `points[0].x`.
fn without_indices(name: &str) -> &str {
    let last_field = name.rfind('.').unwrap_or(0);
    name[last_field..].find('[').map_or(name, |end| &name[..last_field + end])
}
