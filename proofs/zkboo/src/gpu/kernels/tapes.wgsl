// Fills the cells with tapes, and splits the input into shares.

fn four_job_words(at: u32) -> vec4u {
    return vec4u(jobs[at], jobs[at + 1], jobs[at + 2], jobs[at + 3]);
}

fn identity(label: vec2u, proof: u32, repetition: u32, party: u32) -> Rows {
    let salt = Digest(four_job_words(proof * batch.job_words), four_job_words(proof * batch.job_words + 4));
    let seed = four_job_words(seed_at(proof, repetition, party));
    return Rows(
        vec4u(label, salt[0].xy),
        vec4u(salt[0].zw, salt[1].xy),
        vec4u(salt[1].zw, seed.xy),
        vec4u(seed.zw, repetition, party),
    );
}

// Writes one block of tape. Bits that a view does not use become zero, which pads the view.
fn store_block(top: u32, row: u32, block: vec4u) {
    let is_input = row < batch.gate_row;
    let bits = vec4u(select(batch.gate_bits, batch.input_bits, is_input));
    let before = 32 * (row - select(batch.gate_row, INPUT_ROW, is_input) + vec4u(0, 1, 2, 3));
    let left = bits - min(bits, before);
    store_rows(top, row, block & select((vec4u(1) << (left & vec4u(31))) - 1, vec4u(0xffffffff), left >= vec4u(32)));
}

fn store_rows(top: u32, row: u32, words: vec4u) {
    if row < batch.rows {
        let at = top + row * LANES;
        cells[at] = words.x;
        cells[at + LANES] = words.y;
        cells[at + 2 * LANES] = words.z;
        cells[at + 3 * LANES] = words.w;
    }
}

// Writes every second block of eight, given the blocks' columns.
fn store_blocks(top: u32, row: u32, a: vec4u, b: vec4u, c: vec4u, d: vec4u) {
    store_block(top, row, vec4u(a.x, b.x, c.x, d.x));
    store_block(top, row + 8, vec4u(a.y, b.y, c.y, d.y));
    store_block(top, row + 16, vec4u(a.z, b.z, c.z, d.z));
    store_block(top, row + 24, vec4u(a.w, b.w, c.w, d.w));
}

// One thread per lane, party and run of eight tape blocks.
@compute @workgroup_size(WORKGROUP)
fn draw_tapes(thread: Thread) {
    let n = number(thread);
    if n >= batch.threads { return; }
    let runs = (batch.rows - INPUT_ROW + 31) / 32;
    let lane = n % LANES;
    let run = n / LANES % runs;
    let party = n / LANES / runs % 3;
    let tile = n / LANES / runs / 3;
    let top = cell(tile, party, 0, lane);

    let name = identity(TAPE_LABEL, proof_of(tile), repetition_of(tile, lane), party);
    let key = compress(IV, name, 0, 64, CHUNK_START | CHUNK_END | ROOT);
    if run == 0 {
        store_rows(top, 0, vec4u(VIEW_LABEL, name[0].zw));
        store_rows(top, 4, name[1]);
        store_rows(top, 8, name[2]);
        store_rows(top, 12, name[3]);
    }

    let base = key[1];
    let even = base.xxxx ^ (8 * run + vec4u(0, 2, 4, 6));
    let tape = encrypt(key[0], Slices(even, even ^ vec4u(1), base.yyyy, base.yyyy, base.zzzz, base.zzzz, base.wwww, base.wwww));
    store_blocks(top, INPUT_ROW + 32 * run, tape[0], tape[2], tape[4], tape[6]);
    store_blocks(top, INPUT_ROW + 32 * run + 4, tape[1], tape[3], tape[5], tape[7]);
}

// One thread per lane and input word. Party 2's share is also saved in `notes`, because a proof
// ends with those shares.
@compute @workgroup_size(WORKGROUP)
fn share_input(thread: Thread) {
    let n = number(thread);
    if n >= batch.threads { return; }
    let lane = n % LANES;
    let word = n / LANES % input_words();
    let tile = n / LANES / input_words();
    let proof = proof_of(tile);

    let row = INPUT_ROW + word;
    let share = jobs[proof * batch.job_words + INPUT_AT + word] ^ cells[cell(tile, 0, row, lane)] ^ cells[cell(tile, 1, row, lane)];
    cells[cell(tile, 2, row, lane)] = share;
    notes[proof * batch.note_words + batch.shares_at + repetition_of(tile, lane) * input_words() + word] = share;
}
