//! VOLE-in-the-head as the catalog sees it.

use std::sync::Arc;

use proofmill_circuit::builtin::{KECCAK256, SHA3_256};
use proofmill_circuit::constraints::Constraints;
use proofmill_circuit::{Definition, Relation, mimc};
use proofmill_core::text::quoted;
use proofmill_core::{
    Code, Control, Error, Params, ProofFile, Reader, Result, Statement, Witness, entropy,
};
use proofmill_lanes::{Backend, MAX_BLOCKS};
use proofmill_system::{
    Estimate, Level, Options, PreparedCircuit, ProofSystem, ProverInput, SystemInfo,
};

use crate::encoding::{Body, read_setting};
use crate::lanes::matrix::Matrix;
use crate::setting::{Layout, SECURITY_BITS, Setting};
use crate::{Engine, Instance};

const NAME: &str = "vole";
/// The one option, which names the [`Setting`].
const SIZE: &str = "size";

/// The system `vole`, which proves Boolean circuits in small proofs, with no setup and no keys.
pub struct Vole {
    /// The most committed bits in a proof that is made or verified. Each takes 16 bytes of memory.
    pub max_committed_bits: u64,
}

impl ProofSystem for Vole {
    fn info(&self) -> SystemInfo {
        SystemInfo {
            default_security_bits: SECURITY_BITS,
            options: &[SIZE],
            default_for: &[KECCAK256.name, SHA3_256.name, proofmill_circuit::ZK_FILE],
            ..SystemInfo::new(NAME)
        }
    }

    fn proves_gates(&self, circuit: &str) -> bool {
        circuit != mimc::NAME
    }

    fn prepare_gates(
        &self,
        circuit: &dyn Definition,
        params: &Params,
    ) -> Result<Box<dyn PreparedCircuit>> {
        let relation = circuit.compile_with_cores(params)?;
        let constraints = Constraints::of(&relation)?;
        let (backend, max_committed_bits) = (Backend::best(), self.max_committed_bits);
        Ok(Box::new(VoleCircuit { relation, constraints, backend, max_committed_bits }))
    }

    /// Each tree's correction has one block for every 128 rows of the verifier's matrix.
    fn verifying_memory_bytes(&self, proof: &ProofFile) -> u64 {
        let setting = read_setting(&mut Reader::new(proof.body));
        setting.map_or(0, |setting| (proof.body.len() / setting.trees * 128) as u64)
    }

    fn claimed_level(&self, proof: &ProofFile) -> Result<Level> {
        read_setting(&mut Reader::new(proof.body)).map(level)
    }
}

struct VoleCircuit {
    relation: Arc<dyn Relation>,
    constraints: Constraints,
    backend: Backend,
    max_committed_bits: u64,
}

fn level(setting: Setting) -> Level {
    Level { options: Options::from([(SIZE, setting.name.to_owned())]), ..Level::new(SECURITY_BITS) }
}

fn chosen_setting(options: &Options) -> Result<Setting> {
    let Some(name) = options.get(SIZE) else { return Ok(Setting::FAST) };
    Setting::ALL.into_iter().find(|setting| setting.name == name).ok_or_else(|| {
        Error::invalid("params", format!("size must be fast or small, got {}", quoted(name)))
    })
}

impl VoleCircuit {
    /// Roughly the most memory that proving or verifying takes.
    fn working_bytes(&self, layout: Layout) -> usize {
        // A leaf has a node above it, a commitment, and a copy in the verifier's order.
        let trees = layout.setting.trees * layout.setting.leaves_per_tree() * (3 * 16 + 32);
        // Threads can run the constraints at every point at once.
        let points = layout.degree.next_multiple_of(MAX_BLOCKS);
        let constraints =
            16 * (points * self.constraints.live_values() + 2 * self.constraints.equations());
        // The corrections are held twice. The bits, `w` and the hash's coefficients together take less than that.
        Matrix::memory_bytes(layout) + 3 * layout.body_bytes() + trees + constraints
    }
}

impl PreparedCircuit for VoleCircuit {
    fn memory_bytes(&self) -> usize {
        self.relation.memory_bytes() + self.constraints.memory_bytes()
    }

    fn estimate(&self, security_bits: Option<u32>, options: &Options) -> Result<Estimate> {
        let setting = chosen_setting(options)?;
        let layout = Layout::new(setting, &self.constraints);
        Ok(Estimate {
            encoded_options: vec![setting.byte],
            level: level(setting).at_least(security_bits, NAME)?,
            body_bytes: layout.body_bytes() as u64,
            // The gates are held twice: as read, and compiled.
            memory_bytes: (self.working_bytes(layout) + 2 * self.memory_bytes()) as u64,
        })
    }

    fn check_limits(&self) -> Result<()> {
        let (found, limit) = (self.constraints.committed_bits() as u64, self.max_committed_bits);
        if found > limit {
            let message = format!(
                "a vole proof of this statement commits {found} bits, which exceeds the limit of {limit} \
                 (--max-committed-bits)"
            );
            return Err(Error::new(Code::LimitExceeded, message).in_field("witness"));
        }
        Ok(())
    }

    fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        self.relation.evaluate(&witness).map(Into::into)
    }

    fn prove(
        &self,
        statement: &Statement,
        options: &[u8],
        secret: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let setting = Setting::ALL.into_iter().find(|setting| options == [setting.byte]);
        let setting =
            setting.ok_or_else(|| Error::new(Code::Internal, "the options are damaged"))?;
        let (public, header) =
            (self.relation.claim(&statement.public)?, ProofFile::header_of(statement));
        let instance =
            Instance { constraints: &self.constraints, public: &public, header: &header };
        Engine::new(self.backend, control).prove(&instance, secret.expose(), setting, &*entropy()?)
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        Ok(level(Body::parse(proof.body, &self.constraints)?.layout.setting))
    }

    fn verify(&self, proof: &ProofFile, control: &Control) -> Result<()> {
        let public = self.relation.claim(&proof.statement.public)?;
        let instance =
            Instance { constraints: &self.constraints, public: &public, header: proof.header };
        Engine::new(self.backend, control).verify(&instance, proof.body)
    }
}
