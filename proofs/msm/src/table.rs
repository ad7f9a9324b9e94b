use ark_ec::short_weierstrass::Affine;
use ark_ff::Field;

use crate::buckets::tangent;
use crate::layout::Layout;
use crate::{Group, Lanes, Vector};

/// How many point doublings share one inversion.
const BATCH: usize = 512;

/// Precomputed multiples (*copies*) of each point, so that several digits of a scalar can share one
/// round's buckets.
pub(crate) struct Table<G: Group> {
    pub(crate) layout: Layout,
    /// All copies of the first point, then those of the second, and so on.
    pub(crate) points: Vec<Affine<G>>,
}

impl<G: Group> Table<G> {
    /// Builds the table. Returns `None` if `is_wanted` returns `false`, if memory cannot be
    /// allocated, or if a point has even order.
    pub(crate) fn build(
        bases: &[Affine<G>],
        layout: Layout,
        is_wanted: impl Fn() -> bool,
    ) -> Option<Self> {
        let mut points = Vec::new();
        points.try_reserve_exact(bases.len() * layout.copies).ok()?;
        for batch in bases.chunks(BATCH) {
            is_wanted().then_some(())?;
            match Vector::<G>::is_available() {
                true => append_copies::<G, Vector<G>>(batch, layout, &mut points),
                false => append_copies::<G, G::BaseField>(batch, layout, &mut points),
            }?;
        }
        Some(Self { layout, points })
    }
}

/// Appends the copies of each point.
fn append_copies<G: Group, V: Lanes<G::BaseField>>(
    batch: &[Affine<G>],
    Layout { bits, rounds, copies }: Layout,
    out: &mut Vec<Affine<G>>,
) -> Option<()> {
    let (start, first) = (out.len(), [batch[0].x, batch[0].y].map(|value| V::splat(&value)));
    let mut points = vec![first; batch.len().div_ceil(V::COUNT)];
    for (at, point) in batch.iter().enumerate() {
        out.extend(std::iter::repeat_n(point, copies));
        let [x, y] = &mut points[at / V::COUNT];
        x.set(at % V::COUNT, &point.x);
        y.set(at % V::COUNT, &point.y);
    }
    for copy in 1..copies {
        for _ in 0..bits * rounds {
            V::run(
                #[inline(always)]
                || double_all::<G, V>(&mut points),
            )?;
        }
        for at in 0..batch.len() {
            let [x, y] = points[at / V::COUNT].each_ref().map(|lanes| lanes.get(at % V::COUNT));
            out[start + at * copies + copy] = Affine::new_unchecked(x, y);
        }
    }
    Some(())
}

#[inline(always)]
fn double_all<G: Group, V: Lanes<G::BaseField>>(points: &mut [[V; 2]]) -> Option<()> {
    let (mut runs, mut tangents) = (V::splat(&G::BaseField::ONE), Vec::with_capacity(points.len()));
    for [x, y] in &*points {
        let (rise, run) = tangent::<G, V>(x, y);
        tangents.push((rise.times(&runs), run));
        runs = runs.times(&run);
    }
    let mut inverse = runs.inverses()?;
    for ([x, y], (scaled_rise, run)) in points.iter_mut().zip(&tangents).rev() {
        let slope = scaled_rise.times(&inverse);
        inverse = inverse.times(run);
        let doubled = slope.squared().minus(x).minus(x);
        (*x, *y) = (doubled, slope.times(&x.minus(&doubled)).minus(y));
    }
    Some(())
}
