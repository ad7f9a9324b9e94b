//! The verifier. A wire holds the shares of parties e and e + 1, whichever those are in each lane.

use proofmill_core::{Control, Result};

use super::adder::{multiply, one_carry};
use super::group::{Group, Role, Window};
use super::rows::gather;
use super::simd::{Kernel, MAX_LANES, Simd, Vector};
use super::{Engine, parallel};
use crate::Instance;
use crate::encoding::{Body, Layout, Response, nonzero_carry_in};
use crate::party::Party;

/// The only first message under which every response is consistent and gives the claimed output.
pub(super) fn recompute_first_message(
    engine: &Engine,
    instance: &Instance,
    body: &Body,
) -> Result<Vec<u8>> {
    engine.backend.run(Recompute { engine, instance, body })
}

struct Recompute<'a> {
    engine: &'a Engine<'a>,
    instance: &'a Instance<'a>,
    body: &'a Body<'a>,
}

impl Kernel for Recompute<'_> {
    type Output = Result<Vec<u8>>;

    fn run<S: Simd>(self, simd: S) -> Result<Vec<u8>> {
        let Self { engine, instance, body } = self;
        let (layout, lanes) = (&body.layout, S::V::LANES);
        assert_eq!(instance.output.len(), layout.output_bytes);
        let each = 3 * layout.announcement_bytes();
        let mut first_message = vec![0; body.responses.len() * each];
        let groups = body.responses.chunks(lanes).zip(first_message.chunks_mut(lanes * each));

        let threads = engine.control.threads();
        parallel::try_for_each(threads, groups.enumerate(), |(index, (responses, announced))| {
            let numbered = responses.iter().zip(index * lanes..);
            let identities: Vec<_> = numbered.map(|(z, r)| z.opened(&body.salt, r)).collect();
            simd.vectorize(
                #[inline(always)]
                || {
                    let verifier = Verifier::new(simd, engine.control, responses);
                    let mut group = Group::begin(simd, engine, layout, &identities, verifier);
                    let wires = instance.circuit.run(&mut group)?;
                    group.end();
                    group.role.check_carry_in()?;
                    for side in 0..2 {
                        let output: Vec<_> = wires.iter().map(|wire| wire[side]).collect();
                        let rows = announced.chunks_mut(each).zip(&identities);
                        let mut rows: Vec<_> = rows
                            .map(|(row, opened)| part(layout, row, opened[side].party))
                            .collect();
                        group.parties.announce(side, &output, &mut rows);
                    }
                    Ok(())
                },
            )?;
            for (row, response) in announced.chunks_mut(each).zip(responses) {
                announce_hidden(layout, instance.output, response, row);
            }
            Ok(())
        })?;
        Ok(first_message)
    }
}

/// One party's part of a repetition's first message.
fn part<'a>(layout: &Layout, row: &'a mut [u8], party: Party) -> &'a mut [u8] {
    &mut row[party as usize * layout.announcement_bytes()..][..layout.announcement_bytes()]
}

/// The hidden party's output share is the one that makes the three sum to the claimed output.
fn announce_hidden(layout: &Layout, output: &[u8], response: &Response, row: &mut [u8]) {
    let (e, size) = (response.challenge, layout.announcement_bytes());
    let parts = [e, e.next(), e.hidden()].map(|i| i as usize * size..(i as usize + 1) * size);
    let [first, second, hidden] = row.get_disjoint_mut(parts).expect("three distinct parties");
    let (share, commitment) = hidden.split_at_mut(layout.output_bytes);
    for (((share, y), first), second) in share.iter_mut().zip(output).zip(first).zip(second) {
        *share = y ^ *first ^ *second;
    }
    commitment.copy_from_slice(&response.hidden_commitment);
}

/// One group's verifier, and the rows that it reads opened views from.
struct Verifier<'a, S: Simd> {
    simd: S,
    control: &'a Control,
    gates: Vec<&'a [u8]>,
    shares: Vec<&'a [u8]>,
    /// For each side, all ones in the lanes where it is party 2.
    is_party_two: [S::V; 2],
    /// The OR of every adder's given carries.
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

    #[inline(always)]
    fn check_carry_in(&self) -> Result<()> {
        let mut lowest_bits = [0; 4 * MAX_LANES];
        (self.carries & self.simd.splat(1)).store(&mut lowest_bits);
        if lowest_bits == [0; 4 * MAX_LANES] { Ok(()) } else { Err(nonzero_carry_in()) }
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
}
