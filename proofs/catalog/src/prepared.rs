use std::io::BufRead;
use std::sync::Arc;

use proofmill_circuit::Relation;
use proofmill_core::{Code, Error, Params, ProofSystem, Result, VerifierHash};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync};

use crate::{Catalog, Circuit, System};

/// One circuit with its parameters, ready for one system.
pub(crate) struct Prepared {
    pub(crate) relation: Arc<dyn Relation>,
    pub(crate) system: Box<dyn ProofSystem>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    File(u128),
    Prepared(VerifierHash, &'static str, Params),
}

#[derive(Clone)]
enum Entry {
    File(Circuit),
    Prepared(Arc<Prepared>),
}

/// Reads and prepares each circuit once, however many ask at a time, and keeps what fits in its
/// budget.
pub(crate) struct Cache(sync::Cache<Key, Entry, Bytes>);

#[derive(Clone)]
struct Bytes;

impl Weighter<Key, Entry> for Bytes {
    fn weight(&self, key: &Key, entry: &Entry) -> u64 {
        const KEY_AND_HANDLES: usize = 1024;
        let bytes = match entry {
            Entry::File(circuit) => circuit.memory_bytes(),
            Entry::Prepared(prepared) => prepared.system.memory_bytes(),
        };
        let params = match key {
            Key::File(_) => 0,
            Key::Prepared(.., params) => params.values().map(String::len).sum(),
        };
        (bytes + params + KEY_AND_HANDLES) as u64
    }
}

impl Catalog {
    /// The circuit in a stored file, which is opened only if nothing is kept under its `key`.
    /// It was checked when it was stored, so any fault in it is the service's.
    pub fn load<B: BufRead>(&self, key: u128, open: impl FnOnce() -> B) -> Result<Circuit> {
        let damaged = |why| Error::new(Code::Internal, format!("cannot load the circuit: {why}"));
        let read = || Circuit::read(open()).map(Entry::File).map_err(damaged);
        match self.cache.0.get_or_insert_with(&Key::File(key), read)? {
            Entry::File(circuit) => Ok(circuit),
            Entry::Prepared(_) => unreachable!("a key holds its own kind of entry"),
        }
    }
}

impl Cache {
    pub(crate) fn new(bytes: u64) -> Self {
        // With one shard, one circuit may take the whole budget.
        let mut options = OptionsBuilder::new();
        options.shards(1).estimated_items_capacity(1024).weight_capacity(bytes);
        let options = options.build().expect("both capacities are set");
        let hasher = DefaultHashBuilder::default();
        Self(sync::Cache::with_options(options, Bytes, hasher, Default::default()))
    }

    /// `params` must be complete and canonical.
    pub(crate) fn prepare(
        &self,
        circuit: &Circuit,
        system: &'static System,
        params: &Params,
    ) -> Result<Arc<Prepared>> {
        let key = Key::Prepared(circuit.verifier_hash(), system.name, params.clone());
        let prepare = || {
            let relation = circuit.definition().compile(params)?;
            Ok(Entry::Prepared(Arc::new(Prepared {
                system: (system.prepare)(relation.clone()),
                relation,
            })))
        };
        match self.0.get_or_insert_with(&key, prepare)? {
            Entry::Prepared(prepared) => Ok(prepared),
            Entry::File(_) => unreachable!("a key holds its own kind of entry"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::ZKBOO;

    fn prepare(cache: &Cache, length: usize) -> Arc<Prepared> {
        let params = Params::from([("length".into(), length.to_string())]);
        cache.prepare(&Circuit::built_in("sha256").unwrap(), &ZKBOO, &params).unwrap()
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
            let (catalog, mut reads) =
                (Catalog::new(crate::Limits { cache_bytes, ..Default::default() }), 0);
            for _ in 0..3 {
                let open = || {
                    reads += 1;
                    &b"1 3\n1 2\n1 1\n2 1 0 1 2 AND"[..]
                };
                catalog.load(7, open).unwrap();
            }
            assert_eq!(reads, expected);
        }
    }

    #[test]
    fn a_circuits_inputs_count_against_the_budget_as_well_as_its_gates() {
        let file = format!("0 10000\n10000{}\n1 1\n", " 1".repeat(10_000));
        let (cache, circuit) = (Cache::new(1 << 20), Circuit::read(file.as_bytes()).unwrap());
        cache.prepare(&circuit, &ZKBOO, &Params::new()).unwrap();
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
