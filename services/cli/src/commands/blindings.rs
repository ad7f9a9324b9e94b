//! Draws the blindings of a range proof whose input has none, and saves them for the user.
//!
//! The blindings are saved before the job is sent, because a commitment cannot be opened without
//! its blinding. The file is named after the idempotency key, so a retry finds the file and sends
//! the same statement.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use proofmill_client::proto::JobSpec;
use proofmill_core::text::decode;
use serde::Deserialize;
use serde_json::value::RawValue;
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::failure::{Failure, Result};
use crate::files;

/// The largest input that is given blindings. An input of 64 values is far smaller.
const MAX_INPUT_BYTES: usize = 1 << 16;

pub(super) struct SavedBlindings {
    /// The saved file. The values are saved too, so the file is a complete input for `range`.
    pub(super) path: PathBuf,
    is_new: bool,
}

#[derive(Deserialize)]
struct Input<'a> {
    #[serde(borrow)]
    values: Vec<&'a RawValue>,
    #[serde(borrow)]
    blindings: Option<&'a RawValue>,
}

impl Input<'_> {
    fn digits(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|value| value.get().trim_matches('"'))
    }
}

impl SavedBlindings {
    /// Adds blindings to a `range` job that needs them. Any other input is left unchanged, for the
    /// service to validate.
    pub(super) fn add_to(spec: &mut JobSpec, folder: &Path) -> Result<Option<Self>> {
        if spec.circuit != "range" || spec.witness.len() > MAX_INPUT_BYTES {
            return Ok(None);
        }
        let given = decode(&spec.witness);
        let (Ok(input @ Input { blindings: None, .. }), Ok(fields)) =
            (serde_json::from_str(&given), serde_json::from_str(&given))
        else {
            return Ok(None);
        };

        let name = match &spec.idempotency_key[..] {
            "" => random_hex()?.to_string(),
            key => blake3::hash(key.as_bytes()).to_string(),
        };
        let path = folder.join(format!("blindings-{}.json", &name[..16]));
        let is_new = create_privately(&path, &with_blindings(fields, input.values.len())?)
            .map_err(|why| Failure::input(format!("cannot write {}: {why}", path.display())))?;
        let saved = files::read_text(&path, 2 * MAX_INPUT_BYTES as u64)?;
        // Using one blinding for two values would reveal the difference between the values.
        if !serde_json::from_str::<Input>(&saved).is_ok_and(|it| it.digits().eq(input.digits())) {
            return Err(Failure::input(format!(
                "this idempotency key belongs to another request: {} has other values",
                path.display()
            )));
        }
        drop(Zeroizing::new(std::mem::replace(&mut spec.witness, saved.as_bytes().into())));
        Ok(Some(Self { path, is_new }))
    }

    /// Deletes the file if this command created it. Call this only when the service has refused the
    /// job, which means that no commitment uses these blindings.
    pub(super) fn discard_if_new(&self) {
        if self.is_new {
            std::fs::remove_file(&self.path).ok();
        }
    }
}

fn random_hex() -> Result<Zeroizing<String>> {
    let mut bytes = Zeroizing::new([0; 32]);
    getrandom::fill(&mut *bytes).map_err(|why| Failure::service(format!("no entropy: {why}")))?;
    Ok(hex::encode(&bytes[..]).into())
}

fn with_blindings(fields: BTreeMap<String, &RawValue>, count: usize) -> Result<Zeroizing<String>> {
    let blindings = (0..count).map(|_| random_hex()).collect::<Result<Vec<_>>>()?;
    let blindings: Vec<_> = blindings.iter().map(|blinding| blinding.as_str()).collect();
    let list = serde_json::value::to_raw_value(&blindings).expect("plain JSON");
    let mut fields = fields;
    fields.insert("blindings".into(), &list);
    Ok((serde_json::to_string(&fields).expect("plain JSON") + "\n").into())
}

/// Writes a file that only its owner can read, unless the file exists. Returns whether the file was
/// written.
fn create_privately(path: &Path, text: &str) -> io::Result<bool> {
    let absolute = std::path::absolute(path)?;
    let mut draft = NamedTempFile::new_in(absolute.parent().unwrap_or(&absolute))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failed) => Err(failed.error),
    }
}
