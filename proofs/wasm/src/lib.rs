//! The catalog as a WebAssembly module. `clients/typescript/src/engine.ts` is the other side.
//!
//! The two sides exchange bytes through three buffers:
//!
//! | buffer | before a call | after the call |
//! |---|---|---|
//! | 0 | The request, in JSON. | The answer, in JSON. |
//! | 1 | The proof to verify, or the witness to prove. | The proof that was made. |
//! | 2 | The circuit's file, or nothing for a built-in circuit. | |
//!
//! Internal to proofmill: these items may change in any release.
#![allow(unsafe_code, reason = "exporting and importing functions is unsafe")]

mod calls;
#[cfg(target_arch = "wasm32")]
mod entropy;

use std::cell::RefCell;

use proofmill_core::Result;
use serde_json::{Value, json};
use zeroize::Zeroizing;

thread_local! {
    static BUFFERS: RefCell<[Zeroizing<Vec<u8>>; 3]> = RefCell::default();
}

/// Gives a buffer this length, and returns its address for the caller to fill.
#[unsafe(no_mangle)]
pub extern "C" fn allocate(buffer: usize, length: usize) -> *mut u8 {
    BUFFERS.with_borrow_mut(|buffers| {
        buffers[buffer] = vec![0; length].into();
        buffers[buffer].as_mut_ptr()
    })
}

/// The address of a buffer.
#[unsafe(no_mangle)]
pub extern "C" fn address(buffer: usize) -> *const u8 {
    BUFFERS.with_borrow(|buffers| buffers[buffer].as_ptr())
}

/// The length of a buffer.
#[unsafe(no_mangle)]
pub extern "C" fn length(buffer: usize) -> usize {
    BUFFERS.with_borrow(|buffers| buffers[buffer].len())
}

/// Verifies a proof.
#[unsafe(no_mangle)]
pub extern "C" fn verify() {
    answer(|request, proof, circuit| Ok((calls::verify(request, &proof, circuit)?, Vec::new())));
}

/// Makes a proof, and checks it.
#[unsafe(no_mangle)]
pub extern "C" fn prove() {
    answer(calls::prove);
}

/// `call` takes the three buffers, and returns the answer and any proof that it made.
fn answer(call: impl FnOnce(&[u8], Zeroizing<Vec<u8>>, &[u8]) -> Result<(Value, Vec<u8>)>) {
    let [request, data, circuit] = BUFFERS.take();
    let (answer, proof) = call(&request, data, &circuit).unwrap_or_else(|error| {
        let problem = json!({ "code": error.code.as_str(), "detail": error.message });
        (json!({ "problem": problem }), Vec::new())
    });
    BUFFERS.set([answer.to_string().into_bytes(), proof, Vec::new()].map(Zeroizing::new));
}
