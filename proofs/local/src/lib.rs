//! Verifies and makes proofmill's proofs within your own program: no service, no network and no async
//! runtime. The rules and the default limits are the service's.
//!
//! ```
//! use proofmill_local::{Circuit, Statement};
//!
//! let statement = Statement::new(&Circuit::built_in("sha256")?).context("order 17");
//! let proof = statement.prove("abc")?;
//!
//! let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
//! statement.clone().public_values([digest]).verify(&proof.file)?;
//! let refusal = statement.public_values([digest]).context("order 18").verify(&proof.file).unwrap_err();
//! assert!(refusal.code.is_verdict());
//! # Ok::<(), proofmill_local::Error>(())
//! ```
//!
//! Every system but `zkboo` and `vole` is a cargo feature, on by default. So is `circom-wasm`, which runs a circom
//! circuit's wasm with Wasmtime. Verifying a Groth16 proof, or making one from a `.wtns`, needs only `groth16`.
#![forbid(unsafe_code)]

use std::fmt;
use std::io::Cursor;
use std::sync::Arc;

use proofmill_catalog::{Catalog, Effort, Expected, Request};
pub use proofmill_core::{Code, Error, Result};
use proofmill_core::{Control, Params, Witness};

/// The relation that is proved. Clones share it.
#[derive(Clone)]
pub struct Circuit(proofmill_catalog::Circuit);

impl Circuit {
    /// Finds a built-in circuit, such as `sha256` or `range`.
    pub fn built_in(name: &str) -> Result<Self> {
        Catalog::standard().built_in(name).map(Self)
    }

    /// Reads a `.zk` file, a Bristol file, a key from `proofmill setup`, a `verification_key.json`, or a
    /// `.zkey`. To prove from an `input.json`, append the `.wasm` to the `.zkey`.
    ///
    /// ```
    /// use proofmill_local::{Circuit, Statement};
    ///
    /// let file = "secret age: u8\npublic limit: u8\nassert age >= limit";
    /// let statement = Statement::new(&Circuit::from_bytes(file.as_bytes())?);
    /// let proof = statement.prove(r#"{"age": 30, "limit": 18}"#)?;
    ///
    /// statement.clone().public_values(["limit=18"]).verify(&proof.file)?;
    /// assert!(statement.public_values(["limit=21"]).verify(&proof.file).is_err());
    /// # Ok::<(), proofmill_local::Error>(())
    /// ```
    pub fn from_bytes(file: impl Into<Arc<[u8]>>) -> Result<Self> {
        let file = file.into();
        Catalog::standard()
            .read_and_check_generator(move || Ok(Cursor::new(file.clone())))
            .map(Self)
    }
}

impl fmt::Debug for Circuit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Circuit").field(&self.0.name()).finish()
    }
}

/// What is to be verified, or proved. An omitted system or parameter means its default, and an omitted
/// context means empty.
#[derive(Clone, Debug)]
#[must_use]
pub struct Statement {
    circuit: Circuit,
    system: Option<String>,
    params: Params,
    public: Vec<String>,
    context: Vec<u8>,
    security_bits: Option<u32>,
}

/// A proof that has passed its own check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proof {
    /// The proof file.
    pub file: Vec<u8>,
    /// The public values that the witness gave.
    pub public_values: Vec<String>,
}

impl Statement {
    /// Starts a statement about this circuit.
    pub fn new(circuit: &Circuit) -> Self {
        Self {
            circuit: circuit.clone(),
            system: None,
            params: Params::new(),
            public: Vec::new(),
            context: Vec::new(),
            security_bits: None,
        }
    }

    /// Names the proof system.
    pub fn system(self, name: &str) -> Self {
        Self { system: Some(name.into()), ..self }
    }

    /// Sets one parameter.
    pub fn param(mut self, key: &str, value: impl ToString) -> Self {
        self.params.insert(key.into(), value.to_string());
        self
    }

    /// Sets all the public values, in order. A verifier must set them. A prover may, to have them checked.
    pub fn public_values(self, values: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { public: values.into_iter().map(|value| value.to_string()).collect(), ..self }
    }

    /// Sets the bytes that are bound into the proof, such as a nonce.
    pub fn context(self, context: impl Into<Vec<u8>>) -> Self {
        Self { context: context.into(), ..self }
    }

    /// Sets the lowest level to accept, or to make. A verifier's default is 128 for `zkboo` and `vole`, and 100 otherwise.
    pub fn security_bits(self, bits: u32) -> Self {
        Self { security_bits: Some(bits), ..self }
    }

    /// Succeeds only if the file proves this statement. [`Code::is_verdict`] tells an invalid proof from one
    /// that could not be checked.
    pub fn verify(&self, file: &[u8]) -> Result<()> {
        let Self { circuit, system, params, public, context, security_bits } = self.clone();
        let expected = Expected {
            circuit: Some(circuit.0),
            system,
            params,
            public,
            context: Some(context),
            min_security_bits: security_bits,
            ..Expected::default()
        };
        Catalog::standard().verify(file, &expected, &Control::default())?.reason.map_or(Ok(()), Err)
    }

    /// Proves this statement on the calling thread. The witness is a hash's message, and otherwise JSON or a `.wtns`.
    pub fn prove(&self, witness: impl Into<Vec<u8>>) -> Result<Proof> {
        let Self { circuit: Circuit(circuit), system, params, public, context, security_bits } =
            self.clone();
        let (effort, control) =
            (security_bits.map_or(Effort::Default, Effort::SecurityBits), Control::default());
        let witness = Witness::new(witness.into());
        let request =
            Request { circuit: circuit.clone(), system, params, public, context, effort, witness };
        let plan = Catalog::standard().plan(request)?;
        let (statement, bits) = (&plan.statement, plan.level.security_bits);
        let file = Catalog::standard().prove(
            &circuit,
            statement,
            &plan.options,
            &plan.witness,
            &control,
        )?;
        let proved = Catalog::standard().self_check(&circuit, statement, bits, &file, &control)?;
        Ok(Proof { file, public_values: proved.public })
    }
}
