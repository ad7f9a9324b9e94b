//! The messages and stubs of `proofmill.v1`.
//!
//! Later releases add fields, so build messages with `..Default::default()`.
#![forbid(unsafe_code)]

use std::fmt;

#[allow(missing_docs, clippy::all)]
mod generated {
    tonic::include_proto!("proofmill.v1");
}
pub use generated::*;

/// The encoded `FileDescriptorSet` of the API, for reflection.
#[doc(hidden)]
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The initial metadata in which `Prove` sends the job's id.
pub const JOB_ID_METADATA: &str = "proofmill-job-id";

/// The largest reply that the service sends: the default limit of gRPC clients.
pub const MAX_REPLY_BYTES: usize = 4 << 20;

/// Whether this error code means that the job's input was at fault. `Prove` then returns
/// `INVALID_ARGUMENT`.
#[doc(hidden)]
pub fn is_input_error(code: &str) -> bool {
    ["FALSE_WITNESS", "INVALID_FIELD", "LIMIT_EXCEEDED"].contains(&code)
}

impl JobState {
    /// Whether a job in this state will never change again.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

/// Implements `Debug` for messages that hold a secret, with only the fields that are named.
macro_rules! debug_shows_only {
    ($($message:ident { $($field:ident),* })*) => {
        $(impl fmt::Debug for $message {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.debug_struct(stringify!($message))
                    $(.field(stringify!($field), &self.$field))*
                    .finish_non_exhaustive()
            }
        })*
    };
}

debug_shows_only! {
    JobSpec { circuit }
    CreateWitnessUploadRequest { size_bytes }
    WitnessUpload { size_bytes, received_bytes }
    UploadWitnessRequest { offset }
    GetWitnessUploadRequest {}
    DeleteWitnessUploadRequest {}
}

impl fmt::Debug for job_spec::Effort {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::SecurityBits(bits) => f.debug_tuple("SecurityBits").field(bits).finish(),
            Self::Repetitions(count) => f.debug_tuple("Repetitions").field(count).finish(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_does_not_show_a_witness() {
        let job = JobSpec { circuit: "sha1".into(), witness: vec![77; 4], ..Default::default() };
        let shown = format!("{:?}", ProveRequest { job: Some(job), ..Default::default() });
        assert!(shown.contains("sha1") && !shown.contains("77"), "{shown}");
    }
}
