//! Fits a proof into the memory that the prover may use on the device.
//!
//! An MSM runs in *parts*, so that no buffer grows with the key. The transforms need whole columns. If those do not fit, the host
//! computes the quotient. The memory that is left keeps keys.

use std::ops::Range;

use ark_bn254::{g1, g2};

use crate::Key;
use crate::field::Packed;
use crate::msm::{ENTRY_BYTES, Group, Windows};
use crate::scratch::{Buffer, Sizes};
use crate::transforms::Roots;

/// A part of this many points gives a large GPU enough threads.
const MAX_PART: usize = 1 << 20;
/// A buffer must hold one item of whatever it is bound as, even if a proof does not use it.
const MIN_BUFFER_BYTES: usize = 1024;
const MAX_UPLOAD_BYTES: usize = 32 << 20;
/// No buffer of an MSM takes more than this fraction of the memory. Together they then take under a half.
const BUFFERS_IN_MEMORY: usize = 16;

pub(crate) struct Plan {
    pub(crate) memory_bytes: usize,
    /// The windows for the sums A, B and C.
    pub(crate) windows: [Windows; 3],
    /// The most points in a part.
    part: usize,
    /// How many rows the device transforms. This is 0 if the host does.
    pub(crate) rows: usize,
}

impl Plan {
    pub(crate) fn new(key: &Key, memory_bytes: usize, binding_bytes: usize) -> Self {
        let room = binding_bytes.min(memory_bytes / BUFFERS_IN_MEMORY);
        let windows = [
            Windows::best::<g1::Config>(key.a.count(), room),
            Windows::best::<g2::Config>(key.b.count(), room),
            Windows::best::<g1::Config>(key.c.count(), room),
        ];
        let longest = key.rows.max(key.a.lists()[0].positions().end);
        let column = key.rows * size_of::<Packed>();
        let transforms = 3 * column + Self::root_bytes(key.rows);
        let has_room = column <= binding_bytes && transforms <= memory_bytes / 2;
        let rows = if has_room { key.rows } else { 0 };

        let mut plan = Self { memory_bytes, windows, part: longest.min(MAX_PART), rows };
        while plan.part > 1 && plan.largest_buffer_of_a_part() > room {
            plan.part = plan.part.div_ceil(2);
        }
        plan
    }

    /// Splits the positions below `count` into parts.
    pub(crate) fn parts(&self, count: usize) -> impl Iterator<Item = Range<usize>> {
        (0..count).step_by(self.part).map(move |start| start..count.min(start + self.part))
    }

    pub(crate) fn sizes(&self) -> Sizes {
        let largest = |bytes: &dyn Fn(Windows) -> usize| self.windows.map(bytes).into_iter().max();
        Buffer::ALL.map(|buffer| {
            let bytes = match buffer {
                Buffer::Upload => Some(self.point_bytes().min(MAX_UPLOAD_BYTES)),
                Buffer::ColumnA | Buffer::ColumnB | Buffer::ColumnC => {
                    Some(self.rows * size_of::<Packed>())
                }
                Buffer::Scalars => Some(self.part * size_of::<Packed>()),
                Buffer::Cursors => largest(&Windows::cursor_bytes),
                Buffer::Entries => largest(&|windows| self.part * windows.count() * ENTRY_BYTES),
                Buffer::Heads => largest(&|windows| windows.head_bytes(self.part)),
                Buffer::BucketsA => Some(self.windows[0].bucket_bytes()),
                Buffer::BucketsB => Some(self.windows[1].bucket_bytes()),
                Buffer::BucketsC => Some(self.windows[2].bucket_bytes()),
                Buffer::Download => Some(self.windows.map(Windows::result_bytes).iter().sum()),
            };
            bytes.unwrap_or(0).max(MIN_BUFFER_BYTES)
        })
    }

    /// The memory for keys, beside scratch buffers of this size. Points that are not kept need room too: one part's in use,
    /// and the next part's on its way.
    pub(crate) fn cache_bytes(&self, scratch_bytes: usize) -> usize {
        self.memory_bytes.saturating_sub(scratch_bytes + 2 * self.point_bytes())
    }

    fn root_bytes(rows: usize) -> usize {
        (Roots::Down.count(rows) + Roots::Up.count(rows)) * size_of::<Packed>()
    }

    fn point_bytes(&self) -> usize {
        self.part * g2::Config::POINT_BYTES
    }

    fn largest_buffer_of_a_part(&self) -> usize {
        let sizes = self.sizes();
        self.point_bytes().max(sizes[Buffer::Entries as usize]).max(sizes[Buffer::Heads as usize])
    }
}
