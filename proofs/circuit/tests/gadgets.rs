//! Composing circuits with the Rust builder. The tests of the circuit language cover the other gadgets.

use proofmill_circuit::gadgets::{self, Bytes};
use proofmill_circuit::ring::{Bit, Builder, Ring, pack, unpack};

#[test]
fn a_circuit_calls_another_with_inputs_of_its_widths() {
    let mut inner = Builder::<Bit>::new();
    let (a, b) = (inner.input(8), inner.input(8));
    let sum = gadgets::wrapping_add(&mut inner, &a, &b);
    inner.output(&sum);
    let adder = inner.finish();

    let mut gates = Builder::new();
    let x = gates.input(8);
    assert!(gates.call(&adder, &[&x, &x[1..]]).is_err());
    let twice = gates.call(&adder, &[&x, &x]).unwrap();
    let result = gates.call(&adder, &[&twice[0], &gadgets::constant(7, 8)]).unwrap();
    gates.output(&result[0]);
    let circuit = gates.finish().compile(&[]).unwrap();
    for x in 0..=u8::MAX {
        let output = circuit.evaluate(&unpack(&[x], 8).unwrap(), &[]).unwrap();
        assert_eq!(*pack(&output), [x.wrapping_mul(2).wrapping_add(7)]);
    }
}

#[test]
fn a_merkle_root_follows_each_index() {
    let (leaf, siblings) = ([1; 32], [[2; 32], [3; 32]]);
    let mut gates = Builder::new();
    let index = gates.input(2);
    let hash = |gates: &mut Builder<Bit>, bytes: &Bytes| gadgets::blake3(gates, bytes).unwrap();
    let path = siblings.map(|sibling| Bytes::constant(&sibling));
    let root = gadgets::merkle_root(&mut gates, hash, &Bytes::constant(&leaf), &path, &index);
    gates.output(root.bits());
    let circuit = gates.finish().compile(&[]).unwrap();
    for index in 0..4 {
        let index = unpack::<Bit>(&[index], 2).unwrap();
        let expected = siblings.iter().zip(index.iter()).fold(leaf, |node, (&sibling, bit)| {
            let children = if bit.to_bits() == 0 { [node, sibling] } else { [sibling, node] };
            blake3::hash(children.as_flattened()).into()
        });
        assert_eq!(*pack(&circuit.evaluate(&index, &[]).unwrap()), expected);
    }
}
