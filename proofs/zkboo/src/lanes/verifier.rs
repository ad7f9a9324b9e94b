//! The verifier. A wire holds the shares of parties e and e + 1, where e is each lane's own
//! challenge.

use proofmill_core::{Control, Result};
use proofmill_lanes::rows::gather;
use proofmill_lanes::{Kernel, MAX_LANES, Simd, Vector};

use super::adder::{multiply, one_carry};
use super::group::{Role, Window};
use super::program::{Program, Task};
use crate::encoding::{Body, Layout, Response, nonzero_carry_in};
use crate::party::Party;
use crate::{Engine, Instance};

pub(crate) fn recompute_first_message(
    engine: &Engine,
    instance: &Instance,
    program: &Program,
    body: &Body,
) -> Result<Vec<u8>> {
    assert_eq!(instance.output.len(), body.layout.output_bytes);
    let mut first_message = engine.backend.run(Recompute { engine, program, body })?;
    let rows = first_message.chunks_mut(3 * body.layout.announcement_bytes());
    for (row, response) in rows.zip(&body.responses) {
        announce_hidden(&body.layout, instance.output, response, row);
    }
    Ok(first_message)
}

/// Recomputes the first message, except for the hidden parties' parts.
struct Recompute<'a> {
    engine: &'a Engine<'a>,
    program: &'a Program<'a>,
    body: &'a Body<'a>,
}

impl Kernel for Recompute<'_> {
    type Output = Result<Vec<u8>>;

    fn run<S: Simd>(self, simd: S) -> Result<Vec<u8>> {
        let Self { engine, program, body } = self;
        let (layout, lanes) = (&body.layout, S::V::LANES);
        let each = 3 * layout.announcement_bytes();
        let mut first_message = vec![0; body.responses.len() * each];
        let groups = body.responses.chunks(lanes).zip(first_message.chunks_mut(lanes * each));
        let tasks = groups.enumerate().map(|(index, (responses, announced))| {
            let rows = announced.chunks_mut(each).zip(responses);
            let (first, second) =
                rows.map(|(row, z)| parts(layout, z, row)).map(|[a, b, _]| (a, b)).unzip();
            Task {
                role: Verifier::new(simd, engine.control, responses),
                lanes: responses
                    .iter()
                    .zip(index * lanes..)
                    .map(|(z, r)| z.opened(&body.salt, r))
                    .collect(),
                announcements: [first, second],
            }
        });
        program.run(simd, engine, layout, None, tasks)?;
        Ok(first_message)
    }
}

/// Splits a repetition's first message into the parts of the two opened parties and of the hidden
/// party, in that order.
fn parts<'a>(layout: &Layout, response: &Response, row: &'a mut [u8]) -> [&'a mut [u8]; 3] {
    let (e, size) = (response.challenge, layout.announcement_bytes());
    let ranges = [e, e.next(), e.hidden()].map(|i| i as usize * size..(i as usize + 1) * size);
    row.get_disjoint_mut(ranges).expect("three distinct parties")
}

/// Fills in the hidden party's part. Its output share is the value that makes the three shares sum
/// to the claimed output.
fn announce_hidden(layout: &Layout, output: &[u8], response: &Response, row: &mut [u8]) {
    let [first, second, hidden] = parts(layout, response, row);
    let (share, commitment) = hidden.split_at_mut(layout.output_bytes);
    for (((share, y), first), second) in share.iter_mut().zip(output).zip(first).zip(second) {
        *share = y ^ *first ^ *second;
    }
    commitment.copy_from_slice(&response.hidden_commitment);
}

/// One group's verifier, with the rows from which it reads opened views.
struct Verifier<'a, S: Simd> {
    simd: S,
    control: &'a Control,
    gates: Vec<&'a [u8]>,
    shares: Vec<&'a [u8]>,
    /// For each of the two opened parties, all ones in the lanes where that party is party 2.
    is_party_two: [S::V; 2],
    /// The OR of the carries that the proof gives for every adder.
    carries: S::V,
}

impl<'a, S: Simd> Verifier<'a, S> {
    #[inline(always)]
    fn new(simd: S, control: &'a Control, responses: &[Response<'a>]) -> Self {
        let [first, second] = [Party::Two, Party::One].map(|challenge| {
            let mut lanes = [[0; 4]; MAX_LANES];
            for (lane, response) in lanes.iter_mut().zip(responses) {
                *lane = if response.challenge == challenge { [0xff; 4] } else { [0; 4] };
            }
            lanes
        });
        Self {
            simd,
            control,
            gates: responses.iter().map(|response| response.gates).collect(),
            shares: responses.iter().map(|response| response.input_share).collect(),
            is_party_two: [simd.load(first.as_flattened()), simd.load(second.as_flattened())],
            carries: simd.splat(0),
        }
    }
}

impl<S: Simd> Role<S, 2> for Verifier<'_, S> {
    #[inline(always)]
    fn share_input(
        &mut self,
        window: &mut Window<S::V, 2>,
        offset: usize,
        mask: &[u32; 16],
    ) -> [[S::V; 2]; 16] {
        let mut given = [self.simd.splat(0); 16];
        gather(self.simd, &mut given, &self.shares, offset);
        let mut wires = [[self.simd.splat(0); 2]; 16];
        for at in 0..16 {
            for (side, is_party_two) in self.is_party_two.into_iter().enumerate() {
                let drawn = window.tape[side][at] & self.simd.splat(mask[at]);
                window.view[side][at] = drawn ^ (is_party_two & (drawn ^ given[at]));
                wires[at][side] = window.view[side][at];
            }
        }
        wires
    }

    #[inline(always)]
    fn begin_gates(&mut self, window: &mut Window<S::V, 2>, offset: usize) {
        gather(self.simd, &mut window.view[1], &self.gates, offset);
    }

    #[inline(always)]
    fn and(&mut self, w: &mut Window<S::V, 2>, at: usize, a: [S::V; 2], b: [S::V; 2]) -> [S::V; 2] {
        w.view[0][at] = multiply(a, b, [w.tape[0][at], w.tape[1][at]]);
        [w.view[0][at], w.view[1][at]]
    }

    #[inline(always)]
    fn add(&mut self, w: &mut Window<S::V, 2>, at: usize, a: [S::V; 2], b: [S::V; 2]) -> [S::V; 2] {
        let (p, given) = ([a[0] ^ b[0], a[1] ^ b[1]], w.view[1][at]);
        self.carries = self.carries | given;
        w.view[0][at] = one_carry(multiply(a, b, [w.tape[0][at], w.tape[1][at]]), p, given);
        [p[0] ^ w.view[0][at], p[1] ^ given]
    }

    #[inline(always)]
    fn checkpoint(&self) -> Result<()> {
        self.control.proceed()
    }

    #[inline(always)]
    fn shares(wire: [S::V; 2]) -> [S::V; 2] {
        wire
    }

    #[inline(always)]
    fn check(&self) -> Result<()> {
        let mut lowest_bits = [0; 4 * MAX_LANES];
        (self.carries & self.simd.splat(1)).store(&mut lowest_bits);
        if lowest_bits == [0; 4 * MAX_LANES] { Ok(()) } else { Err(nonzero_carry_in()) }
    }
}
