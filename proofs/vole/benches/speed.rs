//! Measures speed and size against their targets, and how time and memory grow with the message.
//!
//! Run `cargo bench --package proofmill-vole`, optionally followed by `blocks`, `circuits` or `length`. The unit of
//! the targets is ZKBoo's time to prove one block, on the same back end and in alternating rounds.

#[path = "../../zkboo/benches/support/mod.rs"]
mod support;

use std::hint::black_box;

use proofmill_circuit::builtin::SHA256;
use proofmill_circuit::constraints::Constraints;
use proofmill_circuit::{PublicWires, built_in};
use proofmill_core::{Control, Params, Witness, entropy};
use proofmill_vole::{Backend, Engine, Instance, Setting};
use support::{MEASURE_MEMORY, medians, peak_of_a_new_process, print_peak};

struct Case {
    constraints: Constraints,
    public: PublicWires,
    input: Witness,
}

impl Case {
    fn new(name: &str, length: Option<usize>) -> Self {
        let definition = built_in(name).expect("a built-in circuit");
        let params: Params =
            length.map(|length| ("length".into(), length.to_string())).into_iter().collect();
        let relation = definition.compile(&params).expect("good parameters");
        let witness = definition.sample_witness(&params).expect("a sample");
        let (input, public) = relation.evaluate(&witness).expect("a good witness");
        let public = relation.claim(&public).expect("good public values");
        Self { constraints: Constraints::of(&relation).expect("constraints"), public, input }
    }

    fn instance(&self) -> Instance<'_> {
        Instance { constraints: &self.constraints, public: &self.public, header: b"" }
    }

    /// Makes a whole proof, including entropy, allocation, encoding and wiping.
    fn prove(&self, engine: &Engine, setting: Setting) -> Vec<u8> {
        let entropy = entropy().expect("system entropy");
        engine.prove(&self.instance(), self.input.expose(), setting, &entropy).expect("a proof")
    }

    fn verify(&self, engine: &Engine, proof: &[u8]) {
        engine.verify(&self.instance(), proof).expect("a valid proof");
    }
}

fn main() {
    if let Ok(length) = std::env::var(MEASURE_MEMORY) {
        let case = Case::new("sha256", length.parse().ok());
        black_box(case.prove(&Engine::new(Backend::best(), &Control::default()), Setting::FAST));
        return print_peak();
    }
    let parts: [(&str, fn()); 3] =
        [("blocks", against_zkboo), ("circuits", by_circuit), ("length", by_message_length)];
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    for (name, part) in parts {
        if only.as_ref().is_none_or(|only| only == name) {
            part();
        }
    }
}

fn against_zkboo() {
    const FURTHER_BLOCKS: usize = 16;
    let (one, many) =
        (Case::new("sha256", Some(55)), Case::new("sha256", Some(55 + 64 * FURTHER_BLOCKS)));
    let (control, gates) = (Control::default(), SHA256.circuit(55));
    let function = proofmill_zkboo::Function::words(&gates);
    let yardstick = proofmill_zkboo::Instance { function, output: &one.public.output, header: b"" };

    println!(
        "SHA-256 of 55 bytes, on one thread. Each time is in ms, and then in ZKBoo's time to prove one block."
    );
    println!(
        "Targets with VAES: 1.5, 1.0, 1.3 and 0.8 for fast, and 5.5, 5.0, 4.0 and 3.5 for small.\n"
    );
    println!(
        "| back end | size | ZKBoo | bytes | prove | verify | each further block: bytes | prove | verify |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for backend in Backend::available() {
        for setting in [Setting::FAST, Setting::SMALL] {
            let (engine, zkboo) =
                (Engine::new(backend, &control), proofmill_zkboo::Engine::new(backend, &control));
            let (short, long) = (one.prove(&engine, setting), many.prove(&engine, setting));
            let [unit, prove, verify, prove_many, verify_many] = medians([
                &|| drop(support::prove(&zkboo, &yardstick, one.input.expose(), 219)),
                &|| drop(one.prove(&engine, setting)),
                &|| one.verify(&engine, &short),
                &|| drop(many.prove(&engine, setting)),
                &|| many.verify(&engine, &long),
            ]);
            let further = |many: f64, one: f64| (many - one) / FURTHER_BLOCKS as f64;
            let times = [prove, verify, further(prove_many, prove), further(verify_many, verify)];
            let [prove, verify, prove_more, verify_more] =
                times.map(|ms| format!("{ms:.2} ({:.2})", ms / unit));
            let (size, bytes, more_bytes) =
                (setting.name, short.len(), (long.len() - short.len()) / FURTHER_BLOCKS);
            println!(
                "| {backend:?} | {size} | {unit:.2} | {bytes} | {prove} | {verify} | {more_bytes} | {prove_more} | {verify_more} |"
            );
        }
    }
}

fn by_circuit() {
    let control = Control::default();
    let engine = Engine::new(Backend::best(), &control);
    println!(
        "\n| circuit | bytes, fast | bytes, small | prove, ms | verify, ms |\n|---|---|---|---|---|"
    );
    for (name, length) in [
        ("sha1", Some(55)),
        ("blake3", Some(64)),
        ("keccak256", Some(135)),
        ("aes128", None),
        ("lowmc", None),
    ] {
        let case = Case::new(name, length);
        let [fast, small] =
            [Setting::FAST, Setting::SMALL].map(|setting| case.prove(&engine, setting));
        let [prove, verify] = medians([&|| drop(case.prove(&engine, Setting::FAST)), &|| {
            case.verify(&engine, &fast)
        }]);
        println!("| {name} | {} | {} | {prove:.2} | {verify:.2} |", fast.len(), small.len());
    }
}

fn by_message_length() {
    let controls = [1, 2].map(Control::with_threads);
    let [one, two] = controls.each_ref().map(|control| Engine::new(Backend::best(), control));
    println!(
        "\n| SHA-256 message, bytes | proof, MB | prove, ms | on two threads | verify, ms | on two threads | peak memory, MB |"
    );
    println!("|---|---|---|---|---|---|---|");
    for length in [25_000, 250_000] {
        let case = Case::new("sha256", Some(length));
        let proof = case.prove(&one, Setting::FAST);
        let [prove, prove_on_two, verify, verify_on_two] = medians([
            &|| drop(case.prove(&one, Setting::FAST)),
            &|| drop(case.prove(&two, Setting::FAST)),
            &|| case.verify(&one, &proof),
            &|| case.verify(&two, &proof),
        ]);
        let (megabytes, peak) = (proof.len() as f64 / 1e6, peak_of_a_new_process(length) / 1e6);
        println!(
            "| {length} | {megabytes:.1} | {prove:.0} | {prove_on_two:.0} | {verify:.0} | {verify_on_two:.0} | {peak:.0} |"
        );
    }
}
