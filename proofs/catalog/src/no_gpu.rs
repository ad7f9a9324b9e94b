//! `gpu.rs`, for a build that can find none.
#![expect(missing_docs, reason = "the same items are documented there")]

use proofmill_core::{Code, Error, Result, Statement, Witness};

use crate::features::needs_feature;
use crate::{Catalog, Circuit};

pub enum Gpu {}

impl Gpu {
    pub const STREAMS: usize = 1;

    pub fn find() -> Result<Self> {
        let message = needs_feature("there is no GPU: using one", "gpu");
        Err(Error::new(Code::NoGpu, message).in_field("device"))
    }

    pub fn open(&self) -> Result<()> {
        match *self {}
    }

    pub fn name(&self) -> String {
        match *self {}
    }

    pub fn is_software(&self) -> bool {
        match *self {}
    }
}

impl Catalog {
    pub fn prove_on_gpu(
        &self,
        gpu: &Gpu,
        _: &Circuit,
        _: &[u8],
        _: &[(&Statement, &Witness)],
    ) -> Result<Vec<Vec<u8>>> {
        match *gpu {}
    }
}
