// Pippenger's method for one part of a list of points. `msm.rs` runs the kernels in the order of
// this file.
//
// A scalar has one signed *digit* in each *window* of its bits. Each window has a *bucket* for each
// size of digit, which sums the points whose digits have that size. The buckets of one size are
// neighbours. Each digit that is not 0 becomes an *entry*, and the entries are grouped by bucket.
//
// Buckets are far from equal: every wire that is 1 falls into the same one. So a thread takes a
// *segment* of the entries, and not a bucket. It adds to each bucket whose entries begin in its
// segment. If the segment starts amid a bucket's entries, their sum is the thread's *head*. The
// heads are again grouped by bucket, and are added up in the same way, level by level.

struct Step {
    first_thread: u32,
    threads: u32,
    window_bits: u32,
    windows: u32,
    // Where the part's scalars start.
    first_scalar: u32,
    // How many entries each item of this level stands for. Where the level's items start in `heads`,
    // and where its own heads go.
    entries_per_item: u32,
    read_at: u32,
    write_at: u32,
    // For `fold`: how far apart the two buckets of an addition are.
    span: u32,
}

struct Entry {
    bucket: u32,
    // Twice the point's index, plus 1 if the digit is negative.
    point: u32,
}

struct Head {
    bucket: u32,
    sum: Sum,
}

// The bucket of a head that is empty.
const NO_BUCKET = 0xffffffffu;

var<immediate> step: Step;

@group(0) @binding(0) var<storage, read_write> points: array<Packed>;
@group(0) @binding(1) var<storage, read> scalars: array<Packed>;
// The number of all entries, and then a number for each bucket: first how many entries it has, and
// later where its next entry goes.
@group(0) @binding(2) var<storage, read_write> cursors: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read_write> entries: array<Entry>;
@group(0) @binding(4) var<storage, read_write> heads: array<Head>;
@group(0) @binding(5) var<storage, read_write> buckets: array<Sum>;

// Changes a key's points to the device's Montgomery form. Infinity stays all zeros.
@compute @workgroup_size(WORKGROUP)
fn convert_points(@builtin(global_invocation_id) id: vec3u) {
    let n = step.first_thread + id.x;
    if n >= step.threads { return; }
    points[n] = pack(times(unpack(points[n]), RADIX_RATIO));
}

fn is_infinite(point: u32) -> bool {
    var bits = vec4u();
    for (var at = 2 * DEGREE * point; at < 2 * DEGREE * (point + 1); at++) {
        bits |= points[at][0] | points[at][1];
    }
    return all(bits == vec4u());
}

// Advances the cursor of each digit's bucket. The top window has a spare bit, for the last carry.
fn visit_digits(point: u32, writes_entries: bool) {
    if point >= step.threads || is_infinite(point) { return; }
    var low = scalars[step.first_scalar + point][0];
    var high = scalars[step.first_scalar + point][1];
    let bits = vec4u(step.window_bits);
    let base = 1u << step.window_bits;
    var carry = 0u;
    for (var window = 0u; window < step.windows; window++) {
        let digit = (low.x & (base - 1)) + carry;
        low = (low >> bits) | (vec4u(low.yzw, high.x) << (32 - bits));
        high = (high >> bits) | (vec4u(high.yzw, 0) << (32 - bits));
        carry = u32(2 * digit > base);
        let size = min(digit, base - digit);
        if size > 0 {
            let bucket = (size - 1) * step.windows + window;
            let at = atomicAdd(&cursors[1 + bucket], 1u);
            if writes_entries {
                entries[at] = Entry(bucket, 2 * point + carry);
            }
        }
    }
}

@compute @workgroup_size(WORKGROUP)
fn count_entries(@builtin(global_invocation_id) id: vec3u) {
    visit_digits(step.first_thread + id.x, false);
}

// The order of the buckets does not matter, so each takes whatever room comes next.
@compute @workgroup_size(WORKGROUP)
fn reserve_entries(@builtin(global_invocation_id) id: vec3u) {
    let n = step.first_thread + id.x;
    if n >= step.threads { return; }
    let count = atomicLoad(&cursors[1 + n]);
    if count > 0 {
        atomicStore(&cursors[1 + n], atomicAdd(&cursors[0], count));
    }
}

@compute @workgroup_size(WORKGROUP)
fn write_entries(@builtin(global_invocation_id) id: vec3u) {
    visit_digits(step.first_thread + id.x, true);
}

fn bucket_of(item: u32, is_an_entry: bool) -> u32 {
    if is_an_entry {
        return entries[item].bucket;
    }
    return heads[step.read_at + item].bucket;
}

fn add_item(sum: Sum, item: u32, is_an_entry: bool) -> Sum {
    if is_an_entry {
        let point = entries[item].point;
        var y = load(point | 1);
        if point % 2 == 1 {
            y = subtract(Coordinate(), y);
        }
        return add_point(sum, load(point & ~1u), y);
    }
    return add_sums(sum, heads[step.read_at + item].sum);
}

fn add_segment(n: u32, are_entries: bool) {
    let items = (atomicLoad(&cursors[0]) + step.entries_per_item - 1) / step.entries_per_item;
    let start = n * SEGMENT;
    let end = min(start + SEGMENT, items);
    if start >= end { return; }

    var bucket = bucket_of(start, are_entries);
    var is_head = start > 0 && bucket_of(start - 1, are_entries) == bucket;
    var is_new = !is_head;
    var sum = Sum();
    heads[step.write_at + n].bucket = select(NO_BUCKET, bucket, is_head);
    for (var item = start; item < end; item++) {
        var next = NO_BUCKET;
        if item + 1 < end {
            next = bucket_of(item + 1, are_entries);
        }
        if bucket != NO_BUCKET {
            if is_new {
                sum = buckets[bucket];
            }
            sum = add_item(sum, item, are_entries);
            if next != bucket && is_head {
                heads[step.write_at + n].sum = sum;
            } else if next != bucket {
                buckets[bucket] = sum;
            }
        }
        is_new = next != bucket;
        is_head &= !is_new;
        bucket = next;
    }
}

@compute @workgroup_size(WORKGROUP)
fn add_entries(@builtin(global_invocation_id) id: vec3u) {
    add_segment(step.first_thread + id.x, true);
}

@compute @workgroup_size(WORKGROUP)
fn add_heads(@builtin(global_invocation_id) id: vec3u) {
    add_segment(step.first_thread + id.x, false);
}

// Weighs the buckets by their sizes, one bit at a time from the top. Count each window's buckets from
// 0. A fold adds the upper half of those that are left to the lower half. The upper half also stays
// where it is, as a *block*: its buckets are those that have this bit. Later folds halve each block
// in the same way. In the end bucket 2^k has the sum of all that had bit k, and bucket 0 the total.
@compute @workgroup_size(WORKGROUP)
fn fold(@builtin(global_invocation_id) id: vec3u) {
    let n = step.first_thread + id.x;
    if n >= step.threads { return; }
    let block = n / step.span;
    let at = select(step.span << block, 0u, block == 0) + n % step.span;
    buckets[at] = add_sums(buckets[at], buckets[at + step.span]);
}
