//! Preimages of MiMC, in the field of ristretto255's scalars.

use std::sync::Arc;

use bulletproofs::PedersenGens;
use bulletproofs::r1cs::{R1CSProof, Verifier};
use curve25519_dalek_ng::scalar::Scalar;
use proofmill_circuit::mimc::{self, Field, Number};
use proofmill_core::{Control, Params, ProofFile, Result, Statement, Witness};
use proofmill_system::{Estimate, Level, Options, PreparedCircuit, ProverInput, SystemCircuit};

use crate::constraints::{constrain, multipliers};
use crate::generators::{generators, points};
use crate::protocol::{self, ITEM_BYTES, NEVER, failed, false_proof, transcript, unreadable};
use crate::prover::{self, Assignment};

pub(crate) type Preimage = mimc::Preimage<Mimc>;

/// The circuit `mimc`.
pub(crate) struct Mimc;

impl Field for Mimc {
    type Element = Scalar;
    const SIZE: &str = "the order of ristretto255, a little over 2^252";
    const BYTES: usize = 32;

    fn element(number: &Number) -> Option<Scalar> {
        Scalar::from_canonical_bytes(*number)
    }

    fn number(element: Scalar) -> Number {
        element.to_bytes()
    }

    fn add(a: Scalar, b: Scalar) -> Scalar {
        a + b
    }

    fn mul(a: Scalar, b: Scalar) -> Scalar {
        a * b
    }
}

impl SystemCircuit for Mimc {
    fn name(&self) -> &str {
        mimc::NAME
    }

    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        mimc::params(given)
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        Preimage::public(given)
    }

    fn prepare(self: Arc<Self>, params: &Params) -> Result<Box<dyn PreparedCircuit>> {
        let rounds = mimc::rounds(params)?;
        Ok(Box::new(PreparedMimc {
            preimage: Preimage::new(rounds),
            length: multipliers(rounds).next_power_of_two(),
        }))
    }

    fn sample_witness(&self, _: &Params) -> Result<Witness> {
        Ok(mimc::sample_witness())
    }
}

struct PreparedMimc {
    preimage: Preimage,
    /// The number of multipliers, padded to a power of two.
    length: usize,
}

impl PreparedMimc {
    /// A version byte, eight points, three scalars and the inner product argument. With a second
    /// phase there would be three more points, which this length leaves no room for.
    fn body_bytes(&self) -> usize {
        1 + 11 * ITEM_BYTES + protocol::inner_product_bytes(self.length)
    }
}

impl PreparedCircuit for PreparedMimc {
    fn memory_bytes(&self) -> usize {
        size_of_val(self.preimage.constants())
    }

    fn estimate(&self, security_bits: Option<u32>, _: &Options) -> Result<Estimate> {
        protocol::estimate(security_bits, self.body_bytes(), self.length)
    }

    fn warm_up(&self) {
        points(self.length, NEVER).ok();
        generators(self.length, 1, NEVER).ok();
    }

    fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        self.preimage.evaluate(&witness).map(Into::into)
    }

    fn prove(
        &self,
        statement: &Statement,
        _: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let (input, hash) = self.preimage.open(witness, &statement.public)?;
        let (header, constants) = (ProofFile::header_of(statement), self.preimage.constants());
        let mut assignment = Assignment::with_capacity(multipliers(constants.len()));
        constrain(&mut assignment, constants, Some(input), hash).map_err(failed)?;
        let body = prover::prove(&assignment, transcript(&header), &|| control.proceed())?;
        Ok([header, body].concat())
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        protocol::level(proof.body, self.body_bytes())
    }

    fn verify(&self, file: &ProofFile, control: &Control) -> Result<()> {
        self.level(file)?;
        let proof = R1CSProof::from_bytes(file.body).map_err(unreadable)?;
        let mut verifier = Verifier::new(transcript(file.header));
        let hash = Preimage::read_hash(&file.statement.public)?;
        let generators = generators(self.length, 1, &|| control.proceed())?;
        constrain(&mut verifier, self.preimage.constants(), None, hash).map_err(failed)?;
        control.proceed()?;
        verifier.verify(&proof, &PedersenGens::default(), generators).map_err(false_proof)
    }
}
