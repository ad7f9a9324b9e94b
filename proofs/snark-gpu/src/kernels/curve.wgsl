// Addition on a curve y² = x³ + b, for any two points: equal, opposite or at infinity.

// The point (x / zz, y / zzz), where zz³ = zzz². It is at infinity if zz is 0, so a cleared buffer
// holds only infinity.
struct Sum {
    x: Coordinate,
    y: Coordinate,
    zz: Coordinate,
    zzz: Coordinate,
}

// Adds the point that has the coordinates x and y over the same denominators as `first`. Neither
// point is at infinity. Opposite points have a run of 0, which gives infinity by itself.
//
// A doubling differs only in its slope and in one term. Sharing the rest nearly halves the code.
fn join(first: Sum, x: Coordinate, y: Coordinate) -> Sum {
    var run = subtract(x, first.x);
    var rise = subtract(y, first.y);
    let is_doubling = vanishes(run) & vanishes(rise);
    if is_doubling {
        let xx = square(x);
        run = add(y, y);
        rise = add(add(xx, xx), xx);
    }
    let run2 = square(run);
    let run3 = multiply(run, run2);
    let old_x = multiply(first.x, run2);
    var new_x = subtract(square(rise), add(old_x, old_x));
    if !is_doubling {
        new_x = subtract(new_x, run3);
    }
    let new_y = subtract(multiply(rise, subtract(old_x, new_x)), multiply(first.y, run3));
    return Sum(new_x, new_y, multiply(first.zz, run2), multiply(first.zzz, run3));
}

// Adds the point (x, y), which is not at infinity.
fn add_point(sum: Sum, x: Coordinate, y: Coordinate) -> Sum {
    if vanishes(sum.zz) {
        return Sum(x, y, UNIT, UNIT);
    }
    return join(sum, multiply(x, sum.zz), multiply(y, sum.zzz));
}

fn add_sums(a: Sum, b: Sum) -> Sum {
    if vanishes(a.zz) {
        return b;
    }
    if vanishes(b.zz) {
        return a;
    }
    let first = Sum(multiply(a.x, b.zz), multiply(a.y, b.zzz), multiply(a.zz, b.zz), multiply(a.zzz, b.zzz));
    return join(first, multiply(b.x, a.zz), multiply(b.y, a.zzz));
}
