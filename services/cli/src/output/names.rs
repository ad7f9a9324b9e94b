//! The names of a `.zk` file's public values, which its statements carry in a parameter.

use proofmill_catalog::{NAMES_PARAM, public_names};
use proofmill_client::proto::Statement;

/// Returns the public values as `--public` takes them: `NAME=VALUE` if they have names.
pub(super) fn public_arguments(statement: &Statement) -> Vec<String> {
    let Some(names) = names(statement) else { return statement.public_values.clone() };
    let mut values = statement.public_values.iter().map(String::as_str);
    let argument = |(name, items): (&str, Option<usize>)| {
        format!("{name}={}", values.by_ref().take(items.unwrap_or(1)).collect::<Vec<_>>().join(","))
    };
    names.into_iter().map(argument).collect()
}

/// Returns the parameters as `KEY=VALUE`, except the names, which follow from the circuit.
pub(super) fn other_params(statement: &Statement) -> impl Iterator<Item = (&str, String)> {
    let has_names = names(statement).is_some();
    let others = statement.params.iter().filter(move |(key, _)| !has_names || *key != NAMES_PARAM);
    others.map(|(key, value)| (&key[..], format!("{key}={value}")))
}

fn names(statement: &Statement) -> Option<Vec<(&str, Option<usize>)>> {
    public_names(&statement.params, statement.public_values.len())
}
