mod cheats;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod constant_time;
mod constraints;
mod encoding;
mod example;
mod paths;
mod public_data;
mod secrecy;
mod transcript;
mod wiping;

use std::sync::Arc;

use proofmill_circuit::constraints::Term::{Committed, Plus};
use proofmill_circuit::constraints::{Constraints, PlainBits, Step};
use proofmill_circuit::word::{Builder, Circuit};
use proofmill_circuit::{Definition, PublicWires, built_in};
use proofmill_core::{Control, Params, Result, Witness};

use crate::encoding::Body;
use crate::transcript::Refusal;
use crate::{Backend, Engine, Instance, Setting, reference};

/// A setting so weak that a test can try every Δ. No proof file can name it.
const TOY: Setting = Setting { name: "toy", byte: 200, trees: 2, depth: 4, grinding_bits: 0 };
const ENTROPY: [u8; 32] = [7; 32];

fn noise(seed: u8, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&[seed]).finalize_xof().fill(&mut bytes);
    bytes
}

/// A true statement, with its secret input.
struct Case {
    constraints: Constraints,
    public: PublicWires,
    input: Vec<u8>,
    header: Vec<u8>,
}

impl Case {
    fn new(
        definition: &dyn Definition,
        params: &[(&str, usize)],
        witness: Option<Vec<u8>>,
    ) -> Self {
        let given: Params =
            params.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let witness =
            witness.map_or_else(|| definition.sample_witness(&given).unwrap(), Witness::new);
        let relation =
            definition.compile(&definition.params(&given, Some(&witness)).unwrap()).unwrap();
        let (input, public) = relation.evaluate(&witness).unwrap();
        Self {
            constraints: Constraints::of(&relation).unwrap(),
            public: relation.claim(&public).unwrap(),
            input: input.expose().to_vec(),
            header: definition.name().into(),
        }
    }

    fn hash(name: &str, length: usize) -> Self {
        Self::new(&*built_in(name).unwrap(), &[], Some(noise(1, length)))
    }

    fn hidden_length(name: &str, max_length: usize) -> Self {
        Self::new(
            &*built_in(name).unwrap(),
            &[("max-length", max_length)],
            Some(noise(2, max_length / 2)),
        )
    }

    fn cipher(name: &str) -> Self {
        Self::new(&*built_in(name).unwrap(), &[], None)
    }

    fn of_steps(
        gates: Builder<Step>,
        results: &[proofmill_circuit::word::Word],
        input: Vec<u8>,
        output: Vec<u8>,
    ) -> Self {
        let circuit = Circuit::new(input.len(), vec![(Arc::new(gates.finish(results)), 1)]);
        let public = PublicWires { input: Vec::new(), output };
        Self {
            constraints: Constraints::of_words(circuit).unwrap(),
            public,
            input,
            header: b"steps".into(),
        }
    }

    /// One sum of six words, shaped like SHA-256's largest equation. It has degree 7.
    fn one_sum() -> Self {
        let (mut gates, _) = Builder::new(0);
        let [a, b, c, d] = [(); 4].map(|()| gates.input());
        let choice = gates.uncommitted_choice(a, b, c);
        let sum = gates.sum(&[
            Plus(5.into()),
            Plus(a),
            Plus(b),
            Plus(c),
            Plus(d),
            Committed,
            Plus(choice),
        ]);

        let input = noise(3, 16);
        let [a, b, c, d] = [0, 1, 2, 3].map(|i| u32::from_le_bytes(input.as_chunks().0[i]));
        let expected = [a, b, c, d, a & b | !a & c].into_iter().fold(5, u32::wrapping_add);
        Self::of_steps(gates, &[sum], input, expected.to_le_bytes().into())
    }

    fn instance(&self) -> Instance<'_> {
        Instance { constraints: &self.constraints, public: &self.public, header: &self.header }
    }

    fn bits(&self) -> Vec<u8> {
        self.constraints
            .assign(&self.input, &self.public, &Control::default())
            .unwrap()
            .bits
            .to_vec()
    }

    /// The value of each equation on these committed bits.
    fn equations(&self, bits: &[u8]) -> Vec<u32> {
        let mut plain = PlainBits { committed: bits, equations: Vec::new() };
        self.constraints.evaluate(&self.public, &mut plain).unwrap();
        plain.equations
    }

    /// The body that the fastest back end makes for these bits, right or wrong.
    fn body_for(&self, bits: &[u8], setting: Setting) -> Vec<u8> {
        let file = Engine::new(Backend::best(), &Control::default()).prove_bits(
            &self.instance(),
            bits,
            setting,
            &ENTROPY,
        );
        file.unwrap().split_off(self.header.len())
    }

    fn verify(&self, body: &[u8]) -> Result<()> {
        Engine::new(Backend::best(), &Control::default()).verify(&self.instance(), body)
    }

    /// The verdict of the reference, which every back end must share.
    fn verdict(&self, body: &Body) -> Result<()> {
        let verdict = reference::verifier::verify(&self.instance(), body);
        for backend in Backend::available() {
            let found =
                Engine::new(backend, &Control::default()).verify_parsed(&self.instance(), body);
            assert_eq!(found, verdict, "{backend:?}");
        }
        verdict
    }
}

fn refused(why: Refusal) -> Result<()> {
    why.unless(false)
}
