//! Turns the flags that say where jobs and keys are kept into a [`StorageLocation`] and a [`DiskCache`].

use std::io;
use std::path::Path;

use etcetera::{BaseStrategy, choose_base_strategy};
use proofmill_jobs::Keyring;
use proofmill_server::StorageLocation;
use proofmill_workers::DiskCache;
use zeroize::Zeroizing;

use crate::args::{Process, Servers};
use crate::failure::{Failure, Result};
use crate::files::read_secret_line;
use crate::tls;

const SEAL_KEY: &str = "PROOFMILL_SEAL_KEY";

pub(crate) fn in_servers(servers: &Servers) -> Result<StorageLocation> {
    let (Some(database_url), Some(redis_url)) =
        (servers.database.database_url.clone(), servers.redis.redis_url.clone())
    else {
        return Err(Failure::input("give both --database-url and --redis-url"));
    };
    let redis_tls = tls::of_redis(&servers.redis)?;
    let seal_keys = seal_keys(servers.seal_key_file.as_deref())?.ok_or_else(|| {
        Failure::input(format!(
            "--database-url needs {SEAL_KEY} or --seal-key-file: 64 hex digits (try \
             `openssl rand -hex 32`), the same for every process"
        ))
    })?;
    Ok(StorageLocation::Servers { database_url, redis_url, redis_tls, seal_keys })
}

pub(crate) fn in_folder(path: &Path, seal_key_file: Option<&Path>) -> Result<StorageLocation> {
    Ok(StorageLocation::Folder { path: path.into(), seal_keys: seal_keys(seal_key_file)? })
}

/// Reads the seal keys from the environment or a file. No flag takes the keys themselves, because
/// other users of a machine can see a command line.
pub(crate) fn seal_keys(file: Option<&Path>) -> Result<Option<Keyring>> {
    let (text, source) = match (std::env::var_os(SEAL_KEY).filter(|text| !text.is_empty()), file) {
        (None, None) => return Ok(None),
        (Some(text), None) => (Zeroizing::new(text.into_string().unwrap_or_default()), SEAL_KEY),
        (None, Some(file)) => (read_secret_line("seal-key-file", file)?, "--seal-key-file"),
        (Some(_), Some(_)) => {
            return Err(Failure::input(format!("give {SEAL_KEY} or --seal-key-file, not both")));
        }
    };
    Keyring::parse(&text).map(Some).map_err(|why| Failure::from(why).about(source))
}

/// Opens a worker's disk cache. If the default folder cannot be used, the worker does without one.
pub(crate) fn disk_cache(
    storage: &StorageLocation,
    process: &Process,
) -> Result<Option<DiskCache>> {
    let open = |folder: &Path| DiskCache::open(folder, process.disk_cache_bytes);
    let in_default_folder = match (&process.disk_cache_dir, storage) {
        _ if process.disk_cache_bytes == 0 => return Ok(None),
        (Some(folder), _) => {
            let unusable = |why| Failure::input(format!("cannot use {}: {why}", folder.display()));
            return open(folder).map(Some).map_err(|why| unusable(why).about("--disk-cache-dir"));
        }
        (None, StorageLocation::Folder { path, .. }) => match open(&path.join("cache")) {
            // Opening the data folder will fail too, with a better message.
            Err(_) if !path.is_dir() => return Ok(None),
            opened => opened,
        },
        (None, _) => choose_base_strategy()
            .map_err(io::Error::other)
            .and_then(|folders| open(&folders.cache_dir().join("proofmill"))),
    };
    let warn = |error: &io::Error| {
        tracing::warn!(%error, "cannot use the default folder for the disk cache, so keys are read into memory; give --disk-cache-dir");
    };
    Ok(in_default_folder.inspect_err(warn).ok())
}
