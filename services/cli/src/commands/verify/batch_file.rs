//! Reads the file of `verify --batch`, which has one JSON object per line. The output of
//! `prove --json` is a valid line.
//!
//! The prover may have written the file. So a line can never override a flag. Once the flags name a
//! circuit or its public values, a line cannot change the meaning of that circuit or those values
//! either.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofmill_api::json::is_only_printed;
use proofmill_catalog::Catalog;
use proofmill_client::proto::{ExpectedStatement, Reason, Statement, VerifyRequest};
use proofmill_core::Code;
use proofmill_core::text::{hex_digits, quoted};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Item, Report};
use crate::args::from_hex;
use crate::failure::{Failure, Result};
use crate::json_lines;

#[derive(Deserialize)]
#[serde(expecting = "an object with a \"file\"")]
struct Line {
    file: PathBuf,
    circuit: Option<String>,
    verifier_hash: Option<String>,
    system: Option<String>,
    params: Option<BTreeMap<String, Param>>,
    public: Option<Vec<String>>,
    context: Option<String>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a parameter's value must be a string or a whole number")]
pub(crate) enum Param {
    Text(String),
    Number(u64),
}

impl From<Param> for String {
    fn from(value: Param) -> Self {
        match value {
            Param::Text(text) => text,
            Param::Number(number) => number.to_string(),
        }
    }
}

/// The parts of a statement that a line gave and the flags did not.
pub(super) struct LineChoices(ExpectedStatement);

impl LineChoices {
    /// Returns the reason if the proof does not have the system, the parameters or the context that
    /// its line gave.
    pub(super) fn mismatch(&self, proved: &Statement) -> Option<Reason> {
        let Self(ExpectedStatement { system, params, context, .. }) = self;
        let other_context = context.as_ref().filter(|it| **it != proved.context).map(|_| "context");
        let other_system = (!system.is_empty() && *system != proved.system).then_some("system");
        let other_param = params.iter().find(|(key, value)| proved.params.get(*key) != Some(value));
        let which = other_system.or(other_context).or(other_param.map(|(key, _)| &key[..]))?;
        let message = format!("the proof's {} is not the one in its line", quoted(which));
        Some(Reason { code: Code::StatementMismatch.as_str().into(), message })
    }

    fn fields(&self) -> Vec<(&'static str, Value, String)> {
        let Self(chosen) = self;
        let params: Vec<_> =
            chosen.params.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let context = hex::encode(chosen.context.as_deref().unwrap_or_default());
        let mut fields = vec![
            ("circuit", json!(chosen.circuit), chosen.circuit.clone()),
            ("verifier_hash", json!(chosen.verifier_hash), chosen.verifier_hash.clone()),
            ("system", json!(chosen.system), chosen.system.clone()),
            ("params", json!(chosen.params), params.join(" ")),
            ("public", json!(chosen.public_values), chosen.public_values.join(" ")),
            ("context", json!(context), context),
        ];
        fields.retain(|(.., text)| !text.is_empty());
        fields
    }

    pub(super) fn json(&self) -> Value {
        self.fields().into_iter().map(|(name, value, _)| (name, value)).collect()
    }

    pub(super) fn text(&self) -> Option<String> {
        let fields = self.fields().into_iter().map(|(name, _, text)| format!("{name} {text}"));
        let fields = fields.collect::<Vec<_>>().join(", ");
        (!fields.is_empty()).then(|| format!("its line chose {fields}"))
    }
}

/// Reads the batch file. A bad line becomes an error item, and the other lines are still checked.
/// `flags` supplies whatever a line omits.
pub(super) fn read(path: &Path, flags: &VerifyRequest) -> Result<Vec<Result<Item>>> {
    let mut items = Vec::new();
    for line in json_lines::read(path)? {
        let (number, line) = line?;
        items.push(
            item(&line, flags).map_err(|failure| failure.about(json_lines::place(path, number))),
        );
    }
    if items.is_empty() {
        return Err(Failure::input(format!("{} names no proof", path.display())));
    }
    Ok(items)
}

fn item(line: &[u8], flags: &VerifyRequest) -> Result<Item> {
    let line: Line = serde_json::from_slice(line).map_err(|why| {
        Failure::input(why.to_string().replace(" at line 1 column ", " at column "))
    })?;
    // An unknown field may be a misspelt part of the statement.
    if let Some(key) = line.others.keys().find(|key| !is_only_printed(key)) {
        let known = "file, circuit, verifier_hash, system, params, public and context";
        return Err(Failure::input(format!(
            "there is no field {}; there are {known}",
            quoted(key)
        )));
    }
    let mut request = flags.clone();
    let statement = request.statement.get_or_insert_default();
    let names_a_part = !statement.circuit.is_empty() || !statement.public_values.is_empty();
    let is_pinned = names_a_part && !flags.any_statement;
    let is_whole =
        is_pinned && !statement.circuit.is_empty() && !statement.public_values.is_empty();

    let spelled = |values: &[String]| {
        values.iter().map(|value| hex_digits(value).to_lowercase()).collect::<Vec<_>>()
    };
    let public = line.public.filter(|public| spelled(public) != spelled(&statement.public_values));
    let context = line.context.map(|digits| from_hex("context", &digits)).transpose()?;
    // A proof names a circuit file only by its kind, such as `circom`. So a flag that names the
    // exact file does not contradict the line.
    let circuit = line
        .circuit
        .filter(|name| statement.circuit.is_empty() || !Catalog::standard().is_from_a_file(name));
    let mut chosen = ExpectedStatement {
        circuit: unless_given_by_flag("circuit", &statement.circuit, circuit.unwrap_or_default())?,
        system: unless_given_by_flag("system", &statement.system, line.system.unwrap_or_default())?,
        public_values: unless_given_by_flag(
            "public",
            &statement.public_values,
            public.unwrap_or_default(),
        )?,
        context: unless_given_by_flag("context", &statement.context, context)?,
        ..ExpectedStatement::default()
    };
    for (key, value) in line.params.unwrap_or_default() {
        let value = String::from(value);
        // An empty value is not the same as a missing one: the empty value says that no input is
        // public.
        let new =
            unless_given_by_flag("params", &statement.params.get(&key).cloned(), Some(value))?;
        chosen.params.extend(new.map(|value| (key, value)));
    }
    if is_pinned
        && !chosen.circuit.is_empty()
        && !Catalog::standard().is_always_built_in(&chosen.circuit)
    {
        return Err(Failure::input(
            "the line names a circuit of its own, under which your public values could mean anything; \
             give --circuit",
        ));
    }

    statement.verifier_hash = line.verifier_hash.unwrap_or_default();
    if Catalog::standard().is_from_a_file(&chosen.circuit) {
        chosen.verifier_hash.clone_from(&statement.verifier_hash);
    }
    statement.circuit += &chosen.circuit;
    statement.public_values.extend(chosen.public_values.clone());
    // A part that is not copied from the line keeps its default. After verification, that part is
    // compared with the line.
    if !is_whole {
        statement.context = statement.context.take().or(chosen.context.clone());
    }
    if !is_pinned {
        statement.system += &chosen.system;
        statement.params.extend(chosen.params.clone());
    }
    let report = Report { line: Some(LineChoices(chosen)), ..Report::on(line.file) };
    Ok(Item { request, report })
}

/// Returns the line's value if no flag gives one, and otherwise the empty value. Fails if the line
/// and the flag give different values.
fn unless_given_by_flag<T: Default + PartialEq>(
    name: &str,
    from_flag: &T,
    from_line: T,
) -> Result<T> {
    if *from_flag == T::default() {
        Ok(from_line)
    } else if from_line == T::default() || from_line == *from_flag {
        Ok(T::default())
    } else {
        Err(Failure::input(format!("\"{name}\" differs from what the command line gives")))
    }
}
