//! Compares the functions of `Real`, on every engine, with those of `f64`.

use std::f64::consts::FRAC_PI_2;

use burn::tensor::{DType, Tensor, TensorData};
use burn_scan::*;

use crate::support::{conditions::*, *};

/// A recurrence that outputs a function of its two inputs and ignores its state. `WHICH` selects
/// the function.
struct Function<const WHICH: usize>;

#[operator]
impl<const WHICH: usize> Recurrence<2, 1, 1> for Function<WHICH> {
    fn start(&self) -> [f64; 1] {
        [0.0]
    }

    fn step<N: Real>(&self, state: [N; 1], [x, y]: [N; 2]) -> ([N; 1], [N; 1]) {
        let value = match WHICH {
            0 => x.tanh(),
            1 => x.sigmoid(),
            2 => x.softplus(),
            3 => x.exp_m1(),
            4 => x.sin(),
            5 => x.cos(),
            6 => x.powf(y),
            7 => x.clamp(-1.0, y),
            _ => (2.0 - x).round_ties_even().with_gradient_of(3.0 * x) + y.detach() / 2.0,
        };
        (state, [value])
    }
}

/// Returns a function's exact value, and its derivatives with respect to both inputs.
type Exact = fn(f64, f64) -> [f64; 3];

const EDGES: [f64; 9] = [0.0, 1e-30, 1e-9, 0.5, 1.0, 88.0, 1000.0, f64::INFINITY, f64::NAN];

/// Checks one function at `points`, allowing an error of `roundings` times the dtype's epsilon.
///
/// A value's error is relative to the value. A derivative's error is relative to the derivative or
/// to 1, whichever is larger. Derivatives are not checked at a point where an input or an exact
/// result is not finite.
#[track_caller]
fn check<const WHICH: usize>(points: &[[f64; 2]], roundings: f64, exact: Exact) {
    let routes = every_route().into_iter();
    for ((device, tuning), dtype) in
        routes.flat_map(|own| [(own.clone(), DType::F32), (own, DType::F64)])
    {
        let info = dtype.finfo().unwrap();
        let [x, y] = [0, 1].map(|i| {
            let column: Vec<f64> = points.iter().map(|point| point[i]).collect();
            Tensor::<2>::from_data(TensorData::new(column, [points.len(), 1]), (&device, dtype))
                .require_grad()
        });
        let [value] = tuning.apply(|| recur(Function::<WHICH>, [x.clone(), y.clone()], 1));
        let grads = value.clone().backward();
        let got = [value, x.grad(&grads).unwrap(), y.grad(&grads).unwrap()].map(values);
        for (index, (x, y)) in values(x).into_iter().zip(values(y)).enumerate() {
            let want = exact(x, y)
                .map(|want| if want.abs() > info.max { want * f64::INFINITY } else { want });
            let is_regular = want.iter().chain([&x, &y]).all(|number| number.is_finite());
            for i in 0..if is_regular { 3 } else { 1 } {
                let size =
                    want[i].abs().max(if i == 0 { info.min_positive / info.epsilon } else { 1.0 });
                assert!(
                    agrees(got[i][index], want[i], roundings * info.epsilon * size),
                    "result {i} at {x:e}, {y:e} in {dtype:?} under {tuning:?}: got {:e}, want {:e}",
                    got[i][index],
                    want[i],
                );
            }
        }
    }
}

/// Returns points whose first input takes each of `EDGES` and a geometric sweep down from
/// `largest`, with both signs.
fn on_the_line(largest: f64) -> Vec<[f64; 2]> {
    let sweep = (0..400).map(|i| largest * 0.96f64.powi(i));
    sweep.chain(EDGES).flat_map(|x| [[x, 0.0], [-x, 0.0]]).collect()
}

fn sigmoid(x: f64) -> f64 {
    if x < 0.0 { x.exp() / (1.0 + x.exp()) } else { 1.0 / (1.0 + (-x).exp()) }
}

#[test]
fn activations_are_accurate() {
    let points = on_the_line(80.0);
    check::<0>(&points, 6.0, |x, _| [x.tanh(), x.cosh().powi(-2), 0.0]);
    check::<1>(&points, 6.0, |x, _| [sigmoid(x), sigmoid(x) * sigmoid(-x), 0.0]);
    check::<2>(&points, 6.0, |x, _| [if x > 40.0 { x } else { x.exp().ln_1p() }, sigmoid(x), 0.0]);
    check::<3>(&points, 6.0, |x, _| [x.exp_m1(), x.exp(), 0.0]);
}

#[test]
fn waves_are_accurate() {
    let mut points = on_the_line(1000.0);
    points.extend((1..9).map(|quarters| [f64::from(quarters) * FRAC_PI_2 + 0.01, 0.0]));
    check::<4>(&points, 6.0, |x, _| [x.sin(), x.cos(), 0.0]);
    check::<5>(&points, 6.0, |x, _| [x.cos(), -x.sin(), 0.0]);
}

#[test]
fn powers_follow_the_rules_of_f64() {
    let bases =
        [0.0, 0.1, 1.0, 2.5, 7.0, -0.5, -1.0, -3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let exponents =
        [0.0, 0.5, 1.0, 2.0, 3.0, -1.0, -2.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let points: Vec<_> = bases.iter().flat_map(|&x| exponents.map(|y| [x, y])).collect();
    // The results reach about e^7, and `powf` is documented to be off by up to 2k roundings near
    // e^k.
    check::<6>(&points, 14.0, |x, y| {
        let by_base = if y == 0.0 { 0.0 } else { y * x.powf(y - 1.0) };
        [x.powf(y), by_base, if x == 0.0 && y > 0.0 { 0.0 } else { x.powf(y) * x.abs().ln() }]
    });
}

#[test]
fn bounds_literals_and_surrogates_are_exact() {
    let points = [-3.0, -1.0, -0.5, 0.5, 1.5, 2.0, 2.25, f64::INFINITY, f64::NAN].map(|x| [x, 2.0]);
    check::<7>(&points, 0.0, |x, y| {
        [x.clamp(-1.0, y), f64::from((-1.0..=y).contains(&x)), f64::from(x > y)]
    });
    check::<8>(&points, 0.0, |x, y| [(2.0 - x).round_ties_even() + y / 2.0, 3.0, 0.0]);
}
