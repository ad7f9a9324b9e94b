//! The commands that mirror snarkjs's ceremony, exports and witnesses. The arguments have the same order and defaults
//! as in snarkjs.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Subcommand};

/// What a circuit's first key follows from.
#[derive(Args)]
pub(crate) struct CeremonyInputs {
    /// The circuit's constraints, from circom
    #[arg(value_name = "circuit.r1cs", default_value = "circuit.r1cs")]
    pub(crate) r1cs: PathBuf,
    /// The powers of tau, prepared for phase 2
    #[arg(value_name = "powersoftau.ptau", default_value = "powersoftau.ptau")]
    pub(crate) ptau: PathBuf,
}

#[derive(Args)]
pub(crate) struct Groth16Setup {
    #[command(flatten)]
    pub(crate) inputs: CeremonyInputs,
    /// Where to write the key
    #[arg(value_name = "circuit_0000.zkey", default_value = "circuit_0000.zkey")]
    pub(crate) zkey: PathBuf,
}

#[derive(Args)]
pub(crate) struct ContributionFiles {
    /// The key to contribute to
    #[arg(value_name = "circuit_old.zkey")]
    pub(crate) old: PathBuf,
    /// Where to write the new key
    #[arg(value_name = "circuit_new.zkey")]
    pub(crate) new: PathBuf,
    /// A label for the contribution, of which 64 characters are kept
    #[arg(short, long, allow_hyphen_values = true)]
    pub(crate) name: Option<String>,
}

#[derive(Subcommand)]
pub(crate) enum ZkeyCommand {
    /// Add a secret of your own to a key, and forget the secret (short: `proofmill zkc`)
    Contribute {
        #[command(flatten)]
        files: ContributionFiles,
        /// Text to mix with the operating system's entropy, which is always used
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        entropy: Option<OsString>,
    },
    /// Add a contribution that follows from a public random value (short: `proofmill zkb`)
    Beacon {
        #[command(flatten)]
        files: ContributionFiles,
        /// The value in hex, such as the hash of a block that was chosen in advance
        value: String,
        /// The value is hashed 2^EXPONENT times. From 10 to 63
        #[arg(value_parser = clap::value_parser!(u8).range(10..=63))]
        exponent: u8,
    },
    /// Check that a key follows from a circuit, the powers of tau and its contributions (short: `proofmill zkv`)
    Verify {
        #[command(flatten)]
        inputs: CeremonyInputs,
        /// The key to check
        #[arg(value_name = "circuit_final.zkey", default_value = "circuit_final.zkey")]
        zkey: PathBuf,
        /// Refuse a key whose beacons take over 2^N hashes in all
        #[arg(long, value_name = "N", default_value = "30")]
        max_beacon_exponent: u8,
    },
    /// Write a verification key, a contract, or a contract's arguments
    #[command(subcommand)]
    Export(ZkeyExport),
}

#[derive(Subcommand)]
pub(crate) enum ZkeyExport {
    /// Write the verification key as JSON (short: `proofmill zkev`)
    #[command(name = "verificationkey")]
    VerificationKey {
        /// A .zkey, or a key from `proofmill setup`
        #[arg(value_name = "circuit_final.zkey", default_value = "circuit_final.zkey")]
        key: PathBuf,
        /// Where to write the JSON; - is standard output
        #[arg(value_name = "verification_key.json", default_value = "circuit_vk.json")]
        output: PathBuf,
    },
    /// Write a Solidity contract that verifies the key's proofs (short: `proofmill zkesv`)
    #[command(name = "solidityverifier")]
    SolidityVerifier {
        /// A .zkey, a verification_key.json, or a key from `proofmill setup --curve bn254`
        #[arg(value_name = "circuit_final.zkey", default_value = "circuit_final.zkey")]
        key: PathBuf,
        /// Where to write the contract; - is standard output
        #[arg(value_name = "verifier.sol", default_value = "verifier.sol")]
        output: PathBuf,
    },
    /// Print the arguments of the contract's verifyProof (short: `proofmill zkesc`)
    #[command(name = "soliditycalldata")]
    SolidityCalldata {
        /// The public values
        #[arg(value_name = "public.json", default_value = "public.json")]
        public: PathBuf,
        /// The proof
        #[arg(value_name = "proof.json", default_value = "proof.json")]
        proof: PathBuf,
    },
}

#[derive(Subcommand)]
pub(crate) enum WtnsCommand {
    /// Compute the witness from the input signals (short: `proofmill wc`)
    Calculate {
        /// circom's witness generator. With circom's .sym beside it, a missing input is named
        #[arg(value_name = "circuit.wasm", default_value = "circuit.wasm")]
        wasm: PathBuf,
        /// The input signals
        #[arg(value_name = "input.json", default_value = "input.json")]
        input: PathBuf,
        /// Where to write the witness, which holds the secrets
        #[arg(value_name = "witness.wtns", default_value = "witness.wtns")]
        witness: PathBuf,
    },
    /// Check that a witness satisfies every constraint (short: `proofmill wchk`)
    Check {
        /// The circuit's constraints. With circom's .sym beside them, signals are named
        #[arg(value_name = "circuit.r1cs", default_value = "circuit.r1cs")]
        r1cs: PathBuf,
        /// The witness
        #[arg(value_name = "witness.wtns", default_value = "witness.wtns")]
        witness: PathBuf,
    },
}

#[derive(Subcommand)]
pub(crate) enum R1csCommand {
    /// Show a circuit's curve and size, and the powers of tau that it needs (short: `proofmill ri`)
    Info {
        /// The circuit's constraints
        #[arg(value_name = "circuit.r1cs", default_value = "circuit.r1cs")]
        r1cs: PathBuf,
    },
}
