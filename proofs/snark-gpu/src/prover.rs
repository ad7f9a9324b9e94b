//! Lets proofs take turns on the device.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ark_bn254::{Bn254, Fr};
use ark_ff::BigInt;
use parking_lot::{Mutex, MutexGuard};
use proofmill_core::{Code, Control, Result};
use proofmill_gpu::{Commands, Fault, Gpu, Profile, fault};
use proofmill_snark::{Sides, Sums};

use crate::Key;
use crate::plan::Plan;
use crate::rows::Rows;
use crate::session::{Job, Session};

/// The default memory on a card with memory of its own. It keeps a key of eight million constraints.
const DISCRETE_MEMORY_BYTES: u64 = 8 << 30;
/// The default on any other adapter, which takes its memory from the host.
const SHARED_MEMORY_BYTES: u64 = 1 << 30;
/// Failed allocations never lower the memory below this, with which a large proof already takes hundreds of parts.
const MIN_MEMORY_BYTES: usize = 16 << 20;
/// How long the prover makes do with less memory, after an allocation has failed.
const SHORTAGE_TIME: Duration = Duration::from_secs(600);
/// How often a proof that waits for its turn looks for a cancellation.
const CANCEL_CHECK_EVERY: Duration = Duration::from_millis(500);

/// The prover on one GPU adapter. Any number of threads may call it.
pub struct Prover {
    pub(crate) gpu: Gpu<Session>,
    pub(crate) turn: Mutex<()>,
    /// How many turns have ended in a fault.
    pub(crate) faults: AtomicUsize,
    pub(crate) memory_bytes: usize,
    /// The memory to use since an allocation failed, and when it failed.
    pub(crate) shortage: Mutex<Option<(usize, Instant)>>,
    is_profiling: bool,
}

/// What the device made of one witness.
pub struct Outcome {
    /// The sums, which are wrong if the device is faulty.
    pub sums: Sums<Bn254>,
    /// The time of each phase on the device, if the prover is [profiling](Prover::profiling).
    pub profile: Profile,
}

impl Prover {
    /// Finds the best adapter, or says why it cannot be used. The prover's buffers will take at most `memory_bytes`.
    pub fn find(memory_bytes: Option<u64>) -> Result<Self> {
        let gpu = Gpu::find()?;
        let default = if gpu.is_discrete() { DISCRETE_MEMORY_BYTES } else { SHARED_MEMORY_BYTES };
        let memory_bytes = usize::try_from(memory_bytes.unwrap_or(default)).unwrap_or(usize::MAX);
        Ok(Self {
            gpu,
            turn: Mutex::default(),
            faults: AtomicUsize::default(),
            memory_bytes,
            shortage: Mutex::default(),
            is_profiling: false,
        })
    }

    /// Has the prover time the phases of each proof.
    #[must_use]
    pub fn profiling(self) -> Self {
        Self { is_profiling: true, ..self }
    }

    /// The names of the adapter and of its graphics API.
    pub fn name(&self) -> String {
        self.gpu.name()
    }

    /// Whether the adapter is a software one, which runs on the CPU.
    pub fn is_software(&self) -> bool {
        self.gpu.is_software()
    }

    /// Opens the device and compiles the kernels now, instead of in the first proof.
    pub fn open(&self) -> Result<()> {
        self.gpu.open()
    }

    /// Forgets every key on the device.
    pub fn reset(&self) {
        self.gpu.reset();
    }

    /// Queues a fault. Each proof takes the oldest fault from the queue.
    pub fn inject(&self, fault: Fault) {
        self.gpu.inject(fault);
    }

    /// Computes what [`ProvingKey::sums`](proofmill_snark::ProvingKey::sums) does. The host's part of that runs while other
    /// proofs have the device. The device keeps the key for as long as it has room, and the host has the key too.
    pub fn sums(
        &self,
        key: &Arc<Key>,
        wires: &[BigInt<4>],
        sides: &Sides<Fr>,
        control: &Control,
    ) -> Result<Outcome> {
        assert_eq!(wires.len(), key.a.lists()[0].positions().end);
        let mut rows = Rows::new(&self.plan(key), key.rows, sides, control)?;
        let turn = self.wait_for_turn(control)?;
        // An earlier proof may just have found that the device has less memory.
        let plan = &self.plan(key);
        if !rows.suits(plan) {
            rows = Rows::new(plan, key.rows, sides, control)?;
        }
        let job = Job { key, plan, wires, rows: &rows, injected: self.gpu.next_fault() };
        let mut device_time = Duration::ZERO;
        let outcome = self.gpu.on_a_stream(|context, kernels, session| {
            let (started, mut commands) = (Instant::now(), Commands::new(context, control));
            if self.is_profiling {
                commands.start_clock();
            }
            let folded = session.prove(&mut commands, kernels, &job);
            if session.is_allocating {
                let less = (plan.memory_bytes / 2).max(MIN_MEMORY_BYTES).min(plan.memory_bytes);
                *self.shortage.lock() = Some((less, Instant::now()));
            }
            device_time = started.elapsed();
            Ok((folded?, commands.profile()?))
        });
        if outcome.as_ref().is_err_and(|why| why.code == Code::NoGpu) {
            self.faults.fetch_add(1, Relaxed);
        } else {
            control.add_gpu_time(device_time);
        }
        MutexGuard::unlock_fair(turn);
        let (folded, profile) = outcome?;
        Ok(Outcome { sums: folded.sums(), profile })
    }

    pub(crate) fn plan(&self, key: &Key) -> Plan {
        let shortage = self.shortage.lock().filter(|(_, since)| since.elapsed() < SHORTAGE_TIME);
        Plan::new(
            key,
            shortage.map_or(self.memory_bytes, |(bytes, _)| bytes),
            self.gpu.limits.binding,
        )
    }

    /// A device that hangs must not keep every waiting proof for its whole timeout. So a proof gives up once it has seen two others
    /// fail, of which the second had a newly opened device.
    fn wait_for_turn(&self, control: &Control) -> Result<MutexGuard<'_, ()>> {
        let faults_before = self.faults.load(Relaxed);
        loop {
            let turn = self.turn.try_lock_for(CANCEL_CHECK_EVERY);
            control.proceed()?;
            if self.faults.load(Relaxed) >= faults_before + 2 {
                return Err(fault("two proofs failed while this one waited"));
            }
            if let Some(turn) = turn {
                return Ok(turn);
            }
        }
    }
}
