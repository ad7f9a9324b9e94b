// BLAKE3 of many inputs (*texts*) at once. One dispatch hashes every chunk, and each later dispatch
// hashes one level of parents. A subtree's result overwrites the node of its first chunk, so a
// text's digest ends up in the text's first node.

fn text_bytes(text: u32) -> u32 {
    switch batch.text {
        case TEXT_VIEW: { return 4 * batch.output_row; }
        case TEXT_FIRST_MESSAGE: { return 3 * batch.repetitions * announcement_bytes(); }
        default: { return jobs[text * batch.job_words + QUESTION_BYTES_AT] + 32; }
    }
}

fn text_key() -> Digest {
    switch batch.text {
        case TEXT_VIEW: { return IV; }
        case TEXT_FIRST_MESSAGE: { return FIRST_MESSAGE_KEY; }
        default: { return ORACLE_KEY; }
    }
}

fn text_flags() -> u32 {
    return select(DERIVE_KEY_MATERIAL, 0, batch.text == TEXT_VIEW);
}

// Reads four words of a block. Words past the block's first `bytes` bytes are zero.
fn quarter_block(at: u32, offset: u32, bytes: u32) -> vec4u {
    return select(vec4u(), four_notes(at + offset), 4 * (offset + vec4u(0, 1, 2, 3)) < vec4u(bytes));
}

// Views are numbered by tile, then party, then lane. The other texts are numbered by proof.
fn text_block(text: u32, block: u32, bytes: u32) -> Rows {
    if batch.text == TEXT_VIEW {
        let at = (text / LANES * batch.rows + 16 * block) * LANES + text % LANES;
        return Rows(four_cells(at), four_cells(at + 4 * LANES), four_cells(at + 8 * LANES), four_cells(at + 12 * LANES));
    }
    let at = text * batch.note_words + select(batch.oracle_at, batch.message_at, batch.text == TEXT_FIRST_MESSAGE) + 16 * block;
    return Rows(quarter_block(at, 0, bytes), quarter_block(at, 4, bytes), quarter_block(at, 8, bytes), quarter_block(at, 12, bytes));
}

// The oracle's output is longer than a digest, so the inputs of the root compression are saved in
// `notes` for `choose_challenge` to extend.
fn note_root(proof: u32, chain: Digest, block: Rows, length: u32, flags: u32) {
    let root = array(chain[0], chain[1], block[0], block[1], block[2], block[3], vec4u(length, flags, 0, 0));
    for (var i = 0u; i < ROOT_WORDS; i++) {
        notes[proof * batch.note_words + i] = root[i / 4][i % 4];
    }
}

fn hash_block(text: u32, chain: Digest, block: Rows, counter: u32, length: u32, flags: u32) -> Digest {
    if batch.text == TEXT_ORACLE && (flags & ROOT) != 0 {
        note_root(text, chain, block, length, flags);
    }
    let output = compress(chain, block, counter, length, flags);
    return Digest(output[0], output[1]);
}

// One thread per chunk of each text.
@compute @workgroup_size(WORKGROUP)
fn hash_chunks(thread: Thread) {
    let n = number(thread);
    if n >= batch.threads { return; }
    let texts = batch.threads / batch.chunks;
    let text = n % texts;
    let chunk = n / texts;
    let bytes = text_bytes(text);

    let end = min(bytes, 1024 * (chunk + 1));
    var chain = text_key();
    for (var at = 1024 * chunk; at < end; at += 64) {
        let length = min(64, end - at);
        var flags = text_flags() | select(0, CHUNK_START, at == 1024 * chunk);
        if at + length == end {
            flags |= CHUNK_END | select(0, ROOT, bytes <= 1024);
        }
        chain = hash_block(text, chain, text_block(text, at / 64, length), chunk, length, flags);
    }
    nodes[text * batch.chunks + chunk] = chain;
}

// One thread per pair of subtrees of each text. A subtree with no right neighbour moves up
// unchanged.
@compute @workgroup_size(WORKGROUP)
fn hash_parents(thread: Thread) {
    let n = number(thread);
    if n >= batch.threads { return; }
    let pairs = (batch.chunks + 2 * batch.span - 1) / (2 * batch.span);
    let text = n / pairs;
    let first = n % pairs * 2 * batch.span;
    let chunks = (text_bytes(text) + 1023) / 1024;
    if first + batch.span >= chunks { return; }

    let at = text * batch.chunks + first;
    let left = nodes[at];
    let right = nodes[at + batch.span];
    let flags = text_flags() | PARENT | select(0, ROOT, 2 * batch.span >= chunks);
    nodes[at] = hash_block(text, text_key(), Rows(left[0], left[1], right[0], right[1]), 0, 64, flags);
}

fn digest_byte(text: u32, at: u32) -> u32 {
    return byte_of(nodes[text * batch.chunks][at / 16][at / 4 % 4], at);
}
