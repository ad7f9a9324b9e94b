//! `groth16 setup`, `zkey contribute`, `zkey beacon` and `zkey verify`.

use std::path::{Path, PathBuf};

use proofmill_catalog::Catalog;
use proofmill_ceremony::{Beacon, Ceremony, Contribution, Hash, Source};
use proofmill_core::Code;
use serde_json::{Value, json};
use zeroize::Zeroizing;

use super::{blame, open};
use crate::args::{CeremonyInputs, ContributionFiles, Groth16Setup};
use crate::commands::circuits::CircuitFiles;
use crate::failure::{Exit, Result};
use crate::files::{self, NewFile};
use crate::output::{Output, merged, row};
use crate::progress;

const NO_CONTRIBUTION: &str = "this key is unsafe until someone has contributed: anyone can forge its proofs. Run `proofmill zkey contribute`";
pub(super) const ONLY_BEACONS: &str = "every contribution to this key is a public beacon, so anyone can forge its proofs. Run `proofmill zkey contribute`";

pub(super) enum Secret {
    Random(Zeroizing<Vec<u8>>),
    Beacon(Beacon),
}

pub(crate) async fn setup(args: Groth16Setup, output: Output) -> Result<Exit> {
    let Groth16Setup { inputs: CeremonyInputs { r1cs, ptau }, zkey } = args;
    files::check_not_an_input("key", &zkey, &[&r1cs, &ptau])?;
    let (mut circuit, mut powers, mut key) = (open(&r1cs)?, open(&ptau)?, NewFile::create(&zkey)?);
    let path = zkey.clone();
    let making = progress::while_running("making the key", move |control| {
        let ceremony = proofmill_ceremony::setup(&mut circuit, &mut powers, key.stream(), control)
            .map_err(|error| {
                blame(error, &[("r1cs", &r1cs), ("ptau", &ptau), ("output", &path)])
            })?;
        key.finish().map(|()| ceremony)
    });
    print_new_key(&zkey, &making.await?, output)
}

pub(super) async fn contribute(
    names: ContributionFiles,
    secret: Secret,
    output: Output,
) -> Result<Exit> {
    let ContributionFiles { old, new, name } = names;
    files::check_not_an_input("new key", &new, &[&old])?;
    let (mut old_key, mut new_key, path) = (open(&old)?, NewFile::create(&new)?, new.clone());
    let contributing = progress::while_running("contributing", move |control| {
        let source = match &secret {
            Secret::Random(text) => Source::Random(text),
            Secret::Beacon(beacon) => Source::Beacon(beacon),
        };
        let name = name.unwrap_or_default();
        let ceremony =
            proofmill_ceremony::contribute(&mut old_key, new_key.stream(), &name, source, control)
                .map_err(|error| blame(error, &[("circuit", &old), ("output", &path)]))?;
        new_key.finish().map(|()| ceremony)
    });
    print_new_key(&new, &contributing.await?, output)
}

pub(super) async fn verify(
    inputs: CeremonyInputs,
    zkey: PathBuf,
    max_exponent: u8,
    output: Output,
) -> Result<Exit> {
    let CeremonyInputs { r1cs, ptau } = inputs;
    let (mut circuit, mut powers, mut key) = (open(&r1cs)?, open(&ptau)?, open(&zkey)?);
    let verifying = progress::while_running("verifying", move |control| {
        match proofmill_ceremony::verify(&mut circuit, &mut powers, &mut key, max_exponent, control)
        {
            Err(error) if error.code == Code::Cancelled => Err(error.into()),
            outcome => Ok(outcome),
        }
    });
    let (name, file) = (zkey.display(), zkey.to_string_lossy());
    match verifying.await? {
        Ok(ceremony) => {
            // The powers of tau can be flawed too.
            let flaw = CircuitFiles::new(&[&zkey])?.read(Catalog::standard())?.flaw();
            let warning = warning(&ceremony).or(flaw);
            let (object, mut rows) = describe(&ceremony, 0, warning);
            rows.push(format!("{name}: valid"));
            let own = json!({ "file": file, "valid": true, "reason": null });
            output.print(&merged([object, own]), &rows).map(|()| Exit::Done)
        }
        Err(error) if error.field == Some("circuit") && error.code != Code::LimitExceeded => {
            let object = json!({ "file": file, "valid": false, "reason": error.message });
            output
                .print(&object, &[format!("{name}: invalid: {error}")])
                .map(|()| Exit::InvalidProof)
        }
        Err(error) => Err(blame(error, &[("r1cs", &r1cs), ("ptau", &ptau), ("circuit", &zkey)])),
    }
}

fn warning(ceremony: &Ceremony) -> Option<&'static str> {
    let text = if ceremony.contributions.is_empty() { NO_CONTRIBUTION } else { ONLY_BEACONS };
    ceremony.lacks_a_secret().then_some(text)
}

fn print_new_key(path: &Path, ceremony: &Ceremony, output: Output) -> Result<Exit> {
    let (object, rows) =
        describe(ceremony, ceremony.contributions.len().saturating_sub(1), warning(ceremony));
    let (own, rows) = (
        json!({ "file": path.to_string_lossy() }),
        [vec![row("file", path.display())], rows].concat(),
    );
    Output { to_stderr: files::is_standard(path), ..output }
        .print(&merged([object, own]), &rows)
        .map(|()| Exit::Done)
}

/// Describes a ceremony, without its first `skipped` contributions.
fn describe(ceremony: &Ceremony, skipped: usize, warning: Option<&str>) -> (Value, Vec<String>) {
    let (mut rows, mut objects) = (hash_rows("circuit hash", &ceremony.circuit_hash), Vec::new());
    for (Contribution { hash, name, beacon }, number) in
        ceremony.contributions.iter().zip(1..).skip(skipped)
    {
        let label = name.as_ref().map(|name| format!(", named {name:?}")).unwrap_or_default();
        rows.push(row("contribution", format!("{number}{label}")));
        rows.extend(beacon.iter().map(|it| {
            row("  beacon", format!("{}, hashed 2^{} times", hex::encode(&it.value), it.exponent))
        }));
        rows.extend(hash_rows("  hash", hash));
        objects.push(json!({
            "number": number,
            "name": name,
            "hash": hex::encode(hash),
            "beacon": beacon.as_ref().map(|beacon| hex::encode(&beacon.value)),
            "beacon_exponent": beacon.as_ref().map(|beacon| beacon.exponent),
        }));
    }
    rows.extend(warning.map(|text| row("warning", text)));
    (
        json!({ "circuit_hash": hex::encode(ceremony.circuit_hash), "contributions": objects, "warning": warning }),
        rows,
    )
}

/// Shows a hash in snarkjs's layout, so that it is easy to compare with a published one.
fn hash_rows(label: &str, hash: &Hash) -> Vec<String> {
    let lines =
        hash.chunks(16).map(|line| Vec::from_iter(line.chunks(4).map(hex::encode)).join(" "));
    [label, "", "", ""].into_iter().zip(lines).map(|(label, line)| row(label, line)).collect()
}
