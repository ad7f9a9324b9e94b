//! The rules that every proof meets before its system sees it: the verifier names the whole statement,
//! and sets the minimum level.

use std::sync::Arc;

use proofmill_core::text::{decode_hex, quoted};
use proofmill_core::{Code, Control, Error, Params, ProofFile, Result, Statement};
use proofmill_system::{Level, PreparedCircuit};

use crate::{Catalog, Circuit, PendingProof, System, Verification};

/// The statement that a verifier wants proved, as they spelled it.
#[derive(Clone, Default)]
pub struct Expected {
    /// The circuit.
    pub circuit: Option<Circuit>,
    /// The system's name. `None` means the circuit's default.
    pub system: Option<String>,
    /// The parameters. An omitted one means its default, except that the proof may choose one that
    /// follows from the witness, such as a hash's length, or that only sets the level.
    pub params: Params,
    /// The public values.
    pub public: Vec<String>,
    /// The context. `None` means empty.
    pub context: Option<Vec<u8>>,
    /// The verifier hash that the circuit must also have, in hex.
    pub verifier_hash: Option<String>,
    /// Lets the proof choose whatever is omitted. What is given is still checked.
    pub any_statement: bool,
    /// The lowest level to accept. `None` means the system's default.
    pub min_security_bits: Option<u32>,
}

/// What a proof file says of itself.
#[derive(Clone, Debug)]
pub struct ProofSummary {
    /// The proof's statement.
    pub statement: Statement,
    /// The level that the proof has if it verifies. `None` if its body was not read.
    pub level: Option<Level>,
}

/// Whether a file proves the statement that a verifier expected.
#[derive(Debug)]
pub struct Verdict {
    /// What the proof claims, if that can be read.
    pub claim: Option<ProofSummary>,
    /// Why the proof is invalid. `None` means valid.
    pub reason: Option<Error>,
}

impl Verdict {
    /// Turns an outcome into a verdict. An error that does not say the proof is invalid stays an error.
    pub(crate) fn new(claim: Option<ProofSummary>, outcome: Result<()>) -> Result<Self> {
        match outcome {
            Err(error) if !error.code.is_verdict() => Err(error),
            outcome => Ok(Self { claim, reason: outcome.err() }),
        }
    }
}

impl Catalog {
    /// The level that a proof has if it is true. The proof's form is checked if its circuit is built in.
    pub fn inspect(&self, proof: &ProofFile) -> Result<Level> {
        let Statement { circuit, system, .. } = &proof.statement;
        if self.is_from_a_file(circuit) {
            return self.system(system)?.object().claimed_level(proof);
        }
        self.prepare_claimed(&self.built_in(circuit)?, &proof.statement)?.level(proof)
    }

    /// Roughly the memory that verifying this file takes, beyond the file itself and its circuit.
    pub fn verifying_memory_bytes(&self, file: &[u8]) -> u64 {
        let Ok(proof) = ProofFile::parse(file) else { return 0 };
        let system = self.system(&proof.statement.system);
        system.map_or(0, |system| system.object().verifying_memory_bytes(&proof))
    }

    /// Verifies a proof file. An invalid proof is a [`Verdict`]. An error means that the request was bad,
    /// or that the proof could not be checked.
    pub fn verify(&self, file: &[u8], expected: &Expected, control: &Control) -> Result<Verdict> {
        self.start_verifying(file, expected, control)?.finish(control)
    }

    /// Does all of [`verify`](Self::verify) except the part that a batch of proofs can share.
    pub fn start_verifying(
        &self,
        file: &[u8],
        expected: &Expected,
        control: &Control,
    ) -> Result<Verification> {
        let mut claim = None;
        match (self.check_rules(file, expected, &mut claim), claim) {
            (Ok((prepared, system)), Some(claim)) if system.verifies_in_batches => {
                Ok(Verification::Pending(PendingProof { prepared, claim, file: file.into() }))
            }
            (checked, claim) => {
                let outcome = checked
                    .and_then(|(prepared, _)| prepared.verify(&ProofFile::parse(file)?, control));
                Verdict::new(claim, outcome).map(Verification::Done)
            }
        }
    }

    /// Makes every check except the system's own. Fills in `claim` as far as the file can be read.
    fn check_rules(
        &self,
        file: &[u8],
        expected: &Expected,
        claim: &mut Option<ProofSummary>,
    ) -> Result<(Arc<dyn PreparedCircuit>, &System)> {
        let whole = (!expected.any_statement).then(|| Wanted::whole(self, expected)).transpose()?;
        let pinned = expected.verifier_hash.as_deref().map(decode_hex).transpose();
        let pinned = pinned
            .map_err(|why| Error::invalid("verifier_hash", format!("the verifier hash: {why}")))?;
        let proof = ProofFile::parse(file)?;
        let statement = &proof.statement;
        let claim = claim.insert(ProofSummary { statement: statement.clone(), level: None });

        if pinned.is_some_and(|pinned| *pinned != statement.verifier_hash) {
            return Err(another_circuit());
        }
        let circuit = match &expected.circuit {
            Some(circuit) => circuit.clone(),
            None => self.built_in(&statement.circuit)?,
        };
        if let Some(wanted) = &whole {
            wanted.compare_system(statement)?;
        }
        let prepared = self.prepare_claimed(&circuit, statement)?;
        let level = &*claim.level.insert(prepared.level(&proof)?);
        let wanted =
            whole.map_or_else(|| Wanted::partial(self, expected, &circuit, statement), Ok)?;
        wanted.compare(self, statement)?;

        let system = self.system(&statement.system)?;
        let bits = level.security_bits;
        let minimum = expected.min_security_bits.unwrap_or(system.default_security_bits);
        if bits < minimum {
            let why = circuit.flaw().map(|flaw| format!(" ({flaw})")).unwrap_or_default();
            let message =
                format!("the proof gives {bits} bits of security; the minimum is {minimum}{why}");
            return Err(Error::new(Code::InsufficientSecurity, message));
        }
        system.object().check_limits(level)?;
        prepared.check_limits()?;
        // A cheating prover can make a short body that is slow to verify, so the limit is applied to the
        // largest body with these options.
        self.limits.check_proof_size(prepared.estimate(None, &level.options)?.body_bytes)?;
        Ok((prepared, system))
    }

    /// Prepares `circuit` for an untrusted statement. Refuses a statement that no honest prover of that
    /// circuit would write.
    pub(crate) fn prepare_claimed(
        &self,
        circuit: &Circuit,
        statement: &Statement,
    ) -> Result<Arc<dyn PreparedCircuit>> {
        if statement.circuit != circuit.name() {
            let (found, wanted) = (quoted(&statement.circuit), circuit.name());
            return Err(mismatch(format!("the proof is of the circuit {found}, not {wanted}")));
        }
        if statement.verifier_hash != circuit.verifier_hash() {
            return Err(another_circuit());
        }
        // An unknown system is an error and not a verdict: another build may have it.
        let system = self.system(&statement.system)?.name;
        let Statement { params, public, .. } = statement;
        let prepare = || {
            let circuit = self.resolve_system(circuit, Some(system))?;
            if circuit.form.params(params, None)? != *params
                || circuit.form.public(params, public)? != *public
            {
                return Err(Error::malformed("it is not in its one valid spelling"));
            }
            self.cache.prepare(&circuit, params)
        };
        prepare().map_err(|why| Error::malformed(format!("the proof's statement is bad: {why}")))
    }
}

/// The verifier's statement, spelled canonically. The proof may choose whatever is absent.
struct Wanted<'a> {
    system: Option<&'static str>,
    params: Params,
    public: Option<Vec<String>>,
    context: Option<&'a [u8]>,
}

impl<'a> Wanted<'a> {
    /// Takes the verifier's whole statement, with defaults for what was omitted.
    fn whole(catalog: &Catalog, expected: &'a Expected) -> Result<Self> {
        let missing = |field, what| {
            Error::invalid(
                field,
                format!("name the {what} to verify against, or allow any statement"),
            )
        };
        let circuit = expected.circuit.as_ref().ok_or_else(|| missing("circuit", "circuit"))?;
        if expected.public.is_empty() && circuit.form.has_public_values() {
            return Err(missing("public_values", "public values"));
        }
        let Circuit { form, system, .. } =
            catalog.resolve_system(circuit, expected.system.as_deref())?;
        let (given, _) = system.split_options(expected.params.clone());
        let mut params = form.params(&given, None)?;
        params.retain(|key, _| {
            given.contains_key(key) || !system.level_params.contains(&key.as_str())
        });
        // Another system's form of the circuit may take public values that this one refuses.
        let suggest_a_system = |mut why: Error| {
            let mut others = catalog.systems.iter().filter(|other| other.name != system.name);
            if expected.system.is_none() && others.any(|it| it.own_circuit(form.name()).is_some()) {
                why.message +=
                    &format!("; that is for {}, so name the system if it is another", system.name);
            }
            why
        };
        Ok(Self {
            system: Some(system.name),
            public: Some(form.public(&params, &expected.public).map_err(suggest_a_system)?),
            params,
            context: Some(expected.context.as_deref().unwrap_or_default()),
        })
    }

    /// Takes only what the verifier gave, and lets the proof choose the rest.
    fn partial(
        catalog: &Catalog,
        expected: &'a Expected,
        circuit: &Circuit,
        claimed: &Statement,
    ) -> Result<Self> {
        let Expected { system: named, public, context, .. } = expected;
        let Circuit { form, system, .. } =
            catalog.resolve_system(circuit, Some(named.as_ref().unwrap_or(&claimed.system)))?;
        let (given, _) = system.split_options(expected.params.clone());
        let mut params = form.params(&given, None)?;
        params.retain(|key, _| given.contains_key(key));
        let spelled = || form.public(&claimed.params, public);
        Ok(Self {
            system: named.is_some().then_some(system.name),
            params,
            public: (!public.is_empty()).then(spelled).transpose()?,
            context: context.as_deref(),
        })
    }

    fn compare_system(&self, claimed: &Statement) -> Result<()> {
        match self.system {
            Some(wanted) if wanted != claimed.system => Err(mismatch(format!(
                "the proof's system is {}, not {wanted}",
                quoted(&claimed.system)
            ))),
            _ => Ok(()),
        }
    }

    fn compare(&self, catalog: &Catalog, claimed: &Statement) -> Result<()> {
        self.compare_system(claimed)?;
        for (key, wanted) in &self.params {
            let found = claimed.params.get(key);
            if found != Some(wanted) {
                let (found, wanted) =
                    (found.map_or("not set".into(), |v| quoted(v)), quoted(wanted));
                return Err(mismatch(format!("the proof's {key} is {found}, not {wanted}")));
            }
        }
        if let Some(wanted) = self.public.as_ref().filter(|wanted| **wanted != claimed.public) {
            let first =
                wanted.iter().zip(&claimed.public).position(|(wanted, found)| wanted != found);
            let label = first.and_then(|index| catalog.public_label(&claimed.circuit, index));
            let which = label.map(|label| format!(": its {label} differs")).unwrap_or_default();
            return Err(mismatch(format!("the proof is of other public values{which}")));
        }
        if self.context.is_some_and(|wanted| *wanted != claimed.context) {
            return Err(mismatch("the proof is bound to another context"));
        }
        Ok(())
    }
}

fn another_circuit() -> Error {
    mismatch("the proof is of another circuit: its verifier hash differs")
}

fn mismatch(message: impl Into<String>) -> Error {
    Error::new(Code::StatementMismatch, message)
}
