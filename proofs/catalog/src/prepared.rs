use std::sync::Arc;

use proofmill_circuit::Relation;
use proofmill_core::{Params, ProofSystem, Result, VerifierHash};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync};

use crate::{Circuit, System};

/// One circuit with its parameters, ready for one system.
pub(crate) struct Prepared {
    pub(crate) relation: Arc<dyn Relation>,
    pub(crate) system: Box<dyn ProofSystem>,
}

type Key = (VerifierHash, &'static str, Params);

/// Prepares each circuit once, however many ask at a time, and keeps what fits in its budget.
pub(crate) struct Cache(sync::Cache<Key, Arc<Prepared>, Bytes>);

#[derive(Clone)]
struct Bytes;

impl Weighter<Key, Arc<Prepared>> for Bytes {
    fn weight(&self, _: &Key, prepared: &Arc<Prepared>) -> u64 {
        const KEY_AND_HANDLES: u64 = 1024;
        prepared.system.memory_bytes() as u64 + KEY_AND_HANDLES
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
        let key = (circuit.definition.verifier_hash(), system.name, params.clone());
        self.0.get_or_insert_with(&key, || {
            let relation = circuit.definition.compile(params)?;
            Ok(Arc::new(Prepared { system: (system.prepare)(relation.clone()), relation }))
        })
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
    fn the_cache_stays_within_its_budget() {
        let cache = Cache::new(200_000);
        for length in 0..100 {
            prepare(&cache, length);
            assert!(cache.0.weight() <= 200_000);
        }
        assert!(cache.0.len() > 1);
    }
}
