//! Tests that need the crate's insides.

mod cheats;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod constant_time;
mod encoding;
mod interactive;
mod paths;
mod rings;
mod secrecy;
mod transcript;

use proofmill_circuit::builtin::SHA256;
use proofmill_circuit::word::Circuit;
use proofmill_core::{Control, Result};

use crate::{Backend, Engine, Function, Instance, reference};

const HEADER: &[u8] = b"a header that names the statement";

/// A claim, which is true unless a test changes it.
struct Claim {
    circuit: Circuit,
    input: Vec<u8>,
    output: Vec<u8>,
    header: Vec<u8>,
}

impl Claim {
    fn new(circuit: Circuit, input: &[u8]) -> Self {
        let output = circuit.trace(input, &Control::default()).unwrap().output;
        Self { circuit, input: input.to_vec(), output, header: HEADER.to_vec() }
    }

    fn sha256(message: &[u8]) -> Self {
        Self::new(SHA256.circuit(message.len()), message)
    }

    fn instance(&self) -> Instance<'_> {
        Instance {
            function: Function::words(&self.circuit),
            output: &self.output,
            header: &self.header,
        }
    }

    fn body(&self, file: &[u8]) -> Vec<u8> {
        file.strip_prefix(&self.header[..]).unwrap().to_vec()
    }

    /// The body of an honest proof.
    fn prove(&self, repetitions: u32, entropy: u8) -> Vec<u8> {
        let control = Control::default();
        let engine = Engine::new(Backend::best(), &control);
        self.body(
            &engine.prove(&self.instance(), &self.input, repetitions, &[entropy; 32]).unwrap(),
        )
    }

    /// The reference's verdict, which every back end must share.
    fn verify(&self, body: &[u8]) -> Result<()> {
        let verdict = reference::verify(&self.instance(), body);
        for backend in Backend::available() {
            let control = Control::with_threads(2);
            let fast = Engine::new(backend, &control).verify(&self.instance(), body);
            assert_eq!(fast, verdict, "{backend:?} and the reference disagree");
        }
        verdict
    }

    fn refusal(&self, body: &[u8]) -> String {
        self.verify(body).unwrap_err().message
    }
}

/// Bytes that look random and are the same in every run.
fn noise(seed: usize, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    blake3::Hasher::new().update(&(seed as u64).to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}
