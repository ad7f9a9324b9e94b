//! circom's witness generator, and the calls that it answers.
//!
//! Only [`Wasm::run`], [`Wasm::shape`] and [`Wasm::check_matches_key`] compile or run the wasm. A service
//! may call those three only in a worker's slot, or in a child process that has limits.

mod compiled_file;
mod declared;
mod input_table;
mod inverse;
mod native;
mod outline;
mod rewrite;
mod sandbox;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use ark_ff::PrimeField;
use proofmill_core::text::quoted;
use proofmill_core::{Code, Control, Error, Result, Wiped};

use self::declared::DeclaredInputs;
use self::input_table::InputTable;
use self::outline::{Outline, is_truncated};
use self::sandbox::{Bounds, Program, Reservation, RunningWasm, Stop};
use crate::curve::{VALUE_BYTES, Value, limbs};
use crate::input::{Signal, Signals};
use crate::kind::WASM_MAGIC;
use crate::{Curve, WasmLimits, bad_file, bad_witness};

/// circom lays out its signals at compile time, and grows its memory only for its stack.
const GROWTH_BYTES: u64 = 128 << 20;

/// How long a wasm has to describe itself. An honest one takes microseconds.
const TIME_TO_DESCRIBE: Duration = Duration::from_secs(2);

/// Packed, this many input values fill the largest request.
const MAX_INPUTS: u32 = 8 << 20;

// The codes that circom's wasm passes to `exceptionHandler`.
const UNKNOWN_SIGNAL: u32 = 1;
const TOO_MANY_SIGNALS: u32 = 2;
const SIGNAL_SET_TWICE: u32 = 3;
const ASSERT_FAILED: u32 = 4;
const OUT_OF_MEMORY: u32 = 5;
const PAST_THE_SIGNAL: u32 = 6;

/// A circuit's witness generator. Each call runs in a new sandboxed instance.
pub struct Wasm {
    code: Vec<u8>,
    outline: Outline,
    declared: DeclaredInputs,
    limits: WasmLimits,
    /// One program for each [`Reservation`], compiled on first use. A verifier compiles none.
    programs: [OnceLock<Result<Program>>; 2],
    compiled_folder: OnceLock<PathBuf>,
}

/// A wasm knows its signals only by 64-bit FNV-1a, over the name's UTF-16 units.
fn hash(name: &str) -> u64 {
    name.encode_utf16().fold(0xcbf2_9ce4_8422_2325, |hash, unit| {
        (hash ^ u64::from(unit)).wrapping_mul(0x100_0000_01b3)
    })
}

fn hash_halves(signal: &Signal) -> (u32, u32) {
    let hash = hash(&signal.name);
    ((hash >> 32) as u32, hash as u32)
}

fn invalid_wasm(why: impl std::fmt::Display) -> Error {
    let why: String =
        why.to_string().chars().filter(|c| *c == ' ' || c.is_ascii_graphic()).take(200).collect();
    bad_file(format!("the wasm is damaged, or is not a witness generator of circom 2: {why}"))
}

fn unknown(signal: &Signal) -> Error {
    bad_witness(format!("the circuit has no input signal {}", quoted(&signal.name)))
}

fn wrong_size(signal: &Signal, wanted: u32) -> Error {
    let (name, values) = (quoted(&signal.name), if wanted == 1 { "value" } else { "values" });
    bad_witness(format!("signal {name} needs {wanted} {values}, got {}", signal.count()))
}

/// Names the signal that was being set, if the wasm stopped because of it.
fn blame(stop: Stop, signal: &Signal) -> Error {
    let bad = |why| bad_witness(format!("signal {} {why}", quoted(&signal.name)));
    match stop {
        Stop::Exception { code: UNKNOWN_SIGNAL, .. } => unknown(signal),
        Stop::Exception { code: TOO_MANY_SIGNALS | PAST_THE_SIGNAL, .. } => {
            bad("has too many values")
        }
        Stop::Exception { code: SIGNAL_SET_TWICE, .. } => bad("is given twice"),
        other => other.into(),
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Exception { code: ASSERT_FAILED, locations } => {
                let location = if locations.is_empty() {
                    "the circuit".into()
                } else {
                    locations.join(", called from ")
                };
                Self::new(Code::FalseWitness, format!("an assert failed in {location}"))
                    .in_field("witness")
            }
            Stop::Exception { code: OUT_OF_MEMORY, .. } => bad_file("the wasm ran out of memory"),
            Stop::Exception { .. } => bad_file("the wasm stopped with an error of its own"),
            Stop::NoMemory(error) | Stop::Failed(error) => error,
        }
    }
}

impl Wasm {
    /// Checks a wasm without compiling it.
    pub fn read(code: Vec<u8>, limits: WasmLimits) -> Result<Self> {
        if !code.starts_with(WASM_MAGIC) && !WASM_MAGIC.starts_with(&code) {
            return Err(bad_file(
                "what follows the .zkey's last section is not a .wasm; give a whole .zkey, and after \
                 it only its .wasm",
            ));
        }
        let outline = match Outline::read(&code) {
            Ok(outline) => outline,
            Err(_) if is_truncated(&code) => {
                let length = code.len();
                return Err(bad_file(format!(
                    "the wasm is truncated: it ends after {length} bytes, within a section"
                )));
            }
            Err(why) => return Err(invalid_wasm(why)),
        };
        if outline.is_from_circom_1 {
            return Err(bad_file(
                "the wasm is from circom 1, and only a wasm from circom 2 can be run; compute a \
                 .wtns with `snarkjs wtns calculate`, and give that file to `proofmill groth16 prove`",
            ));
        }
        if outline.is_costly_to_compile {
            return Err(invalid_wasm("a function has too many locals for its branches"));
        }
        if outline.imports_a_native_function {
            return Err(invalid_wasm("it imports a function that circom does not"));
        }
        let declared = DeclaredInputs::read(&code);
        Ok(Self {
            code,
            outline,
            declared,
            limits,
            programs: Default::default(),
            compiled_folder: OnceLock::new(),
        })
    }

    /// Keeps the compiled code in `folder`, so that later processes need not compile the wasm. Call
    /// this before the wasm first runs.
    ///
    /// The folder holds machine code that this process trusts, so no other user may be able to write to it.
    /// Several processes may share the folder, and it may be deleted at any time. If it cannot be read
    /// or written, the wasm is compiled as usual.
    pub fn keep_compiled_in(&self, folder: PathBuf) {
        self.compiled_folder.get_or_init(|| folder);
    }

    pub(crate) fn code(&self) -> &[u8] {
        &self.code
    }

    /// Roughly the memory that the compiled code takes.
    pub fn code_bytes(&self) -> usize {
        8 * self.code.len()
    }

    /// The most memory that one run may take.
    pub fn memory_limit(&self) -> u64 {
        self.limits
            .memory_bytes
            .min(self.outline.declared_bytes.saturating_mul(2).saturating_add(GROWTH_BYTES))
    }

    fn program(&self, reservation: Reservation) -> Result<&Program> {
        let compile = || {
            let file = self.compiled_folder.get().map(|it| it.join(reservation.file_name()));
            Program::new(&rewrite::faster(&self.code), reservation, file.as_deref())
        };
        self.programs[reservation as usize].get_or_init(compile).as_ref().map_err(Error::clone)
    }

    /// Gives `work` a new instance. If the system refuses the address space that the fastest code
    /// needs, as it does under `ulimit -v`, the work is done by slower code that needs little.
    fn instantiate<T>(
        &self,
        bounds: &Bounds,
        work: impl Fn(&mut RunningWasm) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        match self.program(Reservation::Whole)?.run(bounds, &work) {
            Err(Stop::NoMemory(_)) => self.program(Reservation::AsNeeded)?.run(bounds, &work),
            outcome => outcome,
        }
    }

    fn describe<T>(&self, ask: impl Fn(&mut RunningWasm) -> Result<T, Stop>) -> Result<T, Stop> {
        let time = TIME_TO_DESCRIBE;
        let (memory_bytes, control) = (self.memory_limit(), &Control::default());
        let bounds = Bounds { memory_bytes, time, timeout_note: "to describe itself", control };
        self.instantiate(&bounds, ask)
    }

    /// Checks that the wasm computes witnesses for a key on the curve `C` with this many wires.
    pub fn check_matches_key<C: Curve>(&self, key_wires: usize) -> Result<()> {
        let mismatch = |why| Err(bad_file(format!("the wasm and the key do not match: {why}")));
        match self.shape()? {
            (prime, _) if prime != C::ScalarField::MODULUS => {
                mismatch(format!("the key is on {}, and the wasm is for another field", C::NAME))
            }
            (_, wires) if wires != key_wires => {
                mismatch(format!("the key has {key_wires} wires, and the wasm {wires}"))
            }
            _ => Ok(()),
        }
    }

    /// Asks the wasm for its field's modulus, and for how many wires it computes.
    pub fn shape(&self) -> Result<(Value, usize)> {
        let count = self.describe(count_inputs)?;
        if count > MAX_INPUTS {
            let message = format!("the wasm takes {count} input values; the limit is {MAX_INPUTS}");
            return Err(bad_file(message));
        }
        let shape = self.describe(|wasm| {
            wasm.function::<u32, ()>("init")?;
            wasm.function::<(u32, u32, u32), ()>("setInputSignal")?;
            wasm.function::<u32, ()>("getWitness")?;
            let is_narrow =
                wasm.call_export::<(), u32>("getFieldNumLen32", ())? != VALUE_BYTES as u32 / 4;
            wasm.call_export::<(), ()>("getRawPrime", ())?;
            let shared = wasm.call_export("getSharedRWMemoryStart", ())?;
            let prime = if is_narrow { Value::zero() } else { limbs(wasm.value_at(shared)?) };
            Ok((prime, wasm.call_export::<(), u32>("getWitnessSize", ())? as usize))
        });
        Ok(shape?)
    }

    /// The most values that an input can have, known without running the wasm. For a wasm from circom,
    /// the number is exact.
    pub fn max_input_count(&self) -> Result<usize> {
        Ok(self.declared.count.map_or(MAX_INPUTS, |count| count.min(MAX_INPUTS)) as usize)
    }

    /// Whether the wasm is known, without running it, to have an input signal of this name.
    pub(crate) fn takes_input(&self, name: &str) -> bool {
        self.declared.table.as_ref().is_some_and(|table| table.has(name))
    }

    /// Checks the signals' names and sizes, as far as they are known without running the wasm.
    /// [`run`](Self::run) makes the whole check.
    pub fn check(&self, Signals(signals): &Signals) -> Result<()> {
        let DeclaredInputs { count, table } = &self.declared;
        table.as_ref().map_or(Ok(()), |table| table.check(signals))?;
        match *count {
            Some(count) => check_count(signals, count),
            None if value_count(signals) > MAX_INPUTS as usize => {
                Err(bad_witness(format!("an input may have at most {MAX_INPUTS} values")))
            }
            None => Ok(()),
        }
    }

    /// Computes the values of the first `wires` wires.
    pub fn run(&self, signals: &Signals, wires: usize, control: &Control) -> Result<Wiped<Value>> {
        let (memory_bytes, time) = (self.memory_limit(), self.limits.time);
        let bounds = Bounds { memory_bytes, time, timeout_note: "(--wasm-timeout)", control };
        Ok(self.instantiate(&bounds, |wasm| compute(wasm, signals, wires))?)
    }
}

fn compute(
    wasm: &mut RunningWasm,
    Signals(signals): &Signals,
    wires: usize,
) -> Result<Wiped<Value>, Stop> {
    check_signals(wasm, signals)?;
    let shared = wasm.call_export("getSharedRWMemoryStart", ())?;
    let (set, get) = (wasm.function("setInputSignal")?, wasm.function("getWitness")?);
    wasm.call_export::<u32, ()>("init", 0)?;
    for signal in signals {
        let (high, low) = hash_halves(signal);
        for (value, at) in signal.values.chunks_exact(VALUE_BYTES).zip(0u32..) {
            wasm.value_at(shared)?.copy_from_slice(value);
            // The whole circuit runs within the last of these calls.
            wasm.call::<_, ()>(&set, (high, low, at)).map_err(|stop| blame(stop, signal))?;
        }
    }
    let mut values = Wiped::new(wires, Value::zero());
    for (value, wire) in values.iter_mut().zip(0u32..) {
        wasm.call::<_, ()>(&get, wire)?;
        *value = limbs(wasm.value_at(shared)?);
    }
    Ok(values)
}

fn count_inputs(wasm: &mut RunningWasm) -> Result<u32, Stop> {
    match InputTable::of_early_wasm(wasm)? {
        Some(table) => Ok(table.count),
        None => wasm.call_export("getInputSize", ()),
    }
}

fn check_signals(wasm: &mut RunningWasm, signals: &[Signal]) -> Result<(), Stop> {
    match InputTable::of_early_wasm(wasm)? {
        Some(table) => table.check(signals)?,
        None => signals.iter().try_for_each(|signal| check_size(wasm, signal))?,
    }
    Ok(check_count(signals, count_inputs(wasm)?)?)
}

fn value_count(signals: &[Signal]) -> usize {
    signals.iter().map(Signal::count).sum()
}

/// With a value missing, the circuit would never run, and would raise nothing.
fn check_count(signals: &[Signal], wanted: u32) -> Result<()> {
    let (found, wanted) = (value_count(signals), wanted as usize);
    if found != wanted {
        let cause = if found < wanted {
            "an input signal is missing"
        } else {
            "there are too many input values"
        };
        return Err(bad_witness(format!(
            "{cause}: the circuit takes {wanted} values, got {found}"
        )));
    }
    Ok(())
}

fn check_size(wasm: &mut RunningWasm, signal: &Signal) -> Result<(), Stop> {
    // Only a wasm that circom did not make can lack both this function and an `InputTable`.
    let Ok(size_of) = wasm.function("getInputSignalSize") else { return Ok(()) };
    let ((high, low), found) = (hash_halves(signal), signal.count());
    let wanted: u32 = wasm.call(&size_of, (high, low))?;
    if found == wanted as usize {
        return Ok(());
    }
    // For an unknown name that answer is arbitrary. Setting a value past the end tells which it is.
    wasm.call_export::<u32, ()>("init", 0)?;
    match wasm.call_export::<_, ()>("setInputSignal", (high, low, wanted)) {
        Err(Stop::Exception { code: UNKNOWN_SIGNAL | TOO_MANY_SIGNALS, .. }) => match found {
            0 => Ok(()),
            _ => Err(unknown(signal).into()),
        },
        Err(Stop::Failed(error)) => Err(error.into()),
        _ => Err(wrong_size(signal, wanted).into()),
    }
}
