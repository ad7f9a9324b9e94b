//! The list of proof systems, and the rules that hold for all of them.
//!
//! A proof goes through [`Catalog::plan`], [`Catalog::prove`] and [`Catalog::self_check`], and is checked
//! by [`Catalog::verify`]. Only `standard.rs` and `features.rs` name any system.
//!
//! Internal to proofmill: these items may change in any release.

mod batch;
mod cache;
mod circuits;
mod effort;
#[cfg(feature = "faults")]
mod faults;
mod features;
mod files;
mod formats;
mod gates;
mod gpu;
mod limits;
mod local_keys;
mod names;
mod proving;
mod setup;
mod sizes;
mod standard;
mod systems;
mod verifying;

use std::sync::LazyLock;

pub use batch::{BatchKey, PendingProof, Verification};
pub use circuits::Circuit;
pub use effort::{Effort, repetitions};
pub use gpu::Gpu;
pub use limits::Limits;
pub use local_keys::map_key;
pub use proofmill_circuit::{Port, PortKind, Remarks};
#[cfg(feature = "gpu")]
pub use proofmill_gpu::{Candidate, survey};
pub use proofmill_language::{NAMES_PARAM, name_of_each_value, public_names};
use proofmill_system::ProofSystem;
pub use proofmill_system::{
    Exported, FileKind, Format, GpuNeeds, KeyFormat, Level, LocalKey, SnarkjsFiles,
};
pub use proving::{Plan, Request};
pub use sizes::ProofSize;
pub use systems::System;
pub use verifying::{Expected, ProofSummary, Verdict};

/// Plans, proves and verifies with a list of proof systems, and caches the circuits that it prepares.
pub struct Catalog {
    systems: Vec<System>,
    limits: Limits,
    cache: cache::Cache,
}

impl Catalog {
    /// Creates a catalog of every system in this build, with an empty cache.
    pub fn new(limits: Limits) -> Self {
        Self {
            systems: standard::systems(&limits),
            limits,
            cache: cache::Cache::new(limits.cache_bytes),
        }
    }

    /// The process's shared catalog of every system in this build, with the default limits.
    pub fn standard() -> &'static Self {
        static STANDARD: LazyLock<Catalog> = LazyLock::new(|| Catalog::new(Limits::default()));
        &STANDARD
    }

    /// Adds a system at the end of the list.
    ///
    /// # Panics
    ///
    /// If the catalog already has a system of that name.
    #[must_use]
    pub fn with_system(mut self, system: impl ProofSystem + 'static) -> Self {
        let system = System::new(system);
        assert!(
            self.systems.iter().all(|other| other.name != system.name),
            "{system:?} is listed twice"
        );
        self.systems.push(system);
        self
    }
}
