//! `chain-key CHAIN BITS ZKEY WTNS`: a key and a witness on BN254. The circuit has CHAIN constraints
//! `x' = (x + 1) · x`, whose wires are of full size, and BITS constraints `b = b · b`, whose wires are 0 or 1.
//! Its trapdoor is fixed, so it is for benchmarks only.

use ark_bn254::{Fq, Fr};
use ark_ff::{AdditiveGroup, BigInteger, Field, PrimeField, UniformRand};
use proofmill_benches::{count, first, lagrange, modulus, second, write};

fn main() {
    let [_, length, bits, zkey, wtns] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("usage: chain-key CHAIN BITS ZKEY WTNS")
    };
    let [length, bits]: [usize; 2] = [length, bits].map(|count| count.parse().expect("a number"));
    let (mut rng, constraints) = (ark_std::test_rng(), length + bits);
    let [tau, alpha, beta, delta, start] = [(); 5].map(|()| Fr::rand(&mut rng));
    let rows = (constraints + 2).next_power_of_two();

    // Wire 1 is the chain's end, which is public. Each wire after it is the one before in the chain.
    let mut wires: Vec<_> =
        std::iter::successors(Some(start), |x| Some((*x + Fr::ONE) * x)).take(length + 1).collect();
    wires.push(Fr::ONE);
    wires.reverse();
    wires.extend((0..bits).map(|_| Fr::from(bool::rand(&mut rng))));
    let chain = (0..length)
        .flat_map(|row| [(0, row, 0), (0, row, row + 2), (1, row, row + 2), (2, row, row + 1)]);
    let bits = (length..constraints).flat_map(|row| [0, 1, 2].map(|matrix| (matrix, row, row + 2)));
    let (at_tau, one_twice) = (lagrange(rows, tau), Fr::new(Fr::ONE.0).0.to_bytes_le());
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
        lagrange(2 * rows, tau).iter().skip(1).step_by(2).map(|value| over_delta * value).collect();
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
