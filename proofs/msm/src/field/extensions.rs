//! The extension fields of the curves' G2 groups, with Karatsuba multiplication. Each formula is
//! written once, and works on single coefficients and on vectors of them.

use std::marker::PhantomData;

use ark_ff::{Fp2, Fp2Config};
use ark_mnt6_298::{Fq, Fq3};

use super::{Arithmetic, Element, Lanes, Stored};

/// An extension field of degree `D`, with its multiplication in terms of coefficients.
pub trait Extension<const D: usize>: Copy + Send + Sync {
    type Base: Element;

    fn from_coefficients(coefficients: [Self::Base; D]) -> Self;

    fn coefficients(&self) -> [&Self::Base; D];

    fn coefficient_mut(&mut self, at: usize) -> &mut Self::Base;

    fn product<T: Arithmetic>(a: [&T; D], b: [&T; D]) -> [T; D];

    #[inline(always)]
    fn square<T: Arithmetic>(a: [&T; D]) -> [T; D] {
        Self::product(a, a)
    }
}

/// A quadratic extension by the square root of a small non-residue.
pub trait Quadratic: Fp2Config<Fp: Element> {
    /// Returns `sum + nonresidue * value`. The default is for the non-residue -1.
    #[inline(always)]
    fn add_nonresidue_times<T: Arithmetic>(sum: &T, value: &T) -> T {
        sum.minus(value)
    }
}

impl Quadratic for ark_bn254::Fq2Config {}
impl Quadratic for ark_bls12_381::Fq2Config {}

impl Quadratic for ark_mnt4_298::Fq2Config {
    /// The non-residue is 17.
    #[inline(always)]
    fn add_nonresidue_times<T: Arithmetic>(sum: &T, value: &T) -> T {
        sum.plus(&fourfold(&fourfold(value))).plus(value)
    }
}

#[inline(always)]
fn fourfold<T: Arithmetic>(value: &T) -> T {
    let twice = value.plus(value);
    twice.plus(&twice)
}

impl<P: Quadratic> Extension<2> for Fp2<P> {
    type Base = P::Fp;

    #[inline(always)]
    fn from_coefficients([c0, c1]: [P::Fp; 2]) -> Self {
        Self::new(c0, c1)
    }

    #[inline(always)]
    fn coefficients(&self) -> [&P::Fp; 2] {
        [&self.c0, &self.c1]
    }

    #[inline(always)]
    fn coefficient_mut(&mut self, at: usize) -> &mut P::Fp {
        if at == 0 { &mut self.c0 } else { &mut self.c1 }
    }

    #[inline(always)]
    fn product<T: Arithmetic>(a: [&T; 2], b: [&T; 2]) -> [T; 2] {
        let (low, high) = (a[0].times(b[0]), a[1].times(b[1]));
        let all = a[0].plus(a[1]).times(&b[0].plus(b[1]));
        [P::add_nonresidue_times(&low, &high), all.minus(&low).minus(&high)]
    }

    #[inline(always)]
    fn square<T: Arithmetic>([c0, c1]: [&T; 2]) -> [T; 2] {
        let mixed = c0.times(c1);
        let all = c0.plus(c1).times(&P::add_nonresidue_times(c0, c1));
        [all.minus(&P::add_nonresidue_times(&mixed, &mixed)), mixed.plus(&mixed)]
    }
}

/// An extension by the cube root of 5.
impl Extension<3> for Fq3 {
    type Base = Fq;

    #[inline(always)]
    fn from_coefficients([c0, c1, c2]: [Fq; 3]) -> Self {
        Self::new(c0, c1, c2)
    }

    #[inline(always)]
    fn coefficients(&self) -> [&Fq; 3] {
        [&self.c0, &self.c1, &self.c2]
    }

    #[inline(always)]
    fn coefficient_mut(&mut self, at: usize) -> &mut Fq {
        match at {
            0 => &mut self.c0,
            1 => &mut self.c1,
            _ => &mut self.c2,
        }
    }

    #[inline(always)]
    fn product<T: Arithmetic>(a: [&T; 3], b: [&T; 3]) -> [T; 3] {
        let own = [a[0].times(b[0]), a[1].times(b[1]), a[2].times(b[2])];
        let crossed = |i: usize, j: usize| {
            a[i].plus(a[j]).times(&b[i].plus(b[j])).minus(&own[i]).minus(&own[j])
        };
        let fivefold = |value: T| fourfold(&value).plus(&value);
        [
            own[0].plus(&fivefold(crossed(1, 2))),
            crossed(0, 1).plus(&fivefold(own[2])),
            crossed(0, 2).plus(&own[1]),
        ]
    }
}

/// Several elements of the extension `E`, stored as one vector `V` per coefficient.
#[derive(Clone, Copy)]
pub struct Vectors<E, V, const D: usize>([V; D], PhantomData<E>);

/// Implements the arithmetic traits for an extension. `$at` lists the coefficients' indices.
macro_rules! extension {
    ([$($generics:tt)*] $field:ty, $base:ty, $degree:literal, $($at:literal)*) => {
        impl<$($generics)*> Arithmetic for $field {
            #[inline(always)]
            fn plus(&self, other: &Self) -> Self {
                Self::from_coefficients([$(self.coefficients()[$at].plus(other.coefficients()[$at])),*])
            }

            #[inline(always)]
            fn minus(&self, other: &Self) -> Self {
                Self::from_coefficients([$(self.coefficients()[$at].minus(other.coefficients()[$at])),*])
            }

            #[inline(never)]
            fn times(&self, other: &Self) -> Self {
                Self::from_coefficients(<Self as Extension<$degree>>::product(self.coefficients(), other.coefficients()))
            }

            #[inline]
            fn squared(&self) -> Self {
                Self::from_coefficients(<Self as Extension<$degree>>::square(self.coefficients()))
            }
        }

        impl<$($generics)*> Stored for $field {
            const BYTES: usize = $degree * <$base>::BYTES;

            #[inline(always)]
            fn read(bytes: &[u8]) -> Self {
                Self::from_coefficients([$(<$base>::read(&bytes[$at * <$base>::BYTES..])),*])
            }

            fn write(&self, out: &mut Vec<u8>) {
                $(self.coefficients()[$at].write(out);)*
            }

            #[inline(always)]
            fn is_reduced(&self) -> bool {
                $(self.coefficients()[$at].is_reduced())&&*
            }
        }

        impl<$($generics)*> Element for $field {
            type Vector = Vectors<Self, <$base as Element>::Vector, $degree>;

            #[inline(always)]
            fn equals(&self, other: &Self) -> bool {
                $(self.coefficients()[$at].equals(other.coefficients()[$at]))&&*
            }
        }
    };
}

extension!([P: Quadratic] Fp2<P>, P::Fp, 2, 0 1);
extension!([] Fq3, Fq, 3, 0 1 2);

impl<E: Extension<D>, V: Lanes<E::Base>, const D: usize> Arithmetic for Vectors<E, V, D> {
    #[inline(always)]
    fn plus(&self, other: &Self) -> Self {
        let mut sum = *self;
        for (sum, other) in sum.0.iter_mut().zip(&other.0) {
            *sum = sum.plus(other);
        }
        sum
    }

    #[inline(always)]
    fn minus(&self, other: &Self) -> Self {
        let mut rest = *self;
        for (rest, other) in rest.0.iter_mut().zip(&other.0) {
            *rest = rest.minus(other);
        }
        rest
    }

    fn times(&self, other: &Self) -> Self {
        V::run(
            #[inline(always)]
            || Self(E::product(self.0.each_ref(), other.0.each_ref()), PhantomData),
        )
    }

    fn squared(&self) -> Self {
        V::run(
            #[inline(always)]
            || Self(E::square(self.0.each_ref()), PhantomData),
        )
    }
}

impl<E: Extension<D> + Element, V: Lanes<E::Base>, const D: usize> Lanes<E> for Vectors<E, V, D> {
    const COUNT: usize = V::COUNT;

    fn is_available() -> bool {
        V::is_available()
    }

    #[inline(always)]
    fn run<R>(work: impl FnOnce() -> R) -> R {
        V::run(work)
    }

    fn splat(value: &E) -> Self {
        Self(value.coefficients().map(V::splat), PhantomData)
    }

    #[inline(always)]
    fn get(&self, lane: usize) -> E {
        E::from_coefficients(std::array::from_fn(|at| self.0[at].get(lane)))
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, value: &E) {
        for (vector, coefficient) in self.0.iter_mut().zip(value.coefficients()) {
            vector.set(lane, coefficient);
        }
    }

    #[inline(always)]
    fn load<'a>(&mut self, each: impl Fn(usize) -> &'a E) {
        for (at, vector) in self.0.iter_mut().enumerate() {
            vector.load(|lane| each(lane).coefficients()[at]);
        }
    }

    #[inline(always)]
    fn store<T>(&self, out: &mut [T], place: impl Fn(&mut T) -> &mut E) {
        for (at, vector) in self.0.iter().enumerate() {
            vector.store(out, |item| place(item).coefficient_mut(at));
        }
    }
}
