//! Writes the Bristol file of "my year of birth is before this year".
//!
//! ```sh
//! cargo run --example older_than > older.txt
//! echo '{"inputs": ["07c6", "07d8"]}' > years.json      # 1990, which is secret, and 2008
//! proofmill prove older.txt --input years.json --param public-inputs=1 -o older.proof
//! ```

use proofmill_circuit::bristol;
use proofmill_circuit::ring::{Bit, Builder};

fn main() -> std::io::Result<()> {
    let mut builder = Builder::<Bit>::new();
    let (born, limit) = (builder.input(16), builder.input(16));

    // From the lowest bit up, the last place where the two differ decides.
    let mut is_less = Bit::from(false).into();
    for (born, limit) in born.into_iter().zip(limit) {
        let (differ, would_change) = (builder.xor(born, limit), builder.xor(is_less, limit));
        let change = builder.and(differ, would_change);
        is_less = builder.xor(is_less, change);
    }
    builder.output(&[is_less]);
    bristol::write(&builder.finish(), std::io::stdout().lock())
}
