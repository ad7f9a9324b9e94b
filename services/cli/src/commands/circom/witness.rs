//! `wtns calculate` and `wtns check`. Nothing that they print shows a wire's value.

use std::fs::File;
use std::path::{Path, PathBuf};

use proofmill_circom::r1cs::{R1cs, Unsatisfied};
use proofmill_circom::{Kind, MAX_WASM_BYTES, Wasm, WasmLimits, calculate, sym};
use proofmill_core::Witness;
use serde_json::json;

use super::{blame, open};
use crate::args::Settings;
use crate::failure::{Exit, Failure, Result};
use crate::files::{self, NewFile};
use crate::output::Output;
use crate::progress;

/// The most names that one message lists.
const MAX_LISTED: usize = 16;
/// A witness is read into memory. This is enough for 2^28 wires.
const MAX_WITNESS_BYTES: u64 = 9 << 30;
/// Only the owner may read a witness.
const PRIVATE: u32 = 0o600;

/// Reads a wasm and its input.
fn read(wasm: &Path, input: &Path) -> Result<(Wasm, Witness)> {
    let settings = Settings::from_environment()?;
    let limits = settings.catalog_limits();
    let limits = WasmLimits { time: limits.wasm_time, memory_bytes: limits.wasm_memory_bytes };
    let code = files::read_with_fixed_limit(wasm, MAX_WASM_BYTES)?;
    if !matches!(code.get(..4).and_then(Kind::of), Some(Kind::Wasm)) {
        return Err(Failure::input("it is not a .wasm file").about(wasm.display()));
    }
    let code = Wasm::read(code, limits).map_err(|error| blame(error, &[("circuit", wasm)]))?;
    Ok((code, Witness::new(files::read(input, settings.limits.max_request_bytes)?)))
}

pub(super) async fn calculate(
    wasm: PathBuf,
    input: PathBuf,
    path: PathBuf,
    output: Output,
) -> Result<Exit> {
    files::check_not_an_input("witness", &path, &[&wasm, &input])?;
    let ((code, signals), mut file) = (read(&wasm, &input)?, NewFile::with_mode(&path, PRIVATE)?);
    let computing = progress::while_running("computing the witness", move |control| {
        let witness = calculate::witness(&code, signals.expose(), control).map_err(|error| {
            let failure = blame(error, &[("circuit", &wasm), ("witness", &input)]);
            with_missing_inputs(failure, &wasm, &code, &signals)
        })?;
        file.write(witness.expose()).and_then(|()| file.finish())
    });
    computing.await?;
    let object = json!({ "file": path.to_string_lossy() });
    Output { to_stderr: files::is_standard(&path), ..output }
        .print(&object, &[])
        .map(|()| Exit::Done)
}

/// Adds the names of any missing input signals to the failure of a command that ran this wasm.
pub(crate) fn name_missing_inputs(failure: Failure, wasm: &Path, input: &Path) -> Failure {
    let can_be_read_again = failure.exit == Exit::BadInput && wasm.is_file() && input.is_file();
    match can_be_read_again.then(|| read(wasm, input)) {
        Some(Ok((code, signals))) => with_missing_inputs(failure, wasm, &code, &signals),
        _ => failure,
    }
}

fn with_missing_inputs(mut failure: Failure, path: &Path, wasm: &Wasm, input: &Witness) -> Failure {
    // circom writes circuit_js/circuit.wasm, and circuit.sym beside that folder.
    let above = std::path::absolute(path).ok().and_then(|path| {
        let folder = path
            .parent()
            .filter(|folder| folder.as_os_str().as_encoded_bytes().ends_with(b"_js"))?;
        Some(folder.with_file_name(path.file_name()?))
    });
    let places = [Some(path), above.as_deref()];
    let missing = places.into_iter().flatten().find_map(|path| {
        with_sym(path, |sym| calculate::missing_inputs(wasm, input.expose(), sym))
    });
    if let Some(names) = missing.filter(|names| !names.is_empty()) {
        failure.message += &format!("; the input lacks {}", listed(&names));
    }
    failure
}

/// Reads the `.sym` beside a file, if there is one. A damaged `.sym` only costs the names.
fn with_sym<T>(beside: &Path, read: impl FnOnce(File) -> proofmill_core::Result<T>) -> Option<T> {
    let path = Some(beside.with_extension("sym")).filter(|path| path.is_file())?;
    let read =
        open(&path).and_then(|file| read(file).map_err(|error| blame(error, &[("sym", &path)])));
    read.inspect_err(|failure| progress::warn(&failure.message)).ok()
}

fn listed(names: &[String]) -> String {
    let more = names.len().checked_sub(MAX_LISTED).filter(|&more| more > 0);
    names[..names.len().min(MAX_LISTED)].join(", ")
        + &more.map(|more| format!(" and {more} more")).unwrap_or_default()
}

pub(super) async fn check(r1cs: PathBuf, path: PathBuf, output: Output) -> Result<Exit> {
    let (mut file, names) = (open(&r1cs)?, (r1cs.clone(), path.clone()));
    let checking = progress::while_running("checking", move |control| {
        let blamed = |error| blame(error, &[("r1cs", &names.0), ("witness", &names.1)]);
        let circuit = R1cs::open(&mut file).map_err(blamed)?;
        let witness = Witness::new(files::read_with_fixed_limit(&names.1, MAX_WITNESS_BYTES)?);
        circuit.check(&mut file, witness.expose(), control).map_err(blamed)
    });
    let (name, file) = (path.display(), path.to_string_lossy());
    let Some(Unsatisfied { constraint, wires }) = checking.await? else {
        let object = json!({ "file": file, "valid": true, "constraint": null, "wires": null, "signals": null });
        return output.print(&object, &[format!("{name}: valid")]).map(|()| Exit::Done);
    };
    let signals = with_sym(&r1cs, |sym| sym::names_of(sym, &wires));
    let name_at = |at: usize| signals.as_ref()?[at].clone();
    let used: Vec<_> = (0..wires.len())
        .map(|at| name_at(at).unwrap_or_else(|| format!("wire {}", wires[at])))
        .collect();
    let used = if used.is_empty() { "no signal".into() } else { listed(&used) };
    let hint = if signals.is_none() {
        "; for their names, put circom's .sym beside the .r1cs"
    } else {
        ""
    };
    let object = json!({ "file": file, "valid": false, "constraint": constraint, "wires": wires, "signals": signals });
    let line =
        format!("{name}: invalid: constraint {constraint} does not hold; it uses {used}{hint}");
    output.print(&object, &[line]).map(|()| Exit::InvalidProof)
}
