//! What the catalog refuses to prove, and what it refuses to accept.

use proofmill_catalog::{Catalog, Circuit, Effort, Expected, Limits, Plan, Request, repetitions};
use proofmill_core::{Code, Control, Params, ProofFile, Statement, Witness};

const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn catalog() -> Catalog {
    Catalog::new(Limits::default())
}

fn sha256() -> Circuit {
    Catalog::standard().built_in("sha256").expect("a built-in")
}

fn params(key: &str, value: &str) -> Params {
    Params::from([(key.into(), value.into())])
}

fn request() -> Request {
    Request {
        circuit: sha256(),
        system: None,
        params: Params::new(),
        public: Vec::new(),
        context: Vec::new(),
        effort: Effort::Default,
        witness: Witness::new(b"abc".to_vec()),
    }
}

/// An honest body under any statement, however it is spelled.
fn prove_edited(request: Request, edit: impl FnOnce(&mut Statement)) -> Vec<u8> {
    let Plan { mut statement, options, witness, .. } = catalog().plan(request).expect("a plan");
    edit(&mut statement);
    catalog()
        .prove(&sha256(), &statement, &options, &witness, &Control::default())
        .expect("a proof")
}

fn prove(request: Request) -> Vec<u8> {
    prove_edited(request, |_| ())
}

fn expected() -> Expected {
    Expected { circuit: Some(sha256()), public: vec![ABC.into()], ..Expected::default() }
}

fn any() -> Expected {
    Expected { any_statement: true, ..Expected::default() }
}

/// The reason's code for a verdict, or the error's.
fn verify(file: &[u8], expected: Expected) -> Result<Option<Code>, Code> {
    let verdict = catalog().verify(file, &expected, &Control::default());
    verdict.map(|verdict| verdict.reason.map(|reason| reason.code)).map_err(|error| error.code)
}

const VALID: Result<Option<Code>, Code> = Ok(None);
const MISMATCH: Result<Option<Code>, Code> = Ok(Some(Code::StatementMismatch));

#[test]
fn a_plan_gives_the_statement_and_bounds_the_proof() {
    let plan = catalog().plan(request()).unwrap();
    assert_eq!(plan.statement.public, [ABC]);
    assert_eq!(plan.statement.params, params("length", "3"));
    assert_eq!((plan.level.security_bits, repetitions(&plan.level)), (128, 219));
    assert!(prove(request()).len() as u64 <= plan.max_proof_bytes);
    assert!(Catalog::standard().systems()[0].kinds().contains(&plan.kind));
}

#[test]
fn a_bad_request_is_refused_with_its_field() {
    use Code::*;
    let long = Witness::new(vec![0; 30_000]);
    let cases = [
        (Request { system: Some("plonk".into()), ..request() }, UnknownSystem, "system"),
        (Request { params: params("rounds", "1"), ..request() }, InvalidField, "params"),
        (Request { params: params("length", "4"), ..request() }, InvalidField, "params"),
        (Request { public: vec!["zz".into()], ..request() }, InvalidField, "public_values"),
        (Request { public: vec!["00".repeat(32)], ..request() }, FalseWitness, "witness"),
        (Request { context: vec![0; 1025], ..request() }, LimitExceeded, "context"),
        (Request { effort: Effort::SecurityBits(129), ..request() }, InvalidField, "security_bits"),
        (Request { effort: Effort::Repetitions(0), ..request() }, InvalidField, "repetitions"),
        (Request { effort: Effort::Repetitions(5001), ..request() }, LimitExceeded, "repetitions"),
        (Request { witness: long, ..request() }, LimitExceeded, "witness"),
    ];
    for (request, code, field) in cases {
        let error = catalog().plan(request).unwrap_err();
        assert_eq!((error.code, error.field), (code, Some(field)), "{error}");
    }
}

#[test]
fn repetitions_are_not_a_parameter_and_a_low_limit_does_not_fail_the_self_check() {
    let as_param = Request { params: params("repetitions", "5"), ..request() };
    assert_eq!(catalog().plan(as_param).unwrap_err().field, Some("params"));

    let few = || Request { effort: Effort::Repetitions(5), ..request() };
    let strict = Catalog::new(Limits { repetitions: 5, ..Limits::default() });
    let statement = strict.plan(few()).unwrap().statement;
    strict.self_check(&sha256(), &statement, 2, &prove(few()), &Control::default()).unwrap();
}

#[test]
fn a_request_at_each_limit_is_planned() {
    for request in [
        Request { context: vec![0; 1024], public: vec![ABC.to_uppercase()], ..request() },
        Request { effort: Effort::Repetitions(5000), ..request() },
        Request { witness: Witness::new(vec![0; 25_000]), ..request() },
    ] {
        catalog().plan(request).unwrap();
    }
}

#[test]
fn accepts_the_named_statement_however_the_verifier_spells_it() {
    let proof = prove(request());
    assert_eq!(verify(&proof, expected()), VALID);
    let spelled = Expected {
        public: vec![format!("0x{}", ABC.to_uppercase())],
        params: params("length", "03"),
        system: Some("zkboo".into()),
        ..expected()
    };
    assert_eq!(verify(&proof, spelled), VALID);
}

#[test]
fn refuses_a_true_proof_of_another_statement() {
    let proof = prove(request());
    let sha1 = Catalog::standard().built_in("sha1").ok();
    for any_statement in [false, true] {
        let base = || Expected { any_statement, ..expected() };
        for other in [
            Expected { circuit: sha1.clone(), public: vec!["00".repeat(20)], ..base() },
            Expected { public: vec!["00".repeat(32)], ..base() },
            Expected { params: params("length", "4"), ..base() },
            Expected { context: Some(b"nonce".to_vec()), ..base() },
            Expected { verifier_hash: Some("00".repeat(32)), ..base() },
        ] {
            assert_eq!(verify(&proof, other), MISMATCH);
        }
    }
}

#[test]
fn an_omitted_context_means_empty_unless_any_statement_is_allowed() {
    let proof = prove(Request { context: b"nonce".to_vec(), ..request() });
    assert_eq!(verify(&proof, expected()), MISMATCH);
    assert_eq!(verify(&proof, Expected { context: Some(b"nonce".to_vec()), ..expected() }), VALID);
    assert_eq!(verify(&proof, any()), VALID);
    assert_eq!(verify(&proof, Expected { context: Some(Vec::new()), ..any() }), MISMATCH);
}

#[test]
fn the_verifier_must_name_a_statement() {
    let proof = prove(request());
    assert_eq!(verify(&proof, Expected { circuit: None, ..expected() }), Err(Code::InvalidField));
    assert_eq!(verify(&proof, Expected { public: vec![], ..expected() }), Err(Code::InvalidField));
}

#[test]
fn another_system_is_suggested_only_where_one_has_its_own_form_of_the_circuit() {
    let suggests = |circuit, system: Option<&str>| {
        let (circuit, system) = (catalog().built_in(circuit).ok(), system.map(Into::into));
        let expected = Expected { circuit, system, public: vec!["x".into()], ..expected() };
        let error = catalog().verify(b"", &expected, &Control::default()).unwrap_err();
        error.message.contains("name the system")
    };
    assert_eq!(suggests("mimc", None), cfg!(any(feature = "stark", feature = "bulletproofs")));
    assert!(!suggests("mimc", Some("zkboo")) && !suggests("sha256", None));
    assert!(!cfg!(feature = "bulletproofs") || !suggests("range", None));
}

#[test]
fn the_verifier_sets_the_bar() {
    let proof = prove(Request { effort: Effort::Repetitions(218), ..request() });
    let at = |bits| Expected { min_security_bits: bits, ..expected() };
    assert_eq!(verify(&proof, at(None)), Ok(Some(Code::InsufficientSecurity)));
    assert_eq!(verify(&proof, any()), Ok(Some(Code::InsufficientSecurity)));
    assert_eq!(verify(&proof, at(Some(127))), VALID);
    let proof = prove(Request { effort: Effort::Repetitions(300), ..request() });
    assert_eq!(verify(&proof, at(Some(129))), Ok(Some(Code::InsufficientSecurity)));
}

#[test]
fn a_proof_past_a_limit_is_an_error_not_a_false_proof() {
    let (proof, roomy) = (prove(request()), Limits::default());
    for limits in [Limits { repetitions: 218, ..roomy }, Limits { proof_bytes: 600_000, ..roomy }] {
        let error =
            Catalog::new(limits).verify(&proof, &expected(), &Control::default()).unwrap_err();
        assert_eq!(error.code, Code::LimitExceeded);
    }
}

#[test]
fn refuses_a_sound_body_under_a_statement_that_no_prover_writes() {
    let malformed = Ok(Some(Code::MalformedProof));
    let cases: [(fn(&mut Statement), _); 4] = [
        (|s| s.params = params("length", "03"), malformed),
        (|s| s.public[0].make_ascii_uppercase(), malformed),
        (|s| s.verifier_hash[0] ^= 1, MISMATCH),
        (|s| s.circuit = "sha257".into(), MISMATCH),
    ];
    for (edit, outcome) in cases {
        let loose = Expected { circuit: Some(sha256()), ..any() };
        assert_eq!(verify(&prove_edited(request(), edit), loose), outcome);
    }
}

#[test]
fn what_the_verifier_lacks_is_an_error_unless_it_named_something_else() {
    let file = prove(request());
    let proof = ProofFile::parse(&file).unwrap();
    let with = |statement| [&ProofFile::header_of(&statement), proof.body].concat();
    let circuit = with(Statement { circuit: "sha3".into(), ..proof.statement.clone() });
    let system = with(Statement { system: "plonk".into(), ..proof.statement.clone() });
    assert_eq!(verify(&circuit, any()), Err(Code::CircuitNotFound));
    assert_eq!(verify(&system, any()), Err(Code::UnknownSystem));
    assert_eq!(verify(&circuit, expected()), MISMATCH);
    assert_eq!(verify(&system, expected()), MISMATCH);
}

#[test]
fn a_damaged_proof_fails_verification_and_the_self_check() {
    let plan = catalog().plan(request()).unwrap();
    let check = |file: &[u8]| {
        let checked =
            catalog().self_check(&sha256(), &plan.statement, 128, file, &Control::default());
        checked.map_err(|error| error.code)
    };
    let mut proof = prove(request());
    assert_eq!(check(&proof).map(drop), Ok(()));
    *proof.last_mut().unwrap() ^= 1;
    assert_eq!(verify(&proof, expected()), Ok(Some(Code::FalseProof)));

    let weak = prove(Request { effort: Effort::SecurityBits(80), ..request() });
    let other = prove(Request { context: vec![1], ..request() });
    for file in [proof, weak, other] {
        assert_eq!(check(&file), Err(Code::Internal));
    }
}
