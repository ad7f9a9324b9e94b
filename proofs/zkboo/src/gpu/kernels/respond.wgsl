// Builds the first message, the challenge that it hashes to, and the body that answers the
// challenge. Sizes need not be whole words, so each thread assembles one word from four bytes.

// Writes these tiles' part of the first message, after the views are hashed. One thread per word.
@compute @workgroup_size(WORKGROUP)
fn announce(thread: Thread) {
    let n = number(thread);
    if n >= batch.threads { return; }
    let each = announcement_bytes();
    let words = LANES * 3 * each / 4;
    let tile = n / words;

    var word = 0u;
    for (var i = 0u; i < 4; i++) {
        let position = n % words * 4 + i;
        let lane = position / each / 3;
        let party = position / each % 3;
        let at = position % each;
        if repetition_of(tile, lane) >= batch.repetitions { break; }
        if at < batch.output_bytes {
            word |= byte_of(cells[cell(tile, party, batch.output_row + at / 4, lane)], at) << (8 * i);
        } else {
            word |= digest_byte((tile * 3 + party) * LANES + lane, at - batch.output_bytes) << (8 * i);
        }
    }
    notes[proof_of(tile) * batch.note_words + batch.message_at + repetition_of(tile, 0) / LANES * words + n % words] = word;
}

// Writes the oracle's input, after the first messages are hashed: the job's question (see
// `transcript::question`), then the first message's digest. One thread per word.
@compute @workgroup_size(WORKGROUP)
fn write_oracle_input(thread: Thread) {
    let n = number(thread);
    if n >= batch.threads { return; }
    let words = batch.note_words - batch.oracle_at;
    let proof = n / words;
    let job = proof * batch.job_words;
    let known = jobs[job + QUESTION_BYTES_AT];

    var word = 0u;
    for (var i = 0u; i < 4; i++) {
        let at = n % words * 4 + i;
        if at < known {
            word |= byte_of(jobs[job + batch.question_at + at / 4], at) << (8 * i);
        } else if at < known + 32 {
            word |= digest_byte(proof, at - known) << (8 * i);
        }
    }
    notes[proof * batch.note_words + batch.oracle_at + n % words] = word;
}

// Runs after the oracle's input is hashed. Saves each repetition's challenge and the *openers*,
// which are the repetitions that open party 2, preceded by their count. One thread per proof.
@compute @workgroup_size(WORKGROUP)
fn choose_challenge(thread: Thread) {
    let n = number(thread);
    if n >= batch.threads { return; }
    let note = n * batch.note_words;
    let chain = Digest(four_notes(note), four_notes(note + 4));
    let block = Rows(four_notes(note + 8), four_notes(note + 12), four_notes(note + 16), four_notes(note + 20));

    var chosen = 0u;
    var openers = 0u;
    for (var counter = 0u; chosen < batch.repetitions; counter++) {
        let stream = compress(chain, block, counter, notes[note + 24], notes[note + 25]);
        for (var i = 0u; i < 16; i++) {
            let word = stream[i / 4][i % 4];
            for (var shift = 0u; shift < 32; shift += 2) {
                let e = (word >> shift) & 3;
                if e != 3 && chosen < batch.repetitions {
                    notes[note + ROOT_WORDS + chosen] = e;
                    if e != 0 {
                        openers++;
                        notes[note + batch.openers_at + openers] = chosen;
                    }
                    chosen++;
                }
            }
        }
    }
    notes[note + batch.openers_at] = openers;
}

fn challenge(proof: u32, repetition: u32) -> u32 {
    return select(0, notes[proof * batch.note_words + ROOT_WORDS + repetition], repetition < batch.repetitions);
}

fn preamble_byte(proof: u32, at: u32) -> u32 {
    if at < 4 { return byte_of(batch.repetitions, at); }
    if at < 36 { return byte_of(jobs[proof * batch.job_words + at / 4 - 1], at); }
    let first = 4 * (at - 36);
    return challenge(proof, first) | (challenge(proof, first + 1) << 2) | (challenge(proof, first + 2) << 4) | (challenge(proof, first + 3) << 6);
}

fn opening_byte(proof: u32, repetition: u32, at: u32) -> u32 {
    let e = challenge(proof, repetition);
    if at < 32 {
        let position = (repetition * 3 + (e + 2) % 3) * announcement_bytes() + batch.output_bytes + at;
        return byte_of(notes[proof * batch.note_words + batch.message_at + position / 4], position);
    }
    if at < 64 {
        return byte_of(jobs[seed_at(proof, repetition, (e + (at - 32) / 16) % 3) + at / 4 % 4], at);
    }
    let tile = proof * batch.tiles_per_proof + repetition / LANES - batch.first_tile;
    return byte_of(cells[cell(tile, (e + 1) % 3, batch.gate_row + (at - 64) / 4, repetition % LANES)], at);
}

// Returns one byte of the opened input shares, or zero past the last share.
fn share_byte(proof: u32, position: u32) -> u32 {
    let note = proof * batch.note_words;
    let input_bytes = (batch.input_bits + 7) / 8;
    if position >= notes[note + batch.openers_at] * input_bytes { return 0; }
    let repetition = notes[note + batch.openers_at + 1 + position / input_bytes];
    let at = position % input_bytes;
    return byte_of(notes[note + batch.shares_at + repetition * input_words() + at / 4], at);
}

// Writes words `start` to `end` of each body, in the layout of `encoding.rs`. One thread per word.
@compute @workgroup_size(WORKGROUP)
fn open(thread: Thread) {
    let n = number(thread);
    if n >= batch.threads { return; }
    let words = batch.end - batch.start;
    let proof = n / words;
    let opening_bytes = 64 + (batch.gate_bits + 7) / 8;
    let openings = 36 + (batch.repetitions + 3) / 4;
    let shares = openings + batch.repetitions * opening_bytes;

    var word = 0u;
    for (var i = 0u; i < 4; i++) {
        let at = (batch.start + n % words) * 4 + i;
        if at < openings {
            word |= preamble_byte(proof, at) << (8 * i);
        } else if at < shares {
            word |= opening_byte(proof, (at - openings) / opening_bytes, (at - openings) % opening_bytes) << (8 * i);
        } else {
            word |= share_byte(proof, at - shares) << (8 * i);
        }
    }
    bodies[n] = word;
}
