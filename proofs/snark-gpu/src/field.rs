//! A prime field on the device, and the WGSL for its arithmetic.
//!
//! An element is nine *limbs* of 29 bits, in Montgomery form: it is the number times 2^261. WGSL has no carry flag, but a
//! 64-bit integer holds a whole column of such limbs' products, so a product needs one carry for each column.
//!
//! Every element is below twice the modulus. That is enough, because 2^261 is over 150 times the modulus: a product of two
//! such elements is again below twice the modulus, with no final subtraction.
//!
//! The code is unrolled here, because drivers do not unroll wgpu's guarded loops.

use ark_ff::{BigInt, BigInteger, PrimeField};

pub(crate) const LIMBS: usize = 9;
const LIMB_BITS: usize = 29;

/// A number below 2^256, as it is in a buffer: little-endian, and not split into limbs.
pub(crate) type Packed = [u8; 32];

pub(crate) trait Field: PrimeField<BigInt = BigInt<4>> {
    /// The factor of the device's Montgomery form.
    fn radix() -> Self {
        Self::from(2u8).pow([(LIMBS * LIMB_BITS) as u64])
    }

    /// Keys and arkworks use 2^256 as their factor. The device's is this much larger.
    fn radix_ratio() -> Self {
        Self::from(1u8 << (LIMBS * LIMB_BITS - 256))
    }

    /// The number that some limbs spell. Dividing it by the radix gives the element.
    fn from_limbs(limbs: &[u32]) -> Self {
        let base = Self::from(1u32 << LIMB_BITS);
        limbs.iter().rev().fold(Self::ZERO, |sum, &limb| sum * base + Self::from(limb))
    }
}

impl<F: PrimeField<BigInt = BigInt<4>>> Field for F {}

pub(crate) fn packed(number: &BigInt<4>) -> Packed {
    bytemuck::cast(number.0.map(u64::to_le_bytes))
}

/// The WGSL for the field `F`, which `kernels/field.wgsl` describes.
pub(crate) fn source<F: Field>() -> String {
    let mut twice = F::MODULUS;
    twice.mul2();
    let constants = [
        ("MODULUS", F::MODULUS),
        ("TWICE_MODULUS", twice),
        ("ONE", F::radix().into_bigint()),
        ("RADIX_RATIO", (F::radix() * F::radix_ratio()).into_bigint()),
    ]
    .map(|(name, number)| {
        format!("const {name} = {};\n", limbs(|i| format!("{}u", limb_of(number, i))))
    });
    let same = (0..LIMBS).map(|i| format!("(a[{i}] ^ b[{i}])")).collect::<Vec<_>>().join(" | ");
    [
        format!("alias Limbs = array<u32, {LIMBS}>;\nconst MASK = {}u;\n", (1 << LIMB_BITS) - 1),
        constants.concat(),
        product::<F>("times", &[("a", "b")]),
        product::<F>("sum_of_products", &[("a", "b"), ("c", "d")]),
        difference(),
        format!(
            "fn limb_sums(a: Limbs, b: Limbs) -> Limbs {{ return {}; }}\n",
            limbs(|i| format!("a[{i}] + b[{i}]"))
        ),
        format!("fn same_limbs(a: Limbs, b: Limbs) -> bool {{ return ({same}) == 0; }}\n"),
        packing(),
        include_str!("kernels/field.wgsl").into(),
    ]
    .concat()
}

fn limb_of(number: BigInt<4>, index: usize) -> u64 {
    (number >> (LIMB_BITS * index) as u32).0[0] % (1 << LIMB_BITS)
}

fn limbs(limb: impl Fn(usize) -> String) -> String {
    format!("Limbs({})", (0..LIMBS).map(limb).collect::<Vec<_>>().join(", "))
}

/// Montgomery's product, column by column. Each low column picks the multiple `m` of the modulus that clears it.
fn product<F: Field>(name: &str, pairs: &[(&str, &str)]) -> String {
    // The odd numbers below 2^29 form a group whose order is 2^28, so this power is the inverse.
    let inverse = (F::MODULUS.0[0] as u32).wrapping_pow((1 << (LIMB_BITS - 1)) - 1).wrapping_neg();
    let mut body = "let carry0 = 0lu;\n".to_owned();
    for k in 0..2 * LIMBS - 1 {
        let places = (0..LIMBS).filter(|&i| i <= k && k - i < LIMBS);
        let of_inputs = places.clone().flat_map(|i| {
            pairs.iter().map(move |(x, y)| format!("u64({x}[{i}]) * u64({y}[{}]) + ", k - i))
        });
        let multiple = |i: usize| format!("u64(m{i}) * {}lu", limb_of(F::MODULUS, k - i));
        let of_modulus = places.filter(|&i| i < k).map(|i| multiple(i) + " + ");
        let terms: String = of_inputs.chain(of_modulus).collect();
        body += &format!("let column{k} = {terms}carry{k};\n");
        let mut cleared = format!("column{k}");
        if k < LIMBS {
            body += &format!("let m{k} = (u32(column{k}) * {inverse}u) & MASK;\n");
            cleared = format!("({cleared} + {})", multiple(k));
        }
        body += &format!("let carry{} = {cleared} >> {LIMB_BITS}u;\n", k + 1);
    }
    let result = limbs(|i| match LIMBS + i {
        k if i == LIMBS - 1 => format!("u32(carry{k})"),
        k => format!("u32(column{k}) & MASK"),
    });
    let inputs: String = pairs.iter().map(|(x, y)| format!("{x}: Limbs, {y}: Limbs, ")).collect();
    format!("fn {name}({inputs}) -> Limbs {{\n{body}return {result};\n}}\n")
}

/// `a - b`, plus `m` if that is negative. The limbs of `a` may have 30 bits.
fn difference() -> String {
    let with_carries = |name: &str, term: &dyn Fn(usize) -> String| -> String {
        let line = |i| match i {
            0 => format!("let {name}0 = i32({});\n", term(0)),
            _ => format!("let {name}{i} = i32({}) + ({name}{} >> {LIMB_BITS}u);\n", term(i), i - 1),
        };
        (0..LIMBS).map(line).collect()
    };
    let low_bits = |name: &str, i| match i == LIMBS - 1 {
        true => format!("u32({name}{i})"),
        false => format!("(u32({name}{i}) & MASK)"),
    };
    format!(
        "fn difference(a: Limbs, b: Limbs, m: Limbs) -> Limbs {{\n{}\
         let if_negative = u32(d{} >> 31u);\n{}return {};\n}}\n",
        with_carries("d", &|i| format!("a[{i}] - b[{i}]")),
        LIMBS - 1,
        with_carries("s", &|i| format!("{} + (m[{i}] & if_negative)", low_bits("d", i))),
        limbs(|i| low_bits("s", i)),
    )
}

/// `unpack` and `pack`, which regroup a number's bits between words of 32 and limbs.
fn packing() -> String {
    let regroup = |start: usize, bits: usize, from_bits: usize, from: &[String]| {
        let overlapping = from.iter().enumerate().map(|(i, name)| (i * from_bits, name));
        let pieces = overlapping
            .filter(|&(at, _)| at < start + bits && start < at + from_bits)
            .map(|(at, name)| match at < start {
                true => format!("({name} >> {}u)", start - at),
                false => format!("({name} << {}u)", at - start),
            });
        pieces.collect::<Vec<_>>().join(" | ")
    };
    let words: Vec<_> = (0..8).map(|i| format!("p[{}][{}]", i / 4, i % 4)).collect();
    let all_limbs: Vec<_> = (0..LIMBS).map(|i| format!("a[{i}]")).collect();
    let packed: Vec<_> = (0..8).map(|i| regroup(32 * i, 32, LIMB_BITS, &all_limbs)).collect();
    format!(
        "fn unpack(p: Packed) -> Limbs {{ return {}; }}\n\
         fn pack(a: Limbs) -> Packed {{ return Packed(vec4u({}), vec4u({})); }}\n",
        limbs(|i| format!("({}) & MASK", regroup(LIMB_BITS * i, LIMB_BITS, 32, &words))),
        packed[..4].join(", "),
        packed[4..].join(", "),
    )
}
