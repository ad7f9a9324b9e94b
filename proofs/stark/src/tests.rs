//! The constraints, the hiding, and the verifier's own checks. The catalog's tests change statements.

use p3_air::check_all_constraints;
use p3_blake3::Blake3;
use p3_commit::{ExtensionMmcs, Mmcs, Pcs, PolynomialSpace, UnivariateStarkPcs};
use p3_field::{PrimeCharacteristicRing, PrimeField64};
use p3_fri::TwoAdicFriPcs;
use p3_goldilocks::Goldilocks;
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;
use p3_merkle_tree::MerkleTreeMmcs;
use p3_uni_stark::{StarkConfig, StarkGenericConfig};
use proofmill_core::{Code, Control, Params, ProofFile, Result, Statement, Witness};
use proofmill_system::{Options, PreparedCircuit, ProofSystem, SystemCircuit};

use crate::air::{MimcAir, WIDTH};
use crate::cancel::tests::cancelling_after;
use crate::cancel::{Cancellable, NEVER};
use crate::config::{Challenge, Challenger, Config, Dft, Leaves, Nodes, challenger, config, trees};
use crate::field::{Mimc, Pair, Preimage};
use crate::params::StarkParams;
use crate::system::{PreparedMimc, SYSTEM, Stark, encode};

const WITNESS: &[u8] = br#"{"left": "271828182845904523536028747135266249775", "right": "3"}"#;

struct Case {
    stark: PreparedMimc,
    statement: Statement,
    witness: Witness,
}

impl Case {
    fn new(params: &[(&str, usize)]) -> Self {
        let params: Params =
            params.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let stark = PreparedMimc::new(StarkParams::read(&params).unwrap());
        let (witness, public) = stark.preimage.evaluate(&Witness::new(WITNESS.to_vec())).unwrap();
        let statement = Statement {
            circuit: "mimc".into(),
            verifier_hash: [0; 32],
            system: SYSTEM.into(),
            params,
            public,
            context: vec![],
        };
        Self { stark, statement, witness }
    }

    fn small() -> Self {
        Self::new(&[("rounds", 5), ("queries", 2), ("grinding", 0)])
    }

    fn open(&self) -> ([Pair; 2], Pair) {
        self.stark.preimage.open(&self.witness, &self.statement.public).unwrap()
    }

    fn header(&self) -> Vec<u8> {
        ProofFile::header_of(&self.statement)
    }

    fn prove(&self) -> Vec<u8> {
        self.stark
            .prove(&self.statement, &[], &self.witness, &Control::default())
            .unwrap()
            .split_off(self.header().len())
    }

    fn verify(&self, body: &[u8]) -> Result<()> {
        self.stark.verify(&ProofFile::parse(&[&self.header(), body].concat())?, &Control::default())
    }
}

#[test]
fn every_cell_of_the_trace_is_constrained() {
    for rounds in [1, 5, 31] {
        let case = Case::new(&[("rounds", rounds), ("queries", 2)]);
        let ((input, hash), air) = (case.open(), &case.stark.air);
        let holds = |trace: &RowMajorMatrix<_>, hash: Pair| {
            check_all_constraints(air, trace, &hash, Some(1)).failures.is_empty()
        };
        let honest = air.trace(input);
        assert!(holds(&honest, hash));
        for cell in 0..WIDTH * air.height() {
            let mut changed = honest.clone();
            changed.values[cell] += Goldilocks::ONE;
            assert!(!holds(&changed, hash), "cell {cell} of {rounds} rounds");
        }
        // Each half of the hash is bound, and no other input column can make up for a change in it.
        for half in 0..2 {
            let (mut other, mut changed) = (hash, honest.clone());
            other[half] += Goldilocks::ONE;
            assert!(!holds(&honest, other));
            for first_changed in [1, 0] {
                changed.values.clone_from(&honest.values);
                changed
                    .rows_mut()
                    .skip(first_changed)
                    .for_each(|row| row[6 + half] += Goldilocks::ONE);
                assert!(!holds(&changed, other));
            }
        }
    }
}

#[test]
fn both_kinds_of_commitment_hide() {
    let (first, second) = (trees(NEVER).unwrap(), trees(NEVER).unwrap());
    let rows = || RowMajorMatrix::new(Goldilocks::zero_vec(8), 2);
    assert_ne!(first.0.commit_matrix(rows()).0, second.0.commit_matrix(rows()).0);
    let rows = || RowMajorMatrix::new(Challenge::zero_vec(8), 2);
    assert_ne!(first.1.commit_matrix(rows()).0, second.1.commit_matrix(rows()).0);
}

/// One pair of columns is the left input in every row. Unless the trace is randomised, so is each
/// value that is opened of them.
#[test]
fn the_trace_is_randomised() {
    let case = Case::new(&[("rounds", 5), ("grinding", 0)]);
    let (input, hash) = case.open();
    let shows_the_input = |body: &[u8]| {
        input[0]
            .iter()
            .any(|half| body.windows(8).any(|bytes| bytes == half.as_canonical_u64().to_le_bytes()))
    };
    assert!(!shows_the_input(&case.prove()));

    let trees = MerkleTreeMmcs::<Goldilocks, u8, _, _, 2, 32>::new(
        Leaves::new(Cancellable::new(Blake3, NEVER)),
        Nodes::new(Cancellable::new(Blake3, NEVER)),
        0,
    );
    let folded = ExtensionMmcs::<Goldilocks, Challenge, _>::new(trees.clone());
    let open = TwoAdicFriPcs::new(Dft::default(), trees, case.stark.params.fri(folded));
    let open = StarkConfig::<_, Challenge, _>::new(open, challenger(b"", NEVER));
    let proof =
        p3_uni_stark::prove(&open, &case.stark.air, case.stark.air.trace(input), &hash).unwrap();
    assert!(shows_the_input(&postcard::to_allocvec(&proof).unwrap()));
}

/// With masks that can be foreseen, anyone could take them off again.
#[test]
fn each_proof_has_masks_of_its_own() {
    type Scheme = <Config<'static> as StarkGenericConfig>::Pcs;
    let case = Case::small();
    let (PreparedMimc { params, air, .. }, (input, _)) = (&case.stark, case.open());
    let committed = [(); 2].map(|()| {
        let config = config(params, &Dft::default(), b"", NEVER).unwrap();
        let domain = <Scheme as Pcs<Challenge, Challenger>>::natural_domain_for_degree(
            config.pcs(),
            2 * air.height(),
        );
        let (_, data) = <Scheme as Pcs<Challenge, Challenger>>::commit(
            config.pcs(),
            [(domain, air.trace(input))],
        )
        .unwrap();
        let elsewhere = domain.create_disjoint_domain(domain.size());
        let rows = <Scheme as UnivariateStarkPcs<Challenge, Challenger>>::get_evaluations_on_domain(
            config.pcs(),
            &data,
            0,
            elsewhere,
        );
        rows.to_row_major_matrix().values
    });
    assert!(
        !committed[0].is_empty() && committed[0].iter().zip(&committed[1]).all(|(a, b)| a != b)
    );
}

#[test]
fn two_proofs_share_no_opened_value() {
    let case = Case::small();
    let [first, second] =
        [(); 2].map(|()| case.stark.decode(&case.prove()).unwrap().opened_values.trace_local);
    assert!(first.iter().all(|value| !second.contains(value)));
}

#[test]
fn every_option_proves_within_its_size_at_both_ends_of_its_range() {
    let ends = [
        ("rounds", [1, 128]),
        ("queries", [1, 256]),
        ("blowup", [2, 32]),
        ("grinding", [0, 8]),
        ("folding", [2, 16]),
    ];
    for (name, value) in ends.into_iter().flat_map(|(name, ends)| ends.map(|value| (name, value))) {
        let case = Case::new(&[("rounds", 9), ("queries", 3), ("grinding", 0), (name, value)]);
        assert_eq!(case.verify(&case.prove()), Ok(()), "{name}={value}");
    }
    for (name, value) in [
        ("queries", 0),
        ("queries", 257),
        ("blowup", 1),
        ("blowup", 12),
        ("blowup", 64),
        ("grinding", 25),
        ("folding", 1),
        ("folding", 6),
        ("salt", 1),
    ] {
        let refusal =
            Mimc.params(&Params::from([(name.into(), value.to_string())]), None).unwrap_err();
        assert!(refusal.code == Code::InvalidField && refusal.message.contains(name), "{refusal}");
    }
}

#[test]
fn the_default_gives_100_proven_bits_at_any_size_and_less_effort_gives_fewer() {
    let level = |params: &[(&str, usize)]| {
        let case = Case::new(params);
        let level = case.stark.estimate(None, &Options::new()).unwrap().level;
        assert_eq!(Stark.max_security_bits(&case.statement.params), level.security_bits);
        level
    };
    for rounds in [1, 162, 4095, 16_384] {
        let level = level(&[("rounds", rounds)]);
        assert!(level.security_bits >= Stark.info().default_security_bits, "{level:?}");
        assert!(level.conjectured_bits >= Some(level.security_bits), "{level:?}");
    }
    let few_queries = level(&[("queries", 46)]);
    assert_eq!((few_queries.security_bits, few_queries.conjectured_bits), (61, Some(106)));
    for weaker in [("queries", 40), ("blowup", 2), ("grinding", 8)] {
        assert!(level(&[("queries", 46), weaker]).security_bits < 61, "{weaker:?}");
    }
    assert!(level(&[("queries", 256), ("blowup", 32)]).conjectured_bits < Some(128));
}

#[test]
fn refuses_a_true_proof_with_a_trace_of_another_height() {
    let case = Case::small();
    let ((input, hash), PreparedMimc { params, preimage, air, .. }) = (case.open(), &case.stark);
    let taller = MimcAir::new(preimage.constants(), 2 * air.height());
    let config = config(params, &Dft::default(), &case.header(), NEVER).unwrap();
    let proof = p3_uni_stark::prove(&config, &taller, taller.trace(input), &hash).unwrap();
    assert!(case.verify(&encode(&proof)).unwrap_err().message.contains("another height"));
}

#[test]
fn refuses_every_other_encoding_and_every_changed_byte() {
    let case = Case::small();
    let body = case.prove();
    assert_eq!(case.verify(&body), Ok(()));
    for other in [
        [&body[..], &[0]].concat(),
        [&[body[0] | 0x80, 0], &body[1..]].concat(),
        body[..body.len() - 1].into(),
    ] {
        assert!(case.verify(&other).unwrap_err().message.contains("one valid encoding"));
    }
    assert!(case.verify(&vec![0; 1 << 20]).unwrap_err().message.contains("at most"));
    for (at, bit) in (0..body.len()).flat_map(|at| [(at, 1), (at, 0x82)]) {
        let mut changed = body.clone();
        changed[at] ^= bit;
        assert!(case.verify(&changed).unwrap_err().code.is_verdict(), "byte {at}");
    }
}

#[test]
fn an_element_is_written_as_a_plus_b_times_p() {
    let p = u128::from(Goldilocks::ORDER_U64);
    let read = |number: u128| Preimage::read_hash(&[number.to_string()]);
    assert_eq!(read(5 + 9 * p), Ok([5, 9].map(Goldilocks::new)));
    assert!(read(p * p - 1).is_ok() && read(p * p).is_err());
}

#[test]
fn stops_at_whichever_check_finds_it_cancelled_and_then_proves_again() {
    let case = Case::new(&[("rounds", 5), ("queries", 2), ("blowup", 2), ("grinding", 4)]);
    let prove = |allowed| {
        cancelling_after(allowed, |proceed| {
            case.stark.prove_while(&case.statement, &case.witness, proceed)
        })
    };
    // Grinding makes the number of checks vary, so the end is reached when a proof comes back.
    let mut allowed = 0;
    let file = loop {
        match prove(allowed) {
            (Ok(file), checks) => break (checks <= allowed).then_some(file).unwrap(),
            stopped => assert_eq!(stopped, (Err(Code::Cancelled), allowed + 1)),
        }
        allowed += 13;
    };
    assert!(allowed > 1000, "{allowed} checks");
    assert_eq!(case.verify(&file[case.header().len()..]), Ok(()));
}

#[test]
fn refuses_to_prove_or_verify_once_cancelled() {
    let (case, control) = (Case::small(), Control::default());
    let file = [case.header(), case.prove()].concat();
    control.cancel();
    let proved = case.stark.prove(&case.statement, &[], &case.witness, &control);
    assert_eq!(proved.unwrap_err().code, Code::Cancelled);
    let verified = case.stark.verify(&ProofFile::parse(&file).unwrap(), &control);
    assert_eq!(verified.unwrap_err().code, Code::Cancelled);
}
