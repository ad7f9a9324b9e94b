//! The memory lines that a step has open. Each line is one field element: 256 bits of content, with
//! the line number in the bits above.
//!
//! The line numbers strictly increase, so no line is open twice, and an access matches at most one
//! line.

use zeroize::Zeroizing;

use crate::poseidon::{Purpose, RATE, hash};
use crate::r1cs::{Builder, Value};
use crate::tinyram::memory::Children;
use crate::tinyram::{LINE_BYTES, Words};

const LINE_BITS: usize = 8 * LINE_BYTES;

struct Line {
    number: Vec<Value>,
    /// The content when the line was opened. The Merkle path binds this value when the line is
    /// written back.
    leaf: Value,
    path: Vec<[Value; RATE]>,
    entry: Value,
}

pub(in crate::tinyram) struct Cache(Vec<Line>);

/// An instruction's access to one line, or to no line if the access is disabled.
pub(super) struct Access {
    /// The line's bits. For a disabled access, the prover may choose them freely.
    pub(super) bits: Vec<Value>,
    /// One bit per open line, set for the line that is accessed.
    selector: Vec<Value>,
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
            // Whoever chose the tape's hash also chose its leaves. A leaf of more than 256 bits
            // could pose as a line with another number.
            builder.bits(&leaf, LINE_BITS);
            let path = path.iter().map(|nodes| nodes.map(|node| builder.secret(node))).collect();
            let entry = Value::pack(&number).shifted(LINE_BITS) + &leaf;
            lines.push(Line { number, leaf, path, entry });
        }
        Self(lines)
    }

    /// Accesses the line with this number. If the bit `enabled` is 1, that line must be open.
    pub(super) fn access(&self, builder: &mut Builder, enabled: &Value, number: &Value) -> Access {
        let above = number.shifted(LINE_BITS);
        let wanted =
            |line: &Line| enabled.number() == 1 && Value::pack(&line.number).get() == number.get();
        let found = self.0.iter().position(wanted);
        let content = found.map_or(Value::from(0), |at| &self.0[at].entry - &above);
        let content = builder.secret(content.get());
        let (bits, entry) = (builder.bits(&content, LINE_BITS), content + above);

        let selector: Vec<_> =
            (0..self.0.len()).map(|at| builder.secret((found == Some(at)).into())).collect();
        for (line, selector) in self.0.iter().zip(&selector) {
            builder.equal_if(selector, &line.entry, &entry);
        }
        builder.equal(&selector.iter().sum(), enabled);
        Access { bits, selector }
    }

    /// Adds `change` to the accessed line. The caller must ensure that the sum fits in 256 bits.
    pub(super) fn change(&mut self, builder: &mut Builder, access: &Access, change: &Value) {
        for (line, selector) in self.0.iter_mut().zip(&access.selector) {
            line.entry = builder.multiply_add(change, selector, &line.entry);
        }
    }

    /// Writes the lines back one by one, and returns the new root. Requires that each line's old
    /// content was under the root at that point.
    pub(in crate::tinyram) fn write_back(self, builder: &mut Builder, root: &Value) -> Value {
        self.0.iter().fold(root.clone(), |root, line| {
            let (mut old, mut new) = (line.leaf.clone(), line.content());
            for (nodes, index) in line.path.iter().zip(line.number.chunks(3)) {
                let (selector, change) = (builder.one_hot(&Value::from(1), index), &new - &old);
                let mut changed = Vec::with_capacity(RATE);
                for (node, selector) in nodes.iter().zip(&selector) {
                    builder.equal_if(selector, node, &old);
                    changed.push(builder.multiply_add(&change, selector, node));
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
