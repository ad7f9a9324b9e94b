//! Computes the public values of a circom input for the API, which compares them with a retry's.
//!
//! `serve` does this in a process of its own, so that a tenant's wasm takes none of the API's memory.

use std::io::Read;
use std::time::Duration;

use proofmill_api::PublicValuesRunner;
use proofmill_catalog::{Catalog, Limits};
use proofmill_core::{Code, Error, Witness};
use zeroize::Zeroizing;

use super::Input;

pub(crate) fn in_this_process(limits: Limits) -> PublicValuesRunner {
    Box::new(move |task| Catalog::new(limits).public_values(task))
}

pub(crate) fn in_a_child(
    Limits { wasm_time, wasm_memory_bytes, .. }: Limits,
) -> PublicValuesRunner {
    let arguments = [
        "public-values".into(),
        wasm_time.as_secs_f64().to_string(),
        wasm_memory_bytes.to_string(),
    ];
    Box::new(move |task| {
        super::run(&arguments, Input::Bytes(task.expose()), "compute the public values")
    })
}

/// The child's main function. The task is its standard input.
pub fn run(wasm_time: Duration, wasm_memory_bytes: u64) -> ! {
    let catalog = Catalog::new(Limits { wasm_time, wasm_memory_bytes, ..Limits::default() });
    let mut task = Zeroizing::new(Vec::new());
    let read = std::io::stdin().read_to_end(&mut task);
    let read =
        read.map_err(|why| Error::new(Code::Internal, format!("cannot read the task: {why}")));
    super::end(read.and_then(|_| catalog.public_values(&Witness::new(task))))
}
