//! The parameters of a proof, and what follows from them: its trace's height, its level and its size.

use p3_air::symbolic::AirLayout;
use p3_field::PrimeCharacteristicRing;
use p3_field::coset::TwoAdicMultiplicativeCoset;
use p3_fri::FriParameters;
use p3_goldilocks::Goldilocks;
use p3_uni_stark::{ConjecturedSecurity, OpeningShape, ProvenSecurity, StarkSecurityParams};
use proofmill_circuit::{mimc, number_param, only_params};
use proofmill_core::{Error, Params, Result};
use proofmill_system::Level;

use crate::air::{MimcAir, WIDTH};
use crate::config::{Challenge, EXTENSION, SALT_ELEMENTS};

/// FRI stops folding at a polynomial of 32 coefficients.
const LOG_FINAL_LENGTH: usize = 5;
const MIN_HEIGHT: usize = 1 << LOG_FINAL_LENGTH;
/// The size of the challenges' field, rounded down: p² is a little under 2^128.
const FIELD_BITS: usize = 127;
/// BLAKE3's collision resistance.
const HASH_BITS: usize = 128;
/// The trace is opened at one row and at the next.
const OPENING_POINTS: usize = 2;
const QUOTIENT_CHUNKS: usize = 4;

/// A parameter's name, its default, its bounds, and whether it is a power of two.
struct Rule(&'static str, usize, [usize; 2], bool);

const RULES: [Rule; 4] = [
    Rule("queries", 128, [1, 256], false),
    Rule("blowup", 4, [2, 32], true),
    Rule("grinding", 16, [0, 24], false),
    Rule("folding", 8, [2, 16], true),
];

/// The parameters that set a proof's level. They change nothing about what the proof claims.
pub(crate) const LEVEL_PARAMS: [&str; 4] = [RULES[0].0, RULES[1].0, RULES[2].0, RULES[3].0];

#[derive(Clone, Copy, Debug)]
pub(crate) struct StarkParams {
    pub(crate) rounds: usize,
    queries: usize,
    blowup: usize,
    grinding: usize,
    folding: usize,
}

impl Rule {
    fn read(&self, params: &Params) -> Result<usize> {
        let Self(name, default, [least, most], is_a_power) = *self;
        let value = number_param(params, name)?.unwrap_or(default);
        if !(least..=most).contains(&value) || (is_a_power && !value.is_power_of_two()) {
            let kind = if is_a_power { "a power of two " } else { "" };
            return Err(Error::invalid(
                "params",
                format!("{name} must be {kind}from {least} to {most}, not {value}"),
            ));
        }
        Ok(value)
    }
}

impl StarkParams {
    pub(crate) fn read(params: &Params) -> Result<Self> {
        let names: Vec<_> = [mimc::ROUNDS].into_iter().chain(LEVEL_PARAMS).collect();
        only_params("mimc with stark", params, &names)?;
        let [queries, blowup, grinding, folding] = RULES.map(|rule| rule.read(params));
        Ok(Self {
            rounds: mimc::rounds(params)?,
            queries: queries?,
            blowup: blowup?,
            grinding: grinding?,
            folding: folding?,
        })
    }

    pub(crate) fn spell(&self) -> Params {
        let own =
            LEVEL_PARAMS.into_iter().zip([self.queries, self.blowup, self.grinding, self.folding]);
        own.chain([(mimc::ROUNDS, self.rounds)])
            .map(|(name, value)| (name.into(), value.to_string()))
            .collect()
    }

    /// Each column gets as many random values as the trace has rows. To hide the witness, there must
    /// be twice as many of them as values that a proof opens.
    pub(crate) fn height(&self) -> usize {
        let shown = self.queries + EXTENSION * OPENING_POINTS;
        (self.rounds + 1).max(2 * shown).max(MIN_HEIGHT).next_power_of_two()
    }

    /// The logarithm of the trace's height, with its random rows.
    pub(crate) fn degree_bits(&self) -> usize {
        self.height().ilog2() as usize + 1
    }

    pub(crate) fn fri<M>(&self, mmcs: M) -> FriParameters<M> {
        FriParameters {
            log_blowup: self.blowup.ilog2() as usize,
            log_final_poly_len: LOG_FINAL_LENGTH,
            max_log_arity: self.folding.ilog2() as usize,
            num_queries: self.queries,
            batch_proof_of_work_bits: 0,
            commit_proof_of_work_bits: 0,
            query_proof_of_work_bits: self.grinding,
            mmcs,
        }
    }

    /// Computes the level with Plonky3's own bounds, for this trace and these constraints.
    pub(crate) fn level(&self, air: &MimcAir) -> Level {
        let fri = self.fri(());
        let domain = TwoAdicMultiplicativeCoset::new(Goldilocks::ONE, self.degree_bits() - 1)
            .expect("a small trace");
        let params = StarkSecurityParams::from_air::<Goldilocks, Challenge, _>(
            fri.security_regime(),
            air,
            AirLayout::from_air(air),
            domain,
            FIELD_BITS,
            HASH_BITS,
            OPENING_POINTS,
            OpeningShape::hiding(EXTENSION),
            fri.grinding_sites(),
        );
        let conjectured =
            ConjecturedSecurity::compute_from_params(&params, self.degree_bits()).security_bits;
        let proven =
            ProvenSecurity::compute_from_proof(self.degree_bits(), &params).security_bits();
        Level { conjectured_bits: Some(conjectured as u32), ..Level::new(proven as u32) }
    }

    fn points(&self) -> usize {
        2 * self.height() * self.blowup
    }

    /// The elements in one row of the three trees: the trace, the quotient and the random polynomial.
    fn committed_columns() -> usize {
        let matrices = 2 + QUOTIENT_CHUNKS;
        WIDTH + (matrices - 1) * EXTENSION + matrices * (EXTENSION + SALT_ELEMENTS)
    }

    /// Bounds the body by assuming that no two queries share a Merkle node.
    pub(crate) fn max_body_bytes(&self) -> usize {
        const LENGTHS_AND_THE_REST: usize = 8 << 10;
        let path = 32 * self.points().ilog2() as usize + 16;
        let layers =
            (self.degree_bits() - LOG_FINAL_LENGTH).div_ceil(self.folding.ilog2() as usize);
        let layer = path + 8 * (EXTENSION * self.folding + SALT_ELEMENTS);
        self.queries * (3 * path + 8 * Self::committed_columns() + layers * layer)
            + LENGTHS_AND_THE_REST
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        const TREES_AND_LAYERS: usize = 400;
        self.points() * (8 * Self::committed_columns() + TREES_AND_LAYERS)
    }
}
