//! Proving on a GPU. A build without the feature `gpu` has `no_gpu.rs` in place of this.

use proofmill_core::{Result, Statement, Witness};
use proofmill_zkboo::{Zkboo, gpu};

use crate::{Catalog, Circuit};

/// An adapter to prove on.
pub struct Gpu(gpu::Gpu);

impl Gpu {
    /// How many batches at once keep it busy.
    pub const STREAMS: usize = gpu::Gpu::STREAMS;

    /// The best adapter, which may be a software one, or why there is none.
    pub fn find() -> Result<Self> {
        let gpu = gpu::Gpu::find()?;
        #[cfg(feature = "faults")]
        crate::faults::inject(&gpu);
        Ok(Self(gpu))
    }

    /// Does now what the first batch would, which takes up to a second or so.
    pub fn open(&self) -> Result<()> {
        self.0.open()
    }

    /// The adapter and its API.
    pub fn name(&self) -> String {
        self.0.name()
    }

    /// Whether it is the processor, playing a GPU.
    pub fn is_software(&self) -> bool {
        self.0.is_software()
    }
}

impl Catalog {
    /// [`prove`](Self::prove) for plans that have a GPU path, and share their circuit, system,
    /// parameters and options. It makes all their proofs or none.
    pub fn prove_on_gpu(
        &self,
        gpu: &Gpu,
        circuit: &Circuit,
        options: &[u8],
        jobs: &[(&Statement, &Witness)],
    ) -> Result<Vec<Vec<u8>>> {
        let Some((statement, _)) = jobs.first() else { return Ok(Vec::new()) };
        let (circuit, system) = circuit.under(Some(&statement.system))?;
        let prepared = self.cache.prepare(&circuit, system, &statement.params)?;
        let relation = prepared.relation.clone().filter(|_| system.has_gpu_path);
        let relation = relation.ok_or_else(|| system.no_gpu_path(None))?;
        let files = Zkboo::prepare(relation).prove_on_gpu(&gpu.0, options, jobs)?;
        #[cfg(feature = "faults")]
        let files = files.into_iter().map(crate::faults::flip_a_bit).collect();
        Ok(files)
    }
}
