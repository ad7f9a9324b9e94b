//! Assembles the shader's source: the constants and the S-box that it shares with the Rust code,
//! followed by the kernels.

use proofmill_circuit::builtin::aes_s_box;
use proofmill_circuit::ring::{Node, Ring};
use proofmill_gpu::Limits;

use super::commands::Text;
use super::plan::{INPUT_AT, INPUT_ROW, LANES, QUESTION_BYTES_AT, REGISTER_BYTES, ROOT_WORDS};
use super::program::{OP_BITS, OP_NAMES};
use crate::transcript::{CHALLENGE_LABEL, FIRST_MESSAGE_LABEL, TAPE_LABEL, VIEW_LABEL};

const KERNELS: [&str; 7] = [
    include_str!("kernels/layout.wgsl"),
    include_str!("kernels/aes.wgsl"),
    include_str!("kernels/blake3.wgsl"),
    include_str!("kernels/tapes.wgsl"),
    include_str!("kernels/evaluate.wgsl"),
    include_str!("kernels/hash.wgsl"),
    include_str!("kernels/respond.wgsl"),
];

pub(super) fn source(limits: Limits) -> String {
    [constants(limits), s_box(), KERNELS.concat()].concat()
}

fn constants(limits: Limits) -> String {
    let numbers = [
        ("LANES", LANES),
        ("NEAR_REGISTERS", limits.workgroup / REGISTER_BYTES),
        ("INPUT_ROW", INPUT_ROW),
        ("INPUT_AT", INPUT_AT),
        ("QUESTION_BYTES_AT", QUESTION_BYTES_AT),
        ("ROOT_WORDS", ROOT_WORDS),
        ("OP_BITS", OP_BITS as usize),
        ("TEXT_VIEW", Text::View as usize),
        ("TEXT_FIRST_MESSAGE", Text::FirstMessage as usize),
        ("TEXT_ORACLE", Text::Oracle as usize),
    ];
    let numbers = numbers.map(|(name, value)| format!("const {name} = {value}u;\n"));
    let ops = OP_NAMES.map(|(op, name)| format!("const OP_{name} = {}u;\n", op as u32));
    let labels = [("TAPE", TAPE_LABEL), ("VIEW", VIEW_LABEL)]
        .map(|(name, label)| format!("const {name}_LABEL = vec2u({});\n", words(label)));
    let keys = [("FIRST_MESSAGE", FIRST_MESSAGE_LABEL), ("ORACLE", CHALLENGE_LABEL)].map(
        |(name, label)| {
            let key = blake3::hazmat::hash_derive_key_context(label);
            format!(
                "const {name}_KEY = Digest(vec4u({}), vec4u({}));\n",
                words(&key[..16]),
                words(&key[16..])
            )
        },
    );
    [numbers.concat(), ops.concat(), labels.concat(), keys.concat()].concat()
}

fn words(bytes: &[u8]) -> String {
    bytes.as_chunks().0.iter().map(|&word| format!("{}u,", u32::from_le_bytes(word))).collect()
}

fn s_box() -> String {
    let circuit = aes_s_box().compile(&[]).expect("no input is public");
    let constant = |k: u32| {
        format!("vec4u({}u)", (circuit.constants()[k as usize].to_bits() as u32).wrapping_neg())
    };
    let registers = (0..circuit.live_wires()).map(|r| format!("var r{r}: vec4u;\n"));
    let gates = circuit.gates().iter().map(|&(to, node)| match node {
        Node::Input(k) | Node::Public(k) => format!("r{to} = x[{k}];\n"),
        Node::Constant(k) => format!("r{to} = {};\n", constant(k)),
        Node::Add(a, b) | Node::Sub(a, b) => format!("r{to} = r{a} ^ r{b};\n"),
        Node::Mul(a, b) => format!("r{to} = r{a} & r{b};\n"),
        Node::Offset(a, k) => format!("r{to} = r{a} ^ {};\n", constant(k)),
        Node::Scale(a, k) => format!("r{to} = r{a} & {};\n", constant(k)),
        Node::Core(_) => unreachable!("ZKBoo asks for gates without cores"),
    });
    let body: String = registers.chain(gates).collect();
    let outputs: String = circuit.output_registers().iter().map(|r| format!("r{r},")).collect();
    format!("fn substitute(x: Slices) -> Slices {{\n{body}return Slices({outputs});\n}}\n")
}
