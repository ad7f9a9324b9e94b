//! The buffers that a witness passes through. Between proofs they hold only zeros.

use std::ops::Index;

use proofmill_core::Result;
use proofmill_gpu::{Commands, Context, fault};

use crate::field::Packed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Buffer {
    Upload,
    ColumnA,
    ColumnB,
    ColumnC,
    Scalars,
    Cursors,
    Entries,
    Heads,
    BucketsA,
    BucketsB,
    BucketsC,
    Download,
}

impl Buffer {
    pub(crate) const ALL: [Self; 12] = [
        Self::Upload,
        Self::ColumnA,
        Self::ColumnB,
        Self::ColumnC,
        Self::Scalars,
        Self::Cursors,
        Self::Entries,
        Self::Heads,
        Self::BucketsA,
        Self::BucketsB,
        Self::BucketsC,
        Self::Download,
    ];
}

/// The bytes of each [`Buffer`].
pub(crate) type Sizes = [usize; Buffer::ALL.len()];

pub(crate) struct Scratch(Vec<wgpu::Buffer>);

impl Index<Buffer> for Scratch {
    type Output = wgpu::Buffer;

    fn index(&self, buffer: Buffer) -> &wgpu::Buffer {
        &self.0[buffer as usize]
    }
}

impl Scratch {
    pub(crate) fn new(context: &Context, sizes: Sizes) -> Result<Self> {
        let allocate = |(buffer, bytes): (Buffer, usize)| match buffer {
            Buffer::Upload => context.for_upload(bytes),
            Buffer::Download => context.for_download(bytes),
            _ => context.storage(bytes),
        };
        Buffer::ALL.into_iter().zip(sizes).map(allocate).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn holds(&self, sizes: Sizes) -> bool {
        self.0.iter().zip(sizes).all(|(buffer, bytes)| buffer.size() >= bytes as u64)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.iter().map(|buffer| buffer.size() as usize).sum()
    }

    /// Writes `count` values to the start of a buffer. The device works on the earlier commands meanwhile.
    pub(crate) fn upload(
        &self,
        commands: &mut Commands,
        to: &wgpu::Buffer,
        count: usize,
        mut values: impl Iterator<Item = Packed>,
    ) -> Result<()> {
        let (upload, all_bytes) = (&self[Buffer::Upload], count * size_of::<Packed>());
        commands.begin("uploads");
        commands.submit()?;
        for start in (0..all_bytes).step_by(upload.size() as usize) {
            let bytes = (all_bytes - start).min(upload.size() as usize);
            let mut view = upload.get_mapped_range_mut(..).map_err(fault)?;
            let (room, _) = view.slice(..bytes).into_chunks();
            room.write_iter(values.by_ref().take(bytes / size_of::<Packed>()));
            drop(view);
            upload.unmap();
            commands.copy((upload, 0), (to, start), bytes);
            commands.map([upload], || ())?;
        }
        Ok(())
    }

    pub(crate) fn wipe(&self, context: &Context) -> Result<()> {
        context.wipe(&self.0)
    }
}
