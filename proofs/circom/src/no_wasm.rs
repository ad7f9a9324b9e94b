//! Stands in for `wasm/` in a build without the feature `wasm`. A key that comes with its wasm still
//! verifies, and still proves from a `.wtns`.
#![expect(missing_docs, reason = "the same items are documented in wasm/mod.rs")]

use std::path::PathBuf;

use proofmill_core::{Control, Result, Wiped};

use crate::input::Signals;
use crate::{Curve, Value, WasmLimits, bad_witness};

pub struct Wasm;

fn needs_feature<T>() -> Result<T> {
    Err(bad_witness(
        "the input is not a .wtns file, and computing one from JSON needs the cargo feature \
         `circom-wasm`, which this build leaves out",
    ))
}

impl Wasm {
    pub fn read(_: Vec<u8>, _: WasmLimits) -> Result<Self> {
        Ok(Self)
    }

    pub fn keep_compiled_in(&self, _: PathBuf) {}

    pub(crate) fn code(&self) -> &[u8] {
        &[]
    }

    pub fn code_bytes(&self) -> usize {
        0
    }

    pub fn memory_limit(&self) -> u64 {
        0
    }

    pub fn check_matches_key<C: Curve>(&self, _: usize) -> Result<()> {
        Ok(())
    }

    pub fn max_input_count(&self) -> Result<usize> {
        needs_feature()
    }

    pub fn check(&self, _: &Signals) -> Result<()> {
        needs_feature()
    }

    pub fn run(&self, _: &Signals, _: usize, _: &Control) -> Result<Wiped<Value>> {
        needs_feature()
    }
}
