use ark_ec::short_weierstrass::Affine;
use ark_ff::Field;

use crate::buckets::tangent;
use crate::layout::Layout;
use crate::{Arithmetic, Group};

/// How many points are doubled to one inversion.
const BATCH: usize = 512;

/// Multiples of each point, so that several digits of its scalar can share one round's buckets.
pub(crate) struct Table<G: Group> {
    pub(crate) layout: Layout,
    /// All copies of the first point, then those of the second, and so on.
    pub(crate) points: Vec<Affine<G>>,
}

impl<G: Group> Table<G> {
    /// `None` if it is no longer wanted, memory is short, or a point has an even order.
    pub(crate) fn build(
        bases: &[Affine<G>],
        layout: Layout,
        is_wanted: impl Fn() -> bool,
    ) -> Option<Self> {
        let mut points = Vec::new();
        points.try_reserve_exact(bases.len() * layout.copies).ok()?;
        for batch in bases.chunks(BATCH) {
            is_wanted().then_some(())?;
            let mut copies = vec![batch.to_vec()];
            for copy in 1..layout.copies {
                let mut next = copies[copy - 1].clone();
                (0..layout.bits * layout.rounds).try_for_each(|_| double_all(&mut next))?;
                copies.push(next);
            }
            points.extend((0..batch.len()).flat_map(|at| copies.iter().map(move |copy| copy[at])));
        }
        Some(Self { layout, points })
    }
}

fn double_all<G: Group>(points: &mut [Affine<G>]) -> Option<()> {
    let (mut runs, mut tangents) = (G::BaseField::ONE, Vec::with_capacity(points.len()));
    for point in &*points {
        let (rise, run) = tangent::<G>(&point.x, &point.y);
        tangents.push((rise.times(&runs), run));
        runs = runs.times(&run);
    }
    let mut inverse = runs.inverse()?;
    for (point, (scaled_rise, run)) in points.iter_mut().zip(&tangents).rev() {
        let slope = scaled_rise.times(&inverse);
        inverse = inverse.times(run);
        let x = slope.squared().minus(&point.x).minus(&point.x);
        *point = Affine::new_unchecked(x, slope.times(&point.x.minus(&x)).minus(&point.y));
    }
    Some(())
}
