use std::io::{self, BufWriter, Write};

use crate::ring::{Bit, Netlist, Node, Ring};

/// Writes a circuit in Bristol Fashion. Each output bit is copied to its wire by an `EQW` gate.
pub fn write(netlist: &Netlist<Bit>, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    let input_bits: usize = netlist.input_widths.iter().sum();
    let inner = netlist.nodes.iter().filter(|node| !matches!(node, Node::Input(_))).count();
    let gates = inner + netlist.outputs.len();
    writeln!(out, "{gates} {}", input_bits + gates)?;
    for widths in [&netlist.input_widths, &netlist.output_widths] {
        write!(out, "{}", widths.len())?;
        widths.iter().try_for_each(|width| write!(out, " {width}"))?;
        writeln!(out)?;
    }
    writeln!(out)?;

    let (mut wire_of, mut to) = (Vec::with_capacity(netlist.nodes.len()), input_bits);
    for &node in &netlist.nodes {
        let wire = |node: u32| wire_of[node as usize];
        let constant = |index: u32| netlist.constants[index as usize].to_bits();
        match node {
            Node::Input(bit) | Node::Public(bit) => {
                wire_of.push(bit as usize);
                continue;
            }
            Node::Add(a, b) | Node::Sub(a, b) => {
                writeln!(out, "2 1 {} {} {to} XOR", wire(a), wire(b))
            }
            Node::Mul(a, b) => writeln!(out, "2 1 {} {} {to} AND", wire(a), wire(b)),
            Node::Offset(a, k) if constant(k) == 1 => writeln!(out, "1 1 {} {to} INV", wire(a)),
            Node::Constant(k) => writeln!(out, "1 1 {} {to} EQ", constant(k)),
            Node::Scale(_, k) if constant(k) == 0 => writeln!(out, "1 1 0 {to} EQ"),
            Node::Offset(a, _) | Node::Scale(a, _) => writeln!(out, "1 1 {} {to} EQW", wire(a)),
            Node::Core(_) => unreachable!("only a `.zk` file's netlist keeps its cores"),
        }?;
        wire_of.push(to);
        to += 1;
    }
    for (&node, to) in netlist.outputs.iter().zip(to..) {
        writeln!(out, "1 1 {} {to} EQW", wire_of[node as usize])?;
    }
    out.flush()
}
