// AES-128 on eight blocks. The cipher is bit-sliced, because table lookups would use addresses that
// depend on the key.
//
// Vector b holds bit b of every byte. Each of the vector's four words holds two blocks: byte r is
// row r of the state, and bit 2c + k of that byte is column c of block k. `shader.rs` generates
// `substitute` from the S-box of the `aes128` circuit.

alias Slices = array<vec4u, 8>;

alias Pair = array<vec4u, 2>;

fn swap(low: vec4u, high: vec4u, by: u32) -> Pair {
    let moved = ((low >> vec4u(by)) ^ high) & vec4u(0xffffffff / ((1u << by) + 1));
    return Pair(low ^ (moved << vec4u(by)), high ^ moved);
}

// Swaps the lowest bit of the vector index with one bit of the bit index. Then reorders the
// vectors, so that the next bit of the vector index becomes the lowest.
fn slicing_step(x: Slices, by: u32) -> Slices {
    let p = array(swap(x[0], x[1], by), swap(x[2], x[3], by), swap(x[4], x[5], by), swap(x[6], x[7], by));
    return Slices(p[0][0], p[1][0], p[2][0], p[3][0], p[0][1], p[1][1], p[2][1], p[3][1]);
}

// Converts columns to slices, or slices to columns. Within each byte, swaps bit b of vector j with
// bit j of vector b.
fn slice(x: Slices) -> Slices {
    return slicing_step(slicing_step(slicing_step(x, 1), 2), 4);
}

// Rotates rows 2 and 3 by two columns, and then rows 1 and 3 by one.
fn shift_rows(x: vec4u) -> vec4u {
    let moved = (x ^ (x >> vec4u(4))) & vec4u(0x0f0f0000);
    let y = x ^ moved ^ (moved << vec4u(4));
    return (y & vec4u(0x00ff00ff)) | ((y >> vec4u(2)) & vec4u(0x3f003f00)) | ((y << vec4u(6)) & vec4u(0xc000c000));
}

// MixColumns turns each byte into 2 (a0 + a1) + a1 + (a2 + a3), counting rows from the byte's own
// row. This function computes a0 + a1.
fn pair(x: vec4u) -> vec4u {
    return x ^ rotate(x, 8);
}

// Computes a1 + (a2 + a3), the part of MixColumns that is not doubled.
fn others(x: vec4u) -> vec4u {
    return rotate(x, 8) ^ rotate(pair(x), 16);
}

fn mix_columns(x: Slices) -> Slices {
    let top = pair(x[7]);
    return Slices(
        others(x[0]) ^ top,
        others(x[1]) ^ pair(x[0]) ^ top,
        others(x[2]) ^ pair(x[1]),
        others(x[3]) ^ pair(x[2]) ^ top,
        others(x[4]) ^ pair(x[3]) ^ top,
        others(x[5]) ^ pair(x[4]),
        others(x[6]) ^ pair(x[5]),
        others(x[7]) ^ pair(x[6]),
    );
}

fn shift_all_rows(x: Slices) -> Slices {
    return Slices(
        shift_rows(x[0]), shift_rows(x[1]), shift_rows(x[2]), shift_rows(x[3]),
        shift_rows(x[4]), shift_rows(x[5]), shift_rows(x[6]), shift_rows(x[7]),
    );
}

// All blocks share the key, so a key needs only one word per bit: bits 0 to 3, then 4 to 7.
alias Key = array<vec4u, 2>;

fn with_key(x: Slices, key: Key) -> Slices {
    return Slices(
        x[0] ^ key[0].xxxx, x[1] ^ key[0].yyyy, x[2] ^ key[0].zzzz, x[3] ^ key[0].wwww,
        x[4] ^ key[1].xxxx, x[5] ^ key[1].yyyy, x[6] ^ key[1].zzzz, x[7] ^ key[1].wwww,
    );
}

fn as_key(x: Slices) -> Key {
    return Key(vec4u(x[0].x, x[1].x, x[2].x, x[3].x), vec4u(x[4].x, x[5].x, x[6].x, x[7].x));
}

fn next_half_key(key: vec4u, substituted: vec4u, round_constant: u32) -> vec4u {
    let last_column = (rotate(substituted, 8) >> vec4u(6)) & vec4u(0x03030303);
    var next = key ^ last_column ^ (((vec4u(round_constant) >> vec4u(0, 1, 2, 3)) & vec4u(1)) * 3);
    next ^= (next << vec4u(2)) & vec4u(0xfcfcfcfc);
    return next ^ ((next << vec4u(4)) & vec4u(0xf0f0f0f0));
}

fn next_key(key: Key, round_constant: u32) -> Key {
    let substituted = as_key(substitute(with_key(Slices(), key)));
    return Key(next_half_key(key[0], substituted[0], round_constant), next_half_key(key[1], substituted[1], round_constant >> 4));
}

// In both the input and the output, vector 2c + k holds column c of blocks k, k + 2, k + 4 and k +
// 6.
fn encrypt(key: vec4u, blocks: Slices) -> Slices {
    var round_key = as_key(slice(Slices(key.xxxx, key.xxxx, key.yyyy, key.yyyy, key.zzzz, key.zzzz, key.wwww, key.wwww)));
    var state = slice(blocks);
    var round_constant = 1u;
    for (var round = 1u; round <= 10; round++) {
        state = shift_all_rows(substitute(with_key(state, round_key)));
        if round < 10 {
            state = mix_columns(state);
        }
        round_key = next_key(round_key, round_constant);
        round_constant = (round_constant << 1) ^ ((round_constant >> 7) * 0x11b);
    }
    return slice(with_key(state, round_key));
}
