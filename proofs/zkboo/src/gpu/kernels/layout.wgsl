// The layout of a batch's buffers. `plan.rs` computes the numbers.
//
// A *tile* is 32 repetitions of one proof, one per *lane*. A tile has the same rows of 32 words for
// each party: the block that identifies the party, the input share, the gates and the output share.
// A *cell* is one word of a row. A gate's cell holds the tape until the gate has run, and the
// gate's output afterwards. So the rows before the output share end up as exactly the bytes that
// the commitment hashes.
//
// No branch or address in these kernels depends on a witness, a seed or a share.
//
// Short loops over arrays are unrolled by hand. Drivers do not unroll wgpu's guarded loops, and
// then keep the array in memory.

struct Batch {
    // A long run of a kernel is split into several dispatches. This is the first thread of this one.
    first_thread: u32,

    repetitions: u32,
    tiles_per_proof: u32,
    // 1 for a circuit on bits, whose gates run on the 32 repetitions of a tile at once.
    sliced: u32,
    input_bits: u32,
    gate_bits: u32,
    output_bytes: u32,
    gate_row: u32,
    output_row: u32,
    rows: u32,
    // How many of the circuit's registers are in workgroup memory, and how many evaluators share a
    // workgroup.
    near: u32,
    evaluators_per_workgroup: u32,
    // The size of each proof's record in `jobs`, which the host writes, and the offsets within it.
    job_words: u32,
    public_at: u32,
    seeds_at: u32,
    question_at: u32,
    // The size of each proof's record in `notes`, which holds intermediate results, and the offsets
    // within it.
    note_words: u32,
    openers_at: u32,
    shares_at: u32,
    message_at: u32,
    oracle_at: u32,

    // The remaining fields change between dispatches. `first_tile` is the first tile that `cells`
    // holds.
    first_tile: u32,
    threads: u32,
    // For `evaluate`: the instructions to run, and how many nonlinear gates precede them. For
    // `open`: the words to write.
    start: u32,
    end: u32,
    gates_run: u32,
    // The kind of text to hash, the maximum chunks per text, and the chunks per subtree so far.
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
}

fn number(thread: Thread) -> u32 {
    return batch.first_thread + thread.id.x;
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
    return (batch.first_tile + tile) / batch.tiles_per_proof;
}

fn repetition_of(tile: u32, lane: u32) -> u32 {
    return (batch.first_tile + tile) % batch.tiles_per_proof * LANES + lane;
}

fn seed_at(proof: u32, repetition: u32, party: u32) -> u32 {
    return proof * batch.job_words + batch.seeds_at + (repetition * 3 + party) * 4;
}

fn input_words() -> u32 {
    return (batch.input_bits + 31) / 32;
}

// The size of one party's output share and commitment.
fn announcement_bytes() -> u32 {
    return batch.output_bytes + 32;
}

fn byte_of(word: u32, at: u32) -> u32 {
    return (word >> (at % 4 * 8)) & 0xff;
}

fn rotate(words: vec4u, by: u32) -> vec4u {
    return (words >> vec4u(by)) | (words << vec4u(32 - by));
}
