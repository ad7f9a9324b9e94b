use std::io;
use std::sync::Arc;

use proofmill_circuit::Relation;
use proofmill_core::{CircuitFile, Code, Error, Params, ProofSystem, Result, VerifierHash};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync};

use crate::circuits::Form;
use crate::sources::Source;
use crate::systems::Proves;
use crate::{Catalog, Circuit, System};

/// One circuit with its parameters, ready for one system.
pub(crate) struct Prepared {
    /// Only for a circuit of gates.
    pub(crate) relation: Option<Arc<dyn Relation>>,
    pub(crate) system: Box<dyn ProofSystem>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    File(u128),
    Prover(u128),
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
            Key::File(_) | Key::Prover(_) => 0,
            Key::Prepared(.., params) => params.values().map(String::len).sum(),
        };
        (bytes + params + KEY_AND_HANDLES) as u64
    }
}

impl Catalog {
    /// The circuit in a stored file, which is opened only if nothing is kept under its `key`.
    /// It was checked when it was stored, so any fault in it is the service's.
    pub fn load<F: CircuitFile + 'static>(
        &self,
        key: u128,
        open: impl Fn() -> io::Result<F> + Send + Sync + 'static,
    ) -> Result<Circuit> {
        let ours = |why: Error| match why.code {
            Code::ChecksumMismatch | Code::DatabaseUnavailable => why,
            _ => Error::new(Code::Internal, format!("cannot load the circuit: {why}")),
        };
        let read = || self.read_source(Source::new(key, open)).map(Entry::File).map_err(ours);
        match self.cache.0.get_or_insert_with(&Key::File(key), read)? {
            Entry::File(circuit) => Ok(circuit),
            Entry::Prepared(_) => unreachable!("a key holds its own kind of entry"),
        }
    }

    /// [`Cache::prepare`], with the proving key if there is one.
    pub(crate) fn prepare_to_prove(
        &self,
        circuit: &Circuit,
        system: &'static System,
        params: &Params,
    ) -> Result<Arc<Prepared>> {
        let Some(keyed) = circuit.keyed() else {
            return self.cache.prepare(circuit, system, params);
        };
        self.cache.keep(Key::Prover(keyed.source.key), || {
            // Tables must not make a key too large to keep, or push out its own verifying key.
            let room =
                (self.limits.cache_bytes / 8 * 7).saturating_sub(circuit.memory_bytes() as u64);
            let system = keyed.circuit.clone().prover(
                &mut *keyed.source.open()?,
                room,
                self.limits.table_bytes,
            )?;
            Ok(Prepared { relation: None, system })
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
        Self(sync::Cache::with_options(options, Bytes, hasher, Default::default()))
    }

    /// `system` must be the circuit's, and `params` complete and canonical.
    pub(crate) fn prepare(
        &self,
        circuit: &Circuit,
        system: &'static System,
        params: &Params,
    ) -> Result<Arc<Prepared>> {
        match (circuit.form(), &system.proves) {
            (Form::Keyed(keyed), _) => {
                Ok(Arc::new(Prepared { relation: None, system: keyed.circuit.clone().verifier() }))
            }
            (Form::Gates(definition), Proves::Gates(prepare)) => self.keep(
                Key::Prepared(circuit.verifier_hash(), system.name, params.clone()),
                || {
                    let relation = definition.compile(params)?;
                    Ok(Prepared { system: prepare(relation.clone()), relation: Some(relation) })
                },
            ),
            (Form::Native(native), _) => self
                .keep(Key::Prepared(circuit.verifier_hash(), system.name, params.clone()), || {
                    Ok(Prepared { system: native.prepare(params)?, relation: None })
                }),
            (Form::Gates(_), _) => {
                unreachable!("a circuit gives only a system that proves it")
            }
        }
    }

    fn keep(&self, key: Key, prepare: impl FnOnce() -> Result<Prepared>) -> Result<Arc<Prepared>> {
        match self
            .0
            .get_or_insert_with(&key, || prepare().map(|new| Entry::Prepared(new.into())))?
        {
            Entry::Prepared(prepared) => Ok(prepared),
            Entry::File(_) => unreachable!("a key holds its own kind of entry"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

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
            let catalog = Catalog::new(crate::Limits { cache_bytes, ..Default::default() });
            let reads = Arc::new(AtomicUsize::new(0));
            for _ in 0..3 {
                let reads = reads.clone();
                let open = move || {
                    reads.fetch_add(1, Relaxed);
                    Ok(io::Cursor::new(b"1 3\n1 2\n1 1\n2 1 0 1 2 AND"))
                };
                catalog.load(7, open).unwrap();
            }
            assert_eq!(reads.load(Relaxed), expected);
        }
    }

    #[test]
    fn a_circuits_inputs_count_against_the_budget_as_well_as_its_gates() {
        let file = format!("0 10000\n10000{}\n1 1\n", " 1".repeat(10_000));
        let (cache, circuit) = (Cache::new(1 << 20), Circuit::bristol(file.as_bytes()).unwrap());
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
