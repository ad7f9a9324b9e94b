use std::io::Write;
use std::sync::Arc;

use proofmill_circuit::Definition;
use proofmill_core::{CircuitFile, Code, Control, Error, Params, ProofFile, Result, Statement};

use crate::{
    Exported, FileKind, Format, GpuProver, KeyedCircuit, Level, PreparedCircuit, SystemCircuit,
    SystemInfo,
};

/// A proof system. The catalog is a list of these.
///
/// Only [`info`](Self::info) is required. Every other method's default says that the system lacks that
/// ability. A limit that only one system has is a field of that system's own type.
pub trait ProofSystem: Send + Sync {
    /// Describes the system. The catalog asks once.
    fn info(&self) -> SystemInfo;

    /// Whether the system proves the gate circuit of this name, with no keys.
    fn proves_gates(&self, _circuit: &str) -> bool {
        false
    }

    /// Prepares a circuit that [`proves_gates`](Self::proves_gates) accepts, for a full set of canonical
    /// parameters.
    fn prepare_gates(
        &self,
        _circuit: &dyn Definition,
        _params: &Params,
    ) -> Result<Box<dyn PreparedCircuit>> {
        Err(unsupported(self, "prove gates"))
    }

    /// The built-in circuits that the system has in its own terms. Under this system, each one replaces
    /// any gate circuit of the same name. The catalog asks once.
    fn own_circuits(&self) -> Vec<Arc<dyn SystemCircuit>> {
        Vec::new()
    }

    /// Refuses to make or verify a proof whose options exceed the system's own limits.
    fn check_limits(&self, _level: &Level) -> Result<()> {
        Ok(())
    }

    /// The highest level that a proof with these parameters can have. A stored job shows no more than
    /// this, so a release can lower the level of old proofs.
    fn max_security_bits(&self, _params: &Params) -> u32 {
        u32::MAX
    }

    /// The level that a proof has if it verifies, as far as the proof tells without its circuit's file.
    fn claimed_level(&self, proof: &ProofFile) -> Result<Level> {
        let Statement { system, circuit, .. } = &proof.statement;
        Err(Error::malformed(format!("{system} cannot prove a {circuit} circuit")))
    }

    /// Roughly the memory that verifying this untrusted proof takes, if that is much more than the proof itself.
    fn verifying_memory_bytes(&self, _proof: &ProofFile) -> u64 {
        0
    }

    /// Tells from a file's first 4 KiB whether [`read_keys`](Self::read_keys) should get the file.
    fn file_kind(&self, _start: &[u8]) -> Option<FileKind> {
        None
    }

    /// Reads a key file, wherever its cursor is. A proving key's points are left unread.
    fn read_keys(&self, _file: &mut dyn CircuitFile) -> Result<Arc<dyn KeyedCircuit>> {
        Err(unsupported(self, "read keys"))
    }

    /// Makes keys for one of the system's [`keyed_circuits`](SystemInfo::keyed_circuits). Writes the
    /// proving key, and returns the verifying key.
    fn setup(
        &self,
        _circuit: Option<&dyn Definition>,
        _params: &Params,
        _proving_key: &mut dyn Write,
        _control: &Control,
    ) -> Result<Vec<u8>> {
        Err(unsupported(self, "make keys"))
    }

    /// The size of a proof's body under the keys that [`setup`](Self::setup) would make for a gate circuit.
    /// Fails if `setup` would refuse the circuit.
    fn body_bytes_after_setup(&self, _circuit: &dyn Definition, _params: &Params) -> Result<u64> {
        Err(unsupported(self, "make keys"))
    }

    /// A warning for whoever reads a statement of a keyed circuit with these parameters.
    fn key_warning(&self, _params: &Params) -> Option<String> {
        None
    }

    /// Computes the public values for a task from [`KeyedCircuit::public_values_task`].
    fn run_public_values_task(&self, _task: &[u8]) -> Result<Vec<String>> {
        Err(unsupported(self, "run a witness generator"))
    }

    /// Checks that a proof of `statement` can be written in `format`. The size of the proof's body is
    /// given where it is known.
    fn check_export(
        &self,
        format: Format,
        statement: &Statement,
        _body_bytes: Option<u64>,
    ) -> Result<()> {
        Err(format.unsupported(statement))
    }

    /// Whether the numbers that another tool's verifier takes differ from the statement's public values, and come from
    /// [`KeyedCircuit::verifier_inputs`].
    fn export_needs_keys(&self, _statement: &Statement) -> bool {
        false
    }

    /// Writes a proof that has passed [`check_export`](Self::check_export) in another tool's format, with the numbers
    /// that this tool's verifier takes.
    fn export(&self, _format: Format, _body: &[u8], _inputs: &[String]) -> Result<Exported> {
        Err(unsupported(self, "export proofs"))
    }

    /// Finds the best GPU adapter, or says why none works. `None` if this build has no GPU prover for
    /// the system. `memory_bytes` is the operator's bound for a prover that keeps keys on the device.
    fn find_gpu(&self, _memory_bytes: Option<u64>) -> Option<Result<Box<dyn GpuProver>>> {
        None
    }
}

/// The catalog calls a method only if the system has said that it has the ability.
fn unsupported(system: &(impl ProofSystem + ?Sized), action: &str) -> Error {
    Error::new(Code::Internal, format!("{} cannot {action}", system.info().name))
}
