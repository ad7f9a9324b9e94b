//! Builds the `verify` command that is printed with a proof.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use os_display::Quoted;
use proofmill_catalog::Catalog;
use proofmill_client::proto::Statement;

use super::names::{other_params, public_arguments};

type Flags = Vec<(&'static str, OsString)>;

/// What the `verify` command needs, beyond what the statement says.
#[derive(Default)]
pub(crate) struct VerifierHints {
    /// The circuit's file. If this is `None`, a circuit that came from a file is named by its
    /// verifier hash.
    pub(crate) circuit_file: Option<PathBuf>,
    /// The flags that say where to download a circuit by its hash.
    pub(crate) download_from: Flags,
    /// The flags that stand for a TinyRAM statement's first two public values.
    pub(crate) program: Flags,
}

/// Returns the shell command that verifies `file` against exactly this statement, at the default
/// minimum security level.
pub(crate) fn verify_command(file: &Path, statement: &Statement, hints: &VerifierHints) -> String {
    let mut flags = Flags::new();
    match &hints.circuit_file {
        Some(path) => flags.push(("--circuit", path.into())),
        None if Catalog::standard().is_from_a_file(&statement.circuit) => {
            flags.extend(hints.download_from.clone());
            flags.push(("--circuit", statement.verifier_hash.clone().into()));
        }
        None => flags.push(("--circuit", statement.circuit.clone().into())),
    }
    if Catalog::standard().needs_its_system_named(&statement.circuit, &statement.system) {
        flags.push(("--system", statement.system.clone().into()));
    }
    let level_params =
        Catalog::standard().system(&statement.system).map_or(&[][..], |it| it.level_params);
    let params = other_params(statement).filter(|(key, _)| !level_params.contains(key));
    flags.extend(params.map(|(_, param)| ("--param", param.into())));
    flags.extend(hints.program.clone());
    let named = if hints.program.is_empty() { 0 } else { 2 };
    flags.extend(
        public_arguments(statement).into_iter().skip(named).map(|value| ("--public", value.into())),
    );
    flags.extend(context_flag(statement).map(|(name, value)| (name, value.into())));

    let is_like_a_flag = |word: &OsString| word.len() > 1 && word.as_encoded_bytes()[0] == b'-';
    let file = if is_like_a_flag(&file.into()) { Path::new(".").join(file) } else { file.into() };
    let mut command = format!("proofmill verify {}", quote(file.into()));
    for (name, value) in flags {
        let joiner = if is_like_a_flag(&value) { '=' } else { ' ' };
        command += &format!(" {name}{joiner}{}", quote(value));
    }
    command
}

/// Quotes a word for a shell. Control characters and bytes that are not UTF-8 are written in
/// `$'…'`, which bash and zsh understand.
fn quote(word: OsString) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"=,-_./:".contains(byte);
    match word.to_str() {
        Some(text) if !text.is_empty() && text.as_bytes().iter().all(is_plain) => text.into(),
        _ => Quoted::unix_raw(word.as_encoded_bytes()).to_string(),
    }
}

pub(super) fn context_flag(
    Statement { context, .. }: &Statement,
) -> Option<(&'static str, String)> {
    let is_plain = context.iter().all(|&byte| byte.is_ascii_graphic() || byte == b' ');
    match context[..] {
        [] => None,
        _ if is_plain => Some(("--context", String::from_utf8_lossy(context).into())),
        _ => Some(("--context-hex", hex::encode(context))),
    }
}
