//! Plonky3's parts, put together so that a proof hides the witness (Haböck and Al Kindi, "A note on
//! adding zero-knowledge to STARKs", 2024).
//!
//! Hiding takes three things, and the compiler checks none: a salt in each leaf of both kinds of
//! Merkle tree, random rows and columns in the trace, and a trace that is tall enough for its queries.

use p3_blake3::Blake3;
use p3_challenger::{HashChallenger, SerializingChallenger64};
use p3_commit::ExtensionMmcs;
use p3_dft::Radix2DitParallel;
use p3_field::extension::BinomialExtensionField;
use p3_fri::HidingFriPcs;
use p3_goldilocks::Goldilocks;
use p3_merkle_tree::MerkleTreeHidingMmcs;
use p3_symmetric::{CompressionFunctionFromHasher, SerializingHasher};
use p3_uni_stark::StarkConfig;
use proofmill_core::{Result, entropy};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::params::StarkParams;

/// The degree of the field that challenges are drawn from, and so the random columns that it takes.
pub(crate) const EXTENSION: usize = 2;
/// A leaf's salt has 256 bits.
pub(crate) const SALT_ELEMENTS: usize = 4;

pub(crate) type Challenge = BinomialExtensionField<Goldilocks, EXTENSION>;
pub(crate) type Leaves = SerializingHasher<Blake3>;
pub(crate) type Nodes = CompressionFunctionFromHasher<Blake3, 2, 32>;
pub(crate) type Dft = Radix2DitParallel<Goldilocks>;
pub(crate) type Challenger = SerializingChallenger64<Goldilocks, HashChallenger<u8, Blake3, 32>>;
type Trees = MerkleTreeHidingMmcs<Goldilocks, u8, Leaves, Nodes, StdRng, 2, 32, SALT_ELEMENTS>;
type FoldedTrees = ExtensionMmcs<Goldilocks, Challenge, Trees>;
pub(crate) type Config =
    StarkConfig<HidingFriPcs<Goldilocks, Dft, Trees, FoldedTrees, StdRng>, Challenge, Challenger>;

fn fresh_generator() -> Result<StdRng> {
    Ok(StdRng::from_seed(*entropy()?))
}

/// Creates the Merkle trees for the trace and the quotient, and those for FRI's layers.
pub(crate) fn trees() -> Result<(Trees, FoldedTrees)> {
    let new = || {
        fresh_generator().map(|salts| Trees::new(Leaves::new(Blake3), Nodes::new(Blake3), 0, salts))
    };
    Ok((new()?, FoldedTrees::new(new()?)))
}

/// Starts the transcript with the header, because Plonky3 binds neither the constraints nor the statement.
pub(crate) fn challenger(header: &[u8]) -> Challenger {
    let start = [&b"proofmill v1 stark"[..], &(header.len() as u64).to_le_bytes(), header].concat();
    Challenger::from_hasher(start, Blake3)
}

/// Builds the configuration for one proof, with fresh randomness.
pub(crate) fn config(params: &StarkParams, dft: &Dft, header: &[u8]) -> Result<Config> {
    let (trees, folded) = trees()?;
    let commitments =
        HidingFriPcs::new(dft.clone(), trees, params.fri(folded), EXTENSION, fresh_generator()?);
    Ok(Config::new(commitments, challenger(header)))
}
