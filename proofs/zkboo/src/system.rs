use std::sync::Arc;

use proofmill_circuit::{PublicWires, Relation};
use proofmill_core::{
    Code, Control, Effort, Error, Estimate, Level, ProofFile, ProofSystem, Reader, Result,
    Statement, Witness,
};

use crate::encoding::{Body, Layout, read_repetitions};
use crate::engine::entropy;
use crate::function::Decomposition;
#[cfg(feature = "gpu")]
use crate::gpu;
use crate::{
    Backend, Engine, Function, Instance, MAX_SECURITY_BITS, repetitions_for, security_bits,
};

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

    /// The level that a proof has if it verifies, as far as can be told without its circuit.
    pub fn claimed_level(proof: &ProofFile) -> Result<Level> {
        read_repetitions(&mut Reader::new(proof.body)).map(level)
    }

    /// What [`prove`](Self::prove) would make of each job, or none of it.
    #[cfg(feature = "gpu")]
    pub fn prove_on_gpu(
        &self,
        gpu: &gpu::Gpu,
        options: &[u8],
        jobs: &[(&Statement, &Witness)],
    ) -> Result<Vec<Vec<u8>>> {
        let prepare = |(statement, _): &(&Statement, _)| {
            Ok((
                self.relation.claim(&statement.public)?,
                ProofFile::header_of(statement),
                entropy()?,
            ))
        };
        let prepared = jobs.iter().map(prepare).collect::<Result<Vec<_>>>()?;
        let jobs = prepared.iter().zip(jobs).map(|((claim, header, entropy), (_, witness))| {
            gpu::Job { instance: self.instance(claim, header), input: witness.expose(), entropy }
        });
        gpu.prove(&jobs.collect::<Vec<_>>(), repetitions_in(options)?)
    }

    fn circuit(&self) -> &dyn Decomposition {
        Function::new(self.relation.gates(), &[]).circuit
    }

    fn instance<'a>(&'a self, claim: &'a PublicWires, header: &'a [u8]) -> Instance<'a> {
        Instance {
            function: Function::new(self.relation.gates(), &claim.input),
            output: &claim.output,
            header,
        }
    }
}

fn repetitions_in(options: &[u8]) -> Result<u32> {
    let repetitions = options.try_into().map(u32::from_le_bytes).ok().filter(|&count| count > 0);
    repetitions.ok_or_else(|| Error::new(Code::Internal, "the options are damaged"))
}

fn level(repetitions: u32) -> Level {
    Level { repetitions, ..Level::single(security_bits(repetitions)) }
}

impl ProofSystem for Zkboo {
    fn memory_bytes(&self) -> usize {
        self.relation.memory_bytes()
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
        let body_bytes = Layout::new(self.circuit(), repetitions).max_body_bytes();
        Ok(Estimate {
            options: repetitions.to_le_bytes().to_vec(),
            level: level(repetitions),
            body_bytes,
            // The views take about twice the proof, and the gates are held compiled and as read.
            memory_bytes: body_bytes
                .saturating_mul(3)
                .saturating_add(2 * self.memory_bytes() as u64),
        })
    }

    fn prove(
        &self,
        statement: &Statement,
        options: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let repetitions = repetitions_in(options)?;
        let (claim, header) =
            (self.relation.claim(&statement.public)?, ProofFile::header_of(statement));
        let engine = Engine::new(self.backend, control);
        engine.prove(&self.instance(&claim, &header), witness.expose(), repetitions, &*entropy()?)
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        Ok(level(Body::parse(proof.body, self.circuit())?.layout.repetitions))
    }

    fn verify(&self, proof: &ProofFile, control: &Control) -> Result<()> {
        let claim = self.relation.claim(&proof.statement.public)?;
        Engine::new(self.backend, control).verify(&self.instance(&claim, proof.header), proof.body)
    }
}
