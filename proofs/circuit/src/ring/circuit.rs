use proofmill_core::{Error, Result};

use super::{CoreStep, Index, Netlist, Node, Ring};
use crate::builtin::Core;
use proofmill_core::Wiped;

const GATES_PER_CHECKPOINT: usize = 1 << 14;

/// A netlist that is ready to run. The public inputs are chosen, and wires are mapped to registers.
/// The circuit uses only as many registers as there are wires live at once.
#[derive(Debug)]
pub struct Circuit<R> {
    /// Each gate, with the register that it sets.
    gates: Vec<(Index, Node)>,
    constants: Vec<R>,
    outputs: Vec<Index>,
    registers: usize,
    secret_elements: usize,
    public_elements: usize,
    multiplications: usize,
}

/// Defines what each kind of gate computes when a circuit runs.
pub trait Evaluator<R> {
    /// What a register holds.
    type Wire: Copy;

    /// Called periodically during a run. Returning an error stops the run.
    fn checkpoint(&mut self) -> Result<()> {
        Ok(())
    }
    /// An element of the secret input.
    fn input(&self, index: usize) -> Self::Wire;
    /// A public value.
    fn constant(&self, value: R) -> Self::Wire;
    /// `a + b`.
    fn add(&self, a: Self::Wire, b: Self::Wire) -> Self::Wire;
    /// `a - b`.
    fn sub(&self, a: Self::Wire, b: Self::Wire) -> Self::Wire;
    /// `a · factor`, for a public factor.
    fn scale(&self, a: Self::Wire, factor: R) -> Self::Wire;
    /// `a · b`.
    fn mul(&mut self, a: Self::Wire, b: Self::Wire) -> Self::Wire;
    /// Receives the next argument of a core. Only an evaluator of circuits with cores needs this method and the
    /// next two.
    fn pass_to_core(&mut self, _bit: Self::Wire) {
        unreachable!("this evaluator gets no circuit with cores")
    }
    /// Runs a core on the arguments that were passed.
    fn run_core(&mut self, _core: Core) -> Result<()> {
        unreachable!("this evaluator gets no circuit with cores")
    }
    /// A bit of the last core's result.
    fn core_result(&self, _index: usize) -> Self::Wire {
        unreachable!("this evaluator gets no circuit with cores")
    }
}

impl Node {
    pub(super) fn core(&self) -> Option<Core> {
        if let Self::Core(CoreStep::Run(core)) = self { Some(*core) } else { None }
    }

    fn operands(&mut self) -> impl Iterator<Item = &mut Index> {
        match self {
            Self::Input(_) | Self::Public(_) | Self::Constant(_) => [None, None],
            Self::Core(CoreStep::Run(_) | CoreStep::Result(_)) => [None, None],
            Self::Offset(a, _) | Self::Scale(a, _) | Self::Core(CoreStep::Argument(a)) => {
                [Some(a), None]
            }
            Self::Add(a, b) | Self::Sub(a, b) | Self::Mul(a, b) => [Some(a), Some(b)],
        }
        .into_iter()
        .flatten()
    }
}

impl<R: Ring> Netlist<R> {
    /// Compiles the netlist to a circuit. `public_inputs` lists the public inputs, counted from 0.
    /// All other inputs are secret.
    pub fn compile(&self, public_inputs: &[usize]) -> Result<Circuit<R>> {
        let mut is_public = vec![false; self.input_widths.len()];
        for &input in public_inputs {
            let count = is_public.len();
            let message =
                || format!("there is no input {input}: the {count} inputs are counted from 0");
            *is_public.get_mut(input).ok_or_else(|| Error::invalid("params", message()))? = true;
        }
        // For each input, the index of its first element among all inputs, and among the inputs of
        // its own kind (secret or public).
        let (mut starts, mut totals) = (Vec::new(), [0; 2]);
        for (&width, &public) in self.input_widths.iter().zip(&is_public) {
            starts.push((totals[0] + totals[1], totals[usize::from(public)]));
            totals[usize::from(public)] += width as u32;
        }
        let place = |element: u32| {
            let input = starts.partition_point(|&(first, _)| first <= element) - 1;
            let index = starts[input].1 + (element - starts[input].0);
            if is_public[input] { Node::Public(index) } else { Node::Input(index) }
        };

        let nodes =
            self.nodes.iter().map(|&node| if let Node::Input(k) = node { place(k) } else { node });
        let mut gates: Vec<_> = nodes.map(|node| (0, node)).collect();
        let mut outputs = self.outputs.clone();
        Ok(Circuit {
            registers: allocate(&mut gates, &mut outputs),
            gates,
            outputs,
            constants: self.constants.clone(),
            secret_elements: totals[0] as usize,
            public_elements: totals[1] as usize,
            multiplications: self.multiplications(),
        })
    }
}

/// Assigns registers and returns how many are needed. The pass runs backwards, so a value takes a
/// register at its last use and frees it at the gate that sets the value.
fn allocate(gates: &mut [(Index, Node)], outputs: &mut [Index]) -> usize {
    const UNUSED: Index = Index::MAX;
    let (mut register_of, mut free, mut count) = (vec![UNUSED; gates.len()], Vec::new(), 0);
    let mut register = |node: Index, free: &mut Vec<Index>| {
        let held = &mut register_of[node as usize];
        if *held == UNUSED {
            *held = free.pop().unwrap_or(count);
            count = count.max(*held + 1);
        }
        *held
    };
    outputs.iter_mut().for_each(|output| *output = register(*output, &mut free));
    for (index, (to, node)) in gates.iter_mut().enumerate().rev() {
        *to = register(index as Index, &mut free);
        free.push(*to);
        node.operands().for_each(|operand| *operand = register(*operand, &mut free));
    }
    count as usize
}

impl<R: Ring> Circuit<R> {
    /// Evaluates the circuit and returns the output elements in order. `secret` and `public` hold
    /// the elements of the secret and public inputs, in order.
    pub fn evaluate(&self, secret: &[R], public: &[R]) -> Result<Vec<R>> {
        for (kind, wanted, found) in [
            ("secret", self.secret_elements, secret.len()),
            ("public", self.public_elements, public.len()),
        ] {
            if found != wanted {
                let message =
                    format!("the circuit has {wanted} {kind} input elements, got {found}");
                return Err(Error::invalid("witness", message));
            }
        }
        self.run(public, &mut Plain { secret })
    }

    /// The total number of elements in the secret inputs.
    pub fn secret_elements(&self) -> usize {
        self.secret_elements
    }

    /// The total number of elements in the public inputs.
    pub fn public_elements(&self) -> usize {
        self.public_elements
    }

    /// The total number of elements in the outputs.
    pub fn output_elements(&self) -> usize {
        self.outputs.len()
    }

    /// The number of multiplications, which are the AND gates of a Boolean circuit.
    pub fn multiplications(&self) -> usize {
        self.multiplications
    }

    /// The largest number of wires that are live at once.
    pub fn live_wires(&self) -> usize {
        self.registers
    }

    /// How many times a run calls [`Evaluator::checkpoint`].
    #[doc(hidden)]
    pub fn checkpoints(&self) -> usize {
        self.gates.len().div_ceil(GATES_PER_CHECKPOINT)
    }

    /// Each gate in order, with the register that it sets.
    #[doc(hidden)]
    pub fn gates(&self) -> &[(Index, Node)] {
        &self.gates
    }

    /// Each call to a core, in order.
    pub(crate) fn cores(&self) -> impl Iterator<Item = Core> {
        self.gates.iter().filter_map(|(_, node)| node.core())
    }

    #[doc(hidden)]
    pub fn constants(&self) -> &[R] {
        &self.constants
    }

    #[doc(hidden)]
    pub fn output_registers(&self) -> &[Index] {
        &self.outputs
    }

    #[doc(hidden)]
    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.gates[..])
            + size_of_val(&self.constants[..])
            + size_of_val(&self.outputs[..])
    }

    /// Runs every gate in order, and returns the output wires.
    // Inlined so that a vector evaluator's instruction set applies to the loop.
    #[doc(hidden)]
    #[inline(always)]
    pub fn run<E: Evaluator<R>>(&self, public: &[R], e: &mut E) -> Result<Vec<E::Wire>> {
        let mut registers = Wiped::new(self.registers, e.constant(R::default()));
        let (r, constants) = (&mut registers[..], &self.constants[..]);
        for gates in self.gates.chunks(GATES_PER_CHECKPOINT) {
            for &(to, node) in gates {
                // Most gates are additions, and a test for one is cheaper than a jump table.
                // Without `cold_path`, the compiler folds this test into the table.
                if let Node::Add(a, b) = node {
                    r[to as usize] = e.add(r[a as usize], r[b as usize]);
                    continue;
                }
                std::hint::cold_path();
                r[to as usize] = match node {
                    Node::Input(k) => e.input(k as usize),
                    Node::Public(k) => e.constant(public[k as usize]),
                    Node::Constant(k) => e.constant(constants[k as usize]),
                    Node::Add(a, b) => e.add(r[a as usize], r[b as usize]),
                    Node::Sub(a, b) => e.sub(r[a as usize], r[b as usize]),
                    Node::Mul(a, b) => e.mul(r[a as usize], r[b as usize]),
                    Node::Offset(a, k) => e.add(r[a as usize], e.constant(constants[k as usize])),
                    Node::Scale(a, k) => e.scale(r[a as usize], constants[k as usize]),
                    Node::Core(CoreStep::Argument(a)) => {
                        e.pass_to_core(r[a as usize]);
                        continue;
                    }
                    Node::Core(CoreStep::Run(core)) => {
                        e.run_core(core)?;
                        continue;
                    }
                    Node::Core(CoreStep::Result(k)) => e.core_result(k as usize),
                };
            }
            e.checkpoint()?;
        }
        Ok(self.outputs.iter().map(|&output| r[output as usize]).collect())
    }
}

struct Plain<'a, R> {
    secret: &'a [R],
}

impl<R: Ring> Evaluator<R> for Plain<'_, R> {
    type Wire = R;

    fn input(&self, index: usize) -> R {
        self.secret[index]
    }

    fn constant(&self, value: R) -> R {
        value
    }

    fn add(&self, a: R, b: R) -> R {
        a.plus(b)
    }

    fn sub(&self, a: R, b: R) -> R {
        a.minus(b)
    }

    fn scale(&self, a: R, factor: R) -> R {
        a.times(factor)
    }

    fn mul(&mut self, a: R, b: R) -> R {
        a.times(b)
    }
}
