//! No text makes the parser or the checker panic, and a file that they accept has constraints.
#![no_main]

use proofmill_circuit::Definition;
use proofmill_circuit::constraints::Constraints;
use proofmill_core::{Code, Params};
use proofmill_language::ZkFile;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(file) = ZkFile::read(text) else { return };
    match file.compile_with_cores(&Params::new()).and_then(|gates| Constraints::of(&gates)) {
        // This runs the file on zeros, which need not satisfy it.
        Ok(_) => drop(file.sample_witness(&Params::new())),
        Err(error) => assert_eq!(error.code, Code::LimitExceeded),
    }
});
