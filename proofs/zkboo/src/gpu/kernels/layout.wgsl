// Where things are in a batch's buffers. `plan.rs` works out the numbers.
//
// A *tile* is 32 repetitions of one proof, one in each *lane*. For each party it has the same rows
// of 32 words: the block that names the party, its input share, its gates and its output share.
// A gate's cell holds the tape until the gate has run, and its output from then on. So the rows
// before the output share end up as exactly what the commitment hashes.
//
// Nothing in these kernels branches on, or takes an address from, a witness, a seed or a share.
//
// Short loops over arrays are written out. Drivers do not unroll wgpu's guarded loops, and then keep
// the array in memory.

struct Batch {
    repetitions: u32,
    tiles_a_proof: u32,
    // 1 for a circuit on bits, whose gates run on the 32 repetitions of a tile at once.
    sliced: u32,
    input_bits: u32,
    gate_bits: u32,
    output_bytes: u32,
    gate_row: u32,
    output_row: u32,
    rows: u32,
    // How many of the circuit's registers are in workgroup memory, and for how many evaluators.
    near: u32,
    together: u32,
    // Each proof has a record in `jobs`,
    job_words: u32,
    public_at: u32,
    seeds_at: u32,
    question_at: u32,
    // and one in `notes`.
    note_words: u32,
    openers_at: u32,
    shares_at: u32,
    message_at: u32,
    oracle_at: u32,

    // The rest changes from one dispatch to the next. `cells` holds the tiles from this one on.
    first_tile: u32,
    threads: u32,
    // The instructions to run, and how many nonlinear gates came before; or the words to write.
    start: u32,
    end: u32,
    gates_run: u32,
    // What to hash, the most chunks that one such has, and how many a subtree has by now.
    text: u32,
    chunks: u32,
    span: u32,
}

var<immediate> batch: Batch;

@group(0) @binding(0) var<storage, read> program: array<vec4u>;
@group(0) @binding(1) var<storage, read> jobs: array<u32>;
@group(0) @binding(2) var<storage, read_write> cells: array<u32>;
@group(0) @binding(3) var<storage, read_write> registers: array<vec3u>;
@group(0) @binding(4) var<storage, read_write> nodes: array<Digest>;
@group(0) @binding(5) var<storage, read_write> notes: array<u32>;
@group(0) @binding(6) var<storage, read_write> bodies: array<u32>;

alias Digest = array<vec4u, 2>;

struct Thread {
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
}

fn number(thread: Thread) -> u32 {
    return thread.id.y * thread.groups.x * WORKGROUP + thread.id.x;
}

fn cell(tile: u32, party: u32, row: u32, lane: u32) -> u32 {
    return ((tile * 3 + party) * batch.rows + row) * LANES + lane;
}

fn four_cells(at: u32) -> vec4u {
    return vec4u(cells[at], cells[at + LANES], cells[at + 2 * LANES], cells[at + 3 * LANES]);
}

fn four_notes(at: u32) -> vec4u {
    return vec4u(notes[at], notes[at + 1], notes[at + 2], notes[at + 3]);
}

fn proof_of(tile: u32) -> u32 {
    return (batch.first_tile + tile) / batch.tiles_a_proof;
}

fn repetition_of(tile: u32, lane: u32) -> u32 {
    return (batch.first_tile + tile) % batch.tiles_a_proof * LANES + lane;
}

fn seed_at(proof: u32, repetition: u32, party: u32) -> u32 {
    return proof * batch.job_words + batch.seeds_at + (repetition * 3 + party) * 4;
}

fn input_words() -> u32 {
    return (batch.input_bits + 31) / 32;
}

// One party's output share and commitment.
fn announcement_bytes() -> u32 {
    return batch.output_bytes + 32;
}

fn byte_of(word: u32, at: u32) -> u32 {
    return (word >> (at % 4 * 8)) & 0xff;
}

fn rotate(words: vec4u, by: u32) -> vec4u {
    return (words >> vec4u(by)) | (words << vec4u(32 - by));
}
