// BLAKE3's compression function, on the rows of its state.

alias Rows = array<vec4u, 4>;

const IV = Digest(
    vec4u(0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a),
    vec4u(0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19),
);
const CHUNK_START = 1u;
const CHUNK_END = 2u;
const PARENT = 4u;
const ROOT = 8u;
const DERIVE_KEY_MATERIAL = 64u;

fn mix_four(state: Rows, first: vec4u, second: vec4u) -> Rows {
    var a = state[0] + state[1] + first;
    var d = rotate(state[3] ^ a, 16);
    var c = state[2] + d;
    let b = rotate(state[1] ^ c, 12);
    a += b + second;
    d = rotate(d ^ a, 8);
    c += d;
    return Rows(a, rotate(b ^ c, 7), c, d);
}

// Returns all 64 bytes of output. The first 32 are the next chaining value.
fn compress(chain: Digest, block: Rows, counter: u32, length: u32, flags: u32) -> Rows {
    var v = Rows(chain[0], chain[1], IV[0], vec4u(counter, 0, length, flags));
    var m = block;
    for (var round = 0u; round < 7; round++) {
        v = mix_four(v, vec4u(m[0].xz, m[1].xz), vec4u(m[0].yw, m[1].yw));
        v = mix_four(Rows(v[0], v[1].yzwx, v[2].zwxy, v[3].wxyz), vec4u(m[2].xz, m[3].xz), vec4u(m[2].yw, m[3].yw));
        v = Rows(v[0], v[1].wxyz, v[2].zwxy, v[3].yzwx);
        m = Rows(
            vec4u(m[0].z, m[1].z, m[0].w, m[2].z),
            vec4u(m[1].w, m[0].x, m[1].x, m[3].y),
            vec4u(m[0].y, m[2].w, m[3].x, m[1].y),
            vec4u(m[2].y, m[3].z, m[3].w, m[2].x),
        );
    }
    return Rows(v[0] ^ v[2], v[1] ^ v[3], v[2] ^ chain[0], v[3] ^ chain[1]);
}
