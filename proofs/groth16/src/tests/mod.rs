mod batch;
mod files;
mod fixtures;
mod input;
mod layouts;
mod releases;
mod sandbox;
mod strict;

use std::io::Cursor;
use std::sync::Arc;

use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use proofmill_core::{
    Code, Control, Error, KeyedCircuit, Params, ProofFile, ProofSystem, Result, Sandbox, Snarkjs,
    Statement, Witness,
};

use crate::SYSTEM;
use crate::circom::CIRCUIT;

/// Those that have every file.
const WHOLE: [&str; 5] = ["multiplier", "multiplier-bls12-381", "range", "merkle", "no-publics"];

fn fixture(circuit: &str, file: &str) -> Vec<u8> {
    std::fs::read(format!("{}/fixtures/{circuit}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Makes every check that registration does.
fn register(file: &[u8]) -> Result<Arc<dyn KeyedCircuit>> {
    let circuit = crate::read(&mut Cursor::new(file), Sandbox::default())?;
    circuit.check_wasm()?;
    circuit.check_key(&mut Cursor::new(file))?;
    Ok(circuit)
}

fn verifying_key(name: &str) -> Arc<dyn KeyedCircuit> {
    register(&fixture(name, "verification_key.json")).unwrap()
}

fn snarkjs_files(name: &str) -> Snarkjs {
    Snarkjs { proof: fixture(name, "proof.json"), public: Some(fixture(name, "public.json")) }
}

fn edited(name: &str, file: &str, edit: impl FnOnce(&mut serde_json::Value)) -> Vec<u8> {
    let mut value = serde_json::from_slice(&fixture(name, file)).unwrap();
    edit(&mut value);
    value.to_string().into()
}

fn verify(circuit: &Arc<dyn KeyedCircuit>, file: &[u8]) -> Result<()> {
    circuit.clone().verifier().verify(&ProofFile::parse(file)?, &Control::default())
}

struct Prover {
    circuit: Arc<dyn KeyedCircuit>,
    system: Box<dyn ProofSystem>,
}

impl Prover {
    fn new(name: &str, table_bytes: u64) -> Self {
        Self::with_wasm(name, &fixture(name, "circuit.wasm"), table_bytes)
    }

    fn with_wasm(name: &str, wasm: &[u8], table_bytes: u64) -> Self {
        let file = [&fixture(name, "circuit.zkey"), wasm].concat();
        let circuit = register(&file).unwrap();
        Self {
            system: circuit.clone().prover(&mut Cursor::new(file), u64::MAX, table_bytes).unwrap(),
            circuit,
        }
    }

    fn prove(&self, witness: impl Into<Vec<u8>>, threads: usize) -> Result<Vec<u8>> {
        let (witness, public) = self.circuit.accept(Witness::new(witness.into()))?;
        let statement = Statement {
            circuit: CIRCUIT.into(),
            verifier_hash: self.circuit.verifier_hash(),
            system: SYSTEM.into(),
            params: Params::new(),
            public: public.unwrap_or_default(),
            context: Vec::new(),
        };
        self.system.prove(&statement, &[], &witness, &Control::with_threads(threads))
    }
}

fn outside_the_subgroup<G: SWCurveConfig>() -> Affine<G> {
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
