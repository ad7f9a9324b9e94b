use proofmill_core::Result;

use super::field::{interpolate, inverse, multiply};
use super::{check, columns_and_sum, grow, linear_hash, siblings, transpose, xor_into};
use crate::Instance;
use crate::encoding::{Body, blocks_of};
use crate::transcript::{self, Challenge, Refusal};

pub(crate) fn verify(instance: &Instance, body: &Body) -> Result<()> {
    // Step 1.
    let (layout, setting) = (body.layout, body.layout.setting);
    Refusal::UnusableChallenge.unless(body.challenge.is_usable(setting))?;
    let delta = body.challenge.delta(setting);
    let start = transcript::start(instance.header, setting, &body.salt);

    // Step 2.
    let (mut commitments, mut columns) = (Vec::new(), Vec::new());
    for (i, opening) in body.openings.iter().enumerate() {
        let hidden = setting.hidden_leaf(delta, i);
        let mut nodes = vec![None; 2 * setting.leaves_per_tree()];
        siblings(setting.depth, hidden)
            .zip(&opening.siblings)
            .for_each(|(n, &node)| nodes[n] = Some(node));
        grow(&mut nodes, start.iv, i);
        let leaves = nodes[setting.leaves_per_tree()..].iter().copied().enumerate();
        commitments.extend(leaves.clone().map(|(j, leaf)| match leaf {
            Some(leaf) => transcript::leaf_commitment(&body.salt, leaf, i, j),
            None => opening.hidden_commitment,
        }));

        let placed = leaves.filter_map(|(j, leaf)| Some((j ^ hidden, leaf?)));
        let correction: Vec<_> = blocks_of(body.correction(i)).collect();
        for (bit, mut column) in
            columns_and_sum(layout, start.iv, i, placed).0.into_iter().enumerate()
        {
            if hidden >> bit & 1 == 1 {
                xor_into(&mut column, &correction);
            }
            columns.push(column);
        }
    }

    // Step 3.
    let first = transcript::first(&start.statement_hash, &commitments, body.corrections);
    let mut column_hashes: Vec<_> =
        columns.iter().map(|column| linear_hash(first.keys, column)).collect();
    for (bit, hash) in column_hashes.iter_mut().enumerate() {
        if delta >> bit & 1 == 1 {
            xor_into(hash, &body.hash_of_w);
        }
    }
    let second = transcript::second(&first.hash, &body.hash_of_w, &column_hashes);
    let challenge =
        Challenge::new(&transcript::third(&second, &body.answers), body.challenge.counter);
    Refusal::OtherChallenge.unless(challenge == body.challenge)?;

    // Step 4.
    let y = inverse(delta);
    let z: Vec<_> = transpose(&columns).into_iter().map(|q| multiply(q, y)).collect();
    let weights = transcript::weights(&second, instance.constraints.equations());
    let claimed = interpolate(&[&[0], &body.answers[..]].concat(), y);
    Refusal::FalseConstraint.unless(check(instance, layout, &weights, &z, y) == claimed)
}
