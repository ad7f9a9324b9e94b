//! Computes the public values of a circom input for the API, which compares them with a retry's.
//!
//! `serve` does this in a process of its own, so that a tenant's wasm takes none of the API's memory.

use std::io::Read;
use std::time::Duration;

use proofmill_api::PublicValuesRunner;
use proofmill_catalog::{Catalog, Limits};
use proofmill_core::{Code, Error, Sandbox, Witness};
use zeroize::Zeroizing;

use super::Input;

pub(crate) fn in_this_process(limits: Limits) -> PublicValuesRunner {
    Box::new(move |task| Catalog::new(limits).public_values(task))
}

pub(crate) fn in_a_child(Sandbox { time, memory_bytes, .. }: Sandbox) -> PublicValuesRunner {
    let arguments =
        ["public-values".into(), time.as_secs_f64().to_string(), memory_bytes.to_string()];
    Box::new(move |task| {
        super::run(&arguments, Input::Bytes(task.expose()), "compute the public values")
    })
}

/// The child's main function. The task is its standard input.
pub fn run(time: Duration, memory_bytes: u64) -> ! {
    let sandbox = Sandbox { time, memory_bytes, ..Sandbox::default() };
    let catalog = Catalog::new(Limits { sandbox, ..Limits::default() });
    let mut task = Zeroizing::new(Vec::new());
    let read = std::io::stdin().read_to_end(&mut task);
    let read =
        read.map_err(|why| Error::new(Code::Internal, format!("cannot read the task: {why}")));
    super::end(read.and_then(|_| catalog.public_values(&Witness::new(task))))
}
