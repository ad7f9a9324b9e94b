//! The three-move protocol, for a circuit over any ring.
//!
//! Two responses to one commitment reveal the witness, so [`Prover::respond`] consumes the prover,
//! which cannot be cloned. The paper proves zero knowledge for a verifier that draws its challenge
//! honestly. Messages are plain bytes, and the caller must transport them.
//!
//! ```
//! use proofmill_circuit::ring::Builder;
//! use proofmill_zkboo::interactive::{Claim, repetitions_for};
//!
//! // "I know a square root of 49, modulo 2^64."
//! let mut builder = Builder::<u64>::new();
//! let x = builder.input(1)[0];
//! let square = builder.mul(x, x);
//! builder.output(&[square]);
//! let circuit = builder.finish().compile(&[])?;
//! let claim = Claim::new(&circuit, &[], &[49], repetitions_for(40).unwrap())?;
//!
//! let (prover, commitment) = claim.commit(&[7])?;
//! let (verifier, challenge) = claim.challenge(commitment)?;
//! let response = prover.respond(&challenge)?;
//! verifier.verify(&response)?;
//! # Ok::<(), proofmill_circuit::Error>(())
//! ```
//!
//! A second answer does not compile:
//!
//! ```compile_fail,E0382
//! # use proofmill_zkboo::interactive::{Challenge, Prover};
//! fn twice(prover: Prover<u64>, first: &Challenge, second: &Challenge) {
//!     prover.respond(first);
//!     prover.respond(second);
//! }
//! ```

use proofmill_circuit::ring::{Circuit, Ring, pack};
use proofmill_core::{Code, Control, Error, Result, entropy};

use crate::encoding::Body;
use crate::engine::FirstMove;
use crate::party::Party;
pub use crate::security::repetitions_for;
use crate::{Backend, Engine, Function, Instance, transcript};

/// "I know a secret input on which this circuit, with this public input, gives this output."
#[derive(Debug)]
pub struct Claim<'a, R> {
    circuit: &'a Circuit<R>,
    public: Vec<u8>,
    output: Vec<u8>,
    repetitions: u32,
}

/// The first message, from the prover: output shares and commitments to views.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commitment(pub Vec<u8>);

/// The second message, from the verifier: 0, 1 or 2 for each repetition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Challenge(pub Vec<u8>);

/// The third message, from the prover: two opened views for each repetition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response(pub Vec<u8>);

/// A prover that has committed, and waits for the challenge.
pub struct Prover<'a, R> {
    claim: &'a Claim<'a, R>,
    first_move: FirstMove,
}

/// A verifier that has challenged, and waits for the response.
#[derive(Debug)]
pub struct Verifier<'a, R> {
    pub(crate) claim: &'a Claim<'a, R>,
    pub(crate) commitment: Commitment,
    pub(crate) challenge: Vec<Party>,
}

impl<'a, R: Ring> Claim<'a, R> {
    /// Creates a claim. The prover and the verifier must create the same one. A cheating prover
    /// survives each repetition with probability 2/3.
    pub fn new(
        circuit: &'a Circuit<R>,
        public: &[R],
        output: &[R],
        repetitions: u32,
    ) -> Result<Self> {
        let (inputs, outputs) = (circuit.public_elements(), circuit.output_elements());
        if (public.len(), output.len()) != (inputs, outputs) {
            let message = format!(
                "the circuit has {inputs} public input elements and {outputs} output elements"
            );
            return Err(Error::invalid("public", message));
        }
        if repetitions == 0 {
            return Err(Error::invalid("repetitions", "a proof needs at least one repetition"));
        }
        Ok(Self {
            circuit,
            public: pack(public).to_vec(),
            output: pack(output).to_vec(),
            repetitions,
        })
    }

    /// Makes the prover's first move. Fails if `secret` does not give the claimed output.
    pub fn commit(&self, secret: &[R]) -> Result<(Prover<'_, R>, Commitment)> {
        let wanted = self.circuit.secret_elements();
        if secret.len() != wanted {
            return Err(Error::invalid(
                "witness",
                format!("the circuit has {wanted} secret input elements"),
            ));
        }
        let control = Control::default();
        let engine = Engine::new(Backend::best(), &control);
        let first_move =
            engine.commit(&self.instance(), &pack(secret), self.repetitions, &*entropy()?)?;
        let commitment = Commitment(first_move.message.clone());
        Ok((Prover { claim: self, first_move }, commitment))
    }

    /// Makes the verifier's move: draws a fresh random challenge.
    pub fn challenge(&self, commitment: Commitment) -> Result<(Verifier<'_, R>, Challenge)> {
        let challenge = transcript::challenge(b"", self.repetitions, &*entropy()?, b"");
        let message = Challenge(challenge.iter().map(|&party| party as u8).collect());
        Ok((Verifier { claim: self, commitment, challenge }, message))
    }

    pub(crate) fn instance(&self) -> Instance<'_> {
        Instance {
            function: Function::ring(self.circuit, &self.public),
            output: &self.output,
            header: b"",
        }
    }
}

impl<R: Ring> Prover<'_, R> {
    /// Opens what the challenge asks for, and wipes the rest.
    pub fn respond(self, challenge: &Challenge) -> Result<Response> {
        let count = self.claim.repetitions as usize;
        let parties: Option<Vec<_>> =
            challenge.0.iter().map(|&bits| Party::from_bits(bits)).collect();
        let parties = parties.filter(|parties| parties.len() == count).ok_or_else(|| {
            Error::invalid(
                "challenge",
                format!("a challenge must be {count} bytes, each 0, 1 or 2"),
            )
        })?;
        Ok(Response(self.first_move.respond(&self.claim.instance(), &parties)))
    }
}

impl<R: Ring> Verifier<'_, R> {
    /// Succeeds only if the response answers this challenge, and opens this commitment.
    pub fn verify(self, response: &Response) -> Result<()> {
        let (instance, control) = (self.claim.instance(), Control::default());
        let body = Body::parse(&response.0, instance.function.circuit)?;
        if !body.responses.iter().map(|z| z.challenge).eq(self.challenge) {
            return Err(Error::new(Code::FalseProof, "the response answers another challenge"));
        }
        if Engine::new(Backend::best(), &control).recompute_first_message(&instance, &body)?
            != self.commitment.0
        {
            return Err(Error::new(
                Code::FalseProof,
                "the opened views do not match the commitment",
            ));
        }
        Ok(())
    }
}
