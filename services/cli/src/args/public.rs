//! A statement's public values, as flags or as snarkjs's `public.json`.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::value::RawValue;

use crate::failure::{Failure, Result};
use crate::files;

/// Four times the longest statement.
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Args)]
pub(crate) struct PublicValues {
    /// A public value that the proof must have, such as the digest; repeat it for each, in order.
    /// After --program, the step bound and the answer are left
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    public: Vec<String>,
    /// A JSON list of all those values, such as snarkjs's public.json
    #[arg(long, value_name = "FILE", conflicts_with = "public")]
    public_file: Option<PathBuf>,
}

impl PublicValues {
    pub(crate) fn file(&self) -> Option<&Path> {
        self.public_file.as_deref()
    }

    /// `None` if neither flag was given.
    pub(crate) fn read(&self) -> Result<Option<Vec<String>>> {
        let Some(path) = self.file() else {
            return Ok(Some(self.public.clone()).filter(|values| !values.is_empty()));
        };
        let text = files::read_text(path, MAX_FILE_BYTES)?;
        let items: Vec<&RawValue> = serde_json::from_str(&text).map_err(|why| {
            let place = format!("line {}, column {}", why.line(), why.column());
            Failure::input(format!("it is not a JSON list of public values: see {place}"))
                .about(path.display())
        })?;
        // A bare number is taken by its digits, so that it stays exact.
        let value = |item: &RawValue| {
            serde_json::from_str(item.get()).unwrap_or_else(|_| item.get().into())
        };
        Ok(Some(items.into_iter().map(value).collect()))
    }
}
