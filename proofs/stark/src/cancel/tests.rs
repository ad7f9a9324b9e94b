//! Each part gives Plonky3's results, and can be stopped in the middle of its work.

use std::panic::{catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use p3_challenger::GrindingChallenger;
use p3_commit::Mmcs;
use p3_dft::TwoAdicSubgroupDft;
use p3_goldilocks::Goldilocks;
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;
use proofmill_core::{Code, Control, Result};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::dft::MAX_PIECE_HEIGHT;
use super::{Cancellable, NEVER, Proceed, catch};
use crate::config::{Dft, SALT_ELEMENTS, challenger, trees};

/// Runs `work`, and cancels it once it has made `allowed` checks. Returns the checks made in all.
pub(crate) fn cancelling_after<T>(
    allowed: usize,
    work: impl FnOnce(Proceed) -> Result<T>,
) -> (Result<T, Code>, usize) {
    let (control, checks) = (Control::default(), AtomicUsize::new(0));
    let outcome = work(&|| {
        if checks.fetch_add(1, Relaxed) == allowed {
            control.cancel();
        }
        control.proceed()
    });
    (outcome.map_err(|error| error.code), checks.into_inner())
}

fn assert_stops_after(allowed: usize, work: impl FnOnce(Proceed)) {
    let stopped = cancelling_after(allowed, |proceed| {
        catch(|| {
            work(proceed);
            Ok(())
        })
    });
    assert_eq!(stopped, (Err(Code::Cancelled), allowed + 1));
}

fn matrix(height: usize) -> RowMajorMatrix<Goldilocks> {
    RowMajorMatrix::rand(&mut StdRng::seed_from_u64(1), height, 2)
}

#[test]
fn a_tall_transform_is_done_in_pieces_with_the_same_result() {
    let tall = matrix(4 * MAX_PIECE_HEIGHT);
    let transform = |proceed: Proceed| {
        Cancellable::new(Dft::default(), proceed).dft_batch(tall.clone()).to_row_major_matrix()
    };
    assert!(transform(NEVER) == Dft::default().dft_batch(tall.clone()).to_row_major_matrix());
    assert_stops_after(4, |proceed| drop(transform(proceed)));
}

#[test]
fn an_extension_checks_in_every_coset_with_the_same_result() {
    let (bits, shift) = (5, Goldilocks::new(7));
    let extend = |proceed: Proceed| {
        let dft = Cancellable::new(Dft::default(), proceed);
        dft.coset_lde_batch(matrix(64), bits, shift).to_row_major_matrix()
    };
    let plain = Dft::default().coset_lde_batch(matrix(64), bits, shift);
    assert_eq!(extend(NEVER), plain.to_row_major_matrix());
    assert_stops_after(1 << bits, |proceed| drop(extend(proceed)));
}

#[test]
fn a_tree_stops_among_its_salts_and_among_its_hashes() {
    let height = 1024;
    for allowed in [height, height * SALT_ELEMENTS + 10] {
        assert_stops_after(allowed, |proceed| {
            drop(trees(proceed).unwrap().0.commit_matrix(matrix(height)));
        });
    }
}

#[test]
fn the_salts_are_those_of_the_generator_inside() {
    let mut plain = StdRng::seed_from_u64(1);
    let mut wrapped = Cancellable::new(StdRng::seed_from_u64(1), NEVER);
    let draw = |generator: &mut dyn Rng| {
        let mut bytes = [0; 32];
        generator.fill_bytes(&mut bytes);
        (bytes, generator.next_u32(), generator.next_u64())
    };
    assert_eq!(draw(&mut wrapped), draw(&mut plain));
}

#[test]
fn grinding_stops() {
    assert_stops_after(100, |proceed| {
        let _: Goldilocks = challenger(b"", proceed).grind(24);
    });
}

#[test]
fn a_real_panic_is_not_taken_for_a_cancellation() {
    let panic = catch_unwind(|| catch::<()>(|| resume_unwind(Box::new("a bug")))).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"a bug"));
}
