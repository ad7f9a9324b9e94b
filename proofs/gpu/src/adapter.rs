//! Chooses the adapter to prove on. The choice is the same for every proof system.

use proofmill_core::{Code, Error, Result};
use wgpu::DeviceType;

use crate::drivers;

/// Keeps every address within 32 bits, and stops one dispatch from taking all of a device's memory.
const MAX_BINDING_BYTES: u64 = 1 << 30;
const MAX_BUFFER_BYTES: u64 = 2 << 30;
const MAX_WORKGROUP_BYTES: u32 = 48 << 10;
/// No kernel needs more push constants or buffers than these.
const IMMEDIATE_BYTES: u32 = 128;
const STORAGE_BUFFERS: u32 = 7;

/// A device's size limits, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The largest buffer that kernels can bind.
    pub binding: usize,
    /// The largest buffer that kernels do not bind.
    pub buffer: usize,
    /// The size of a workgroup's own memory.
    pub workgroup: usize,
}

/// An adapter that this machine has.
pub struct Candidate {
    /// The names of the adapter and of its graphics API.
    pub name: String,
    /// `discrete`, `integrated`, `virtual`, `other` or `software`.
    pub kind: &'static str,
    /// The driver's name and version.
    pub driver: String,
    /// Why the adapter is not used. `None` for the one that is.
    pub passed_over: Option<String>,
    adapter: wgpu::Adapter,
}

/// Lists the adapters, with the best kind first. `WGPU_BACKEND` restricts them to one API.
pub fn survey() -> Vec<Candidate> {
    let mut adapters = all_adapters();
    adapters.sort_by_key(|adapter| kind_of(&adapter.get_info()).0);
    let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default().to_lowercase();
    let mut chosen = None;
    let judge = |adapter: wgpu::Adapter| {
        let info = adapter.get_info();
        let passed_over = match info.name.to_lowercase().contains(&wanted) {
            true => shortcoming(adapter.features(), &adapter.limits()),
            false => Some("WGPU_ADAPTER_NAME does not match its name".into()),
        };
        let passed_over = passed_over.or_else(|| match &chosen {
            Some(chosen) => Some(format!("a process uses one adapter, and {chosen} comes first")),
            None => chosen.replace(name_of(&info)),
        });
        let driver = format!("{} {}", info.driver, info.driver_info).trim().into();
        Candidate { name: name_of(&info), kind: kind_of(&info).1, driver, passed_over, adapter }
    };
    adapters.into_iter().map(judge).collect()
}

/// Returns the adapter that [`survey`] chooses.
pub(crate) fn best() -> Result<wgpu::Adapter> {
    let mut reasons = Vec::new();
    for Candidate { name, passed_over, adapter, .. } in survey() {
        let Some(why) = passed_over else { return Ok(adapter) };
        reasons.push(format!("{name} was passed over: {why}"));
    }
    Err(no_gpu(match reasons.is_empty() {
        true => format!("no Vulkan, Metal or DX12 adapter was found; {}", drivers::advice()),
        false => reasons.join("; "),
    }))
}

/// Finds an adapter again after a fault.
pub(crate) fn same_as(info: &wgpu::AdapterInfo) -> Result<wgpu::Adapter> {
    let found = all_adapters().into_iter().find(|adapter| adapter.get_info() == *info);
    found.ok_or_else(|| no_gpu(format!("the adapter {} is no longer available", info.name)))
}

fn no_gpu(why: String) -> Error {
    Error::new(Code::NoGpu, format!("there is no GPU: {why}")).in_field("device")
}

pub(crate) fn all_adapters() -> Vec<wgpu::Adapter> {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let descriptor = wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let instance = wgpu::Instance::new(descriptor.with_env());
    pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
}

pub(crate) fn name_of(info: &wgpu::AdapterInfo) -> String {
    format!("{} on {:?}", info.name, info.backend)
}

/// The rank of an adapter's kind, and the kind's name.
fn kind_of(info: &wgpu::AdapterInfo) -> (u8, &'static str) {
    match info.device_type {
        DeviceType::DiscreteGpu => (0, "discrete"),
        DeviceType::IntegratedGpu => (1, "integrated"),
        DeviceType::VirtualGpu => (1, "virtual"),
        DeviceType::Other => (2, "other"),
        DeviceType::Cpu => (3, "software"),
    }
}

pub(crate) fn shortcoming(features: wgpu::Features, limits: &wgpu::Limits) -> Option<String> {
    let buffers = limits.max_storage_buffers_per_shader_stage;
    if !features.contains(wgpu::Features::IMMEDIATES) || limits.max_immediate_size < IMMEDIATE_BYTES
    {
        return Some(format!("it lacks {IMMEDIATE_BYTES} bytes of push constants"));
    }
    (buffers < STORAGE_BUFFERS)
        .then(|| format!("it binds {buffers} storage buffers, and {STORAGE_BUFFERS} are needed"))
}

pub(crate) fn limits(adapter: &wgpu::Adapter) -> Limits {
    let limits = adapter.limits();
    let buffer = limits.max_buffer_size.min(MAX_BUFFER_BYTES);
    let binding = limits.max_storage_buffer_binding_size.min(MAX_BINDING_BYTES).min(buffer);
    let [binding, buffer] = [binding, buffer].map(|bytes| bytes as usize / 32 * 32);
    Limits {
        binding,
        buffer,
        workgroup: limits.max_compute_workgroup_storage_size.min(MAX_WORKGROUP_BYTES) as usize,
    }
}
