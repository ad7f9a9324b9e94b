// A coordinate in G1 is one element of the field.

alias Coordinate = Limbs;
const DEGREE = 1u;
const UNIT = ONE;

fn load(at: u32) -> Coordinate { return unpack(points[at]); }
fn add(a: Coordinate, b: Coordinate) -> Coordinate { return plus(a, b); }
fn subtract(a: Coordinate, b: Coordinate) -> Coordinate { return minus(a, b); }
fn multiply(a: Coordinate, b: Coordinate) -> Coordinate { return times(a, b); }
fn square(a: Coordinate) -> Coordinate { return times(a, a); }
fn vanishes(a: Coordinate) -> bool { return is_zero(a); }
