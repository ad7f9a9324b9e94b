use std::path::Path;

use proofmill_api::statement_message;
use proofmill_catalog::{Catalog, Circuit};
use proofmill_core::ProofFile;
use serde_json::json;

use crate::args::Settings;
use crate::failure::{Exit, Failure, Result};
use crate::files;
use crate::output::{Output, merged, row, statement_json, statement_rows, verify_command};

pub(super) fn run(path: &Path, output: Output) -> Result<Exit> {
    let settings = Settings::from_environment()?;
    let file = files::read(path, settings.limits.max_request_bytes)?;
    let read = || {
        let proof = ProofFile::parse(&file)?;
        let circuit = Circuit::built_in(&proof.statement.circuit)?;
        let level = Catalog::new(settings.catalog_limits()).inspect(&circuit, &proof)?;
        Ok((statement_message(proof.statement, level.security_bits, level.trusted_setup), level))
    };
    let (statement, level) = read().map_err(|failure: Failure| failure.about(path.display()))?;

    let command = verify_command(path, &statement);
    let mut rows = vec![row("file", path.display())];
    rows.extend(statement_rows(&statement));
    rows.extend([
        row("repetitions", level.repetitions),
        row("verifier hash", &statement.verifier_hash),
        row("proof", format!("{} bytes", file.len())),
        String::new(),
        "This is only what the file claims. If it is the statement and the level that you need, check it:".into(),
        command.clone(),
    ]);
    let own = json!({
        "file": path.to_string_lossy(),
        "proof_bytes": file.len(),
        "repetitions": level.repetitions,
        "verify_command": command,
    });
    output.print(&merged([statement_json(Some(&statement)), own]), &rows)?;
    Ok(Exit::Done)
}
