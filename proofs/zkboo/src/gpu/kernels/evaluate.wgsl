// Runs a circuit's instructions. A wire holds the three parties' shares.

var<workgroup> squares: array<u32, WORKGROUP>;

// Runs before and after the gates of a circuit on bits. In each row, swaps bit b of lane l with bit
// l of lane b, so that a cell holds one wire of 32 repetitions. One thread per cell.
@compute @workgroup_size(WORKGROUP)
fn transpose_rows(thread: Thread, @builtin(local_invocation_index) own: u32) {
    let n = number(thread);
    squares[own] = cells[min(n, batch.threads - 1)];
    workgroupBarrier();
    let lane = own % LANES;
    var word = 0u;
    for (var bit = 0u; bit < LANES; bit++) {
        word |= ((squares[own - lane + bit] >> lane) & 1) << bit;
    }
    workgroupBarrier();
    squares[own] = 0;
    if n < batch.threads {
        cells[n] = word;
    }
}

fn load_shares(at: u32) -> vec3u {
    let apart = batch.rows * LANES;
    return vec3u(cells[at], cells[at + apart], cells[at + 2 * apart]);
}

fn store_shares(at: u32, shares: vec3u) {
    let apart = batch.rows * LANES;
    cells[at] = shares.x;
    cells[at + apart] = shares.y;
    cells[at + 2 * apart] = shares.z;
}

fn multiply(a: vec3u, b: vec3u, tape: vec3u) -> vec3u {
    return (a & (b ^ b.yzx)) ^ (a.yzx & b) ^ tape ^ tape.yzx;
}

// The state of the parallel prefix that `lanes/adder.rs` explains: two carry shares, then the two
// columns of a matrix.
alias Scan = array<vec2u, 3>;

fn carried(scan: Scan, below: vec2u, span: u32) -> vec2u {
    return (scan[1] & vec2u(below.x << span)) ^ (scan[2] & vec2u(below.y << span));
}

fn widen(scan: Scan, span: u32) -> Scan {
    return Scan(scan[0] ^ carried(scan, scan[0], span), carried(scan, scan[1], span), carried(scan, scan[2], span));
}

fn carries(a: vec3u, b: vec3u, tape: vec3u) -> vec3u {
    let p = a ^ b;
    let g = multiply(a, b, tape);
    let plain = ((a.x ^ a.y ^ a.z) + (b.x ^ b.y ^ b.z)) ^ p.x ^ p.y ^ p.z;
    let scan = Scan(vec2u(g.x, g.y ^ (plain & p.y)), vec2u(p.x ^ p.y, p.y), p.xz);
    let two = widen(widen(widen(widen(widen(scan, 1), 2), 4), 8), 16)[0] << vec2u(1);
    return vec3u(two, two.x ^ two.y ^ plain);
}

fn rotate_shares(a: vec3u, by: u32) -> vec3u {
    return rotate(a.xyzz, by & 31).xyz;
}

// Registers in a storage buffer cost a trip to the shared cache per gate. So a workgroup runs only
// as many evaluators as its own memory has room for, and registers spill to storage only for a very
// wide circuit.
var<workgroup> near_registers: array<vec3u, NEAR_REGISTERS>;
var<private> evaluator: u32;

fn near(r: u32) -> u32 {
    return r * batch.evaluators_per_workgroup + (evaluator & (batch.evaluators_per_workgroup - 1));
}

fn far(r: u32) -> u32 {
    return r * batch.threads + evaluator;
}

fn get_register(r: u32) -> vec3u {
    if r < batch.near { return near_registers[near(r)]; }
    return registers[far(r)];
}

fn set_register(r: u32, value: vec3u) {
    if r < batch.near {
        near_registers[near(r)] = value;
    } else {
        registers[far(r)] = value;
    }
}

// One evaluator per lane, or one per tile for a circuit on bits. Between dispatches, all of an
// evaluator's registers are in the storage buffer.
@compute @workgroup_size(WORKGROUP)
fn evaluate(thread: Thread) {
    let own = number(thread) % WORKGROUP;
    evaluator = number(thread) / WORKGROUP * batch.evaluators_per_workgroup + own;
    if own >= batch.evaluators_per_workgroup || evaluator >= batch.threads { return; }
    for (var r = 0u; r < batch.near && batch.start > 0; r++) {
        near_registers[near(r)] = registers[far(r)];
    }
    interpret(evaluator);
    for (var r = 0u; r < batch.near; r++) {
        registers[far(r)] = near_registers[near(r)];
        near_registers[near(r)] = vec3u();
    }
}

// The interpreter mostly waits for memory, so it loads the next instruction and the next tape word
// early.
fn interpret(n: u32) {
    let stride = select(LANES, 1, batch.sliced == 1);
    let tile = n / stride;
    let top = cell(tile, 0, 0, n % stride);
    let public_input = proof_of(tile) * batch.job_words + batch.public_at;

    var gate = top + batch.gate_row * LANES + batch.gates_run * stride;
    var tape = load_shares(gate);
    var next = program[batch.start];
    for (var at = batch.start; at < batch.end; at++) {
        let instruction = next;
        next = program[at + 1];
        let op = instruction.x & ((1 << OP_BITS) - 1);
        let a = get_register(instruction.y);
        let b = get_register(instruction.z);
        let k = instruction.w;

        var result: vec3u;
        if op >= OP_ADD {
            var output: vec3u;
            if op == OP_ADD {
                output = carries(a, b, tape);
                result = a ^ b ^ output;
            } else {
                let c = get_register(k);
                output = multiply(select(a, a ^ b, op == OP_MAJORITY), select(b ^ c, b, op == OP_AND), tape);
                result = output ^ select(select(b, c, op == OP_CHOOSE), vec3u(), op == OP_AND);
            }
            store_shares(gate, output);
            gate += stride;
            tape = load_shares(gate);
        } else if op == OP_XOR {
            result = a ^ b;
        } else {
            switch op {
                case OP_INPUT: { result = load_shares(top + INPUT_ROW * LANES + k * stride); }
                case OP_PUBLIC: { result = vec3u(0 - ((jobs[public_input + k / 32] >> (k % 32)) & 1)); }
                case OP_CONSTANT: { result = vec3u(k); }
                case OP_OFFSET: { result = a ^ vec3u(k); }
                case OP_MASK: { result = a & vec3u(k); }
                case OP_ROTATE: { result = rotate_shares(a, k); }
                case OP_SHIFT: { result = a >> vec3u(k); }
                case OP_XOR_ROTATIONS: { result = rotate_shares(a, k) ^ rotate_shares(a, k >> 8) ^ rotate_shares(a, k >> 16); }
                case OP_XOR_ROTATIONS_AND_SHIFT: { result = rotate_shares(a, k) ^ rotate_shares(a, k >> 8) ^ (a >> vec3u(k >> 16)); }
                case OP_OUTPUT, default: {
                    store_shares(top + batch.output_row * LANES + k * stride, a);
                    result = a;
                }
            }
        }
        set_register(instruction.x >> OP_BITS, result);
    }
}
