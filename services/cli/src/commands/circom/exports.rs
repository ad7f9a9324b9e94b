//! `zkey export`.

use std::path::Path;

use proofmill_catalog::{Catalog, KeyFormat};
use proofmill_circom::proof_json;
use serde_json::json;

use super::blame;
use super::ceremony::ONLY_BEACONS;
use crate::args::Settings;
use crate::commands::circuits::CircuitFiles;
use crate::failure::{Exit, Failure, Result};
use crate::files::{self, NewFile};
use crate::output::Output;
use crate::progress;

pub(super) fn key(format: KeyFormat, key: &Path, path: &Path, output: Output) -> Result<Exit> {
    files::check_not_an_input("export", path, &[key])?;
    let files = CircuitFiles::new(&[key])?;
    let circuit = files.read(Catalog::standard())?;
    let bytes = circuit.export_key(format).map_err(|error| blame(error, &[("circuit", key)]))?;
    let has_only_beacons = proofmill_ceremony::has_only_beacons(
        &mut files.open().map_err(|why| files.unreadable(&why))?,
    );
    if has_only_beacons && format == KeyFormat::Solidity {
        return Err(Failure::input(format!("the key gives 0 bits of security: {ONLY_BEACONS}"))
            .about(key.display()));
    }
    let mut file = NewFile::create(path)?;
    file.write(&bytes).and_then(|()| file.finish())?;

    let warning = circuit
        .flaw()
        .or(has_only_beacons.then_some(ONLY_BEACONS))
        .inspect(|text| progress::warn(text));
    let object = json!({ "file": path.to_string_lossy(), "warning": warning });
    let lines =
        Vec::from_iter((!files::is_standard(path)).then(|| format!("Wrote {}.", path.display())));
    Output { to_stderr: files::is_standard(path), ..output }
        .print(&object, &lines)
        .map(|()| Exit::Done)
}

pub(super) fn calldata(public: &Path, proof: &Path, output: Output) -> Result<Exit> {
    let limit = Settings::from_environment()?.limits.max_request_bytes;
    let (calldata, curve) =
        proof_json::calldata_of(&files::read(public, limit)?, &files::read(proof, limit)?)
            .map_err(|error| {
                Failure::input(blame(error, &[("public_values", public), ("proof", proof)]).message)
            })?;
    if curve != "BN254" {
        progress::warn(&format!(
            "the proof is on {curve}, and a Solidity verifier takes only proofs on BN254"
        ));
    }
    output
        .print(&json!({ "calldata": calldata }), std::slice::from_ref(&calldata))
        .map(|()| Exit::Done)
}
