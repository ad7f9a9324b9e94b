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
            "a {system} proof of {circuit} cannot be written as {format}; only a proof of a circom \
             circuit can, so use the proof file"
        );
        Error::invalid("format", message)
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
        Error::invalid("circuit", "a snarkjs proof needs its circom circuit or verification key")
    }
}
