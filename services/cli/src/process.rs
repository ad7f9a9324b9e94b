//! The settings that the process requests from the operating system. If a request is refused, the
//! process continues.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Applies the settings. This function must run before any thread is started.
pub(crate) fn prepare() {
    // A core dump would put witnesses and keys on a disk. Linux ignores this limit when core dumps
    // are piped to a program.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable).ok();

    // Disable Mesa's device selection layer. The layer asks the display server which GPU is the
    // default, and writes errors into our logs if there is no display server.
    #[expect(unsafe_code)]
    // SAFETY: there is no other thread yet to read the environment.
    unsafe {
        std::env::set_var("NODEVICE_SELECT", "1");
    }

    // The usual 1,024 descriptors are fewer than --max-connections.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
}
