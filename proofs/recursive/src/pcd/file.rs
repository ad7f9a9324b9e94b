//! The proving key file and the verifying key file, as `docs/format.md` specifies them.

use ark_ec::AffineRepr;
use ark_mnt4_298::MNT4_298;
use ark_mnt6_298::MNT6_298;
use proofmill_core::{CircuitFile, Error, Reader, Result};
use proofmill_snark::{Curve, Frame, Shape, Verifier, damaged, sized};

use super::VerifyingKey;
use crate::r1cs::PUBLIC_WIRES;

pub(crate) const PROVING: &[u8; 8] = b"\x89PMPCDP\n";
const VERIFYING: &[u8; 8] = b"\x89PMPCDV\n";

pub(crate) fn is_key(start: &[u8]) -> bool {
    start.starts_with(PROVING) || start.starts_with(VERIFYING)
}

/// Everything in a key file except a proving key's points.
pub(crate) struct Head {
    pub(crate) key: VerifyingKey,
    pub(crate) circuits: Option<Circuits>,
}

/// The information about the two circuits that only a prover needs.
pub(crate) struct Circuits {
    pub(super) step_verifier: Verifier<MNT4_298>,
    pub(crate) step: Shape,
    pub(crate) translation: Shape,
}

impl Head {
    pub(super) fn encode(key: &VerifyingKey, circuits: Option<&Circuits>) -> Vec<u8> {
        let counts = [key.arity, key.message_length].map(|count| (count as u32).to_le_bytes());
        let mut head =
            [sized(key.name.as_bytes()), counts.concat(), sized(&key.verifier.key.encode())]
                .concat();
        if let Some(Circuits { step_verifier, step, translation }) = circuits {
            head.extend(
                [sized(&step_verifier.key.encode()), step.encode(), translation.encode()].concat(),
            );
        }
        Frame::encode(if circuits.is_some() { PROVING } else { VERIFYING }, &head)
    }

    /// Reads the head, and leaves the file positioned at the points.
    pub(crate) fn read(file: &mut dyn CircuitFile) -> Result<Self> {
        let frame = Frame::read(file)?;
        let head = Self::parse(&frame).map_err(damaged)?;
        frame.check_encoding(&Self::encode(&head.key, head.circuits.as_ref()))?;
        frame.check_length(head.circuits.as_ref().map_or(0, |circuits| {
            circuits.step.file_bytes::<MNT4_298>() + circuits.translation.file_bytes::<MNT6_298>()
        }))?;
        Ok(head)
    }

    /// Checks the points that follow the head, without keeping them. Call this after
    /// [`Head::read`].
    pub(crate) fn check_points(&self, file: &mut dyn CircuitFile) -> Result<()> {
        let Some(circuits) = &self.circuits else { return Ok(()) };
        circuits.step.check(file, &circuits.step_verifier.key)?;
        circuits.translation.check(file, &self.key.verifier.key)
    }

    fn parse(frame: &Frame) -> Result<Self> {
        if !is_key(&frame.magic) {
            return Err(Error::malformed("the file is not a key for proof-carrying data"));
        }
        let reader = &mut Reader::new(&frame.head);
        let name = String::from_utf8_lossy(reader.sized("the predicate's name")?).into_owned();
        let counts = [reader.u32("the arity")?, reader.u32("the length of a message")?];
        let key = VerifyingKey::new(name, counts.map(|count| count as usize), verifier(reader)?);
        let circuits = || {
            Ok::<_, Error>(Circuits {
                step_verifier: verifier(reader)?,
                step: Shape::decode::<MNT4_298>(reader, PUBLIC_WIRES)?,
                translation: Shape::decode::<MNT6_298>(reader, PUBLIC_WIRES)?,
            })
        };
        Ok(Self { key, circuits: (frame.magic == *PROVING).then(circuits).transpose()? })
    }
}

fn verifier<C: Curve>(reader: &mut Reader) -> Result<Verifier<C>> {
    let key = proofmill_snark::VerifyingKey::decode(reader.sized("a verifying key")?, 1)?;
    if key.lacks_a_contribution() || key.ic.iter().any(AffineRepr::is_zero) {
        return Err(Error::malformed(
            "a secret of the setup is plain to see, so anyone could forge proofs",
        ));
    }
    Verifier::new(key)
}

impl Circuits {
    /// The memory that the loaded proving key takes, in bytes.
    pub(crate) fn key_bytes(&self) -> usize {
        self.step.memory_bytes::<MNT4_298>() + self.translation.memory_bytes::<MNT6_298>()
    }
}
