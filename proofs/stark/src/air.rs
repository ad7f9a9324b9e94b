//! The trace and its constraints. Row `i` has the state before round `i`, so the hash is read from
//! the row after the last round. Further rows go on with rounds whose constant is 0.

use std::borrow::Cow;

use p3_air::{Air, AirBuilder, BaseAir, WindowAccess};
use p3_field::{Algebra, PrimeCharacteristicRing};
use p3_goldilocks::Goldilocks;
use p3_matrix::dense::RowMajorMatrix;
use proofmill_circuit::mimc::{Arithmetic, round};

use crate::field::{Pair, add, mul};

/// Four pairs: the left and right halves of the state, the round's square, and the left input.
pub(crate) const WIDTH: usize = 8;

pub(crate) struct MimcAir {
    /// Known to the verifier: the two halves of each row's constant, and 1 in the row of the hash.
    fixed: [Vec<Goldilocks>; 3],
}

/// One round. The round's square has a column of its own, which keeps the constraints quadratic.
struct Round<T> {
    column: Option<Pair<T>>,
    square: Pair<T>,
}

impl<T: Algebra<Goldilocks>> Arithmetic for Round<T> {
    type Value = Pair<T>;
    type Constant = Pair<T>;

    fn add(&mut self, a: Pair<T>, b: Pair<T>) -> Pair<T> {
        add(a, b)
    }

    fn offset(&mut self, a: Pair<T>, constant: Pair<T>) -> Pair<T> {
        add(a, constant)
    }

    fn square(&mut self, a: Pair<T>) -> Pair<T> {
        self.square = mul(a.clone(), a);
        self.column.take().unwrap_or_else(|| self.square.clone())
    }

    fn mul_add(&mut self, a: Pair<T>, b: Pair<T>, c: Pair<T>) -> Pair<T> {
        add(mul(a, b), c)
    }
}

/// Computes the next state, and the square that the round's column must hold.
fn step<T: Algebra<Goldilocks>>(
    state: [Pair<T>; 2],
    constant: Pair<T>,
    column: Option<Pair<T>>,
) -> ([Pair<T>; 2], Pair<T>) {
    let mut on = Round { column, square: [T::ZERO; 2] };
    (round(&mut on, state, constant), on.square)
}

impl MimcAir {
    /// `height` is a power of two above the count of constants.
    pub(crate) fn new(constants: &[Pair], height: usize) -> Self {
        let mut fixed = [(); 3].map(|()| Goldilocks::zero_vec(height));
        for (row, constant) in constants.iter().enumerate() {
            [fixed[0][row], fixed[1][row]] = *constant;
        }
        fixed[2][constants.len()] = Goldilocks::ONE;
        Self { fixed }
    }

    pub(crate) fn height(&self) -> usize {
        self.fixed[0].len()
    }

    pub(crate) fn trace(&self, input: [Pair; 2]) -> RowMajorMatrix<Goldilocks> {
        let (mut cells, mut state) = (Vec::with_capacity(WIDTH * self.height()), input);
        for row in 0..self.height() {
            let (next, square) = step(state, [self.fixed[0][row], self.fixed[1][row]], None);
            cells.extend([state[0], state[1], square, input[0]].as_flattened());
            state = next;
        }
        RowMajorMatrix::new(cells, WIDTH)
    }
}

impl BaseAir<Goldilocks> for MimcAir {
    fn width(&self) -> usize {
        WIDTH
    }

    fn num_periodic_columns(&self) -> usize {
        self.fixed.len()
    }

    fn periodic_columns(&self) -> Cow<'_, [Vec<Goldilocks>]> {
        Cow::Borrowed(&self.fixed)
    }

    fn num_public_values(&self) -> usize {
        2
    }
}

fn pair<T: Copy + Into<E>, E>(values: &[T], index: usize) -> Pair<E> {
    [values[2 * index].into(), values[2 * index + 1].into()]
}

fn assert_equal<B: AirBuilder>(builder: &mut B, a: Pair<B::Expr>, b: Pair<B::Expr>) {
    a.into_iter().zip(b).for_each(|(a, b)| builder.assert_eq(a, b));
}

impl<B: AirBuilder<F = Goldilocks>> Air<B> for MimcAir {
    fn eval(&self, builder: &mut B) {
        let main = builder.main();
        let [left, right, square, input] =
            [0, 1, 2, 3].map(|index| pair::<_, B::Expr>(main.current_slice(), index));
        let next = |index| pair(main.next_slice(), index);
        let (constant, is_the_end) =
            (pair(builder.periodic_values(), 0), builder.periodic_values()[2]);
        let hash = pair(builder.public_values(), 0);

        assert_equal(&mut builder.when_first_row(), input.clone(), left.clone());
        assert_equal(&mut builder.when(is_the_end), add(left.clone(), input.clone()), hash);
        let ([next_left, next_right], true_square) =
            step([left, right], constant, Some(square.clone()));
        assert_equal(builder, square, true_square);
        for (index, value) in [(0, next_left), (1, next_right), (3, input)] {
            assert_equal(&mut builder.when_transition(), next(index), value);
        }
    }
}
