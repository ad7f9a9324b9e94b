//! Keeps a compiled wasm in a file, so that a later process can map it instead of compiling.
//!
//! The file holds Wasmtime's machine code, and then a checksum of that code. The checksum is keyed by
//! all that the code depends on: the wasm after its rewrite, and Wasmtime's version, settings and
//! processor features. So one comparison refuses both a damaged file and another build's file.
#![allow(unsafe_code)]

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use wasmtime::{Engine, Module};

pub(super) struct CompiledFile<'a> {
    path: &'a Path,
    engine: &'a Engine,
    key: [u8; blake3::KEY_LEN],
}

impl<'a> CompiledFile<'a> {
    pub(super) fn new(path: &'a Path, engine: &'a Engine, wasm: &[u8]) -> Self {
        let mut settings = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), engine.precompile_compatibility_hash()).hash(&mut settings);
        let key =
            blake3::Hasher::new().update(&settings.finish().to_le_bytes()).update(wasm).finalize();
        Self { path, engine, key: key.into() }
    }

    /// Gives `None` unless the file is exactly what [`store`](Self::store) would write.
    pub(super) fn load(&self) -> Option<Module> {
        let mut file = File::open(self.path).ok().filter(is_ours_alone)?;
        let code_bytes = file.metadata().ok()?.len().checked_sub(blake3::OUT_LEN as u64)?;
        let (mut hasher, mut checksum) =
            (blake3::Hasher::new_keyed(&self.key), [0; blake3::OUT_LEN]);
        hasher.update_reader((&file).take(code_bytes)).ok()?;
        file.read_exact(&mut checksum).ok()?;
        if hasher.finalize() != checksum {
            return None;
        }
        // SAFETY: Wasmtime must be given code that it serialised itself, in a file that then stays as
        // it is. The checksum shows that `store` wrote this file for this wasm and these settings, as no
        // other user can write to the file. The file that was checked is the one that is mapped. It
        // is never written again: `store` and eviction only take its name away.
        unsafe { Module::deserialize_open_file(self.engine, file) }.ok()
    }

    /// Replaces the file in one step. Gives `None` if that fails, as it does when the folder is gone.
    pub(super) fn store(&self, module: &Module) -> Option<()> {
        let code = module.serialize().ok()?;
        let mut file = NamedTempFile::new_in(self.path.parent()?).ok()?;
        file.write_all(&code).ok()?;
        file.write_all(blake3::keyed_hash(&self.key, &code).as_bytes()).ok()?;
        file.persist(self.path).ok().map(drop)
    }
}

/// Whoever owns a folder above the file could put a file of their own in its place.
#[cfg(unix)]
fn is_ours_alone(file: &File) -> bool {
    use std::os::unix::fs::MetadataExt;

    let user = rustix::process::geteuid().as_raw();
    file.metadata().is_ok_and(|found| found.uid() == user && found.mode() & 0o022 == 0)
}

/// No other system's permissions are checked, so there the wasm is always compiled.
#[cfg(not(unix))]
fn is_ours_alone(_: &File) -> bool {
    false
}

#[cfg(all(test, unix))]
#[test]
fn a_file_is_loaded_only_with_the_settings_that_made_it_and_if_nobody_else_can_write_it() {
    use std::os::unix::fs::PermissionsExt;

    use wasmtime::{Config, OptLevel};

    let (folder, wasm) = (tempfile::tempdir().unwrap(), wat::parse_str("(module)").unwrap());
    let path = folder.path().join("circuit.cwasm");
    // Wasmtime itself accepts code from another level of optimisation.
    let [ours, again, other] = [OptLevel::None, OptLevel::None, OptLevel::Speed]
        .map(|level| Engine::new(Config::new().cranelift_opt_level(level)).unwrap());
    CompiledFile::new(&path, &ours, &wasm).store(&Module::new(&ours, &wasm).unwrap()).unwrap();
    assert!(CompiledFile::new(&path, &again, &wasm).load().is_some());
    assert!(CompiledFile::new(&path, &other, &wasm).load().is_none());
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o666)).unwrap();
    assert!(CompiledFile::new(&path, &again, &wasm).load().is_none());
}
