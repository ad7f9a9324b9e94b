//! The GPU as the catalog sees it.

use std::any::Any;
use std::time::Duration;

use ark_bn254::Bn254;
use proofmill_core::{Code, Control, Error, Result, Statement, Witness};
use proofmill_snark::Blinding;
use proofmill_snark_gpu::Prover;
use proofmill_system::{GpuNeeds, GpuProofs, GpuProver, PreparedCircuit};

use crate::circom::PreparedCircom;
use crate::proving::Provable;
use crate::setup::PreparedKeys;

/// Groth16 on a GPU adapter.
pub struct Gpu(pub Prover);

impl GpuProver for Gpu {
    fn adapter_name(&self) -> String {
        self.0.name()
    }

    fn is_software(&self) -> bool {
        self.0.is_software()
    }

    fn needs(&self) -> GpuNeeds {
        GpuNeeds::WholeDevice
    }

    fn reset(&self) {
        self.0.reset();
    }

    fn prove_batch(
        &self,
        circuit: &dyn PreparedCircuit,
        _: &[u8],
        jobs: &[(&Statement, &Witness)],
        control: &Control,
    ) -> Result<GpuProofs> {
        let (circuit, mut device_time) = (on_bn254(circuit)?, Duration::ZERO);
        let prove = |(statement, secret): &(&Statement, &Witness)| {
            circuit.prove_with(statement, secret, control, &mut |warm, wires| {
                let outcome = self.0.sums(&warm.key, wires, &warm.sides(wires), control)?;
                device_time += outcome.device_time;
                // Either the key or the device is at fault, and only the CPU can tell which.
                let proof = warm.key.proof_from(outcome.sums, &Blinding::random()?);
                proof.map_err(|why| why.with_code(Code::FalseProof))
            })
        };
        let files = jobs.iter().map(prove).collect::<Result<_>>()?;
        Ok(GpuProofs { files, device_time })
    }
}

fn on_bn254(circuit: &dyn Any) -> Result<&dyn Provable<Bn254>> {
    let from_circom =
        circuit.downcast_ref::<PreparedCircom<Bn254>>().map(|it| it as &dyn Provable<_>);
    let from_setup = circuit.downcast_ref::<PreparedKeys<Bn254>>().map(|it| it as _);
    let other = || Error::new(Code::Internal, "only Groth16 on BN254 has this GPU path");
    from_circom.or(from_setup).ok_or_else(other)
}
