//! An open device. wgpu's errors are returned as values.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use proofmill_core::{Code, Control, Error, Result};
use wgpu::{BufferUsages as Usage, ErrorFilter};

use crate::{Commands, Limits, clock};

/// A device that has not answered within this time counts as lost.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A software adapter compiles each kernel in its first submission.
const SOFTWARE_TIMEOUT: Duration = Duration::from_secs(300);

/// An open device.
pub struct Context {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) timeout: Duration,
    /// The sizes that buffers must keep to.
    pub limits: Limits,
}

/// Creates the error for a GPU failure. wgpu writes each cause on its own line, so the lines are
/// joined.
pub fn fault(why: impl Display) -> Error {
    let why = why.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    Error::new(Code::NoGpu, format!("the GPU failed: {why}"))
}

impl Context {
    pub(crate) fn open(
        adapter: &wgpu::Adapter,
        features: wgpu::Features,
        limits: Limits,
    ) -> Result<Self> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: features
                | wgpu::Features::IMMEDIATES
                | adapter.features() & clock::FEATURES,
            required_limits: adapter.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) =
            pollster::block_on(adapter.request_device(&descriptor)).map_err(fault)?;
        // wgpu panics on an uncaptured error by default. Every call that matters goes through
        // `checked`, so other errors can be ignored.
        device.on_uncaptured_error(Arc::new(drop));
        let is_software = adapter.get_info().device_type == wgpu::DeviceType::Cpu;
        let timeout = if is_software { SOFTWARE_TIMEOUT } else { TIMEOUT };
        Ok(Self { device, queue, timeout, limits })
    }

    /// Runs `work`, and fails if wgpu reports an error for any call that this thread made meanwhile.
    pub(crate) fn checked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let scopes = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
            .map(|filter| self.device.push_error_scope(filter));
        let outcome = work();
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        errors.first().map_or(outcome, |why| Err(fault(why)))
    }

    /// Allocates a buffer for kernels. It starts as zeros.
    pub fn storage(&self, bytes: usize) -> Result<wgpu::Buffer> {
        self.buffer(bytes, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST)
    }

    /// Allocates a buffer that the host writes. It starts mapped. Secrets must go through such a buffer, because
    /// nothing clears the one behind wgpu's `write_buffer`.
    pub fn for_upload(&self, bytes: usize) -> Result<wgpu::Buffer> {
        self.buffer(bytes, Usage::MAP_WRITE | Usage::COPY_SRC)
    }

    /// Allocates a buffer that the host reads.
    pub fn for_download(&self, bytes: usize) -> Result<wgpu::Buffer> {
        self.buffer(bytes, Usage::MAP_READ | Usage::COPY_DST)
    }

    pub(crate) fn buffer(&self, bytes: usize, usage: Usage) -> Result<wgpu::Buffer> {
        let mapped_at_creation = usage.contains(Usage::MAP_WRITE);
        let descriptor =
            wgpu::BufferDescriptor { label: None, size: bytes as u64, usage, mapped_at_creation };
        self.checked(|| Ok(self.device.create_buffer(&descriptor)))
    }

    /// Copies a whole buffer to the host. This leaves copies behind, so it is not for secrets.
    pub fn read(&self, buffer: &wgpu::Buffer) -> Result<Vec<u8>> {
        let (host, control) = (self.for_download(buffer.size() as usize)?, Control::default());
        let mut commands = Commands::new(self, &control);
        commands.copy((buffer, 0), (&host, 0), buffer.size() as usize);
        commands.map([&host], || ())?;
        Ok(host.get_mapped_range(..).map_err(fault)?.to_vec())
    }

    /// Overwrites buffers with zeros, and waits for that. They may be of any kind, and mapped or not. Afterwards only
    /// those for uploads are mapped.
    pub fn wipe<'a>(&self, buffers: impl IntoIterator<Item = &'a wgpu::Buffer>) -> Result<()> {
        let control = Control::default();
        let mut commands = Commands::new(self, &control);
        for buffer in buffers {
            // Unmapping a buffer that is not mapped is an error, and a harmless one.
            self.checked(|| {
                buffer.unmap();
                Ok(())
            })
            .ok();
            if buffer.usage().contains(Usage::MAP_WRITE) {
                commands.map([buffer], || ())?;
                buffer.get_mapped_range_mut(..).map_err(fault)?.slice(..).fill(0);
            } else {
                commands.clear(buffer, buffer.size() as usize);
            }
        }
        commands.map([], || ())
    }
}
