use super::{Bit, CoreStep, Index, Netlist, Node, Ring};
use crate::builtin::Core;

/// A value in a circuit under construction: a constant, or a wire of the builder that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wire<R>(pub(super) Value<R>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value<R> {
    Constant(R),
    Node(Index),
}
use Value::Constant;

impl<R: Ring> From<R> for Wire<R> {
    fn from(value: R) -> Self {
        Self(Constant(value))
    }
}

impl<R: Ring> Wire<R> {
    /// Returns the value, if it is known while the circuit is built.
    pub fn as_constant(self) -> Option<R> {
        if let Constant(value) = self.0 { Some(value) } else { None }
    }
}

impl Wire<Bit> {
    /// The constant 0.
    pub const FALSE: Self = Self(Constant(Bit::ZERO));
    /// The constant 1.
    pub const TRUE: Self = Self(Constant(Bit::ONE));
}

/// Builds a [`Netlist`]. Only a multiplication of two wires adds to a proof's size.
#[derive(Debug, Default)]
pub struct Builder<R> {
    netlist: Netlist<R>,
    nodes: usize,
    input_elements: usize,
    /// Whether a core stays a call, instead of becoming gates.
    keeps_cores: bool,
    /// Whether nodes are counted and not stored.
    only_counts: bool,
}

impl<R: Ring> Builder<R> {
    /// Starts a circuit with no inputs and no outputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input of `width` elements. For a number made of bits, the lowest bit comes first.
    pub fn input(&mut self, width: usize) -> Vec<Wire<R>> {
        let first = self.input_elements;
        self.input_elements += width;
        self.netlist.input_widths.push(width);
        (first..first + width).map(|element| self.push(Node::Input(element as u32))).collect()
    }

    /// Adds an output.
    pub fn output(&mut self, wires: &[Wire<R>]) {
        self.netlist.output_widths.push(wires.len());
        for &wire in wires {
            let node = self.node(wire);
            self.netlist.outputs.push(node);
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
        self.netlist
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
        let constants = &mut self.netlist.constants;
        constants.iter().take(4).position(|&known| known == value).unwrap_or_else(|| {
            constants.push(value);
            constants.len() - 1
        }) as u32
    }

    fn push(&mut self, node: Node) -> Wire<R> {
        Wire(Value::Node(self.push_node(node)))
    }

    fn push_node(&mut self, node: Node) -> Index {
        if !self.only_counts {
            self.netlist.nodes.push(node);
        }
        self.nodes += 1;
        Index::try_from(self.nodes - 1).expect("fewer than 2^32 gates")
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

/// What the compiler of `.zk` files needs.
#[doc(hidden)]
impl Builder<Bit> {
    /// Starts a circuit in which each core stays a call.
    pub fn keeping_cores() -> Self {
        Self { keeps_cores: true, ..Self::default() }
    }

    /// Makes the builder store no nodes, so that a circuit can be measured before any memory is spent on it.
    #[must_use]
    pub fn only_counting(self) -> Self {
        Self { only_counts: true, ..self }
    }

    /// How many nodes there are so far.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// Removes all but the first `nodes` nodes. No input or output may have been added since there were that many.
    pub fn roll_back(&mut self, nodes: usize) {
        self.netlist.nodes.truncate(nodes);
        self.nodes = nodes;
    }

    /// Runs a core on its arguments, which are words with the lowest bit first.
    pub(crate) fn core(&mut self, core: Core, arguments: &[Wire<Bit>]) -> Vec<Wire<Bit>> {
        assert_eq!(arguments.len(), core.argument_bits());
        if !self.keeps_cores {
            return super::calls::expand(self, core, arguments);
        }
        for &argument in arguments {
            let node = self.node(argument);
            self.push_node(Node::Core(CoreStep::Argument(node)));
        }
        self.push_node(Node::Core(CoreStep::Run(core)));
        (0..core.result_bits() as u32)
            .map(|bit| self.push(Node::Core(CoreStep::Result(bit))))
            .collect()
    }
}
