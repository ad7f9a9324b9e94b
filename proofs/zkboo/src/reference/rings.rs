//! The linear (2,3)-decomposition over any ring (section 4.1.1).

use std::array;

use proofmill_circuit::ring::{Circuit, Evaluator, Ring, element_at, pack, unpack};
use proofmill_core::{Error, Result};
use proofmill_lanes::Tape;
use zeroize::Zeroizing;

use crate::encoding::Response;
use crate::function::{Decomposition, Run, Shape, View};
use crate::party::Party;
use crate::transcript::{BLOCK_BYTES, Identity};

type Elements<R> = Zeroizing<Vec<R>>;

pub(crate) fn elements<R: Ring>(bytes: &[u8], count: usize) -> Result<Elements<R>> {
    unpack(bytes, count).ok_or_else(|| Error::malformed("a value is not in the circuit's ring"))
}

/// Draws uniform elements from whole blocks of a tape. Bit patterns that are not elements are
/// skipped.
pub(crate) fn draw<R: Ring>(tape: &mut Tape, count: usize) -> Elements<R> {
    let mut drawn = Zeroizing::new(Vec::with_capacity(count));
    while drawn.len() < count {
        let missing = count - drawn.len();
        let mut bytes =
            Zeroizing::new(vec![0; (missing * R::BITS).div_ceil(8).next_multiple_of(BLOCK_BYTES)]);
        tape.fill(&mut bytes);
        let patterns = 0..8 * bytes.len() / R::BITS;
        drawn.extend(patterns.filter_map(|index| element_at::<R>(&bytes, index)).take(missing));
    }
    drawn
}

/// One party's branch of the computation.
pub(crate) struct Branch<R: Ring> {
    party: Party,
    input_share: Elements<R>,
    /// The paper's R(c): one random element per multiplication.
    random: Elements<R>,
    pub(crate) gates: Elements<R>,
}

/// Runs N neighbouring branches: all three for the prover, and two for the verifier. The verifier
/// takes the second branch's products from the proof, because they depend on the hidden branch.
pub(crate) struct Parties<R: Ring, const N: usize> {
    pub(crate) branches: [Branch<R>; N],
    given: Option<Elements<R>>,
}

impl<R: Ring, const N: usize> Parties<R, N> {
    /// Draws each party's input share and randomness from its tape. The caller replaces party 2's
    /// input share.
    fn new(circuit: &Circuit<R>, identities: &[Identity; N], given: Option<Elements<R>>) -> Self {
        let branch = |identity: &Identity| {
            let mut tape = Tape::new(&identity.tape_key());
            Branch {
                party: identity.party,
                input_share: draw(&mut tape, circuit.secret_elements()),
                random: draw(&mut tape, circuit.multiplications()),
                gates: Vec::with_capacity(circuit.multiplications()).into(),
            }
        };
        Self { branches: identities.each_ref().map(branch), given }
    }

    pub(crate) fn finish(&self, wires: &[[R; N]]) -> Run<N> {
        let view = |branch: &Branch<R>| View {
            input_share: pack(&branch.input_share),
            gates: pack(&branch.gates),
        };
        let output = |i| pack(&wires.iter().map(|wire| wire[i]).collect::<Vec<_>>()).to_vec();
        (self.branches.each_ref().map(view), array::from_fn(output))
    }
}

impl<R: Ring> Parties<R, 3> {
    /// Share(x; k0, k1, k2): the three input shares sum to x.
    pub(crate) fn sharing(circuit: &Circuit<R>, x: &[R], identities: &[Identity; 3]) -> Self {
        let mut parties = Self::new(circuit, identities, None);
        let [zero, one, two] = &mut parties.branches;
        for (k, share) in two.input_share.iter_mut().enumerate() {
            *share = x[k].minus(zero.input_share[k]).minus(one.input_share[k]);
        }
        parties
    }
}

impl<R: Ring, const N: usize> Evaluator<R> for Parties<R, N> {
    type Wire = [R; N];

    fn input(&self, index: usize) -> [R; N] {
        self.branches.each_ref().map(|branch| branch.input_share[index])
    }

    /// Shares a constant as c, c and -c. These sum to c in every ring, and in Z_2 all three are
    /// equal.
    fn constant(&self, c: R) -> [R; N] {
        self.branches
            .each_ref()
            .map(|branch| if branch.party == Party::Two { R::default().minus(c) } else { c })
    }

    fn add(&self, a: [R; N], b: [R; N]) -> [R; N] {
        array::from_fn(|i| a[i].plus(b[i]))
    }

    fn sub(&self, a: [R; N], b: [R; N]) -> [R; N] {
        array::from_fn(|i| a[i].minus(b[i]))
    }

    fn scale(&self, a: [R; N], factor: R) -> [R; N] {
        a.map(|a| a.times(factor))
    }

    /// φ_i for a multiplication gate: a_i b_i + a_j b_i + a_i b_j + R_i(c) - R_j(c), with j = i + 1.
    fn mul(&mut self, a: [R; N], b: [R; N]) -> [R; N] {
        let c = self.branches[0].gates.len();
        let r = self.branches.each_ref().map(|branch| branch.random[c]);
        let product = array::from_fn(|i| match ((i + 1) % N, &self.given) {
            (0, Some(given)) => given[c],
            (j, _) => a[i].plus(a[j]).times(b[i]).plus(a[i].times(b[j])).plus(r[i]).minus(r[j]),
        });
        self.branches.iter_mut().zip(product).for_each(|(branch, share)| branch.gates.push(share));
        product
    }
}

impl<R: Ring> Decomposition for Circuit<R> {
    fn shape(&self) -> Shape {
        Shape {
            input_bits: R::BITS * self.secret_elements(),
            gate_bits: R::BITS * self.multiplications(),
            output_bits: R::BITS * self.output_elements(),
        }
    }

    fn output(&self, public: &[u8], x: &[u8]) -> Result<Vec<u8>> {
        let (x, public) =
            (elements(x, self.secret_elements())?, elements(public, self.public_elements())?);
        Ok(pack(&self.evaluate(&x, &public)?).to_vec())
    }

    fn run_all(&self, public: &[u8], x: &[u8], parties: &[Identity; 3]) -> Result<Run<3>> {
        let mut run = Parties::sharing(self, &elements(x, self.secret_elements())?, parties);
        let wires = self.run(&elements(public, self.public_elements())?, &mut run)?;
        Ok(run.finish(&wires))
    }

    fn run_opened(&self, public: &[u8], opened: &[Identity; 2], z: &Response) -> Result<Run<2>> {
        let mut run = Parties::new(self, opened, Some(elements(z.gates, self.multiplications())?));
        for branch in run.branches.iter_mut().filter(|branch| branch.party == Party::Two) {
            branch.input_share = elements(z.input_share, self.secret_elements())?;
        }
        let wires = self.run(&elements(public, self.public_elements())?, &mut run)?;
        Ok(run.finish(&wires))
    }

    fn third_share(&self, y: &[u8], shares: &[Vec<u8>; 2]) -> Result<Vec<u8>> {
        let mut rest = elements::<R>(y, self.output_elements())?;
        for share in shares {
            let share = elements(share, rest.len())?;
            rest.iter_mut().zip(share.iter()).for_each(|(rest, &share)| *rest = rest.minus(share));
        }
        Ok(pack(&rest).to_vec())
    }
}
