//! What proving has in common for both kinds of circuit, and for both devices.

use ark_bn254::Bn254;
use proofmill_circom::{Curve, Value};
use proofmill_core::{Control, Result, Statement, Witness};
use proofmill_snark::{Curve as _, Proof};
use proofmill_system::GpuPath;

use crate::tables::WarmKey;

/// A circuit that computes its wires on the CPU, and leaves the proof to any device.
pub(crate) trait Provable<C: Curve> {
    /// Makes the proof file. `prove` gets the key and every wire's value.
    fn prove_with(
        &self,
        statement: &Statement,
        secret: &Witness,
        control: &Control,
        prove: &mut ProveWires<C>,
    ) -> Result<Vec<u8>>;
}

pub(crate) type ProveWires<'a, C> = dyn FnMut(&WarmKey<C>, &[Value]) -> Result<Proof<C>> + 'a;

pub(crate) fn gpu_path<C: Curve>() -> GpuPath {
    if C::NAME == Bn254::NAME { GpuPath::Present } else { GpuPath::CpuInstead }
}
