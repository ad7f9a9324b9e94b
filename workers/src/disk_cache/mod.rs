//! A worker's copies of proving keys on its own disk. A copy is mapped into memory, so the jobs that
//! use it share its pages, and the system can drop those pages without swapping.
//!
//! Each circuit has a folder, which also holds the circuit's compiled wasm. Several processes may share
//! the cache, so the files are the only record, and locks on them say what is in use.

mod copy;
mod eviction;

use std::fs::{self, File};
use std::io::{self, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use proofmill_catalog::{LocalKey, map_key};
use proofmill_core::{CircuitFile, Control, Error, Result};
use proofmill_jobs::CircuitKey;

use self::copy::{copy_with_checksum, has_checksum};

/// The circuit's file. Whoever has it mapped holds a shared lock on it.
const KEY: &str = "key";
/// Written once the key is whole. When it was last changed is when the key was last in use.
const CHECKSUM: &str = "checksum";
/// In a circuit's folder, this is locked while the key is checked or fetched. At the top, it is locked during eviction.
const LOCK: &str = "lock";
const TRY_LOCK_EVERY: Duration = Duration::from_millis(20);

/// A bounded folder of proving keys.
#[derive(Clone, Debug)]
pub struct DiskCache {
    folder: PathBuf,
    max_bytes: u64,
}

/// Where a key came from when it was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeySource {
    Disk,
    Fetched,
    /// The copy on disk was damaged, and was fetched again.
    Repaired,
    /// The key could not be kept on disk, and is read into memory.
    NotKept,
}

enum Fault {
    /// The job cannot go on.
    Job(Error),
    /// The job can do without the cache.
    Disk(io::Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Job(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Disk(error)
    }
}

impl DiskCache {
    /// Opens the cache in the folder `keys` within `parent`, and creates both if need be.
    pub fn open(parent: &Path, max_bytes: u64) -> io::Result<Self> {
        let cache = Self { folder: parent.join("keys"), max_bytes };
        cache.make_room(0).map(|_| cache)
    }

    /// Returns a circuit's key, and first copies it from `open` if the cache has no sound copy.
    pub(crate) fn load<F: CircuitFile>(
        &self,
        circuit: CircuitKey,
        open: impl FnOnce() -> io::Result<F>,
        control: &Control,
    ) -> Result<(Option<LocalKey>, KeySource)> {
        let folder = self.folder.join(circuit.to_string());
        match self.load_from(&folder, open, control) {
            Ok((key, source)) => Ok((Some(key), source)),
            Err(fault) => {
                if let Ok(_no_eviction) = self.lock()
                    && !folder.join(CHECKSUM).exists()
                {
                    eviction::remove_unless_in_use(&folder);
                }
                match fault {
                    Fault::Job(error) => Err(error),
                    Fault::Disk(error) => {
                        tracing::warn!(%error, "cannot keep a key in the disk cache; reading it into memory");
                        Ok((None, KeySource::NotKept))
                    }
                }
            }
        }
    }

    fn load_from<F: CircuitFile>(
        &self,
        folder: &Path,
        open: impl FnOnce() -> io::Result<F>,
        control: &Control,
    ) -> Result<(LocalKey, KeySource), Fault> {
        let turn = {
            let _no_eviction = self.lock()?;
            fs::create_dir_all(folder)?;
            let turn = File::create(folder.join(LOCK))?;
            // Taking the turn at once, if it is free, keeps a new and empty folder from being evicted.
            turn.try_lock().ok();
            turn
        };
        while let Err(error) = turn.try_lock() {
            let fs::TryLockError::WouldBlock = error else { return Err(Fault::Disk(error.into())) };
            control.proceed()?;
            std::thread::sleep(TRY_LOCK_EVERY);
        }

        // The file that is mapped is the one that was checked or written, whatever its name points to by now.
        let checksum = folder.join(CHECKSUM);
        let (file, source) = match (fs::read(&checksum), File::open(folder.join(KEY))) {
            (Ok(wanted), Ok(file)) if has_checksum(&file, &wanted, control)? => {
                eviction::mark_as_used(folder)?;
                (file, KeySource::Disk)
            }
            (old_checksum, _) => {
                let (file, new_checksum) = self.fetch(folder, open, control)?;
                fs::write(checksum, new_checksum)?;
                (file, if old_checksum.is_ok() { KeySource::Repaired } else { KeySource::Fetched })
            }
        };
        file.lock_shared()?;
        Ok((map_key(file, Some(folder.into()))?, source))
    }

    /// Nothing is synced to the disk, because a copy that a crash has damaged fails its checksum.
    fn fetch<F: CircuitFile>(
        &self,
        folder: &Path,
        open: impl FnOnce() -> io::Result<F>,
        control: &Control,
    ) -> Result<(File, Vec<u8>), Fault> {
        let mut stored = open().map_err(Error::unreadable_circuit)?;
        let bytes = stored.seek(SeekFrom::End(0)).map_err(Error::unreadable_circuit)?;
        stored.rewind().map_err(Error::unreadable_circuit)?;
        // Another process may have the old file mapped, so that file is never written to.
        for name in [CHECKSUM, KEY] {
            fs::remove_file(folder.join(name)).ok();
        }
        let mut copy = {
            let _no_eviction = self.make_room(bytes)?;
            let copy = File::create_new(folder.join(KEY))?;
            fs4::FileExt::allocate(&copy, bytes)?;
            copy
        };
        copy_with_checksum(&mut stored, &mut copy, bytes, control).map(|checksum| (copy, checksum))
    }

    /// Locks the whole cache. An operator may have deleted its folder, so this also creates the folder.
    fn lock(&self) -> io::Result<File> {
        create_private(&self.folder)?;
        let file = File::create(self.folder.join(LOCK))?;
        file.lock().map(|()| file)
    }
}

/// Compiled wasm in the cache is run as it is, so no other user may be able to write there.
#[cfg(unix)]
fn create_private(folder: &Path) -> io::Result<()> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};

    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("its folder `keys` is a link, or belongs to another user"));
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
}

#[cfg(not(unix))]
fn create_private(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)
}

#[cfg(test)]
mod tests;
