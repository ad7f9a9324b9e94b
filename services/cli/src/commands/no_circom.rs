//! Stands in for `circom/` in a build without the feature `groth16`.

use std::path::Path;

use proofmill_catalog::Catalog;

use crate::args::{Groth16Setup, R1csCommand, WtnsCommand, ZkeyCommand};
use crate::failure::{Exit, Failure, Result};
use crate::output::Output;

/// The catalog's error names the feature.
fn refuse() -> Result<Exit> {
    Ok(Catalog::standard().system("groth16").map(|_| Exit::BadInput)?)
}

pub(super) async fn setup(_: Groth16Setup, _: Output) -> Result<Exit> {
    refuse()
}

pub(super) async fn zkey(_: ZkeyCommand, _: Output) -> Result<Exit> {
    refuse()
}

pub(super) async fn wtns(_: WtnsCommand, _: Output) -> Result<Exit> {
    refuse()
}

pub(super) fn r1cs(_: R1csCommand, _: Output) -> Result<Exit> {
    refuse()
}

pub(super) fn name_missing_inputs(failure: Failure, _: &Path, _: &Path) -> Failure {
    failure
}
