//! The one "point" in a circuit's hash that snarkjs computes from bytes that are no point.
//!
//! If a large circuit needs all of a `.ptau`, snarkjs's extra point lies past the end of the powers of tau. snarkjs then
//! reads the start of the next section as two coordinates, which exceed the modulus. Its arithmetic wraps around
//! on such numbers, so the result depends on each step. The result only enters the hash, where it does no harm.

use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::Affine;
use ark_ff::{Field, PrimeField};
use num_bigint::BigUint;
use proofmill_msm::{Group, Stored};

use crate::points::stored;

/// Montgomery arithmetic in registers of a fixed size. Each result is corrected by the modulus at most once.
struct Registers {
    modulus: BigUint,
    /// One more than the largest number in a register.
    size: BigUint,
}

impl Registers {
    fn corrected(&self, value: BigUint) -> BigUint {
        (if value >= self.modulus { value - &self.modulus } else { value }) % &self.size
    }

    fn twice(&self, a: &BigUint) -> BigUint {
        self.corrected(a + a)
    }

    fn minus(&self, a: &BigUint, b: &BigUint) -> BigUint {
        if a >= b { a - b } else { (a + &self.modulus + &self.size - b) % &self.size }
    }

    fn times(&self, a: &BigUint, b: &BigUint) -> BigUint {
        let factor = &self.size - self.modulus.modinv(&self.size).expect("an odd modulus");
        let product = a * b;
        self.corrected((&product * factor % &self.size * &self.modulus + product) / &self.size)
    }
}

/// Adds a point of G1 to stored coordinates that may be anything. The formula is "mmadd-2007-bl" of the
/// Explicit-Formulas Database, which snarkjs uses.
pub(crate) fn sum<G: Group>(anything: &[u8], point: Affine<G>) -> Affine<G> {
    let length = G::BaseField::BYTES;
    let modulus = <G::BaseField as Field>::BasePrimeField::MODULUS.into();
    let f = Registers { modulus, size: BigUint::from(1u8) << (8 * length) };
    let [[x1, y1], [x2, y2]] = [anything, &stored(&[point])]
        .map(|bytes| [&bytes[..length], &bytes[length..]].map(BigUint::from_bytes_le));

    let (h, r) = (f.minus(&x2, &x1), f.twice(&f.minus(&y2, &y1)));
    let i = f.twice(&f.twice(&f.times(&h, &h)));
    let (j, v) = (f.times(&h, &i), f.times(&x1, &i));
    let x3 = f.minus(&f.minus(&f.times(&r, &r), &j), &f.twice(&v));
    let y3 = f.minus(&f.times(&f.minus(&v, &x3), &r), &f.twice(&f.times(&y1, &j)));

    let [x, y, z] = [x3, y3, f.twice(&h)].map(|value| {
        let mut bytes = (value % &f.modulus).to_bytes_le();
        bytes.resize(length, 0);
        G::BaseField::read(&bytes)
    });
    z.inverse().map_or(Affine::zero(), |inverse| {
        Affine::new_unchecked(x * inverse.square(), y * inverse.square() * inverse)
    })
}
