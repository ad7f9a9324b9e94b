use std::sync::Arc;

use proofmill_circuit::Relation;
use proofmill_core::{
    Code, Control, Effort, Error, Estimate, Level, ProofFile, ProofSystem, Result, Statement,
    Witness,
};
use zeroize::Zeroizing;

use crate::encoding::{Body, Layout};
use crate::{Backend, Engine, Instance, MAX_SECURITY_BITS, repetitions_for, security_bits};

/// ZKBoo for one circuit, on the fastest back end that this processor has.
pub struct Zkboo {
    relation: Arc<dyn Relation>,
    backend: Backend,
}

impl Zkboo {
    /// Needs no setup and no keys.
    pub fn prepare(relation: Arc<dyn Relation>) -> Self {
        Self { relation, backend: Backend::best() }
    }
}

fn level(repetitions: u32) -> Level {
    Level { security_bits: security_bits(repetitions), trusted_setup: false, repetitions }
}

impl ProofSystem for Zkboo {
    fn memory_bytes(&self) -> usize {
        self.relation.circuit().memory_bytes()
    }

    fn check(&self, effort: Effort) -> Result<Estimate> {
        let repetitions = match effort {
            Effort::Default => return self.check(Effort::SecurityBits(MAX_SECURITY_BITS)),
            Effort::SecurityBits(bits) => repetitions_for(bits).ok_or_else(|| {
                let message = format!("zkboo gives 1 to {MAX_SECURITY_BITS} bits, not {bits}");
                Error::invalid("security_bits", message)
            })?,
            Effort::Repetitions(0) => {
                return Err(Error::invalid("repetitions", "a proof needs at least one repetition"));
            }
            Effort::Repetitions(repetitions) => repetitions,
        };
        Ok(Estimate {
            options: repetitions.to_le_bytes().to_vec(),
            level: level(repetitions),
            body_bytes: Layout::new(self.relation.circuit(), repetitions).max_body_bytes(),
        })
    }

    fn prove(
        &self,
        statement: &Statement,
        options: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let internal = |message: String| Error::new(Code::Internal, message);
        let repetitions = options.try_into().map(u32::from_le_bytes);
        let repetitions = repetitions.map_err(|_| internal("the options are damaged".into()))?;
        let mut entropy = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *entropy).map_err(|why| internal(format!("no entropy: {why}")))?;

        let instance = Instance {
            circuit: self.relation.circuit(),
            output: &self.relation.output(&statement.public)?,
            header: &ProofFile::header_of(statement),
        };
        let input = self.relation.input(witness)?;
        Engine::new(self.backend, control).prove(&instance, input.expose(), repetitions, &entropy)
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        Ok(level(Body::parse(proof.body, self.relation.circuit())?.layout.repetitions))
    }

    fn verify(&self, proof: &ProofFile, control: &Control) -> Result<()> {
        let instance = Instance {
            circuit: self.relation.circuit(),
            output: &self.relation.output(&proof.statement.public)?,
            header: proof.header,
        };
        Engine::new(self.backend, control).verify(&instance, proof.body)
    }
}
