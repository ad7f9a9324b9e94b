//! Finds the adapter to prove on.

use proofmill_core::{Code, Error, Result};
use wgpu::DeviceType;

use super::commands::IMMEDIATE_WORDS;
use super::plan::{Buffer, Limits};

/// Keeps every address within 32 bits, and one dispatch from taking a whole device.
const MAX_BINDING_BYTES: u64 = 1 << 30;
const MAX_BUFFER_BYTES: u64 = 2 << 30;
const MAX_WORKGROUP_BYTES: u32 = 48 << 10;

/// A card before an integrated GPU, and software last. `WGPU_ADAPTER_NAME` keeps those whose names
/// hold it, and `WGPU_BACKEND` those of one API. After a fault, only the `same` one will do.
pub(super) fn find(same: Option<&wgpu::AdapterInfo>) -> Result<wgpu::Adapter> {
    let flags = wgpu::InstanceFlags::empty();
    let descriptor = wgpu::InstanceDescriptor {
        flags,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    }
    .with_env();
    let none =
        |why: String| Error::new(Code::NoGpu, format!("there is no GPU: {why}")).in_field("device");
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Err(none("this system has none of Vulkan, Metal and DX12".into()));
    }
    let all = pollster::block_on(
        wgpu::Instance::new(descriptor).enumerate_adapters(wgpu::Backends::all()),
    );
    let names = all.iter().map(|adapter| adapter.get_info().name).collect::<Vec<_>>().join(", ");
    if all.is_empty() {
        return Err(none("no Vulkan, Metal or DX12 adapter was found; on Linux, install the card's driver and the Vulkan loader (libvulkan1)".into()));
    }

    if let Some(info) = same {
        let found = all.into_iter().find(|adapter| adapter.get_info() == *info);
        return found.ok_or_else(|| none(format!("{} is gone", info.name)));
    }

    let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default().to_lowercase();
    let mut named = all
        .into_iter()
        .filter(|adapter| adapter.get_info().name.to_lowercase().contains(&wanted))
        .peekable();
    if named.peek().is_none() {
        return Err(none(format!("WGPU_ADAPTER_NAME matches none of {names}")));
    }
    let rank = |adapter: &wgpu::Adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu | DeviceType::VirtualGpu => 1,
        DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    };
    named
        .filter(will_do)
        .min_by_key(rank)
        .ok_or_else(|| none(format!("too few storage buffers or push constants in {names}")))
}

fn will_do(adapter: &wgpu::Adapter) -> bool {
    let limits = adapter.limits();
    adapter.features().contains(wgpu::Features::IMMEDIATES)
        && limits.max_immediate_size as usize >= 4 * IMMEDIATE_WORDS
        && limits.max_storage_buffers_per_shader_stage as usize >= Buffer::BOUND
}

pub(super) fn limits(adapter: &wgpu::Adapter) -> Limits {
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
