//! Other tools' formats for a proof, which the API offers beside the proof file.

use proofmill_core::{Error, Statement};

/// Another tool's format for a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// snarkjs's `proof.json` and `public.json`.
    Snarkjs,
    /// The arguments of a Solidity verifier.
    Calldata,
}

impl Format {
    /// The error for a proof that cannot be written in this format.
    pub fn unsupported(self, Statement { system, circuit, .. }: &Statement) -> Error {
        let format = match self {
            Self::Snarkjs => "snarkjs's JSON",
            Self::Calldata => "Solidity calldata",
        };
        let message = format!(
            "a {system} proof of {circuit} cannot be written as {format}; only a groth16 proof \
             can, so use the proof file"
        );
        Error::invalid("format", message)
    }
}

/// Another tool's format for a verifying key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyFormat {
    /// snarkjs's `verification_key.json`.
    Snarkjs,
    /// A Solidity contract that verifies the key's proofs.
    Solidity,
}

impl KeyFormat {
    /// The error for a circuit that has no key in these formats.
    pub fn wrong_circuit() -> Error {
        let message = "this is not a Groth16 key; give a .zkey, a verification_key.json, or a key from `proofmill setup`";
        Error::invalid("circuit", message)
    }
}

/// A proof that has been written in a [`Format`].
#[derive(Debug, PartialEq, Eq)]
pub enum Exported {
    /// Both of snarkjs's files.
    Snarkjs(SnarkjsFiles),
    /// The calldata, in one line.
    Calldata(String),
}

/// A proof as snarkjs's two files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SnarkjsFiles {
    /// `proof.json`.
    pub proof: Vec<u8>,
    /// `public.json`.
    pub public: Option<Vec<u8>>,
}

impl SnarkjsFiles {
    /// The error for snarkjs's files that come without a circuit that can read them.
    pub fn wrong_circuit() -> Error {
        Error::invalid("circuit", "a snarkjs proof needs its Groth16 key")
    }
}
