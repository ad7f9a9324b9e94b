//! The arguments of the commands that make keys, prove and verify.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use proofmill_client::proto::job_spec::Effort;
use proofmill_core::Params;
use proofmill_core::text::{decode_hex, quoted};

use super::program::Program;
use super::public::PublicValues;
use super::values::at_least_a_second;
use crate::failure::{Failure, Result};
use crate::files;

#[derive(Args)]
pub(crate) struct Prove {
    /// The circuit to prove: sha256, sha1, blake3, keccak256, sha3-256, aes128, lowmc, mimc or
    /// range; a .zk file; a registered name or id; a Bristol file; a proving.key from setup; or a
    /// .zkey, with the .wasm of the same name beside it
    pub(crate) circuit: String,
    #[command(flatten)]
    pub(crate) proof: ProofOptions,
    #[command(flatten)]
    pub(crate) public: PublicValues,
    /// Prove one job for each line of this file. A line is a JSON object with "text", "hex", "input" or "input_file".
    /// It may add "public", "params", "labels", "context_text", "context_hex" and "idempotency_key". Line N's proof is N.proof
    #[arg(long, value_name = "FILE.jsonl")]
    #[arg(conflicts_with_all = ["text", "hex", "file", "format", "no_wait", "idempotency_key"])]
    pub(crate) batch: Option<PathBuf>,
    /// Where to write the proof; - is standard output. With --batch, a folder [default: JOB_ID.proof; for snarkjs,
    /// proof.json; with --batch, proofs]
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// The format to write the proof in
    #[arg(long, default_value = "proofmill")]
    pub(crate) format: Format,
    /// Submit the job and print its id, without waiting for the proof
    #[arg(long, conflicts_with_all = ["output", "format"])]
    pub(crate) no_wait: bool,
    /// Make retries safe: sending the same statement with the same key returns the first job
    #[arg(long, value_name = "KEY")]
    pub(crate) idempotency_key: Option<String>,
    /// The job's priority in the queue
    #[arg(long, default_value = "normal")]
    pub(crate) priority: Priority,
    /// How long the service keeps the job after it ends, if that is less than the service's own retention
    #[arg(long, value_name = "TIME", value_parser = at_least_a_second)]
    pub(crate) retention: Option<Duration>,
    /// A note of your own on the job, by which `jobs list` can find it. Labels are not encrypted
    #[arg(long = "label", value_name = "KEY=VALUE")]
    pub(crate) labels: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// proofmill's own proof file, which includes the statement
    Proofmill,
    /// proof.json, with public.json beside it. Only for Groth16
    Snarkjs,
    /// The arguments of a Solidity verifier. Only for Groth16 on BN254
    Calldata,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Priority {
    Low,
    Normal,
    High,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Device {
    /// Whichever device is measured to be faster, but never a software adapter
    Auto,
    /// The CPU
    Cpu,
    /// A GPU, or a software adapter. Only zkboo, except for mimc, and groth16 on BN254 can use one
    Gpu,
}

impl From<Device> for proofmill_client::proto::Device {
    fn from(device: Device) -> Self {
        match device {
            Device::Auto => Self::Unspecified,
            Device::Cpu => Self::Cpu,
            Device::Gpu => Self::Gpu,
        }
    }
}

impl From<Device> for proofmill_core::Device {
    fn from(device: Device) -> Self {
        match device {
            Device::Auto => Self::Auto,
            Device::Cpu => Self::Cpu,
            Device::Gpu => Self::Gpu,
        }
    }
}

#[derive(Args)]
pub(crate) struct ProofOptions {
    #[command(flatten)]
    pub(crate) input: Input,
    #[command(flatten)]
    pub(crate) statement: StatementOptions,
    /// Bits of soundness [default: 128 for zkboo and vole; for the others, what their key or parameters give]
    #[arg(long, value_name = "BITS", conflicts_with = "repetitions")]
    security: Option<u32>,
    /// An exact number of ZKBoo repetitions
    #[arg(long, value_name = "N")]
    repetitions: Option<u32>,
    /// The device to prove on
    #[arg(long, default_value = "auto")]
    pub(crate) device: Device,
}

impl ProofOptions {
    pub(crate) fn effort(&self) -> Option<Effort> {
        self.security.map(Effort::SecurityBits).or(self.repetitions.map(Effort::Repetitions))
    }
}

#[derive(Args)]
#[group(multiple = false)]
pub(crate) struct Input {
    /// The secret, as text. Other users of this machine can see a command line, so prefer --input
    #[arg(long, allow_hyphen_values = true)]
    text: Option<OsString>,
    /// The secret, in hex
    #[arg(long, allow_hyphen_values = true)]
    hex: Option<OsString>,
    /// The file that holds the secret: the message for a hash circuit, or JSON or a .wtns for other
    /// circuits; - is standard input
    #[arg(long = "input", value_name = "FILE")]
    pub(crate) file: Option<PathBuf>,
}

impl Input {
    pub(crate) fn is_given(&self) -> bool {
        self.text.is_some() || self.hex.is_some() || self.file.is_some()
    }

    pub(crate) fn read(&self, limit: u64) -> Result<Option<Vec<u8>>> {
        let text = self.text.as_ref().map(|text| Ok(text.as_encoded_bytes().to_vec()));
        let hex = || self.hex.as_ref().map(|digits| from_hex("--hex", &digits.to_string_lossy()));
        text.or_else(hex)
            .or_else(|| self.file.as_ref().map(|path| files::read(path, limit)))
            .transpose()
    }
}

pub(crate) fn from_hex(what: &str, digits: &str) -> Result<Vec<u8>> {
    let mut bytes = decode_hex(digits).map_err(|why| Failure::input(why).about(what))?;
    Ok(std::mem::take(&mut *bytes))
}

/// The statement flags that `prove` and `verify` share.
#[derive(Args)]
pub(crate) struct StatementOptions {
    #[command(flatten)]
    params: ParamOptions,
    /// The proof system: zkboo, vole, groth16, stark, bulletproofs or recursive [default: the circuit's own]
    #[arg(long)]
    pub(crate) system: Option<String>,
    #[command(flatten)]
    context: ContextOptions,
    #[command(flatten)]
    pub(crate) program: Program,
}

#[derive(Args)]
pub(crate) struct ContextOptions {
    /// Text to bind into the proof, such as a nonce, so that the proof cannot be replayed elsewhere
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "context_hex")]
    context: Option<OsString>,
    /// The context to bind into the proof, in hex
    #[arg(long, value_name = "HEX")]
    context_hex: Option<String>,
}

impl ContextOptions {
    pub(crate) fn read(&self) -> Result<Option<Vec<u8>>> {
        let text = self.context.as_ref().map(|text| Ok(text.as_encoded_bytes().to_vec()));
        text.or_else(|| self.context_hex.as_ref().map(|digits| from_hex("--context-hex", digits)))
            .transpose()
    }
}

#[derive(Args)]
pub(crate) struct ParamOptions {
    /// A parameter of the circuit or of the proof system
    #[arg(long = "param", value_name = "KEY=VALUE")]
    params: Vec<String>,
}

impl ParamOptions {
    pub(crate) fn read(&self) -> Result<Params> {
        pairs("--param", "parameter", &self.params)
    }
}

/// Reads the `KEY=VALUE` arguments of a flag.
pub(crate) fn pairs(flag: &str, what: &str, given: &[String]) -> Result<BTreeMap<String, String>> {
    let mut pairs = BTreeMap::new();
    for pair in given {
        let bad = |why: &str| Failure::input(format!("{flag} {} {why}", quoted(pair)));
        let (key, value) =
            pair.split_once('=').ok_or_else(|| bad("is not of the form KEY=VALUE"))?;
        if pairs.insert(key.into(), value.into()).is_some() {
            return Err(bad(&format!("sets a {what} for the second time")));
        }
    }
    Ok(pairs)
}

impl StatementOptions {
    pub(crate) fn params(&self) -> Result<Params> {
        self.params.read()
    }

    pub(crate) fn context(&self) -> Result<Option<Vec<u8>>> {
        self.context.read()
    }
}

#[derive(Args)]
pub(crate) struct Verify {
    /// The proof files, or snarkjs's proof.json; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "batch")]
    pub(crate) files: Vec<PathBuf>,
    /// Verify the proofs that this file lists. Each line is a JSON object with a proof's "file" and
    /// its statement
    #[arg(long, value_name = "FILE.jsonl", conflicts_with = "files")]
    pub(crate) batch: Option<PathBuf>,
    /// The circuit that the proof must be for: a name, an id, a verifier hash or a file
    #[arg(long)]
    pub(crate) circuit: Option<String>,
    #[command(flatten)]
    pub(crate) public: PublicValues,
    #[command(flatten)]
    pub(crate) statement: StatementOptions,
    /// The lowest security level to accept [default: 128 for zkboo and vole, and 100 otherwise]
    #[arg(long, value_name = "BITS")]
    pub(crate) min_security: Option<u32>,
    /// Accept the proof's own value for each part of the statement that you do not give, and show
    /// the statement
    #[arg(long)]
    pub(crate) any_statement: bool,
    /// Have --server check the proofs, and trust its answers. Without this flag, the proofs are
    /// checked on this machine and the server only supplies circuits
    #[arg(long)]
    pub(crate) remote: bool,
}

#[derive(Args)]
pub(crate) struct Setup {
    /// The circuit to make keys for: tinyram, mimc, sha256, sha1, blake3, aes128, lowmc, or a .zk
    /// file, a Bristol file or a registered name. A hash needs the parameter length or max-length;
    /// tinyram takes word-bits and instructions-per-step
    pub(crate) circuit: String,
    /// The proof system [default: recursive for tinyram, and otherwise groth16]
    #[arg(long)]
    pub(crate) system: Option<String>,
    #[command(flatten)]
    pub(crate) params: ParamOptions,
    /// The curve of Groth16 keys: bls12-381, or bn254 for proofs that a contract can verify [default: bls12-381]
    #[arg(long)]
    pub(crate) curve: Option<String>,
    /// The folder for proving.key and verifying.key
    #[arg(short, long, value_name = "DIR")]
    pub(crate) output: PathBuf,
}
