//! A key that is used twice is likely to be used again, and gets tables of multiples of its points.
//! Building the tables costs as much as dozens of proofs, so a background thread does it and no job waits.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use proofmill_circom::{Curve, Value};
use proofmill_core::{Control, Result};
use proofmill_snark::{Matrices, Proof, ProvingKey};

/// With this many copies of each point, counting the key's own, the tables take under three times the key.
/// Twice as many copies would save only a twentieth of the additions.
const MAX_COPIES: usize = 4;

/// Held while tables are built, so that a process builds for one key at a time.
static BUILDING: Mutex<()> = Mutex::new(());

/// A proving key as it is read, with its circuit's matrices.
pub(crate) type LoadedKey<C> =
    (ProvingKey<C>, Matrices<<C as ark_ec::pairing::Pairing>::ScalarField>);

/// A loaded proving key, which builds its tables in the background after its second proof.
pub(crate) struct WarmKey<C: Curve> {
    pub(crate) key: Arc<ProvingKey<C>>,
    matrices: Matrices<C::ScalarField>,
    copies: usize,
    uses: AtomicU64,
}

fn table_bytes<C: Curve>(key: &ProvingKey<C>, copies: usize) -> usize {
    key.a.table_bytes(copies) + key.b.table_bytes(copies) + key.c.table_bytes(copies)
}

/// Builds the tables, and stops early if nothing else holds the key any more.
fn build_tables<C: Curve>(key: &Arc<ProvingKey<C>>, copies: usize) {
    let is_wanted = || Arc::strong_count(key) > 1;
    key.c.build_table(copies, is_wanted);
    key.a.build_table(copies, is_wanted);
    key.b.build_table(copies, is_wanted);
}

impl<C: Curve> WarmKey<C> {
    /// Plans the largest tables that fit `budget` bytes.
    pub(crate) fn new((key, matrices): LoadedKey<C>, budget: u64) -> Self {
        let copies =
            (2..=MAX_COPIES).rev().find(|&copies| table_bytes(&key, copies) as u64 <= budget);
        Self { key: key.into(), matrices, copies: copies.unwrap_or(1), uses: AtomicU64::new(0) }
    }

    /// The memory for the tables, whether or not they are built yet.
    pub(crate) fn table_bytes(&self) -> usize {
        table_bytes(&self.key, self.copies)
    }

    /// The rows' [`Sides`](proofmill_snark::Sides) for these wires.
    pub(crate) fn sides(
        &self,
        wires: &[Value],
    ) -> impl Fn(usize, &mut [[C::ScalarField; 2]]) + Sync {
        |first_row, sides| self.matrices.evaluate(wires, first_row, sides)
    }

    /// Proves on the CPU. Only such proofs lead to tables.
    pub(crate) fn prove(&self, wires: &[Value], control: &Control) -> Result<Proof<C>> {
        self.key.prove(wires, &self.sides(wires), control).inspect(|_| self.count_a_use())
    }

    fn count_a_use(&self) {
        if self.uses.fetch_add(1, Relaxed) == 1 && self.table_bytes() > 0 {
            let (key, copies) = (Arc::downgrade(&self.key), self.copies);
            let build = move || {
                let _turn = BUILDING.lock();
                key.upgrade().inspect(|key| build_tables(key, copies));
            };
            // Without a thread there are no tables, and proofs only take longer.
            std::thread::Builder::new().name("tables".into()).spawn(build).ok();
        }
    }

    pub(crate) fn build_now(&self) {
        let _turn = BUILDING.lock();
        build_tables(&self.key.clone(), self.copies);
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use ark_bn254::{Bn254, G1Affine, G2Affine};
    use ark_ec::AffineRepr;
    use proofmill_msm::{Group, PointList, write_point};
    use proofmill_snark::{Shape, VerifyingKey};

    use super::*;

    #[test]
    fn the_second_use_builds_the_tables() {
        fn list<G: Group>(count: usize) -> PointList<G> {
            let mut bytes = Vec::new();
            (0..count).for_each(|_| write_point(&G::GENERATOR, &mut bytes));
            PointList::new(bytes.into(), 0, 1).unwrap()
        }
        let (one, two) = (G1Affine::generator(), G2Affine::generator());
        let key =
            VerifyingKey::<Bn254> { alpha: one, beta: two, gamma: two, delta: two, ic: vec![one] };
        let key = ProvingKey::new(&key, 1, [0, 0, 100].map(list), list(0));
        let matrices = Matrices::from_entries(&[], Shape { wires: 1, public_wires: 1, rows: 1 });
        let warm = WarmKey::new((key, matrices), u64::MAX);

        let turn = BUILDING.lock();
        warm.count_a_use();
        assert_eq!(Arc::weak_count(&warm.key), 0, "a builder waits");
        warm.count_a_use();
        assert_eq!(Arc::weak_count(&warm.key), 1, "no builder waits");
        drop(turn);
        let started = Instant::now();
        while !warm.key.c.has_table() {
            assert!(started.elapsed() < Duration::from_secs(120));
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
