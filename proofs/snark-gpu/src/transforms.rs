//! The quotient's values, from two columns on the device.

use ark_bn254::Fr;
use ark_ff::{Field as _, PrimeField};
use proofmill_gpu::{Access, Commands, Context, Kernels, Launch};
use proofmill_snark::{ScalarField, reversed_powers, root_of_unity};

use crate::field::{self, Field, Packed, packed};

const STEPS_PER_THREAD: usize = 700;

#[derive(Clone, Copy)]
enum Kernel {
    Multiply,
    Down,
    Shift,
    Up,
    Combine,
}

/// The two tables of roots of unity, which are also called twiddles.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Roots {
    Down,
    Up,
}

impl Roots {
    pub(crate) fn count(self, rows: usize) -> usize {
        if self == Self::Down { rows.div_ceil(2) } else { rows }
    }

    pub(crate) fn values(self, rows: usize) -> impl Iterator<Item = Packed> {
        let (root, ratio) = (root_of_unity::<Fr>(2 * rows), Fr::radix_ratio());
        let base = if self == Self::Down { Fr::ONE / root.square() } else { root };
        let powers = reversed_powers(base, self.count(rows));
        powers.into_iter().map(move |power| packed(&(power * ratio).held()))
    }
}

pub(crate) struct Transforms(Kernels);

impl Transforms {
    pub(crate) fn compile(context: &Context) -> Self {
        let source = field::source::<Fr>() + include_str!("kernels/transforms.wgsl");
        let names = ["multiply", "down", "shift", "up", "combine"];
        let buffers = [Access::Read, Access::ReadWrite, Access::ReadWrite, Access::ReadWrite];
        Self(Kernels::compile(context, &source, &names, &buffers, 11))
    }

    /// The columns `a` and `b` have the rows' two sides, as arkworks holds them. Leaves the quotient's plain values in `a`.
    pub(crate) fn quotient(
        &self,
        commands: &mut Commands,
        rows: usize,
        [down, up]: &[wgpu::Buffer; 2],
        [a, b, c]: [&wgpu::Buffer; 3],
    ) {
        let mut run = |kernel, buffers: &_, threads: usize, half: usize, factor: Fr| {
            let factor: [u32; 8] = bytemuck::cast(packed(&factor.into_bigint()));
            // The 0 is padding, which WGSL puts before a vector.
            let fields = &[&[threads as u32, half as u32, 0][..], &factor].concat();
            let launch =
                Launch { kernel: kernel as usize, threads, steps: STEPS_PER_THREAD, fields };
            commands.run(&self.0, buffers, launch);
        };
        let (in_order, unused) = (self.0.bind([up, a, b, c]), Fr::ONE);
        run(Kernel::Multiply, &in_order, rows, 0, unused);
        for [first, second, third] in [[a, b, c], [b, c, a], [c, a, b]] {
            let [down, up] = [down, up].map(|roots| self.0.bind([roots, first, second, third]));
            let halves = (0..rows.ilog2()).map(|level| 1 << level);
            halves.clone().rev().for_each(|half| run(Kernel::Down, &down, rows / 2, half, unused));
            run(Kernel::Shift, &up, rows, 0, Fr::radix() / Fr::from(rows as u64));
            halves.for_each(|half| run(Kernel::Up, &up, rows / 2, half, unused));
        }
        // The sides were never converted, so the device took each for a smaller number. A product has that error twice.
        run(Kernel::Combine, &in_order, rows, 0, Fr::radix_ratio().square());
    }
}
