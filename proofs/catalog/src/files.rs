//! Reading a circuit's file. A proving key is too large to read before it is needed, so a circuit that
//! has one keeps a way to open its file again.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use proofmill_circuit::bristol::Bristol;
use proofmill_circuit::{Definition, ZK_FILE};
use proofmill_core::{CircuitFile, Code, Error, Result};
use proofmill_language::{MAX_FILE_BYTES, ZkFile, looks_like_zk};
use proofmill_system::FileKind;

use crate::circuits::Origin;
use crate::local_keys::FindLocalKey;
use crate::{Catalog, Circuit, features};

/// The names in statements of the gate circuits that come from files.
pub(crate) const GATE_FILE_CIRCUITS: [&str; 2] = [Bristol::NAME, ZK_FILE];

type Open = dyn Fn() -> io::Result<Box<dyn CircuitFile>> + Send + Sync;

/// A file that can be opened again.
#[derive(Clone)]
pub(crate) struct FileHandle {
    /// Identifies the file in the cache. A verifier hash cannot: two files can share one and differ in
    /// their proving keys.
    pub(crate) id: u128,
    open: Arc<Open>,
    pub(crate) find_local_key: Option<Arc<FindLocalKey>>,
}

impl FileHandle {
    fn new<F: CircuitFile + 'static>(
        id: u128,
        open: impl Fn() -> io::Result<F> + Send + Sync + 'static,
    ) -> Self {
        Self { id, open: Arc::new(move || Ok(Box::new(open()?))), find_local_key: None }
    }

    pub(crate) fn open(&self) -> Result<Box<dyn CircuitFile>> {
        (self.open)().map_err(Error::unreadable_circuit)
    }
}

impl Catalog {
    /// How many of a file's first bytes [`file_kind`](Self::file_kind) needs.
    pub const FILE_START_BYTES: u64 = 4096;

    /// Tells what kind of key file starts with these bytes, even if this build leaves out its system.
    /// `None` for any other file, such as a Bristol file.
    pub fn file_kind(&self, start: &[u8]) -> Option<FileKind> {
        let kind = self.systems.iter().find_map(|system| system.object().file_kind(start));
        kind.or_else(|| features::file_kind(start))
    }

    /// Reads a circuit of any format from a file that is not stored. A proving key's points are
    /// checked only when the key is loaded, or by [`Circuit::check_key`]. A witness generator in the
    /// file is neither compiled nor run.
    pub fn read<F: CircuitFile + 'static>(
        &self,
        open: impl Fn() -> io::Result<F> + Send + Sync + 'static,
    ) -> Result<Circuit> {
        // A stored file's id is a UUID, so it is never this small.
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        self.read_file(FileHandle::new(NEXT_ID.fetch_add(1, Relaxed).into(), open))
    }

    /// Reads a circuit as [`read`](Self::read) does, and then runs its witness generator, if it has
    /// one, to check that the generator belongs to the keys. The API must leave this to a child process.
    pub fn read_and_check_generator<F: CircuitFile + 'static>(
        &self,
        open: impl Fn() -> io::Result<F> + Send + Sync + 'static,
    ) -> Result<Circuit> {
        let circuit = self.read(open)?;
        circuit.keys().map_or(Ok(()), |keys| keys.check_witness_generator())?;
        Ok(circuit)
    }

    /// Returns the circuit in a stored file, and opens the file only if its `id` is not in the cache.
    /// The file was checked when it was stored, so any fault in it is the service's.
    pub fn load<F: CircuitFile + 'static>(
        &self,
        id: u128,
        open: impl Fn() -> io::Result<F> + Send + Sync + 'static,
    ) -> Result<Circuit> {
        let internal = |why: Error| match why.code {
            Code::ChecksumMismatch | Code::DatabaseUnavailable => why,
            _ => Error::new(Code::Internal, format!("cannot load the circuit: {why}")),
        };
        self.cache.file(id, || self.read_file(FileHandle::new(id, open)).map_err(internal))
    }

    /// Reads a Bristol file, and checks all of it.
    pub fn read_bristol(&self, file: impl BufRead) -> Result<Circuit> {
        self.gate_file(Arc::new(Bristol::read(file)?))
    }

    /// Returns a few lines that mark the mistake in a `.zk` file. They are empty for any other file.
    pub fn excerpt_of_mistake(&self, file: impl Read) -> Vec<String> {
        let is_zk = |start: &Vec<u8>| self.file_kind(start).is_none() && looks_like_zk(start);
        let start = read_as_far_as_a_zk_file(file).ok().filter(is_zk);
        start
            .and_then(|start| ZkFile::read(&start).err())
            .map(|mistake| mistake.excerpt)
            .unwrap_or_default()
    }

    fn gate_file(&self, definition: Arc<dyn Definition>) -> Result<Circuit> {
        let name = definition.name();
        self.with_default_system(name, &Origin::Gates(definition.clone())).ok_or_else(|| {
            Error::new(Code::UnknownSystem, format!("no system proves a {name} file"))
        })
    }

    fn read_file(&self, handle: FileHandle) -> Result<Circuit> {
        let (mut file, mut start) = (handle.open()?, Vec::new());
        file.by_ref()
            .take(Self::FILE_START_BYTES)
            .read_to_end(&mut start)
            .map_err(Error::unreadable_circuit)?;

        // Several systems can share a format, such as `.zkey`. The first that reads the file gets it.
        let mut first_error = None;
        for system in self.systems.iter().filter(|it| it.object().file_kind(&start).is_some()) {
            match system.object().read_keys(&mut *file) {
                Ok(keys) => {
                    let (form, system) = (keys.clone(), system.clone());
                    return Ok(Circuit { form, system, origin: Origin::Keys(keys, handle) });
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        first_error.map_or_else(|| features::check_file(&start), Err)?;
        let start =
            read_as_far_as_a_zk_file(start.chain(&mut file)).map_err(Error::unreadable_circuit)?;
        if looks_like_zk(&start) {
            return self
                .gate_file(Arc::new(ZkFile::read(&start).map_err(|mistake| mistake.error)?));
        }
        self.read_bristol(BufReader::new(start.chain(file)))
    }
}

/// Reads one byte past the limit of a `.zk` file, or all of a shorter file.
fn read_as_far_as_a_zk_file(file: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut start).map(|_| start)
}

impl Circuit {
    /// Whether a circuit of this [`format`](Self::format) has a [`verifying_key`](Self::verifying_key).
    pub fn has_keys(format: &str) -> bool {
        !GATE_FILE_CIRCUITS.contains(&format)
    }

    /// Checks the proving key, if there is one, without holding it in memory.
    pub fn check_key(&self) -> Result<()> {
        let Origin::Keys(keys, file) = &self.origin else { return Ok(()) };
        keys.check_key(&mut *file.open()?)
    }
}
