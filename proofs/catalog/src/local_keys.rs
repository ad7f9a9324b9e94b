//! Proving keys on this machine's disk, which are mapped into memory instead of being read.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use proofmill_core::{Control, Result};
use proofmill_system::LocalKey;

use crate::Circuit;
use crate::circuits::Origin;

/// Finds a circuit's proving key on this machine. With `None`, the key is read from the circuit's file.
pub(crate) type FindLocalKey = dyn Fn(&Control) -> Result<Option<LocalKey>> + Send + Sync;

/// Maps a key's file, and keeps it open for as long as the key is in use. `folder` is the [`LocalKey::folder`].
pub fn map_key(file: File, folder: Option<PathBuf>) -> io::Result<LocalKey> {
    struct Mapped(memmap2::Mmap, #[expect(dead_code, reason = "it may hold a lock")] File);

    impl AsRef<[u8]> for Mapped {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    // SAFETY: the file must not change while it is mapped. proofmill never changes a key's file, and only the
    // user who runs it can. Every index that is read from the key is checked where it is used.
    #[expect(unsafe_code)]
    let map = unsafe { memmap2::Mmap::map(&file) }?;
    Ok(LocalKey { bytes: Bytes::from_owner(Mapped(map, file)), folder })
}

impl Circuit {
    /// Says where this circuit's proving key is on this machine. `find` is called each time that the key is loaded.
    #[must_use]
    pub fn with_local_key(
        mut self,
        find: impl Fn(&Control) -> Result<Option<LocalKey>> + Send + Sync + 'static,
    ) -> Self {
        if let Origin::Keys(_, file) = &mut self.origin {
            file.find_local_key = Some(Arc::new(find));
        }
        self
    }
}
