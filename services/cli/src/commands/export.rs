//! Writing a Groth16 proof in another tool's format.

use std::path::{Path, PathBuf};

use proofmill_client::proto::ProofFormat;
use proofmill_client::proto::exported_proof::Proof;

use crate::args::Format;
use crate::failure::{Failure, Result};
use crate::files::{self, NewFile};

impl Format {
    pub(crate) fn exported(self) -> Option<ProofFormat> {
        match self {
            Self::Proofmill => None,
            Self::Snarkjs => Some(ProofFormat::Snarkjs),
            Self::Calldata => Some(ProofFormat::Calldata),
        }
    }

    /// Returns the default name of the proof's file.
    pub(crate) fn file_name(self, job: &str) -> String {
        match self {
            Self::Proofmill => format!("{job}.proof"),
            Self::Snarkjs => "proof.json".into(),
            Self::Calldata => format!("{job}.calldata"),
        }
    }

    /// Returns the path for the public values: `public.json` for `proof.json`, and `a.public.json`
    /// for `a.json`.
    pub(crate) fn public_file(self, proof: &Path) -> Option<PathBuf> {
        if self != Self::Snarkjs || files::is_stream(proof) {
            return None;
        }
        Some(match proof.file_name()?.to_str().and_then(|name| name.rsplit_once("proof")) {
            Some((before, after)) => proof.with_file_name(format!("{before}public{after}")),
            None => proof.with_extension("public.json"),
        })
    }
}

/// The one or two output files of a proof. Creating this value checks that the files can be
/// written.
pub(super) struct ProofFiles {
    proof: NewFile,
    public: Option<NewFile>,
}

impl ProofFiles {
    /// Creates the output files, and refuses to overwrite any of `inputs`.
    pub(super) fn create(proof: &Path, public: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        for output in [Some(proof), public].into_iter().flatten() {
            files::check_not_an_input("proof", output, inputs)?;
        }
        if public.is_some_and(|public| {
            !files::is_standard(public)
                && (public == proof || files::is_same(public, proof) && proof.is_file())
        }) {
            return Err(Failure::input("the proof and its public values need a file each"));
        }
        Ok(Self {
            proof: NewFile::create(proof)?,
            public: public.map(NewFile::create).transpose()?,
        })
    }

    pub(super) fn write(mut self, proof: &[u8]) -> Result<()> {
        self.proof.write(proof)?;
        self.proof.finish()
    }

    pub(super) fn write_exported(mut self, exported: Proof) -> Result<()> {
        let (proof, public) = match exported {
            Proof::Snarkjs(files) => (files.proof_json, files.public_json.unwrap_or_default()),
            Proof::Calldata(line) => (line + "\n", String::new()),
        };
        self.proof.write(proof.as_bytes())?;
        self.public.iter_mut().try_for_each(|file| file.write(public.as_bytes()))?;
        self.proof.finish()?;
        self.public.map_or(Ok(()), NewFile::finish)
    }
}
