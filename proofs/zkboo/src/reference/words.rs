//! The linear (2,3)-decomposition over Z_2 (section 4.1.1), 32 wires at a time.

use proofmill_circuit::word::{Circuit, Evaluator};
use proofmill_lanes::Tape;

use proofmill_core::{Control, Result};

use crate::encoding::{Response, nonzero_carry_in};
use crate::function::{Decomposition, Run, Shape, View};
use crate::party::Party;
use crate::transcript::{BLOCK_BYTES, Identity};

/// One party's branch of the computation: its tape k, and its view w so far.
#[derive(Clone)]
pub(crate) struct Branch {
    pub(crate) input_share: Vec<u8>,
    /// One word per nonlinear gate. Everything else in a view follows from these words and the
    /// input share.
    pub(crate) gates: Vec<u8>,
    /// The paper's R(c): one random word per nonlinear gate.
    random: Vec<u8>,
    inputs_read: usize,
}

impl Branch {
    /// Draws the input share and the randomness from the party's tape. The caller replaces party
    /// 2's input share.
    pub(crate) fn new(circuit: &Circuit, identity: &Identity) -> Self {
        let mut tape = Tape::new(&identity.tape_key());
        let mut draw = |count: usize| {
            let mut bytes = vec![0; count.next_multiple_of(BLOCK_BYTES)];
            tape.fill(&mut bytes);
            bytes.truncate(count);
            bytes
        };
        let input_share = draw(circuit.input_bytes());
        let random = draw(4 * circuit.nonlinear_gates());
        Self { input_share, gates: Vec::new(), random, inputs_read: 0 }
    }
}

/// Share(x; k0, k1, k2): the three input shares sum to x.
pub(crate) fn share(x: &[u8], branches: &mut [Branch; 3]) {
    let [x0, x1] = [Party::Zero, Party::One].map(|i| &branches[i].input_share);
    branches[Party::Two].input_share = sum([x, x0, x1]);
}

/// Addition in Z_2, which is both the paper's Rec and its inverse.
pub(crate) fn sum([a, b, c]: [&[u8]; 3]) -> Vec<u8> {
    a.iter().zip(b).zip(c).map(|((a, b), c)| a ^ b ^ c).collect()
}

/// Runs N neighbouring branches: all three for the prover, and two for the verifier. The verifier
/// takes the second branch's nonlinear outputs from the proof, because they depend on the hidden
/// branch.
pub(crate) struct Parties<'a, const N: usize> {
    pub(crate) branches: [Branch; N],
    given: Option<&'a [u8]>,
    /// The OR of the lowest bit of the carries that the proof gives for each adder.
    carry_in: u32,
}

impl<'a, const N: usize> Parties<'a, N> {
    pub(crate) fn new(branches: [Branch; N], given: Option<&'a [u8]>) -> Self {
        assert_eq!(given.is_some(), N == 2);
        Self { branches, given, carry_in: 0 }
    }

    /// φ_i for a multiplication gate, on 32 bits side by side.
    pub(crate) fn multiply(&self, a: [u32; N], b: [u32; N]) -> [u32; N] {
        let c = self.branches[0].gates.len() / 4;
        let r = self.branches.each_ref().map(|branch| word(&branch.random, c));
        std::array::from_fn(|i| {
            let j = (i + 1) % N;
            (a[i] & b[i]) ^ (a[j] & b[i]) ^ (a[i] & b[j]) ^ r[i] ^ r[j]
        })
    }

    /// Shares of the carries into each bit of a + b: c' = (a ^ c)(b ^ c) ^ c, bit after bit.
    pub(crate) fn carries(&self, a: [u32; N], b: [u32; N], carry_in: [u32; N]) -> [u32; N] {
        (0..31).fold(self.or_given(carry_in), |c, bit| {
            let next = self.xor(self.multiply(self.xor(a, c), self.xor(b, c)), c);
            self.or_given(std::array::from_fn(|i| c[i] | (next[i] >> bit & 1) << (bit + 1)))
        })
    }

    /// Appends a nonlinear gate's output to each view.
    pub(crate) fn record(&mut self, output: [u32; N]) -> [u32; N] {
        for (branch, word) in self.branches.iter_mut().zip(output) {
            branch.gates.extend(word.to_le_bytes());
        }
        output
    }

    fn or_given(&self, mut shares: [u32; N]) -> [u32; N] {
        if let Some(given) = self.given {
            shares[1] = word(given, self.branches[0].gates.len() / 4);
        }
        shares
    }
}

/// Linear gates act on each share separately. A constant goes into all three shares, because c ^ c
/// ^ c = c.
impl<const N: usize> Evaluator for Parties<'_, N> {
    type Word = [u32; N];

    fn input(&mut self) -> [u32; N] {
        self.branches.each_mut().map(|branch| {
            branch.inputs_read += 1;
            word(&branch.input_share, branch.inputs_read - 1)
        })
    }

    fn constant(&self, value: u32) -> [u32; N] {
        [value; N]
    }

    fn xor(&self, a: [u32; N], b: [u32; N]) -> [u32; N] {
        std::array::from_fn(|i| a[i] ^ b[i])
    }

    fn mask(&self, a: [u32; N], mask: u32) -> [u32; N] {
        a.map(|a| a & mask)
    }

    fn rotate_right(&self, a: [u32; N], by: u32) -> [u32; N] {
        a.map(|a| a.rotate_right(by))
    }

    fn shift_right(&self, a: [u32; N], by: u32) -> [u32; N] {
        a.map(|a| a >> by)
    }

    fn and(&mut self, a: [u32; N], b: [u32; N]) -> [u32; N] {
        self.record(self.or_given(self.multiply(a, b)))
    }

    fn add(&mut self, a: [u32; N], b: [u32; N]) -> [u32; N] {
        let carries = self.record(self.carries(a, b, [0; N]));
        self.carry_in |= carries[1] & 1;
        self.xor(self.xor(a, b), carries)
    }
}

/// Output_i: each branch's share of the output wires.
fn output_shares<const N: usize>(wires: &[[u32; N]]) -> [Vec<u8>; N] {
    std::array::from_fn(|i| wires.iter().flat_map(|wire| wire[i].to_le_bytes()).collect())
}

/// The little-endian word at `index`, with zeros past the end.
fn word(bytes: &[u8], index: usize) -> u32 {
    bytes[4 * index..].iter().take(4).rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
}

impl<const N: usize> Parties<'_, N> {
    pub(crate) fn finish(self, wires: &[[u32; N]]) -> Run<N> {
        let view = |branch: Branch| View {
            input_share: branch.input_share.into(),
            gates: branch.gates.into(),
        };
        (self.branches.map(view), output_shares(wires))
    }
}

impl Decomposition for Circuit {
    fn shape(&self) -> Shape {
        Shape {
            input_bits: 8 * self.input_bytes(),
            gate_bits: 32 * self.nonlinear_gates(),
            output_bits: 8 * self.output_bytes(),
        }
    }

    fn output(&self, _: &[u8], x: &[u8]) -> Result<Vec<u8>> {
        Ok(self.trace(x, &Control::default())?.output)
    }

    fn run_all(&self, _: &[u8], x: &[u8], parties: &[Identity; 3]) -> Result<Run<3>> {
        let mut branches = parties.map(|party| Branch::new(self, &party));
        share(x, &mut branches);
        let mut run = Parties::new(branches, None);
        let wires = self.run(&mut run)?;
        Ok(run.finish(&wires))
    }

    fn run_opened(&self, _: &[u8], opened: &[Identity; 2], z: &Response) -> Result<Run<2>> {
        let branches = opened.map(|identity| {
            let mut branch = Branch::new(self, &identity);
            if identity.party == Party::Two {
                branch.input_share = z.input_share.to_vec();
            }
            branch
        });
        let mut run = Parties::new(branches, Some(z.gates));
        let wires = self.run(&mut run)?;
        if run.carry_in != 0 {
            return Err(nonzero_carry_in());
        }
        Ok(run.finish(&wires))
    }

    fn third_share(&self, y: &[u8], [a, b]: &[Vec<u8>; 2]) -> Result<Vec<u8>> {
        Ok(sum([y, a, b]))
    }
}
