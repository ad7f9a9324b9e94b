// The steps of the quotient. `quotient.rs` in `proofmill-snark` explains the tree and its roots.

struct Step {
    first_thread: u32,
    threads: u32,
    // How far apart the two values of a butterfly are.
    half: u32,
    factor_low: vec4u,
    factor_high: vec4u,
}

var<immediate> step: Step;

@group(0) @binding(0) var<storage, read> roots: array<Packed>;
// A transform works on `a`, and the host binds each column there in turn.
@group(0) @binding(1) var<storage, read_write> a: array<Packed>;
@group(0) @binding(2) var<storage, read_write> b: array<Packed>;
@group(0) @binding(3) var<storage, read_write> c: array<Packed>;

fn factor() -> Limbs {
    return unpack(Packed(step.factor_low, step.factor_high));
}

@compute @workgroup_size(WORKGROUP)
fn multiply(@builtin(global_invocation_id) id: vec3u) {
    let n = step.first_thread + id.x;
    if n >= step.threads { return; }
    c[n] = pack(times(unpack(a[n]), unpack(b[n])));
}

@compute @workgroup_size(WORKGROUP)
fn down(@builtin(global_invocation_id) id: vec3u) {
    let n = step.first_thread + id.x;
    if n >= step.threads { return; }
    let node = n / step.half;
    let at = n + node * step.half;
    let low = unpack(a[at]);
    let product = times(unpack(a[at + step.half]), unpack(roots[node]));
    a[at] = pack(plus(low, product));
    a[at + step.half] = pack(minus(low, product));
}

@compute @workgroup_size(WORKGROUP)
fn shift(@builtin(global_invocation_id) id: vec3u) {
    let n = step.first_thread + id.x;
    if n >= step.threads { return; }
    a[n] = pack(times(unpack(a[n]), times(unpack(roots[n]), factor())));
}

@compute @workgroup_size(WORKGROUP)
fn up(@builtin(global_invocation_id) id: vec3u) {
    let n = step.first_thread + id.x;
    if n >= step.threads { return; }
    let node = n / step.half;
    let at = n + node * step.half;
    let low = unpack(a[at]);
    let high = unpack(a[at + step.half]);
    a[at] = pack(plus(low, high));
    a[at + step.half] = pack(times(minus(low, high), unpack(roots[node])));
}

@compute @workgroup_size(WORKGROUP)
fn combine(@builtin(global_invocation_id) id: vec3u) {
    let n = step.first_thread + id.x;
    if n >= step.threads { return; }
    a[n] = pack(reduced(times(minus(times(unpack(a[n]), unpack(b[n])), unpack(c[n])), factor())));
}
