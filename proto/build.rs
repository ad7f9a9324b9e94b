//! Generates the messages and stubs, without `protoc`.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

const FILES: [&str; 3] = [
    "proofmill/v1/circuit_service.proto",
    "proofmill/v1/proof_service.proto",
    "proofmill/v1/verify_service.proto",
];

/// The messages that hold a witness, its hash or the token of its upload.
const SECRET_MESSAGES: [&str; 6] = [
    "JobSpec",
    "CreateWitnessUploadRequest",
    "WitnessUpload",
    "UploadWitnessRequest",
    "GetWitnessUploadRequest",
    "DeleteWitnessUploadRequest",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proofmill");
    let mut files = protox::compile(FILES, ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), files.encode_to_vec())?;

    // tonic sends a unary call's initial metadata with its reply, too late for Prove's job id.
    // A stream of one message is the same on the wire, and its metadata goes first.
    let services = files.file.iter_mut().flat_map(|file| &mut file.service);
    for method in services.flat_map(|service| &mut service.method) {
        if method.name() == "Prove" {
            method.server_streaming = Some(true);
        }
    }

    tonic_prost_build::configure()
        .btree_map(".")
        .bytes(".proofmill.v1.ProveResponse.proof")
        .bytes(".proofmill.v1.EndedJob.proof")
        .bytes(".proofmill.v1.DownloadProofResponse.data")
        .bytes(".proofmill.v1.VerifyRequest.proof")
        .bytes(".proofmill.v1.RegisterCircuitRequest.data")
        .bytes(".proofmill.v1.DownloadCircuitResponse.data")
        .bytes(".proofmill.v1.UploadWitnessRequest.data")
        .skip_debug(SECRET_MESSAGES.map(|name| format!(".proofmill.v1.{name}")))
        .compile_fds(files)?;
    Ok(())
}
