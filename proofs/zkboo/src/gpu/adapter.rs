//! Finds the adapter to prove on.

use proofmill_core::{Code, Error, Result};
use wgpu::DeviceType;

use super::commands::IMMEDIATE_WORDS;
use super::plan::{Buffer, Limits};

/// Keeps every address within 32 bits, and stops one dispatch from taking all of a device's memory.
const MAX_BINDING_BYTES: u64 = 1 << 30;
const MAX_BUFFER_BYTES: u64 = 2 << 30;
const MAX_WORKGROUP_BYTES: u32 = 48 << 10;

/// Prefers a discrete GPU, then an integrated one, and takes a software adapter last.
/// `WGPU_ADAPTER_NAME` restricts the search to adapters whose names contain its value, and
/// `WGPU_BACKEND` restricts it to one API. After a fault, the caller passes the old adapter as
/// `same`, and no other adapter is accepted.
pub(super) fn find(same: Option<&wgpu::AdapterInfo>) -> Result<wgpu::Adapter> {
    let flags = wgpu::InstanceFlags::empty();
    let descriptor = wgpu::InstanceDescriptor {
        flags,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    }
    .with_env();
    let no_gpu =
        |why: String| Error::new(Code::NoGpu, format!("there is no GPU: {why}")).in_field("device");
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Err(no_gpu("this system has none of Vulkan, Metal and DX12".into()));
    }
    let all = pollster::block_on(
        wgpu::Instance::new(descriptor).enumerate_adapters(wgpu::Backends::all()),
    );
    let names = all.iter().map(|adapter| adapter.get_info().name).collect::<Vec<_>>().join(", ");
    if all.is_empty() {
        return Err(no_gpu("no Vulkan, Metal or DX12 adapter was found; on Linux, install the card's driver and the Vulkan loader (libvulkan1)".into()));
    }

    if let Some(info) = same {
        let found = all.into_iter().find(|adapter| adapter.get_info() == *info);
        return found
            .ok_or_else(|| no_gpu(format!("the adapter {} is no longer available", info.name)));
    }

    let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default().to_lowercase();
    let mut named = all
        .into_iter()
        .filter(|adapter| adapter.get_info().name.to_lowercase().contains(&wanted))
        .peekable();
    if named.peek().is_none() {
        return Err(no_gpu(format!("WGPU_ADAPTER_NAME matches none of {names}")));
    }
    let rank = |adapter: &wgpu::Adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu | DeviceType::VirtualGpu => 1,
        DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    };
    named.filter(is_capable).min_by_key(rank).ok_or_else(|| {
        no_gpu(format!(
            "no matching adapter has enough storage buffers and push constants; found {names}"
        ))
    })
}

fn is_capable(adapter: &wgpu::Adapter) -> bool {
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
