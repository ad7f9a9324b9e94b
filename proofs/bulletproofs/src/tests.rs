//! Provers that cheat, and cancelled calls. The catalog's tests have the honest provers, and changed statements.

use std::sync::Arc;

use bulletproofs::r1cs::{
    ConstraintSystem, LinearCombination, Metrics, Prover, R1CSError, Variable,
};
use bulletproofs::{PedersenGens, RangeProof};
use curve25519_dalek_ng::scalar::Scalar;
use merlin::Transcript;
use proofmill_core::{Code, Control, Params, ProofFile, Result, Statement};
use proofmill_system::{PublicValues, SystemCircuit};

use crate::constraints::{constrain, multipliers};
use crate::generators::generators;
use crate::mimc::{Mimc, Preimage};
use crate::protocol::{NEVER, SYSTEM, transcript};
use crate::range::Range;

fn statement(
    circuit: &dyn SystemCircuit,
    (key, value): (&str, usize),
    public: Vec<String>,
) -> Statement {
    let params = Params::from([(key.into(), value.to_string())]);
    Statement {
        circuit: circuit.name().into(),
        verifier_hash: [0; 32],
        system: SYSTEM.into(),
        params,
        public,
        context: vec![],
    }
}

fn verify(circuit: impl SystemCircuit, statement: &Statement, body: &[u8]) -> Result<()> {
    let file = [&ProofFile::header_of(statement), body].concat();
    Arc::new(circuit)
        .prepare(&statement.params)?
        .verify(&ProofFile::parse(&file)?, &Control::default())
}

/// Gives each multiplier the inputs on a list, or adds the right ones to it. It counts terms too.
struct Scripted<'a> {
    prover: Prover<'a, Transcript>,
    inputs: Vec<[Scalar; 2]>,
    constraints: Vec<usize>,
}

impl ConstraintSystem for Scripted<'_> {
    fn transcript(&mut self) -> &mut Transcript {
        self.prover.transcript()
    }

    fn multiply(
        &mut self,
        left: LinearCombination,
        right: LinearCombination,
    ) -> (Variable, Variable, Variable) {
        let values = (self.prover.eval(&left), self.prover.eval(&right));
        let multiplier = self.allocate_multiplier(Some(values)).unwrap();
        self.constrain(left - multiplier.0);
        self.constrain(right - multiplier.1);
        multiplier
    }

    fn allocate(&mut self, _: Option<Scalar>) -> Result<Variable, R1CSError> {
        unreachable!("mimc takes whole multipliers")
    }

    fn allocate_multiplier(
        &mut self,
        values: Option<(Scalar, Scalar)>,
    ) -> Result<(Variable, Variable, Variable), R1CSError> {
        let index = self.metrics().multipliers;
        self.inputs.extend(values.filter(|_| index == self.inputs.len()).map(<[Scalar; 2]>::from));
        self.prover.allocate_multiplier(Some(self.inputs[index].into()))
    }

    fn metrics(&self) -> Metrics {
        self.prover.metrics()
    }

    fn constrain(&mut self, sum: LinearCombination) {
        self.constraints.push(format!("{sum:?}").matches("Scalar").count());
        self.prover.constrain(sum);
    }
}

/// The verdict on a proof with these multipliers' inputs, all of those, and the longest constraint.
fn run(
    rounds: usize,
    inputs: Vec<[Scalar; 2]>,
    added_to_the_hash: u8,
) -> (Result<()>, Vec<[Scalar; 2]>, usize) {
    let (preimage, input, pedersen) =
        (Preimage::new(rounds), [3u8, 4].map(Scalar::from), PedersenGens::default());
    let hash = preimage.hash(input) + Scalar::from(added_to_the_hash);
    let statement = statement(&Mimc, ("rounds", rounds), vec![Preimage::spell(hash)]);
    let prover = Prover::new(&pedersen, transcript(&ProofFile::header_of(&statement)));
    let mut scripted = Scripted { prover, inputs, constraints: Vec::new() };
    constrain(&mut scripted, preimage.constants(), Some(input), hash).unwrap();
    let proof = scripted
        .prover
        .prove(generators(multipliers(rounds).next_power_of_two(), 1, NEVER).unwrap())
        .unwrap();
    (
        verify(Mimc, &statement, &proof.to_bytes()),
        scripted.inputs,
        scripted.constraints.into_iter().max().unwrap(),
    )
}

#[test]
fn every_value_of_a_mimc_witness_is_constrained() {
    for rounds in [1, 2, 5] {
        let (verdict, honest, _) = run(rounds, Vec::new(), 0);
        assert_eq!((verdict, honest.len()), (Ok(()), multipliers(rounds)));
        for index in 0..2 * honest.len() {
            let mut changed = honest.clone();
            changed.as_flattened_mut()[index] += Scalar::one();
            assert_eq!(
                run(rounds, changed, 0).0.unwrap_err().code,
                Code::FalseProof,
                "{index} of {rounds}"
            );
        }
        assert_eq!(run(rounds, honest, 1).0.unwrap_err().code, Code::FalseProof);
    }
}

#[test]
fn both_circuits_refuse_to_prove_or_verify_once_cancelled() {
    let circuits: [(Arc<dyn SystemCircuit>, _); 2] =
        [(Arc::new(Mimc), ("rounds", 2)), (Arc::new(Range), ("bits", 8))];
    let cancelled = Control::default();
    cancelled.cancel();
    for (circuit, param) in circuits {
        let mut statement = statement(&*circuit, param, Vec::new());
        let witness = circuit.sample_witness(&statement.params).unwrap();
        let prepared = circuit.prepare(&statement.params).unwrap();
        let input = prepared.read_witness(witness).unwrap();
        let PublicValues::Known(public) = input.public else { unreachable!() };
        statement.public = public;
        let prove = |control| prepared.prove(&statement, &[], &input.secret, control);
        let running = Control::default();
        let file = prove(&running).unwrap();
        let file = ProofFile::parse(&file).unwrap();
        assert_eq!(prepared.verify(&file, &running), Ok(()));
        assert_eq!(prove(&cancelled).unwrap_err().code, Code::Cancelled);
        assert_eq!(prepared.verify(&file, &cancelled).unwrap_err().code, Code::Cancelled);
    }
}

#[test]
fn constraints_do_not_grow_with_the_rounds() {
    assert_eq!(run(8, Vec::new(), 0).2, run(40, Vec::new(), 0).2);
}

#[test]
fn refuses_a_proof_of_a_value_out_of_range_wherever_it_stands() {
    let (pedersen, blindings) = (PedersenGens::default(), [7u8, 8, 9, 0].map(Scalar::from));
    for (values, is_valid) in [
        ([255, 0, 1, 0], true),
        ([256, 0, 1, 0], false),
        ([1, 0, 256, 0], false),
        ([1, 2, 3, 4], false),
    ] {
        let commit = |k: usize| {
            hex::encode(pedersen.commit(Scalar::from(values[k]), blindings[k]).compress().0)
        };
        let statement = statement(&Range, ("bits", 8), (0..3).map(commit).collect());
        let transcript = &mut transcript(&ProofFile::header_of(&statement));
        let (proof, _) = RangeProof::prove_multiple(
            generators(8, 4, NEVER).unwrap(),
            &pedersen,
            transcript,
            &values,
            &blindings,
            8,
        )
        .unwrap();
        assert_eq!(verify(Range, &statement, &proof.to_bytes()).is_ok(), is_valid, "{values:?}");
    }
}
