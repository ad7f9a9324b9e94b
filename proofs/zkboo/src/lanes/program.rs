//! Runs a circuit on words or on bits for all groups, as the prover or the verifier.

use proofmill_circuit::ring::{self, Bit};
use proofmill_circuit::word;
use proofmill_core::{Result, parallel};
use proofmill_lanes::Simd;
use zeroize::Zeroizing;

use super::group::{Group, Role};
use super::sliced;
use crate::encoding::Layout;
use crate::reference::rings::elements;
use crate::transcript::Identity;
use crate::{Engine, Function};

pub(crate) enum Program<'a> {
    Words(&'a word::Circuit),
    /// A circuit on bits, with its public input.
    Bits(&'a ring::Circuit<Bit>, Zeroizing<Vec<Bit>>),
}

/// The result of running the circuit on plain values. The prover derives party 2's shares from
/// these values and the other two parties' shares.
#[derive(Default)]
pub(crate) struct Plain {
    /// The sum of the three views' gate outputs.
    pub(super) gates: Zeroizing<Vec<u8>>,
    pub(crate) output: Vec<u8>,
}

/// One group's work, before it starts.
pub(super) struct Task<'a, R, const N: usize> {
    pub(super) role: R,
    pub(super) lanes: Vec<[Identity<'a>; N]>,
    /// For each party, where each lane's output share and commitment go.
    pub(super) announcements: [Vec<&'a mut [u8]>; N],
}

impl<'a> Program<'a> {
    pub(crate) fn of(function: Function<'a>) -> Result<Option<Self>> {
        Ok(match function.downcast::<ring::Circuit<Bit>>() {
            Some(bits) => {
                Some(Self::Bits(bits, elements(function.public, bits.public_elements())?))
            }
            None => function.downcast().map(Self::Words),
        })
    }

    /// Runs all tasks. The prover gives its `input`, and gets the plain values back.
    pub(super) fn run<'t, S: Simd, R: Role<S, N> + Send, const N: usize>(
        &self,
        simd: S,
        engine: &Engine,
        layout: &Layout,
        input: Option<&[u8]>,
        tasks: impl ExactSizeIterator<Item = Task<'t, R, N>> + Send,
    ) -> Result<Plain> {
        let threads = engine.control.threads();
        let begin = |steps: usize| input.inspect(|_| engine.control.begin(steps as u64));
        match self {
            Self::Words(circuit) => {
                begin(tasks.len() * circuit.checkpoints());
                parallel::try_for_each(
                    threads,
                    tasks,
                    |Task { role, lanes, mut announcements }| {
                        simd.vectorize(
                            #[inline(always)]
                            || {
                                let mut group = Group::begin(simd, engine, layout, &lanes, role);
                                let wires = circuit.run(&mut group)?;
                                group.end();
                                group.announce(layout, &wires, &mut announcements)
                            },
                        )
                    },
                )?;
                let Some(input) = input else { return Ok(Plain::default()) };
                let trace = circuit.trace(input, engine.control)?;
                Ok(Plain { gates: trace.nonlinear, output: trace.output })
            }
            Self::Bits(circuit, public) => {
                // A smaller batch of groups costs as much in gates as a full one, but lets more
                // threads share the hashing.
                let count =
                    tasks.len().div_ceil(sliced::GROUPS).next_multiple_of(threads).min(tasks.len());
                let (groups_per_batch, mut tasks) = (tasks.len().div_ceil(count), tasks);
                let batches = (0..tasks.len().div_ceil(groups_per_batch))
                    .map(move |_| tasks.by_ref().take(groups_per_batch).collect());
                begin(batches.len() * circuit.checkpoints());
                // Every batch computes the plain values, and the first one keeps them.
                let mut plain = Plain::default();
                let mut keeper = input.map(|_| &mut plain);
                let batches = batches.map(move |batch| (batch, keeper.take()));
                parallel::try_for_each(threads, batches, |(batch, plain)| {
                    simd.vectorize(
                        #[inline(always)]
                        || sliced::run(simd, engine, layout, (circuit, public), plain, batch),
                    )
                })?;
                Ok(plain)
            }
        }
    }
}
