//! Checks the verifier circuit against arkworks' pairing. The proofs here are made from a trapdoor,
//! and belong to no circuit.

use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_ec::{AffineRepr, CurveGroup};
use ark_ff::{BigInteger, PrimeField, UniformRand};
use ark_std::rand::SeedableRng;
use ark_std::rand::rngs::StdRng;
use proofmill_snark::{ProofWithInputs, VerifyingKey};

use super::*;

fn multiple<G: SWCurveConfig>(scalar: G::ScalarField) -> Affine<G> {
    (Affine::generator() * scalar).into_affine()
}

struct Case<C: Mnt> {
    verifier: Verifier<C>,
    proof: Proof<C>,
    input: C::ScalarField,
}

impl<C: Mnt> Case<C> {
    fn new() -> Self {
        let mut rng = StdRng::seed_from_u64(1);
        let [alpha, beta, gamma, delta, fixed, varying, a, b, input] =
            [(); 9].map(|()| C::ScalarField::rand(&mut rng));
        let c = (a * b - alpha * beta - (fixed + varying * input) * gamma) / delta;
        let [beta, gamma, delta, b] = [beta, gamma, delta, b].map(multiple);
        let [alpha, fixed, varying, a, c] = [alpha, fixed, varying, a, c].map(multiple);
        let key = VerifyingKey { alpha, beta, gamma, delta, ic: vec![fixed, varying] };
        let (verifier, proof) = (Verifier::new(key).unwrap(), Proof { a, b, c });
        verifier.verify(&ProofWithInputs { proof: proof.clone(), public: vec![input] }).unwrap();
        Self { verifier, proof, input }
    }

    fn solve(
        &self,
        builder: &mut Builder<C::Base>,
        is_key_secret: bool,
        is_required: bool,
    ) -> usize {
        let make =
            |value| if is_key_secret { builder.secret(value) } else { Value::constant(value) };
        let (key, input) = (Key::new(&self.verifier, make), self.input.into_bigint());
        let bits: Vec<_> = (0..298).map(|place| builder.bit(input.get_bit(place))).collect();
        let (is_required, first) = (builder.bit(is_required), builder.wires.len());
        key.verify(builder, &self.proof, &bits, &is_required);
        first
    }

    fn holds(&self, is_required: bool) -> bool {
        let [constant, secret] = [false, true].map(|is_key_secret| {
            let mut builder = Builder::solving(None);
            self.solve(&mut builder, is_key_secret, is_required);
            builder.is_satisfied
        });
        assert_eq!(constant, secret);
        constant
    }

    fn with(change: impl Fn(&mut Self)) -> Self {
        let mut case = Self::new();
        change(&mut case);
        case
    }
}

fn only_a_true_proof_holds<C: Mnt>() {
    assert!(Case::<C>::new().holds(true));
    let changes: [fn(&mut Case<C>); 4] = [
        |case| case.input += C::ScalarField::ONE,
        |case| case.proof.a = -case.proof.a,
        |case| case.proof.b = -case.proof.b,
        |case| case.proof.c = -case.proof.c,
    ];
    for case in changes.map(Case::with) {
        assert!(!case.holds(true) && case.holds(false));
    }
}

#[test]
fn a_true_proof_holds_and_a_false_one_only_where_none_is_required() {
    only_a_true_proof_holds::<MNT4_298>();
    only_a_true_proof_holds::<MNT6_298>();
}

/// The pairing equation is not required here, so only the check on the point can refuse the proof.
fn points_must_be_in_their_groups<C: Mnt>() {
    let changes: [fn(&mut Case<C>); 4] = [
        |case| case.proof.a.y += C::Base::ONE,
        |case| case.proof.c.y += C::Base::ONE,
        |case| case.proof.b.y += <C::Second as CurveConfig>::BaseField::ONE,
        |case| {
            let on_the_twist = |x: u64| Affine::get_point_from_x_unchecked(x.into(), true);
            case.proof.b = (1..).find_map(on_the_twist).unwrap();
            assert!(!case.proof.b.is_in_correct_subgroup_assuming_on_curve());
        },
    ];
    assert_eq!(changes.map(|change| Case::with(change).holds(false)), [false; 4]);
}

#[test]
fn refuses_a_point_off_its_curve_or_outside_its_group() {
    points_must_be_in_their_groups::<MNT4_298>();
    points_must_be_in_their_groups::<MNT6_298>();
}

#[test]
fn refuses_a_chord_through_one_point() {
    for (other, holds) in [(2u8, true), (1, false)] {
        let mut builder = Builder::solving(None);
        let [one, other] = [1, other].map(|scalar| {
            Point::secret(&mut builder, &multiple::<ark_mnt6_298::g2::Config>(scalar.into()))
        });
        one.chord(&mut builder, &other);
        assert_eq!(builder.is_satisfied, holds);
    }
}

#[test]
fn points_are_equal_only_in_both_coordinates() {
    let point = multiple::<ark_mnt6_298::g2::Config>(1u8.into());
    let others = [point, -point, Affine::new_unchecked(point.y, point.y)];
    let are_equal = others.map(|other| {
        let mut builder = Builder::solving(None);
        let [one, other] =
            [point, other].map(|point| Point::trusted(&point, |value| builder.secret(value)));
        one.equal(&mut builder, &other);
        builder.is_satisfied
    });
    assert_eq!(are_equal, [true, false, false]);
}

/// The manual quotes these counts.
#[test]
fn the_verifier_has_the_documented_constraint_counts() {
    fn rows<C: Mnt>(is_key_secret: bool) -> usize {
        let mut builder = Builder::solving(None);
        Case::<C>::new().solve(&mut builder, is_key_secret, true);
        builder.rows
    }
    assert_eq!([rows::<MNT6_298>(true), rows::<MNT4_298>(false)], [28_303, 11_594]);
}

#[test]
fn no_wire_of_the_verifier_is_free() {
    let (case, mut honest) = (Case::<MNT6_298>::new(), Builder::solving(None));
    let first = case.solve(&mut honest, true, false);
    for wire in (first..first + 50).chain((first..honest.wires.len()).rev().step_by(401)) {
        let mut builder = Builder::cheating(&[(wire, Field::ONE)]);
        case.solve(&mut builder, true, false);
        assert!(!builder.is_satisfied, "wire {wire}");
    }
}
