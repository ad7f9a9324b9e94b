//! Winterfell, as the study set it up: its 128-bit field with no extension, BLAKE3, 16 bits of
//! grinding and folding by 8. Its proofs do not hide the witness.

use winterfell::crypto::DefaultRandomCoin;
use winterfell::crypto::hashers::Blake3_256;
use winterfell::math::fields::f128::BaseElement as Element;
use winterfell::math::{FieldElement, ToElements};
use winterfell::matrix::ColMatrix;
use winterfell::{
    AcceptableOptions, Air, AirContext, Assertion, AuxTraceRandElements,
    ConstraintCompositionCoefficients, DefaultConstraintEvaluator, DefaultTraceLde,
    EvaluationFrame, FieldExtension, ProofOptions, Prover, StarkDomain, TraceInfo, TracePolyTable,
    TraceTable, TransitionConstraintDegree,
};

use crate::ROUNDS;

type Hash = Blake3_256<Element>;

fn constant(round: usize) -> Element {
    Element::new((round as u128 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835) >> 1)
}

struct Digest(Element);

impl ToElements<Element> for Digest {
    fn to_elements(&self) -> Vec<Element> {
        vec![self.0]
    }
}

struct Mimc(AirContext<Element>, Digest);

impl Air for Mimc {
    type BaseField = Element;
    type PublicInputs = Digest;

    fn new(trace: TraceInfo, digest: Digest, options: ProofOptions) -> Self {
        Self(
            AirContext::new(trace, [3, 1].map(TransitionConstraintDegree::new).into(), 1, options),
            digest,
        )
    }

    fn context(&self) -> &AirContext<Element> {
        &self.0
    }

    fn evaluate_transition<E: FieldElement<BaseField = Element>>(
        &self,
        frame: &EvaluationFrame<E>,
        constants: &[E],
        result: &mut [E],
    ) {
        let (now, next) = (frame.current(), frame.next());
        result[0] = next[0] - (now[1] + (now[0] + constants[0]).cube());
        result[1] = next[1] - now[0];
    }

    fn get_assertions(&self) -> Vec<Assertion<Element>> {
        vec![Assertion::single(0, ROUNDS, self.1.0)]
    }

    fn get_periodic_column_values(&self) -> Vec<Vec<Element>> {
        vec![(0..=ROUNDS).map(constant).collect()]
    }
}

struct MimcProver(ProofOptions);

impl Prover for MimcProver {
    type BaseField = Element;
    type Air = Mimc;
    type Trace = TraceTable<Element>;
    type HashFn = Hash;
    type RandomCoin = DefaultRandomCoin<Hash>;
    type TraceLde<E: FieldElement<BaseField = Element>> = DefaultTraceLde<E, Hash>;
    type ConstraintEvaluator<'a, E: FieldElement<BaseField = Element>> =
        DefaultConstraintEvaluator<'a, Mimc, E>;

    fn get_pub_inputs(&self, trace: &Self::Trace) -> Digest {
        Digest(trace.get(0, ROUNDS))
    }

    fn options(&self) -> &ProofOptions {
        &self.0
    }

    fn new_trace_lde<E: FieldElement<BaseField = Element>>(
        &self,
        info: &TraceInfo,
        trace: &ColMatrix<Element>,
        domain: &StarkDomain<Element>,
    ) -> (Self::TraceLde<E>, TracePolyTable<E>) {
        DefaultTraceLde::new(info, trace, domain)
    }

    fn new_evaluator<'a, E: FieldElement<BaseField = Element>>(
        &self,
        air: &'a Mimc,
        random: AuxTraceRandElements<E>,
        coefficients: ConstraintCompositionCoefficients<E>,
    ) -> Self::ConstraintEvaluator<'a, E> {
        DefaultConstraintEvaluator::new(air, random, coefficients)
    }
}

/// A new input each time, so that grinding takes its average.
fn trace() -> TraceTable<Element> {
    let mut trace = TraceTable::new(2, ROUNDS + 1);
    trace.fill(
        |state| state.fill_with(|| Element::from(rand::random::<u64>())),
        |round, state| {
            (state[0], state[1]) = (state[1] + (state[0] + constant(round)).cube(), state[0])
        },
    );
    trace
}

/// A prover with the fewest queries that give `bits` by Winterfell's own count, those, and that
/// count. Each call makes a proof, and gives its size.
pub(crate) fn prover(blowup: usize, bits: u32) -> (impl Fn() -> usize, usize, u32) {
    let with =
        |queries| MimcProver(ProofOptions::new(queries, blowup, 16, FieldExtension::None, 8, 31));
    let level =
        |queries| with(queries).prove(trace()).expect("a proof").security_level::<Hash>(true);
    let queries = (20..100).find(|&queries| level(queries) >= bits).expect("a level within reach");

    let (prover, first) = (with(queries), trace());
    let (digest, proof) = (prover.get_pub_inputs(&first), prover.prove(first).expect("a proof"));
    winterfell::verify::<Mimc, Hash, DefaultRandomCoin<Hash>>(
        proof,
        digest,
        &AcceptableOptions::MinConjecturedSecurity(bits),
    )
    .expect("a valid proof");
    (move || prover.prove(trace()).expect("a proof").to_bytes().len(), queries, level(queries))
}
