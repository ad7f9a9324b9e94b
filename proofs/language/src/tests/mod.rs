mod cheats;
mod functions;
mod inputs;
mod limits;
mod meaning;
mod mistakes;
mod pinned;

use std::sync::Arc;

use proofmill_circuit::constraints::{Constraints, PlainBits};
use proofmill_circuit::ring::{pack, unpack};
use proofmill_circuit::{Definition, Gates, PublicWires, Relation};
use proofmill_core::{Code, Control, Error, Params, Witness};

use crate::oracle::interpret;
use crate::{Run, ZkFile};

fn read(source: &str) -> ZkFile {
    ZkFile::read(source.as_bytes()).unwrap_or_else(|mistake| panic!("{mistake:#?}\n{source}"))
}

fn mistake(source: &str) -> Error {
    ZkFile::read(source.as_bytes())
        .err()
        .unwrap_or_else(|| panic!("this was accepted:\n{source}"))
        .error
}

fn witness(input: &str) -> Witness {
    Witness::new(input.as_bytes().to_vec())
}

/// A file in the forms that `vole` and ZKBoo prove.
struct Forms {
    source: String,
    file: ZkFile,
    with_cores: Arc<dyn Relation>,
    constraints: Constraints,
    expanded: Arc<dyn Relation>,
}

impl Forms {
    fn new(source: &str) -> Self {
        let file = read(source);
        let (with_cores, expanded) = (
            file.compile_with_cores(&Params::new()).unwrap(),
            file.compile(&Params::new()).unwrap(),
        );
        Self {
            source: source.into(),
            constraints: Constraints::of(&with_cores).unwrap(),
            file,
            with_cores,
            expanded,
        }
    }

    /// The value of each of `vole`'s equations, for a prover that XORs `error` into its commitments.
    fn equations(
        &self,
        secret: &[u8],
        public: &PublicWires,
        error: impl Fn(usize) -> u32,
    ) -> Vec<u32> {
        let bits = self
            .constraints
            .assign_with_errors(secret, public, &Control::default(), error)
            .unwrap()
            .bits;
        let mut plain = PlainBits { committed: &bits, equations: Vec::new() };
        self.constraints.evaluate(public, &mut plain).unwrap();
        plain.equations
    }

    /// Whether a secret input gives these public values. Both forms must agree.
    fn holds(&self, secret: &[u8], public: &[String]) -> bool {
        let (claim, Gates::Bits(gates)) =
            (self.with_cores.claim(public).unwrap(), self.expanded.gates())
        else {
            unreachable!()
        };
        let [secret_bits, public_bits] =
            [(secret, gates.secret_elements()), (&claim.input, gates.public_elements())]
                .map(|(bytes, count)| unpack(bytes, count).unwrap());
        let gates_hold =
            *pack(&gates.evaluate(&secret_bits, &public_bits).unwrap()) == claim.output;
        assert_eq!(
            self.equations(secret, &claim, |_| 0).iter().all(|&word| word == 0),
            gates_hold,
            "{}",
            self.source
        );
        gates_hold
    }

    /// Checks that the gates agree with the interpreter, and returns what the interpreter gives.
    fn agree_on(&self, input: &str) -> Result<Vec<String>, usize> {
        let (expected, source) = (interpret(&self.source, input), &self.source);
        let Run { secret, public, failure } = self.file.run(&witness(input)).unwrap();
        assert_eq!(self.holds(secret.expose(), &public), expected.is_ok(), "{source}\n{input}");
        match (&expected, failure) {
            (Ok(values), None) => assert_eq!(*values, public, "{source}\n{input}"),
            (Err(line), Some(error)) => {
                assert!(
                    error.code == Code::FalseWitness
                        && error.message.contains(&format!("line {line},")),
                    "{error}\n{source}\n{input}"
                );
            }
            (_, failure) => panic!("{expected:?}, but {failure:?}\n{source}\n{input}"),
        }
        expected
    }
}
