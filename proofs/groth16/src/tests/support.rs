// Helpers for the circom fixtures. The tests of `proofmill-circom` include this file too.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use proofmill_core::{Code, Control, Error, Params, ProofFile, Result, Statement, Witness};
use proofmill_system::{
    KeyOptions, KeyedCircuit, PreparedCircuit, ProofSystem, ProverInput, PublicValues, SnarkjsFiles,
};

const LIMITS: WasmLimits = WasmLimits { time: Duration::from_secs(60), memory_bytes: 2 << 30 };
const GROTH16: Groth16 = Groth16 { wasm_limits: LIMITS };

fn fixture(circuit: &str, file: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../groth16/fixtures/{circuit}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Reads a key file, with every check that registering it makes.
fn register(file: &[u8]) -> Result<Arc<dyn KeyedCircuit>> {
    let circuit = GROTH16.read_keys(&mut Cursor::new(file))?;
    circuit.check_witness_generator()?;
    circuit.check_key(&mut Cursor::new(file))?;
    Ok(circuit)
}

fn verifying_key(name: &str) -> Arc<dyn KeyedCircuit> {
    register(&fixture(name, "verification_key.json")).unwrap()
}

fn snarkjs_files(name: &str) -> SnarkjsFiles {
    SnarkjsFiles { proof: fixture(name, "proof.json"), public: Some(fixture(name, "public.json")) }
}

fn edited(name: &str, file: &str, edit: impl FnOnce(&mut serde_json::Value)) -> Vec<u8> {
    let mut value = serde_json::from_slice(&fixture(name, file)).unwrap();
    edit(&mut value);
    value.to_string().into()
}

fn verifier(circuit: &Arc<dyn KeyedCircuit>) -> Box<dyn PreparedCircuit> {
    circuit.clone().prepare(&Params::new()).unwrap()
}

fn verify(circuit: &Arc<dyn KeyedCircuit>, file: &[u8]) -> Result<()> {
    verifier(circuit).verify(&ProofFile::parse(file)?, &Control::default())
}

fn verify_files(name: &str, files: SnarkjsFiles) -> Result<()> {
    let key = verifying_key(name);
    verify(&key, &key.import(&files, &[])?)
}

fn with_proof(name: &str, edit: impl FnOnce(&mut serde_json::Value)) -> Result<()> {
    verify_files(name, SnarkjsFiles { proof: edited(name, "proof.json", edit), ..snarkjs_files(name) })
}

struct Prover {
    circuit: Arc<dyn KeyedCircuit>,
    system: Box<dyn PreparedCircuit>,
}

impl Prover {
    fn with_wasm(name: &str, wasm: &[u8], table_bytes: u64) -> Self {
        let file = [&fixture(name, "circuit.zkey"), wasm].concat();
        let circuit = register(&file).unwrap();
        Self {
            system: circuit.clone().load_prover(&mut Cursor::new(file), KeyOptions { total_bytes: u64::MAX, table_bytes, ..Default::default() }).unwrap(),
            circuit,
        }
    }

    fn prove(&self, witness: impl Into<Vec<u8>>, threads: usize) -> Result<Vec<u8>> {
        let ProverInput { secret, public } = self.system.read_witness(Witness::new(witness.into()))?;
        let statement = Statement {
            circuit: self.circuit.name().into(),
            verifier_hash: self.circuit.verifier_hash(),
            system: GROTH16.info().name.into(),
            params: Params::new(),
            public: if let PublicValues::Known(values) = public { values } else { Vec::new() },
            context: Vec::new(),
        };
        self.system.prove(&statement, &[], &secret, &Control::with_threads(threads))
    }
}

pub(crate) fn outside_the_subgroup<G: SWCurveConfig>() -> Affine<G> {
    let points = (1u64..).filter_map(|x| Affine::<G>::get_point_from_x_unchecked(x.into(), true));
    points.into_iter().find(|point| !point.is_in_correct_subgroup_assuming_on_curve()).unwrap()
}

#[track_caller]
fn refused<T>(outcome: Result<T>, code: Code, cause: &str) -> Error {
    let error = outcome.err().unwrap_or_else(|| panic!("no refusal for {cause}"));
    assert!(
        error.code == code && error.message.contains(cause),
        "{error:?}, not {code:?} for {cause}"
    );
    error
}
