//! Each kernel against arkworks.

use ark_bn254::{Fq, Fr};
use ark_ec::short_weierstrass::{Affine, Projective};
use ark_ec::{AffineRepr, CurveGroup, VariableBaseMSM};
use ark_ff::{AdditiveGroup, BigInt, BigInteger, Field as _, PrimeField, UniformRand};
use proofmill_core::{Control, Result};
use proofmill_gpu::{Access, Commands, Context, Kernels, Launch};
use proofmill_msm::write_point;
use proofmill_snark::{ScalarField, root_of_unity};

use super::prover;
use crate::field::{self, Field, Packed, packed};
use crate::msm::{self, ENTRY_BYTES, Group, Msm, MsmKernels, Windows};
use crate::scratch::{Buffer, Scratch};
use crate::session::AllKernels;
use crate::transforms::Roots;

fn on_the_device(work: impl FnOnce(&mut Commands, &AllKernels) -> Result<()>) {
    let control = Control::default();
    let run = |context: &Context, kernels: &AllKernels, _: &mut _| {
        work(&mut Commands::new(context, &control), kernels)
    };
    prover().gpu.on_a_stream(run).unwrap();
}

fn filled(commands: &mut Commands, values: &[Packed]) -> Result<wgpu::Buffer> {
    let buffer = commands.context.storage(size_of_val(values))?;
    let scratch = Scratch::new(commands.context, Buffer::ALL.map(|_| 1 << 16))?;
    scratch.upload(commands, &buffer, values.len(), values.iter().copied()).map(|()| buffer)
}

fn numbers(commands: &mut Commands, buffer: &wgpu::Buffer) -> Result<Vec<BigInt<4>>> {
    commands.submit()?;
    let bytes = commands.context.read(buffer)?;
    Ok(bytes.as_chunks::<32>().0.iter().map(|&it| BigInt(bytemuck::cast(it))).collect())
}

const OPERATIONS: &str = "
    var<immediate> first_thread: u32;
    @group(0) @binding(0) var<storage, read_write> cases: array<array<Packed, 8>>;
    @compute @workgroup_size(WORKGROUP)
    fn operate(@builtin(global_invocation_id) id: vec3u) {
        let n = first_thread + id.x;
        if n >= arrayLength(&cases) { return; }
        let a = unpack(cases[n][0]);
        let b = unpack(cases[n][1]);
        cases[n][2] = pack(plus(a, b));
        cases[n][3] = pack(minus(a, b));
        cases[n][4] = pack(times(a, b));
        cases[n][5] = pack(sum_of_products(a, b, b, b));
        cases[n][6] = pack(reduced(a));
        cases[n][7][0].x = u32(is_zero(a));
    }";

/// The numbers at each end of the range and around the modulus, and those at the limbs' and the words' edges.
fn check_field<F: Field>(commands: &mut Commands) -> Result<()> {
    let mut random = ark_std::test_rng();
    let powers = [29, 32, 58, 116, 224, 232, 253].map(|bit| F::from(2u8).pow([bit]));
    let edges = powers.into_iter().chain([F::ZERO, F::ONE]).flat_map(|it| [it, it - F::ONE]);
    let elements = edges.chain((0..6).map(|_| F::rand(&mut random))).map(F::into_bigint);
    let plus_modulus = |mut number: BigInt<4>| (number.add_with_carry(&F::MODULUS), number).1;
    let inputs: Vec<_> = elements.flat_map(|number| [number, plus_modulus(number)]).collect();
    let mut cases = Vec::new();
    for (a, b) in inputs.iter().flat_map(|a| inputs.iter().map(move |b| (a, b))) {
        cases.extend([packed(a), packed(b)].into_iter().chain([[0; 32]; 6]));
    }

    let source = field::source::<F>() + OPERATIONS;
    let kernels =
        Kernels::compile(commands.context, &source, &["operate"], &[Access::ReadWrite], 0);
    let buffer = filled(commands, &cases)?;
    let launch = Launch { kernel: 0, threads: cases.len() / 8, steps: 1000, fields: &[] };
    commands.run(&kernels, &kernels.bind([&buffer]), launch);

    let element = |number: &BigInt<4>| F::from_le_bytes_mod_order(&packed(number));
    let unscale = F::ONE / F::radix();
    for case in numbers(commands, &buffer)?.chunks(8) {
        let (a, b) = (element(&case[0]), element(&case[1]));
        let expected = [a + b, a - b, a * b * unscale, (a * b + b * b) * unscale];
        assert_eq!(case[2..6].iter().map(element).collect::<Vec<_>>(), expected, "{case:?}");
        assert!(case.iter().all(|number| *number < plus_modulus(F::MODULUS)), "{case:?}");
        assert_eq!(case[6..], [a.into_bigint(), u64::from(a.is_zero()).into()], "{case:?}");
    }
    Ok(())
}

#[test]
fn both_fields_agree_at_their_edges() {
    on_the_device(|commands, _| {
        check_field::<Fq>(commands).and_then(|()| check_field::<Fr>(commands))
    });
}

/// Lagrange's formula, from the values at the even powers of the root to the value at `x`.
fn interpolate(values: &[Fr], root: Fr, x: Fr) -> Fr {
    let n = values.len() as u64;
    let term = |(row, value): (u64, &Fr)| root.pow([2 * row]) * value / (x - root.pow([2 * row]));
    (0..).zip(values).map(term).sum::<Fr>() * (x.pow([n]) - Fr::ONE) / Fr::from(n)
}

#[test]
fn the_transforms_agree_with_interpolation() {
    on_the_device(|commands, kernels| {
        let mut random = ark_std::test_rng();
        for (rows, fixed) in [1, 2, 4, 64, 256]
            .into_iter()
            .flat_map(|rows| [None, Some(Fr::ZERO), Some(-Fr::ONE)].map(|fixed| (rows, fixed)))
        {
            let a: Vec<_> = (0..rows).map(|_| fixed.unwrap_or(Fr::rand(&mut random))).collect();
            let b: Vec<_> = (0..rows).map(|_| Fr::rand(&mut random)).collect();
            let c: Vec<_> = a.iter().zip(&b).map(|(a, b)| *a * b).collect();
            let held =
                |column: &[Fr]| column.iter().map(|it| packed(&it.held())).collect::<Vec<_>>();
            let [down, up] = [Roots::Down, Roots::Up].map(|it| it.values(rows).collect::<Vec<_>>());
            let [first, second, third, down, up] = [held(&a), held(&b), held(&b), down, up]
                .map(|values| filled(commands, &values).unwrap());
            kernels.transforms.quotient(commands, rows, &[down, up], [&first, &second, &third]);

            let (found, root) = (numbers(commands, &first)?, root_of_unity::<Fr>(2 * rows));
            for row in (0..rows).step_by(rows / 16 + 1) {
                let x = root.pow([2 * row as u64 + 1]);
                let [a, b, c] = [&a, &b, &c].map(|column| interpolate(column, root, x));
                assert_eq!(found[row], (a * b - c).into_bigint(), "row {row} of {rows}");
            }
        }
        Ok(())
    });
}

fn check_msm<G: Group<ScalarField = Fr>>(
    commands: &mut Commands,
    kernels: &MsmKernels<G>,
    (name, bits): (&str, usize),
    terms: &[(Affine<G>, Fr)],
) -> Result<()> {
    let (points, scalars): (Vec<_>, Vec<_>) = terms.iter().copied().unzip();
    let (windows, context, mut bytes) = (Windows::new::<G>(bits), commands.context, Vec::new());
    points.iter().for_each(|point| write_point(point, &mut bytes));
    let plain: Vec<_> = scalars.iter().map(|scalar| packed(&scalar.into_bigint())).collect();
    let msm = Msm {
        kernels,
        windows,
        scalars: &filled(commands, &plain)?,
        cursors: &context.storage(windows.cursor_bytes())?,
        entries: &context.storage(terms.len() * windows.count() * ENTRY_BYTES)?,
        heads: &context.storage(windows.head_bytes(terms.len()))?,
        buckets: &context.storage(windows.bucket_bytes())?,
    };
    let part = terms.len().div_ceil(2);
    for (index, bytes) in bytes.chunks(part * G::POINT_BYTES).enumerate() {
        let points = filled(commands, bytes.as_chunks().0)?;
        msm.convert(commands, &points);
        msm.add(commands, &points, index * part);
    }
    let result = context.storage(windows.result_bytes())?;
    msm.finish(commands, (&result, 0));
    commands.submit()?;
    let found = msm::total::<G>(windows, &context.read(&result)?);
    assert_eq!(found, Projective::msm(&points, &scalars).unwrap(), "{name}, {bits} bits");
    Ok(())
}

fn check_group<G: Group<ScalarField = Fr>>(
    commands: &mut Commands,
    kernels: &MsmKernels<G>,
) -> Result<()> {
    let mut random = ark_std::test_rng();
    let step = G::GENERATOR * Fr::rand(&mut random);
    let multiples = std::iter::successors(Some(step), |point| Some(point.double() + step));
    let points = Projective::normalize_batch(&multiples.take(2500).collect::<Vec<_>>());
    let scalars: Vec<_> = (0..300).map(|_| Fr::rand(&mut random)).collect();
    let (p, s, one, none) = (points[0], scalars[0], Fr::ONE, Affine::<G>::zero());

    let paired = |scalars: &[Fr]| points.iter().copied().zip(scalars.to_vec()).collect::<Vec<_>>();
    // Each digit of these is at the edge between the positive and the negative ones, or carries all the way.
    let powers = (0..254).map(|bit| Fr::from(2).pow([bit]));
    let edges: Vec<_> = powers.flat_map(|it| [it, it - one, it + one, -it]).collect();
    let few_large: Vec<_> = (0..2500)
        .map(|i| if i % 100 == 0 { scalars[i / 100] } else { Fr::from(i % 7 > 0) })
        .collect();
    let cases = [
        ("random", paired(&scalars)),
        ("one point", vec![(p, s)]),
        ("zeros", paired(&[Fr::ZERO; 40])),
        ("ones, in three levels", paired(&[one; 2500])),
        ("mostly bits", paired(&few_large)),
        ("the same scalar", paired(&[s; 100])),
        ("edges", paired(&edges)),
        ("equal points, and so equal heads", vec![(p, s); 256]),
        ("opposite points", [[(p, s), (-p, s)]; 40].concat()),
        ("opposite scalars", vec![(p, s), (p, -s), (points[1], one)]),
        ("opposite heads", [vec![(p, one); 64], vec![(-p, one); 64], vec![(p, one); 128]].concat()),
        ("equal buckets", (1..=64).map(|size| (p, Fr::from(size))).collect()),
        (
            "opposite buckets",
            vec![(p, one), (-p, Fr::from(2)), (p, Fr::from(3)), (-p, Fr::from(4))],
        ),
        ("only infinity", vec![(none, s); 3]),
        ("some infinity", vec![(none, s), (p, s), (none, one), (points[1], -one)]),
    ];
    for (name, terms) in &cases {
        [3, 8]
            .into_iter()
            .try_for_each(|bits| check_msm(commands, kernels, (name, bits), terms))?;
    }
    // The widest windows that this adapter can bind.
    let widest = Windows::best::<G>(1 << 30, commands.context.limits.binding).bits;
    for bits in [2, 5, 13, widest] {
        check_msm(commands, kernels, ("edges", bits), &paired(&edges[900..]))?;
    }
    Ok(())
}

#[test]
fn an_msm_in_g1_agrees_on_every_kind_of_point_and_scalar() {
    on_the_device(|commands, kernels| check_group(commands, &kernels.g1));
}

#[test]
fn an_msm_in_g2_agrees_on_every_kind_of_point_and_scalar() {
    on_the_device(|commands, kernels| check_group(commands, &kernels.g2));
}
