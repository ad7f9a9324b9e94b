//! The fields of the curves' second groups, by Karatsuba's products.

use ark_ff::{Fp2, Fp2Config};
use ark_mnt6_298::Fq3;

use super::Arithmetic;

/// An extension by the square root of a small number.
trait Quadratic: Fp2Config<Fp: Arithmetic> {
    /// `sum`, plus that number times `value`. The default is for -1.
    #[inline(always)]
    fn wrapped(sum: &Self::Fp, value: &Self::Fp) -> Self::Fp {
        sum.minus(value)
    }
}

impl Quadratic for ark_bn254::Fq2Config {}
impl Quadratic for ark_bls12_381::Fq2Config {}

impl Quadratic for ark_mnt4_298::Fq2Config {
    /// The number is 17.
    #[inline(always)]
    fn wrapped(sum: &Self::Fp, value: &Self::Fp) -> Self::Fp {
        sum.plus(&fourfold(&fourfold(value))).plus(value)
    }
}

#[inline(always)]
fn fourfold<F: Arithmetic>(value: &F) -> F {
    let twice = value.plus(value);
    twice.plus(&twice)
}

impl<P: Quadratic> Arithmetic for Fp2<P> {
    #[inline(always)]
    fn plus(&self, other: &Self) -> Self {
        Self::new(self.c0.plus(&other.c0), self.c1.plus(&other.c1))
    }

    #[inline(always)]
    fn minus(&self, other: &Self) -> Self {
        Self::new(self.c0.minus(&other.c0), self.c1.minus(&other.c1))
    }

    #[inline(never)]
    fn times(&self, other: &Self) -> Self {
        let (low, high) = (self.c0.times(&other.c0), self.c1.times(&other.c1));
        let all = self.c0.plus(&self.c1).times(&other.c0.plus(&other.c1));
        Self::new(P::wrapped(&low, &high), all.minus(&low).minus(&high))
    }

    #[inline(always)]
    fn vanishes(&self) -> bool {
        self.c0.vanishes() && self.c1.vanishes()
    }

    #[inline]
    fn squared(&self) -> Self {
        let Self { c0, c1 } = self;
        let mixed = c0.times(c1);
        let all = c0.plus(c1).times(&P::wrapped(c0, c1));
        Self::new(all.minus(&P::wrapped(&mixed, &mixed)), mixed.plus(&mixed))
    }
}

/// An extension by the cube root of 5.
impl Arithmetic for Fq3 {
    #[inline(always)]
    fn plus(&self, other: &Self) -> Self {
        Self::new(self.c0.plus(&other.c0), self.c1.plus(&other.c1), self.c2.plus(&other.c2))
    }

    #[inline(always)]
    fn minus(&self, other: &Self) -> Self {
        Self::new(self.c0.minus(&other.c0), self.c1.minus(&other.c1), self.c2.minus(&other.c2))
    }

    #[inline(never)]
    fn times(&self, other: &Self) -> Self {
        let [a, b] = [self, other].map(|side| [&side.c0, &side.c1, &side.c2]);
        let own = [a[0].times(b[0]), a[1].times(b[1]), a[2].times(b[2])];
        let crossed = |i: usize, j: usize| {
            a[i].plus(a[j]).times(&b[i].plus(b[j])).minus(&own[i]).minus(&own[j])
        };
        let fivefold = |value: ark_mnt6_298::Fq| fourfold(&value).plus(&value);
        Self::new(
            own[0].plus(&fivefold(crossed(1, 2))),
            crossed(0, 1).plus(&fivefold(own[2])),
            crossed(0, 2).plus(&own[1]),
        )
    }
}
