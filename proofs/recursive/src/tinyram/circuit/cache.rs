//! The lines that a step has open. Each is one element: its 256 bits, with its number above them.
//!
//! Their numbers rise strictly, so no line is open twice, and an access matches at most one.

use zeroize::Zeroizing;

use crate::poseidon::{Purpose, RATE, hash};
use crate::r1cs::{Builder, Value};
use crate::tinyram::memory::Children;
use crate::tinyram::{LINE_BYTES, Words};

const LINE_BITS: usize = 8 * LINE_BYTES;

struct Line {
    number: Vec<Value>,
    /// As it was opened. Its path binds that, when it is written back.
    leaf: Value,
    path: Vec<[Value; RATE]>,
    entry: Value,
}

pub(in crate::tinyram) struct Cache(Vec<Line>);

/// One line that an instruction uses, or none.
pub(super) struct Access {
    /// Its bits. With no line, they are the prover's choice.
    pub(super) bits: Vec<Value>,
    /// A bit for each open line.
    is_it: Vec<Value>,
}

impl Cache {
    pub(in crate::tinyram) fn open(
        builder: &mut Builder,
        words: Words,
        paths: &[(u32, Zeroizing<Vec<Children>>)],
    ) -> Self {
        let (number_bits, mut lines) =
            (3 * words.levels(), Vec::<Line>::with_capacity(paths.len()));
        for (line, path) in paths {
            let number: Vec<_> =
                (0..number_bits).map(|at| builder.bit(line >> at & 1 == 1)).collect();
            if let Some(last) = lines.last() {
                let gap = Value::pack(&number) - Value::pack(&last.number) - Value::from(1);
                builder.bits(&gap, number_bits);
            }
            let leaf = builder.secret(path[0][*line as usize % RATE]);
            // Whoever chose the tape's hash chose its leaves, and a larger one would pass for another line.
            builder.bits(&leaf, LINE_BITS);
            let path = path.iter().map(|nodes| nodes.map(|node| builder.secret(node))).collect();
            let entry = Value::pack(&number).shifted(LINE_BITS) + &leaf;
            lines.push(Line { number, leaf, path, entry });
        }
        Self(lines)
    }

    /// If the bit `enabled` is 1, the line with this number must be open.
    pub(super) fn access(&self, builder: &mut Builder, enabled: &Value, number: &Value) -> Access {
        let above = number.shifted(LINE_BITS);
        let wanted =
            |line: &Line| enabled.number() == 1 && Value::pack(&line.number).get() == number.get();
        let found = self.0.iter().position(wanted);
        let content = found.map_or(Value::from(0), |at| &self.0[at].entry - &above);
        let content = builder.secret(content.get());
        let (bits, entry) = (builder.bits(&content, LINE_BITS), content + above);

        let is_it: Vec<_> =
            (0..self.0.len()).map(|at| builder.secret((found == Some(at)).into())).collect();
        for (line, is_it) in self.0.iter().zip(&is_it) {
            builder.equal_if(is_it, &line.entry, &entry);
        }
        builder.equal(&is_it.iter().sum(), enabled);
        Access { bits, is_it }
    }

    /// Adds to the line of an access. The caller sees that the sum has 256 bits.
    pub(super) fn change(&mut self, builder: &mut Builder, access: &Access, change: &Value) {
        for (line, is_it) in self.0.iter_mut().zip(&access.is_it) {
            line.entry = builder.multiply_add(change, is_it, &line.entry);
        }
    }

    /// For each line in turn: requires that it was under the root, and makes the root with its new value.
    pub(in crate::tinyram) fn write_back(self, builder: &mut Builder, root: &Value) -> Value {
        self.0.iter().fold(root.clone(), |root, line| {
            let (mut old, mut new) = (line.leaf.clone(), line.content());
            for (nodes, index) in line.path.iter().zip(line.number.chunks(3)) {
                let (is_it, change) = (builder.one_hot(&Value::from(1), index), &new - &old);
                let mut changed = Vec::with_capacity(RATE);
                for (node, is_it) in nodes.iter().zip(&is_it) {
                    builder.equal_if(is_it, node, &old);
                    changed.push(builder.multiply_add(&change, is_it, node));
                }
                (old, new) =
                    (hash(builder, Purpose::Node, nodes), hash(builder, Purpose::Node, &changed));
            }
            builder.equal(&old, &root);
            new
        })
    }

    #[cfg(test)]
    pub(in crate::tinyram) fn contents(&self) -> Vec<crate::Field> {
        self.0.iter().map(|line| line.content().get()).collect()
    }
}

impl Line {
    fn content(&self) -> Value {
        &self.entry - Value::pack(&self.number).shifted(LINE_BITS)
    }
}
