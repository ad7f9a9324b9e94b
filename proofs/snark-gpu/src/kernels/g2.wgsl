// A coordinate in G2 is real + imaginary·i, where i² = −1.

struct Coordinate {
    real: Limbs,
    imaginary: Limbs,
}

const DEGREE = 2u;
const UNIT = Coordinate(ONE, Limbs());

fn load(at: u32) -> Coordinate {
    return Coordinate(unpack(points[2 * at]), unpack(points[2 * at + 1]));
}

fn add(a: Coordinate, b: Coordinate) -> Coordinate {
    return Coordinate(plus(a.real, b.real), plus(a.imaginary, b.imaginary));
}

fn subtract(a: Coordinate, b: Coordinate) -> Coordinate {
    return Coordinate(minus(a.real, b.real), minus(a.imaginary, b.imaginary));
}

// Four products and two reductions cost as much as Karatsuba's three and three, and need fewer sums.
fn multiply(a: Coordinate, b: Coordinate) -> Coordinate {
    return Coordinate(
        sum_of_products(a.real, b.real, minus(Limbs(), a.imaginary), b.imaginary),
        sum_of_products(a.real, b.imaginary, a.imaginary, b.real),
    );
}

fn square(a: Coordinate) -> Coordinate {
    return Coordinate(
        times(plus(a.real, a.imaginary), minus(a.real, a.imaginary)),
        times(plus(a.real, a.real), a.imaginary),
    );
}

fn vanishes(a: Coordinate) -> bool {
    return is_zero(a.real) & is_zero(a.imaginary);
}
