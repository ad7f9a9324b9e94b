//! Proving on a GPU.

use proofmill_core::{Code, Control, Error, Result, Statement, Witness};
use proofmill_system::{GPU_STREAMS, GpuNeeds, GpuProver};

use crate::{Catalog, Circuit, System, features};

/// A GPU adapter, with each system's prover on it, or the reason that the system cannot use it. At least one system can.
pub struct Gpu(Vec<(&'static str, Result<Box<dyn GpuProver>>)>);

impl Gpu {
    /// How many batches at once keep a GPU busy.
    pub const STREAMS: usize = GPU_STREAMS;

    /// Opens the device now, for the systems that are quick to open it. That takes up to about a second.
    pub fn open(&self) -> Result<()> {
        self.provers().filter(|prover| prover.opens_quickly()).try_for_each(|prover| prover.open())
    }

    /// Opens the device for the slow systems too. A system that fails then counts as unable to use the adapter.
    #[must_use]
    pub fn open_for_each_system(self) -> Self {
        let open = |prover: Box<dyn GpuProver>| prover.open().map(|()| prover);
        Self(self.0.into_iter().map(|(system, prover)| (system, prover.and_then(open))).collect())
    }

    /// The names of the adapter and of its graphics API.
    pub fn name(&self) -> String {
        self.provers().next().map(|prover| prover.adapter_name()).unwrap_or_default()
    }

    /// Whether the adapter is a software one, which runs on the CPU.
    pub fn is_software(&self) -> bool {
        #[cfg(feature = "faults")]
        if crate::faults::hides_a_software_adapter() {
            return false;
        }
        self.provers().any(|prover| prover.is_software())
    }

    /// What to do, if the machine has a card that was not found.
    pub fn missed_card(&self) -> Option<String> {
        #[cfg(feature = "gpu")]
        return proofmill_gpu::missed_card();
        #[cfg(not(feature = "gpu"))]
        None
    }

    /// The systems that have a GPU path, each with the reason that it cannot use this adapter, if it cannot.
    pub fn systems(&self) -> impl Iterator<Item = (&'static str, Option<&Error>)> {
        self.0.iter().map(|(system, prover)| (*system, prover.as_ref().err()))
    }

    /// What a system needs of the device. `None` if the system cannot use this adapter.
    pub fn needs(&self, system: &str) -> Option<GpuNeeds> {
        self.prover(system)?.as_ref().ok().map(|prover| prover.needs())
    }

    /// Has a system forget all that it keeps on the device, because a proof from it was wrong.
    pub fn reset(&self, system: &str) {
        self.prover(system).into_iter().flatten().for_each(|prover| prover.reset());
    }

    fn prover(&self, system: &str) -> Option<&Result<Box<dyn GpuProver>>> {
        self.0.iter().find(|(name, _)| *name == system).map(|(_, prover)| prover)
    }

    fn provers(&self) -> impl Iterator<Item = &dyn GpuProver> {
        self.0.iter().filter_map(|(_, prover)| prover.as_deref().ok())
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
        let find = |system: &System| {
            let found = system.object().find_gpu(self.limits.gpu_memory_bytes)?;
            #[cfg(feature = "faults")]
            let found = crate::faults::check_adapter_suits(system.name).and(found);
            Some((system.name, found))
        };
        let gpu = Gpu(self.systems.iter().filter_map(find).collect());
        if gpu.provers().next().is_none() {
            return Err(gpu
                .systems()
                .find_map(|(_, why)| why.cloned())
                .unwrap_or_else(features::no_gpu));
        }
        #[cfg(all(feature = "faults", feature = "gpu"))]
        gpu.provers().for_each(crate::faults::inject);
        Ok(gpu)
    }

    /// Does what [`prove`](Self::prove) does, for a batch of plans that have a GPU path and share their
    /// circuit, system, parameters and options. Makes all of their proofs or none.
    pub fn prove_on_gpu(
        &self,
        gpu: &Gpu,
        circuit: &Circuit,
        options: &[u8],
        jobs: &[(&Statement, &Witness)],
        control: &Control,
    ) -> Result<Vec<Vec<u8>>> {
        let Some((statement, _)) = jobs.first() else { return Ok(Vec::new()) };
        let circuit = self.resolve_system(circuit, Some(&statement.system))?;
        let prover =
            gpu.prover(circuit.system.name).ok_or_else(|| circuit.system.no_gpu_path(None))?;
        let prover = prover.as_ref().map_err(Error::clone)?;
        let prepared = self.prepare_to_prove(&circuit, &statement.params, control)?;
        let proofs = prover.prove_batch(&*prepared, options, jobs, control)?;
        #[cfg(feature = "faults")]
        let proofs = proofs.into_iter().map(crate::faults::flip_a_bit).collect();
        Ok(proofs)
    }
}
