// One prime field. `field.rs` explains the limbs, and writes these functions:
//
//   times(a, b), sum_of_products(a, b, c, d)   a·b, and a·b + c·d with one reduction
//   difference(a, b, m)                        a − b, plus m if that is negative
//   limb_sums(a, b), same_limbs(a, b)          limb by limb, with no carries
//   unpack(words), pack(a)

alias Packed = array<vec4u, 2>;

fn plus(a: Limbs, b: Limbs) -> Limbs {
    return difference(limb_sums(a, b), TWICE_MODULUS, TWICE_MODULUS);
}

fn minus(a: Limbs, b: Limbs) -> Limbs {
    return difference(a, b, TWICE_MODULUS);
}

fn is_zero(a: Limbs) -> bool {
    return same_limbs(a, Limbs()) | same_limbs(a, MODULUS);
}

// The same element, below the modulus.
fn reduced(a: Limbs) -> Limbs {
    return difference(a, MODULUS, MODULUS);
}
