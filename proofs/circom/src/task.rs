//! A wasm with one input, packed so that another process can compute the public values.

use proofmill_core::{Code, Control, Error, Reader, Result, Witness};

use crate::input::Signals;
use crate::wasm::Wasm;
use crate::{Value, WasmLimits, public};

/// Packs a wasm with [packed](Signals::pack) signals. The task is as secret as the signals.
pub fn pack(wasm: &Wasm, public_count: usize, signals: &Witness) -> Witness {
    let [count, length] = [public_count, wasm.code().len()].map(|it| (it as u32).to_le_bytes());
    Witness::new([&count[..], &length, wasm.code(), signals.expose()].concat())
}

/// Computes the public values for a task from [`pack`].
pub fn run(task: &[u8], limits: WasmLimits) -> Result<Vec<String>> {
    let damaged = |_| Error::new(Code::Internal, "the task is damaged");
    let mut reader = Reader::new(task);
    let public_count = reader.u32("the count").map_err(damaged)? as usize;
    public::check_limit(public_count)?;
    let wasm = Wasm::read(reader.sized("the wasm").map_err(damaged)?.into(), limits)?;
    // Wire 0 is the constant 1, and the public values follow it.
    let wires =
        wasm.run(&Signals::unpack(reader.rest())?, 1 + public_count, &Control::default())?;
    Ok(wires[1..].iter().map(Value::to_string).collect())
}
