use std::sync::Arc;

use proofmill_core::text::quoted;
use proofmill_core::{CircuitFile, Code, Error, Params, Result, VerifierHash, Witness};
use proofmill_system::{KeyOptions, KeyedCircuit, PreparedCircuit, ProverInput, SystemCircuit};

use super::proving::PreparedTinyram;
use super::{CIRCUIT, input, params, public};
use crate::Field;
use crate::pcd::ProvingKey;
use crate::pcd::file::{Circuits, Head};
use crate::tinyram::run::{Outcome, interpret, program_hash, tape_hash};
use crate::tinyram::{RunStatement, Size};

const SAMPLE: &str = r#"{"program": "read r0, 1\nmull r0, r0, r0\nanswer r0", "secret": [7]}"#;

/// The step bound of an input that names none. Any bound that followed the run's length would show
/// something of the secret, and a high bound costs nothing to prove.
const DEFAULT_STEP_BOUND: u32 = u32::MAX;

/// A key file for `tinyram`, without the proving key's points.
pub(super) struct TinyramKeys {
    pub(super) size: Size,
    pub(super) head: Head,
    max_steps: u32,
    hash: VerifierHash,
}

impl TinyramKeys {
    pub(super) fn read(file: &mut dyn CircuitFile, max_steps: u32) -> Result<Self> {
        let head = Head::read(file)?;
        let size = params::from_name(&head.key.name).ok_or_else(|| {
            let name = quoted(&head.key.name);
            let message = format!("the key is for the predicate {name}, not for {CIRCUIT}");
            Error::invalid("circuit", message)
        })?;
        let hash = blake3::derive_key("proofmill v1 recursive key", &head.key.to_bytes());
        Ok(Self { size, head, max_steps, hash })
    }

    /// The most memory that a proof takes: the key, one step's wires and transforms, the MSM buckets, and
    /// every line of memory that a run can write.
    pub(super) fn proving_bytes(&self) -> u64 {
        const LINE_AND_NODES: usize = 640;
        let lines =
            (self.max_steps as usize * self.size.lines()).min(1 << (self.size.words.bits() - 5));
        let working = |circuits: &Circuits| {
            size_of::<Field>() * (3 * circuits.step.wires + 8 * circuits.step.rows)
                + (32 << 20)
                + lines * LINE_AND_NODES
        };
        self.head.circuits.as_ref().map_or(0, |circuits| circuits.key_bytes() + working(circuits))
            as u64
    }

    /// Runs the program in the clear, to find its answer.
    pub(super) fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        self.head.circuits.as_ref().ok_or_else(Error::only_verifies)?;
        let (size @ Size { words, .. }, most) = (self.size, self.max_steps);
        let (input, asked) = input::parse(&witness, words)?;
        let asked = asked.filter(|&bound| bound != DEFAULT_STEP_BOUND);
        let outcome = match asked.unwrap_or(most) {
            steps if steps > most => None,
            steps => interpret(size, &input, steps)?,
        };
        let Outcome { answer, .. } = outcome.ok_or_else(|| self.too_long(asked))?;
        let claim = RunStatement {
            program: program_hash(words, &input.program),
            tape: tape_hash(words, &input.public),
            step_bound: asked.unwrap_or(DEFAULT_STEP_BOUND),
            answer,
            ..RunStatement::default()
        };
        Ok((input::encode(&input), public::spell(&claim)).into())
    }

    fn too_long(&self, asked: Option<u32>) -> Error {
        let steps =
            |count| format!("{count} steps of up to {} instructions", self.size.instructions);
        let limit = format!("the limit of {} (--max-steps)", steps(self.max_steps));
        let (code, message) = match asked {
            Some(bound) if bound > self.max_steps => {
                (Code::LimitExceeded, format!("a step bound of {bound} exceeds {limit}"))
            }
            Some(bound) => (
                Code::FalseWitness,
                format!("the program gives no answer within its step bound, {}", steps(bound)),
            ),
            None => (Code::LimitExceeded, format!("the program gives no answer within {limit}")),
        };
        Error::new(code, message).in_field("witness")
    }
}

impl SystemCircuit for TinyramKeys {
    fn name(&self) -> &str {
        CIRCUIT
    }

    fn verifier_hash(&self) -> VerifierHash {
        self.hash
    }

    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        let fixed = params::spell(self.size);
        if params::read(given, self.size)? != self.size {
            return Err(Error::other_params(&fixed));
        }
        Ok(fixed)
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        public::read(given, self.size.words).map(|claim| public::spell(&claim))
    }

    fn sample_witness(&self, _: &Params) -> Result<Witness> {
        Ok(Witness::new(SAMPLE.as_bytes().to_vec()))
    }

    fn prepare(self: Arc<Self>, _: &Params) -> Result<Box<dyn PreparedCircuit>> {
        Ok(Box::new(PreparedTinyram { keys: self, proving: None }))
    }
}

impl KeyedCircuit for TinyramKeys {
    fn format(&self) -> &'static str {
        if self.head.circuits.is_some() { "proving-key" } else { "verifying-key" }
    }

    fn summary(&self) -> String {
        let Size { words, instructions } = self.size;
        let takes = (self.head.circuits.as_ref())
            .map_or("only verifies".into(), |circuits| format!("{} wires", circuits.step.wires));
        format!(
            "{}-bit TinyRAM on MNT4/6-298, up to {instructions} instructions a step, {takes}",
            words.bits()
        )
    }

    fn memory_bytes(&self) -> usize {
        const PAIRINGS: usize = 512 << 10;
        PAIRINGS
    }

    fn check_key(&self, file: &mut dyn CircuitFile) -> Result<()> {
        Head::read(file)?.check_points(file)
    }

    fn load_prover(
        self: Arc<Self>,
        file: &mut dyn CircuitFile,
        _: KeyOptions,
    ) -> Result<Box<dyn PreparedCircuit>> {
        Ok(Box::new(PreparedTinyram { keys: self, proving: Some(ProvingKey::read(file)?) }))
    }

    fn verifying_key(&self) -> Vec<u8> {
        self.head.key.to_bytes()
    }
}
