//! A wasm with one input, packed so that another process can compute the public values.

use proofmill_core::{Code, Control, Error, Reader, Result, Sandbox, Witness};

use super::input::Signals;
use super::wasm::Wasm;
use crate::curve::Value;

pub(super) fn pack(wasm: &Wasm, public_count: usize, signals: &Witness) -> Witness {
    let [count, length] = [public_count, wasm.code().len()].map(|it| (it as u32).to_le_bytes());
    Witness::new([&count[..], &length, wasm.code(), signals.expose()].concat())
}

/// Runs a task from [`KeyedCircuit::public_values_task`](proofmill_core::KeyedCircuit::public_values_task).
pub fn run_public_values_task(task: &Witness, sandbox: Sandbox) -> Result<Vec<String>> {
    let damaged = |_| Error::new(Code::Internal, "the task is damaged");
    let mut reader = Reader::new(task.expose());
    let public_count = reader.u32("the count").map_err(damaged)? as usize;
    super::check_public_count(public_count)?;
    let wasm = Wasm::read(reader.sized("the wasm").map_err(damaged)?.into(), sandbox)?;
    // Wire 0 is the constant 1, and the public values follow it.
    let wires =
        wasm.run(&Signals::unpack(reader.rest())?, 1 + public_count, &Control::default())?;
    Ok(wires[1..].iter().map(Value::to_string).collect())
}
