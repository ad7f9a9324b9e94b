//! Verifies and proves by the catalog's rules, and answers in the HTTP API's fields.

use std::io::Cursor;
use std::sync::Arc;

use proofmill_catalog::{
    Catalog, Circuit, Effort, Expected, Level, Request, SnarkjsFiles, Verdict, name_of_each_value,
};
use proofmill_core::text::{decode_hex, is_json};
use proofmill_core::{Code, Control, Error, Params, Result, Statement, Witness};
use serde::Deserialize;
use serde_json::{Value, json};
use zeroize::Zeroizing;

/// The statement to verify or to prove.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wanted {
    /// The name of a built-in circuit.
    circuit: Option<String>,
    verifier_hash: Option<String>,
    system: Option<String>,
    params: Params,
    public: Vec<String>,
    /// The text of a `public.json`.
    public_json: Option<String>,
    /// In hex.
    context: Option<String>,
    any_statement: bool,
    /// The lowest level to accept, or to make.
    security_bits: Option<u32>,
    /// Whether the witness was given as an object.
    has_input: bool,
}

impl Wanted {
    fn read(request: &[u8]) -> Result<Self> {
        serde_json::from_slice(request)
            .map_err(|why| Error::new(Code::InvalidField, format!("the statement is bad: {why}")))
    }

    fn circuit(&self, file: &[u8]) -> Result<Option<Circuit>> {
        if file.is_empty() {
            return self
                .circuit
                .as_deref()
                .map(|name| Catalog::standard().built_in(name))
                .transpose();
        }
        let file: Arc<[u8]> = file.into();
        let circuit = Catalog::standard().read(move || Ok(Cursor::new(file.clone())))?;
        // A printed statement names the kind of its circuit's file.
        if self.circuit.as_ref().is_some_and(|name| name != circuit.name()) {
            return Err(Error::invalid(
                "circuit",
                "give only one of \"circuit\" and \"circuit_file\"",
            ));
        }
        Ok(Some(circuit))
    }

    fn context(&self) -> Result<Option<Vec<u8>>> {
        let bytes = self.context.as_deref().map(decode_hex).transpose();
        let bytes =
            bytes.map_err(|why| Error::invalid("context", format!("the context: {why}")))?;
        Ok(bytes.map(|bytes| bytes.to_vec()))
    }
}

pub(crate) fn verify(request: &[u8], proof: &[u8], circuit_file: &[u8]) -> Result<Value> {
    let (wanted, catalog, control) =
        (Wanted::read(request)?, Catalog::standard(), Control::default());
    let expected = Expected {
        circuit: wanted.circuit(circuit_file)?,
        context: wanted.context()?,
        system: wanted.system,
        params: wanted.params,
        public: wanted.public,
        verifier_hash: wanted.verifier_hash,
        any_statement: wanted.any_statement,
        min_security_bits: wanted.security_bits,
    };
    let Verdict { claim, reason } = if is_json(proof) {
        let files = SnarkjsFiles { proof: proof.into(), public: wanted.public_json.map(Vec::from) };
        catalog.start_verifying_snarkjs(&files, &expected, &control)?.finish(&control)?
    } else {
        if expected.circuit.is_none() {
            check_needs_no_file(proof)?;
        }
        catalog.verify(proof, &expected, &control)?
    };
    Ok(json!({
        "valid": reason.is_none(),
        "reason": reason.as_ref().map(|reason| &reason.message),
        "reason_code": reason.as_ref().map(|reason| reason.code.as_str()),
        "statement": claim.map(|claim| statement_json(&claim.statement, claim.level.as_ref())),
    }))
}

fn check_needs_no_file(proof: &[u8]) -> Result<()> {
    let catalog = Catalog::standard();
    match proofmill_core::ProofFile::parse(proof).map(|proof| proof.statement.circuit) {
        Ok(kind) if catalog.is_from_a_file(&kind) => {
            let extension = catalog.verifier_file_extension(&kind);
            let message = format!("this proof needs its circuit, which is a .{extension} file");
            Err(Error::new(Code::CircuitNotFound, message))
        }
        _ => Ok(()),
    }
}

pub(crate) fn prove(
    request: &[u8],
    witness: Zeroizing<Vec<u8>>,
    circuit_file: &[u8],
) -> Result<(Value, Vec<u8>)> {
    let (wanted, catalog, control) =
        (Wanted::read(request)?, Catalog::standard(), Control::default());
    let circuit = wanted.circuit(circuit_file)?;
    let circuit = circuit.ok_or_else(|| Error::invalid("circuit", "circuit is required"))?;
    if wanted.has_input {
        circuit.check_takes_json()?;
    }
    let plan = catalog.plan(Request {
        circuit: circuit.clone(),
        context: wanted.context()?.unwrap_or_default(),
        system: Some(wanted.system.unwrap_or_else(|| "vole".into())),
        params: wanted.params,
        public: wanted.public,
        effort: wanted.security_bits.map_or(Effort::Default, Effort::SecurityBits),
        witness: Witness::new(witness),
    })?;
    let file = catalog.prove(&circuit, &plan.statement, &plan.options, &plan.witness, &control)?;
    let bits = plan.level.security_bits;
    let proved = catalog.self_check(&circuit, &plan.statement, bits, &file, &control)?;
    Ok((json!({ "statement": statement_json(&proved, Some(&plan.level)) }), file))
}

fn statement_json(statement: &Statement, level: Option<&Level>) -> Value {
    let remarks = Catalog::standard().remarks(statement);
    json!({
        "circuit": statement.circuit,
        "verifier_hash": hex::encode(statement.verifier_hash),
        "system": statement.system,
        "params": statement.params,
        "public": statement.public,
        "public_names": name_of_each_value(&statement.params, statement.public.len()),
        "context": hex::encode(&statement.context),
        "security_bits": level.map_or(0, |level| level.security_bits),
        "trusted_setup": level.is_some_and(|level| level.trusted_setup),
        "benchmark_only": remarks.benchmark_only,
        "notes": remarks.notes,
    })
}
