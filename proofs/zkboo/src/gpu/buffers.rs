//! The buffers of one stream. They are reused across dispatches, because creating them and pinning
//! the host memory takes longer than proving a batch.

use std::ops::Index;

use proofmill_core::Result;
use proofmill_gpu::{Context, Kernels};

use super::plan::Buffer;

const MIN_BYTES: usize = 64 << 10;

pub(super) struct Buffers {
    all: Vec<wgpu::Buffer>,
    bindings: wgpu::BindGroup,
}

impl Index<Buffer> for Buffers {
    type Output = wgpu::Buffer;

    fn index(&self, buffer: Buffer) -> &wgpu::Buffer {
        &self.all[buffer as usize]
    }
}

impl Buffers {
    /// Returns buffers of at least these sizes, reusing each old buffer that is large enough. The
    /// `Upload` buffer is mapped.
    pub(super) fn reserve(
        old: Option<Self>,
        context: &Context,
        kernels: &Kernels,
        sizes: [usize; 9],
    ) -> Result<Self> {
        let is_large_enough =
            |old: &Self, buffer: Buffer| old[buffer].size() >= sizes[buffer as usize] as u64;
        let old = match old {
            Some(old) if Buffer::ALL.iter().all(|&buffer| is_large_enough(&old, buffer)) => {
                return Ok(old);
            }
            old => old,
        };
        let reserve = |buffer: Buffer| {
            if let Some(old) = old.as_ref().filter(|old| is_large_enough(old, buffer)) {
                return Ok(old[buffer].clone());
            }
            let needed = sizes[buffer as usize].max(MIN_BYTES);
            let within = |limit: usize| needed.next_power_of_two().min(limit).max(needed);
            match buffer {
                Buffer::Upload => context.for_upload(within(context.limits.buffer)),
                Buffer::Download => context.for_download(within(context.limits.buffer)),
                _ => context.storage(within(context.limits.binding)),
            }
        };
        let all = Buffer::ALL.into_iter().map(reserve).collect::<Result<Vec<_>>>()?;
        Ok(Self { bindings: kernels.bind(&all[..Buffer::BOUND]), all })
    }

    pub(super) fn bindings(&self) -> &wgpu::BindGroup {
        &self.bindings
    }

    pub(super) fn bytes(&self) -> u64 {
        self.all.iter().map(wgpu::Buffer::size).sum()
    }
}
