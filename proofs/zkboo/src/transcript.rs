//! Every use of a hash in the protocol, each under a label of its own.

use blake3::Hasher;
use proofmill_core::{Code, Error, Result};
use zeroize::Zeroizing;

use crate::Instance;
use crate::encoding::Body;
use crate::party::Party;

pub(crate) type Salt = [u8; 32];
pub(crate) type Seed = [u8; 16];
pub(crate) type Commitment = [u8; 32];

/// The size of a BLAKE3 block. Each part of a view is padded to whole blocks, for the vector paths.
pub(crate) const BLOCK_BYTES: usize = 64;

pub(crate) const TAPE_LABEL: &[u8; 8] = b"zkb1tape";
pub(crate) const VIEW_LABEL: &[u8; 8] = b"zkb1view";
pub(crate) const FIRST_MESSAGE_LABEL: &str = "proofmill v1 zkboo first message";
pub(crate) const CHALLENGE_LABEL: &str = "proofmill v1 zkboo challenge";

/// Identifies one party in one repetition of one proof. No two identities share a tape or a
/// commitment, even with equal seeds. So an attacker can test a guessed seed against only one
/// target (Dinur and Nadler, 2019).
#[derive(Clone, Copy)]
pub(crate) struct Identity<'a> {
    pub(crate) salt: &'a Salt,
    pub(crate) seed: &'a Seed,
    pub(crate) repetition: u32,
    pub(crate) party: Party,
}

impl Identity<'_> {
    /// The first block of the hash input for `label`.
    #[inline]
    pub(crate) fn block(&self, label: &[u8; 8]) -> [u8; BLOCK_BYTES] {
        let mut block = [0; BLOCK_BYTES];
        block[..8].copy_from_slice(label);
        block[8..40].copy_from_slice(self.salt);
        block[40..56].copy_from_slice(self.seed);
        block[56..60].copy_from_slice(&self.repetition.to_le_bytes());
        block[60..].copy_from_slice(&(self.party as u32).to_le_bytes());
        block
    }

    /// Derives the key of this party's tape: the AES key, then the first counter block.
    pub(crate) fn tape_key(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(blake3::hash(&self.block(TAPE_LABEL)).into())
    }

    /// Com(k, w): binds the seed, the input share and every nonlinear gate's output.
    pub(crate) fn commit(&self, input_share: &[u8], gates: &[u8]) -> Commitment {
        let mut hasher = Zeroizing::new(Hasher::new());
        hasher.update(&self.block(VIEW_LABEL));
        for part in [input_share, gates] {
            let padding = part.len().next_multiple_of(BLOCK_BYTES) - part.len();
            hasher.update(part).update(&[0; BLOCK_BYTES][..padding]);
        }
        hasher.finalize().into()
    }
}

/// All the prover's randomness for one proof.
pub(crate) struct Coins {
    pub(crate) salt: Salt,
    seeds: Zeroizing<Vec<[Seed; 3]>>,
}

impl Coins {
    /// Derives the salt and the seeds. Answering two challenges with the same seeds reveals the
    /// witness. The seeds therefore depend on everything that the challenge depends on, so this
    /// cannot happen even if `entropy` repeats.
    pub(crate) fn derive(
        entropy: &[u8; 32],
        instance: &Instance,
        input: &[u8],
        repetitions: u32,
    ) -> Self {
        let fields = [entropy, instance.header, &repetitions.to_le_bytes(), input];
        let mut stream = Zeroizing::new(labelled("proofmill v1 zkboo coins", &fields));
        let mut seeds = Zeroizing::new(vec![[Seed::default(); 3]; repetitions as usize]);
        let mut salt = Salt::default();
        stream.fill(&mut salt);
        stream.fill(seeds.as_flattened_mut().as_flattened_mut());
        Self { salt, seeds }
    }

    pub(crate) fn repetitions(&self) -> u32 {
        self.seeds.len() as u32
    }

    /// Returns all seeds, ordered by repetition and then by party.
    #[cfg(feature = "gpu")]
    pub(crate) fn seeds(&self) -> &[u8] {
        self.seeds.as_flattened().as_flattened()
    }

    pub(crate) fn identities(&self, repetition: usize) -> [Identity<'_>; 3] {
        Party::ALL.map(|party| self.identity(repetition, party))
    }

    pub(crate) fn identity(&self, repetition: usize, party: Party) -> Identity<'_> {
        let seed = &self.seeds[repetition][party];
        Identity { salt: &self.salt, seed, repetition: repetition as u32, party }
    }
}

/// The Fiat–Shamir oracle (section 5.2). `first_message` is the paper's a: for each repetition
/// and each party, the output share and the commitment.
pub(crate) fn challenge(
    header: &[u8],
    repetitions: u32,
    salt: &Salt,
    first_message: &[u8],
) -> Vec<Party> {
    // The long field is hashed separately, so that it starts on a chunk boundary and gets BLAKE3's
    // widest vector code.
    let first_message = blake3::derive_key(FIRST_MESSAGE_LABEL, first_message);
    let mut oracle = Hasher::new_derive_key(CHALLENGE_LABEL);
    let mut stream =
        oracle.update(&question(header, repetitions, salt)).update(&first_message).finalize_xof();
    let bytes = std::iter::repeat_with(|| {
        let mut block = [0; BLOCK_BYTES];
        stream.fill(&mut block);
        block
    });
    // A 3 is skipped. Mapping it to another value would bias the challenge, and cut 128 bits of
    // security to 91.
    bit_pairs(bytes.flatten()).filter_map(Party::from_bits).take(repetitions as usize).collect()
}

/// Returns the *question*: the part of the oracle's input that is known before the first message.
/// Only the first message's digest follows it.
pub(crate) fn question(header: &[u8], repetitions: u32, salt: &Salt) -> Vec<u8> {
    let length = |bytes: usize| (bytes as u64).to_le_bytes();
    let fields = [header, &repetitions.to_le_bytes(), salt]
        .map(|field| [&length(field.len()), field].concat());
    [&fields.concat()[..], &length(blake3::OUT_LEN)].concat()
}

/// The verifier's last check: the recomputed first message must hash to the challenge that the
/// proof answers. This check replaces all three comparisons of the paper's Figure 6.
pub(crate) fn check_challenge(header: &[u8], body: &Body, first_message: &[u8]) -> Result<()> {
    let expected = challenge(header, body.layout.repetitions, &body.salt, first_message);
    if !body.responses.iter().map(|response| response.challenge).eq(expected) {
        let message = "the opened views do not match the challenge";
        return Err(Error::new(Code::FalseProof, message));
    }
    Ok(())
}

/// Each byte as four two-bit numbers, the lowest first.
pub(crate) fn bit_pairs(bytes: impl Iterator<Item = u8>) -> impl Iterator<Item = u8> {
    bytes.flat_map(|byte| [0, 2, 4, 6].map(|shift| byte >> shift & 3))
}

fn labelled(label: &str, fields: &[&[u8]]) -> blake3::OutputReader {
    let mut hasher = Zeroizing::new(Hasher::new_derive_key(label));
    for field in fields {
        hasher.update(&(field.len() as u64).to_le_bytes()).update(field);
    }
    hasher.finalize_xof()
}
