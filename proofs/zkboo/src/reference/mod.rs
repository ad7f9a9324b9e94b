//! The protocol as the paper gives it, one repetition at a time. This module is the specification,
//! and the oracle against which the vector path is tested.
//!
//! `rings` and `words` are section 4.1.1, `protocol` is Figure 6, and this file is the Fiat–Shamir
//! transform of section 5.2. Only tests run `words`, which does not wipe its secrets.

pub(crate) mod protocol;
pub(crate) mod rings;
pub(crate) mod words;

use proofmill_core::Result;

use self::protocol::Committed;
use crate::Instance;
use crate::encoding::{Body, Layout};
use crate::party::Party;
use crate::transcript::{self, Coins, Salt};

/// Makes the proof file: the instance's header, then the body.
pub fn prove(
    instance: &Instance,
    input: &[u8],
    repetitions: u32,
    entropy: &[u8; 32],
) -> Result<Vec<u8>> {
    let function = instance.function;
    instance.check_output(&function.circuit.output(function.public, input)?)?;
    let coins = Coins::derive(entropy, instance, input, repetitions);
    let committed = (0..repetitions as usize)
        .map(|r| protocol::commit(function, input, coins.identities(r)))
        .collect::<Result<Vec<_>>>()?;
    Ok(fiat_shamir(instance, &coins.salt, &committed))
}

/// Answers the challenge that the commitments hash to.
pub(crate) fn fiat_shamir(instance: &Instance, salt: &Salt, committed: &[Committed]) -> Vec<u8> {
    let a: Vec<u8> = committed.iter().flat_map(Committed::first_message).collect();
    let e = transcript::challenge(instance.header, committed.len() as u32, salt, &a);
    respond(instance, salt, committed, &e)
}

pub(crate) fn respond(
    instance: &Instance,
    salt: &Salt,
    committed: &[Committed],
    e: &[Party],
) -> Vec<u8> {
    let responses = committed.iter().zip(e).map(|(repetition, &e)| repetition.respond(e)).collect();
    let layout = Layout::new(instance.function.circuit, committed.len() as u32);
    Body { layout, salt: *salt, responses }.encode_after(instance.header)
}

/// Succeeds only if `body` proves the instance.
pub fn verify(instance: &Instance, body: &[u8]) -> Result<()> {
    let body = Body::parse(body, instance.function.circuit)?;
    let mut a = Vec::new();
    for (r, z) in body.responses.iter().enumerate() {
        a.extend(protocol::recompute_first_message(instance, z.opened(&body.salt, r), z)?);
    }
    transcript::check_challenge(instance.header, &body, &a)
}
