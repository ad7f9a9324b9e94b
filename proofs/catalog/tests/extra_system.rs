//! A system that is defined here, outside the catalog's source, gets all that the standard ones get.
#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::sync::Arc;

use proofmill_catalog::{Catalog, Effort, Expected, Limits, Plan, Request, Verification};
use proofmill_circuit::{Definition, Relation};
use proofmill_core::{Code, Control, Device, Error, Params, ProofFile, Result, Statement, Witness};
use proofmill_system::{
    Estimate, GpuNeeds, GpuPath, GpuProver, Level, Options, PreparedCircuit, ProofSystem,
    ProverInput, SystemInfo,
};

const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

/// Sound, but hides nothing: a body is one letter for the option `size`, and then the witness.
struct Toy;

struct ToyCircuit(Arc<dyn Relation>);

struct ToyGpu;

impl ProofSystem for Toy {
    fn info(&self) -> SystemInfo {
        SystemInfo {
            options: &["size"],
            verifies_in_batches: true,
            has_gpu_path: true,
            default_for: &["sha1"],
            ..SystemInfo::new("toy")
        }
    }

    fn proves_gates(&self, circuit: &str) -> bool {
        circuit.starts_with("sha")
    }

    fn prepare_gates(
        &self,
        circuit: &dyn Definition,
        params: &Params,
    ) -> Result<Box<dyn PreparedCircuit>> {
        Ok(Box::new(ToyCircuit(circuit.compile(params)?)))
    }

    fn find_gpu(&self, _: Option<u64>) -> Option<Result<Box<dyn GpuProver>>> {
        Some(Ok(Box::new(ToyGpu)))
    }
}

fn level(size: &str) -> Level {
    Level { options: Options::from([("size", size.into())]), ..Level::new(128) }
}

impl PreparedCircuit for ToyCircuit {
    fn memory_bytes(&self) -> usize {
        self.0.memory_bytes()
    }

    fn estimate(&self, security_bits: Option<u32>, options: &Options) -> Result<Estimate> {
        let size = options.get("size").map_or("fast", String::as_str);
        if !["fast", "small"].contains(&size) {
            return Err(Error::invalid("params", "size is fast or small"));
        }
        Ok(Estimate {
            encoded_options: size[..1].into(),
            level: level(size).at_least(security_bits, "toy")?,
            body_bytes: 1024,
            memory_bytes: 0,
        })
    }

    fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        self.0.evaluate(&witness).map(|(_, public)| (witness, public).into())
    }

    fn gpu_path(&self) -> GpuPath {
        GpuPath::Present
    }

    fn prove(
        &self,
        statement: &Statement,
        options: &[u8],
        secret: &Witness,
        _: &Control,
    ) -> Result<Vec<u8>> {
        Ok([&ProofFile::header_of(statement), options, secret.expose()].concat())
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        match proof.body.first() {
            Some(b'f') => Ok(level("fast")),
            Some(b's') => Ok(level("small")),
            _ => Err(Error::malformed("the body names no size")),
        }
    }

    fn verify(&self, proof: &ProofFile, _: &Control) -> Result<()> {
        match self.0.evaluate(&Witness::new(proof.body[1..].to_vec())) {
            Ok((_, public)) if public == proof.statement.public => Ok(()),
            _ => Err(Error::new(Code::FalseProof, "the body is no preimage")),
        }
    }
}

impl GpuProver for ToyGpu {
    fn adapter_name(&self) -> String {
        "toy".into()
    }

    fn is_software(&self) -> bool {
        true
    }

    fn needs(&self) -> GpuNeeds {
        GpuNeeds::WholeDevice
    }

    /// Stands for a driver that refuses the kernels.
    fn open(&self) -> Result<()> {
        Err(Error::new(Code::NoGpu, "no kernels"))
    }

    fn opens_quickly(&self) -> bool {
        false
    }

    fn prove_batch(
        &self,
        circuit: &dyn PreparedCircuit,
        options: &[u8],
        jobs: &[(&Statement, &Witness)],
        control: &Control,
    ) -> Result<Vec<Vec<u8>>> {
        let files = jobs
            .iter()
            .map(|(statement, secret)| circuit.prove(statement, options, secret, control));
        files.collect()
    }
}

fn catalog() -> Catalog {
    Catalog::new(Limits::default()).with_system(Toy)
}

fn size(value: &str) -> Params {
    Params::from([("size".into(), value.into())])
}

fn plan(system: &str, params: Params, message: &str) -> Result<Plan> {
    catalog().plan(Request {
        circuit: catalog().built_in("sha256")?,
        system: Some(system.into()),
        params,
        public: Vec::new(),
        context: Vec::new(),
        effort: Effort::Default,
        witness: Witness::new(message.as_bytes().to_vec()),
    })
}

fn prove(Plan { statement, options, witness, level, .. }: &Plan) -> Vec<u8> {
    let (catalog, control) = (catalog(), Control::default());
    let circuit = catalog.built_in("sha256").unwrap();
    let file = catalog.prove(&circuit, statement, options, witness, &control).unwrap();
    catalog.self_check(&circuit, statement, level.security_bits, &file, &control).unwrap();
    file
}

fn expected() -> Expected {
    Expected {
        circuit: catalog().built_in("sha256").ok(),
        system: Some("toy".into()),
        public: vec![ABC.into()],
        ..Expected::default()
    }
}

fn refusal(file: &[u8], expected: &Expected) -> Option<Code> {
    catalog().verify(file, expected, &Control::default()).unwrap().reason.map(|reason| reason.code)
}

#[test]
fn a_second_system_over_gates_proves_and_verifies_sha256() {
    let plan = plan("toy", Params::new(), "abc").unwrap();
    assert_eq!(plan.kind, "toy/sha256");
    assert_eq!(
        catalog().system("toy").unwrap().kinds(),
        ["toy/sha1", "toy/sha256", "toy/sha3-256"]
    );

    let mut file = prove(&plan);
    assert_eq!(refusal(&file, &expected()), None);
    let as_zkboo = Expected { system: None, ..expected() };
    assert_eq!(refusal(&file, &as_zkboo), Some(Code::StatementMismatch));
    *file.last_mut().unwrap() ^= 1;
    assert_eq!(refusal(&file, &expected()), Some(Code::FalseProof));
}

#[test]
fn an_option_reaches_its_own_system_and_stays_out_of_the_statement() {
    let [fast, small] = ["fast", "small"].map(|value| plan("toy", size(value), "abc").unwrap());
    assert_eq!(fast.statement, small.statement);
    let file = prove(&small);
    assert_eq!(catalog().inspect(&ProofFile::parse(&file).unwrap()), Ok(level("small")));
    for params in [Params::new(), size("fast"), size("small")] {
        assert_eq!(refusal(&file, &Expected { params, ..expected() }), None);
    }
    for (system, value) in [("toy", "tiny"), ("zkboo", "small")] {
        assert_eq!(plan(system, size(value), "abc").unwrap_err().field, Some("params"));
    }
}

#[test]
fn a_system_is_the_default_only_for_the_circuits_that_it_claims() {
    let default = |name| catalog().built_in(name).unwrap().default_system();
    assert_eq!(["sha1", "sha256"].map(default), ["toy", "zkboo"]);
    let refusal = catalog().sample_witness(
        &catalog().built_in("lowmc").unwrap(),
        Some("toy"),
        &Params::new(),
    );
    assert_eq!(refusal.unwrap_err().message, "toy cannot prove a lowmc circuit; zkboo can");
}

#[test]
fn a_gpu_job_goes_to_its_own_systems_prover() {
    let (catalog, plan) = (catalog(), plan("toy", Params::new(), "abc").unwrap());
    assert_eq!(plan.device(Device::Gpu), Ok(Device::Gpu));
    let (gpu, circuit) = (catalog.find_gpu().unwrap(), catalog.built_in("sha256").unwrap());
    assert_eq!(gpu.needs("toy"), Some(GpuNeeds::WholeDevice));
    let jobs = [(&plan.statement, &plan.witness)];
    let proofs = catalog.prove_on_gpu(&gpu, &circuit, &plan.options, &jobs, &Control::default());
    assert_eq!(proofs.unwrap(), [prove(&plan)]);
}

#[test]
fn a_system_that_opens_slowly_is_opened_only_when_that_is_asked_for() {
    let gpu = catalog().find_gpu().unwrap();
    assert_eq!(gpu.open(), Ok(()));
    let gpu = gpu.open_for_each_system();
    let refusals = gpu.systems().filter_map(|(system, why)| Some((system, &why?.message[..])));
    assert_eq!(refusals.collect::<Vec<_>>(), [("toy", "no kernels")]);
}

/// A batch is verified with its first proof's prepared circuit, which is wrong for other parameters.
#[test]
fn proofs_share_a_batch_only_if_they_share_their_parameters() {
    let [abc, xyz, longer] = ["abc", "xyz", "abcd"].map(|message| {
        let file = prove(&plan("toy", Params::new(), message).unwrap());
        let any = Expected { any_statement: true, ..Expected::default() };
        match catalog().start_verifying(&file, &any, &Control::default()).unwrap() {
            Verification::Pending(pending) => pending.key(),
            Verification::Done(verdict) => panic!("{verdict:?}"),
        }
    });
    assert!(abc == xyz && abc != longer);
}
