//! Many affine points that all take the same step at once, and so share one field inversion.

use ark_ff::Field;
use proofmill_core::Wiped;

use crate::buckets::tangent;
use crate::{Group, Lanes};

/// Points as `[x, y]`, one per lane. None may be at infinity, before a step or after it.
pub(crate) struct Batch<G, V: Copy> {
    pub(crate) points: Wiped<[V; 2]>,
    /// For each point, its line's `rise` times the `run` of every earlier point, and its own `run`.
    slopes: Wiped<[V; 2]>,
    group: std::marker::PhantomData<G>,
}

impl<G: Group, V: Lanes<G::BaseField>> Batch<G, V> {
    /// Spare lanes get the group's generator.
    pub(crate) fn new(points: &[[G::BaseField; 2]]) -> Self {
        let filler = [G::GENERATOR.x, G::GENERATOR.y].map(|value| V::splat(&value));
        let vectors = || Wiped::new(points.len().div_ceil(V::COUNT), filler);
        let mut batch = Self { points: vectors(), slopes: vectors(), group: Default::default() };
        for (at, point) in points.iter().enumerate() {
            for (vector, coordinate) in batch.points[at / V::COUNT].iter_mut().zip(point) {
                vector.set(at % V::COUNT, coordinate);
            }
        }
        batch
    }

    pub(crate) fn point(&self, at: usize) -> [G::BaseField; 2] {
        self.points[at / V::COUNT].each_ref().map(|vector| vector.get(at % V::COUNT))
    }

    /// Doubles each point. Returns `None` if one has the order 2.
    #[inline(never)]
    pub(crate) fn double(&mut self) -> Option<()> {
        self.step(
            #[inline(always)]
            |_, [x, y]| tangent::<G, V>(x, y),
            #[inline(always)]
            |_, x| x.plus(x),
        )
    }

    /// Adds to each point, or subtracts from it, the point at the same place in `xs` and `ys`. Returns `None` if
    /// two such points have the same `x`.
    #[inline(never)]
    pub(crate) fn add(&mut self, xs: &[V], ys: &[V], is_negative: bool) -> Option<()> {
        self.step(
            #[inline(always)]
            |at, [x, y]| {
                let rise = if is_negative { y.plus(&ys[at]) } else { y.minus(&ys[at]) };
                (rise, x.minus(&xs[at]))
            },
            #[inline(always)]
            |at, x| x.plus(&xs[at]),
        )
    }

    /// Each point is added to another. `line` gives the slope between the two, as `(rise, run)`.
    #[inline(always)]
    fn step(
        &mut self,
        line: impl Fn(usize, &[V; 2]) -> (V, V),
        sum_of_xs: impl Fn(usize, &V) -> V,
    ) -> Option<()> {
        let (points, slopes) = (&mut self.points[..], &mut self.slopes[..]);
        V::run(
            #[inline(always)]
            || {
                let mut runs = V::splat(&G::BaseField::ONE);
                for (at, (point, slope)) in points.iter().zip(&mut *slopes).enumerate() {
                    let (rise, run) = line(at, point);
                    *slope = [rise.times(&runs), run];
                    runs = runs.times(&run);
                }
                // Each stage is a separate pass, so that neighbouring multiplications are independent.
                let mut inverse = runs.inverses()?;
                for [slope, run] in slopes.iter_mut().rev() {
                    *slope = slope.times(&inverse);
                    inverse = inverse.times(run);
                }
                for (at, ([x, _], [slope, shift])) in
                    points.iter_mut().zip(&mut *slopes).enumerate()
                {
                    let new_x = slope.squared().minus(&sum_of_xs(at, x));
                    (*shift, *x) = (x.minus(&new_x), new_x);
                }
                for ([_, y], [slope, shift]) in points.iter_mut().zip(&*slopes) {
                    *y = slope.times(shift).minus(y);
                }
                Some(())
            },
        )
    }
}
