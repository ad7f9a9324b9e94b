//! The first pass over a Bristol file: checks the syntax. Memory use grows with the bytes read,
//! never with the sizes that the header claims.

use std::io::BufRead;

use proofmill_core::text::decoding_reader;
use proofmill_core::{Error, Result};

use super::lines::{FIRST_LINE, Lines, quote_word};
use super::{at_line, link};
use crate::ring::{Bit, Netlist};

const MAX_GATES: usize = 100_000_000;
const MAX_PORTS: usize = 1 << 16;
const MAX_INPUT_BITS: u64 = 1 << 24;
/// Outputs have a lower limit than inputs, because each repetition of a proof handles three shares
/// of them.
const MAX_OUTPUT_BITS: u64 = 1 << 18;

pub(super) struct Header {
    pub(super) line: u32,
    gates: u64,
    pub(super) wires: u64,
    pub(super) inputs: Vec<usize>,
    pub(super) outputs: Vec<usize>,
    /// The line that was read in the older format, if it could also be Bristol Fashion's line of
    /// inputs. For example, `2 4 4` means inputs of 2 and 4 bits and a 4-bit output in the older
    /// format, but two 4-bit inputs in Bristol Fashion.
    ambiguous_line: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Xor,
    And,
    Or,
    Not,
    /// The operand is the constant's value, not a wire number.
    Constant,
    Copy,
}

/// A gate with the file's own wire numbers. A one-operand gate stores its operand twice.
#[derive(Clone, Copy)]
pub(super) struct Gate {
    pub(super) line: u32,
    pub(super) kind: Kind,
    pub(super) operands: [u32; 2],
    pub(super) to: u32,
}

/// Reads and validates a circuit in Bristol Fashion or the older Bristol format. Errors give the
/// line number. The text must be UTF-8, or UTF-16 with a byte order mark.
pub fn read(source: impl BufRead) -> Result<Netlist<Bit>> {
    read_up_to(source, MAX_GATES)
}

fn read_up_to(source: impl BufRead, max_gates: usize) -> Result<Netlist<Bit>> {
    let mut lines = Lines::new(decoding_reader(source));
    let (header, mut more) = header(&mut lines)?;
    let (mut gates, mut count) = (Vec::new(), 0);
    while more {
        count += 1;
        if count > header.gates {
            return Err(
                lines.error(format!("there are more gates than the header's {}", header.gates))
            );
        }
        gate(&lines, header.wires, &mut gates)?;
        if gates.len() > max_gates {
            return Err(lines.error(format!("the circuit exceeds the limit of {max_gates} gates")));
        }
        more = lines.advance()?;
    }
    if count < header.gates {
        let message = format!("the header says {} gates, but the file has {count}", header.gates);
        return Err(at_line(header.line, message));
    }
    let ambiguous_line = header.ambiguous_line;
    link::link(header, &gates).map_err(|mut error| {
        if let Some(line) = ambiguous_line {
            error.message += &format!(
                "; line {line} was read in the older format, as the widths of two inputs and an \
                 output. If the file is in Bristol Fashion, its header lacks the line of outputs"
            );
        }
        error
    })
}

/// Reads the header and leaves `lines` at the first gate. The flag is `false` if there is no gate.
fn header(lines: &mut Lines<impl BufRead>) -> Result<(Header, bool)> {
    if !lines.advance()? {
        return Err(Error::invalid("circuit", "the circuit file is empty"));
    }
    let (line, &[gates, wires]) = (lines.number, &lines.numbers[..]) else {
        return Err(lines.error(FIRST_LINE));
    };
    if !lines.advance()? || !lines.name.is_empty() {
        return Err(lines.error("the line that gives the inputs is missing"));
    }
    let (second_line, second) = (lines.number, lines.numbers.clone());
    let mut more = lines.advance()?;

    let mut ambiguous_line = None;
    let (inputs, outputs) = if more && lines.name.is_empty() {
        let inputs = widths(
            second_line,
            "input",
            strip_count(second_line, "input", &second)?,
            MAX_INPUT_BITS,
        )?;
        let outputs = strip_count(lines.number, "output", &lines.numbers)?;
        let outputs = widths(lines.number, "output", outputs, MAX_OUTPUT_BITS)?;
        more = lines.advance()?;
        (inputs, outputs)
    } else if let [first, second, output] = second[..] {
        ambiguous_line = (first == 2).then_some(second_line);
        // The older format always gives two inputs, and marks an absent one with 0.
        let inputs: Vec<_> = [first, second].into_iter().filter(|&width| width > 0).collect();
        (
            widths(second_line, "input", &inputs, MAX_INPUT_BITS)?,
            widths(second_line, "output", &[output], MAX_OUTPUT_BITS)?,
        )
    } else {
        return Err(lines.error("the line that gives the outputs is missing"));
    };
    Ok((Header { line, gates, wires, inputs, outputs, ambiguous_line }, more))
}

fn strip_count<'a>(line: u32, what: &str, numbers: &'a [u64]) -> Result<&'a [u64]> {
    let (count, widths) = (numbers[0], &numbers[1..]);
    if count != widths.len() as u64 {
        return Err(at_line(
            line,
            format!("the line declares {count} {what}s, but gives {} widths", widths.len()),
        ));
    }
    Ok(widths)
}

fn widths(line: u32, what: &str, widths: &[u64], max_bits: u64) -> Result<Vec<usize>> {
    if widths.is_empty() || widths.contains(&0) {
        return Err(at_line(
            line,
            format!("a circuit needs an {what}, and each {what} needs at least one bit"),
        ));
    }
    if widths.len() > MAX_PORTS || widths.iter().copied().fold(0, u64::saturating_add) > max_bits {
        return Err(at_line(
            line,
            format!("the limit is {MAX_PORTS} {what}s, with {max_bits} bits in total"),
        ));
    }
    Ok(widths.iter().map(|&width| width as usize).collect())
}

fn gate(lines: &Lines<impl BufRead>, wire_count: u64, gates: &mut Vec<Gate>) -> Result<()> {
    let (name, numbers) = (&lines.name[..], &lines.numbers[..]);
    let (kind, arity) = match name {
        b"XOR" => (Kind::Xor, 2),
        b"AND" | b"MAND" => (Kind::And, 2),
        b"OR" => (Kind::Or, 2),
        b"INV" | b"NOT" => (Kind::Not, 1),
        b"EQ" => (Kind::Constant, 1),
        b"EQW" => (Kind::Copy, 1),
        b"" => return Err(lines.error("the gate has no name")),
        _ => {
            return Err(lines
                .error(format!("{} is not XOR, AND, OR, INV, EQ, EQW or MAND", quote_word(name))));
        }
    };
    let wires = numbers.get(2..).unwrap_or_default();
    let outputs = if name == b"MAND" { (wires.len() / 3).max(1) } else { 1 };
    let inputs = arity * outputs;
    if wires.len() != inputs + outputs || numbers[..2] != [inputs as u64, outputs as u64] {
        let form = match name {
            b"MAND" => "2n and n, then 3n wire numbers".into(),
            _ => format!("{inputs} and 1, then {} wire numbers", inputs + 1),
        };
        return Err(
            lines.error(format!("{} must be preceded by {form}", String::from_utf8_lossy(name)))
        );
    }
    if kind == Kind::Constant && wires[0] > 1 {
        return Err(lines.error("the value of an EQ gate must be 0 or 1"));
    }
    let named = &wires[usize::from(kind == Kind::Constant)..];
    if let Some(wire) = named.iter().find(|&&wire| wire >= wire_count.min(u32::MAX.into())) {
        return Err(
            lines.error(format!("wire {wire} is out of range: the header says {wire_count} wires"))
        );
    }
    gates.extend((0..outputs).map(|i| Gate {
        line: lines.number,
        kind,
        operands: [wires[i] as u32, wires[inputs - outputs + i] as u32],
        to: wires[inputs + i] as u32,
    }));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::read_up_to;

    #[test]
    fn each_gate_of_a_mand_line_counts_towards_the_limit() {
        let file = &b"1 5\n1 2\n1 1\n6 3 0 0 0 1 1 1 2 3 4 MAND"[..];
        assert!(read_up_to(file, 3).is_ok());
        for limit in [1, 2] {
            let message = read_up_to(file, limit).err().map(|error| error.message);
            assert_eq!(
                message,
                Some(format!("line 4: the circuit exceeds the limit of {limit} gates"))
            );
        }
    }
}
