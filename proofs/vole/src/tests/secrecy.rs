//! What a proof shows about the witness. Honest proofs would still verify with every one of these broken.

use std::collections::HashSet;

use proofmill_circuit::built_in;
use proofmill_core::{Control, Params, Statement, Witness};
use proofmill_system::ProofSystem;

use super::{Case, ENTROPY, TOY};
use crate::reference::prover::{answers, commit};
use crate::reference::{linear_hash, transpose, xor_into};
use crate::setting::Layout;
use crate::transcript::{self, Challenge, Coins};
use crate::{Backend, Engine, Setting, Vole};

#[test]
fn no_node_that_is_sent_is_the_hidden_leaf_or_above_it() {
    let (case, setting, tree) = (Case::one_sum(), Setting::FAST, 3);
    let (bits, control) = (case.bits(), Control::default());
    let nodes = &commit(&case.instance(), setting, &bits, &ENTROPY).trees[tree];
    for hidden in 0..=255 {
        let answered = Engine::new(Backend::best(), &control).answer(
            &case.instance(),
            &bits,
            setting,
            &ENTROPY,
        );
        let hash = std::array::from_fn(|byte| if byte == tree { hidden } else { 1 });
        let file = answered.unwrap().open(b"", Challenge { hash, counter: 0 });
        let is_sent =
            |n: usize| file.windows(16).any(|sent| sent == nodes[n].unwrap().to_le_bytes());
        let path = (0..=setting.depth).map(|height| (256 + usize::from(hidden)) >> height);
        assert!(path.into_iter().all(|n| !is_sent(n) && (n == 1 || is_sent(n ^ 1))));
    }
}

/// The dimension of the space that these vectors of bits span.
fn rank(mut vectors: Vec<Vec<u128>>) -> usize {
    let mut rank = 0;
    while let Some(pivot) = vectors.pop() {
        let Some(block) = pivot.iter().position(|&block| block != 0) else { continue };
        let bit = pivot[block].trailing_zeros();
        vectors
            .iter_mut()
            .filter(|other| other[block] >> bit & 1 == 1)
            .for_each(|other| xor_into(other, &pivot));
        rank += 1;
    }
    rank
}

/// The verifier sees each `q = v + w·Δ`, `U(w)` and the `d` answers, one of which follows from the rest. With every
/// `q` fixed, the masks can make the others anything at all.
#[test]
fn the_masks_hide_the_hash_of_w_and_the_answers() {
    let case = Case::one_sum();
    let committed = commit(&case.instance(), TOY, &case.bits(), &ENTROPY);
    let (layout, delta) = (committed.layout, 0xb5);
    let keys = transcript::first(&[1; 32], &[], &[]).keys;
    let weights = transcript::weights(&[2; 32], case.constraints.equations());
    let shown = |w: &[u128], tags: &[u128]| {
        [&linear_hash(keys, w)[..], &answers(&case.instance(), layout, &weights, w, tags)].concat()
    };

    let tags = transpose(&committed.columns);
    let before = shown(&committed.w, &tags);
    let change = |row: usize| {
        let (mut w, mut tags) = (committed.w.clone(), tags.clone());
        w[row / 128] ^= 1 << (row % 128);
        tags[row] ^= delta;
        let mut after = shown(&w, &tags);
        xor_into(&mut after, &before);
        after
    };
    let changes = (128 * layout.circuit_blocks..128 * layout.blocks()).map(change).collect();
    assert_eq!(rank(changes), 128 * (layout.degree + 1));
}

#[test]
fn with_stuck_entropy_other_statements_still_get_other_coins() {
    let case = Case::one_sum();
    let [fast, small] = Setting::ALL.map(|setting| Layout::new(setting, &case.constraints));
    let mut blocks = Vec::new();
    for (entropy, header, layout, bits) in [
        ([0; 32], &b"ab"[..], fast, &b"c"[..]),
        ([1; 32], b"ab", fast, b"c"),
        ([0; 32], b"ac", fast, b"c"),
        ([0; 32], b"ab", small, b"c"),
        ([0; 32], b"ab", fast, b"d"),
        ([0; 32], b"a\0", fast, b"c"),
        ([0; 32], b"a", fast, b"\0c"),
    ] {
        let Coins { salt, roots, masks } = Coins::derive(&entropy, header, layout, bits);
        assert_eq!((roots.len(), masks.len()), (layout.setting.trees, 8));
        blocks.extend(
            crate::encoding::blocks_of(&salt).chain(roots.iter().chain(masks.iter()).copied()),
        );
    }
    assert_eq!(blocks.iter().collect::<HashSet<_>>().len(), blocks.len());
}

#[test]
fn each_proof_takes_fresh_entropy() {
    let (definition, params) =
        (built_in("sha1").unwrap(), Params::from([("length".into(), "1".into())]));
    let prepared =
        Vole { max_committed_bits: 1 << 20 }.prepare_gates(&*definition, &params).unwrap();
    let statement = Statement {
        circuit: "sha1".into(),
        verifier_hash: definition.verifier_hash(),
        system: "vole".into(),
        params,
        public: vec!["86f7e437faa5a7fce15d1ddcb9eaeaea377667b8".into()],
        context: Vec::new(),
    };
    let prove = || {
        prepared.prove(&statement, &[0], &Witness::new(b"a".to_vec()), &Control::default()).unwrap()
    };
    let (first, second) = (prove(), prove());
    let same = first.iter().zip(&second).rev().take(9000).filter(|(a, b)| a == b).count();
    assert!(same < 100, "{same} of 9000 bytes are equal");
}
