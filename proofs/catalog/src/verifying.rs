//! The rules that every system's proofs meet before the system sees them: the verifier names the
//! whole statement, and sets the bar.

use std::sync::Arc;

use proofmill_circuit::mimc;
use proofmill_core::text::{decode_hex, quoted};
use proofmill_core::{
    Code, Control, Effort, Error, Level, Params, ProofFile, Result, Snarkjs, Statement,
};

use crate::prepared::Prepared;
use crate::{Begun, Catalog, Circuit, Pending, System};

/// The statement that a verifier wants proved, as they spelled it.
#[derive(Clone, Default)]
pub struct Expected {
    /// The relation.
    pub circuit: Option<Circuit>,
    /// The system; omitted, the circuit's default.
    pub system: Option<String>,
    /// The parameters; an omitted one is its default. A hash's length and a STARK's options stay open.
    pub params: Params,
    /// The public values.
    pub public: Vec<String>,
    /// The context; omitted, empty.
    pub context: Option<Vec<u8>>,
    /// The verifier hash that the circuit must also have, in hex.
    pub verifier_hash: Option<String>,
    /// Lets the proof choose whatever is omitted. What is given is still checked.
    pub any_statement: bool,
    /// The lowest level to accept; omitted, the system's default.
    pub min_security_bits: Option<u32>,
}

/// What a proof file says of itself.
#[derive(Clone, Debug)]
pub struct ProofSummary {
    /// Its statement.
    pub statement: Statement,
    /// The level that it has if it verifies. Unknown if its body was not read.
    pub level: Option<Level>,
}

/// The answer to "is this a proof of that?".
#[derive(Debug)]
pub struct Verdict {
    /// What the proof claims, if that can be read.
    pub claim: Option<ProofSummary>,
    /// Why it is invalid. `None` means valid.
    pub reason: Option<Error>,
}

impl Verdict {
    /// An error that is no verdict stays an error.
    pub(crate) fn of(claim: Option<ProofSummary>, answer: Result<()>) -> Result<Self> {
        match answer {
            Err(error) if !error.code.is_verdict() => Err(error),
            answer => Ok(Self { claim, reason: answer.err() }),
        }
    }
}

impl Catalog {
    /// The level that a proof has if it is true. Its form is checked if its circuit is built in.
    pub fn inspect(&self, proof: &ProofFile) -> Result<Level> {
        let Statement { circuit, system, .. } = &proof.statement;
        if Circuit::is_from_a_file(circuit) {
            let unfit = || Error::malformed(format!("{system} proves no {circuit} circuit"));
            return System::named(system)?.claimed_level.ok_or_else(unfit)?(proof);
        }
        self.prepare_claimed(&Circuit::built_in(circuit)?, &proof.statement)?.system.level(proof)
    }

    /// Verifies a proof file. An error means that the question was bad, or could not be answered.
    pub fn verify(&self, file: &[u8], expected: &Expected, control: &Control) -> Result<Verdict> {
        self.begin(file, expected, control)?.finish(control)
    }

    /// All of [`verify`](Self::verify) that cannot be shared with other proofs.
    pub fn begin(&self, file: &[u8], expected: &Expected, control: &Control) -> Result<Begun> {
        let mut claim = None;
        let answer = match (self.check(file, expected, &mut claim), claim) {
            (Ok((prepared, system)), Some(claim)) if system.combines => {
                return Ok(Begun::Pending(Pending { prepared, claim, file: file.into() }));
            }
            (checked, claim) => {
                let verify = |(prepared, _): (Arc<Prepared>, _)| {
                    prepared.system.verify(&ProofFile::parse(file)?, control)
                };
                Verdict::of(claim, checked.and_then(verify))
            }
        };
        answer.map(Begun::Done)
    }

    /// The same for snarkjs's files. Whoever gives `public.json` names those public values.
    pub fn begin_snarkjs(
        &self,
        snarkjs: &Snarkjs,
        expected: &Expected,
        control: &Control,
    ) -> Result<Begun> {
        let circuit = expected.circuit.as_ref().ok_or_else(Error::needs_circom)?;
        let keyed = circuit.keyed().ok_or_else(Error::needs_circom)?;
        if snarkjs.public.is_none() && expected.public.is_empty() && circuit.has_public_values() {
            return Err(Error::invalid(
                "public_values",
                "a proof.json has no public values: name them",
            ));
        }
        let file = match keyed.circuit.import(snarkjs, &expected.public) {
            Ok(file) => file,
            Err(why) => return Verdict::of(None, Err(why)).map(Begun::Done),
        };
        let mut expected = expected.clone();
        if expected.public.is_empty() {
            expected.public = ProofFile::parse(&file)?.statement.public;
        }
        self.begin(&file, &expected, control)
    }

    /// Every check but the system's own.
    fn check(
        &self,
        file: &[u8],
        expected: &Expected,
        claim: &mut Option<ProofSummary>,
    ) -> Result<(Arc<Prepared>, &'static System)> {
        let whole = (!expected.any_statement).then(|| Wanted::whole(expected)).transpose()?;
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
            None => Circuit::built_in(&statement.circuit)?,
        };
        if let Some(wanted) = &whole {
            wanted.compare_system(statement)?;
        }
        let prepared = self.prepare_claimed(&circuit, statement)?;
        let level = *claim.level.insert(prepared.system.level(&proof)?);
        whole
            .map_or_else(|| Wanted::loose(expected, &circuit, statement), Ok)?
            .compare(statement)?;

        let system = System::named(&statement.system)?;
        let (bits, minimum) = (
            level.security_bits,
            expected.min_security_bits.unwrap_or(system.default_security_bits),
        );
        if bits < minimum {
            let flaw = circuit.keyed().and_then(|keyed| keyed.circuit.flaw());
            let why = flaw.map(|flaw| format!(" ({flaw})")).unwrap_or_default();
            let message =
                format!("the proof gives {bits} bits of security; the minimum is {minimum}{why}");
            return Err(Error::new(Code::InsufficientSecurity, message));
        }
        self.limits.check_repetitions(&level)?;
        // A body can leave out every input share, so its own size does not bound the work.
        self.limits.check_size(
            prepared.system.check(Effort::Repetitions(level.repetitions))?.body_bytes,
        )?;
        Ok((prepared, system))
    }

    /// Prepares what an untrusted statement names, if it is one that a prover of `circuit` writes.
    pub(crate) fn prepare_claimed(
        &self,
        circuit: &Circuit,
        statement: &Statement,
    ) -> Result<Arc<Prepared>> {
        if statement.circuit != circuit.name() {
            let (found, wanted) = (quoted(&statement.circuit), circuit.name());
            return Err(mismatch(format!("the proof is of the circuit {found}, not {wanted}")));
        }
        if statement.verifier_hash != circuit.verifier_hash() {
            return Err(another_circuit());
        }
        let system = System::named(&statement.system)?.name;
        let Statement { params, public, .. } = statement;
        let prepare = || {
            let (circuit, system) = circuit.under(Some(system))?;
            if circuit.params(params, None)? != *params
                || circuit.public(params, public)? != *public
            {
                return Err(Error::malformed("it is not in its one valid spelling"));
            }
            self.cache.prepare(&circuit, system, params)
        };
        prepare().map_err(|why| Error::malformed(format!("the proof's statement is bad: {why}")))
    }
}

/// The verifier's statement, spelled canonically. What is absent is open.
struct Wanted<'a> {
    system: Option<&'static str>,
    params: Params,
    public: Option<Vec<String>>,
    context: Option<&'a [u8]>,
}

impl<'a> Wanted<'a> {
    fn whole(expected: &'a Expected) -> Result<Self> {
        let missing = |field, what| {
            Error::invalid(
                field,
                format!("name the {what} to verify against, or allow any statement"),
            )
        };
        let circuit = expected.circuit.as_ref().ok_or_else(|| missing("circuit", "circuit"))?;
        if expected.public.is_empty() && circuit.has_public_values() {
            return Err(missing("public_values", "public values"));
        }
        let (circuit, system) = circuit.under(expected.system.as_deref())?;
        let mut params = circuit.params(&expected.params, None)?;
        params.retain(|key, _| {
            expected.params.contains_key(key) || !system.level_params.contains(&key.as_str())
        });
        let in_its_field = |mut why: Error| {
            if expected.system.is_none() && circuit.name() == mimc::NAME {
                why.message +=
                    &format!("; that is for {}, so name the system if it is another", system.name);
            }
            why
        };
        Ok(Self {
            system: Some(system.name),
            public: Some(circuit.public(&params, &expected.public).map_err(in_its_field)?),
            params,
            context: Some(expected.context.as_deref().unwrap_or_default()),
        })
    }

    fn loose(expected: &'a Expected, circuit: &Circuit, claimed: &Statement) -> Result<Self> {
        let Expected { system, public, context, .. } = expected;
        let (circuit, _) = circuit.under(Some(system.as_ref().unwrap_or(&claimed.system)))?;
        let mut params = circuit.params(&expected.params, None)?;
        params.retain(|key, _| expected.params.contains_key(key));
        let spelled = || circuit.public(&claimed.params, public);
        Ok(Self {
            system: system.as_deref().map(System::named).transpose()?.map(|system| system.name),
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

    fn compare(&self, claimed: &Statement) -> Result<()> {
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
            let label = first.and_then(|index| Circuit::public_label(&claimed.circuit, index));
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
