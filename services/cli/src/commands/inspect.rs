use std::path::Path;

use proofmill_api::statement_message;
use proofmill_catalog::{Catalog, repetitions};
use proofmill_core::ProofFile;
use serde_json::json;

use crate::args::{Global, Settings};
use crate::failure::{Exit, Failure, Result};
use crate::files;
use crate::output::{
    Output, VerifierHints, merged, minimum_above, row, statement_json, statement_rows,
    verify_command,
};

pub(super) fn run(global: &Global, path: &Path, output: Output) -> Result<Exit> {
    let settings = Settings::from_environment()?;
    let file = files::read(path, settings.limits.max_request_bytes)?;
    let read = || {
        if proofmill_core::text::is_json(&file) {
            let message =
                "JSON holds no statement; check a proof.json with `proofmill groth16 verify`";
            return Err(Failure::new(Exit::InvalidProof, message));
        }
        let proof = ProofFile::parse(&file)?;
        let catalog = Catalog::new(settings.catalog_limits());
        let level = catalog.inspect(&proof)?;
        Ok((
            statement_message(&catalog, proof.statement, level.security_bits, level.trusted_setup),
            level,
        ))
    };
    let (statement, level) = read().map_err(|failure: Failure| failure.about(path.display()))?;

    // The user who inspects a proof is its verifier, and chose this server or folder. So the
    // printed command may download the circuit from there.
    let server = global.server.iter().map(|url| ("--server", url.into()));
    let folder = global.data_dir.iter().map(|folder| ("--data-dir", folder.into()));
    let hints =
        VerifierHints { download_from: server.chain(folder).collect(), ..Default::default() };
    let command = verify_command(path, &statement, &hints);
    let mut rows = vec![row("file", path.display())];
    rows.extend(statement_rows(&statement));
    rows.extend(level.conjectured_bits.map(|bits| {
        row("conjectured", format!("{bits} bits; only the proven level above counts"))
    }));
    // A count of 1 says nothing: every protocol runs at least once.
    let options = level.options.iter().filter(|(_, value)| *value != "1");
    rows.extend(options.map(|(name, value)| row(name, value)));
    rows.extend([
        row("verifier hash", &statement.verifier_hash),
        row("proof", format!("{} bytes", file.len())),
        String::new(),
    ]);
    if let Some(minimum) = minimum_above(&statement) {
        rows.push(format!(
            "The proof's level is below the minimum of {minimum} bits, so verify will refuse it."
        ));
    }
    if Catalog::standard().is_from_a_file(&statement.circuit) {
        rows.push("If you have the circuit's file, give that as --circuit.".into());
    }
    rows.extend([
        "This is only what the file claims. If it is the statement that you need, check it:".into(),
        command.clone(),
    ]);
    let own = json!({
        "file": path.to_string_lossy(),
        "proof_bytes": file.len(),
        "repetitions": repetitions(&level),
        "proven_security_bits": level.conjectured_bits.map(|_| level.security_bits),
        "conjectured_security_bits": level.conjectured_bits,
        "verify_command": command,
    });
    output.print(&merged([statement_json(Some(&statement)), own]), &rows)?;
    Ok(Exit::Done)
}
