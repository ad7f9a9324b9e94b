//! Reading and writing the user's files. The name `-` means standard input or output.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use proofmill_core::text::{self, decode};
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::failure::{Failure, Result};

pub(crate) fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub(crate) fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if is_standard(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|why| unreadable(path, &why))?))
}

pub(crate) fn unreadable(path: &Path, why: &io::Error) -> Failure {
    Failure::input(format!("cannot read {}: {why}", path.display()))
}

/// Reads a whole file that goes into a request. `limit` is the value of `--max-request-bytes`.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_up_to(path, limit, " (--max-request-bytes)")
}

/// Reads a whole file whose limit no flag changes.
pub(crate) fn read_with_fixed_limit(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_up_to(path, limit, "")
}

fn read_up_to(path: &Path, limit: u64, hint: &str) -> Result<Vec<u8>> {
    let size = fs::metadata(path).map_or(0, |metadata| metadata.len());
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve_exact(size as usize);
        open(path)?
            .take(limit.saturating_add(1))
            .read_to_end(&mut bytes)
            .map_err(|why| unreadable(path, &why))?;
    }
    if size.max(bytes.len() as u64) > limit {
        let (path, limit) = (path.display(), text::size(limit));
        return Err(Failure::input(format!("{path} exceeds the limit of {limit}{hint}")));
    }
    Ok(bytes)
}

/// Reads a whole text file, in any encoding that an editor saves.
pub(crate) fn read_text(path: &Path, limit: u64) -> Result<Zeroizing<String>> {
    Ok(decode(&Zeroizing::new(read_with_fixed_limit(path, limit)?)))
}

/// Reads the file of a flag that names a secret or a certificate. Errors never show the path,
/// because the user may have given the secret itself by mistake.
pub(crate) fn read_secret(flag: &str, path: &Path) -> Result<Zeroizing<String>> {
    const MAX_BYTES: usize = 1 << 20;
    let mut bytes = Zeroizing::new(Vec::with_capacity(8192));
    let read =
        File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    let cause = match read {
        Ok(0) => "the file is empty".into(),
        Ok(..=MAX_BYTES) => return Ok(decode(&bytes)),
        Ok(_) => "the file exceeds the limit of 1 MiB".into(),
        Err(why) => why.to_string(),
    };
    Err(Failure::input(format!("cannot read the file of --{flag}: {cause}")))
}

/// Reads a one-line secret, without the white space that editors leave around it.
pub(crate) fn read_secret_line(flag: &str, path: &Path) -> Result<Zeroizing<String>> {
    let text = read_secret(flag, path)?;
    let is_damaged = |c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER;
    let line = Some(text.trim()).filter(|line| !line.is_empty() && !line.contains(is_damaged));
    line.map(|line| Zeroizing::new(line.into()))
        .ok_or_else(|| Failure::input(format!("the file of --{flag} must hold one line of UTF-8")))
}

/// Whether `path` is a pipe or a device, which has no folder where related files could be written.
pub(crate) fn is_stream(path: &Path) -> bool {
    is_standard(path) || path.metadata().is_ok_and(|file| !file.is_file())
}

pub(crate) fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// Refuses to write `what` over one of the command's own inputs.
pub(crate) fn check_not_an_input(what: &str, output: &Path, inputs: &[&Path]) -> Result<()> {
    inputs.iter().find(|input| is_same(output, input)).map_or(Ok(()), |input| {
        Err(Failure::input(format!(
            "the {what} would overwrite {}; give another name",
            input.display()
        )))
    })
}

/// An output file that appears either complete or not at all. Creating a `NewFile` checks that the
/// file can be written, before the work that fills the file is done.
pub(crate) struct NewFile {
    name: PathBuf,
    target: Target,
}

enum Target {
    /// A temporary file, which is renamed to the path when complete.
    Draft(NamedTempFile, PathBuf),
    /// A pipe or a device, which must not be replaced.
    Stream(Box<dyn Write + Send>),
}

impl NewFile {
    pub(crate) fn create(name: &Path) -> Result<Self> {
        Self::with_mode(name, 0o666)
    }

    /// On Unix, a new file gets these permissions, less the umask.
    #[cfg_attr(not(unix), expect(unused_variables))]
    pub(crate) fn with_mode(name: &Path, mode: u32) -> Result<Self> {
        let target = || {
            if is_standard(name) {
                return Ok(Target::Stream(Box::new(io::stdout())));
            }
            if fs::metadata(name).is_ok_and(|metadata| !metadata.is_file()) {
                return Ok(Target::Stream(Box::new(File::options().write(true).open(name)?)));
            }
            let path = name.canonicalize().or_else(|_| std::path::absolute(name))?;
            let folder = path.parent().unwrap_or(&path);
            // Check the folder first. A missing folder is the most common error, and the temporary
            // file's name would make that error confusing.
            fs::metadata(folder)?;
            let mut draft = tempfile::Builder::new();
            #[cfg(unix)]
            draft.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
            Ok(Target::Draft(draft.prefix(".proofmill-").tempfile_in(folder)?, path))
        };
        Ok(Self { name: name.into(), target: target().map_err(|why| unwritable(name, &why))? })
    }

    pub(crate) fn stream(&mut self) -> &mut dyn Write {
        match &mut self.target {
            Target::Draft(draft, _) => draft.as_file_mut(),
            Target::Stream(stream) => stream,
        }
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream().write_all(bytes).map_err(|why| unwritable(&self.name, &why))
    }

    pub(crate) fn finish(self) -> Result<()> {
        match self.target {
            Target::Draft(draft, path) => draft
                .as_file()
                .sync_data()
                .and_then(|()| draft.persist(path).map(drop).map_err(|e| e.error)),
            Target::Stream(mut stream) => stream.flush(),
        }
        .map_err(|why| unwritable(&self.name, &why))
    }
}

fn unwritable(path: &Path, why: &io::Error) -> Failure {
    Failure::input(format!("cannot write {}: {why}", path.display()))
}
