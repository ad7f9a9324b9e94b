//! Whatever the reader accepts can be proved, and that proof verifies.
#![no_main]

use proofmill_catalog::{Catalog, Effort, Limits, Request};
use proofmill_core::{Control, Params};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(circuit) = Catalog::standard().read_bristol(file) else { return };
    let catalog = Catalog::new(Limits { proof_bytes: 2000, ..Limits::default() });
    let request = Request {
        witness: catalog.sample_witness(&circuit, None, &Params::new()).unwrap(),
        circuit: circuit.clone(),
        system: None,
        params: Params::new(),
        public: Vec::new(),
        context: Vec::new(),
        effort: Effort::Repetitions(2),
    };
    let plan = match catalog.plan(request) {
        Ok(plan) => plan,
        Err(error) => return assert_eq!(error.code, proofmill_core::Code::LimitExceeded),
    };
    let control = Control::default();
    let proof =
        catalog.prove(&circuit, &plan.statement, &plan.options, &plan.witness, &control).unwrap();
    catalog.self_check(&circuit, &plan.statement, 1, &proof, &control).unwrap();
});
