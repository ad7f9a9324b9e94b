use std::io::{Read, Seek, Write};

use ark_ec::AffineRepr;
use ark_ff::{AdditiveGroup, PrimeField};
use ark_mnt4_298::MNT4_298;
use ark_mnt6_298::MNT6_298;
use proofmill_core::text::quoted;
use proofmill_core::{Code, Control, Error, Result, Wiped};
use proofmill_snark::{Curve, Points, Proof, Shape, Verifier};

use super::circuits::{self, Incoming};
use super::file::{Circuits, Head};
use super::{Carried, Predicate, VerifyingKey};
use crate::Field;
use crate::r1cs::Builder;

/// Generates keys for a predicate. Writes the proving key and returns the verifying key. The
/// predicate's own data is not used.
///
/// The setup's secrets are wiped. But whoever runs the setup could keep them, and then forge
/// proofs.
pub fn setup(
    predicate: &dyn Predicate,
    proving_key: &mut dyn Write,
    control: &Control,
) -> Result<VerifyingKey> {
    let (one, two) = (AffineRepr::generator(), AffineRepr::generator());
    let any_key = proofmill_snark::VerifyingKey {
        alpha: one,
        beta: two,
        gamma: two,
        delta: two,
        ic: vec![one; 2],
    };
    let mut builder = Builder::constraining();
    circuits::step(&mut builder, predicate, &Verifier::new(any_key)?, &Incoming::base(predicate))?;
    let (step, step_verifier, step_points) = generate(builder, control)?;

    let (a, b, mut builder) =
        (AffineRepr::generator(), AffineRepr::generator(), Builder::constraining());
    circuits::translation(&mut builder, &step_verifier, Field::ZERO, &Proof { a, b, c: a });
    let (translation, verifier, translation_points) = generate(builder, control)?;

    let counts = [predicate.arity(), predicate.message_length()];
    let key = VerifyingKey::new(predicate.name(), counts, verifier);
    proving_key
        .write_all(&Head::encode(&key, Some(&Circuits { step_verifier, step, translation })))
        .and_then(|()| step_points.write(proving_key))
        .and_then(|()| translation_points.write(proving_key))
        .map_err(|why| {
            Error::new(Code::Internal, format!("cannot write the proving key: {why}"))
        })?;
    Ok(key)
}

fn generate<C: Curve>(
    builder: Builder<C::ScalarField>,
    control: &Control,
) -> Result<(Shape, Verifier<C>, Points<C>)> {
    let (shape, entries) = (builder.shape(), builder.entries.as_deref().unwrap_or_default());
    let (key, points) = proofmill_snark::generate(shape, entries, control)?;
    Ok((shape, Verifier::new(key)?, points))
}

/// Proves nodes of one predicate.
pub struct ProvingKey {
    key: VerifyingKey,
    circuits: Circuits,
    step: proofmill_snark::ProvingKey<MNT4_298>,
    translation: proofmill_snark::ProvingKey<MNT6_298>,
}

impl ProvingKey {
    /// Reads a proving key from a file that holds exactly what [`setup`] wrote.
    pub fn read(mut file: impl Read + Seek) -> Result<Self> {
        let Head { key, circuits } = Head::read(&mut file)?;
        let circuits = circuits.ok_or_else(Error::only_verifies)?;
        let step = circuits.step.load(&mut file, &circuits.step_verifier.key)?;
        let translation = circuits.translation.load(&mut file, &key.verifier.key)?;
        Ok(Self { key, circuits, step, translation })
    }

    /// Returns the key that verifies this key's proofs.
    pub fn verifying_key(&self) -> &VerifyingKey {
        &self.key
    }

    /// Proves one node. `incoming` must have as many messages as the predicate's arity, or none for
    /// the base case.
    pub fn prove(
        &self,
        predicate: &dyn Predicate,
        incoming: &[Carried],
        control: &Control,
    ) -> Result<Carried> {
        let incoming = self.accept(predicate, incoming)?;
        let mut builder = Builder::solving(Some(self.circuits.step));
        let message = circuits::step(&mut builder, predicate, &self.key.verifier, &incoming)?;
        let unsatisfied = "the node does not satisfy the predicate, or an incoming proof is false";
        let proof = prove(&self.step, self.circuits.step, builder, unsatisfied, control)?;

        let (shape, input) = (self.circuits.translation, self.key.input(&message));
        let mut builder = Builder::solving(Some(shape));
        circuits::translation(&mut builder, &self.circuits.step_verifier, input, &proof);
        let unsatisfied = "the proving key is damaged, or was made for other constraints";
        let proof = prove(&self.translation, shape, builder, unsatisfied, control)?;
        let carried =
            Carried { message, proof: proof.encode().try_into().expect("the curve's length") };
        // With a tampered key, a proof that fails to verify could leak part of the witness.
        self.key
            .verify(&carried)
            .map_err(|_| Error::new(Code::FalseWitness, unsatisfied).in_field("witness"))?;
        Ok(carried)
    }

    fn accept(&self, predicate: &dyn Predicate, incoming: &[Carried]) -> Result<Incoming> {
        if !self.key.is_for(predicate) {
            let message = format!("the key is for another predicate, {}", quoted(&self.key.name));
            return Err(Error::invalid("circuit", message));
        }
        match (incoming.len(), self.key.arity) {
            (0, _) => Ok(Incoming::base(predicate)),
            (found, arity) if found != arity => {
                let message = format!("a node takes {arity} messages or none, not {found}");
                Err(Error::invalid("witness", message))
            }
            _ => {
                let read = |Carried { message, proof }: &Carried| {
                    Ok((message.clone(), self.key.claim(message, proof)?.proof))
                };
                Ok(Incoming {
                    is_base: false,
                    messages: incoming.iter().map(read).collect::<Result<_>>()?,
                })
            }
        }
    }
}

fn prove<C: Curve>(
    key: &proofmill_snark::ProvingKey<C>,
    shape: Shape,
    mut solved: Builder<C::ScalarField>,
    unsatisfied: &str,
    control: &Control,
) -> Result<Proof<C>> {
    if solved.shape() != shape {
        return Err(Error::invalid("circuit", "the key was made for a circuit of another size"));
    }
    if !solved.is_satisfied {
        return Err(Error::new(Code::FalseWitness, unsatisfied).in_field("witness"));
    }
    let wires = solved.wires.iter().map(|wire| wire.into_bigint()).collect();
    let wires = Wiped::from_vec(wires, Default::default());
    solved.sides.resize(2 * shape.rows, C::ScalarField::ZERO);
    let sides = Wiped::from_vec(std::mem::take(&mut *solved.sides), C::ScalarField::ZERO);
    drop(solved);
    let (rows, _) = sides.as_chunks();
    key.prove(&wires, &|first, out| out.copy_from_slice(&rows[first..][..out.len()]), control)
}
