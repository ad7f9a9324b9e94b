//! The GPU as the catalog sees it.

use std::any::Any;

use proofmill_core::{Code, Error, ProofFile, Result, Statement, Witness, entropy};
use proofmill_system::{GpuProver, PreparedCircuit};

use super::{Gpu, Job};
use crate::system::{ZkbooCircuit, decode_repetitions};

impl GpuProver for Gpu {
    fn adapter_name(&self) -> String {
        self.name()
    }

    fn is_software(&self) -> bool {
        Gpu::is_software(self)
    }

    fn open(&self) -> Result<()> {
        Gpu::open(self)
    }

    fn prove_batch(
        &self,
        circuit: &dyn PreparedCircuit,
        options: &[u8],
        jobs: &[(&Statement, &Witness)],
    ) -> Result<Vec<Vec<u8>>> {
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
        self.prove(&jobs.collect::<Vec<_>>(), decode_repetitions(options)?)
    }
}
