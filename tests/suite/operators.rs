//! Operators defined outside the library.

use std::{
    array::from_fn,
    panic::{AssertUnwindSafe, catch_unwind},
};

use burn::tensor::{DType, Int, Tensor};
use burn_scan::*;
use proptest::prelude::*;
use rand::SeedableRng;

use crate::support::{array::*, catalogue::*, conditions::*, *};

/// Products of 2×2 matrices, which expose any wrong order.
struct MatrixProduct;

#[operator]
impl Operator<4> for MatrixProduct {
    fn identity(&self) -> [f64; 4] {
        [1.0, 0.0, 0.0, 1.0]
    }

    fn combine<N: Real>(&self, [a, b, c, d]: [N; 4], [e, f, g, h]: [N; 4]) -> [N; 4] {
        [a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h]
    }
}

/// A running power mean, whose elements are `[x^power, 1]`. Its extra outputs exist to exercise
/// many functions of `Real`.
struct Moment {
    power: f64,
}

#[operator]
impl Operator<2, 2, 3> for Moment {
    const COMMUTATIVE: bool = true;

    fn identity(&self) -> [f64; 2] {
        [0.0, 0.0]
    }

    fn combine<N: Real>(&self, [p, m]: [N; 2], [q, n]: [N; 2]) -> [N; 2] {
        [p + q, m + n]
    }

    fn output<N: Real>(&self, [sum, count]: [N; 2]) -> [N; 3] {
        let mean = sum / count;
        [
            (mean.ln() / N::constant(self.power)).exp(),
            (-mean).abs().sqrt(),
            mean.ln_1p().min(sum).max(mean - count),
        ]
    }
}

/// An operator that can be made to break each law. It multiplies the earlier element by
/// `WEIGHT / 10` and adds the later one, yet claims to be commutative. Its field is the value that
/// it claims as its identity.
struct Unlawful<const WEIGHT: u8>(f64);

#[operator]
impl<const WEIGHT: u8> Operator<1> for Unlawful<WEIGHT> {
    const COMMUTATIVE: bool = true;

    fn identity(&self) -> [f64; 1] {
        [self.0]
    }

    fn combine<N: Real>(&self, [p]: [N; 1], [q]: [N; 1]) -> [N; 1] {
        let zero = N::constant(0.0);
        let weighed = p * N::constant(f64::from(WEIGHT) / 10.0) + q;
        [N::select(q.equals(zero), p, weighed)]
    }
}

#[test]
fn the_law_checker_names_the_broken_law() {
    let samples = [[1.0], [2.0], [-4.0]];
    assert_eq!(check_laws(&Unlawful::<10>(0.0), &samples), Ok(()));
    assert_eq!(check_laws(&Unlawful::<10>(1.0), &samples).unwrap_err().law, Law::Identity);
    assert_eq!(check_laws(&Unlawful::<0>(0.0), &samples).unwrap_err().law, Law::Commutativity);
    let violation = check_laws(&Unlawful::<5>(0.0), &samples).unwrap_err();
    assert!(violation.to_string().starts_with("`combine` is not associative"), "{violation}");

    /// An operator whose `combine` adds an element, but whose `step` adds the element's square.
    struct Inconsistent;
    #[operator]
    impl Operator<1> for Inconsistent {
        fn identity(&self) -> [f64; 1] {
            [0.0]
        }

        fn combine<N: Real>(&self, [p]: [N; 1], [q]: [N; 1]) -> [N; 1] {
            [p + q]
        }

        fn step<N: Real>(&self, [h]: [N; 1], [x]: [N; 1]) -> [N; 1] {
            [h + x * x]
        }
    }
    assert_eq!(check_laws(&Inconsistent, &samples).unwrap_err().law, Law::Composition);
}

/// Draws 2×2 rotations and reflections with a little noise added. They do not commute, and their
/// products stay near 1 in size.
fn nearly_orthogonal(shape: Shape, random: &mut Random) -> Array {
    let mut array = Array::uniform(shape, DType::F64, random);
    for matrix in array.values.chunks_mut(4) {
        let ((sin, cos), flip) = ((3.0 * matrix[0]).sin_cos(), matrix[1].signum());
        for (entry, orthogonal) in matrix.iter_mut().zip([cos, -sin * flip, sin, cos * flip]) {
            *entry = orthogonal + 0.03 * *entry;
        }
    }
    array
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_matrix_product_matches_the_closure_form(
        lanes in 1..20usize, length in 1..150usize, reverse: bool, conditions in conditions(&[DType::F64]),
    ) {
        let (random, device) = (&mut Random::seed_from_u64(conditions.seed), conditions.device());
        let shape = [lanes, length, 2, 2];
        let x = nearly_orthogonal(shape, random).tensor(DType::F64, conditions.layout(0), &device);
        let g = Array::uniform(shape, DType::F64, random).tensor(DType::F64, conditions.layout(1), &device);
        let (x, along) = (x.require_grad(), directed(1, reverse, false));
        let entries = || [0, 1, 2, 3].map(|i| x.clone().narrow(2, i / 2, 1).narrow(3, i % 2, 1));
        let assemble = |entries: [Tensor<4>; 4]| Tensor::cat(entries.into(), 3).reshape([lanes as i64, -1, 2, 2]);
        let with_gradient = |y: Tensor<4>| [values(y.clone()), gradients(y.clone(), g.clone().narrow(1, 0, y.dims()[1]), [&x]).concat()].concat();
        let closure = || associative_scan(x.clone(), along.clone(), Tensor::matmul);

        let scanned = conditions.tuning.apply(|| scan(MatrixProduct, entries(), along.clone()));
        assert_within(&with_gradient(assemble(scanned)), &with_gradient(closure()), 1e-11);
        let last = || closure().narrow(1, if reverse { 0 } else { length - 1 }, 1);
        let is_large = |matrix: &[f64]| matrix.iter().any(|entry| entry.abs() > 0.1);
        prop_assert!(values(last()).chunks(4).all(is_large), "the tolerance would hide an error");
        let reduced = conditions.tuning.apply(|| reduce(MatrixProduct, entries(), along.clone()));
        assert_within(&with_gradient(assemble(reduced)), &with_gradient(last()), 1e-11);
        let (_, state) = conditions.tuning.apply(|| scan_with_state(MatrixProduct, entries(), along.clone()));
        assert_within(&with_gradient(assemble(state)), &with_gradient(last()), 1e-11);
    }
}

#[test]
fn an_output_has_its_value_and_derivative() {
    for (device, tuning) in every_route() {
        let x = f64s::<2>([[1.0, 4.0, 22.0]], &device).repeat_dim(0, 17);
        let outputs = tuning.apply(|| scan(Moment { power: 2.0 }, [x.clone(), x.ones_like()], 1));
        let (roots, third) = ([1.0, 2.5f64.sqrt(), 3.0], [2f64.ln(), 3.5f64.ln(), 6.0]);
        for (got, want) in outputs.into_iter().zip([roots, roots, third]) {
            assert_close(&values(got), &want.repeat(17), 1e-14);
        }

        let (x, state) = (x.repeat_dim(1, 50), f64s::<2>([[0.7]], &device));
        let mask = x.clone().equal_elem(4.0).narrow(0, 0, 1);
        let check = GradientCheck::default().random_directions(2);
        let report = check.run(
            [x.clone(), x.ones_like() * 0.9, state.clone(), state],
            |[x, weights, sum, count]| {
                let (inputs, along) = ([x, weights], Scan::along(1).initial([sum, count]));
                tuning.apply(|| {
                    let reduced = reduce(Moment { power: 3.0 }, inputs.clone(), along.clone());
                    (
                        reduced,
                        scan_with_state(
                            Moment { power: 3.0 },
                            inputs,
                            along.reverse().resets(mask.clone()),
                        ),
                    )
                })
            },
        );
        report.unwrap();
    }
}

/// Composes the maps `h ↦ A·h + b` in three dimensions. An element holds the rows of `A` and then
/// `b`. When `S` is 12, the state is the composition of all the maps so far. When `S` is 3, the
/// state is just `h`.
struct Affine3;

const IDENTITY: [f64; 12] = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0];

#[operator]
impl<const S: usize> Operator<12, S, 3> for Affine3 {
    fn identity(&self) -> [f64; 12] {
        IDENTITY
    }

    fn combine<N: Real>(&self, p: [N; 12], q: [N; 12]) -> [N; 12] {
        let mut product = p;
        for i in 0..3 {
            let row_times = |first: usize, apart: usize| {
                q[3 * i] * p[first]
                    + q[3 * i + 1] * p[first + apart]
                    + q[3 * i + 2] * p[first + 2 * apart]
            };
            product[3 * i..][..3].copy_from_slice(&[
                row_times(0, 3),
                row_times(1, 3),
                row_times(2, 3),
            ]);
            product[9 + i] = row_times(9, 1) + q[9 + i];
        }
        product
    }

    fn start(&self) -> [f64; S] {
        from_fn(|i| IDENTITY[12 - S + i])
    }

    fn step<N: Real>(&self, state: [N; S], element: [N; 12]) -> [N; S] {
        let mut map = IDENTITY.map(N::constant);
        map[12 - S..].copy_from_slice(&state);
        let next = Operator::<12, S, 3>::combine(self, map, element);
        from_fn(|i| next[12 - S + i])
    }

    fn output<N: Real>(&self, state: [N; S]) -> [N; 3] {
        [state[S - 3], state[S - 2], state[S - 1]]
    }
}

#[test]
fn an_element_of_twelve_numbers_is_regrouped_along_one_long_lane() {
    let (random, device) = (&mut Random::seed_from_u64(3), main_device().autodiff());
    let mut draw = |columns| {
        Array::uniform([1, 700, 3, columns], DType::F64, random).tensor(
            DType::F64,
            Layout::RowMajor,
            &device,
        )
    };
    let [a, b, g]: [Tensor<4>; 3] = [draw(3) * 0.6, draw(1), draw(1)];
    let [a, b] = [a, b].map(|leaf| leaf.detach().require_grad());
    let with_gradients =
        |h: Tensor<4>| [values(h.clone()), gradients(h, g.clone(), [&a, &b]).concat()].concat();
    let compose = |(p, b): (Tensor<4>, Tensor<4>), (q, c): (Tensor<4>, Tensor<4>)| {
        (q.clone().matmul(p), q.matmul(b) + c)
    };
    let want = with_gradients(associative_scan((a.clone(), b.clone()), 1, compose).1);

    let inputs = || -> [Tensor<4>; 12] {
        from_fn(|i| match i.checked_sub(9) {
            None => a.clone().narrow(2, i / 3, 1).narrow(3, i % 3, 1),
            Some(row) => b.clone().narrow(2, row, 1),
        })
    };
    for tuning in every_engine() {
        let h = tuning.apply(|| scan::<4, 12, 3, 3>(Affine3, inputs(), 1));
        assert_within(&with_gradients(Tensor::cat(h.into(), 2)), &want, 1e-11);
        let h = tuning.apply(|| scan::<4, 12, 12, 3>(Affine3, inputs(), 1));
        assert_within(&with_gradients(Tensor::cat(h.into(), 2)), &want, 1e-11);
    }
}

#[test]
fn an_operator_that_breaks_a_law_is_refused_before_it_is_regrouped() {
    for tuning in every_engine() {
        let x = Tensor::<1, Int>::arange(1..5000, &main_device()).float();
        let refusal = |run: &dyn Fn() -> [Tensor<1>; 1]| {
            let panic =
                catch_unwind(AssertUnwindSafe(|| tuning.apply(run))).expect_err("it must panic");
            *panic.downcast::<String>().unwrap()
        };
        let message = refusal(&|| scan(Unlawful::<5>(0.0), [x.clone()], 0));
        assert!(
            message.starts_with("scan: the operator breaks a law")
                && message.contains("`Recurrence`")
        );
        assert!(refusal(&|| reduce(Unlawful::<0>(0.0), [x.clone()], 0)).contains("order matters"));
    }
}
