//! No body makes the `vole` decoder or verifier panic, and no changed body is valid.
//!
//! The fuzzer's bytes are XORed into a true proof, so that most inputs get past the decoder.
#![no_main]

use std::sync::LazyLock;

use proofmill_circuit::PublicWires;
use proofmill_circuit::builtin::SHA1;
use proofmill_circuit::constraints::Constraints;
use proofmill_core::Control;
use proofmill_vole::{Backend, Engine, Instance, Setting};

struct Case {
    constraints: Constraints,
    public: PublicWires,
    body: Vec<u8>,
}

static CASE: LazyLock<Case> = LazyLock::new(|| {
    let control = Control::default();
    let constraints = Constraints::of_words(SHA1.constraints(1)).unwrap();
    let public = PublicWires {
        input: Vec::new(),
        output: SHA1.circuit(1).trace(b"a", &control).unwrap().output,
    };
    let instance = Instance { constraints: &constraints, public: &public, header: b"" };
    let body = Engine::new(Backend::best(), &control)
        .prove(&instance, b"a", Setting::FAST, &[0; 32])
        .unwrap();
    Case { constraints, public, body }
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (Case { constraints, public, body }, control) = (&*CASE, Control::default());
    let instance = Instance { constraints, public, header: b"" };
    let verify = |body| Engine::new(Backend::best(), &control).verify(&instance, body);
    assert!(verify(bytes).is_err() || bytes == body);

    // The first two bytes say where the change starts.
    let Some((start, change)) = bytes.split_first_chunk() else { return };
    let mut changed = body.clone();
    let from_start = changed.iter_mut().skip(usize::from(u16::from_le_bytes(*start)) % body.len());
    from_start.zip(change).for_each(|(byte, change)| *byte ^= change);
    assert_eq!(verify(&changed).is_ok(), changed == *body);
});
