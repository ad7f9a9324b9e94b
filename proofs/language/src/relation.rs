//! Runs a file on a prover's input.

use proofmill_circuit::gadgets::Bytes;
use proofmill_circuit::ring::{Bit, Circuit, Netlist, Ring, Values, pack};
use proofmill_circuit::{Gates, PortKind, PublicWires, Relation};
use proofmill_core::{Code, Error, Result, Witness};
use zeroize::Zeroizing;

use crate::compile::{Check, NamedPort, Program, Source};
use crate::input::{self, Bits, push_number};
use crate::types::Wire;
use crate::{ZkFile, public};

pub(crate) struct ZkRelation {
    file: ZkFile,
    circuit: Circuit<Bit>,
}

impl NamedPort {
    pub(crate) fn is_public(&self) -> bool {
        self.kind != PortKind::Secret
    }
}

impl Program {
    fn is_public(&self, source: &Source) -> bool {
        matches!(source, Source::Port(port) if self.ports[*port].is_public())
    }

    /// Returns the circuit's secret input and its outputs, given the bits of each port.
    fn evaluate(&self, given: &[Option<Bits>]) -> Result<(Bits, Bits)> {
        let widths = self.netlist.input_widths();
        let mut secret = Zeroizing::new(Vec::with_capacity(widths.iter().sum()));
        let mut sources = self.sources.iter().zip(widths).filter(|(_, width)| **width > 0);
        let (mut current, mut taken, mut is_secret) = (Bits::default(), 0, false);
        let outputs = self.netlist.evaluate(|values| {
            if taken == current.len()
                && let Some((source, _)) = sources.next()
            {
                current = match source {
                    Source::Port(port) => given[*port].clone().unwrap_or_default(),
                    Source::Offset(strings) => find_offset(values, strings),
                };
                (taken, is_secret) = (0, !self.is_public(source));
            }
            taken += 1;
            secret.extend(is_secret.then_some(current[taken - 1]));
            current[taken - 1]
        })?;
        Ok((secret, outputs.into()))
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let source_bytes = |source: &Source| match source {
            Source::Port(_) => size_of::<NamedPort>() + 64,
            Source::Offset(strings) => {
                strings.iter().map(|string| size_of_val(string.bits())).sum()
            }
        };
        self.netlist.memory_bytes()
            + self.sources.iter().map(source_bytes).sum::<usize>()
            + size_of_val(&self.checks[..])
    }
}

impl ZkRelation {
    /// `netlist` is the file's own, or that netlist with its cores expanded.
    pub(crate) fn new(file: &ZkFile, netlist: &Netlist<Bit>) -> Result<Self> {
        let program = &file.program;
        let public: Vec<_> = (0..program.sources.len())
            .filter(|&at| program.is_public(&program.sources[at]))
            .collect();
        Ok(Self { file: file.clone(), circuit: netlist.compile(&public)? })
    }
}

/// What a file gives on one input.
pub struct Run {
    /// The circuit's secret input, with the offsets that the prover has found.
    pub secret: Witness,
    /// The public values.
    pub public: Vec<String>,
    /// Why no proof exists, if none does.
    pub failure: Option<Error>,
}

fn false_witness(message: String) -> Error {
    Error::new(Code::FalseWitness, message).in_field("witness")
}

impl ZkFile {
    /// How many of the circuit's output bits hold public values. Each further bit is 1 if one of the file's checks fails.
    pub fn computed_bits(&self) -> usize {
        self.program.netlist.output_widths()[0]
    }

    /// Runs the file's gates on an input, to their end even if a check fails.
    pub fn run(&self, witness: &Witness) -> Result<Run> {
        let program = &self.program;
        let given = input::read(&program.ports, witness)?;
        let (secret, outputs) = program.evaluate(&given)?;
        let (mut computed, violations) = outputs.split_at(program.netlist.output_widths()[0]);
        let mut failure = violations.iter().position(|&bit| bit == Bit::from(true)).map(|failed| {
            let Check { span, failure } = program.checks[failed];
            false_witness(format!(
                "the input does not satisfy the circuit: on line {}, {failure}",
                span.line(&self.source)
            ))
        });

        let mut public = Vec::new();
        for (port, given) in program.ports.iter().zip(&given).filter(|(port, _)| port.is_public()) {
            let value = match port.kind {
                PortKind::Computed => computed.split_off(..port.ty.bits()),
                _ => given.as_ref().map(|bits| &bits[..]),
            };
            if given.as_ref().is_some_and(|given| Some(&given[..]) != value) {
                failure.get_or_insert_with(|| {
                    false_witness(format!(
                        "the input gives another \"{}\" than the circuit computes",
                        port.name
                    ))
                });
            }
            public.push(value.unwrap_or_default().to_vec());
        }
        Ok(Run {
            secret: Witness::new(pack(&secret)),
            public: public::write(&program.ports, &public),
            failure,
        })
    }
}

fn number(values: &Values, wires: &[Wire]) -> usize {
    wires.iter().rfold(0, |number, &wire| number << 1 | values.of(wire).to_bits() as usize)
}

/// Where `part` first occurs in `text`. If it does not occur, any offset fails the assertion.
fn find_offset(values: &Values, strings: &[Bytes; 2]) -> Bits {
    let [text, part] = strings.each_ref().map(|string| {
        let bytes = string.bits().chunks(8).take(number(values, string.length()));
        Zeroizing::new(bytes.map(|byte| number(values, byte) as u8).collect::<Vec<_>>())
    });
    let offset = (0..text.len()).find(|&at| text[at..].starts_with(&part)).unwrap_or_default();
    let mut bits = Zeroizing::new(Vec::with_capacity(strings[0].length().len()));
    push_number(&mut bits, offset as u64, strings[0].length().len());
    bits
}

impl Relation for ZkRelation {
    fn gates(&self) -> Gates<'_> {
        Gates::Bits(&self.circuit)
    }

    fn memory_bytes(&self) -> usize {
        self.circuit.memory_bytes() + self.file.source.len() + self.file.program.memory_bytes()
    }

    fn evaluate(&self, witness: &Witness) -> Result<(Witness, Vec<String>)> {
        let Run { secret, public, failure } = self.file.run(witness)?;
        failure.map_or(Ok((secret, public)), Err)
    }

    fn claim(&self, given: &[String]) -> Result<PublicWires> {
        let ports = &self.file.program.ports;
        let (mut input, mut output) = (Vec::new(), Vec::new());
        for (port, bits) in public::ports(ports).zip(public::read(ports, given)?) {
            if port.kind == PortKind::Public { &mut input } else { &mut output }.extend(bits);
        }
        // Every check must give 0.
        output.resize(self.circuit.output_elements(), Bit::default());
        Ok(PublicWires { input: pack(&input).to_vec(), output: pack(&output).to_vec() })
    }
}
