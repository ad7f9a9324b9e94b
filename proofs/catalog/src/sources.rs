//! Reading a circuit's file. A proving key is too large to read unasked, so a circuit that has one
//! remembers where its file is.

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use proofmill_core::{CircuitFile, Error, KeyedCircuit, Result};

use crate::circuits::Origin;
use crate::{Catalog, Circuit, SYSTEMS, features};

/// Enough to tell the formats apart.
const START_BYTES: u64 = 4096;

type Open = dyn Fn() -> io::Result<Box<dyn CircuitFile>> + Send + Sync;

/// A file that can be opened again.
#[derive(Clone)]
pub(crate) struct Source {
    /// What is cached under. Two files can share a verifier hash and differ in their proving keys.
    pub(crate) key: u128,
    open: Arc<Open>,
}

#[derive(Clone)]
pub(crate) struct Keyed {
    pub(crate) circuit: Arc<dyn KeyedCircuit>,
    pub(crate) source: Source,
}

impl Source {
    pub(crate) fn new<F: CircuitFile + 'static>(
        key: u128,
        open: impl Fn() -> io::Result<F> + Send + Sync + 'static,
    ) -> Self {
        Self { key, open: Arc::new(move || Ok(Box::new(open()?))) }
    }

    pub(crate) fn open(&self) -> Result<Box<dyn CircuitFile>> {
        (self.open)().map_err(Error::unreadable_circuit)
    }
}

impl Catalog {
    /// Reads a circuit of any format from a file that is not stored. A proving key's points are
    /// checked only when it is loaded, or by [`Circuit::check_key`].
    pub fn read<F: CircuitFile + 'static>(
        &self,
        open: impl Fn() -> io::Result<F> + Send + Sync + 'static,
    ) -> Result<Circuit> {
        // No stored file's key is this small.
        static FILES: AtomicU64 = AtomicU64::new(0);
        let circuit = self.read_source(Source::new(FILES.fetch_add(1, Relaxed).into(), open))?;
        circuit.keyed().map_or(Ok(()), |keyed| keyed.circuit.check_wasm())?;
        Ok(circuit)
    }

    pub(crate) fn read_source(&self, source: Source) -> Result<Circuit> {
        let (mut file, mut start) = (source.open()?, Vec::new());
        file.by_ref()
            .take(START_BYTES)
            .read_to_end(&mut start)
            .map_err(Error::unreadable_circuit)?;
        features::check_file(&start)?;
        match SYSTEMS.iter().filter_map(|system| system.keys()).find(|keys| (keys.is_key)(&start)) {
            Some(keys) => {
                let circuit = (keys.read)(&mut *file, self.limits.sandbox)?;
                Ok(Circuit(Origin::Keyed(Keyed { circuit, source })))
            }
            None => Circuit::bristol(BufReader::new(start.chain(file))),
        }
    }
}

impl Circuit {
    /// Checks its proving key, if it has one, without holding it in memory.
    pub fn check_key(&self) -> Result<()> {
        self.keyed().map_or(Ok(()), |keyed| keyed.circuit.check_key(&mut *keyed.source.open()?))
    }
}
