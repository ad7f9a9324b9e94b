//! The protocol as the paper gives it, one repetition and one bit at a time.
//!
//! `decomposition` is section 4.1.1, `protocol` is Figure 6, and this file is the Fiat–Shamir
//! transform of section 5.2. It is the specification and the test oracle: it is slow, and does not
//! wipe its secrets.

pub(crate) mod decomposition;
pub(crate) mod protocol;

use proofmill_core::{Control, Result};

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
    instance.check_output(&instance.circuit.trace(input, &Control::default())?.output)?;
    let coins = Coins::derive(entropy, instance, input, repetitions);
    let committed = (0..repetitions as usize)
        .map(|r| {
            protocol::commit(instance.circuit, input, Party::ALL.map(|i| coins.identity(r, i)))
        })
        .collect::<Result<Vec<_>>>()?;
    Ok(fiat_shamir(instance, &coins.salt, &committed))
}

/// Answers the challenge that the commitments hash to.
pub(crate) fn fiat_shamir(instance: &Instance, salt: &Salt, committed: &[Committed]) -> Vec<u8> {
    let repetitions = committed.len() as u32;
    let a: Vec<u8> = committed.iter().flat_map(Committed::first_message).collect();
    let e = transcript::challenge(instance.header, repetitions, salt, &a);
    let z = committed.iter().zip(e).map(|(repetition, e)| repetition.respond(e)).collect();
    let body =
        Body { layout: Layout::new(instance.circuit, repetitions), salt: *salt, responses: z };
    [instance.header, &body.encode()].concat()
}

/// Succeeds only if `body` proves the instance.
pub fn verify(instance: &Instance, body: &[u8]) -> Result<()> {
    let body = Body::parse(body, instance.circuit)?;
    let mut a = Vec::new();
    for (r, z) in body.responses.iter().enumerate() {
        a.extend(protocol::recompute_first_message(instance, z.opened(&body.salt, r), z)?);
    }
    transcript::check_challenge(instance.header, &body, &a)
}
