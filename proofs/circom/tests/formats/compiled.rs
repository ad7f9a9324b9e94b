//! Compiled code that is kept on disk. Each new `Wasm` stands for a new process.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use proofmill_circom::input::Signals;
use proofmill_circom::{Value, Wasm};

use super::*;

/// A witness generator whose one wire is `value`.
fn kept_in(folder: &Path, value: u64) -> Wasm {
    let text = format!(
        r#"(module
            (memory (export "memory") 1)
            (data (i32.const 64) "\{value:02x}")
            (func (export "getSharedRWMemoryStart") (result i32) i32.const 0)
            (func (export "getInputSize") (result i32) i32.const 0)
            (func (export "init") (param i32))
            (func (export "setInputSignal") (param i32 i32 i32))
            (func (export "getWitness") (param i32) (i32.store (i32.const 0) (i32.load (i32.const 64)))))"#
    );
    let wasm = Wasm::read(wat::parse_str(text).unwrap(), LIMITS).unwrap();
    wasm.keep_compiled_in(folder.into());
    wasm
}

fn assert_gives(wasm: &Wasm, value: u64) {
    assert_eq!(
        wasm.run(&Signals(Vec::new()), 1, &Control::default()).unwrap()[0],
        Value::from(value)
    );
}

fn only_file(folder: &Path) -> PathBuf {
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files[0].clone()
}

/// Runs a new `Wasm`, and says whether it was compiled. Compiling always replaces the file.
fn compiles(folder: &Path, value: u64) -> bool {
    let file = only_file(folder);
    File::options().write(true).open(&file).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_gives(&kept_in(folder, value), value);
    fs::metadata(file).unwrap().modified().unwrap() != SystemTime::UNIX_EPOCH
}

#[test]
fn a_later_process_uses_the_file_unless_its_wasm_differs() {
    let folder = tempfile::tempdir().unwrap();
    assert_gives(&kept_in(folder.path(), 7), 7);
    assert!(!compiles(folder.path(), 7));
    assert!(compiles(folder.path(), 8));
    assert!(!compiles(folder.path(), 8));
}

#[test]
fn a_damaged_file_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    assert_gives(&kept_in(folder.path(), 7), 7);
    let file = only_file(folder.path());
    let whole = fs::read(&file).unwrap();
    let length = whole.len();
    let truncated =
        [0, 31, 32, length / 2, length - 32, length - 1].map(|end| whole[..end].to_vec());
    let changed = [0, 4096, length / 2, length - 33, length - 1].map(|at| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1;
        bytes
    });
    for damaged in truncated.into_iter().chain(changed).chain([[&whole[..], &[0]].concat()]) {
        fs::write(&file, damaged).unwrap();
        assert!(compiles(folder.path(), 7));
        assert!(!compiles(folder.path(), 7));
    }
}

#[test]
fn a_mapped_wasm_keeps_running_when_its_folder_is_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_owned();
    assert_gives(&kept_in(&path, 7), 7);
    let mapped = kept_in(&path, 7);
    assert_gives(&mapped, 7);
    folder.close().unwrap();
    assert_gives(&mapped, 7);
    assert_gives(&kept_in(&path, 7), 7);
    assert!(!path.exists());
}

#[test]
fn a_file_that_cannot_be_replaced_only_means_compiling() {
    let folder = tempfile::tempdir().unwrap();
    assert_gives(&kept_in(folder.path(), 7), 7);
    let file = only_file(folder.path());
    fs::remove_file(&file).unwrap();
    fs::create_dir(&file).unwrap();
    assert_gives(&kept_in(folder.path(), 7), 7);
    assert_eq!(only_file(folder.path()), file);
}

#[test]
fn processes_that_share_a_folder_each_run_their_own_code() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    std::thread::scope(|scope| {
        for value in [7, 7, 8, 8] {
            scope.spawn(move || (0..10).for_each(|_| assert_gives(&kept_in(path, value), value)));
        }
    });
    only_file(path);
}

#[test]
fn circoms_wasm_gives_snarkjss_witness_from_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let witness = || {
        let wasm = Wasm::read(fixture("merkle", "circuit.wasm"), LIMITS).unwrap();
        wasm.keep_compiled_in(folder.path().into());
        let signals =
            Signals::parse::<ark_bn254::Fr>(&fixture("merkle", "input.json"), 100).unwrap();
        let values = wasm.run(&signals, wasm.shape().unwrap().1, &Control::default()).unwrap();
        (values.to_vec(), fs::metadata(only_file(folder.path())).unwrap().modified().unwrap())
    };
    let (compiled, mapped) = (witness(), witness());
    let wtns = fixture("merkle", "witness.wtns");
    let expected = proofmill_circom::wtns::read::<ark_bn254::Bn254>(&wtns, mapped.0.len()).unwrap();
    assert!(compiled == mapped && mapped.0 == *expected);
}
