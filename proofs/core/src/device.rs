/// The hardware that should prove a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// The job's worker chooses.
    Auto,
    /// The CPU.
    Cpu,
    /// A GPU. If the GPU fails, the job is proved on the CPU.
    Gpu,
}
