use std::io::Cursor;
use std::time::SystemTime;

use proofmill_core::Code;
use tempfile::TempDir;

use super::KeySource::{Disk, Fetched, NotKept, Repaired};
use super::*;

const KEY_BYTES: u64 = 5 << 20;

/// A cache with room for two keys.
fn cache() -> (TempDir, DiskCache) {
    let folder = tempfile::tempdir().unwrap();
    let cache = DiskCache::open(folder.path(), KEY_BYTES * 5 / 2).unwrap();
    (folder, cache)
}

fn circuit(number: u8) -> CircuitKey {
    CircuitKey::from_u128(number.into())
}

fn file_of(cache: &DiskCache, number: u8, name: &str) -> File {
    File::options()
        .write(true)
        .open(cache.folder.join(circuit(number).to_string()).join(name))
        .unwrap()
}

fn load(cache: &DiskCache, number: u8) -> (Option<LocalKey>, KeySource) {
    let bytes = vec![number; KEY_BYTES as usize];
    let (key, source) =
        cache.load(circuit(number), || Ok(Cursor::new(&bytes)), &Control::default()).unwrap();
    assert!(key.iter().all(|key| key.bytes == bytes));
    (key, source)
}

fn set_age(cache: &DiskCache, number: u8, age: Duration) {
    file_of(cache, number, CHECKSUM).set_modified(SystemTime::now() - age).unwrap();
}

#[test]
fn the_key_that_was_used_longest_ago_makes_room() {
    let (_folder, cache) = cache();
    assert_eq!([1, 2].map(|number| load(&cache, number).1), [Fetched, Fetched]);
    set_age(&cache, 1, Duration::from_secs(20));
    set_age(&cache, 2, Duration::from_secs(10));
    assert_eq!([1, 3, 1, 3].map(|number| load(&cache, number).1), [Disk, Fetched, Disk, Disk]);
    assert!(!cache.tidy().unwrap().contains(&circuit(2)));
}

#[test]
fn a_key_that_is_in_use_stays_and_one_that_does_not_fit_is_not_kept() {
    let (folder, cache) = cache();
    let in_use = [load(&cache, 1), load(&cache, 2)];
    assert_eq!(load(&cache, 3).1, NotKept);
    assert_eq!(cache.tidy().unwrap().len(), 2);
    drop(in_use);
    assert_eq!(load(&cache, 3).1, Fetched);

    let smaller = DiskCache::open(folder.path(), KEY_BYTES - 1).unwrap();
    assert_eq!((load(&smaller, 1).1, smaller.tidy().unwrap()), (NotKept, vec![]));
}

#[test]
fn a_damaged_or_short_copy_is_fetched_again() {
    let (_folder, cache) = cache();
    load(&cache, 1);
    for length in [KEY_BYTES - 1, 4 << 20, 0] {
        file_of(&cache, 1, KEY).set_len(length).unwrap();
        assert_eq!(load(&cache, 1).1, Repaired);
    }
    for name in [KEY, CHECKSUM] {
        file_of(&cache, 1, name).set_len(0).unwrap();
    }
    assert_eq!(load(&cache, 1).1, Repaired);
    io::Write::write_all(&mut file_of(&cache, 1, KEY), b"x").unwrap();
    assert_eq!([1, 1].map(|number| load(&cache, number).1), [Repaired, Disk]);
}

#[test]
fn threads_that_want_one_key_fetch_it_once() {
    let (_folder, cache) = cache();
    let sources = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| load(&cache, 1).1)).map(|thread| thread.join().unwrap())
    });
    assert_eq!(sources.iter().filter(|source| **source == Disk).count(), 3, "{sources:?}");
}

#[test]
fn a_fetch_that_fails_or_is_cancelled_changes_nothing() {
    let (_folder, cache) = cache();
    let away =
        || Err::<Cursor<&[u8]>, _>(io::Error::other(Error::new(Code::DatabaseUnavailable, "away")));
    let code = |outcome: Result<_>| outcome.err().map(|error| error.code);
    assert_eq!(
        code(cache.load(circuit(1), away, &Control::default())),
        Some(Code::DatabaseUnavailable)
    );
    let control = Control::default();
    control.cancel();
    assert_eq!(
        code(cache.load(circuit(1), || Ok(Cursor::new(b"key")), &control)),
        Some(Code::Cancelled)
    );
    assert!(cache.tidy().unwrap().is_empty());

    load(&cache, 1);
    assert_eq!(code(cache.load(circuit(1), away, &control)), Some(Code::Cancelled));
    assert_eq!(load(&cache, 1).1, Disk);
}

#[test]
fn an_old_key_is_removed_and_other_files_are_not() {
    let (_folder, cache) = cache();
    fs::create_dir(cache.folder.join("notes")).unwrap();
    load(&cache, 1);
    load(&cache, 2);
    set_age(&cache, 1, 2 * eviction::KEPT_FOR);
    assert_eq!(cache.tidy().unwrap(), [circuit(2)]);
    assert!(cache.folder.join("notes").exists());
}

#[test]
fn a_key_that_stays_in_use_does_not_grow_old() {
    let (_folder, cache) = cache();
    let in_use = load(&cache, 1);
    set_age(&cache, 1, 2 * eviction::KEPT_FOR);
    cache.tidy().unwrap();
    drop(in_use);
    assert_eq!(cache.tidy().unwrap(), [circuit(1)]);
}

#[test]
fn a_fetch_gives_the_file_that_it_wrote_even_if_another_has_taken_its_name() {
    struct Replacing(Cursor<Vec<u8>>, PathBuf);

    impl io::Read for Replacing {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            fs::remove_file(&self.1).and_then(|()| fs::write(&self.1, [0; 3]))?;
            self.0.read(out)
        }
    }

    impl io::Seek for Replacing {
        fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
            self.0.seek(to)
        }
    }

    let (_folder, cache) = cache();
    let stored =
        Replacing(Cursor::new(b"key".into()), cache.folder.join(circuit(1).to_string()).join(KEY));
    let (key, _) = cache.load(circuit(1), || Ok(stored), &Control::default()).unwrap();
    assert_eq!(key.unwrap().bytes, b"key"[..]);
}

#[test]
fn the_whole_cache_can_be_deleted_while_a_key_is_in_use() {
    let (_folder, cache) = cache();
    let in_use = load(&cache, 1).0.unwrap();
    fs::remove_dir_all(&cache.folder).unwrap();
    assert_eq!(load(&cache, 1).1, Fetched);
    assert!(in_use.bytes.iter().all(|byte| *byte == 1));
}

#[cfg(unix)]
#[test]
fn the_folder_is_private_and_cannot_be_a_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let ((_folder, cache), other) = (cache(), tempfile::tempdir().unwrap());
    assert_eq!(cache.folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    symlink(&cache.folder, other.path().join("keys")).unwrap();
    assert!(DiskCache::open(other.path(), 1).unwrap_err().to_string().contains("is a link"));
}
