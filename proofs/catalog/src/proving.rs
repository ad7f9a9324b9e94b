use std::sync::Arc;

use proofmill_circuit::{Gates, Relation};
use proofmill_core::{
    Code, Control, Device, Effort, Error, Estimate, Level, MAX_CONTEXT_BYTES, Params, ProofFile,
    Result, Statement, Witness,
};

use crate::circuits::Form;
use crate::{Catalog, Circuit, System};

/// A number below 2^256 in decimal, after its length.
const PUBLIC_VALUE_BYTES: u64 = 4 + 78;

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
    /// What the proof will claim. If it takes running the circuit to know the public values, and the
    /// request named none, it has none: the prover fills them in.
    pub statement: Statement,
    /// Whether the statement still lacks its public values.
    pub is_open: bool,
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
    /// The same for its body.
    pub max_body_bytes: u64,
    /// About the most memory that proving takes.
    pub memory_bytes: u64,
    has_gpu_path: bool,
}

impl Plan {
    /// What proves it if `asked` is asked for. That is left open only where a GPU could.
    pub fn device(&self, asked: Device) -> Result<Device> {
        match asked {
            _ if self.has_gpu_path => Ok(asked),
            Device::Auto | Device::Cpu => Ok(Device::Cpu),
            Device::Gpu => {
                Err(System::named(&self.statement.system)?
                    .no_gpu_path(Some(&self.statement.circuit)))
            }
        }
    }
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
        if circuit.keyed().is_some_and(|keyed| !keyed.circuit.binds_a_context())
            && !context.is_empty()
        {
            let message = format!(
                "a {} circuit cannot bind a context; make it a public input",
                circuit.name()
            );
            return Err(Error::invalid("context", message));
        }
        let (circuit, system) = circuit.under(system.as_deref())?;
        let params = circuit.params(&params, Some(&witness))?;
        let prepared = self.cache.prepare(&circuit, system, &params)?;
        let estimate = prepared.system.check(effort)?;
        self.limits.check_repetitions(&estimate.level)?;

        let known = |(input, given)| (input, Some(given));
        let (witness, given) = match circuit.form() {
            Form::Gates(_) => {
                known(prepared.relation.as_ref().expect("its gates").evaluate(&witness)?)
            }
            Form::Native(native) => known(native.evaluate(&params, &witness)?),
            Form::Keyed(keyed) => keyed.circuit.accept(witness)?,
        };
        let named = (!public.is_empty()).then(|| circuit.public(&params, &public)).transpose();
        let named = named.map_err(|why| why.with_code(Code::InvalidField))?;
        if named.is_some() && given.is_some() && named != given {
            return Err(Error::other_public_values());
        }
        let running = circuit
            .keyed()
            .filter(|_| given.is_none())
            .map_or(0, |keyed| keyed.circuit.witness_bytes());
        let public = given.or(named).unwrap_or_default();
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
        let header_bytes = ProofFile::header_of(&statement).len() as u64;
        let open_values = circuit.keyed().map_or(0, |keyed| {
            keyed.circuit.public_count().map_or(0, |count| count - statement.public.len())
        });
        let max_proof_bytes = estimate
            .body_bytes
            .saturating_add(header_bytes + open_values as u64 * PUBLIC_VALUE_BYTES);
        self.limits.check_size(max_proof_bytes)?;
        let Estimate { options, level, body_bytes: max_body_bytes, memory_bytes } = estimate;
        let (kind, memory_bytes) = (circuit.kind(system), memory_bytes.saturating_add(running));
        let is_boolean =
            |relation: &Arc<dyn Relation>| !matches!(relation.gates(), Gates::Field(_));
        Ok(Plan {
            has_gpu_path: system.has_gpu_path && prepared.relation.as_ref().is_some_and(is_boolean),
            statement,
            is_open: open_values > 0,
            options,
            witness,
            kind,
            level,
            max_proof_bytes,
            max_body_bytes,
            memory_bytes,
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
        let (circuit, system) = &circuit.under(Some(&statement.system))?;
        let prepared = self.prepare_to_prove(circuit, system, &statement.params)?;
        let file = prepared.system.prove(statement, options, witness, control);
        #[cfg(feature = "faults")]
        let file =
            if circuit.keyed().is_none() { file.map(crate::faults::flip_a_bit) } else { file };
        file
    }

    /// Runs a task from [`Circuit::public_values_task`], within this catalog's sandbox limits.
    pub fn public_values(&self, task: &Witness) -> Result<Vec<String>> {
        #[cfg(feature = "groth16")]
        return proofmill_groth16::run_public_values_task(task, self.limits.sandbox);
        #[cfg(not(feature = "groth16"))]
        {
            let _ = task;
            Err(Error::needs_circom())
        }
    }

    /// Does now whatever would in time make proving this statement faster.
    pub fn warm_up(&self, circuit: &Circuit, statement: &Statement) -> Result<()> {
        let (circuit, system) = &circuit.under(Some(&statement.system))?;
        self.prepare_to_prove(circuit, system, &statement.params)
            .map(|prepared| prepared.system.warm_up())
    }

    /// The prover's check of its own work: `file` must prove `statement` at `security_bits`.
    /// Returns the statement with its public values.
    ///
    /// A proving key lacks the means to check a witness, so a false one shows only here, as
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
            let public = if statement.public.is_empty() { &proof.statement } else { statement }
                .public
                .clone();
            // A job may have been queued when its system was thought to give more than it does now.
            let attainable = prepared.system.check(Effort::Default)?.level.security_bits;
            if proof.statement != (Statement { public, ..statement.clone() })
                || prepared.system.level(&proof)?.security_bits < security_bits.min(attainable)
            {
                return Err(Error::new(Code::StatementMismatch, "it is not the one asked for"));
            }
            prepared.system.verify(&proof, control).map(|()| proof.statement)
        };
        check().map_err(|error| match error.code {
            Code::Cancelled => error,
            Code::FalseProof | Code::MalformedProof if circuit.keyed().is_some() => {
                let message = "the new proof failed its self-check: the witness does not satisfy the circuit, or the proving key is not that of its verifying key";
                Error::new(Code::FalseWitness, message).in_field("witness")
            }
            _ => {
                Error::new(Code::Internal, format!("the new proof failed its self-check: {error}"))
            }
        })
    }
}
