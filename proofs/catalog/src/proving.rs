//! From a request to a proof: planning, proving, and the prover's check of its own work.

use proofmill_core::text::size;
use proofmill_core::{
    CircuitFile, Code, Control, Device, Error, MAX_CONTEXT_BYTES, Params, ProofFile, Result,
    Statement, Witness,
};
use proofmill_system::{GpuPath, Level, Options, ProverInput, PublicValues};

use crate::{Catalog, Circuit, Effort, System};

/// The most that a deferred public value adds to a header: its length, and 2^256 in decimal.
const DEFERRED_VALUE_BYTES: u64 = 4 + 78;

/// What a user asks to have proved, as they spelled it.
pub struct Request {
    /// The circuit to prove.
    pub circuit: Circuit,
    /// The system's name. `None` means the circuit's default.
    pub system: Option<String>,
    /// The parameters that were given, with any options of the system.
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
    /// What the proof will claim. The public values are missing if the plan
    /// [lacks them](Self::lacks_public_values).
    pub statement: Statement,
    /// Whether the prover must fill in the public values, because the request named none and only
    /// running the circuit's witness generator gives them.
    pub lacks_public_values: bool,
    /// The system's options, in its own encoding.
    pub options: Vec<u8>,
    /// The circuit's secret input. Its length shows nothing that the statement does not.
    pub witness: Witness,
    /// The job's kind, such as `zkboo/sha256`. A worker claims only the kinds that it knows.
    pub kind: String,
    /// The level that the proof will have.
    pub level: Level,
    /// The most bytes that the proof file can have.
    pub max_proof_bytes: u64,
    /// The most bytes that the proof's body can have.
    pub max_body_bytes: u64,
    /// Roughly the most memory that proving takes.
    pub memory_bytes: u64,
    system: System,
    gpu_path: GpuPath,
}

impl Plan {
    /// The device for this plan when a request asks for `asked`. The result is [`Device::Auto`] only if
    /// a GPU could prove the plan.
    pub fn device(&self, asked: Device) -> Result<Device> {
        match (self.gpu_path, asked) {
            (GpuPath::Present, _) => Ok(asked),
            (GpuPath::Missing, Device::Gpu) => {
                Err(self.system.no_gpu_path(Some(&self.statement.circuit)))
            }
            _ => Ok(Device::Cpu),
        }
    }
}

impl Catalog {
    /// Checks a request, and works out its statement.
    pub fn plan(&self, request: Request) -> Result<Plan> {
        self.plan_with(request, None)
    }

    /// Plans a request whose witness is a file that [gave these public values](Circuit::public_values_in).
    /// The request's own witness is passed on to the plan, unread.
    pub fn plan_for_file(&self, request: Request, public: Vec<String>) -> Result<Plan> {
        self.plan_with(request, Some(public))
    }

    fn plan_with(&self, request: Request, in_file: Option<Vec<String>>) -> Result<Plan> {
        let Request { circuit, system, params, public, context, effort, witness } = request;
        check_context(&circuit, &context)?;
        let circuit = self.resolve_system(&circuit, system.as_deref())?;
        let Circuit { form, system, .. } = &circuit;

        let (params, mut options) = system.split_options(params);
        let params = form.params(&params, Some(&witness))?;
        let prepared = self.cache.prepare(&circuit, &params)?;
        prepared.check_limits()?;
        let security_bits = effort.apply(system, &mut options)?;
        let estimate = prepared.estimate(security_bits, &options)?;
        system.object().check_limits(&estimate.level)?;

        let ProverInput { secret, public: computed } = match in_file {
            Some(public) => (witness, public).into(),
            None => prepared.read_witness(witness)?,
        };
        let named = (!public.is_empty()).then(|| form.public(&params, &public)).transpose();
        let named = named.map_err(|why| why.with_code(Code::InvalidField))?;
        let (public, missing_values, generator_bytes) = match (computed, named) {
            (PublicValues::Known(values), Some(named)) if values != named => {
                return Err(Error::other_public_values());
            }
            (PublicValues::Known(values), _) => (values, 0, 0),
            (PublicValues::Deferred { memory_bytes, .. }, Some(named)) => (named, 0, memory_bytes),
            (PublicValues::Deferred { count, memory_bytes }, None) => {
                (Vec::new(), count as u64, memory_bytes)
            }
        };
        let statement = Statement {
            circuit: circuit.name().into(),
            verifier_hash: circuit.verifier_hash(),
            system: system.name.into(),
            params,
            public,
            context,
        };
        Statement::decode(&statement.encode())
            .map_err(|why| Error::new(Code::LimitExceeded, why.message).in_field("params"))?;

        let header_bytes =
            ProofFile::header_of(&statement).len() as u64 + missing_values * DEFERRED_VALUE_BYTES;
        let max_proof_bytes = estimate.body_bytes.saturating_add(header_bytes);
        self.limits.check_proof_size(max_proof_bytes)?;
        Ok(Plan {
            statement,
            lacks_public_values: missing_values > 0,
            options: estimate.encoded_options,
            witness: secret,
            kind: system.kind(circuit.name()),
            level: estimate.level,
            max_proof_bytes,
            max_body_bytes: estimate.body_bytes,
            memory_bytes: estimate.memory_bytes.saturating_add(generator_bytes),
            system: system.clone(),
            gpu_path: prepared.gpu_path(),
        })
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
        let circuit = self.resolve_system(circuit, Some(&statement.system))?;
        let prepared = self.prepare_to_prove(&circuit, &statement.params, control)?;
        let file = prepared.prove(statement, options, witness, control);
        #[cfg(feature = "faults")]
        let file =
            if circuit.keys().is_none() { file.map(crate::faults::flip_a_bit) } else { file };
        file
    }

    /// Loads the proving key and builds its tables now, instead of during the first proofs.
    pub fn warm_up(&self, circuit: &Circuit, statement: &Statement) -> Result<()> {
        let circuit = self.resolve_system(circuit, Some(&statement.system))?;
        self.prepare_to_prove(&circuit, &statement.params, &Control::default())
            .map(|prepared| prepared.warm_up())
    }

    /// The prover's check of its own work: `file` must prove `statement` at `security_bits`.
    /// Returns the statement with its public values.
    ///
    /// A proving key cannot check a witness, so under keys a false witness shows only here, as
    /// [`Code::FalseWitness`]. Any other failure is the machine's, and is [`Code::Internal`].
    pub fn self_check(
        &self,
        circuit: &Circuit,
        statement: &Statement,
        security_bits: u32,
        file: &[u8],
        control: &Control,
    ) -> Result<Statement> {
        let check = || {
            let proof = ProofFile::parse(file)?;
            let prepared = self.prepare_claimed(circuit, &proof.statement)?;
            let lacks_public_values = statement.public.is_empty();
            let public =
                if lacks_public_values { &proof.statement.public } else { &statement.public }
                    .clone();
            // An earlier release may have queued the job with a higher estimate of its level.
            let attainable = prepared.estimate(None, &Options::new())?.level.security_bits;
            if proof.statement != (Statement { public, ..statement.clone() })
                || prepared.level(&proof)?.security_bits < security_bits.min(attainable)
            {
                let message = "its statement or its level is not the one that was asked for";
                return Err(Error::new(Code::StatementMismatch, message));
            }
            prepared.verify(&proof, control).map(|()| proof.statement)
        };
        check().map_err(|error| match error.code {
            Code::Cancelled => error,
            Code::FalseProof | Code::MalformedProof if circuit.keys().is_some() => {
                let message = "the new proof failed its self-check: the witness does not satisfy the \
                               circuit, or the proving key does not match its verifying key";
                Error::new(Code::FalseWitness, message).in_field("witness")
            }
            _ => {
                Error::new(Code::Internal, format!("the new proof failed its self-check: {error}"))
            }
        })
    }

    /// Runs a task from [`Circuit::public_values_task`], within this catalog's limits.
    pub fn public_values(&self, task: &Witness) -> Result<Vec<String>> {
        let mut parts = task.expose().splitn(2, |&byte| byte == 0);
        let system = parts.next().and_then(|name| str::from_utf8(name).ok());
        let (system, task) = (system.zip(parts.next()))
            .ok_or_else(|| Error::new(Code::Internal, "the task is damaged"))?;
        self.system(system)?.object().run_public_values_task(task)
    }
}

impl Circuit {
    /// Checks what it can of a witness's file in little memory, and returns the file's public values.
    pub fn public_values_in(&self, witness: &mut dyn CircuitFile) -> Result<Vec<String>> {
        self.keys().ok_or_else(Error::takes_no_witness_file)?.public_values_in(witness)
    }

    /// Packs the witness of a plan that [lacks its public values](Plan::lacks_public_values) with the circuit's witness generator, so
    /// that another process can compute the public values. The task is as secret as the witness.
    pub fn public_values_task(&self, witness: &Witness) -> Result<Witness> {
        let missing = || Error::new(Code::Internal, "this circuit has no witness generator");
        let task = self.keys().ok_or_else(missing)?.public_values_task(witness)?;
        Ok(Witness::new([self.system.name.as_bytes(), &[0], task.expose()].concat()))
    }
}

fn check_context(circuit: &Circuit, context: &[u8]) -> Result<()> {
    if context.len() > MAX_CONTEXT_BYTES {
        let (found, limit) = (size(context.len() as u64), size(MAX_CONTEXT_BYTES as u64));
        let message = format!("a context of {found} exceeds the limit of {limit}");
        return Err(Error::new(Code::LimitExceeded, message).in_field("context"));
    }
    if !context.is_empty() && !circuit.form.binds_a_context() {
        let name = circuit.name();
        let message = format!("a {name} circuit cannot bind a context; make it a public input");
        return Err(Error::invalid("context", message));
    }
    Ok(())
}
