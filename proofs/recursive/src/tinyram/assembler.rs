//! The assembly language (the specification's section 5). A program may be secret, so errors give a
//! line number and never quote the program.

use std::collections::HashMap;

use zeroize::Zeroizing;

use super::instruction::{Instruction, Op, Operand};
use super::{MAX_INSTRUCTIONS, REGISTERS, Words};

/// Assembles a program into one double word per instruction, or returns an error message.
pub(crate) fn assemble(text: &str, words: Words) -> Result<Zeroizing<Vec<u64>>, String> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let lines = text.split("\r\n").flat_map(|part| part.split(['\r', '\n']));
    let at = |line: usize| move |why: String| format!("line {line} of the program: {why}");

    let (mut labels, mut instructions) = (HashMap::new(), Vec::new());
    for (line, text) in (1..).zip(lines) {
        let (code, comment) = text.split_once(';').unwrap_or((text, ""));
        if labels.is_empty() && instructions.is_empty() && code.trim().is_empty() {
            check_header(comment, words).map_err(at(line))?;
        }
        let (label, code) =
            code.split_once(':').map_or((None, code), |(label, code)| (Some(label), code));
        if let Some(label) = label.map(str::trim) {
            let address = words.wrap((instructions.len() * 2 * words.bytes()) as u64);
            define(&mut labels, label, (address, line)).map_err(at(line))?;
        }
        if !code.trim().is_empty() {
            instructions.push((line, code.trim()));
        }
        if instructions.len() > MAX_INSTRUCTIONS {
            return Err(at(line)(format!("a program has at most {MAX_INSTRUCTIONS} instructions")));
        }
    }
    if instructions.is_empty() {
        return Err("the program has no instruction".into());
    }

    let mut program = Zeroizing::new(Vec::with_capacity(instructions.len()));
    for (line, code) in instructions {
        program.push(instruction(code, &labels, words).map_err(at(line))?.encode(words));
    }
    Ok(program)
}

/// Maps each label to its address and to the line that defines it.
type Labels<'a> = HashMap<&'a str, (u32, usize)>;

fn check_header(comment: &str, words: Words) -> Result<(), String> {
    let wanted = format!("TinyRAM V=2.000 M=vn W={} K={REGISTERS}", words.bits());
    let is_header = comment.split_whitespace().next() == Some("TinyRAM") && comment.contains("V=");
    if is_header && !comment.split_whitespace().eq(wanted.split(' ')) {
        return Err(format!("the header names another machine; these keys are for \"; {wanted}\""));
    }
    Ok(())
}

fn define<'a>(labels: &mut Labels<'a>, label: &'a str, place: (u32, usize)) -> Result<(), String> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    if !label.strip_prefix('_').is_some_and(is_name) {
        return Err(
            "a label must be an underscore followed by letters, digits or underscores".into()
        );
    }
    match labels.insert(label, place) {
        Some((_, line)) => Err(format!("this label is already defined on line {line}")),
        None => Ok(()),
    }
}

fn instruction(code: &str, labels: &Labels, words: Words) -> Result<Instruction, String> {
    let (mnemonic, operands) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
    let known = Op::ALL.into_iter().find(|(_, name)| *name == mnemonic);
    let (op, name) = known.ok_or("no instruction has this name")?;
    let (fields, operands) = (op.operands(), operands.split(',').map(str::trim));
    if operands.clone().count() != fields.len() || operands.clone().any(str::is_empty) {
        let form = fields.iter().map(|&field| if field == Operand::Last { "A" } else { "rN" });
        let form = form.collect::<Vec<_>>().join(", ");
        return Err(format!(
            "write the instruction as \"{name} {form}\", where A is a register, a number or a label"
        ));
    }

    let mut instruction = Instruction { op, is_immediate: false, first: 0, second: 0, last: 0 };
    for (index, (field, text)) in (1..).zip(fields.iter().zip(operands)) {
        let bad = |why: &str| format!("operand {index} {why}");
        let register = || register(text).ok_or_else(|| bad("must be a register, from r0 to r15"));
        match field {
            Operand::First => instruction.first = register()?,
            Operand::Second => instruction.second = register()?,
            Operand::Last if text.starts_with('r') => instruction.last = register()? as u32,
            Operand::Last => {
                instruction.is_immediate = true;
                instruction.last = match text.starts_with('_') {
                    true => {
                        labels.get(text).ok_or_else(|| bad("is a label that is not defined"))?.0
                    }
                    false => number(text, words)
                        .ok_or_else(|| bad("is not a register, a decimal number or a label"))?,
                };
            }
        }
    }
    Ok(instruction)
}

fn register(text: &str) -> Option<usize> {
    let digits = text.strip_prefix('r').filter(|digits| !digits.starts_with('+'))?;
    digits.parse().ok().filter(|index| *index < REGISTERS)
}

/// Parses a decimal integer of any size, modulo `2^W`.
fn number(text: &str, words: Words) -> Option<u32> {
    let digits =
        Some(text.strip_prefix('-').unwrap_or(text)).filter(|digits| !digits.is_empty())?;
    let size = digits.chars().try_fold(0u64, |number, digit| {
        Some(number.wrapping_mul(10).wrapping_add(digit.to_digit(10)?.into()))
    })?;
    Some(words.wrap(if text.starts_with('-') { size.wrapping_neg() } else { size }))
}
