//! circom's `.sym` file, which names the signals. A line such as `7,3,0,main.path[1]` has a signal's number, its wire,
//! its component and its name. The wire is −1 if circom simplified the signal away.

use std::io::{BufRead, Read};

use proofmill_core::text::decoding_reader;
use proofmill_core::{Error, Result};

const MAX_LINE_BYTES: u64 = 1 << 16;

/// Calls `take` with each signal's wire and name. An error's field is `sym`.
pub fn for_each_signal(file: impl Read, mut take: impl FnMut(Option<u32>, &str)) -> Result<()> {
    let (mut file, mut line) = (decoding_reader(file), String::new());
    for number in 1u64.. {
        line.clear();
        let length = file.by_ref().take(MAX_LINE_BYTES).read_line(&mut line);
        match length.map_err(|why| Error::invalid("sym", format!("cannot read the .sym: {why}")))? {
            0 => break,
            _ if line.trim().is_empty() => continue,
            length => {
                let (wire, name) =
                    parse(&line).filter(|_| (length as u64) < MAX_LINE_BYTES).ok_or_else(|| {
                        Error::invalid(
                            "sym",
                            format!("line {number} of the .sym is not three numbers and a name"),
                        )
                    })?;
                take(wire.try_into().ok(), name);
            }
        }
    }
    Ok(())
}

fn parse(line: &str) -> Option<(i64, &str)> {
    let mut fields = line.splitn(4, ',').map(str::trim);
    let mut number = || fields.next()?.parse::<i64>().ok();
    let (_signal, wire, _component) = (number()?, number()?, number()?);
    Some((wire, fields.next().filter(|name| !name.contains('\r'))?))
}

/// Returns a name for each of these wires, which must be in rising order. A wire's name is that of its first signal.
pub fn names_of(file: impl Read, wires: &[u32]) -> Result<Vec<Option<String>>> {
    let mut names = vec![None; wires.len()];
    for_each_signal(file, |wire, name| {
        if let Some(at) = wire.and_then(|wire| wires.binary_search(&wire).ok()) {
            names[at].get_or_insert_with(|| name.into());
        }
    })?;
    Ok(names)
}
