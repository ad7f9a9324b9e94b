//! Shows, in tests, that no branch and no address depends on a secret.
//!
//! Valgrind's memcheck is told that the secret is uninitialised. Memcheck then reports every branch or address
//! that is computed from it. Valgrind runs the portable and AVX2 back ends. It cannot run AVX-512 or VAES, but
//! those back ends use the same generic code.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::process::Command;

const ROLE: &str = "PROOFMILL_TEST_UNDER_VALGRIND";

/// Makes memcheck report any branch or address that depends on these bytes.
pub fn mark_secret(bytes: &mut [u8]) {
    const MAKE_MEM_UNDEFINED: u64 = 0x4d43_0001;
    let request = [MAKE_MEM_UNDEFINED, bytes.as_mut_ptr() as u64, bytes.len() as u64, 0, 0, 0];
    // SAFETY: Valgrind's client request. On a real processor the rotations add up to nothing.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") request.as_ptr(), inout("rdx") 0u64 => _, inout("rdi") 0u64 => _,
        );
    }
}

/// Runs the calling test, whose full name is `test`, again under Valgrind. That run calls `work`, which must
/// [mark](mark_secret) its secrets.
///
/// # Panics
/// If memcheck reports anything about `work`, or if it fails to report a table lookup on purpose.
pub fn assert_constant_time(test: &str, work: impl FnOnce()) {
    const FINISHED: &str = "the work under Valgrind has finished";
    let run = |role| {
        Command::new("valgrind")
            .args(["--quiet", "--error-exitcode=99", "--leak-check=no"])
            .arg(std::env::current_exe().expect("the test program's path"))
            .args(["--exact", test, "--include-ignored", "--nocapture"])
            .env(ROLE, role)
            .output()
            .expect("valgrind must be installed")
    };
    match std::env::var(ROLE).as_deref() {
        Ok("work") => {
            work();
            println!("{FINISHED}");
        }
        Ok(_) => {
            let mut secret = [7];
            mark_secret(&mut secret);
            black_box(black_box(&[0u8; 256])[usize::from(secret[0])]);
        }
        Err(_) => {
            let honest = run("work");
            assert!(honest.status.success(), "{}", String::from_utf8_lossy(&honest.stderr));
            assert!(String::from_utf8_lossy(&honest.stdout).contains(FINISHED));
            assert_eq!(run("leak").status.code(), Some(99), "a table lookup went unseen");
        }
    }
}
