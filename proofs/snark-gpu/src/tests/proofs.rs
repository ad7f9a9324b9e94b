//! Whole proofs against the CPU's.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use proofmill_core::{Code, Control, Result};
use proofmill_gpu::{Commands, Context, Fault, Stream};
use proofmill_snark::Blinding;

use super::chain::Chain;
use super::{prover, with_memory};
use crate::Prover;
use crate::rows::Rows;
use crate::scratch::{Buffer, Scratch};
use crate::session::{Job, Session};

static MIXED: LazyLock<Chain> = LazyLock::new(|| chain(300, 700));

fn chain(length: usize, bits: usize) -> Chain {
    Chain::new(length, bits, &Control::with_threads(2))
}

/// Whether the GPU makes the CPU's proof, with the same blinding.
fn agrees(prover: &Prover, chain: &Chain) -> Result<bool> {
    let (Chain { key, wires, .. }, control) = (chain, &Control::default());
    let blinding = Blinding::random()?;
    let on_gpu =
        key.proof_from(prover.sums(key, wires, &chain.sides(), control)?.sums, &blinding)?;
    let on_cpu = key.proof_from(key.sums(wires, &chain.sides(), control)?, &blinding)?;
    chain.verify(on_cpu.clone());
    Ok(on_gpu == on_cpu)
}

fn inspect<T>(prover: &Prover, look: impl FnOnce(&Session) -> T) -> T {
    prover.gpu.on_a_stream(|_, _, session| Ok(look(session))).unwrap()
}

/// Makes a right proof within the prover's memory, and returns how many bytes of the key it uploaded.
fn uploads(prover: &Prover, chain: &Chain) -> usize {
    let before = inspect(prover, |session| session.cache.loaded_bytes);
    assert_eq!(agrees(prover, chain), Ok(true));
    inspect(prover, |Session { cache, scratch, .. }| {
        assert!(cache.bytes() + scratch.as_ref().map_or(0, Scratch::bytes) <= prover.memory_bytes);
        cache.loaded_bytes - before
    })
}

fn assert_is_clear(context: &Context, session: &mut Session) -> Result<()> {
    let scratch = session.scratch.take().unwrap();
    scratch[Buffer::Upload].unmap();
    for buffer in Buffer::ALL {
        let bytes = match buffer {
            Buffer::Download => {
                Commands::new(context, &Control::default()).map([&scratch[buffer]], || ())?;
                scratch[buffer].get_mapped_range(..).unwrap().to_vec()
            }
            _ => context.read(&scratch[buffer])?,
        };
        assert!(bytes.iter().all(|&byte| byte == 0), "{buffer:?}");
    }
    Ok(())
}

fn assert_holds_no_witness(prover: &Prover) {
    prover.gpu.on_a_stream(|context, _, session| assert_is_clear(context, session)).unwrap();
}

#[test]
fn with_the_same_blinding_the_proof_is_the_cpus() {
    let prover = prover();
    println!("adapter: {}", prover.name());
    // The fourth has as many rows as it needs, and the fifth has more than one piece of them.
    for (length, bits) in [(0, 0), (1, 0), (0, 50), (62, 0), (100, 5000)] {
        assert_eq!(agrees(&prover, &chain(length, bits)), Ok(true), "{length} and {bits}");
    }
}

#[test]
fn a_key_is_uploaded_once_and_leaves_with_the_hosts_copy() {
    let (prover, other) = (prover(), chain(200, 0));
    let bytes = uploads(&prover, &MIXED);
    assert!(uploads(&prover, &other) > 0);
    assert_eq!([uploads(&prover, &MIXED), uploads(&prover, &other)], [0, 0]);
    drop(other);
    uploads(&prover, &MIXED);
    assert_eq!(inspect(&prover, |session| session.cache.bytes()), bytes);
}

#[test]
fn a_key_that_needs_room_drives_out_the_one_that_was_used_longest_ago() {
    let (mut prover, [first, second, third]) = (prover(), [(); 3].map(|()| chain(10, 1500)));
    with_memory(&mut prover, 2_500_000);
    let bytes = uploads(&prover, &first);
    let order = [&second, &first, &third, &first, &second];
    assert_eq!(order.map(|chain| uploads(&prover, chain)), [bytes, 0, bytes, 0, bytes]);
}

#[test]
fn a_key_that_is_too_large_is_processed_in_parts() {
    let (mut prover, chain) = (prover(), chain(300, 3700));
    for (memory_bytes, device_transforms) in [(2_000_000, true), (1_000_000, false)] {
        with_memory(&mut prover, memory_bytes);
        let plan = prover.plan(&chain.key);
        assert!(plan.parts(chain.wires.len()).count() > 4);
        assert_eq!(plan.rows > 0, device_transforms);
        let [all, again] = [(); 2].map(|()| uploads(&prover, &chain));
        assert!(0 < again && again < all, "{again} of {all}");
    }
}

#[test]
fn no_witness_stays_on_the_device_after_a_proof_or_a_cancellation() {
    let mut prover = prover();
    let time = {
        uploads(&prover, &MIXED);
        let started = Instant::now();
        uploads(&prover, &MIXED);
        started.elapsed()
    };
    assert_holds_no_witness(&prover);

    // Wherever a cancellation falls, it leaves no half of a buffer in the cache.
    let mut cancelled_on_the_device = 0;
    for sixteenths in [0, 1, 2, 4, 8] {
        with_memory(&mut prover, 1 << 30);
        let (control, chain) = (Control::default(), &*MIXED);
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| (std::thread::sleep(time * sixteenths / 16), control.cancel()));
            prover.sums(&chain.key, &chain.wires, &chain.sides(), &control).map(drop)
        });
        let is_cancelled = outcome.is_err_and(|why| why.code == Code::Cancelled);
        cancelled_on_the_device += usize::from(is_cancelled && !control.gpu_time().is_zero());
        if inspect(&prover, |session| session.scratch.is_some()) {
            assert_holds_no_witness(&prover);
        }
        uploads(&prover, chain);
    }
    assert!(cancelled_on_the_device > 0);
}

#[test]
fn the_hosts_work_does_not_wait_for_the_device() {
    let (prover, chain, control) = (&*prover(), &*MIXED, Control::default());
    let (evaluated, has_evaluated) = mpsc::channel();
    let sides = |first_row, sides: &mut _| (chain.sides()(first_row, sides), evaluated.send(())).0;
    let _another_proof = prover.turn.lock();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| prover.sums(&chain.key, &chain.wires, &sides, &control));
        let in_time = has_evaluated.recv_timeout(Duration::from_secs(60));
        control.cancel();
        assert_eq!(waiting.join().unwrap().err().map(|why| why.code), Some(Code::Cancelled));
        assert_eq!(in_time, Ok(()));
    });
}

#[test]
fn a_proof_stops_waiting_for_a_device_that_keeps_failing() {
    let (prover, chain) = (&*prover(), &*MIXED);
    let _a_hung_proof = prover.turn.lock();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| agrees(prover, chain));
        while !waiting.is_finished() {
            prover.faults.fetch_add(1, Relaxed);
            std::thread::sleep(Duration::from_millis(50));
        }
        assert_eq!(waiting.join().unwrap().unwrap_err().code, Code::NoGpu);
    });
}

#[test]
fn a_proof_that_failed_is_wiped_too() {
    let (prover, Chain { key, wires, .. }, control) = (prover(), &*MIXED, Control::default());
    let plan = &prover.plan(key);
    let rows = &Rows::new(plan, key.rows, &MIXED.sides(), &control).unwrap();
    let (job, mut is_checked) =
        (Job { key, plan, wires, rows, injected: Some(Fault::Commands) }, false);
    let outcome = prover.gpu.on_a_stream(|context, kernels, session| {
        assert!(session.prove(&mut Commands::new(context, &control), kernels, &job).is_err());
        session.wipe(context)?;
        assert_is_clear(context, session).map(|()| is_checked = true)
    });
    assert!(outcome.is_err() && is_checked);
}

#[test]
fn a_fault_spoils_only_its_own_proof_and_a_failed_allocation_halves_the_memory() {
    let prover = prover();
    for (fault, memory_bytes) in [
        (Fault::LostDevice, 1 << 30),
        (Fault::Allocation, 1 << 29),
        (Fault::KeyAllocation, 1 << 28),
    ] {
        let chain = chain(20, 20);
        prover.inject(fault);
        let error = agrees(&prover, &chain).unwrap_err();
        assert!(
            error.code == Code::NoGpu && error.message.starts_with("the GPU failed"),
            "{error}"
        );
        assert_eq!(prover.plan(&chain.key).memory_bytes, memory_bytes);
        assert_eq!(agrees(&prover, &chain), Ok(true));
    }
}
