//! The two key files, as `docs/format.md` gives them. Each has a head, which names its circuit and
//! holds the verifying key. A proving key goes on with its points.

use std::io::SeekFrom;

use ark_bls12_381::Bls12_381;
use proofmill_circuit::ZK_FILE;
use proofmill_circuit::bristol::Bristol;
use proofmill_core::{CircuitFile, Error, Params, Reader, Result};
use proofmill_snark::{Frame, Shape, VerifyingKey, damaged, sized};

use super::circuit::FixedCircuit;

pub(super) const PROVING: &[u8; 8] = b"\x89PMPROV\n";
pub(super) const VERIFYING: &[u8; 8] = b"\x89PMVKEY\n";

/// The size of a proving key's constraint system, and where its points start.
#[derive(Clone, Copy)]
pub(super) struct Body {
    pub(super) shape: Shape,
    start: u64,
}

pub(super) struct Head {
    pub(super) circuit: FixedCircuit,
    pub(super) key: VerifyingKey<Bls12_381>,
    pub(super) body: Option<Body>,
}

/// Encodes a key's head. Only a proving key has a `shape`.
pub(super) fn head(
    circuit: &FixedCircuit,
    key: &VerifyingKey<Bls12_381>,
    shape: Option<Shape>,
) -> Vec<u8> {
    let params: String =
        circuit.params.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
    let text = if shape.is_some() { &circuit.text.whole } else { &circuit.text.outline };
    let mut head = [circuit.unkeyed_name.as_bytes(), params.as_bytes(), text, &key.encode()]
        .map(sized)
        .concat();
    head.extend(shape.iter().flat_map(Shape::encode));
    Frame::encode(if shape.is_some() { PROVING } else { VERIFYING }, &head)
}

impl Head {
    pub(super) fn read(file: &mut dyn CircuitFile) -> Result<Self> {
        let frame = Frame::read(file)?;
        let read = Self::parse(&frame).map_err(damaged)?;
        let shape = read.body.map(|body| body.shape);
        frame.check_encoding(&head(&read.circuit, &read.key, shape))?;
        frame.check_length(shape.map_or(0, |shape| shape.file_bytes::<Bls12_381>()))?;
        Ok(read)
    }

    fn parse(frame: &Frame) -> Result<Self> {
        let mut reader = Reader::new(&frame.head);
        let name = String::from_utf8_lossy(reader.sized("the circuit's name")?);
        let lines = String::from_utf8_lossy(reader.sized("the parameters")?);
        let params: Params = lines
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        let circuit = match reader.sized("the circuit")? {
            text if name == Bristol::NAME => FixedCircuit::from_bristol_text(text.into(), &params)?,
            text if name == ZK_FILE => FixedCircuit::from_zk_text(text, &params)?,
            _ => FixedCircuit::built_in(&name, &params)?,
        };
        let key = VerifyingKey::decode(reader.sized("the verifying key")?, circuit.public_wires())?;
        let shape = (frame.magic == *PROVING)
            .then(|| Shape::decode::<Bls12_381>(&mut reader, key.ic.len()))
            .transpose()?;
        Ok(Self { circuit, key, body: shape.map(|shape| Body { shape, start: frame.end() }) })
    }
}

impl Body {
    pub(super) fn seek_points(&self, file: &mut dyn CircuitFile) -> Result<()> {
        file.seek(SeekFrom::Start(self.start)).map(drop).map_err(Error::unreadable_circuit)
    }
}
