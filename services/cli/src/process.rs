//! What the process asks of the system. A refusal is no reason to stop.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Must run before any thread is started.
pub(crate) fn prepare() {
    // A core dump would put witnesses and keys on a disk. Linux ignores the limit for a piped one.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable).ok();

    // This layer of Mesa's asks the display server which GPU is the default, and without one writes
    // errors among our logs.
    #[expect(unsafe_code)]
    // SAFETY: there is no other thread yet to read the environment.
    unsafe {
        std::env::set_var("NODEVICE_SELECT", "1");
    }

    // The usual 1,024 descriptors are fewer than --max-connections.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
}
