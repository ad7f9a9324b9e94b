//! A tree: each leaf casts one secret vote, and a node merges two tallies with their proofs.
//! Nothing here stops a tally from being merged twice.
//!
//! `cargo run --release -p proofmill-recursive --example tree`

use std::io::Cursor;

use proofmill_recursive::pcd::{self, Builder, Control, Predicate, ProvingKey, Value};

/// A message holds the number of votes in favour and the total number of votes. A node's own vote
/// counts only if the node is a leaf.
struct Tally {
    vote: bool,
}

impl Predicate for Tally {
    fn name(&self) -> String {
        "tally".into()
    }

    fn arity(&self) -> usize {
        2
    }

    fn message_length(&self) -> usize {
        2
    }

    fn outgoing(
        &self,
        builder: &mut Builder,
        incoming: &[Vec<Value>],
        is_base: &Value,
    ) -> Vec<Value> {
        let (vote, left, right) = (builder.bit(self.vote), &incoming[0], &incoming[1]);
        let in_all = is_base + &left[1] + &right[1];
        // Without this bound, the count could wrap around the field's modulus.
        builder.bits(&in_all, 64);
        vec![builder.product(&vote, is_base) + &left[0] + &right[0], in_all]
    }
}

fn main() -> Result<(), pcd::Error> {
    let (mut file, control) = (Cursor::new(Vec::new()), Control::with_threads(2));
    let verifying_key = pcd::setup(&Tally { vote: false }, &mut file, &control)?;
    let key = ProvingKey::read(file)?;

    let leaf = |vote| key.prove(&Tally { vote }, &[], &control);
    let merge = |left, right| key.prove(&Tally { vote: false }, &[left, right], &control);
    let root = merge(merge(leaf(true)?, leaf(false)?)?, leaf(true)?)?;
    verifying_key.verify(&root)?;
    println!(
        "{} of {} votes are for, by a proof of {} bytes",
        root.message[0],
        root.message[1],
        root.proof.len()
    );
    Ok(())
}
