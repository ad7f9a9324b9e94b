//! Builds a rank-1 constraint system, or the values of its wires.
//!
//! One walk over a circuit does either, so the two cannot disagree. No key holds the constraints:
//! they are built again from its circuit, and their order is part of the key's format.

use ark_ff::Field;
use proofmill_core::{Code, Error, Result, Wiped};
use proofmill_snark::{Entry, Shape};

/// About 40 blocks of SHA-256, and a proving key of 1.2 GB.
const MAX_CONSTRAINTS: usize = 1 << 21;

pub(super) type Wire = u32;
/// The wire that is always 1. The public ones follow it.
pub(super) const ONE: Wire = 0;
/// Wires, each with its coefficient.
pub(super) type Sum<F> = [(Wire, F)];

pub(super) struct Builder<F: Copy> {
    pub(super) wires: usize,
    pub(super) rows: usize,
    /// Empty for the prover.
    pub(super) entries: Vec<Entry<F>>,
    records_entries: bool,
    /// The wires' values, which only the prover has. The buffer never grows, so no unwiped copy is left.
    pub(super) values: Option<Wiped<F>>,
}

impl<F: Field> Builder<F> {
    /// Creates a builder that records the constraints.
    pub(super) fn constraining(public: usize) -> Self {
        Self::start(public, None, true)
    }

    /// Creates a builder that only counts the constraints.
    pub(super) fn counting(public: usize) -> Self {
        Self::start(public, None, false)
    }

    /// Creates a builder that computes the values of this many wires.
    pub(super) fn solving(public: &[F], wires: usize) -> Self {
        let mut values = Wiped::new(wires, F::ZERO);
        values[0] = F::ONE;
        values[1..=public.len()].copy_from_slice(public);
        Self::start(public.len(), Some(values), false)
    }

    /// Each public wire gets a row of its own, or a proof could be moved to another value of one that
    /// no constraint uses, such as the context.
    fn start(public: usize, values: Option<Wiped<F>>, records_entries: bool) -> Self {
        let mut builder =
            Self { wires: 1 + public, rows: 0, entries: Vec::new(), records_entries, values };
        (1..=public as Wire).for_each(|wire| builder.enforce(&[(wire, F::ONE)], &[], &[]));
        builder
    }

    /// A new secret wire. Only the prover asks for its value.
    pub(super) fn wire(&mut self, value: impl FnOnce(&[F]) -> F) -> Wire {
        if let Some(values) = &mut self.values {
            values[self.wires] = value(values);
        }
        self.wires += 1;
        self.wires as Wire - 1
    }

    /// `a · b = c`.
    pub(super) fn enforce(&mut self, a: &Sum<F>, b: &Sum<F>, c: &Sum<F>) {
        if self.records_entries && self.rows <= MAX_CONSTRAINTS {
            let row = self.rows as u32;
            for (matrix, sum) in [a, b, c].into_iter().enumerate() {
                let terms = sum.iter().filter(|(_, coefficient)| *coefficient != F::ZERO);
                self.entries.extend(terms.map(|&(wire, coefficient)| Entry {
                    row,
                    matrix: matrix as u8,
                    wire,
                    coefficient,
                }));
            }
        }
        self.rows += 1;
    }

    /// Replaces the newest wire with a public wire. Only the last constraint may use the newest wire.
    pub(super) fn publish_the_last_wire(&mut self, public: Wire) {
        self.wires -= 1;
        let (last, row) = (self.wires as Wire, self.rows as u32 - 1);
        let entries = self.entries.iter_mut().rev().take_while(|entry| entry.row == row);
        entries.filter(|entry| entry.wire == last).for_each(|entry| entry.wire = public);
    }

    pub(super) fn shape(&self, public_wires: usize) -> Shape {
        Shape { wires: self.wires, public_wires, rows: self.rows.next_power_of_two() }
    }

    pub(super) fn check_size(&self) -> Result<()> {
        if self.rows > MAX_CONSTRAINTS {
            let message =
                format!("the circuit has over {MAX_CONSTRAINTS} constraints, the limit of a setup");
            return Err(Error::new(Code::LimitExceeded, message).in_field("circuit"));
        }
        Ok(())
    }
}

pub(super) fn value_of<F: Field>(sum: &Sum<F>, values: &[F]) -> F {
    sum.iter().map(|&(wire, coefficient)| coefficient * values[wire as usize]).sum()
}
