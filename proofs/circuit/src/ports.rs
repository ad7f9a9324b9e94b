//! The inputs and outputs (*ports*) of a Boolean circuit, as users write them: big-endian numbers
//! in hex. For the 16-bit input `0102`, wire 0 is the lowest bit of the last byte, `02`.

use std::sync::Arc;

use proofmill_core::text::hex_digits;
use proofmill_core::{Error, Result, Witness};
use zeroize::Zeroizing;

use crate::ring::{Bit, Circuit, Netlist, Ring, pack};
use crate::{Gates, PublicWires, Relation, json};

#[derive(Clone)]
pub(crate) struct Ports {
    /// The width of each input in bits, and whether the input is public.
    pub(crate) inputs: Vec<(usize, bool)>,
    pub(crate) outputs: Vec<usize>,
    /// The names of the inputs, then of the outputs. With names, each value is a byte string and
    /// must have all its hex digits. Without names, the witness is a list of numbers.
    pub(crate) names: Option<&'static [&'static str]>,
}

impl Ports {
    pub(crate) fn compile(self, netlist: &Netlist<Bit>) -> Result<Arc<dyn Relation>> {
        let public: Vec<_> = (0..self.inputs.len()).filter(|&input| self.inputs[input].1).collect();
        Ok(Arc::new(PortRelation { circuit: netlist.compile(&public)?, ports: self }))
    }

    /// Returns the port number and width of each public value. Outputs are numbered after inputs.
    fn public_ports(&self) -> impl Iterator<Item = (usize, usize)> {
        let all =
            self.inputs.iter().copied().chain(self.outputs.iter().map(|&width| (width, true)));
        all.enumerate().filter(|(_, (_, public))| *public).map(|(port, (width, _))| (port, width))
    }

    fn name(&self, port: usize) -> String {
        match (self.names, port.checked_sub(self.inputs.len())) {
            (Some(names), _) => names[port].into(),
            (None, None) => format!("input {port}"),
            (None, Some(output)) => format!("output {output}"),
        }
    }

    /// Parses a hex value and appends its bits. The value may be secret, so errors show none of its
    /// digits.
    fn read(
        &self,
        port: usize,
        width: usize,
        text: &str,
        bits: &mut Vec<Bit>,
    ) -> Result<(), String> {
        let (digits, name) = (hex_digits(text), self.name(port));
        if let Some(at) = digits.chars().position(|c| !c.is_ascii_hexdigit()) {
            return Err(format!("{name}: digit {} is not a hex digit", at + 1));
        }
        if digits.is_empty() || (self.names.is_some() && 4 * digits.len() != width) {
            return Err(format!(
                "{name} needs {} hex digits, got {}",
                width.div_ceil(4),
                digits.len()
            ));
        }
        let nibbles = digits.bytes().rev().map(|digit| (digit & 15) + 9 * (digit >> 6));
        let mut given = nibbles.flat_map(|nibble| [0, 1, 2, 3].map(|k| nibble >> k & 1 == 1));
        bits.extend((0..width).map(|_| Bit::from(given.next().unwrap_or(false))));
        if given.any(|bit| bit) {
            return Err(format!("{name} is wider than its {width} bits"));
        }
        Ok(())
    }

    /// Parses the public values into bits: the public inputs, then the outputs.
    fn read_public(&self, values: &[String]) -> Result<Vec<Bit>> {
        let (wanted, mut bits) = (self.public_ports().count(), Vec::new());
        if values.len() != wanted {
            let message = format!(
                "the statement has {wanted} public values (the public inputs, then the outputs); got {}",
                values.len()
            );
            return Err(Error::invalid("public_values", message));
        }
        for ((port, width), text) in self.public_ports().zip(values) {
            self.read(port, width, text, &mut bits)
                .map_err(|why| Error::invalid("public_values", why))?;
        }
        Ok(bits)
    }

    fn write_public(&self, mut bits: &[Bit]) -> Vec<String> {
        let digit =
            |four: &[Bit]| four.iter().rev().fold(0, |sum, bit| 2 * sum + bit.to_bits() as usize);
        let value = |(_, width)| {
            let own = bits.split_off(..width).unwrap_or_default();
            own.chunks(4).rev().map(|four| char::from(b"0123456789abcdef"[digit(four)])).collect()
        };
        self.public_ports().map(value).collect()
    }

    pub(crate) fn spell_public(&self, values: &[String]) -> Result<Vec<String>> {
        Ok(self.write_public(&self.read_public(values)?))
    }

    pub(crate) fn sample_witness(&self) -> Witness {
        let values = self.inputs.iter().map(|(width, _)| "1".repeat(width.div_ceil(4)));
        let object = match self.names {
            Some(names) => names.iter().copied().zip(values).collect(),
            None => serde_json::json!({ "inputs": values.collect::<Vec<_>>() }),
        };
        Witness::new(object.to_string().into_bytes())
    }
}

struct PortRelation {
    ports: Ports,
    circuit: Circuit<Bit>,
}

impl Relation for PortRelation {
    fn gates(&self) -> Gates<'_> {
        Gates::Bits(&self.circuit)
    }

    fn memory_bytes(&self) -> usize {
        self.circuit.memory_bytes()
            + size_of_val(&self.ports.inputs[..])
            + size_of_val(&self.ports.outputs[..])
    }

    fn evaluate(&self, witness: &Witness) -> Result<(Witness, Vec<String>)> {
        let Self { ports, circuit } = self;
        let text = json::text(witness)?;
        let values = match ports.names {
            Some(names) => json::fields(&text, &names[..ports.inputs.len()])?,
            None => json::list(json::fields(&text, &["inputs"])?[0], "\"inputs\"")?,
        };
        if values.len() != ports.inputs.len() {
            let (wanted, found) = (ports.inputs.len(), values.len());
            return Err(json::invalid(format!("the circuit has {wanted} inputs, got {found}")));
        }
        let mut secret = Zeroizing::new(Vec::with_capacity(circuit.secret_elements()));
        let mut public = Vec::new();
        for (port, (value, &(width, is_public))) in
            values.into_iter().zip(&ports.inputs).enumerate()
        {
            let not_text =
                || json::invalid(format!("{} must be a string of hex digits", ports.name(port)));
            let text = json::string(value).ok_or_else(not_text)?;
            let bits = if is_public { &mut public } else { &mut *secret };
            ports.read(port, width, &text, bits).map_err(json::invalid)?;
        }
        public.extend(circuit.evaluate(&secret, &public)?);
        Ok((Witness::new(pack(&secret)), ports.write_public(&public)))
    }

    fn claim(&self, public: &[String]) -> Result<PublicWires> {
        let bits = self.ports.read_public(public)?;
        let (input, output) = bits.split_at(self.circuit.public_elements());
        Ok(PublicWires { input: pack(input).to_vec(), output: pack(output).to_vec() })
    }
}
