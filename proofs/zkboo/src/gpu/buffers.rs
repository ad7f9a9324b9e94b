//! The buffers of one stream. They are reused across dispatches, because creating them and pinning
//! the host memory takes longer than proving a batch.

use std::ops::Index;

use wgpu::BufferUsages as Usage;

use super::plan::{Buffer, Limits};

const MIN_BYTES: usize = 64 << 10;

pub(super) struct Buffers {
    all: [wgpu::Buffer; 9],
    bindings: wgpu::BindGroup,
}

impl Index<Buffer> for Buffers {
    type Output = wgpu::Buffer;

    fn index(&self, buffer: Buffer) -> &wgpu::Buffer {
        &self.all[buffer as usize]
    }
}

impl Buffers {
    pub(super) fn layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
        let entry = |&buffer: &Buffer| wgpu::BindGroupLayoutEntry {
            binding: buffer as u32,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage {
                    read_only: matches!(buffer, Buffer::Program | Buffer::Jobs),
                },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries: Vec<_> = Buffer::ALL[..Buffer::BOUND].iter().map(entry).collect();
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        })
    }

    /// Returns buffers of at least these sizes, reusing each old buffer that is large enough. The
    /// `Upload` buffer is mapped.
    pub(super) fn reserve(
        old: Option<Self>,
        (device, layout): (&wgpu::Device, &wgpu::BindGroupLayout),
        sizes: [usize; 9],
        limits: Limits,
    ) -> Self {
        let is_large_enough =
            |old: &Self, buffer: Buffer| old[buffer].size() >= sizes[buffer as usize] as u64;
        let old = match old {
            Some(old) if Buffer::ALL.iter().all(|&buffer| is_large_enough(&old, buffer)) => {
                return old;
            }
            old => old,
        };
        let all = Buffer::ALL.map(|buffer| {
            if let Some(old) = old.as_ref().filter(|old| is_large_enough(old, buffer)) {
                return old[buffer].clone();
            }
            let (usage, max_bytes) = match buffer {
                Buffer::Upload => (Usage::MAP_WRITE | Usage::COPY_SRC, limits.buffer),
                Buffer::Download => (Usage::MAP_READ | Usage::COPY_DST, limits.buffer),
                _ => (Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST, limits.binding),
            };
            let needed = sizes[buffer as usize].max(MIN_BYTES);
            device.create_buffer(&wgpu::BufferDescriptor {
                label: Some(&format!("{buffer:?}")),
                size: needed.next_power_of_two().min(max_bytes).max(needed) as u64,
                usage,
                mapped_at_creation: buffer == Buffer::Upload,
            })
        });
        let entries = all[..Buffer::BOUND].iter().zip(0..);
        let entries: Vec<_> = entries
            .map(|(buffer, binding)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        Self { all, bindings }
    }

    pub(super) fn bindings(&self) -> &wgpu::BindGroup {
        &self.bindings
    }

    pub(super) fn bytes(&self) -> u64 {
        self.all.iter().map(wgpu::Buffer::size).sum()
    }
}
