//! Keeps room on the disk for deleting. SQLite must write to delete, so it could not free a full disk by itself.
//!
//! A file in the data folder holds that room, and is removed when the disk is nearly full. Until the file fits
//! again, new data may only reuse the free pages of the database.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use fs4::{FileExt, available_space};

const RESERVE_BYTES: u64 = 32 << 20;
/// With less than this free, the disk is nearly full.
const LOW_BYTES: u64 = 4 << 20;

pub(super) struct Reserve {
    folder: PathBuf,
    file: PathBuf,
    database: PathBuf,
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

impl Reserve {
    pub(super) fn beside(database: &Path) -> Self {
        let (folder, file) = (database.with_file_name(""), database.with_file_name("reserve"));
        Self { folder, file, database: database.into() }
    }

    fn is_held(&self) -> bool {
        length(&self.file) >= RESERVE_BYTES
    }

    /// Gives up the room if the disk is nearly full, and takes it again when there is plenty.
    pub(super) fn adjust(&self) {
        let adjusted: io::Result<()> =
            available_space(&self.folder).and_then(|available| match self.is_held() {
                true if available < LOW_BYTES => {
                    tracing::error!(
                        "the data folder's disk is full; only deleting jobs or files makes room"
                    );
                    fs::remove_file(&self.file)
                }
                false if available >= RESERVE_BYTES + 2 * LOW_BYTES => {
                    File::create(&self.file)?.allocate(RESERVE_BYTES)
                }
                _ => Ok(()),
            });
        if let Err(error) = adjusted {
            tracing::debug!(%error, "cannot adjust the disk's reserve");
        }
    }

    /// Whether the database's file may grow to this size. It does so later, at a checkpoint. If that failed, the
    /// write-ahead log could never be emptied.
    pub(super) fn has_room_for(&self, database_bytes: u64) -> bool {
        let growth = database_bytes.saturating_sub(length(&self.database));
        let kept = LOW_BYTES + if self.is_held() { 0 } else { RESERVE_BYTES };
        growth == 0
            || available_space(&self.folder).map_or(true, |available| available >= growth + kept)
    }
}
