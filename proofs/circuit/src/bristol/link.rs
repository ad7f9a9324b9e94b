//! The second pass over a Bristol file: checks that every wire is set once, before it is used. The
//! resulting netlist keeps the order of the gates, but not the file's wire numbers.

use proofmill_core::Result;

use super::at_line;
use super::read::{Gate, Header, Kind};
use crate::ring::{Bit, Index, Netlist, Node};

/// A header may declare twice as many wires as the file sets, plus this many.
const SPARE_WIRES: usize = 1 << 16;
/// The index of 1 in the netlist's list of constants.
const ONE: u32 = 1;

struct Linker {
    nodes: Vec<Node>,
    /// For each wire, its node index plus one, or 0 if the wire is not set. Zero is the marker
    /// because a table of zeros takes no memory until it is touched.
    node_of: Vec<Index>,
    input_bits: usize,
}

impl Linker {
    fn push(&mut self, node: Node) -> Index {
        self.nodes.push(node);
        self.nodes.len() as Index - 1
    }

    /// Returns the node of a wire that is set. An input's node is created at its first use, so that
    /// the input occupies no register until then.
    fn get(&mut self, wire: u32) -> Option<Index> {
        if self.node_of[wire as usize] == 0 && (wire as usize) < self.input_bits {
            self.node_of[wire as usize] = self.push(Node::Input(wire)) + 1;
        }
        self.node_of[wire as usize].checked_sub(1)
    }

    fn operand(&mut self, gate: &Gate, index: usize) -> Result<Index> {
        let wire = gate.operands[index];
        self.get(wire)
            .ok_or_else(|| at_line(gate.line, format!("wire {wire} is used before it is set")))
    }

    fn not(&mut self, node: Index) -> Index {
        self.push(Node::Offset(node, ONE))
    }

    fn node(&mut self, gate: &Gate) -> Result<Index> {
        let node = match gate.kind {
            Kind::Constant => Node::Constant(gate.operands[0]),
            Kind::Copy => return self.operand(gate, 0),
            Kind::Not => Node::Offset(self.operand(gate, 0)?, ONE),
            Kind::Xor => Node::Add(self.operand(gate, 0)?, self.operand(gate, 1)?),
            Kind::And => Node::Mul(self.operand(gate, 0)?, self.operand(gate, 1)?),
            // NOT (NOT a AND NOT b) costs one AND in every system, whereas a XOR costs Groth16 a
            // constraint. The order of these four nodes is part of the verifier hash.
            Kind::Or => {
                let not_a = self.operand(gate, 0).map(|a| self.not(a))?;
                let not_b = self.operand(gate, 1).map(|b| self.not(b))?;
                Node::Offset(self.push(Node::Mul(not_a, not_b)), ONE)
            }
        };
        Ok(self.push(node))
    }

    fn set(&mut self, gate: &Gate, node: Index) -> Result<()> {
        let wire = gate.to as usize;
        if wire < self.input_bits || self.node_of[wire] != 0 {
            return Err(at_line(gate.line, format!("wire {wire} is set twice")));
        }
        self.node_of[wire] = node + 1;
        Ok(())
    }
}

pub(super) fn link(header: Header, gates: &[Gate]) -> Result<Netlist<Bit>> {
    let Header { line, wires, inputs, outputs, .. } = header;
    let (input_bits, output_bits): (usize, usize) = (inputs.iter().sum(), outputs.iter().sum());
    let set = input_bits + gates.len();
    if !(input_bits.max(output_bits) as u64..=(2 * set + SPARE_WIRES) as u64).contains(&wires) {
        let message = format!(
            "the header says {wires} wires, but the inputs and gates set {set}, and the outputs need {output_bits}"
        );
        return Err(at_line(line, message));
    }

    let mut linker = Linker {
        nodes: Vec::with_capacity(gates.len()),
        node_of: vec![0; wires as usize],
        input_bits,
    };
    let mut results = Vec::new();
    // All gates of one MAND line read their operands before any of them sets its output.
    for same_line in gates.chunk_by(|a, b| a.line == b.line) {
        for gate in same_line {
            results.push(linker.node(gate)?);
        }
        same_line
            .iter()
            .zip(results.drain(..))
            .try_for_each(|(gate, node)| linker.set(gate, node))?;
    }
    let output = |wire| {
        let message =
            || format!("the outputs are the last of {wires} wires, but wire {wire} is never set");
        linker.get(wire).ok_or_else(|| at_line(line, message()))
    };
    let output_nodes =
        (wires as u32 - output_bits as u32..wires as u32).map(output).collect::<Result<_>>()?;
    linker.nodes.shrink_to_fit();
    Ok(Netlist {
        input_widths: inputs,
        output_widths: outputs,
        nodes: linker.nodes,
        constants: vec![false.into(), true.into()],
        outputs: output_nodes,
    })
}
