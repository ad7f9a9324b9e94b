//! Times phases with the device's own clock.

use std::time::Duration;

use proofmill_core::Result;
use wgpu::BufferUsages as Usage;

use crate::Context;

pub(crate) const FEATURES: wgpu::Features =
    wgpu::Features::TIMESTAMP_QUERY.union(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);
const MAX_READINGS: u32 = 1024;

/// The time of each phase on the device, in the order in which the phases first ran.
pub type Profile = Vec<(&'static str, Duration)>;

pub(crate) struct Clock {
    readings: wgpu::QuerySet,
    phases: Vec<&'static str>,
}

impl Clock {
    pub(crate) fn new(Context { device, .. }: &Context) -> Option<Self> {
        let descriptor = wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: MAX_READINGS,
        };
        let has_a_clock = device.features().contains(FEATURES);
        has_a_clock.then(|| Self { readings: device.create_query_set(&descriptor), phases: vec![] })
    }

    pub(crate) fn begin(&mut self, encoder: &mut wgpu::CommandEncoder, phase: &'static str) {
        encoder.write_timestamp(&self.readings, self.phases.len() as u32);
        self.phases.push(phase);
    }

    /// Returns the buffer that will have the readings, once `encoder` has run.
    pub(crate) fn resolve(
        &self,
        context: &Context,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<wgpu::Buffer> {
        let bytes = self.phases.len() * wgpu::QUERY_SIZE as usize;
        let buffer = context.buffer(bytes, Usage::QUERY_RESOLVE | Usage::COPY_SRC)?;
        encoder.resolve_query_set(&self.readings, 0..self.phases.len() as u32, &buffer, 0);
        Ok(buffer)
    }

    pub(crate) fn profile(self, context: &Context, readings: &[u8]) -> Profile {
        let ticks: Vec<_> =
            readings.as_chunks().0.iter().map(|&tick| u64::from_le_bytes(tick)).collect();
        let tick = f64::from(context.queue.get_timestamp_period()) / 1e9;
        let mut profile = Profile::new();
        for (phase, ticks) in self.phases.into_iter().zip(ticks.windows(2)) {
            let time = Duration::from_secs_f64(ticks[1].saturating_sub(ticks[0]) as f64 * tick);
            match profile.iter_mut().find(|(known, _)| *known == phase) {
                Some((_, total)) => *total += time,
                None => profile.push((phase, time)),
            }
        }
        profile
    }
}
