//! The gates of a file are part of the proof format. If a test here fails, stored proofs no longer verify.

use proofmill_circuit::ring::{CoreStep, Node, Ring};
use proofmill_circuit::{Definition, Gates, Relation};
use proofmill_core::Params;

use super::read;

const EVERY_FEATURE: &str = include_str!("../../../../tests/fixtures/format/every-feature.zk");

fn digest(relation: &dyn Relation) -> String {
    let Gates::Bits(circuit) = relation.gates() else { unreachable!() };
    let constant = |k: u32| circuit.constants()[k as usize].to_bits() as u32;
    let gates = circuit.gates().iter().flat_map(|&(to, node)| {
        let [kind, a, b] = match node {
            Node::Input(k) => [0, k, 0],
            Node::Public(k) => [1, k, 0],
            Node::Constant(k) => [2, constant(k), 0],
            Node::Add(a, b) | Node::Sub(a, b) => [3, a, b],
            Node::Mul(a, b) => [4, a, b],
            Node::Offset(a, k) => [5, a, constant(k)],
            Node::Scale(a, k) => [6, a, constant(k)],
            Node::Core(CoreStep::Argument(a)) => [7, a, 0],
            Node::Core(CoreStep::Run(core)) => [8, core as u32, 0],
            Node::Core(CoreStep::Result(k)) => [9, k, 0],
        };
        [to, kind, a, b]
    });
    let words = gates.chain(circuit.output_registers().iter().copied());
    blake3::hash(&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>()).to_hex()[..32].into()
}

#[test]
fn version_1_keeps_its_verifier_hash_and_its_gates() {
    let file = read(EVERY_FEATURE);
    let found = [
        hex::encode(&file.verifier_hash()[..16]),
        digest(&*file.compile_with_cores(&Params::new()).unwrap()),
        digest(&*file.compile(&Params::new()).unwrap()),
    ];
    assert_eq!(
        found,
        [
            "788379111cc189b6356fb10f8865d45b",
            "cd8770dfc2e92ddc8f0855f718d8ab5b",
            "24f20df15a49f909231779d28f404bf9"
        ]
    );
}
