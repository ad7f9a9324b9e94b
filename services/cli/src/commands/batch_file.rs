//! The file of `verify --batch`: one JSON object a line. What `prove --json` prints is such a line.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use proofmill_catalog::Circuit;
use proofmill_client::proto::VerifyRequest;
use proofmill_core::text::{hex_digits, quoted, without_bom};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::verify::Item;
use crate::args::from_hex;
use crate::failure::{Failure, Result};
use crate::files;

/// More than the longest statement takes.
const MAX_LINE_BYTES: u64 = 4 << 20;

/// What the commands print beside a statement. Any other field may be a misspelt check.
const PASSED_OVER: &str = "security_bits trusted_setup benchmark_only notes id state priority proof_bytes \
    attempts device error error_code create_time start_time end_time verify_command repetitions proven_security_bits valid \
    reason reason_code public_file";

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
enum Param {
    Text(String),
    Number(u64),
}

/// A bad line is an error in its place, and the rest are still checked. `flags` gives what a line
/// omits.
pub(super) fn read(path: &Path, flags: &VerifyRequest) -> Result<Vec<Result<Item>>> {
    let mut reader = BufReader::new(files::open(path)?);
    let (mut items, mut bytes) = (Vec::new(), Vec::new());
    for number in 1u64.. {
        let place = || format!("{} line {number}", path.display());
        bytes.clear();
        let read = reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes);
        match read.map_err(|why| files::unreadable(path, &why))? as u64 {
            0 => break,
            MAX_LINE_BYTES => return Err(Failure::input("it is longer than 4 MiB").about(place())),
            _ if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") => {
                return Err(Failure::input("it is UTF-16; save it as UTF-8").about(place()));
            }
            _ => {}
        }
        let line = without_bom(&bytes).trim_ascii();
        if !line.is_empty() {
            items.push(item(line, flags).map_err(|failure| failure.about(place())));
        }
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
    if let Some(key) =
        line.others.keys().find(|key| !PASSED_OVER.split(' ').any(|known| known == *key))
    {
        let known = "file, circuit, verifier_hash, system, params, public and context";
        return Err(Failure::input(format!(
            "there is no field {}; there are {known}",
            quoted(key)
        )));
    }
    let mut request = flags.clone();
    let statement = request.statement.get_or_insert_default();
    let context = line.context.map(|digits| from_hex("context", &digits)).transpose()?;
    let spelled = |values: &[String]| {
        values.iter().map(|value| hex_digits(value).to_lowercase()).collect::<Vec<_>>()
    };
    let public = line
        .public
        .filter(|public| spelled(public) != spelled(&statement.public_values))
        .unwrap_or_default();
    // A proof calls every circuit file the same, so a flag that says which is no contradiction.
    let circuit =
        line.circuit.filter(|name| statement.circuit.is_empty() || !Circuit::is_from_a_file(name));
    fill("circuit", &mut statement.circuit, circuit.unwrap_or_default())?;
    fill("system", &mut statement.system, line.system.unwrap_or_default())?;
    fill("verifier_hash", &mut statement.verifier_hash, line.verifier_hash.unwrap_or_default())?;
    fill("public", &mut statement.public_values, public)?;
    fill("context", &mut statement.context, context)?;
    for (key, value) in line.params.unwrap_or_default() {
        let value = match value {
            Param::Text(text) => text,
            Param::Number(number) => number.to_string(),
        };
        // An empty value is a value: it says that no input is public.
        let mut from_flag = statement.params.remove(&key);
        fill("params", &mut from_flag, Some(value))?;
        statement.params.extend(from_flag.map(|value| (key, value)));
    }
    Ok(Item { file: line.file, request })
}

/// A line cannot overrule a flag: whoever wrote the file may not be who is checking it.
fn fill<T: Default + PartialEq>(name: &str, from_flag: &mut T, from_line: T) -> Result<()> {
    if *from_flag == T::default() {
        *from_flag = from_line;
    } else if from_line != T::default() && from_line != *from_flag {
        return Err(Failure::input(format!("\"{name}\" differs from what the command line gives")));
    }
    Ok(())
}
