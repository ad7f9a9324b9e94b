//! The cache of circuit files, prepared circuits and loaded proving keys.

use std::io::Cursor;
use std::sync::Arc;

use proofmill_core::{Control, Params, Result, VerifierHash};
use proofmill_system::{KeyOptions, PreparedCircuit};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync};

use crate::circuits::Origin;
use crate::{Catalog, Circuit};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// A stored file's circuit, by the file's id.
    File(u128),
    /// A loaded proving key, by its file's id.
    Prover(u128),
    /// A circuit without keys, by its identity, its system and its parameters.
    Prepared(VerifierHash, &'static str, Params),
}

#[derive(Clone)]
enum Entry {
    File(Circuit),
    Prepared(Arc<dyn PreparedCircuit>),
}

/// Reads and prepares each circuit once, however many threads ask at a time, and keeps what fits in its
/// budget.
pub(crate) struct Cache(sync::Cache<Key, Entry, ByMemory>);

#[derive(Clone)]
struct ByMemory;

impl Weighter<Key, Entry> for ByMemory {
    fn weight(&self, key: &Key, entry: &Entry) -> u64 {
        const OVERHEAD_BYTES: usize = 1024;
        let bytes = match entry {
            Entry::File(circuit) => circuit.memory_bytes(),
            Entry::Prepared(prepared) => prepared.memory_bytes(),
        };
        let params = match key {
            Key::File(_) | Key::Prover(_) => 0,
            Key::Prepared(.., params) => params.values().map(String::len).sum(),
        };
        (bytes + params + OVERHEAD_BYTES) as u64
    }
}

impl Catalog {
    /// Prepares a circuit as [`Cache::prepare`] does, and also loads its proving key if it has one.
    pub(crate) fn prepare_to_prove(
        &self,
        circuit: &Circuit,
        params: &Params,
        control: &Control,
    ) -> Result<Arc<dyn PreparedCircuit>> {
        let Origin::Keys(keys, file) = &circuit.origin else {
            return self.cache.prepare(circuit, params);
        };
        self.cache.prepared(Key::Prover(file.id), || {
            // Tables must not make a key too large to cache, or evict the key's own verifying key.
            let total_bytes =
                (self.limits.cache_bytes / 8 * 7).saturating_sub(circuit.memory_bytes() as u64);
            let local = file.find_local_key.as_ref().map_or(Ok(None), |find| find(control))?;
            let mut file = match &local {
                Some(local) => Box::new(Cursor::new(local.bytes.clone())),
                None => file.open()?,
            };
            let (table_bytes, threads) = (self.limits.table_bytes, control.threads_now());
            keys.clone()
                .load_prover(&mut *file, KeyOptions { total_bytes, table_bytes, threads, local })
        })
    }
}

impl Cache {
    pub(crate) fn new(bytes: u64) -> Self {
        // With one shard, one circuit may take the whole budget.
        let mut options = OptionsBuilder::new();
        options.shards(1).estimated_items_capacity(1024).weight_capacity(bytes);
        let options = options.build().expect("both capacities are set");
        let hasher = DefaultHashBuilder::default();
        Self(sync::Cache::with_options(options, ByMemory, hasher, Default::default()))
    }

    pub(crate) fn file(&self, id: u128, read: impl FnOnce() -> Result<Circuit>) -> Result<Circuit> {
        match self.0.get_or_insert_with(&Key::File(id), || read().map(Entry::File))? {
            Entry::File(circuit) => Ok(circuit),
            Entry::Prepared(_) => unreachable!("a key holds its own kind of entry"),
        }
    }

    /// Prepares a circuit under the system that it is paired with. `params` must be complete and canonical.
    pub(crate) fn prepare(
        &self,
        circuit: &Circuit,
        params: &Params,
    ) -> Result<Arc<dyn PreparedCircuit>> {
        let prepare = || circuit.form.clone().prepare(params);
        if circuit.keys().is_some() {
            // This costs nothing, and the verifier hash does not cover the rest of a key file.
            return prepare().map(Arc::from);
        }
        let key = Key::Prepared(circuit.cache_id(), circuit.system.name, params.clone());
        self.prepared(key, prepare)
    }

    fn prepared(
        &self,
        key: Key,
        prepare: impl FnOnce() -> Result<Box<dyn PreparedCircuit>>,
    ) -> Result<Arc<dyn PreparedCircuit>> {
        match self.0.get_or_insert_with(&key, || prepare().map(Arc::from).map(Entry::Prepared))? {
            Entry::Prepared(prepared) => Ok(prepared),
            Entry::File(_) => unreachable!("a key holds its own kind of entry"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    fn prepare(cache: &Cache, length: usize) -> Arc<dyn PreparedCircuit> {
        let params = Params::from([("length".into(), length.to_string())]);
        cache.prepare(&Catalog::standard().built_in("sha256").unwrap(), &params).unwrap()
    }

    #[test]
    fn a_circuit_is_compiled_once() {
        let cache = Cache::new(1 << 20);
        assert!(Arc::ptr_eq(&prepare(&cache, 5), &prepare(&cache, 5)));
        assert!(!Arc::ptr_eq(&prepare(&cache, 5), &prepare(&cache, 6)));
    }

    #[test]
    fn a_file_is_read_once_if_it_fits_and_each_time_if_not() {
        for (cache_bytes, expected) in [(1 << 20, 1), (100, 3)] {
            let catalog = Catalog::new(crate::Limits { cache_bytes, ..Default::default() });
            let reads = Arc::new(AtomicUsize::new(0));
            for _ in 0..3 {
                let reads = reads.clone();
                let open = move || {
                    reads.fetch_add(1, Relaxed);
                    Ok(std::io::Cursor::new(b"1 3\n1 2\n1 1\n2 1 0 1 2 AND"))
                };
                catalog.load(7, open).unwrap();
            }
            assert_eq!(reads.load(Relaxed), expected);
        }
    }

    #[test]
    fn a_circuits_inputs_count_against_the_budget_as_well_as_its_gates() {
        let file = format!("0 10000\n10000{}\n1 1\n", " 1".repeat(10_000));
        let (cache, circuit) =
            (Cache::new(1 << 20), Catalog::standard().read_bristol(file.as_bytes()).unwrap());
        cache.prepare(&circuit, &Params::new()).unwrap();
        assert!(cache.0.weight() > 160_000 && circuit.memory_bytes() > 80_000);
    }

    #[test]
    fn the_cache_stays_within_its_budget() {
        let cache = Cache::new(200_000);
        for length in 0..100 {
            prepare(&cache, length);
            assert!(cache.0.weight() <= 200_000);
        }
        assert!(cache.0.len() > 1);
    }
}
