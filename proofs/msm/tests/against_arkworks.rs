//! Checks that every field kernel and every MSM path gives the same result as arkworks.

use std::io::Write;

use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ec::{AffineRepr, CurveGroup, VariableBaseMSM};
use ark_ff::{
    AdditiveGroup, BigInt, BigInteger, Field, Fp, MontBackend, MontConfig, PrimeField, UniformRand,
};
use ark_std::rand::SeedableRng;
use ark_std::rand::rngs::StdRng;
use proofmill_core::{Code, Control};
use proofmill_msm::{
    Bases, Element, Group, Lanes, PointList, ScalarField, Scalars, Shared, point_bytes, read_point,
    run_msms, write_point,
};

fn rng() -> StdRng {
    StdRng::seed_from_u64(1)
}

fn check_pairs<F: Element>(mut values: Vec<F>) {
    let mut rng = rng();
    values.extend((0..100).map(|_| F::rand(&mut rng)).chain([F::ZERO, F::ONE, -F::ONE]));
    for a in &values {
        assert_eq!((a.squared(), a.vanishes()), (a.square(), a.is_zero()));
        for b in &values {
            assert_eq!(a.equals(b), a == b);
            assert_eq!([a.plus(b), a.minus(b), a.times(b)], [*a + b, *a - b, *a * b]);
        }
    }
    check_lanes::<F, F>(&values);
    match F::Vector::is_available() {
        true => check_lanes::<F, F::Vector>(&values),
        // Unlike `eprintln!`, a direct write is shown even when the test passes.
        false => {
            drop(writeln!(std::io::stderr(), "Not tested here: field arithmetic on AVX-512 IFMA."))
        }
    }
}

fn check_lanes<F: Element, V: Lanes<F>>(values: &[F]) {
    let read = |vector: V| (0..V::COUNT).map(|lane| vector.get(lane)).collect::<Vec<_>>();
    for some in values.windows(V::COUNT) {
        let each = |rule: &dyn Fn(F) -> F| some.iter().copied().map(rule).collect::<Vec<_>>();
        let mut a = V::splat(&F::ZERO);
        some.iter().enumerate().for_each(|(lane, value)| a.set(lane, value));
        assert_eq!(read(a), some);
        let mut square: Vec<_> = some.iter().map(V::splat).collect();
        V::transpose(&mut square);
        assert!(square.iter().all(|row| read(*row) == some));
        a = V::splat(&F::ONE);
        a.load(|lane| &some[lane]);
        let mut stored = vec![F::ZERO; V::COUNT];
        a.store(&mut stored, |place| place);
        assert_eq!(stored, some);
        assert_eq!(read(a.squared()), each(&|a| a.square()));
        assert_eq!(a.inverses().map(read), some.iter().map(F::inverse).collect());
        for b in values {
            let all = V::splat(b);
            assert_eq!(
                [a.plus(&all), a.minus(&all), a.times(&all)].map(read),
                [each(&|a| a + b), each(&|a| a - b), each(&|a| a * b)]
            );
        }
    }
}

/// Returns values that expose carry bugs: every pattern of empty and full limbs, and their
/// negatives.
fn edges<P: MontConfig<N>, const N: usize>() -> Vec<Fp<MontBackend<P, N>, N>> {
    let pattern = |bits: usize| {
        let mut limbs: [u64; N] = std::array::from_fn(|i| if bits >> i & 1 == 1 { !0 } else { 0 });
        limbs[N - 1] &= P::MODULUS.0[N - 1] - 1;
        Fp::new_unchecked(BigInt(limbs))
    };
    // Vectors have limbs of 52 bits.
    let powers = (0..P::MODULUS.num_bits() - 1).step_by(52).map(|bit| BigInt::one() << bit);
    let powers = powers
        .map(Fp::new_unchecked)
        .flat_map(|power| [power, power - Fp::new_unchecked(BigInt::one())]);
    let all = (0..1 << N).map(pattern).chain(powers);
    all.flat_map(|value| [value, -value]).collect()
}

#[test]
fn field_kernels_agree() {
    check_pairs::<ark_bn254::Fq>(edges());
    check_pairs::<ark_bn254::Fr>(edges());
    check_pairs::<ark_bls12_381::Fq>(edges());
    check_pairs::<ark_bls12_381::Fr>(edges());
    check_pairs::<ark_mnt4_298::Fq>(edges());
    check_pairs::<ark_mnt4_298::Fr>(edges());
    check_pairs::<ark_mnt4_298::Fq2>(Vec::new());
    check_pairs::<ark_mnt6_298::Fq3>(Vec::new());
    check_pairs::<ark_bn254::Fq2>(Vec::new());
    check_pairs::<ark_bls12_381::Fq2>(Vec::new());
}

fn stored<G: Group>(points: &[Affine<G>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    points.iter().for_each(|point| write_point(point, &mut bytes));
    bytes
}

/// Puts the points in two lists, which meet within a piece of the scalars.
fn bases<G: Group>(points: &[Affine<G>]) -> Bases<G> {
    let (low, high) = points.split_at(points.len() / 3);
    let list = |points, first| {
        PointList::new(stored(points).into(), first, 2).expect("points on the curve")
    };
    Bases::new(vec![list(low, 0), list(high, low.len())])
}

fn for_both_lists<F: ScalarField>(scalars: &[F::BigInt]) -> [Scalars<F>; 2] {
    [&scalars[..scalars.len() / 3], scalars]
        .map(|scalars| Scalars::new(scalars, &Control::with_threads(2)).expect("scalars"))
}

fn check_sums<G: Group>(points: &[Affine<G>], copies: usize) {
    let (mut rng, bases, one) = (rng(), bases(points), G::ScalarField::ONE);
    bases.build_table(copies, || true);
    let same = G::ScalarField::rand(&mut rng);
    let kinds: [&mut dyn FnMut(u64) -> G::ScalarField; 6] = [
        &mut |_| G::ScalarField::rand(&mut rng),
        &mut |_| same,
        &mut |_| G::ScalarField::ZERO,
        &mut |i| (i % 3 % 2).into(),
        &mut |i| -one - G::ScalarField::from(i),
        &mut |i| one.double().pow([i % 255]) - G::ScalarField::from(i / 255),
    ];
    for (kind, scalar) in kinds.into_iter().enumerate() {
        let scalars: Vec<_> = (0..points.len() as u64).map(|i| scalar(i).into_bigint()).collect();
        let expected = Projective::msm_bigint(points, &scalars);
        let scalars = for_both_lists(&scalars);
        let plan = |threads| bases.plan(&scalars.each_ref(), threads);
        for sum in [plan(1), plan(40), plan(2).without_vectors()] {
            assert_eq!(run_msms(&[&sum], &Control::default()), Ok(()));
            assert_eq!(
                sum.total(),
                expected,
                "kind {kind}, {} points, {copies} copies",
                points.len()
            );
        }
    }
}

/// Returns test points, including points at infinity, repeats and negatives.
fn points<G: Group>(count: usize) -> Vec<Affine<G>> {
    let (step, mut last) = (Projective::<G>::rand(&mut rng()), Projective::ZERO);
    let next = |index| {
        last = match index % 11 {
            3 => return Projective::ZERO,
            5 => last,
            7 => -last,
            _ => last.double() + step,
        };
        last
    };
    Projective::normalize_batch(&(0..count).map(next).collect::<Vec<_>>())
}

#[test]
fn sums_agree_with_and_without_tables() {
    for count in [0, 1, 2, 33, 3500] {
        for copies in [1, 3, 4] {
            check_sums::<ark_bn254::g1::Config>(&points(count), copies);
        }
    }
    for copies in [1, 4] {
        check_sums::<ark_bn254::g2::Config>(&points(40), copies);
        check_sums::<ark_bls12_381::g1::Config>(&points(400), copies);
        check_sums::<ark_bls12_381::g2::Config>(&points(40), copies);
    }
    check_sums::<ark_mnt4_298::g1::Config>(&points(100), 4);
    check_sums::<ark_mnt4_298::g2::Config>(&points(12), 1);
    check_sums::<ark_mnt6_298::g1::Config>(&points(100), 1);
    check_sums::<ark_mnt6_298::g2::Config>(&points(12), 1);
}

#[test]
fn sums_agree_when_every_addition_is_a_doubling_or_cancels() {
    let point = ark_bn254::G1Affine::generator();
    check_sums(&[point; 2100], 1);
    check_sums(&[point, -point].repeat(50), 1);
}

#[test]
fn a_table_has_at_most_its_copies_and_a_cancelled_sum_stops() {
    let (bases, control) = (bases::<ark_bn254::g1::Config>(&points(1000)), Control::default());
    assert_eq!(bases.table_bytes(1), 0);
    assert!((1..=7 * 1000 * 64).contains(&bases.table_bytes(8)));
    bases.build_table(8, || false);
    assert!(!bases.has_table());
    bases.build_table(8, || true);
    assert!(bases.has_table());
    control.cancel();
    let scalars = for_both_lists(&[BigInt::from_bits_le(&[true; 200]); 1000]);
    assert_eq!(
        run_msms(&[&bases.plan(&scalars.each_ref(), 1)], &control).map_err(|error| error.code),
        Err(Code::Cancelled)
    );
}

#[test]
fn many_scalars_of_one_are_shared_among_threads() {
    let (point, count) = (ark_bn254::G1Affine::generator(), 70_000);
    let (bases, scalars) =
        (bases(&vec![point; count]), for_both_lists(&vec![BigInt::one(); count]));
    let sum = bases.plan(&scalars.each_ref(), 8);
    assert_eq!(sum.shares(), (3, 3));
    let control = Control::default();
    assert_eq!(run_msms(&[&sum], &control), Ok(()));
    assert_eq!(control.progress(), (1, 1), "progress must not show how many scalars are 1");
    assert_eq!(sum.total(), point * ark_bn254::Fr::from(count as u64));
}

fn check_refusals<G: Group>() {
    let (points, size) = (points::<G>(21), point_bytes::<G>());
    let good = stored(&points);
    assert!(good.chunks(size).map(read_point).eq(points.iter().copied().map(Some)));
    assert!(PointList::<G>::new(good.clone().into(), 1020, 1).is_some());

    let modulus = <G::BaseField as Field>::BasePrimeField::MODULUS;
    for index in 0..points.len() {
        let (mut moved, mut unreduced) = (good.clone(), good.clone());
        moved[index * size] ^= 1;
        // Adding the modulus to a coordinate gives the same point, in a form that the kernels cannot take.
        let (mut carry, last) = (0, &mut unreduced[..(index + 1) * size]);
        for (byte, more) in last
            .rchunks_mut(8 * modulus.as_ref().len())
            .take(1)
            .flatten()
            .zip(modulus.to_bytes_le())
        {
            carry += u16::from(*byte) + u16::from(more);
            (*byte, carry) = (carry as u8, carry >> 8);
        }
        for bad in [moved, unreduced] {
            assert_eq!(read_point::<G>(&bad[index * size..]), None);
            assert!(PointList::<G>::new(bad.into(), 1020, 1).is_none(), "point {index}");
        }
    }
}

#[test]
fn a_point_that_is_off_the_curve_or_not_reduced_is_refused_in_every_lane() {
    check_refusals::<ark_bn254::g1::Config>();
    check_refusals::<ark_bn254::g2::Config>();
    check_refusals::<ark_bls12_381::g2::Config>();
    check_refusals::<ark_mnt6_298::g2::Config>();
}
