//! Calling one circuit from another, and what becomes of calls to [cores](Core).

use std::array::from_fn;
use std::cell::RefCell;
use std::collections::BTreeMap;

use proofmill_core::{Control, Error, Result};
use zeroize::Zeroizing;

use super::builder::Value;
use super::{Bit, Builder, CoreStep, Netlist, Node, Ring, Wire, pack};
use crate::builtin::Core;
use crate::gadgets::{self, Bits};
use crate::word;

impl<R: Ring> Builder<R> {
    /// Adds a copy of another circuit's gates. Takes the wires for each of its inputs, and returns those of each of
    /// its outputs. Fails if the inputs do not have that circuit's widths.
    pub fn call(
        &mut self,
        netlist: &Netlist<R>,
        inputs: &[&[Wire<R>]],
    ) -> Result<Vec<Vec<Wire<R>>>> {
        let widths: Vec<_> = inputs.iter().map(|input| input.len()).collect();
        if widths != netlist.input_widths {
            let message = format!(
                "the circuit's inputs have the widths {:?}, got {widths:?}",
                netlist.input_widths
            );
            return Err(Error::invalid("circuit", message));
        }
        Ok(self.replay(netlist, &inputs.concat(), |_, _, _| {
            unreachable!("only a `.zk` file's netlist keeps its cores")
        }))
    }

    fn replay(
        &mut self,
        netlist: &Netlist<R>,
        inputs: &[Wire<R>],
        run_core: impl Fn(&mut Self, Core, &[Wire<R>]) -> Vec<Wire<R>>,
    ) -> Vec<Vec<Wire<R>>> {
        let mut wires: Vec<Wire<R>> = Vec::with_capacity(netlist.nodes.len());
        let (mut arguments, mut results) = (Vec::new(), Vec::new());
        let constant = |k: u32| Wire::from(netlist.constants[k as usize]);
        for &node in &netlist.nodes {
            let wire = |index: u32| wires[index as usize];
            wires.push(match node {
                Node::Input(k) | Node::Public(k) => inputs[k as usize],
                Node::Constant(k) => constant(k),
                Node::Add(a, b) => self.add(wire(a), wire(b)),
                Node::Sub(a, b) => self.sub(wire(a), wire(b)),
                Node::Mul(a, b) => self.mul(wire(a), wire(b)),
                Node::Offset(a, k) => self.add(wire(a), constant(k)),
                Node::Scale(a, k) => self.mul(wire(a), constant(k)),
                Node::Core(CoreStep::Argument(a)) => *arguments.push_mut(wire(a)),
                Node::Core(CoreStep::Run(core)) => {
                    results = run_core(self, core, &std::mem::take(&mut arguments));
                    R::default().into()
                }
                Node::Core(CoreStep::Result(k)) => results[k as usize],
            });
        }
        let mut outputs = netlist.outputs.iter().map(|&output| wires[output as usize]);
        netlist.output_widths.iter().map(|&width| outputs.by_ref().take(width).collect()).collect()
    }
}

/// The values of a netlist's wires so far, during [`Netlist::evaluate`].
pub struct Values(Zeroizing<Vec<Bit>>);

impl Values {
    /// The value of a wire that has been computed.
    pub fn of(&self, wire: Wire<Bit>) -> Bit {
        match wire.0 {
            Value::Constant(value) => value,
            Value::Node(node) => self.0[node as usize],
        }
    }
}

/// What a `.zk` file's netlist needs, because it keeps its cores.
#[doc(hidden)]
impl Netlist<Bit> {
    /// About how many nodes [`expand_cores`](Self::expand_cores) would make.
    pub fn expanded_nodes(&self) -> usize {
        let mut sizes = BTreeMap::new();
        let size = |core: Core| {
            *sizes.entry(core).or_insert_with(|| {
                let mut gates = Builder::new().only_counting();
                let arguments = gates.input(core.argument_bits());
                expand(&mut gates, core, &arguments);
                gates.nodes()
            })
        };
        self.nodes.len() + self.nodes.iter().filter_map(Node::core).map(size).sum::<usize>()
    }

    /// Returns the same circuit, with gates on bits in place of each call to a core.
    pub fn expand_cores(&self) -> Self {
        let mut gates = Builder::new();
        let inputs: Bits = self.input_widths.iter().flat_map(|&width| gates.input(width)).collect();
        for output in gates.replay(self, &inputs, expand) {
            gates.output(&output);
        }
        gates.finish()
    }

    /// Returns the outputs. `next_input` gives each input bit in turn, and can look at the wires before that bit.
    pub fn evaluate(&self, mut next_input: impl FnMut(&Values) -> Bit) -> Result<Vec<Bit>> {
        let mut values = Values(Zeroizing::new(Vec::with_capacity(self.nodes.len())));
        let mut arguments =
            Zeroizing::new(Vec::with_capacity(Core::ScheduledSha256.argument_bits()));
        let mut result = Zeroizing::new(Vec::new());
        for &node in &self.nodes {
            let (value, constant) =
                (|k: u32| values.0[k as usize], |k: u32| self.constants[k as usize]);
            let next = match node {
                Node::Input(_) | Node::Public(_) => next_input(&values),
                Node::Constant(k) => constant(k),
                Node::Add(a, b) | Node::Sub(a, b) => value(a).plus(value(b)),
                Node::Mul(a, b) => value(a).times(value(b)),
                Node::Offset(a, k) => value(a).plus(constant(k)),
                Node::Scale(a, k) => value(a).times(constant(k)),
                Node::Core(CoreStep::Argument(a)) => *arguments.push_mut(value(a)),
                Node::Core(CoreStep::Run(core)) => {
                    result =
                        core.gates().trace(&pack(&arguments), &Control::default())?.output.into();
                    arguments.clear();
                    Bit::default()
                }
                Node::Core(CoreStep::Result(k)) => {
                    (result[k as usize / 8] >> (k % 8) & 1 == 1).into()
                }
            };
            values.0.push(next);
        }
        Ok(self.outputs.iter().map(|&output| values.0[output as usize]).collect())
    }

    /// The memory that the netlist holds.
    pub fn memory_bytes(&self) -> usize {
        let widths = size_of::<usize>() * (self.input_widths.len() + self.output_widths.len());
        size_of_val(&self.nodes[..]) + size_of_val(&self.outputs[..]) + widths
    }
}

/// Adds a core's gates, one bit at a time.
pub(super) fn expand(gates: &mut Builder<Bit>, core: Core, arguments: &[Wire<Bit>]) -> Bits {
    let mut words =
        BitWords { gates: RefCell::new(gates), arguments: arguments.as_chunks().0.iter() };
    core.gates().run(&mut words).expect("nothing cancels this evaluator").concat()
}

type BitWord = [Wire<Bit>; 32];

struct BitWords<'a> {
    gates: RefCell<&'a mut Builder<Bit>>,
    arguments: std::slice::Iter<'a, BitWord>,
}

impl word::Evaluator for BitWords<'_> {
    type Word = BitWord;

    fn input(&mut self) -> BitWord {
        self.arguments.next().copied().unwrap_or([Wire::FALSE; 32])
    }

    fn constant(&self, value: u32) -> BitWord {
        from_fn(|k| Bit::from(value >> k & 1 == 1).into())
    }

    fn xor(&self, a: BitWord, b: BitWord) -> BitWord {
        let mut gates = self.gates.borrow_mut();
        from_fn(|k| gadgets::xor(&mut gates, a[k], b[k]))
    }

    fn mask(&self, a: BitWord, mask: u32) -> BitWord {
        from_fn(|k| if mask >> k & 1 == 1 { a[k] } else { Wire::FALSE })
    }

    fn rotate_right(&self, a: BitWord, by: u32) -> BitWord {
        from_fn(|k| a[(k + by as usize) % 32])
    }

    fn shift_right(&self, a: BitWord, by: u32) -> BitWord {
        from_fn(|k| a.get(k + by as usize).copied().unwrap_or(Wire::FALSE))
    }

    fn and(&mut self, a: BitWord, b: BitWord) -> BitWord {
        from_fn(|k| gadgets::and(self.gates.get_mut(), a[k], b[k]))
    }

    fn add(&mut self, a: BitWord, b: BitWord) -> BitWord {
        let sum = gadgets::wrapping_add(self.gates.get_mut(), &a, &b);
        from_fn(|k| sum[k])
    }
}
