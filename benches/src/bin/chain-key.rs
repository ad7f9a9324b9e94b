//! `chain-key CHAIN BITS ZKEY WTNS`: a key and a witness on BN254. The circuit has CHAIN constraints
//! `x' = (x + 1) · x`, whose wires are of full size, and BITS constraints `b = b · b`, whose wires are 0 or 1.
//! Its trapdoor is fixed, so it is for benchmarks only.

use ark_bn254::{Fq, Fr, G1Projective, G2Projective};
use ark_ec::PrimeGroup;
use ark_ec::scalar_mul::ScalarMul;
use ark_ff::{AdditiveGroup, BigInteger, Field, PrimeField, UniformRand};
use ark_poly::{EvaluationDomain, Radix2EvaluationDomain};

fn count(count: usize) -> Vec<u8> {
    u32::try_from(count).expect("a small count").to_le_bytes().into()
}

fn modulus<F: PrimeField>() -> Vec<u8> {
    [count(32), F::MODULUS.to_bytes_le()].concat()
}

fn stored(coordinates: impl Iterator<Item = Fq>) -> Vec<u8> {
    coordinates.flat_map(|coordinate| coordinate.0.to_bytes_le()).collect()
}

fn first(scalars: &[Fr]) -> Vec<u8> {
    stored(G1Projective::generator().batch_mul(scalars).iter().flat_map(|p| [p.x, p.y]))
}

fn second(scalars: &[Fr]) -> Vec<u8> {
    stored(
        G2Projective::generator()
            .batch_mul(scalars)
            .iter()
            .flat_map(|p| [p.x.c0, p.x.c1, p.y.c0, p.y.c1]),
    )
}

fn write(path: &str, magic: &[u8], sections: &[Vec<u8>]) {
    let mut file = [magic, &count(1), &count(sections.len())].concat();
    for (section, id) in sections.iter().zip(1..) {
        file.extend([count(id), (section.len() as u64).to_le_bytes().into()].concat());
        file.extend(section);
    }
    std::fs::write(path, file).expect("a writable path");
}

fn main() {
    let [_, length, bits, zkey, wtns] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("usage: chain-key CHAIN BITS ZKEY WTNS")
    };
    let [length, bits]: [usize; 2] = [length, bits].map(|count| count.parse().expect("a number"));
    let (mut rng, constraints) = (ark_std::test_rng(), length + bits);
    let [tau, alpha, beta, delta, start] = [(); 5].map(|()| Fr::rand(&mut rng));
    let rows = (constraints + 2).next_power_of_two();
    let lagrange = |size| {
        Radix2EvaluationDomain::new(size).expect("a domain").evaluate_all_lagrange_coefficients(tau)
    };

    // Wire 1 is the chain's end, which is public. Each wire after it is the one before in the chain.
    let mut wires: Vec<_> =
        std::iter::successors(Some(start), |x| Some((*x + Fr::ONE) * x)).take(length + 1).collect();
    wires.push(Fr::ONE);
    wires.reverse();
    wires.extend((0..bits).map(|_| Fr::from(bool::rand(&mut rng))));
    let chain = (0..length)
        .flat_map(|row| [(0, row, 0), (0, row, row + 2), (1, row, row + 2), (2, row, row + 1)]);
    let bits = (length..constraints).flat_map(|row| [0, 1, 2].map(|matrix| (matrix, row, row + 2)));
    let (at_tau, one_twice) = (lagrange(rows), Fr::new(Fr::ONE.0).0.to_bytes_le());
    let (mut columns, mut terms) = ([(); 3].map(|()| vec![Fr::ZERO; wires.len()]), Vec::new());
    for (matrix, row, wire) in
        chain.chain(bits).chain([(0, constraints, 0), (0, constraints + 1, 1)])
    {
        columns[matrix][wire] += at_tau[row];
        if matrix < 2 {
            terms.extend([count(matrix), count(row), count(wire), one_twice.clone()].concat());
        }
    }

    let ([a, b, c], over_delta) = (columns, delta.inverse().expect("not zero"));
    let combined: Vec<_> =
        (0..wires.len()).map(|wire| beta * a[wire] + alpha * b[wire] + c[wire]).collect();
    let l: Vec<_> = combined[2..].iter().map(|value| over_delta * value).collect();
    let h: Vec<_> =
        lagrange(2 * rows).iter().skip(1).step_by(2).map(|value| over_delta * value).collect();
    let counts = [modulus::<Fq>(), modulus::<Fr>(), count(wires.len()), count(1), count(rows)];
    let points =
        [first(&[alpha, beta]), second(&[beta, Fr::ONE]), first(&[delta]), second(&[delta])];
    let ([a, b, l, h], b_in_second) = std::thread::scope(|scope| {
        let b_in_second = scope.spawn(|| second(&b));
        ([&a, &b, &l, &h].map(|scalars| first(scalars)), b_in_second.join().expect("points"))
    });
    let sections = [
        count(1),
        [counts.concat(), points.concat()].concat(),
        first(&combined[..2]),
        [count(terms.len() / 44), terms].concat(),
        a,
        b,
        b_in_second,
        l,
        h,
    ];
    write(zkey, b"zkey", &sections);
    let values = wires.iter().flat_map(|wire| wire.into_bigint().to_bytes_le()).collect();
    write(wtns, b"wtns", &[[modulus::<Fr>(), count(wires.len())].concat(), values]);
}
