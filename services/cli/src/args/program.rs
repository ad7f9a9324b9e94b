//! The flags that read a TinyRAM program from its own file, so that nobody has to write assembly
//! inside JSON.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use proofmill_catalog::Catalog;
use proofmill_core::text::decode;
use serde_json::value::{RawValue, to_raw_value};
use zeroize::Zeroizing;

use crate::failure::{Failure, Result};
use crate::files;

/// The size limit of a program file. The longest valid program is far smaller.
const MAX_BYTES: u64 = 4 << 20;

#[derive(Args)]
pub(crate) struct Program {
    /// For tinyram, the file with the program's assembly. The secret input is then {"secret":
    /// [WORD, ...]}, or may be left out
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// The program's public tape, with commas between the words [default: empty]
    #[arg(
        long,
        value_name = "WORDS",
        requires = "program", value_parser = words, allow_hyphen_values = true)]
    tape: Option<Words>,
}

/// An alias for `Vec`, so that clap parses the tape as one value and not as a repeated flag.
type Words = Vec<i64>;

fn words(text: &str) -> Result<Words, &'static str> {
    let all = text.split(',').map(str::trim).filter(|_| !text.trim().is_empty());
    all.map(|word| word.parse().map_err(|_| "give whole numbers, with commas between them"))
        .collect()
}

impl Program {
    /// Refuses `--program` with a built-in circuit. A hash circuit would take the JSON input that
    /// holds the program as its message.
    pub(crate) fn check_circuit(&self, circuit: &str) -> Result<()> {
        if self.program.is_some() && Catalog::standard().is_always_built_in(circuit) {
            return Err(Failure::input(
                "--program needs keys from `proofmill setup tinyram` as the circuit",
            ));
        }
        Ok(())
    }

    /// Returns the flags that give the same program and tape to `verify`. The list is empty if the
    /// program's file cannot be read again.
    pub(crate) fn flags(&self) -> Vec<(&'static str, OsString)> {
        let Some(path) = self.program.as_ref().filter(|path| path.is_file()) else {
            return Vec::new();
        };
        let tape = self
            .tape
            .iter()
            .map(|tape| tape.iter().map(i64::to_string).collect::<Vec<_>>().join(","));
        let tape = tape.filter(|tape| !tape.is_empty()).map(|tape| ("--tape", tape.into()));
        [("--program", path.into())].into_iter().chain(tape).collect()
    }

    fn text(&self) -> Result<Option<String>> {
        let read = |path: &PathBuf| Ok(files::read_text(path, MAX_BYTES)?.to_string());
        self.program.as_ref().map(read).transpose()
    }

    /// Returns the program and the tape as the first two public values, for the service to hash.
    pub(crate) fn public_values(&self) -> Result<Vec<String>> {
        let tape = serde_json::json!(self.tape.as_deref().unwrap_or_default()).to_string();
        // Append a comment line, so that a file of only digits is not mistaken for a hash.
        Ok(self.text()?.map_or_else(Vec::new, |text| vec![text + "\n;", tape]))
    }

    /// Adds the program and its public tape to the JSON input that the user gave.
    pub(crate) fn added_to(&self, input: Option<Vec<u8>>) -> Result<Option<Vec<u8>>> {
        let Some(text) = self.text()? else { return Ok(input) };
        let input = decode(&Zeroizing::new(input.unwrap_or_else(|| b"{}".into())));
        let mut fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(&input).map_err(|_| {
                Failure::input(r#"with --program, the input is {"secret": [WORD, ...]}"#)
            })?;
        let raw = |value| to_raw_value(&value).expect("plain JSON");
        let tape =
            self.tape.as_ref().map(|tape| ("public", "--tape", raw(serde_json::json!(tape))));
        let own: Vec<_> =
            [("program", "--program", raw(text.into()))].into_iter().chain(tape).collect();
        for (name, flag, value) in &own {
            if fields.insert((*name).into(), value).is_some() {
                return Err(Failure::input(format!(
                    "the input has \"{name}\", and so does {flag}"
                )));
            }
        }
        let length = fields.iter().map(|(name, value)| name.len() + value.get().len() + 4);
        let mut whole = Vec::with_capacity(2 + length.sum::<usize>());
        serde_json::to_writer(&mut whole, &fields).expect("a vector has room");
        Ok(Some(whole))
    }
}
