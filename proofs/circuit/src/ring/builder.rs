use super::{Bit, Index, Netlist, Node, Ring};

/// A value in a circuit under construction: a constant, or a wire of the builder that made it.
#[derive(Clone, Copy, Debug)]
pub struct Wire<R>(Value<R>);

#[derive(Clone, Copy, Debug)]
enum Value<R> {
    Constant(R),
    Node(Index),
}
use Value::Constant;

impl<R: Ring> From<R> for Wire<R> {
    fn from(value: R) -> Self {
        Self(Constant(value))
    }
}

/// Builds a [`Netlist`]. Only a multiplication of two wires adds to a proof's size.
#[derive(Debug, Default)]
pub struct Builder<R>(Netlist<R>);

impl<R: Ring> Builder<R> {
    /// Starts a circuit with no inputs and no outputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input of `width` elements. For a number made of bits, the lowest bit comes first.
    pub fn input(&mut self, width: usize) -> Vec<Wire<R>> {
        let first: usize = self.0.input_widths.iter().sum();
        self.0.input_widths.push(width);
        (first..first + width).map(|element| self.push(Node::Input(element as u32))).collect()
    }

    /// Adds an output.
    pub fn output(&mut self, wires: &[Wire<R>]) {
        self.0.output_widths.push(wires.len());
        for &wire in wires {
            let node = self.node(wire);
            self.0.outputs.push(node);
        }
    }

    /// `a + b`.
    pub fn add(&mut self, a: Wire<R>, b: Wire<R>) -> Wire<R> {
        match (a.0, b.0) {
            (Constant(a), Constant(b)) => a.plus(b).into(),
            (Constant(zero), wire) | (wire, Constant(zero)) if zero == R::default() => Wire(wire),
            (Constant(value), Value::Node(node)) | (Value::Node(node), Constant(value)) => {
                let constant = self.constant(value);
                self.push(Node::Offset(node, constant))
            }
            (Value::Node(a), Value::Node(b)) => self.push(Node::Add(a, b)),
        }
    }

    /// `a - b`.
    pub fn sub(&mut self, a: Wire<R>, b: Wire<R>) -> Wire<R> {
        match b.0 {
            Constant(b) => self.add(a, R::default().minus(b).into()),
            Value::Node(b) => {
                let a = self.node(a);
                self.push(Node::Sub(a, b))
            }
        }
    }

    /// `a · b`.
    pub fn mul(&mut self, a: Wire<R>, b: Wire<R>) -> Wire<R> {
        match (a.0, b.0) {
            (Constant(a), Constant(b)) => a.times(b).into(),
            (Constant(value), Value::Node(node)) | (Value::Node(node), Constant(value)) => {
                let constant = self.constant(value);
                self.push(Node::Scale(node, constant))
            }
            (Value::Node(a), Value::Node(b)) => self.push(Node::Mul(a, b)),
        }
    }

    /// Returns the finished netlist.
    pub fn finish(self) -> Netlist<R> {
        self.0
    }

    fn node(&mut self, wire: Wire<R>) -> Index {
        match wire.0 {
            Value::Node(node) => node,
            Constant(value) => {
                let constant = self.constant(value);
                self.push_node(Node::Constant(constant))
            }
        }
    }

    /// Returns the index of a constant, adding it if needed. Only the first four constants are
    /// searched: a small ring has few elements, so this finds most duplicates.
    fn constant(&mut self, value: R) -> u32 {
        let constants = &mut self.0.constants;
        constants.iter().take(4).position(|&known| known == value).unwrap_or_else(|| {
            constants.push(value);
            constants.len() - 1
        }) as u32
    }

    fn push(&mut self, node: Node) -> Wire<R> {
        Wire(Value::Node(self.push_node(node)))
    }

    fn push_node(&mut self, node: Node) -> Index {
        self.0.nodes.push(node);
        Index::try_from(self.0.nodes.len() - 1).expect("fewer than 2^32 gates")
    }
}

impl Builder<Bit> {
    /// `a ^ b`.
    pub fn xor(&mut self, a: Wire<Bit>, b: Wire<Bit>) -> Wire<Bit> {
        self.add(a, b)
    }

    /// `a & b`.
    pub fn and(&mut self, a: Wire<Bit>, b: Wire<Bit>) -> Wire<Bit> {
        self.mul(a, b)
    }

    /// `!a`.
    pub fn not(&mut self, a: Wire<Bit>) -> Wire<Bit> {
        self.add(a, Bit::from(true).into())
    }

    /// The XOR of any number of wires.
    pub fn xor_all(&mut self, wires: impl IntoIterator<Item = Wire<Bit>>) -> Wire<Bit> {
        wires.into_iter().fold(Bit::default().into(), |sum, wire| self.add(sum, wire))
    }
}
