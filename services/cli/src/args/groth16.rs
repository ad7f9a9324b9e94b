//! The commands that mirror `snarkjs groth16`. The arguments have the same order and defaults as in snarkjs.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{Device, Groth16Setup};

#[derive(Subcommand)]
pub(crate) enum Groth16Command {
    /// Make a circuit's first key, which is unsafe until someone contributes (short: `proofmill g16s`)
    Setup(Groth16Setup),
    /// Make a proof from a witness file (short: `proofmill g16p`)
    Prove {
        /// The proving key
        #[arg(value_name = "circuit.zkey", default_value = "circuit_final.zkey")]
        zkey: PathBuf,
        /// The witness
        #[arg(value_name = "witness.wtns", default_value = "witness.wtns")]
        witness: PathBuf,
        #[command(flatten)]
        flags: Groth16Flags,
    },
    /// Compute the witness from the input signals, and make a proof (short: `proofmill g16f`)
    Fullprove {
        /// The input signals
        #[arg(value_name = "input.json", default_value = "input.json")]
        input: PathBuf,
        /// circom's witness generator
        #[arg(value_name = "circuit.wasm", default_value = "circuit.wasm")]
        wasm: PathBuf,
        /// The proving key
        #[arg(value_name = "circuit.zkey", default_value = "circuit_final.zkey")]
        zkey: PathBuf,
        #[command(flatten)]
        flags: Groth16Flags,
    },
    /// Check a proof (short: `proofmill g16v`)
    Verify {
        /// The verification key
        #[arg(value_name = "verification_key.json", default_value = "verification_key.json")]
        key: PathBuf,
        /// The public values that the proof must have
        #[arg(value_name = "public.json", default_value = "public.json")]
        public: PathBuf,
        /// The proof
        #[arg(value_name = "proof.json", default_value = "proof.json")]
        proof: PathBuf,
        /// The lowest security level to accept [default: 100]
        #[arg(long, value_name = "BITS")]
        min_security: Option<u32>,
    },
}

#[derive(Args)]
pub(crate) struct Groth16Flags {
    /// Where to write the proof
    #[arg(value_name = "proof.json", default_value = "proof.json")]
    pub(crate) proof: PathBuf,
    /// Where to write the public values
    #[arg(value_name = "public.json", default_value = "public.json")]
    pub(crate) public: PathBuf,
    /// The device that proves. Without --server, auto means the CPU
    #[arg(long, default_value = "auto")]
    pub(crate) device: Device,
}
