//! Proving on a GPU.

use proofmill_core::{Code, Control, Error, Result, Statement, Witness};
use proofmill_system::{GPU_STREAMS, GpuProver};

use crate::{Catalog, Circuit, System, features};

/// A GPU adapter, with the prover of each system that can use it. There is at least one prover.
pub struct Gpu(Vec<(&'static str, Box<dyn GpuProver>)>);

impl Gpu {
    /// How many batches at once keep a GPU busy.
    pub const STREAMS: usize = GPU_STREAMS;

    /// Opens the device now, instead of for the first batch. Opening takes up to about a second.
    pub fn open(&self) -> Result<()> {
        self.0.iter().try_for_each(|(_, prover)| prover.open())
    }

    /// The names of the adapter and of its graphics API.
    pub fn name(&self) -> String {
        self.0[0].1.adapter_name()
    }

    /// Whether the adapter is a software one, which runs on the CPU.
    pub fn is_software(&self) -> bool {
        self.0[0].1.is_software()
    }
}

impl System {
    /// The error for a request to use a GPU that this system, or this circuit of it, has no path for.
    pub fn no_gpu_path(&self, circuit: Option<&str>) -> Error {
        let what = circuit.filter(|_| self.has_gpu_path).unwrap_or(self.name);
        let message = format!("{what} has no GPU path, so it can be proved only on the CPU");
        Error::new(Code::NoGpu, message).in_field("device")
    }
}

impl Catalog {
    /// Finds the best adapter, which may be a software one, or says why no system can use any.
    pub fn find_gpu(&self) -> Result<Gpu> {
        let (mut provers, mut first_error) = (Vec::new(), None);
        for system in &self.systems {
            match system.object().find_gpu() {
                Some(Ok(prover)) => provers.push((system.name, prover)),
                Some(Err(error)) => first_error = first_error.or(Some(error)),
                None => {}
            }
        }
        if provers.is_empty() {
            return Err(first_error.unwrap_or_else(features::no_gpu));
        }
        #[cfg(all(feature = "faults", feature = "gpu"))]
        provers.iter().for_each(|(_, prover)| crate::faults::inject(&**prover));
        Ok(Gpu(provers))
    }

    /// Does what [`prove`](Self::prove) does, for a batch of plans that have a GPU path and share their
    /// circuit, system, parameters and options. Makes all of their proofs or none.
    pub fn prove_on_gpu(
        &self,
        gpu: &Gpu,
        circuit: &Circuit,
        options: &[u8],
        jobs: &[(&Statement, &Witness)],
    ) -> Result<Vec<Vec<u8>>> {
        let Some((statement, _)) = jobs.first() else { return Ok(Vec::new()) };
        let circuit = self.resolve_system(circuit, Some(&statement.system))?;
        let prover = gpu.0.iter().find(|(system, _)| *system == circuit.system.name);
        let (_, prover) = prover.ok_or_else(|| circuit.system.no_gpu_path(None))?;
        let prepared = self.prepare_to_prove(&circuit, &statement.params, &Control::default())?;
        let files = prover.prove_batch(&*prepared, options, jobs)?;
        #[cfg(feature = "faults")]
        let files = files.into_iter().map(crate::faults::flip_a_bit).collect();
        Ok(files)
    }
}
