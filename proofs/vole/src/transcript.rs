//! Every use of a hash in the protocol, each under a label of its own, and the verifier's checks on them.

use blake3::{Hasher, OutputReader};
use proofmill_core::{Code, Error, Result, Wiped};
use zeroize::Zeroizing;

use crate::encoding::blocks_of;
use crate::setting::{Layout, Setting};

pub(crate) type Hash = [u8; 32];
pub(crate) type Salt = [u8; 32];

const LEAF_LABEL: &[u8; 8] = b"vol1leaf";
const CHALLENGE_LABEL: &[u8; 8] = b"vol1last";

fn derive(label: &str, fields: &[&[u8]]) -> OutputReader {
    let mut hasher = Zeroizing::new(Hasher::new_derive_key(label));
    for field in fields {
        hasher.update(field);
    }
    hasher.finalize_xof()
}

fn take<const N: usize>(stream: &mut OutputReader) -> [u8; N] {
    let mut bytes = [0; N];
    stream.fill(&mut bytes);
    bytes
}

fn take_block(stream: &mut OutputReader) -> u128 {
    u128::from_le_bytes(take(stream))
}

fn length_of(header: &[u8]) -> [u8; 8] {
    (header.len() as u64).to_le_bytes()
}

fn bytes_of(blocks: &[u128]) -> Vec<u8> {
    blocks.iter().flat_map(|block| block.to_le_bytes()).collect()
}

/// All the prover's randomness for one proof.
pub(crate) struct Coins {
    pub(crate) salt: Salt,
    pub(crate) roots: Wiped<u128>,
    pub(crate) masks: Wiped<u128>,
}

impl Coins {
    /// Two openings of one tree reveal the witness. The roots therefore depend on everything that Δ depends on,
    /// so that this cannot happen even if `entropy` repeats.
    pub(crate) fn derive(
        entropy: &[u8; 32],
        header: &[u8],
        layout: Layout,
        committed: &[u8],
    ) -> Self {
        let fields = [entropy, &length_of(header)[..], header, &[layout.setting.byte], committed];
        let mut stream = Zeroizing::new(derive("proofmill v1 vole coins", &fields));
        let salt = take(&mut stream);
        let [roots, masks] = [layout.setting.trees, layout.masks()].map(|count| {
            let mut bytes = Wiped::new(16 * count, 0);
            stream.fill(&mut bytes);
            Wiped::from_vec(blocks_of(&bytes).collect(), 0)
        });
        Self { salt, roots, masks }
    }
}

/// What the statement and the salt fix.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Start {
    /// μ.
    pub(crate) statement_hash: Hash,
    /// The first counter block of every AES stream in this proof.
    pub(crate) iv: u128,
}

pub(crate) fn start(header: &[u8], setting: Setting, salt: &Salt) -> Start {
    let mut stream =
        derive("proofmill v1 vole start", &[&length_of(header), header, &[setting.byte], salt]);
    Start { statement_hash: take(&mut stream), iv: take_block(&mut stream) }
}

/// The 64 bytes whose hash commits to a leaf.
pub(crate) fn leaf_message(salt: &Salt, leaf: u128, tree: usize, index: usize) -> [u8; 64] {
    let mut message = [0; 64];
    message[..8].copy_from_slice(LEAF_LABEL);
    message[8..40].copy_from_slice(salt);
    message[40..56].copy_from_slice(&leaf.to_le_bytes());
    message[56..60].copy_from_slice(&(tree as u32).to_le_bytes());
    message[60..].copy_from_slice(&(index as u32).to_le_bytes());
    message
}

pub(crate) fn leaf_commitment(salt: &Salt, leaf: u128, tree: usize, index: usize) -> Hash {
    blake3::hash(&*Zeroizing::new(leaf_message(salt, leaf, tree, index))).into()
}

/// The first challenge.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct First {
    /// h1.
    pub(crate) hash: Hash,
    /// The keys of `U`, s_0 and s_1.
    pub(crate) keys: [u128; 2],
}

pub(crate) fn first(statement_hash: &Hash, commitments: &[Hash], corrections: &[u8]) -> First {
    let (commitments, corrections) =
        (blake3::hash(commitments.as_flattened()), blake3::hash(corrections));
    let fields = [statement_hash, commitments.as_slice(), corrections.as_slice()];
    let mut stream = derive("proofmill v1 vole first", &fields);
    First { hash: take(&mut stream), keys: [take_block(&mut stream), take_block(&mut stream)] }
}

/// h2.
pub(crate) fn second(first: &Hash, hash_of_w: &[u128; 2], column_hashes: &[[u128; 2]]) -> Hash {
    let fields = [first, &bytes_of(hash_of_w)[..], &bytes_of(column_hashes.as_flattened())];
    take(&mut derive("proofmill v1 vole second", &fields))
}

/// An independent α for each equation. Powers of one element would cost bits of soundness.
pub(crate) fn weights(second: &Hash, equations: usize) -> Vec<u128> {
    let mut bytes = vec![0; 16 * equations];
    derive("proofmill v1 vole weights", &[second]).fill(&mut bytes);
    blocks_of(&bytes).collect()
}

/// The hash of all that comes before the grinding.
pub(crate) fn third(second: &Hash, answers: &[u128]) -> Hash {
    take(&mut derive("proofmill v1 vole third", &[second, &bytes_of(answers)]))
}

/// The 64 bytes whose hash is the last challenge.
pub(crate) fn challenge_message(third: &Hash, counter: u32) -> [u8; 64] {
    let mut message = [0; 64];
    message[..8].copy_from_slice(CHALLENGE_LABEL);
    message[8..40].copy_from_slice(third);
    message[60..].copy_from_slice(&counter.to_le_bytes());
    message
}

/// The last challenge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Challenge {
    /// h3.
    pub(crate) hash: Hash,
    pub(crate) counter: u32,
}

impl Challenge {
    pub(crate) fn new(third: &Hash, counter: u32) -> Self {
        Self { hash: blake3::hash(&challenge_message(third, counter)).into(), counter }
    }

    /// Δ, and then the bits that grinding must make zero.
    fn split(&self, setting: Setting) -> (u128, u128) {
        let (halves, columns) = (self.hash.as_chunks().0, setting.columns());
        let (low, high) = (u128::from_le_bytes(halves[0]), u128::from_le_bytes(halves[1]));
        let after_delta = low >> columns | high << (128 - columns);
        (low % (1 << columns), after_delta % (1 << setting.grinding_bits))
    }

    pub(crate) fn delta(&self, setting: Setting) -> u128 {
        self.split(setting).0
    }

    /// Whether the grinding holds and Δ has an inverse.
    pub(crate) fn is_usable(&self, setting: Setting) -> bool {
        let (delta, grinding) = self.split(setting);
        grinding == 0 && delta != 0
    }
}

/// Why a verifier refuses a proof that is well formed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Refusal {
    UnusableChallenge,
    OtherChallenge,
    FalseConstraint,
}

impl Refusal {
    pub(crate) fn unless(self, is_sound: bool) -> Result<()> {
        let message = match self {
            _ if is_sound => return Ok(()),
            Self::UnusableChallenge => "the proof's challenge lacks its proof of work, or is zero",
            Self::OtherChallenge => {
                "the proof's challenge is not the hash of its statement and its messages"
            }
            Self::FalseConstraint => {
                "the bits that the proof commits to do not satisfy the circuit"
            }
        };
        Err(Error::new(Code::FalseProof, message))
    }
}
