//! An open device with its compiled kernels. wgpu's errors are returned as values.

use std::fmt::Display;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use proofmill_core::{Code, Error, Result};
use wgpu::ErrorFilter;

use super::buffers::Buffers;
use super::commands::{ENTRY_POINTS, IMMEDIATE_WORDS};
use super::plan::Limits;
use super::{profile, shader};

/// A device that has not answered within this time counts as lost.
const DEVICE_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Context {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) layout: wgpu::BindGroupLayout,
    pub(super) pipelines: Vec<wgpu::ComputePipeline>,
}

/// Creates the error for a GPU failure. wgpu writes each cause on its own line, so the lines are
/// joined.
pub(super) fn fault(why: impl Display) -> Error {
    let why = why.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    Error::new(Code::NoGpu, format!("the GPU failed: {why}"))
}

/// Runs `work`, and fails if wgpu reports an error for any call that this thread made meanwhile.
pub(super) fn checked<T>(device: &wgpu::Device, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let scopes = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
        .map(|filter| device.push_error_scope(filter));
    let outcome = work();
    let errors: Vec<_> =
        scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
    errors.first().map_or(outcome, |why| Err(fault(why)))
}

impl Context {
    pub(super) fn open(adapter: &wgpu::Adapter, limits: Limits) -> Result<Self> {
        let descriptor = wgpu::DeviceDescriptor {
            required_features: wgpu::Features::IMMEDIATES | adapter.features() & profile::FEATURES,
            required_limits: adapter.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) =
            pollster::block_on(adapter.request_device(&descriptor)).map_err(fault)?;
        // wgpu panics on an uncaptured error by default. Every call that matters goes through
        // `checked`, so other errors can be ignored.
        device.on_uncaptured_error(Arc::new(drop));
        let (layout, pipelines) = checked(&device, || Ok(compile(&device, limits)))?;
        Ok(Self { device, queue, layout, pipelines })
    }

    /// Submits the commands, and calls `meanwhile` while they run. Returns once `buffers` are
    /// mapped for the host.
    pub(super) fn submit<T, const N: usize>(
        &self,
        encoder: wgpu::CommandEncoder,
        buffers: [(&wgpu::Buffer, wgpu::MapMode); N],
        meanwhile: impl FnOnce() -> T,
    ) -> Result<T> {
        let submission_index = self.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        for (buffer, mode) in buffers {
            let sender = sender.clone();
            buffer.map_async(mode, .., move |outcome| _ = sender.send(outcome));
        }
        drop(sender);
        let done = meanwhile();
        self.device
            .poll(wgpu::PollType::Wait { submission_index, timeout: Some(DEVICE_TIMEOUT) })
            .map_err(fault)?;
        for _ in 0..N {
            mapped
                .recv_timeout(DEVICE_TIMEOUT)
                .map_err(fault)?
                .map_err(|_| fault("the device was lost"))?;
        }
        Ok(done)
    }
}

fn compile(
    device: &wgpu::Device,
    limits: Limits,
) -> (wgpu::BindGroupLayout, Vec<wgpu::ComputePipeline>) {
    let source = wgpu::ShaderSource::Wgsl(shader::source(limits).into());
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let bindings = Buffers::layout(device);
    let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        label: None,
        bind_group_layouts: &[Some(&bindings)],
        immediate_size: 4 * IMMEDIATE_WORDS as u32,
    });
    let pipeline = |name| {
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(name),
            layout: Some(&layout),
            module: &module,
            entry_point: Some(name),
            // No kernel uses workgroup memory before writing it.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    };
    (bindings, ENTRY_POINTS.map(pipeline).into())
}
