//! The GPU as the catalog sees it.

use std::any::Any;
use std::time::Instant;

use proofmill_core::{Code, Control, Error, ProofFile, Result, Statement, Witness, entropy};
use proofmill_system::{GpuNeeds, GpuProver, PreparedCircuit};

use super::{Gpu, Job};
use crate::system::{ZkbooCircuit, decode_repetitions};

/// A proof of one SHA-256 block at 128 bits takes one place.
const PROOF_BYTES_PER_PLACE: u64 = 700_000;

impl GpuProver for Gpu {
    fn adapter_name(&self) -> String {
        self.device.name()
    }

    fn is_software(&self) -> bool {
        self.device.is_software()
    }

    fn needs(&self) -> GpuNeeds {
        GpuNeeds::Batches { proof_bytes_per_place: PROOF_BYTES_PER_PLACE }
    }

    fn open(&self) -> Result<()> {
        self.device.open()
    }

    fn reset(&self) {
        self.device.reset();
    }

    fn prove_batch(
        &self,
        circuit: &dyn PreparedCircuit,
        options: &[u8],
        jobs: &[(&Statement, &Witness)],
        control: &Control,
    ) -> Result<Vec<Vec<u8>>> {
        let started = Instant::now();
        let circuit: &ZkbooCircuit = (circuit as &dyn Any)
            .downcast_ref()
            .ok_or_else(|| Error::new(Code::Internal, "another system prepared this circuit"))?;
        let prepare = |(statement, _): &(&Statement, _)| {
            let wires = circuit.relation.claim(&statement.public)?;
            Ok((wires, ProofFile::header_of(statement), entropy()?))
        };
        let prepared = jobs.iter().map(prepare).collect::<Result<Vec<_>>>()?;
        let jobs = prepared.iter().zip(jobs).map(|((wires, header, entropy), (_, witness))| Job {
            instance: circuit.instance(wires, header),
            input: witness.expose(),
            entropy,
        });
        let files = self.prove(&jobs.collect::<Vec<_>>(), decode_repetitions(options)?)?;
        control.add_gpu_time(started.elapsed());
        Ok(files)
    }
}
