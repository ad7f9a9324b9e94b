//! How the process starts and ends on Unix.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::failure::Exit;

/// Requests settings from the operating system. If a request is refused, the process continues.
/// This function must run before any thread is started.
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

/// Ends the process without flushing standard output or running the exit handlers of C libraries.
///
/// A GPU's driver frees its state in such a handler. If one of its threads is still working for an
/// interrupted job, that thread then crashes, and a clean stop ends in a segmentation fault.
pub(crate) fn end(exit: Exit) -> ! {
    #[expect(unsafe_code)]
    // SAFETY: `_exit` has no preconditions.
    unsafe {
        libc::_exit(exit as i32)
    }
}
