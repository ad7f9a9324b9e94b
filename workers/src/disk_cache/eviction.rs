//! Keeps the disk cache within its limit. The key that was used longest ago goes first.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use proofmill_jobs::CircuitKey;

use super::{CHECKSUM, DiskCache, KEY, LOCK};

/// The cache may share its disk with a database, so it never takes the last of the space.
const SPARE_DISK_BYTES: u64 = 1 << 30;
/// A key that has not been used for this long may belong to a circuit that was removed.
pub(super) const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

struct Entry {
    circuit: CircuitKey,
    folder: PathBuf,
    bytes: u64,
    used: SystemTime,
}

impl DiskCache {
    /// Removes what is too old or over the limit, and returns the circuits that are left, the last used first.
    pub(crate) fn tidy(&self) -> io::Result<Vec<CircuitKey>> {
        for Entry { folder, .. } in self.entries()? {
            if File::open(folder.join(KEY)).is_ok_and(|key| key.try_lock().is_err()) {
                mark_as_used(&folder).ok();
            }
        }
        let _no_eviction = self.make_room(0)?;
        Ok(self.entries()?.iter().rev().map(|entry| entry.circuit).collect())
    }

    /// Makes room for `bytes` more. The room is the caller's until it drops the lock that is returned.
    pub(super) fn make_room(&self, bytes: u64) -> io::Result<File> {
        let (lock, entries) = (self.lock()?, self.entries()?);
        let mut taken: u64 = entries.iter().map(|entry| entry.bytes).sum();
        let on_this_disk =
            (taken + fs4::available_space(&self.folder)?).saturating_sub(SPARE_DISK_BYTES);
        let limit = self.max_bytes.min(on_this_disk);
        if bytes > limit {
            return Err(io::Error::other(
                "the key is larger than --disk-cache-bytes, or than the free space",
            ));
        }
        for entry in entries {
            let is_old = entry.used.elapsed().is_ok_and(|age| age > KEPT_FOR);
            if (is_old || taken + bytes > limit) && remove_unless_in_use(&entry.folder) {
                taken -= entry.bytes;
            }
        }
        if bytes > 0 && taken + bytes > limit {
            return Err(io::Error::other(
                "keys that are in use fill --disk-cache-bytes, or the disk",
            ));
        }
        Ok(lock)
    }

    /// Lists the circuits' folders, the one that was used longest ago first. Nothing else is ever removed.
    fn entries(&self) -> io::Result<Vec<Entry>> {
        let entry = |folder: PathBuf| {
            let circuit = folder.file_name()?.to_str()?.parse().ok()?;
            let files = fs::read_dir(&folder).ok()?.filter_map(|file| file.ok()?.metadata().ok());
            let used = folder
                .join(CHECKSUM)
                .metadata()
                .or_else(|_| folder.metadata())
                .ok()?
                .modified()
                .ok()?;
            Some(Entry { circuit, folder, bytes: files.map(|file| file.len()).sum(), used })
        };
        let mut entries: Vec<_> =
            fs::read_dir(&self.folder)?.filter_map(|found| entry(found.ok()?.path())).collect();
        entries.sort_by_key(|entry| entry.used);
        Ok(entries)
    }
}

/// Removing a key that is mapped would free no space. Returns whether the folder is gone.
pub(super) fn remove_unless_in_use(folder: &Path) -> bool {
    let files: Vec<_> =
        [LOCK, KEY].iter().filter_map(|name| File::open(folder.join(name)).ok()).collect();
    files.iter().all(|file| file.try_lock().is_ok()) && fs::remove_dir_all(folder).is_ok()
}

pub(super) fn mark_as_used(folder: &Path) -> io::Result<()> {
    File::options().append(true).open(folder.join(CHECKSUM))?.set_modified(SystemTime::now())
}
