//! Times the phases of a dispatch with the device's own clock.

use std::time::Duration;

use proofmill_core::Result;
use wgpu::BufferUsages as Usage;

use super::context::{Context, fault};

pub(super) const FEATURES: wgpu::Features =
    wgpu::Features::TIMESTAMP_QUERY.union(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);
const MAX_READINGS: u32 = 1024;

/// The time of each phase on the device, in the order in which the phases first ran.
pub type Profile = Vec<(&'static str, Duration)>;

pub(super) struct Clock {
    readings: wgpu::QuerySet,
    phases: Vec<&'static str>,
}

impl Clock {
    pub(super) fn new(device: &wgpu::Device) -> Self {
        let descriptor = wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: MAX_READINGS,
        };
        Self { readings: device.create_query_set(&descriptor), phases: Vec::new() }
    }

    /// Starts timing `phase`, which ends the previous phase.
    pub(super) fn begin(&mut self, encoder: &mut wgpu::CommandEncoder, phase: &'static str) {
        encoder.write_timestamp(&self.readings, self.phases.len() as u32);
        self.phases.push(phase);
    }

    /// Reads the times. Call this after the timed commands have run.
    pub(super) fn read(self, context: &Context) -> Result<Profile> {
        let (count, device) = (self.phases.len() as u32, &context.device);
        let size = u64::from(count * wgpu::QUERY_SIZE);
        let [resolved, host] =
            [Usage::QUERY_RESOLVE | Usage::COPY_SRC, Usage::COPY_DST | Usage::MAP_READ].map(
                |usage| {
                    device.create_buffer(&wgpu::BufferDescriptor {
                        label: None,
                        size,
                        usage,
                        mapped_at_creation: false,
                    })
                },
            );
        let mut encoder = device.create_command_encoder(&Default::default());
        encoder.resolve_query_set(&self.readings, 0..count, &resolved, 0);
        encoder.copy_buffer_to_buffer(&resolved, 0, &host, 0, size);
        context.submit(encoder, [(&host, wgpu::MapMode::Read)], || ())?;

        let bytes = host.get_mapped_range(..).map_err(fault)?;
        let ticks: Vec<_> =
            bytes.as_chunks().0.iter().map(|&tick| u64::from_le_bytes(tick)).collect();
        let tick = f64::from(context.queue.get_timestamp_period()) / 1e9;
        let mut profile = Profile::new();
        for (phase, ticks) in self.phases.into_iter().zip(ticks.windows(2)) {
            let time = Duration::from_secs_f64(ticks[1].saturating_sub(ticks[0]) as f64 * tick);
            match profile.iter_mut().find(|(known, _)| *known == phase) {
                Some((_, total)) => *total += time,
                None => profile.push((phase, time)),
            }
        }
        Ok(profile)
    }
}
