//! Having an integration test also makes `cargo test` build the binary, which `tests/` runs.

use std::process::Command;

#[test]
fn prints_its_version() {
    let output = Command::new(env!("CARGO_BIN_EXE_proofmill")).arg("--version").output().unwrap();
    assert_eq!(output.stdout, concat!("proofmill ", env!("CARGO_PKG_VERSION"), "\n").as_bytes());
}
