//! The constraints and the key files. The catalog's tests prove under keys, and change statements.

use std::collections::HashMap;
use std::io::Cursor;

use ark_bls12_381::{Bls12_381, Fr};
use ark_ff::{AdditiveGroup, Field, PrimeField};
use proofmill_core::{Code, Control, Params, Statement, Witness};
use proofmill_snark::{Entry, Frame};

use super::file::head;
use super::{make_keys_on as make_keys, read};

type Builder = super::r1cs::Builder<Fr>;
type FixedCircuit = super::FixedCircuit<Bls12_381>;
type Head = super::file::Head<Bls12_381>;

/// Two secret bits and a public one, through each kind of gate.
const GATES: &[u8] =
    b"5 8\n2 2 1\n1 2\n2 1 0 2 3 AND\n1 1 3 4 INV\n2 1 4 0 5 AND\n2 1 5 1 6 XOR\n2 1 0 2 7 XOR";

fn params(key: &str, value: impl ToString) -> Params {
    Params::from([(key.into(), value.to_string())])
}

fn built_in(name: &str, key: &str, value: usize) -> FixedCircuit {
    FixedCircuit::built_in(name, &params(key, value)).unwrap()
}

fn gates() -> FixedCircuit {
    FixedCircuit::from_bristol_text(GATES.into(), &params("public-inputs", 1)).unwrap()
}

fn statement_of(public: Vec<String>) -> Statement {
    Statement {
        circuit: "".into(),
        verifier_hash: [0; 32],
        system: "".into(),
        params: Params::new(),
        public,
        context: vec![1],
    }
}

/// A, B and C of each row.
fn sides_of<F: Field>(constraints: &super::r1cs::Builder<F>, values: &[F]) -> Vec<[F; 3]> {
    let mut rows = vec![[F::ZERO; 3]; constraints.rows];
    for entry in &constraints.entries {
        rows[entry.row as usize][usize::from(entry.matrix)] +=
            entry.coefficient * values[entry.wire as usize];
    }
    rows
}

/// The constraints, and values that meet them.
struct Solved {
    constraints: Builder,
    values: Vec<Fr>,
    /// A, B and C of each row.
    rows: Vec<[Fr; 3]>,
}

impl Solved {
    fn new(circuit: &FixedCircuit, witness: &[u8]) -> Self {
        let (secret, public) = circuit.evaluate(&Witness::new(witness.to_vec())).unwrap();
        let solved = Self::from_secret(circuit, &secret, public);
        assert!(solved.holds(), "{}", circuit.name);
        solved
    }

    fn from_secret(circuit: &FixedCircuit, secret: &Witness, public: Vec<String>) -> Self {
        let control = Control::default();
        let statement = statement_of(public);
        let constraints = circuit.constraints(&control).unwrap();
        let values =
            circuit.solve(&statement, secret, constraints.wires, &control).unwrap().values.unwrap()
                [..constraints.wires]
                .to_vec();
        let rows = sides_of(&constraints, &values);
        Self { constraints, values, rows }
    }

    fn holds(&self) -> bool {
        self.rows.iter().all(|[a, b, c]| *a * b == *c)
    }

    /// The wires that can take another value, by one of these changes to them and the next wires,
    /// while all others keep theirs.
    fn loose_wires(&self, changes: impl Fn(Fr) -> Vec<Vec<Fr>>) -> Vec<usize> {
        let mut entries_of = vec![Vec::new(); self.values.len()];
        self.constraints
            .entries
            .iter()
            .for_each(|entry| entries_of[entry.wire as usize].push(*entry));
        let holds = |first: usize, changes: &[Fr]| {
            let mut rows = HashMap::new();
            for (entries, change) in entries_of[first..].iter().zip(changes) {
                for &Entry { row, matrix, coefficient, .. } in entries {
                    rows.entry(row).or_insert(self.rows[row as usize])[usize::from(matrix)] +=
                        coefficient * change;
                }
            }
            rows.values().all(|[a, b, c]| *a * b == *c)
        };
        let is_loose =
            |&wire: &usize| changes(self.values[wire]).iter().any(|changes| holds(wire, changes));
        (1..self.values.len()).filter(is_loose).collect()
    }
}

#[test]
fn every_wire_but_the_contexts_is_constrained() {
    let mimc = &br#"{"left": 3, "right": 4}"#[..];
    let cases = [
        (built_in("mimc", "rounds", 1), mimc),
        (built_in("mimc", "rounds", 2), mimc),
        (built_in("mimc", "rounds", 162), mimc),
        (built_in("sha1", "length", 3), b"abc"),
        (built_in("sha256", "length", 70), &[7; 70]),
        (built_in("blake3", "length", 5), b"hello"),
        (gates(), br#"{"inputs": ["3", "0"]}"#),
    ];
    for (circuit, witness) in cases {
        // The first flips a bit, and the second makes it no bit.
        let loose = Solved::new(&circuit, witness)
            .loose_wires(|value| vec![vec![Fr::ONE - value.double()], vec![Fr::from(2u8)]]);
        assert_eq!(loose, [circuit.public_wires()], "{}", circuit.name);
    }
}

#[test]
fn the_other_circuits_meet_their_constraints_and_hold_each_bit_to_0_or_1() {
    let cipher = format!(r#"{{"key": "{0}", "plaintext": "{0}"}}"#, "5a".repeat(16));
    // The second change leaves a sum as it was, so only a bit's own constraint can stop it.
    let cases = [
        (built_in("sha1", "length", 3), &b"abc"[..]),
        (built_in("sha256", "max-length", 20), b"abc"),
        (FixedCircuit::built_in("aes128", &Params::new()).unwrap(), cipher.as_bytes()),
        (gates(), br#"{"inputs": ["0", "1"]}"#),
    ];
    for (circuit, witness) in cases {
        let loose = Solved::new(&circuit, witness)
            .loose_wires(|_| vec![vec![Fr::from(2u8)], vec![Fr::from(2u8), -Fr::ONE]]);
        assert_eq!(loose, [circuit.public_wires()], "{}", circuit.name);
    }
}

/// Stored keys have no constraints of their own. If these change, old keys no longer prove.
#[test]
fn the_constraints_are_those_of_format_1() {
    let digest = |circuit: FixedCircuit| {
        let (constraints, mut hasher) =
            (circuit.constraints(&Control::default()).unwrap(), blake3::Hasher::new());
        for Entry { row, matrix, wire, coefficient } in &constraints.entries {
            hasher.update(format!("{row} {matrix} {wire} {coefficient}\n").as_bytes());
        }
        format!("{} {}", constraints.rows, &hasher.finalize().to_hex()[..16])
    };
    let subjects = [
        built_in("mimc", "rounds", 4095),
        built_in("sha1", "length", 55),
        built_in("sha256", "max-length", 9),
        built_in("blake3", "length", 55),
        FixedCircuit::built_in("aes128", &Params::new()).unwrap(),
        FixedCircuit::built_in("lowmc", &Params::new()).unwrap(),
        gates(),
    ];
    assert_eq!(
        subjects.map(digest),
        [
            "8192 39f65d8e8a1d54e2",
            "23867 3012f9bb958e4d1c",
            "50013 0369e8e98406e06c",
            "19037 058341e49bfe62a9",
            "47021 432bebe9d872b103",
            "164235 12ef5d73f4c3d1d3",
            "12 a9bc7f6e7c3b577e"
        ]
    );
}

#[test]
fn refuses_a_circuit_that_is_too_large_or_has_no_length() {
    let long = built_in("sha256", "length", 1 << 24);
    assert_eq!(
        make_keys(&long, &mut Vec::new(), &Control::default()).unwrap_err().code,
        Code::LimitExceeded
    );
    assert!(
        FixedCircuit::built_in("sha256", &Params::new()).err().unwrap().message.contains("length")
    );
}

#[test]
fn a_damaged_key_is_refused_or_is_another_circuit() {
    let mut proving = Vec::new();
    let verifying = make_keys(&gates(), &mut proving, &Control::default()).unwrap();
    let open = |bytes: &[u8]| {
        let keys = read(&mut Cursor::new(bytes))?;
        keys.check_key(&mut Cursor::new(bytes)).map(|()| keys)
    };
    let hash = open(&proving).unwrap().verifier_hash();
    assert_eq!(open(&proving).unwrap().verifying_key(), verifying);
    assert_eq!(open(&verifying).unwrap().verifier_hash(), hash);
    for key in [&proving, &verifying] {
        for length in (8..key.len()).step_by(13) {
            assert!(open(&key[..length]).is_err());
        }
        assert!(open(&[&key[..], &[0]].concat()).is_err());
    }
    for at in 8..verifying.len() {
        let mut changed = verifying.clone();
        changed[at] ^= 0x21;
        assert!(!open(&changed).is_ok_and(|keys| keys.verifier_hash() == hash), "byte {at}");
    }
    *proving.last_mut().unwrap() ^= 1;
    assert!(open(&proving).err().unwrap().message.contains("not on the curve"));
}

#[test]
fn a_key_with_beta_in_place_of_delta_neither_registers_nor_loads() {
    const POINT_BYTES: usize = 96;
    let mut proving = Vec::new();
    make_keys(&gates(), &mut proving, &Control::default()).unwrap();
    let beta = Frame::read(&mut Cursor::new(&proving)).unwrap().end() as usize;
    proving.copy_within(beta..beta + POINT_BYTES, beta + POINT_BYTES);
    let file = &mut Cursor::new(proving);
    let keys = read(file).unwrap();
    assert!(keys.check_key(file).unwrap_err().message.contains("deltas differ"));
    assert!(
        keys.load_prover(file, Default::default()).err().unwrap().message.contains("deltas differ")
    );
}

#[test]
fn refuses_a_key_that_no_setup_makes() {
    let mut proving = Vec::new();
    let verifying =
        make_keys(&built_in("mimc", "rounds", 5), &mut proving, &Control::default()).unwrap();
    let refusal = |bytes: Vec<u8>| {
        let checked = read(&mut Cursor::new(&bytes))
            .and_then(|keys| keys.check_key(&mut Cursor::new(&bytes)));
        checked.unwrap_err().message
    };
    let Head { circuit, mut key, .. } =
        Head::read(&Frame::read(&mut Cursor::new(&verifying)).unwrap()).unwrap();
    for [wires, rows] in [[2, 16], [14, 12]] {
        let shape = proofmill_snark::Shape { wires, public_wires: 0, rows };
        assert!(refusal(head(&circuit, &key, Some(shape))).contains("no key has"));
    }
    let padded = Frame::encode(super::file::VERIFYING, &[&verifying[16..], &[0]].concat());
    assert!(refusal(padded).contains("one valid encoding"));
    key.ic[1] = Default::default();
    assert!(refusal(head(&circuit, &key, None)).contains("unbound"));
    for delta in [key.gamma, key.beta, -key.beta] {
        key.delta = delta;
        assert!(refusal(head(&circuit, &key, None)).contains("plain to see"));
    }

    let at = proving.windows(8).position(|bytes| bytes == b"rounds=5").unwrap();
    proving[at + 7] = b'6';
    assert!(refusal(proving).contains("another size"));

    let wide = FixedCircuit::from_bristol_text(
        b"0 1100000\n1 1100000\n1 1\n".into(),
        &params("public-inputs", 0),
    );
    assert!(wide.err().unwrap().message.contains("public bits"));
}

/// The prover here runs on past a failed check, and computes every wire as an honest prover would.
#[test]
fn a_zk_files_constraints_hold_exactly_when_the_interpreter_accepts() {
    use proofmill_language::ZkFile;
    use proofmill_language::oracle::{interpret, random_input, random_program};

    let mut outcomes = [0, 0];
    for seed in 0..24 {
        let source = random_program(seed);
        let circuit = FixedCircuit::from_zk_text(source.as_bytes(), &Params::new()).unwrap();
        let file = ZkFile::read(source.as_bytes()).unwrap();
        for input in (0..2).map(|k| random_input(2 * seed + k)) {
            let run = file.run(&Witness::new(input.clone().into_bytes())).unwrap();
            let expected = interpret(&source, &input);
            assert!(expected.iter().all(|values| *values == run.public), "{source}\n{input}");
            let solved = Solved::from_secret(&circuit, &run.secret, run.public);
            assert_eq!(solved.holds(), expected.is_ok(), "{source}\n{input}");
            outcomes[usize::from(expected.is_ok())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count >= 5), "{outcomes:?}");
}

/// A key holds no constraints, so a stored key proves only while they stay the same.
#[test]
fn a_zk_file_keeps_its_constraints() {
    let source = include_bytes!("../../../../tests/fixtures/format/every-feature.zk");
    let circuit = FixedCircuit::from_zk_text(source, &Params::new()).unwrap();
    let mut hasher = blake3::Hasher::new();
    for entry in circuit.constraints(&Control::default()).unwrap().entries {
        hasher
            .update(&entry.row.to_le_bytes())
            .update(&[entry.matrix])
            .update(&entry.wire.to_le_bytes());
        hasher.update(&entry.coefficient.into_bigint().0[0].to_le_bytes());
    }
    assert_eq!(&hasher.finalize().to_hex()[..32], "f24a7f048ca51ca60c7f4b7c798241f5");
}

/// A key holds no constraints, so a stored key proves only while they stay the same.
#[test]
fn on_bn254_the_constant_has_a_row_and_the_constraints_stay_the_same() {
    type OnBn254 = super::FixedCircuit<ark_bn254::Bn254>;
    // No constraint of this circuit uses the constant wire.
    let and = OnBn254::from_bristol_text(b"1 3\n2 1 1\n1 1\n2 1 0 1 2 AND".into(), &Params::new())
        .unwrap();
    let verifying = make_keys(&and, &mut Vec::new(), &Control::default()).unwrap();
    let keys = read(&mut Cursor::new(&verifying)).unwrap();
    assert!(keys.summary().contains("BN254") && keys.verifying_key() == verifying);
    assert!(keys.export_key(proofmill_system::KeyFormat::Solidity).is_ok());

    let mut hasher = blake3::Hasher::new();
    let built_in = |name, key| OnBn254::built_in(name, &params(key, 3)).unwrap();
    for circuit in [and, built_in("mimc", "rounds"), built_in("sha1", "length")] {
        for Entry { row, matrix, wire, coefficient } in
            circuit.constraints(&Control::default()).unwrap().entries
        {
            hasher.update(format!("{row} {matrix} {wire} {coefficient}\n").as_bytes());
        }
    }
    assert_eq!(&hasher.finalize().to_hex()[..16], "62579dd3d288960d");
}

/// The cheat's file has the same gates, but makes the check's bit a public value. A contract would take that bit as an input.
#[test]
fn on_bn254_a_failed_check_breaks_a_constraint_whatever_the_inputs() {
    let circuit = |last_line: &str| {
        let text = format!("secret age: u8\npublic limit: u8\n{last_line}");
        super::FixedCircuit::<ark_bn254::Bn254>::from_zk_text(text.as_bytes(), &Params::new())
            .unwrap()
    };
    let (honest, cheat, control) =
        (circuit("assert age >= limit"), circuit("public bit = age < limit"), Control::default());
    let constraints = honest.constraints(&control).unwrap();
    for (age, count) in [(18, 0), (17, 1)] {
        let witness = Witness::new(format!(r#"{{"age": {age}, "limit": 18}}"#).into_bytes());
        let (secret, public) = cheat.evaluate(&witness).unwrap();
        let values = cheat
            .solve(&statement_of(public), &secret, constraints.wires, &control)
            .unwrap()
            .values
            .unwrap();
        let rows = sides_of(&constraints, &values);
        let is_broken = |row: usize| rows[row][0] * rows[row][1] != rows[row][2];
        assert_eq!((0..rows.len()).filter(|&row| is_broken(row)).count(), count);
        let mut of_inputs = constraints
            .entries
            .iter()
            .filter(|it| (1..=honest.public_wires()).contains(&(it.wire as usize)));
        assert!(of_inputs.all(|entry| !is_broken(entry.row as usize)));
    }
}
