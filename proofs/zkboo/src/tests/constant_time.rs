//! No branch and no address depends on the witness.
//!
//! Valgrind's memcheck is told that the witness is uninitialised. Memcheck then reports every
//! branch or address that is computed from the witness, or from the seeds and shares derived from
//! it. Valgrind runs the portable and AVX2 back ends. It cannot run AVX-512 or VAES, but those back
//! ends use the same generic code.
#![allow(unsafe_code)]

use std::hint::black_box;
use std::process::{Command, Output};

use proofmill_circuit::builtin::{AES128, SHA256};
use proofmill_core::Control;

use super::noise;
use crate::lanes::{Program, prover};
use crate::party::Party;
use crate::transcript::Coins;
use crate::{Backend, Engine, Function, Instance};

const TEST: &str = "tests::constant_time::the_prover_never_branches_on_the_witness";
const ROLE: &str = "PROOFMILL_TEST_UNDER_VALGRIND";

fn mark_secret(bytes: &mut [u8]) {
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

/// Runs all of proving except the two steps whose inputs are public: comparing the output with the
/// statement, and hashing the first message.
fn prove_with_a_marked_witness(leak: bool) {
    let (words, bits) = (SHA256.circuit(150), AES128.netlist().compile(&[1]).unwrap());
    for (function, input_bytes) in
        [(Function::words(&words), 150), (Function::ring(&bits, &[7; 16]), 16)]
    {
        let mut input = noise(0, input_bytes);
        mark_secret(&mut input);
        if leak {
            black_box(black_box(&[0u8; 256])[usize::from(input[0])]);
        }
        let (instance, control) =
            (Instance { function, output: b"", header: b"" }, Control::default());
        let program = Program::of(function).unwrap().unwrap();
        for backend in Backend::available() {
            let plain = program.run_in_the_clear(&input, &control).unwrap();
            let coins = Coins::derive(&[0; 32], &instance, &input, 9);
            let engine = Engine::new(backend, &control);
            let (first, views) =
                prover::commit(&engine, &instance, &program, &input, plain, &coins).unwrap();
            black_box(views.respond(&coins, &first, [Party::ALL; 3].as_flattened()));
            println!("checked {backend:?}");
        }
    }
}

fn under_valgrind(role: &str) -> Output {
    Command::new("valgrind")
        .args(["--quiet", "--error-exitcode=99", "--leak-check=no"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", TEST, "--include-ignored", "--nocapture"])
        .env(ROLE, role)
        .output()
        .expect("valgrind must be installed")
}

#[test]
#[ignore = "needs Valgrind: run tests/run"]
fn the_prover_never_branches_on_the_witness() {
    if let Ok(role) = std::env::var(ROLE) {
        return prove_with_a_marked_witness(role == "leak");
    }
    let honest = under_valgrind("prove");
    assert!(honest.status.success(), "{}", String::from_utf8_lossy(&honest.stderr));
    assert!(String::from_utf8_lossy(&honest.stdout).contains("checked portable"));
    assert_eq!(under_valgrind("leak").status.code(), Some(99), "a table lookup went unseen");
}
