//! Proving and verifying. A body is Plonky3's proof, in postcard's encoding.

use p3_uni_stark::Proof;
use proofmill_circuit::{Native, mimc};
use proofmill_core::{
    Code, Control, Effort, Error, Estimate, Level, Params, ProofFile, ProofSystem, Result,
    Statement, Witness,
};

use crate::air::MimcAir;
use crate::config::{Config, Dft, config};
use crate::field::{Mimc, Preimage};
use crate::options::Options;

/// Its name in statements.
pub const SYSTEM: &str = "stark";
/// The proven level that a verifier asks for unless it says otherwise.
pub const DEFAULT_SECURITY_BITS: u32 = 100;

impl Native for Mimc {
    fn name(&self) -> &'static str {
        mimc::NAME
    }

    fn params(&self, given: &Params) -> Result<Params> {
        Ok(Options::read(given)?.spell())
    }

    fn public(&self, given: &[String]) -> Result<Vec<String>> {
        Preimage::public(given)
    }

    fn evaluate(&self, params: &Params, witness: &Witness) -> Result<(Witness, Vec<String>)> {
        Preimage::new(mimc::rounds(params)?).evaluate(witness)
    }

    fn prepare(&self, params: &Params) -> Result<Box<dyn ProofSystem>> {
        Ok(Box::new(Stark::new(Options::read(params)?)))
    }

    fn sample_witness(&self) -> Witness {
        mimc::sample_witness()
    }
}

pub(crate) struct Stark {
    pub(crate) options: Options,
    pub(crate) preimage: Preimage,
    pub(crate) air: MimcAir,
    level: Level,
    /// It keeps its roots of unity from one proof to the next.
    dft: Dft,
}

pub(crate) fn encode(proof: &Proof<Config>) -> Vec<u8> {
    postcard::to_allocvec(proof).expect("a vector has room")
}

impl Stark {
    pub(crate) fn new(options: Options) -> Self {
        let preimage = Preimage::new(options.rounds);
        let air = MimcAir::new(preimage.constants(), options.height());
        Self { level: options.level(&air), options, preimage, air, dft: Dft::default() }
    }

    pub(crate) fn decode(&self, body: &[u8]) -> Result<Proof<Config>> {
        let (found, most) = (body.len(), self.options.most_body_bytes());
        if found > most {
            return Err(Error::malformed(format!(
                "the proof's body has {found} bytes; for its statement it has at most {most}"
            )));
        }
        let proof =
            postcard::from_bytes::<Proof<Config>>(body).ok().filter(|proof| encode(proof) == body);
        let proof = proof
            .ok_or_else(|| Error::malformed("the proof's body is not in its one valid encoding"))?;
        // The library takes the prover's word for this. The level rests on it, and so does the hiding.
        if proof.degree_bits != self.options.degree_bits() {
            return Err(Error::malformed(
                "the proof's trace has another height than its statement's",
            ));
        }
        Ok(proof)
    }
}

impl ProofSystem for Stark {
    fn memory_bytes(&self) -> usize {
        self.options.memory_bytes() / 16
    }

    fn check(&self, effort: Effort) -> Result<Estimate> {
        Ok(Estimate {
            options: Vec::new(),
            level: self.level.meets(effort, SYSTEM)?,
            body_bytes: self.options.most_body_bytes() as u64,
            memory_bytes: self.options.memory_bytes() as u64,
        })
    }

    fn prove(
        &self,
        statement: &Statement,
        _: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let (input, hash) = self.preimage.open(witness, &statement.public)?;
        let header = ProofFile::header_of(statement);
        control.proceed()?;
        let proof = p3_uni_stark::prove(
            &config(&self.options, &self.dft, &header)?,
            &self.air,
            self.air.trace(input),
            &hash,
        );
        let proof =
            proof.map_err(|why| Error::new(Code::Internal, format!("the prover failed: {why}")))?;
        Ok([header, encode(&proof)].concat())
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        self.decode(proof.body).map(|_| self.level)
    }

    fn verify(&self, file: &ProofFile, _: &Control) -> Result<()> {
        let (proof, hash) = (self.decode(file.body)?, Preimage::read_hash(&file.statement.public)?);
        p3_uni_stark::verify(
            &config(&self.options, &self.dft, file.header)?,
            &self.air,
            &proof,
            &hash,
        )
        .map_err(|why| Error::new(Code::FalseProof, format!("the proof does not hold: {why}")))
    }
}
