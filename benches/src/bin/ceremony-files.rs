//! `ceremony-files R1CS PTAU PART.r1cs...`: the inputs of a ceremony on BN254. The circuit has all the
//! parts' constraints, each part on wires of its own. The powers of tau have a fixed trapdoor, and only the points
//! that this circuit needs, so they are for benchmarks only.

use std::collections::HashMap;

use ark_bn254::{Fq, Fr};
use ark_ff::{Field, UniformRand};
use proofmill_benches::{count, first, lagrange, modulus, second, write};

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> &'a [u8] {
    bytes.split_off(..length).expect("a whole file")
}

fn number(bytes: &mut &[u8]) -> usize {
    u32::from_le_bytes(take(bytes, 4).try_into().expect("four bytes")) as usize
}

/// Returns the number of constraints.
fn write_circuit(path: &str, parts: &[String]) -> usize {
    let (mut wires, mut constraints, mut terms) = (1, 0, Vec::new());
    for part in parts {
        let (file, mut sections) = (std::fs::read(part).expect("a .r1cs"), HashMap::new());
        let rest = &mut &file[12..];
        while !rest.is_empty() {
            let [id, length, _] = [(); 3].map(|()| number(rest));
            sections.insert(id, take(rest, length));
        }
        let [own_wires, own_constraints] = [36, 60].map(|at| number(&mut &sections[&1][at..]));
        let mut rest = sections[&2];
        while !rest.is_empty() {
            let length = number(&mut rest);
            terms.extend(count(length));
            for _ in 0..length {
                let wire = number(&mut rest);
                terms.extend(count(if wire == 0 { 0 } else { wires + wire - 1 }));
                terms.extend(take(&mut rest, 32));
            }
        }
        (wires, constraints) = (wires + own_wires - 1, constraints + own_constraints);
    }
    // One output, no inputs, and a label for each wire.
    let counts = [wires, 1, 0, 0, wires, 0, constraints].map(count).concat();
    let labels = (0..wires as u64).flat_map(u64::to_le_bytes).collect();
    write(path, b"r1cs", &[[modulus::<Fr>(), counts].concat(), terms, labels]);
    constraints
}

fn write_powers(path: &str, rows: usize) {
    let mut rng = ark_std::test_rng();
    let [tau, alpha, beta] = [(); 3].map(|()| Fr::rand(&mut rng));
    let powers = std::iter::successors(Some(Fr::ONE), |power| Some(tau * power));
    let (powers, at_tau) = (powers.take(2 * rows - 1).collect::<Vec<_>>(), lagrange(rows, tau));
    let times = |factor: Fr| first(&at_tau.iter().map(|value| factor * value).collect::<Vec<_>>());
    let padded = |points: Vec<u8>| [&points[..], &vec![0; points.len() * (rows - 1)]].concat();
    let after_smaller_domains =
        |points: Vec<u8>| [vec![0; points.len() / rows * (rows - 1)], points].concat();
    let power = count(rows.ilog2() as usize);
    let mut sections = vec![
        [modulus::<Fq>(), power.clone(), power].concat(),
        first(&powers),
        padded(second(&[Fr::ONE])),
        padded(first(&[alpha])),
        padded(first(&[beta])),
        second(&[beta]),
        count(0),
    ];
    sections.resize(11, Vec::new());
    sections.extend([
        [after_smaller_domains(first(&at_tau)), first(&lagrange(2 * rows, tau))].concat(),
        after_smaller_domains(second(&at_tau)),
        after_smaller_domains(times(alpha)),
        after_smaller_domains(times(beta)),
    ]);
    write(path, b"ptau", &sections);
}

fn main() {
    let [_, r1cs, ptau, parts @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("usage: ceremony-files R1CS PTAU PART.r1cs...")
    };
    write_powers(ptau, (write_circuit(r1cs, parts) + 2).next_power_of_two());
}
