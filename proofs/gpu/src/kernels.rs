//! The compiled kernels of one shader.

use crate::{Context, WORKGROUP};

/// What kernels may do with a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are WGSL's")]
pub enum Access {
    Read,
    ReadWrite,
}

/// Kernels that bind the same buffers, and read the same struct of immediates.
pub struct Kernels {
    device: wgpu::Device,
    layout: wgpu::BindGroupLayout,
    pub(crate) pipelines: Vec<wgpu::ComputePipeline>,
}

impl Kernels {
    /// Compiles WGSL, which may use the constant `WORKGROUP`. A kernel is then known by its index in `names`.
    ///
    /// The first word of the immediates is the number of the dispatch's first thread, which
    /// [`Commands::run`](crate::Commands::run) sets. `fields` more words follow it.
    pub fn compile(
        Context { device, .. }: &Context,
        source: &str,
        names: &[&str],
        buffers: &[Access],
        fields: usize,
    ) -> Self {
        let source = format!("const WORKGROUP = {WORKGROUP}u;\n{source}");
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let module =
            device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let entry = |(&access, binding)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: access == Access::Read },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries = &buffers.iter().zip(0..).map(entry).collect::<Vec<_>>();
        let layout = device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
        let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 4 * (1 + fields as u32),
        });
        let pipeline = |&name| {
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout: Some(&pipeline_layout),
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
        Self { device: device.clone(), pipelines: names.iter().map(pipeline).collect(), layout }
    }

    /// Groups buffers for these kernels, in the order of their bindings.
    pub fn bind<'a>(&self, buffers: impl IntoIterator<Item = &'a wgpu::Buffer>) -> wgpu::BindGroup {
        let entry = |(buffer, binding): (&'a wgpu::Buffer, u32)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        };
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layout,
            entries: &buffers.into_iter().zip(0..).map(entry).collect::<Vec<_>>(),
        })
    }
}
