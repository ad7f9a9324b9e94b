use proofmill_core::{
    Code, Control, Effort, Error, Level, MAX_CONTEXT_BYTES, Params, ProofFile, Result, Statement,
    Witness,
};

use crate::{Catalog, Circuit, System};

/// What a user asks to have proved, as they spelled it.
pub struct Request {
    /// The relation.
    pub circuit: Circuit,
    /// The system, or the circuit's default.
    pub system: Option<String>,
    /// The parameters that were given.
    pub params: Params,
    /// The public values that the witness must give; empty to take whatever it gives.
    pub public: Vec<String>,
    /// Bytes to bind into the proof.
    pub context: Vec<u8>,
    /// How strong the proof must be.
    pub effort: Effort,
    /// The secret.
    pub witness: Witness,
}

/// A request that passed every check that can be made without proving.
#[derive(Debug)]
pub struct Plan {
    /// What the proof will claim.
    pub statement: Statement,
    /// The system's own settings.
    pub options: Vec<u8>,
    /// The circuit's secret input. Its length shows nothing that the statement does not.
    pub witness: Witness,
    /// What a worker must know to prove this. A worker leaves other kinds alone.
    pub kind: String,
    /// The level that the proof will have.
    pub level: Level,
    /// The most bytes that the proof file can have.
    pub max_proof_bytes: u64,
}

impl Catalog {
    /// Checks a request, and works out its statement.
    pub fn plan(&self, request: Request) -> Result<Plan> {
        let Request { circuit, system, params, public, context, effort, witness } = request;
        if context.len() > MAX_CONTEXT_BYTES {
            let found = context.len();
            let message =
                format!("a context of {found} bytes passes the limit of {MAX_CONTEXT_BYTES}");
            return Err(Error::new(Code::LimitExceeded, message).in_field("context"));
        }
        let definition = circuit.definition();
        let system = circuit.system(system.as_deref())?;
        let params = definition.params(&params, Some(&witness))?;
        let prepared = self.cache.prepare(&circuit, system, &params)?;
        let estimate = prepared.system.check(effort)?;
        self.limits.check_repetitions(&estimate.level)?;

        let (witness, given) = prepared.relation.evaluate(&witness)?;
        if !public.is_empty() && definition.public(&params, &public)? != given {
            let message = "the witness does not give the public values";
            return Err(Error::new(Code::FalseWitness, message).in_field("witness"));
        }
        let statement = Statement {
            circuit: definition.name().into(),
            verifier_hash: definition.verifier_hash(),
            system: system.name.into(),
            params,
            public: given,
            context,
        };

        Statement::decode(&statement.encode())
            .map_err(|why| Error::new(Code::LimitExceeded, why.message).in_field("params"))?;
        let header_bytes = ProofFile::header_of(&statement).len() as u64;
        let max_proof_bytes = estimate.body_bytes.saturating_add(header_bytes);
        self.limits.check_size(max_proof_bytes)?;
        let (options, level) = (estimate.options, estimate.level);
        Ok(Plan { statement, options, witness, kind: circuit.kind(system), level, max_proof_bytes })
    }

    /// Makes the proof file for a plan's statement, options and witness.
    pub fn prove(
        &self,
        circuit: &Circuit,
        statement: &Statement,
        options: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let system = System::named(&statement.system)?;
        let prepared = self.cache.prepare(circuit, system, &statement.params)?;
        prepared.system.prove(statement, options, witness, control)
    }

    /// The prover's check of its own work: `file` must prove `statement` at `security_bits`.
    /// A failure is the machine's fault, so it is [`Code::Internal`].
    pub fn self_check(
        &self,
        circuit: &Circuit,
        statement: &Statement,
        security_bits: u32,
        file: &[u8],
        control: &Control,
    ) -> Result<()> {
        let check = || {
            let proof = ProofFile::parse(file)?;
            let prepared = self.prepare_claimed(circuit, &proof.statement)?;
            if proof.statement != *statement
                || prepared.system.level(&proof)?.security_bits < security_bits
            {
                return Err(Error::new(Code::StatementMismatch, "it is not the one asked for"));
            }
            prepared.system.verify(&proof, control)
        };
        check().map_err(|error| match error.code {
            Code::Cancelled => error,
            _ => {
                Error::new(Code::Internal, format!("the new proof failed its self-check: {error}"))
            }
        })
    }
}
