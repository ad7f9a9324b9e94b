//! The `verify` command that goes with a proof.

use std::path::Path;

use proofmill_catalog::Circuit;
use proofmill_client::proto::Statement;

use crate::args::Global;
use crate::commands::circuits::is_path;
use crate::commands::setup::{PROVING_KEY, VERIFYING_KEY};

/// How the user named a statement's parts.
#[derive(Default)]
pub(crate) struct Typed<'a> {
    pub(crate) circuit: Option<&'a str>,
    /// The flags that stand for a TinyRAM statement's first two public values.
    pub(crate) program: Vec<(&'static str, String)>,
}

/// The shell command that verifies `file` against exactly this statement, at the default minimum.
/// A circuit file is named by the path that was `typed`, or else by its hash and where it is kept.
pub(crate) fn verify_command(
    file: &Path,
    statement: &Statement,
    global: &Global,
    typed: &Typed,
) -> String {
    let path = |path: &str| {
        if path.len() > 1 && path.starts_with('-') { format!("./{path}") } else { path.into() }
    };
    let mut words = vec![path(&file.to_string_lossy())];
    let mut flag = |name: &str, value: String| words.extend([name.into(), value]);
    match typed.circuit.filter(|typed| is_path(typed)) {
        Some(typed) => {
            let beside = Some(Path::new(typed)).filter(|key| key.ends_with(PROVING_KEY));
            let beside =
                beside.map(|key| key.with_file_name(VERIFYING_KEY)).filter(|key| key.is_file());
            flag(
                "--circuit",
                path(&beside.as_deref().unwrap_or(Path::new(typed)).to_string_lossy()),
            );
        }
        None if Circuit::is_from_a_file(&statement.circuit) => {
            global.server.iter().for_each(|url| flag("--server", url.clone()));
            global
                .data_dir
                .iter()
                .for_each(|folder| flag("--data-dir", path(&folder.to_string_lossy())));
            flag("--circuit", statement.verifier_hash.clone());
        }
        None => flag("--circuit", statement.circuit.clone()),
    }
    if Circuit::built_in(&statement.circuit)
        .is_ok_and(|circuit| circuit.default_system() != statement.system)
    {
        flag("--system", statement.system.clone());
    }
    statement.params.iter().for_each(|(key, value)| flag("--param", format!("{key}={value}")));
    typed.program.iter().for_each(|(name, value)| flag(name, value.clone()));
    let named = if typed.program.is_empty() { 0 } else { 2 };
    statement.public_values.iter().skip(named).for_each(|value| flag("--public", value.clone()));
    if let Some((name, value)) = context_flag(statement) {
        flag(name, value);
    }
    let quote = |word: &String| match word
        .bytes()
        .all(|b| b.is_ascii_alphanumeric() || b"=,-_./:".contains(&b))
    {
        true => word.clone(),
        false => shlex::try_quote(word).map_or_else(|_| "''".into(), String::from),
    };
    format!("proofmill verify {}", words.iter().map(quote).collect::<Vec<_>>().join(" "))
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
