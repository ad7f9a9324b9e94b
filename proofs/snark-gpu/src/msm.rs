//! One MSM on the device. `kernels/msm.wgsl` explains the method and its terms.

use std::marker::PhantomData;

use ark_bn254::{Fq, g1, g2};
use ark_ec::short_weierstrass::Projective;
use ark_ff::{AdditiveGroup, Field as _};
use proofmill_gpu::{Access, Commands, Context, Kernels, Launch};

use crate::field::{self, Field, LIMBS, Packed};

/// How many items a thread adds up. A longer segment makes fewer heads, and also fewer threads.
const SEGMENT: usize = 32;
/// A scalar has 254 bits, and its last digit may carry.
const SCALAR_BITS: usize = 255;
/// With 17 bits, a scalar has exactly 15 digits.
const MAX_WINDOW_BITS: usize = 17;
pub(crate) const ENTRY_BYTES: usize = 8;
/// Each includes the product's share of the sums and differences around it.
const STEPS_PER_PRODUCT: usize = 300;

/// G1 or G2.
pub(crate) trait Group:
    proofmill_msm::Group<BaseField: ark_ff::Field<BasePrimeField = Fq>>
{
    /// The WGSL for the coordinates.
    const SOURCE: &str;
    /// How many elements of the prime field a coordinate has.
    const DEGREE: usize;
    /// The products in the prime field for adding a key's point to a sum, and for adding two sums.
    const PRODUCTS: [usize; 2];

    const POINT_BYTES: usize = 2 * Self::DEGREE * size_of::<Packed>();
    const SUM_BYTES: usize = 4 * Self::DEGREE * 4 * LIMBS;
}

impl Group for g1::Config {
    const SOURCE: &str = include_str!("kernels/g1.wgsl");
    const DEGREE: usize = 1;
    const PRODUCTS: [usize; 2] = [10, 14];
}

impl Group for g2::Config {
    const SOURCE: &str = include_str!("kernels/g2.wgsl");
    const DEGREE: usize = 2;
    const PRODUCTS: [usize; 2] = [28, 40];
}

/// How an MSM's scalars are cut into digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Windows {
    pub(crate) bits: usize,
    sum_bytes: usize,
}

impl Windows {
    pub(crate) fn new<G: Group>(bits: usize) -> Self {
        Self { bits, sum_bytes: G::SUM_BYTES }
    }

    /// The windows that take the fewest products for this many points, and whose buckets fit in `room` bytes.
    pub(crate) fn best<G: Group>(points: usize, room: usize) -> Self {
        let [of_a_point, of_a_sum] = G::PRODUCTS;
        let products = |it: &Self| it.count() * points * of_a_point + 2 * it.buckets() * of_a_sum;
        let all = (2..=MAX_WINDOW_BITS).map(Self::new::<G>);
        let fitting = all.filter(|windows| windows.bucket_bytes() <= room);
        fitting.min_by_key(products).unwrap_or(Self::new::<G>(2))
    }

    pub(crate) fn count(self) -> usize {
        SCALAR_BITS.div_ceil(self.bits)
    }

    fn buckets(self) -> usize {
        self.count() << (self.bits - 1)
    }

    pub(crate) fn bucket_bytes(self) -> usize {
        self.buckets() * self.sum_bytes
    }

    pub(crate) fn cursor_bytes(self) -> usize {
        4 * (1 + self.buckets())
    }

    /// The size of the heads of all levels, for a part of this many points.
    pub(crate) fn head_bytes(self, points: usize) -> usize {
        self.threads_by_level(points).sum::<usize>() * (4 + self.sum_bytes)
    }

    /// The size of what the host reads: one sum for each bit of each window.
    pub(crate) fn result_bytes(self) -> usize {
        self.bits * self.count() * self.sum_bytes
    }

    /// The host does not know how many digits are 0, so it starts enough threads for none to be.
    fn threads_by_level(self, points: usize) -> impl Iterator<Item = usize> {
        let first = (points * self.count()).div_ceil(SEGMENT);
        std::iter::successors(Some(first), |&threads| {
            (threads > 1).then(|| threads.div_ceil(SEGMENT))
        })
    }
}

#[derive(Clone, Copy)]
enum Kernel {
    ConvertPoints,
    CountEntries,
    ReserveEntries,
    WriteEntries,
    AddEntries,
    AddHeads,
    Fold,
}

/// The kernels' names, in the order of [`Kernel`].
const NAMES: [&str; 7] = [
    "convert_points",
    "count_entries",
    "reserve_entries",
    "write_entries",
    "add_entries",
    "add_heads",
    "fold",
];

/// The kernels for one group.
pub(crate) struct MsmKernels<G>(Kernels, PhantomData<fn() -> G>);

impl<G: Group> MsmKernels<G> {
    pub(crate) fn compile(context: &Context) -> Self {
        let source = [
            &format!("const SEGMENT = {SEGMENT}u;\n"),
            &field::source::<Fq>(),
            G::SOURCE,
            include_str!("kernels/curve.wgsl"),
            include_str!("kernels/msm.wgsl"),
        ];
        let mut buffers = [Access::ReadWrite; 6];
        buffers[1] = Access::Read;
        Self(Kernels::compile(context, &source.concat(), &NAMES, &buffers, 8), PhantomData)
    }
}

/// The fields of the kernels' `Step` struct that only some kernels read.
#[derive(Clone, Copy, Default)]
struct Step {
    first_scalar: usize,
    entries_per_item: usize,
    read_at: usize,
    write_at: usize,
    span: usize,
}

/// One MSM with its buffers. The buckets must start as zeros. MSMs may share all other buffers.
pub(crate) struct Msm<'a, G> {
    pub(crate) kernels: &'a MsmKernels<G>,
    pub(crate) windows: Windows,
    pub(crate) scalars: &'a wgpu::Buffer,
    pub(crate) cursors: &'a wgpu::Buffer,
    pub(crate) entries: &'a wgpu::Buffer,
    pub(crate) heads: &'a wgpu::Buffer,
    pub(crate) buckets: &'a wgpu::Buffer,
}

impl<G: Group> Msm<'_, G> {
    /// Prepares a buffer of points that has just been uploaded.
    pub(crate) fn convert(&self, commands: &mut Commands, points: &wgpu::Buffer) {
        let (buffers, elements) = (self.bind(points), points.size() as usize / size_of::<Packed>());
        self.run(commands, &buffers, Kernel::ConvertPoints, elements, Step::default());
    }

    /// Adds a buffer of points to the buckets. Their scalars start at the index `first_scalar`.
    pub(crate) fn add(&self, commands: &mut Commands, points: &wgpu::Buffer, first_scalar: usize) {
        let (buffers, count) = (self.bind(points), points.size() as usize / G::POINT_BYTES);
        let mut step = Step { first_scalar, entries_per_item: 1, ..Step::default() };
        commands.begin("sorting");
        commands.clear(self.cursors, self.windows.cursor_bytes());
        self.run(commands, &buffers, Kernel::CountEntries, count, step);
        self.run(commands, &buffers, Kernel::ReserveEntries, self.windows.buckets(), step);
        self.run(commands, &buffers, Kernel::WriteEntries, count, step);

        commands.begin(if G::DEGREE == 1 { "G1 buckets" } else { "G2 buckets" });
        for (level, threads) in self.windows.threads_by_level(count).enumerate() {
            let kernel = if level == 0 { Kernel::AddEntries } else { Kernel::AddHeads };
            self.run(commands, &buffers, kernel, threads, step);
            step.entries_per_item *= SEGMENT;
            (step.read_at, step.write_at) = (step.write_at, step.write_at + threads);
        }
    }

    /// Folds the buckets, and copies what [`total`] needs to an offset in `download`.
    pub(crate) fn finish(&self, commands: &mut Commands, (download, at): (&wgpu::Buffer, usize)) {
        // Folding reads no points, so any buffer can stand in for them.
        let (buffers, windows) = (self.bind(self.entries), self.windows);
        commands.begin("folding");
        for (blocks, bit) in (1..).zip((0..windows.bits - 1).rev()) {
            let step = Step { span: windows.count() << bit, ..Step::default() };
            self.run(commands, &buffers, Kernel::Fold, blocks * step.span, step);
        }
        let bytes = windows.count() * G::SUM_BYTES;
        for row in 0..windows.bits {
            let bucket = (1 << row) / 2;
            commands.copy((self.buckets, bucket * bytes), (download, at + row * bytes), bytes);
        }
    }

    fn bind(&self, points: &wgpu::Buffer) -> wgpu::BindGroup {
        let Self { scalars, cursors, entries, heads, buckets, .. } = *self;
        self.kernels.0.bind([points, scalars, cursors, entries, heads, buckets])
    }

    fn run(
        &self,
        commands: &mut Commands,
        buffers: &wgpu::BindGroup,
        kernel: Kernel,
        threads: usize,
        Step { first_scalar, entries_per_item, read_at, write_at, span }: Step,
    ) {
        let (bits, count) = (self.windows.bits, self.windows.count());
        let fields =
            [threads, bits, count, first_scalar, entries_per_item, read_at, write_at, span];
        let products = match kernel {
            Kernel::ConvertPoints | Kernel::ReserveEntries => 1,
            // An atomic addition costs about as much as a product.
            Kernel::CountEntries | Kernel::WriteEntries => count,
            Kernel::AddEntries => SEGMENT * G::PRODUCTS[0],
            Kernel::AddHeads => SEGMENT * G::PRODUCTS[1],
            Kernel::Fold => G::PRODUCTS[1],
        };
        let (steps, fields) = (products * STEPS_PER_PRODUCT, &fields.map(|field| field as u32));
        commands.run(
            &self.kernels.0,
            buffers,
            Launch { kernel: kernel as usize, threads, steps, fields },
        );
    }
}

/// Finishes an MSM from what [`Msm::finish`] copied. Row 0 has each window's total, and row `k + 1` the sum for its bit `k`.
pub(crate) fn total<G: Group>(windows: Windows, result: &[u8]) -> Projective<G> {
    let unscale = Fq::ONE / Fq::radix();
    let sum_at = |row: usize, window: usize| {
        let bytes = &result[(row * windows.count() + window) * G::SUM_BYTES..][..G::SUM_BYTES];
        let mut elements = bytes
            .as_chunks::<{ 4 * LIMBS }>()
            .0
            .iter()
            .map(|&limbs| Fq::from_limbs(&bytemuck::cast::<_, [u32; LIMBS]>(limbs)) * unscale);
        let [x, y, zz, zzz] = [(); 4].map(|()| {
            let coordinate = elements.by_ref().take(G::DEGREE);
            G::BaseField::from_base_prime_field_elems(coordinate).expect("a whole coordinate")
        });
        Projective::<G>::new_unchecked(x * zz, y * zzz, zz)
    };
    let mut total = Projective::ZERO;
    for window in (0..windows.count()).rev() {
        total.double_in_place();
        for row in (1..windows.bits).rev() {
            total = total.double() + sum_at(row, window);
        }
        // Bucket 0 is for the size 1, so every bucket counts once more.
        total += sum_at(0, window);
    }
    total
}
