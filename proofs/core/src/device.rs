/// What should prove a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// Whichever its worker chooses.
    Auto,
    /// The processor.
    Cpu,
    /// A GPU, unless that fails.
    Gpu,
}
