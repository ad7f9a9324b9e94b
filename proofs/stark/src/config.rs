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

use crate::cancel::{Cancellable, Proceed};
use crate::params::StarkParams;

/// The degree of the field that challenges are drawn from, and so the random columns that it takes.
pub(crate) const EXTENSION: usize = 2;
/// A leaf's salt has 256 bits.
pub(crate) const SALT_ELEMENTS: usize = 4;

pub(crate) type Challenge = BinomialExtensionField<Goldilocks, EXTENSION>;
type Hasher<'a> = Cancellable<'a, Blake3>;
pub(crate) type Leaves<'a> = SerializingHasher<Hasher<'a>>;
pub(crate) type Nodes<'a> = CompressionFunctionFromHasher<Hasher<'a>, 2, 32>;
pub(crate) type Dft = Radix2DitParallel<Goldilocks>;
pub(crate) type Challenger<'a> =
    SerializingChallenger64<Goldilocks, HashChallenger<u8, Hasher<'a>, 32>>;
type Trees<'a> = MerkleTreeHidingMmcs<
    Goldilocks,
    u8,
    Leaves<'a>,
    Nodes<'a>,
    Cancellable<'a, StdRng>,
    2,
    32,
    SALT_ELEMENTS,
>;
type FoldedTrees<'a> = ExtensionMmcs<Goldilocks, Challenge, Trees<'a>>;
type Commitments<'a> =
    HidingFriPcs<Goldilocks, Cancellable<'a, Dft>, Trees<'a>, FoldedTrees<'a>, StdRng>;
pub(crate) type Config<'a> = StarkConfig<Commitments<'a>, Challenge, Challenger<'a>>;

fn fresh_generator() -> Result<StdRng> {
    Ok(StdRng::from_seed(*entropy()?))
}

/// Creates the Merkle trees for the trace and the quotient, and those for FRI's layers.
pub(crate) fn trees(proceed: Proceed<'_>) -> Result<(Trees<'_>, FoldedTrees<'_>)> {
    let hasher = || Hasher::new(Blake3, proceed);
    let new = || -> Result<Trees> {
        let salts = Cancellable::new(fresh_generator()?, proceed);
        Ok(Trees::new(Leaves::new(hasher()), Nodes::new(hasher()), 0, salts))
    };
    Ok((new()?, FoldedTrees::new(new()?)))
}

/// Starts the transcript with the header, because Plonky3 binds neither the constraints nor the statement.
pub(crate) fn challenger<'a>(header: &[u8], proceed: Proceed<'a>) -> Challenger<'a> {
    let start = [&b"proofmill v1 stark"[..], &(header.len() as u64).to_le_bytes(), header].concat();
    Challenger::from_hasher(start, Hasher::new(Blake3, proceed))
}

/// Builds the configuration for one proof, with fresh randomness.
pub(crate) fn config<'a>(
    params: &StarkParams,
    dft: &Dft,
    header: &[u8],
    proceed: Proceed<'a>,
) -> Result<Config<'a>> {
    let (trees, folded) = trees(proceed)?;
    let dft = Cancellable::new(dft.clone(), proceed);
    let commitments =
        HidingFriPcs::new(dft, trees, params.fri(folded), EXTENSION, fresh_generator()?);
    Ok(Config::new(commitments, challenger(header, proceed)))
}
