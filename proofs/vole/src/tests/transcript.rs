//! Each hash depends on each of its inputs. Honest proofs would still verify if one were left out.

use std::collections::HashSet;
use std::fmt::Debug;

use crate::Setting;
use crate::transcript::{self, Challenge};

/// Calls `hash` with all `N` inputs at 0, and then with each alone at 1.
fn assert_each_input_counts<const N: usize, T: Debug>(hash: impl Fn([u8; N]) -> T) {
    let results = (0..=N).map(|changed| hash(std::array::from_fn(|i| u8::from(i == changed))));
    assert_eq!(results.map(|result| format!("{result:?}")).collect::<HashSet<_>>().len(), N + 1);
}

/// A hash that differs from zeros only in its last byte.
fn ending(byte: u8) -> [u8; 32] {
    std::array::from_fn(|i| if i == 31 { byte } else { 0 })
}

fn top(byte: u8) -> u128 {
    u128::from(byte) << 127
}

#[test]
fn each_input_changes_its_hash() {
    let start = |[header, setting, salt]: [u8; 3]| {
        transcript::start(&[0, header], Setting::ALL[usize::from(setting)], &ending(salt))
    };
    assert_each_input_counts(|inputs| start(inputs).statement_hash);
    assert_each_input_counts(|inputs| start(inputs).iv);
    assert_each_input_counts(|[salt, leaf, tree, index]| {
        transcript::leaf_commitment(&ending(salt), top(leaf), tree.into(), index.into())
    });

    let first = |[statement, a, b, correction]: [u8; 4]| {
        transcript::first(&ending(statement), &[ending(a), ending(b)], &[0, correction])
    };
    assert_each_input_counts(|inputs| first(inputs).hash);
    assert_each_input_counts(|inputs| first(inputs).keys[0]);
    assert_each_input_counts(|inputs| first(inputs).keys[1]);
    assert_each_input_counts(|[first, w0, w1, a, b]| {
        transcript::second(&ending(first), &[top(w0), top(w1)], &[[top(a), 0], [0, top(b)]])
    });
    assert_each_input_counts(|[second]| transcript::weights(&ending(second), 1));
    assert_each_input_counts(|[second, a, b]| {
        transcript::third(&ending(second), &[top(a), top(b)])
    });
    assert_each_input_counts(|[third, counter]| {
        Challenge::new(&ending(third), u32::from(counter) << 31).hash
    });
}

#[test]
fn the_keys_and_the_weights_all_differ() {
    let keys = transcript::first(&[0; 32], &[], &[]).keys;
    let all: HashSet<_> = transcript::weights(&[0; 32], 1000).into_iter().chain(keys).collect();
    assert_eq!(all.len(), 1002);
}
