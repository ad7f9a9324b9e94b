//! The GPU as the catalog sees it.

use std::any::Any;

use ark_bn254::{Bn254, G2Affine};
use proofmill_core::{Code, Control, Error, Result, Statement, Witness};
use proofmill_snark::Blinding;
use proofmill_snark_gpu::Prover;
use proofmill_system::{GpuNeeds, GpuProver, PreparedCircuit};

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

    fn open(&self) -> Result<()> {
        self.0.open()
    }

    fn opens_quickly(&self) -> bool {
        false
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
    ) -> Result<Vec<Vec<u8>>> {
        let circuit = on_bn254(circuit)?;
        let prove = |(statement, secret): &(&Statement, &Witness)| {
            circuit.prove_with(statement, secret, control, &mut |warm, wires| {
                let outcome = self.0.sums(&warm.key, wires, &warm.sides(wires), control)?;
                let b = outcome.sums.b;
                let proof = warm.key.proof_from(outcome.sums, &Blinding::random()?);
                proof.map_err(|why| whose_fault(why, b.into()))
            })
        };
        jobs.iter().map(prove).collect()
    }
}

/// Sorts out why some sums gave no proof, from the sum in G2.
///
/// A key's points are only known to be on the curve. Outside the subgroup, the two devices can rightly differ, because only the CPU uses
/// the endomorphism. No fault gives such a sum: it gives a point off the curve, or another one in the subgroup. So a tenant cannot
/// frame the GPU with such a key.
fn whose_fault(why: Error, b: G2Affine) -> Error {
    match b.is_on_curve() && !b.is_in_correct_subgroup_assuming_on_curve() {
        true => why.in_field("device"),
        false => why.with_code(Code::FalseProof),
    }
}

fn on_bn254(circuit: &dyn Any) -> Result<&dyn Provable<Bn254>> {
    let from_circom =
        circuit.downcast_ref::<PreparedCircom<Bn254>>().map(|it| it as &dyn Provable<_>);
    let from_setup = circuit.downcast_ref::<PreparedKeys<Bn254>>().map(|it| it as _);
    let other = || Error::new(Code::Internal, "only Groth16 on BN254 has this GPU path");
    from_circom.or(from_setup).ok_or_else(other)
}

#[cfg(test)]
#[test]
fn a_sum_outside_the_subgroup_is_the_keys_fault_and_one_off_the_curve_may_be_the_gpus() {
    let sorted = |b| whose_fault(Error::invalid("circuit", "no proof"), b);
    let of_a_bad_key = sorted(crate::tests::outside_the_subgroup());
    assert_eq!((of_a_bad_key.code, of_a_bad_key.field), (Code::InvalidField, Some("device")));
    assert_eq!(sorted(G2Affine::new_unchecked(1.into(), 1.into())).code, Code::FalseProof);
}
