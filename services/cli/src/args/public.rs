//! A statement's public values, as flags or as snarkjs's `public.json`.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::failure::{Failure, Result};
use crate::files;

/// The size limit of `--public-file`, which is four times the size of the longest statement.
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Args)]
pub(crate) struct PublicValues {
    /// A public value that the proof must have, such as the digest. Repeat the flag for each value,
    /// in order. For a .zk file, NAME=VALUE works in any order. With --program, give only the step
    /// bound and the answer
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    public: Vec<String>,
    /// A file with all the public values as a JSON list of strings, such as snarkjs's public.json
    #[arg(long, value_name = "FILE", conflicts_with = "public")]
    public_file: Option<PathBuf>,
}

impl PublicValues {
    pub(crate) fn file(&self) -> Option<&Path> {
        self.public_file.as_deref()
    }

    /// Returns the public values, or an empty list if neither flag was given. A caller that takes
    /// an empty list to mean "any values" sets `empty_means_any`, and a file with no values is then
    /// refused.
    pub(crate) fn read(&self, empty_means_any: bool) -> Result<Vec<String>> {
        let Some(path) = self.file() else { return Ok(self.public.clone()) };
        let text = files::read_text(path, MAX_FILE_BYTES)?;
        // rapidsnark pads its files with NUL bytes. A bare number is refused, because some circuits
        // would read it as hex.
        let message = match serde_json::from_str::<Vec<String>>(text.trim_end_matches('\0')) {
            Ok(values) if values.is_empty() && empty_means_any => {
                "the list is empty; for a circuit with no public values, leave --public-file out"
                    .into()
            }
            Ok(values) => return Ok(values),
            Err(why) => format!(
                "public values must be a JSON list of strings, such as [\"33\"]: see line {}, column {}",
                why.line(),
                why.column()
            ),
        };
        Err(Failure::input(message).about(path.display()))
    }
}
