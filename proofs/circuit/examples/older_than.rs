//! Writes the Bristol file of "the year of birth in this commitment is before this limit".
//!
//! An issuer, such as a passport office, draws a random salt of 40 digits and gives it to the person.
//! The issuer publishes the commitment, which is the SHA-256 of the salt and the year as text.
//! Without the salt, anyone could find the year by hashing each year in turn.
//!
//! ```sh
//! cargo run -p proofmill-circuit --example older_than > older.txt
//!
//! # The issuer:
//! salt=$(shuf -r -n 40 -i 0-9 --random-source=/dev/urandom | tr -d '\n')
//! commitment=$(printf %s "${salt}1990" | sha256sum | cut -c 1-64)
//!
//! # The person, who keeps the salt and 1990 secret:
//! echo "{\"inputs\": [\"$salt\", \"1990\", \"2008\"]}" > person.json
//! proofmill prove older.txt --input person.json --param public-inputs=2 \
//!     --public 2008 --public $commitment --public 1 -o older.proof
//!
//! # The verifier, who takes the commitment from the issuer:
//! proofmill verify older.proof --circuit older.txt --param public-inputs=2 \
//!     --public 2008 --public $commitment --public 1
//! ```
//!
//! The inputs are the salt, the year and the limit. The outputs are the commitment, and a bit that is
//! 1 if the year is before the limit. A Bristol input is written in hex, so the circuit gives each
//! decimal digit four bits: the year 1990 is the hex number `1990`.

mod sha256;

use proofmill_circuit::bristol;
use proofmill_circuit::ring::{Bit, Builder, Wire};

/// Forty random digits hold 132 bits.
const SALT_DIGITS: usize = 40;
const YEAR_DIGITS: usize = 4;

fn main() -> std::io::Result<()> {
    let mut builder = Builder::<Bit>::new();
    let salt = builder.input(4 * SALT_DIGITS);
    let year = builder.input(4 * YEAR_DIGITS);
    let limit = builder.input(4 * YEAR_DIGITS);

    let message = [digits_to_text(&salt), digits_to_text(&year)].concat();
    let commitment = sha256::hash(&mut builder, &message);
    let is_before = is_less(&mut builder, &year, &limit);

    builder.output(&commitment);
    builder.output(&[is_before]);
    bristol::write(&builder.finish(), std::io::stdout().lock())
}

/// Spells a number in ASCII, highest digit first. The digit 7 becomes the byte `0x37`.
fn digits_to_text(number: &[Wire<Bit>]) -> Vec<sha256::Byte> {
    let (zero, one) = (Bit::from(false).into(), Bit::from(true).into());
    let to_byte = |bits: &[Wire<Bit>]| [bits[0], bits[1], bits[2], bits[3], one, one, zero, zero];
    number.chunks(4).rev().map(to_byte).collect()
}

/// Whether `a < b`. The highest bit in which the two numbers differ decides.
fn is_less(builder: &mut Builder<Bit>, a: &[Wire<Bit>], b: &[Wire<Bit>]) -> Wire<Bit> {
    let mut is_less = Bit::from(false).into();
    for (&a, &b) in a.iter().zip(b) {
        let (differ, would_change) = (builder.xor(a, b), builder.xor(is_less, b));
        let change = builder.and(differ, would_change);
        is_less = builder.xor(is_less, change);
    }
    is_less
}
