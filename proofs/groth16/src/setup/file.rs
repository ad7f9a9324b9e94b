//! The two key files, as `docs/format.md` gives them. Each has a head, which names its circuit and
//! holds the verifying key. A proving key goes on with its points.

use std::io::SeekFrom;

use proofmill_circuit::ZK_FILE;
use proofmill_circuit::bristol::Bristol;
use proofmill_core::{CircuitFile, Error, Params, Reader, Result};
use proofmill_snark::{Frame, Shape, VerifyingKey, damaged, sized};

use super::circuit::FixedCircuit;
use super::curve::{self, SetupCurve};

pub(super) const PROVING: &[u8; 8] = b"\x89PMPROV\n";
pub(super) const VERIFYING: &[u8; 8] = b"\x89PMVKEY\n";

/// The size of a proving key's constraint system, and where its points start.
#[derive(Clone, Copy)]
pub(super) struct Body {
    pub(super) shape: Shape,
    start: u64,
}

pub(super) struct Head<C: SetupCurve> {
    pub(super) circuit: FixedCircuit<C>,
    pub(super) key: VerifyingKey<C>,
    pub(super) body: Option<Body>,
}

/// Encodes a key's head. Only a proving key has a `shape`.
pub(super) fn head<C: SetupCurve>(
    circuit: &FixedCircuit<C>,
    key: &VerifyingKey<C>,
    shape: Option<Shape>,
) -> Vec<u8> {
    let mut params = circuit.params.clone();
    params.extend(C::STORED_NAME.map(|name| (curve::PARAM.into(), name.into())));
    let params: String = params.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
    let text = if shape.is_some() { &circuit.text.whole } else { &circuit.text.outline };
    let mut head = [circuit.unkeyed_name.as_bytes(), params.as_bytes(), text, &key.encode()]
        .map(sized)
        .concat();
    head.extend(shape.iter().flat_map(Shape::encode));
    Frame::encode(if shape.is_some() { PROVING } else { VERIFYING }, &head)
}

/// Reads the start of a head: the circuit's name, its parameters, and the name of the curve.
fn read_start(reader: &mut Reader) -> Result<(String, Params, &'static str)> {
    let name = String::from_utf8_lossy(reader.sized("the circuit's name")?);
    let lines = String::from_utf8_lossy(reader.sized("the parameters")?);
    let mut params: Params = lines
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
        .collect();
    curve::take_curve(&mut params).map(|curve| (name.into(), params, curve))
}

/// The name of a key's curve.
pub(super) fn curve_of(frame: &Frame) -> Result<&'static str> {
    read_start(&mut Reader::new(&frame.head)).map(|(_, _, curve)| curve).map_err(damaged)
}

impl<C: SetupCurve> Head<C> {
    pub(super) fn read(frame: &Frame) -> Result<Self> {
        let read = Self::parse(frame).map_err(damaged)?;
        let shape = read.body.map(|body| body.shape);
        frame.check_encoding(&head(&read.circuit, &read.key, shape))?;
        frame.check_length(shape.map_or(0, |shape| shape.file_bytes::<C>()))?;
        Ok(read)
    }

    fn parse(frame: &Frame) -> Result<Self> {
        let mut reader = Reader::new(&frame.head);
        let (name, params, _) = read_start(&mut reader)?;
        let circuit = match reader.sized("the circuit")? {
            text if name == Bristol::NAME => FixedCircuit::from_bristol_text(text.into(), &params)?,
            text if name == ZK_FILE => FixedCircuit::from_zk_text(text, &params)?,
            _ => FixedCircuit::built_in(&name, &params)?,
        };
        let key = VerifyingKey::decode(reader.sized("the verifying key")?, circuit.public_wires())?;
        let shape = (frame.magic == *PROVING)
            .then(|| Shape::decode::<C>(&mut reader, key.ic.len()))
            .transpose()?;
        Ok(Self { circuit, key, body: shape.map(|shape| Body { shape, start: frame.end() }) })
    }
}

impl Body {
    pub(super) fn seek_points(&self, file: &mut dyn CircuitFile) -> Result<()> {
        file.seek(SeekFrom::Start(self.start)).map(drop).map_err(Error::unreadable_circuit)
    }
}
