//! One proof's work on the device, and what the device keeps between proofs.

use std::ops::Range;
use std::sync::Arc;

use ark_bn254::{Bn254, g1, g2};
use ark_ff::BigInt;
use proofmill_core::{Result, Wiped};
use proofmill_gpu::{Commands, Context, Fault, Stream, fault};
use proofmill_msm::PointList;
use proofmill_snark::{ScalarField, Sums};

use crate::Key;
use crate::cache::{Cache, Item, List};
use crate::field::{Packed, packed};
use crate::msm::{self, Group, Msm, MsmKernels, Windows};
use crate::plan::Plan;
use crate::rows::Rows;
use crate::scratch::{Buffer, Scratch};
use crate::transforms::{Roots, Transforms};

/// The size of the buffer that an injected fault asks for.
const IMPOSSIBLE_BYTES: usize = isize::MAX as usize;

pub(crate) struct AllKernels {
    pub(crate) transforms: Transforms,
    pub(crate) g1: MsmKernels<g1::Config>,
    pub(crate) g2: MsmKernels<g2::Config>,
}

#[derive(Default)]
pub(crate) struct Session {
    pub(crate) scratch: Option<Scratch>,
    pub(crate) cache: Cache,
    /// The memory that the buffers were planned for. Other memory gives other parts.
    memory_bytes: usize,
    /// Set from just before an allocation until it has succeeded.
    pub(crate) is_allocating: bool,
}

impl Stream for Session {
    type Kernels = AllKernels;
    const NEEDS_64_BITS: bool = true;

    fn compile(context: &Context) -> AllKernels {
        AllKernels {
            transforms: Transforms::compile(context),
            g1: MsmKernels::compile(context),
            g2: MsmKernels::compile(context),
        }
    }

    fn wipe(&self, context: &Context) -> Result<()> {
        self.scratch.as_ref().map_or(Ok(()), |scratch| scratch.wipe(context))
    }
}

/// One proof, as the device gets it.
pub(crate) struct Job<'a> {
    pub(crate) key: &'a Arc<Key>,
    pub(crate) plan: &'a Plan,
    pub(crate) wires: &'a [BigInt<4>],
    pub(crate) rows: &'a Rows,
    pub(crate) injected: Option<Fault>,
}

/// What the device gives back for the three sums.
pub(crate) struct Folded {
    windows: [Windows; 3],
    bytes: Wiped<u8>,
}

impl Folded {
    pub(crate) fn sums(&self) -> Sums<Bn254> {
        let [a, b, c] = self.windows;
        let (first, rest) = self.bytes.split_at(a.result_bytes());
        let (second, third) = rest.split_at(b.result_bytes());
        Sums { a: msm::total(a, first), b: msm::total(b, second), c: msm::total(c, third) }
    }
}

impl Session {
    /// Leaves nothing of the witness on the device, if it succeeds.
    pub(crate) fn prove(
        &mut self,
        commands: &mut Commands,
        kernels: &AllKernels,
        job: &Job,
    ) -> Result<Folded> {
        let (context, plan, mut sizes) = (commands.context, job.plan, job.plan.sizes());
        if self.memory_bytes != plan.memory_bytes {
            *self = Self { memory_bytes: plan.memory_bytes, ..Self::default() };
        }
        let kept = self.scratch.take().filter(|scratch| scratch.holds(sizes));
        let scratch_bytes = kept.as_ref().map_or(sizes.iter().sum(), Scratch::bytes);
        self.cache.select(job.key, plan.cache_bytes(scratch_bytes));

        let kept = kept.filter(|_| job.injected != Some(Fault::Allocation));
        if job.injected == Some(Fault::Allocation) {
            sizes[Buffer::Heads as usize] = IMPOSSIBLE_BYTES;
        }
        self.is_allocating = true;
        let scratch = &*self.scratch.insert(kept.map_or_else(|| Scratch::new(context, sizes), Ok)?);
        self.is_allocating = false;

        let Self { cache, is_allocating, .. } = self;
        let mut work = Work { commands, kernels, scratch, cache, is_allocating, job };
        work.transform()?;
        work.multiply()?;
        work.commands.begin("nothing");
        work.commands.spoil(job.injected);

        let download = &scratch[Buffer::Download];
        work.commands.map([download], || ())?;
        let bytes = download.get_mapped_range(..).map_err(fault)?.to_vec();
        let folded = Folded { windows: plan.windows, bytes: Wiped::from_vec(bytes, 0) };
        scratch.wipe(context).map(|()| folded)
    }
}

struct Work<'a, 'c> {
    commands: &'a mut Commands<'c>,
    kernels: &'a AllKernels,
    scratch: &'a Scratch,
    cache: &'a mut Cache,
    is_allocating: &'a mut bool,
    job: &'a Job<'a>,
}

impl<'a> Work<'a, '_> {
    /// Leaves the quotient in the first column, unless the host has computed it.
    fn transform(&mut self) -> Result<()> {
        let Rows::Sides(pieces) = self.job.rows else { return Ok(()) };
        let (rows, scratch) = (self.job.plan.rows, self.scratch);
        let [down, up] = [Roots::Down, Roots::Up].map(|roots| {
            self.of_the_key(Item::Roots(roots), roots.count(rows), || roots.values(rows), |_, _| ())
        });
        let columns = [Buffer::ColumnA, Buffer::ColumnB, Buffer::ColumnC].map(|it| &scratch[it]);
        let roots = [down?, up?];
        for (side, column) in columns[..2].iter().enumerate() {
            let values = pieces.iter().flat_map(|piece| piece.iter());
            let values = values.map(|sides| packed(&sides[side].held()));
            scratch.upload(self.commands, column, rows, values)?;
        }
        self.commands.begin("transforms");
        self.kernels.transforms.quotient(self.commands, rows, &roots, columns);
        Ok(())
    }

    /// Runs the three MSMs, and copies their results to the buffer for the download.
    fn multiply(&mut self) -> Result<()> {
        let (Job { key, plan, wires, rows, .. }, scratch) = (self.job, self.scratch);
        let a = self.msm(&self.kernels.g1, plan.windows[0], Buffer::BucketsA);
        let b = self.msm(&self.kernels.g2, plan.windows[1], Buffer::BucketsB);
        let c = self.msm(&self.kernels.g1, plan.windows[2], Buffer::BucketsC);
        let (scalars, [l, h]) = (&scratch[Buffer::Scalars], [0, 1].map(|at| &key.c.lists()[at]));

        for part in plan.parts(wires.len()) {
            let values = wires[part.clone()].iter().map(packed);
            scratch.upload(self.commands, scalars, part.len(), values)?;
            self.add(&a, (List::A, &key.a.lists()[0]), &part, part.start)?;
            self.add(&b, (List::B, &key.b.lists()[0]), &part, part.start)?;
            self.add(&c, (List::L, l), &part, part.start)?;
        }
        match rows {
            Rows::Sides(_) => {
                let c = Msm { scalars: &scratch[Buffer::ColumnA], ..c };
                plan.parts(key.rows).try_for_each(|part| self.add(&c, (List::H, h), &part, 0))?;
            }
            Rows::Quotient(pieces) => {
                let mut values = pieces.iter().flat_map(|piece| piece.iter()).map(packed);
                for part in plan.parts(key.rows) {
                    scratch.upload(self.commands, scalars, part.len(), &mut values)?;
                    self.add(&c, (List::H, h), &part, part.start)?;
                }
            }
        }

        let (download, bytes) =
            (&scratch[Buffer::Download], plan.windows.map(Windows::result_bytes));
        a.finish(self.commands, (download, 0));
        b.finish(self.commands, (download, bytes[0]));
        c.finish(self.commands, (download, bytes[0] + bytes[1]));
        Ok(())
    }

    fn msm<G>(&self, kernels: &'a MsmKernels<G>, windows: Windows, buckets: Buffer) -> Msm<'a, G> {
        let [scalars, cursors, entries, heads, buckets] =
            [Buffer::Scalars, Buffer::Cursors, Buffer::Entries, Buffer::Heads, buckets]
                .map(|buffer| &self.scratch[buffer]);
        Msm { kernels, windows, scalars, cursors, entries, heads, buckets }
    }

    /// Adds a list's points in one part to an MSM, whose buffer of scalars begins at the position `scalars_start`.
    fn add<G: Group>(
        &mut self,
        msm: &Msm<G>,
        (name, list): (List, &PointList<G>),
        part: &Range<usize>,
        scalars_start: usize,
    ) -> Result<()> {
        let positions = part.start.max(list.positions().start)..part.end;
        if positions.is_empty() {
            return Ok(());
        }
        let (item, first_scalar) =
            (Item::Points(name, part.start), positions.start - scalars_start);
        let (values, _) = list.bytes_at(positions).as_chunks();
        let convert = |commands: &mut Commands, points: &_| msm.convert(commands, points);
        let points = self.of_the_key(item, values.len(), || values.iter().copied(), convert)?;
        if self.job.injected == Some(Fault::DamagedKey) && name == List::L {
            self.commands.clear(&points, points.size() as usize);
        }
        msm.add(self.commands, &points, first_scalar);
        Ok(())
    }

    /// Returns a buffer of `count` values that belongs to the key. If the cache lacks it, it is uploaded and then prepared.
    fn of_the_key<I: Iterator<Item = Packed>>(
        &mut self,
        item: Item,
        count: usize,
        values: impl FnOnce() -> I,
        prepare: impl FnOnce(&mut Commands, &wgpu::Buffer),
    ) -> Result<wgpu::Buffer> {
        let bytes = match (self.job.injected, item) {
            (Some(Fault::KeyAllocation), Item::Points(List::L, _)) => IMPOSSIBLE_BYTES,
            _ => count * size_of::<Packed>(),
        };
        self.cache.get(item, bytes, || {
            *self.is_allocating = true;
            let buffer = self.commands.context.storage(bytes)?;
            *self.is_allocating = false;
            self.scratch.upload(self.commands, &buffer, count, values())?;
            prepare(self.commands, &buffer);
            // A cancellation drops whatever is not submitted, and the cache must not keep half a buffer.
            self.commands.submit().map(|()| buffer)
        })
    }
}
