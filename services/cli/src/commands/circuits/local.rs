//! A circuit that is given as files. A `.zkey` and its `.wasm` are read as one file, in that order.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use proofmill_catalog::{Catalog, Circuit, FileKind, LocalKey, map_key};
use proofmill_core::CircuitFile;

use crate::failure::{Failure, Result};
use crate::files;

/// The size limit of a circuit that comes from a pipe. A pipe cannot be read twice, so its bytes
/// are kept in memory.
const MAX_PIPED_BYTES: u64 = 4 << 30;

#[derive(Clone)]
pub(crate) struct CircuitFiles(Vec<Part>);

#[derive(Clone)]
struct Part {
    name: PathBuf,
    /// The file's contents, or `None` if the file can be opened by its name.
    bytes: Option<Arc<[u8]>>,
}

impl Part {
    fn new(path: &Path) -> Result<Self> {
        let piped = || files::read_with_fixed_limit(path, MAX_PIPED_BYTES).map(Arc::from);
        Ok(Self {
            name: path.into(),
            bytes: (files::is_standard(path) || !path.is_file()).then(piped).transpose()?,
        })
    }

    fn open(&self) -> io::Result<Box<dyn CircuitFile + Send>> {
        Ok(match &self.bytes {
            Some(bytes) => Box::new(Cursor::new(bytes.clone())),
            None => Box::new(File::open(&self.name)?),
        })
    }

    /// Maps the file into memory. A file that cannot be mapped is read in the usual way.
    fn map(&self) -> Option<LocalKey> {
        self.bytes.is_none().then(|| map_key(File::open(&self.name).ok()?, None).ok())?
    }

    fn kind(&self) -> Result<Option<FileKind>> {
        let mut start = Vec::new();
        self.open()
            .and_then(|file| file.take(Catalog::FILE_START_BYTES).read_to_end(&mut start))
            .map_err(|why| files::unreadable(&self.name, &why))?;
        Ok(Catalog::standard().file_kind(&start))
    }

    fn is_a_zkey(&self) -> Result<bool> {
        Ok(self.kind()? == Some(FileKind::ProvingKey { takes_a_witness_generator: true }))
    }

    fn is_a_wasm(&self) -> Result<bool> {
        Ok(self.kind()? == Some(FileKind::WitnessGenerator))
    }
}

impl CircuitFiles {
    /// Takes exactly these files, which may be given in any order.
    pub(crate) fn new(paths: &[&Path]) -> Result<Self> {
        let mut parts = paths.iter().map(|path| Part::new(path)).collect::<Result<Vec<_>>>()?;
        if let [first, second] = &mut parts[..]
            && (first.is_a_wasm()? || second.is_a_zkey()?)
        {
            std::mem::swap(first, second);
        }
        let wrong = |part: &Part, kind| {
            Failure::input(format!("it is not a {kind} file")).about(part.name.display())
        };
        match &parts[..] {
            [key, _] if !key.is_a_zkey()? => Err(wrong(key, ".zkey")),
            [_, wasm] if !wasm.is_a_wasm()? => Err(wrong(wasm, ".wasm")),
            [_] | [_, _] => Ok(Self(parts)),
            _ => Err(Failure::input("a circuit is one file, or a .zkey and its .wasm")),
        }
    }

    /// Takes the file at `path`. For a `.zkey`, also takes the `.wasm` of the same name beside it,
    /// if there is one.
    pub(crate) fn beside(path: &Path) -> Result<Self> {
        let (mut files, wasm) = (Self::new(&[path])?, path.with_extension("wasm"));
        if wasm != path && wasm.is_file() && files.0[0].is_a_zkey()? {
            files.0.push(Part::new(&wasm)?);
        }
        Ok(files)
    }

    pub(crate) fn in_memory(name: &Path, bytes: Vec<u8>) -> Self {
        Self(vec![Part { name: name.into(), bytes: Some(bytes.into()) }])
    }

    pub(crate) fn is_a_zkey(&self) -> Result<bool> {
        self.0[0].is_a_zkey()
    }

    pub(crate) fn is_a_proving_key(&self) -> Result<bool> {
        Ok(matches!(self.0[0].kind()?, Some(FileKind::ProvingKey { .. })))
    }

    /// Returns the key without its wasm, or `None` if there is no wasm.
    pub(crate) fn key_alone(&self) -> Option<Self> {
        (self.0.len() > 1).then(|| Self(self.0[..1].into()))
    }

    /// Returns the file names, for error messages.
    pub(crate) fn name(&self) -> String {
        self.0.iter().map(|part| part.name.to_string_lossy()).collect::<Vec<_>>().join(" and ")
    }

    pub(crate) fn unreadable(&self, why: &io::Error) -> Failure {
        files::unreadable(Path::new(&self.name()), why)
    }

    pub(crate) fn open(&self) -> io::Result<JoinedFiles> {
        let sized = |part: &Part| {
            let mut file = part.open()?;
            Ok((file.seek(SeekFrom::End(0))?, file))
        };
        Ok(JoinedFiles { parts: self.0.iter().map(sized).collect::<io::Result<_>>()?, position: 0 })
    }

    pub(crate) fn id(&self) -> Result<String> {
        let hash = || {
            Ok(blake3::Hasher::new().update_reader(self.open()?)?.finalize().to_hex().to_string())
        };
        hash().map_err(|why| self.unreadable(&why))
    }

    pub(crate) fn read(&self, catalog: &Catalog) -> Result<Circuit> {
        // Read the key alone first. Otherwise a truncated key would run on into the wasm's bytes,
        // and the error would be misleading.
        self.key_alone().map(|key| key.read(catalog)).transpose()?;
        // The key has been checked by this point, so any error is in the last file.
        let (files, last) = (self.clone(), self.0[self.0.len() - 1].name.display());
        let circuit = catalog.read_and_check_generator(move || files.open()).map_err(|error| {
            Failure::input(error.message).about(last).with_excerpt(self.excerpt_of_mistake())
        })?;
        let key = self.0[0].clone();
        Ok(circuit.with_local_key(move |_| Ok(key.map())))
    }

    /// Returns the lines that mark the mistake, if this is a `.zk` file that has one.
    pub(crate) fn excerpt_of_mistake(&self) -> Vec<String> {
        self.open().map(|file| Catalog::standard().excerpt_of_mistake(file)).unwrap_or_default()
    }
}

/// Several files, each with its size, that are read as one file.
pub(crate) struct JoinedFiles {
    parts: Vec<(u64, Box<dyn CircuitFile + Send>)>,
    position: u64,
}

impl JoinedFiles {
    pub(crate) fn size(&self) -> u64 {
        self.parts.iter().map(|(size, _)| size).sum()
    }
}

impl Read for JoinedFiles {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut offset = self.position;
        for (size, file) in &mut self.parts {
            if offset < *size {
                file.seek(SeekFrom::Start(offset))?;
                let count = file.take(*size - offset).read(out)?;
                self.position += count as u64;
                return Ok(count);
            }
            offset -= *size;
        }
        Ok(0)
    }
}

impl Seek for JoinedFiles {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = proofmill_core::position_after(to, self.position, self.size())?;
        Ok(self.position)
    }
}
