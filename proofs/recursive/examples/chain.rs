//! A chain: each node multiplies a running product by a secret factor of its own, from 2 to 257.
//!
//! `cargo run --release -p proofmill-recursive --example chain`

use std::io::Cursor;

use proofmill_recursive::pcd::{self, Builder, Control, Predicate, ProvingKey, Value};

/// A message holds the product and the number of its factors.
struct Multiply {
    factor: u64,
}

impl Predicate for Multiply {
    fn name(&self) -> String {
        "multiply".into()
    }

    fn arity(&self) -> usize {
        1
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
        let factor = builder.secret(self.factor.into());
        builder.bits(&(&factor - Value::from(2)), 8);
        let so_far = builder.select(is_base, &Value::from(1), &incoming[0][0]);
        let product = builder.product(&so_far, &factor);
        // Without this bound, the product could wrap around the field's modulus.
        builder.bits(&product, 256);
        vec![product, &incoming[0][1] + Value::from(1)]
    }
}

fn main() -> Result<(), pcd::Error> {
    let (mut file, control) = (Cursor::new(Vec::new()), Control::with_threads(2));
    let verifying_key = pcd::setup(&Multiply { factor: 2 }, &mut file, &control)?;
    let key = ProvingKey::read(file)?;

    let mut last = None;
    for factor in [7, 11, 13] {
        let next = key.prove(&Multiply { factor }, last.as_slice(), &control)?;
        verifying_key.verify(&next)?;
        println!(
            "{} has {} factors, by a proof of {} bytes",
            next.message[0],
            next.message[1],
            next.proof.len()
        );
        last = Some(next);
    }
    Ok(())
}
