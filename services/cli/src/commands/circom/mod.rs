//! snarkjs's commands for ceremonies, exports and witnesses. They work on local files, and use no service.

mod ceremony;
mod exports;
mod witness;

use std::fs::File;
use std::path::Path;

pub(super) use ceremony::setup;
use proofmill_catalog::KeyFormat;
use proofmill_ceremony::Beacon;
use proofmill_circom::r1cs::R1cs;
use proofmill_core::Error;
use serde_json::json;
pub(super) use witness::name_missing_inputs;
use zeroize::Zeroizing;

use self::ceremony::Secret;
use crate::args::{R1csCommand, WtnsCommand, ZkeyCommand, ZkeyExport, from_hex};
use crate::failure::{Exit, Failure, Result};
use crate::files;
use crate::output::{Output, row};

pub(super) async fn zkey(command: ZkeyCommand, output: Output) -> Result<Exit> {
    match command {
        ZkeyCommand::Contribute { files, entropy } => {
            let text = Zeroizing::new(entropy.unwrap_or_default().into_encoded_bytes());
            ceremony::contribute(files, Secret::Random(text), output).await
        }
        ZkeyCommand::Beacon { files, value, exponent } => {
            let beacon = Beacon::new(from_hex("the beacon's value", &value)?, exponent)?;
            ceremony::contribute(files, Secret::Beacon(beacon), output).await
        }
        ZkeyCommand::Verify { inputs, zkey, max_beacon_exponent } => {
            ceremony::verify(inputs, zkey, max_beacon_exponent, output).await
        }
        ZkeyCommand::Export(ZkeyExport::VerificationKey { key, output: path }) => {
            exports::key(KeyFormat::Snarkjs, &key, &path, output)
        }
        ZkeyCommand::Export(ZkeyExport::SolidityVerifier { key, output: path }) => {
            exports::key(KeyFormat::Solidity, &key, &path, output)
        }
        ZkeyCommand::Export(ZkeyExport::SolidityCalldata { public, proof }) => {
            exports::calldata(&public, &proof, output)
        }
    }
}

pub(super) async fn wtns(command: WtnsCommand, output: Output) -> Result<Exit> {
    match command {
        WtnsCommand::Calculate { wasm, input, witness } => {
            witness::calculate(wasm, input, witness, output).await
        }
        WtnsCommand::Check { r1cs, witness } => witness::check(r1cs, witness, output).await,
    }
}

pub(super) fn r1cs(R1csCommand::Info { r1cs: path }: R1csCommand, output: Output) -> Result<Exit> {
    let r1cs = R1cs::open(&mut open(&path)?).map_err(|error| blame(error, &[("r1cs", &path)]))?;
    let R1cs {
        wires, outputs, public_inputs, private_inputs, labels, constraints, ref prime, ..
    } = r1cs;
    let (curve, power) = (r1cs.curve().ok(), r1cs.key_rows().ilog2());
    let object = json!({
        "curve": curve,
        "prime": prime.to_string(),
        "wires": wires,
        "constraints": constraints,
        "private_inputs": private_inputs,
        "public_inputs": public_inputs,
        "labels": labels,
        "outputs": outputs,
        "ptau_power": power,
    });
    let rows = [
        row("curve", curve.map_or_else(|| format!("unknown, with the prime {prime}"), Into::into)),
        row("wires", wires),
        row("constraints", constraints),
        row("inputs", format!("{private_inputs} private, {public_inputs} public")),
        row("labels", labels),
        row("outputs", outputs),
        row("ptau power", format!("{power} or more")),
    ];
    output.print(&object, &rows).map(|()| Exit::Done)
}

/// Opens a file that will be read out of order.
fn open(path: &Path) -> Result<File> {
    if files::is_stream(path) {
        return Err(Failure::input("it must be a plain file, and not a folder or a pipe")
            .about(path.display()));
    }
    File::open(path).map_err(|why| files::unreadable(path, &why))
}

/// Converts an error, and names the file that goes with the error's field.
fn blame(error: Error, paths: &[(&str, &Path)]) -> Failure {
    match paths.iter().find(|(field, _)| error.field == Some(field)) {
        Some((_, path)) => Failure::from(error).about(path.display()),
        None => error.into(),
    }
}
