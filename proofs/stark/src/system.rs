//! Proving and verifying. A body is Plonky3's proof, in postcard's encoding.

use std::sync::Arc;

use p3_uni_stark::Proof;
use proofmill_circuit::mimc;
use proofmill_core::text::size;
use proofmill_core::{Code, Control, Error, Params, ProofFile, Result, Statement, Witness};
use proofmill_system::{
    Estimate, Level, Options, PreparedCircuit, ProofSystem, ProverInput, SystemCircuit, SystemInfo,
};

use crate::air::MimcAir;
use crate::cancel::{self, NEVER, Proceed};
use crate::config::{Config, Dft, config};
use crate::field::{Mimc, Preimage};
use crate::params::{LEVEL_PARAMS, StarkParams};

pub(crate) const SYSTEM: &str = "stark";

/// The system `stark`.
pub struct Stark;

impl ProofSystem for Stark {
    fn info(&self) -> SystemInfo {
        SystemInfo { level_params: &LEVEL_PARAMS, ..SystemInfo::new(SYSTEM) }
    }

    fn own_circuits(&self) -> Vec<Arc<dyn SystemCircuit>> {
        vec![Arc::new(Mimc)]
    }

    fn max_security_bits(&self, params: &Params) -> u32 {
        // The level depends on the shape of the constraints, and not on the round constants.
        let level = |params: StarkParams| params.level(&MimcAir::new(&[], params.height()));
        StarkParams::read(params).map_or(0, |params| level(params).security_bits)
    }
}

impl SystemCircuit for Mimc {
    fn name(&self) -> &str {
        mimc::NAME
    }

    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        Ok(StarkParams::read(given)?.spell())
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        Preimage::public(given)
    }

    fn sample_witness(&self, _: &Params) -> Result<Witness> {
        Ok(mimc::sample_witness())
    }

    fn prepare(self: Arc<Self>, params: &Params) -> Result<Box<dyn PreparedCircuit>> {
        Ok(Box::new(PreparedMimc::new(StarkParams::read(params)?)))
    }
}

pub(crate) struct PreparedMimc {
    pub(crate) params: StarkParams,
    pub(crate) preimage: Preimage,
    pub(crate) air: MimcAir,
    level: Level,
    /// Caches the roots of unity from one proof to the next.
    dft: Dft,
}

pub(crate) fn encode(proof: &Proof<Config>) -> Vec<u8> {
    postcard::to_allocvec(proof).expect("a vector has room")
}

impl PreparedMimc {
    pub(crate) fn new(params: StarkParams) -> Self {
        let preimage = Preimage::new(params.rounds);
        let air = MimcAir::new(preimage.constants(), params.height());
        Self { level: params.level(&air), params, preimage, air, dft: Dft::default() }
    }

    /// Makes the proof file, unless `proceed` fails first.
    pub(crate) fn prove_while(
        &self,
        statement: &Statement,
        witness: &Witness,
        proceed: Proceed,
    ) -> Result<Vec<u8>> {
        let (input, hash) = self.preimage.open(witness, &statement.public)?;
        let header = ProofFile::header_of(statement);
        proceed()?;
        let config = config(&self.params, &self.dft, &header, proceed)?;
        let proof = cancel::catch(|| {
            p3_uni_stark::prove(&config, &self.air, self.air.trace(input), &hash)
                .map_err(|why| Error::new(Code::Internal, format!("the prover failed: {why}")))
        })?;
        Ok([header, encode(&proof)].concat())
    }

    pub(crate) fn decode(&self, body: &[u8]) -> Result<Proof<Config<'static>>> {
        let (found, most) = (body.len(), self.params.max_body_bytes());
        if found > most {
            let (found, most) = (size(found as u64), size(most as u64));
            return Err(Error::malformed(format!(
                "the proof's body has {found}; its statement allows at most {most}"
            )));
        }
        let proof =
            postcard::from_bytes::<Proof<Config>>(body).ok().filter(|proof| encode(proof) == body);
        let proof = proof
            .ok_or_else(|| Error::malformed("the proof's body is not in its one valid encoding"))?;
        // Plonky3 trusts the height in the proof, but both the level and the hiding depend on it.
        if proof.degree_bits != self.params.degree_bits() {
            return Err(Error::malformed(
                "the proof's trace has another height than its statement's",
            ));
        }
        Ok(proof)
    }
}

impl PreparedCircuit for PreparedMimc {
    fn memory_bytes(&self) -> usize {
        self.params.memory_bytes() / 16
    }

    fn estimate(&self, security_bits: Option<u32>, _: &Options) -> Result<Estimate> {
        Ok(Estimate {
            encoded_options: Vec::new(),
            level: self.level.clone().at_least(security_bits, SYSTEM)?,
            body_bytes: self.params.max_body_bytes() as u64,
            memory_bytes: self.params.memory_bytes() as u64,
        })
    }

    fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        self.preimage.evaluate(&witness).map(Into::into)
    }

    fn prove(
        &self,
        statement: &Statement,
        _: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        self.prove_while(statement, witness, &|| control.proceed())
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        self.decode(proof.body).map(|_| self.level.clone())
    }

    fn verify(&self, file: &ProofFile, control: &Control) -> Result<()> {
        control.proceed()?;
        let (proof, hash) = (self.decode(file.body)?, Preimage::read_hash(&file.statement.public)?);
        p3_uni_stark::verify(
            &config(&self.params, &self.dft, file.header, NEVER)?,
            &self.air,
            &proof,
            &hash,
        )
        .map_err(|why| Error::new(Code::FalseProof, format!("the proof does not hold: {why}")))
    }
}
