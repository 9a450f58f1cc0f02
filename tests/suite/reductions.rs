//! `array_reduce` against its definition.

use std::collections::BTreeMap;

use burn::tensor::{DType, Int, Tensor};
use burn_scan::{Reduce, array_reduce};
use proptest::{prelude::*, sample::select};
use rand::{RngExt, SeedableRng};

use crate::support::{array::*, catalogue::Op, conditions::*, *};

pub const REDUCTIONS: [Reduce; 6] =
    [Reduce::Sum, Reduce::Prod, Reduce::Max, Reduce::Min, Reduce::Mean, Reduce::LogSumExp];

/// Maps each index of `target` to the indices of `shape` that are reduced into it, in row-major
/// order.
fn groups(shape: Shape, target: Shape) -> BTreeMap<Shape, Vec<Shape>> {
    let mut groups: BTreeMap<_, _> = indices(target).map(|index| (index, Vec::new())).collect();
    for index in indices(shape) {
        let key = std::array::from_fn(|axis| if target[axis] == 1 { 0 } else { index[axis] });
        groups.get_mut(&key).unwrap().push(index);
    }
    groups
}

/// Returns the reduction of `x`, and its derivative with respect to each element.
fn definition(reduction: Reduce, x: &[f64]) -> (f64, Vec<f64>) {
    let (count, sum) = (x.len() as f64, x.iter().sum::<f64>());
    let (high, low) = x
        .iter()
        .fold((f64::NEG_INFINITY, f64::INFINITY), |(high, low), &x| (high.max(x), low.min(x)));
    let shared = |best: f64| {
        let ties = x.iter().filter(|&&x| x == best).count() as f64;
        (best, x.iter().map(|&x| f64::from(x == best) / ties).collect())
    };
    let before = |x: &mut dyn Iterator<Item = &f64>| -> Vec<f64> {
        x.scan(1.0, |p, x| Some(std::mem::replace(p, *p * x))).collect()
    };
    match reduction {
        Reduce::Sum => (sum, vec![1.0; x.len()]),
        Reduce::Mean => (sum / count, vec![1.0 / count; x.len()]),
        Reduce::Prod => {
            let after = before(&mut x.iter().rev()).into_iter().rev();
            (
                x.iter().product(),
                before(&mut x.iter()).into_iter().zip(after).map(|(p, q)| p * q).collect(),
            )
        }
        Reduce::Max => shared(high),
        Reduce::Min => shared(low),
        Reduce::LogSumExp if high == f64::NEG_INFINITY => (high, vec![0.0; x.len()]),
        Reduce::LogSumExp => {
            let total: f64 = x.iter().map(|x| (x - high).exp()).sum();
            (high + total.ln(), x.iter().map(|x| (x - high).exp() / total).collect())
        }
    }
}

fn is_refused(reduction: Reduce, shape: Shape, target: Shape) -> bool {
    matches!(reduction, Reduce::Max | Reduce::Min)
        && (0..4).any(|axis| shape[axis] == 0 && target[axis] == 1)
}

/// Checks the result and the gradient, and returns them.
fn check(reduction: Reduce, shape: Shape, target: Shape, conditions: Conditions) -> Vec<f64> {
    let (random, device, dtype) =
        (&mut Random::seed_from_u64(conditions.seed), conditions.device(), conditions.dtype);
    let like = match reduction {
        Reduce::Sum | Reduce::Mean => Op::Sum,
        Reduce::Prod => Op::Product,
        Reduce::Max | Reduce::Min => Op::Max,
        Reduce::LogSumExp => Op::LogSumExp,
    };
    let (x, g) = (
        Array::sample(shape, dtype, || like.sample(0, random)),
        Array::uniform(target, dtype, random),
    );
    let (mut want, mut want_dx) = (Expected::zeros(target), Expected::zeros(shape));
    for (key, group) in groups(shape, target) {
        let terms: Vec<f64> = group.iter().map(|&index| x[index]).collect();
        let (value, slopes) = definition(reduction, &terms);
        let roundings = terms.len() as f64;
        let magnitude = if like == Op::Sum {
            terms.iter().map(|x| x.abs()).sum()
        } else {
            roundings * value.abs() + f64::from(like == Op::LogSumExp)
        };
        want.add(key, value, magnitude);
        for (index, slope) in group.into_iter().zip(slopes) {
            want_dx.add(index, g[key] * slope, (roundings + 100.0) * (g[key] * slope).abs());
        }
    }

    let plain: Tensor<4> =
        x.tensor(dtype, conditions.layout(0), &device.clone().without_autodiff());
    let leaf: Tensor<4> = x.tensor(dtype, conditions.layout(0), &device).require_grad();
    let [plain, got] = [plain, leaf.clone()]
        .map(|x| conditions.tuning.apply(|| array_reduce(x, target, reduction)));
    let dx = leaf
        .grad(&(got.clone() * g.tensor(dtype, conditions.layout(1), &device)).sum().backward())
        .unwrap();
    assert_eq!((got.dtype(), dx.dtype()), (dtype, dtype));
    want.check("the untracked result", plain);
    want.check("the result", got.clone());
    want_dx.check("the gradient", dx.clone());
    [values(got), values(dx)].concat()
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn values_and_gradients_match_the_definition(
        reduction in select(&REDUCTIONS[..]), shape in shapes(12_000), axes in 0..16u8, conditions in conditions(FLOATS),
    ) {
        prop_assume!(!is_refused(reduction, shape, squeezed(shape, axes)));
        check(reduction, shape, squeezed(shape, axes), conditions);
    }

    #[test]
    fn integers_wrap(
        reduction in select(&REDUCTIONS[..4]), shape in shapes(6000), axes in 0..16u8, conditions in conditions(&INTEGERS[..4]),
    ) {
        let (target, random) = (squeezed(shape, axes), &mut Random::seed_from_u64(conditions.seed));
        prop_assume!(!is_refused(reduction, shape, target));
        let x = Array::sample(shape, DType::F64, || f64::from(random.random_range(-100..100) | 1));
        let unused_bits = 64 - 8 * conditions.dtype.size();
        let want = groups(shape, target).into_values().map(|group| {
            let terms = group.into_iter().map(|index| x[index] as i64);
            let result = match reduction {
                Reduce::Sum => terms.sum(),
                Reduce::Prod => terms.fold(1, i64::wrapping_mul),
                Reduce::Max => terms.max().unwrap(),
                _ => terms.min().unwrap(),
            };
            result << unused_bits >> unused_bits
        });
        let want: Vec<i64> = want.collect();
        let x = x.tensor::<Int>(conditions.dtype, conditions.layout(0), &conditions.device());
        let got = conditions.tuning.apply(|| array_reduce(x, target, reduction));
        assert_eq!(got.try_into_vec_as::<i64>().unwrap(), want);
    }
}

#[test]
fn large_reductions_are_right_and_the_same_on_any_number_of_threads() {
    let conditions = Conditions::plain(DType::F64);
    for reduction in REDUCTIONS {
        for (shape, axes) in [
            ([1, 1, 2, 70_001], 0b1111),
            ([1, 1, 70, 2001], 0b1000),
            ([1, 3500, 1, 40], 0b0010),
            ([1, 50, 30, 100], 0b1010),
        ] {
            assert_same_bits_on_any_threads(|| {
                check(reduction, shape, squeezed(shape, axes), conditions)
            });
        }
    }
}

#[test]
fn a_product_is_not_lost_when_its_small_factors_fall_into_one_lane() {
    for pattern in [[2.0, 2.0, 2.0, 0.125], [1e30, 1e-30, 0.5, 2.0], [0.64, 1.25, 1.25, 1.0]] {
        for (device, tuning) in every_route() {
            let x = f64s::<1>(
                pattern.repeat(if pattern[0] < 1.0 { 8000 } else { 3200 }).as_slice(),
                &device,
            );
            assert_close(
                &values(tuning.apply(|| array_reduce(x, [1], Reduce::Prod))),
                &[1.0],
                1e-11,
            );
        }
    }
}

#[test]
fn long_reductions_give_a_nan_or_an_infinite_logit_the_whole_gradient() {
    for (device, tuning) in every_route() {
        for (reduction, special) in
            [(Reduce::Max, f64::NAN), (Reduce::Min, f64::NAN), (Reduce::LogSumExp, f64::INFINITY)]
        {
            let (mut x, mut dx) = (vec![1.0; 9000], vec![0.0; 9000]);
            (x[700], dx[700]) = (special, 1.0);
            x[8000] = if special.is_nan() { special } else { 1.0 };
            let x = f64s::<1>(x.as_slice(), &device).require_grad();
            let result = tuning.apply(|| array_reduce(x.clone(), [1], reduction));
            assert_close(&values(result.clone()), &[special], 0.0);
            assert_close(&gradients(result.clone(), result.ones_like(), [&x])[0], &dx, 0.0);
        }
    }
}

#[test]
fn the_first_nan_takes_the_gradient_and_infinite_ties_share_it() {
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    for (device, tuning) in every_route() {
        for (x, want, dx) in [
            ([[1.0, 9.0], [nan, nan]], nan, [0.0, 0.0, 1.0, 0.0]),
            ([[-inf; 2]; 2], -inf, [0.25; 4]),
            ([[inf, 0.0], [1.0, inf]], inf, [0.5, 0.0, 0.0, 0.5]),
        ] {
            let x = f64s::<2>(x, &device).require_grad();
            let max = tuning.apply(|| array_reduce(x.clone(), [1], Reduce::Max));
            assert_close(&values(max.clone()), &[want], 0.0);
            assert_close(&gradients(max.clone(), max.ones_like(), [&x])[0], &dx, 1e-15);
        }
    }
}
