//! The prover. A wire holds party 0's share, party 1's share and the plain value. Party 2's share
//! is the XOR of the three.
//!
//! Party 0's view is written straight into the proof, where the opened view belongs. Party 1's view
//! is kept aside, and party 2's view is rebuilt if the challenge asks for it.

use proofmill_core::{Control, Result};
use proofmill_lanes::rows::{scatter, word};
use proofmill_lanes::{Kernel, Simd, Vector};

use super::adder::{multiply, two_carries};
use super::group::{Role, Window};
use super::program::{Plain, Program, Task};
use super::scratch::ScratchBuffer;
use crate::encoding::{Layout, OPENING_HEAD_BYTES, opening_head, preamble};
use crate::party::Party;
use crate::transcript::Coins;
use crate::{Engine, Instance};

/// The views of every repetition.
pub(crate) struct Committed {
    layout: Layout,
    plain: Plain,
    file: Vec<u8>,
    body_start: usize,
    /// For each repetition, party 1's gate outputs and then party 2's input share.
    aside: ScratchBuffer,
}

/// Runs every repetition, and returns the first message with the views.
pub(crate) fn commit(
    engine: &Engine,
    instance: &Instance,
    program: &Program,
    input: &[u8],
    coins: &Coins,
) -> Result<(Vec<u8>, Committed)> {
    let layout = Layout::new(instance.function.circuit, coins.repetitions());
    let body_start = instance.header.len();
    let mut file = vec![0; body_start + layout.max_body_bytes() as usize];
    file[..body_start].copy_from_slice(instance.header);
    let aside = ScratchBuffer::new(layout.repetitions as usize * aside_bytes(&layout));
    let mut out = Committed { layout, plain: Plain::default(), file, body_start, aside };
    let first_message =
        engine.backend.run(Commit { engine, program, input, coins, out: &mut out })?;
    Ok((first_message, out))
}

/// The size of one repetition's row in `aside`. At least one byte, so that an empty circuit also
/// has a row per repetition.
fn aside_bytes(layout: &Layout) -> usize {
    (layout.gate_bytes + layout.input_bytes).max(1)
}

impl Committed {
    /// The circuit's output on the prover's input.
    pub(crate) fn output(&self) -> &[u8] {
        &self.plain.output
    }

    /// Opens the challenged parties, and returns the finished file.
    pub(crate) fn respond(
        mut self,
        coins: &Coins,
        first_message: &[u8],
        challenge: &[Party],
    ) -> Vec<u8> {
        let layout = &self.layout;
        let (start, rest) = self.file[self.body_start..].split_at_mut(layout.preamble_bytes());
        start.copy_from_slice(&preamble(&coins.salt, challenge));
        let (openings, mut shares) = rest.split_at_mut(challenge.len() * layout.opening_bytes());

        let rows = openings
            .chunks_exact_mut(layout.opening_bytes())
            .zip(self.aside.0.chunks_exact(aside_bytes(layout)))
            .zip(first_message.chunks_exact(3 * layout.announcement_bytes()));
        for (repetition, (((opening, aside), announced), &e)) in rows.zip(challenge).enumerate() {
            let hidden = &announced[e.hidden() as usize * layout.announcement_bytes()..];
            let commitment = &hidden[layout.output_bytes..layout.announcement_bytes()];
            let seeds = [e, e.next()].map(|party| coins.identity(repetition, party).seed);
            let (head, gates) = opening.split_at_mut(OPENING_HEAD_BYTES);
            head.copy_from_slice(&opening_head(commitment, seeds));

            let (party_one, input_share) = aside.split_at(layout.gate_bytes);
            match e.next() {
                Party::Zero => {}
                Party::One => gates.copy_from_slice(party_one),
                Party::Two => {
                    for ((zero, one), plain) in
                        gates.iter_mut().zip(party_one).zip(&*self.plain.gates)
                    {
                        *zero ^= one ^ plain;
                    }
                }
            }
            if e.opens_input_share() {
                let (share, rest) = shares.split_at_mut(layout.input_bytes);
                share.copy_from_slice(&input_share[..layout.input_bytes]);
                shares = rest;
            }
        }
        let unused = shares.len();
        self.file.truncate(self.file.len() - unused);
        self.file
    }
}

struct Commit<'a> {
    engine: &'a Engine<'a>,
    program: &'a Program<'a>,
    input: &'a [u8],
    coins: &'a Coins,
    out: &'a mut Committed,
}

impl Kernel for Commit<'_> {
    type Output = Result<Vec<u8>>;

    fn run<S: Simd>(self, simd: S) -> Result<Vec<u8>> {
        let Self { engine, program, input, coins, out } = self;
        let (layout, lanes, control) = (&out.layout, S::V::LANES, engine.control);
        let each = 3 * layout.announcement_bytes();
        let mut first_message = vec![0; layout.repetitions as usize * each];
        let openings = &mut out.file[out.body_start + layout.preamble_bytes()..];
        let groups = (first_message.chunks_mut(lanes * each))
            .zip(out.aside.0.chunks_mut(lanes * aside_bytes(layout)))
            .zip(openings.chunks_mut(lanes * layout.opening_bytes()));

        let tasks = groups.enumerate().map(|(index, ((announced, aside), openings))| {
            let rows = || Vec::with_capacity(lanes);
            let role = Prover { simd, control, input, gates: [rows(), rows()], shares: rows() };
            let mut task = Task {
                role,
                lanes: Vec::with_capacity(lanes),
                announcements: [rows(), rows(), rows()],
            };
            let views = aside
                .chunks_mut(aside_bytes(layout))
                .zip(openings.chunks_mut(layout.opening_bytes()));
            for ((aside, opening), repetition) in views.zip(index * lanes..) {
                let (gates, share) = aside.split_at_mut(layout.gate_bytes);
                task.lanes.push(coins.identities(repetition));
                task.role.gates[0].push(&mut opening[OPENING_HEAD_BYTES..]);
                task.role.gates[1].push(gates);
                task.role.shares.push(share);
            }
            for (part, row) in announced.chunks_mut(layout.announcement_bytes()).enumerate() {
                task.announcements[part % 3].push(row);
            }
            task
        });
        out.plain = program.run(simd, engine, layout, Some(input), tasks)?;
        Ok(first_message)
    }
}

/// One group's prover, with the rows to which it writes views.
struct Prover<'a, S> {
    simd: S,
    control: &'a Control,
    input: &'a [u8],
    gates: [Vec<&'a mut [u8]>; 2],
    shares: Vec<&'a mut [u8]>,
}

/// The three parties' shares of a wire.
#[inline(always)]
fn shares<V: Vector>([zero, one, plain]: [V; 3]) -> [V; 3] {
    [zero, one, zero ^ one ^ plain]
}

#[inline(always)]
fn record<V: Vector>(window: &mut Window<V, 3>, at: usize, wire: [V; 3]) -> [V; 3] {
    [window.view[0][at], window.view[1][at], window.view[2][at]] = shares(wire);
    wire
}

/// Returns the shares of a & b for parties 0 and 1.
#[inline(always)]
fn products<V: Vector>(window: &Window<V, 3>, at: usize, a: [V; 3], b: [V; 3]) -> [V; 2] {
    let (a, b) = (shares(a), shares(b));
    let r = [window.tape[0][at], window.tape[1][at], window.tape[2][at]];
    [
        multiply([a[0], a[1]], [b[0], b[1]], [r[0], r[1]]),
        multiply([a[1], a[2]], [b[1], b[2]], [r[1], r[2]]),
    ]
}

impl<S: Simd> Role<S, 3> for Prover<'_, S> {
    #[inline(always)]
    fn share_input(
        &mut self,
        window: &mut Window<S::V, 3>,
        offset: usize,
        mask: &[u32; 16],
    ) -> [[S::V; 3]; 16] {
        let mut wires = [[self.simd.splat(0); 3]; 16];
        for at in 0..16 {
            let plain = word(self.input, offset / 4 + at);
            let mask = self.simd.splat(mask[at]);
            let (zero, one) = (window.tape[0][at] & mask, window.tape[1][at] & mask);
            wires[at] = record(window, at, [zero, one, self.simd.splat(plain)]);
        }
        scatter(self.simd, &window.view[2], &mut self.shares, offset);
        wires
    }

    #[inline(always)]
    fn end_gates(&mut self, window: &Window<S::V, 3>, offset: usize) {
        for (view, rows) in window.view.iter().zip(&mut self.gates) {
            scatter(self.simd, view, rows, offset);
        }
    }

    #[inline(always)]
    fn and(&mut self, w: &mut Window<S::V, 3>, at: usize, a: [S::V; 3], b: [S::V; 3]) -> [S::V; 3] {
        let [zero, one] = products(w, at, a, b);
        record(w, at, [zero, one, a[2] & b[2]])
    }

    #[inline(always)]
    fn add(&mut self, w: &mut Window<S::V, 3>, at: usize, a: [S::V; 3], b: [S::V; 3]) -> [S::V; 3] {
        let p = [a[0] ^ b[0], a[1] ^ b[1], a[2] ^ b[2]];
        let sum = a[2].wrapping_add(b[2]);
        let carry = sum ^ p[2];
        let [zero, one] = two_carries(products(w, at, a, b), shares(p), carry);
        record(w, at, [zero, one, carry]);
        [p[0] ^ zero, p[1] ^ one, sum]
    }

    #[inline(always)]
    fn checkpoint(&self) -> Result<()> {
        self.control.advance(1);
        self.control.proceed()
    }

    #[inline(always)]
    fn shares(wire: [S::V; 3]) -> [S::V; 3] {
        shares(wire)
    }
}
