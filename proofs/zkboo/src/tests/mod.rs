//! Tests that need the crate's private items.

mod cheats;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod constant_time;
mod encoding;
mod interactive;
mod paths;
mod rings;
mod secrecy;
mod transcript;

use std::sync::Arc;

use proofmill_circuit::builtin::SHA256;
use proofmill_circuit::word::{Builder, Circuit};
use proofmill_core::{Control, Result};
use proptest::{collection::vec, prelude::*, sample::Index};

use crate::{Backend, Engine, Function, Instance, reference};

const HEADER: &[u8] = b"a header that names the statement";

/// A claim, which is true unless a test changes it.
struct Example {
    circuit: Circuit,
    input: Vec<u8>,
    output: Vec<u8>,
    header: Vec<u8>,
}

impl Example {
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

    /// Returns the reference's verdict, and asserts that every back end agrees.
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
pub(crate) fn noise(seed: usize, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    blake3::Hasher::new().update(&(seed as u64).to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

/// Circuits of one routine, with every kind of gate.
pub(crate) fn random_words() -> impl Strategy<Value = Circuit> {
    let gates = vec(any::<(u8, [Index; 3], u32)>(), 0..120);
    (1..80usize, gates, vec(any::<Index>(), 1..20)).prop_map(|(length, gates, outputs)| {
        let (mut builder, mut words) = Builder::new(0);
        words.extend((0..length.div_ceil(4)).map(|_| builder.input()));
        for (kind, operands, number) in gates {
            let [a, b, c] = operands.map(|index| *index.get(&words));
            let [x, y, z, _] = number.to_le_bytes().map(|byte| 1 + byte % 31);
            words.push(match kind % 10 {
                0 => number.into(),
                1 => builder.xor(a, b),
                2 => builder.and(a, b),
                3 => builder.add(a, b),
                4 => builder.rotate_right(a, x.into()),
                5 => builder.shift_right(a, x.into()),
                6 => builder.xor_rotations(a, [x, y, z]),
                7 => builder.xor_rotations_and_shift(a, [x, y, z]),
                8 => builder.choose(a, b, c),
                _ => builder.majority(a, b, c),
            });
        }
        let outputs: Vec<_> = outputs.iter().map(|index| *index.get(&words)).collect();
        Circuit::new(length, vec![(Arc::new(builder.finish(&outputs)), 1)])
    })
}
