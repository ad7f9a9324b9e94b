use crate::{Limits, System};

/// Every system in this build, each with its own limits. A circuit's default system is the first that
/// proves it, unless a system claims the circuit in its `default_for`.
pub(crate) fn systems(limits: &Limits) -> Vec<System> {
    vec![
        System::new(proofmill_zkboo::Zkboo { max_repetitions: limits.repetitions }),
        System::new(proofmill_vole::Vole { max_committed_bits: limits.committed_bits }),
        #[cfg(feature = "groth16")]
        System::new(proofmill_groth16::Groth16 {
            wasm_limits: proofmill_groth16::WasmLimits {
                time: limits.wasm_time,
                memory_bytes: limits.wasm_memory_bytes,
            },
        }),
        #[cfg(feature = "stark")]
        System::new(proofmill_stark::Stark),
        #[cfg(feature = "bulletproofs")]
        System::new(proofmill_bulletproofs::Bulletproofs),
        #[cfg(feature = "recursive")]
        System::new(proofmill_recursive::system::Recursive { max_steps: limits.steps }),
        #[cfg(feature = "faults")]
        System::new(crate::faults::FakeLong),
    ]
}
