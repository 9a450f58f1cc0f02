//! Tests that the gradient checker catches wrong gradients, and then runs it on the built-in scans,
//! the reductions and the windowed sum.

use burn::tensor::{DType, Device, Int, Tensor};
use burn_scan::*;
use rand::SeedableRng;

use crate::{
    reductions::REDUCTIONS,
    support::{array::*, catalogue::*, conditions::*, *},
};

fn uniform(shape: Shape, seed: u64, device: &Device) -> Tensor<4> {
    Array::uniform(shape, DType::F64, &mut Random::seed_from_u64(seed)).tensor(
        DType::F64,
        Layout::RowMajor,
        device,
    )
}

/// Returns a tensor that equals `value` but has the gradient of `wrong`.
fn with_rule<const D: usize>(value: Tensor<D>, wrong: Tensor<D>) -> Tensor<D> {
    value.detach() + (wrong.clone() - wrong.detach())
}

fn both_modes() -> [GradientCheck; 2] {
    [GradientCheck::default(), GradientCheck::default().random_directions(2)]
}

#[test]
fn it_names_the_one_wrong_element() {
    let [p, q] = [1, 2].map(|seed| uniform([1, 3, 5, 7], seed, &Device::flex()));
    for check in both_modes() {
        let report = check.run((p.clone(), q.clone()), |(p, q)| {
            let slopes = q.ones_like().slice_fill([0..1, 2..3, 1..2, 4..5], 1.001);
            p * with_rule(q.clone(), q * slopes)
        });
        let report = report.unwrap_err();
        assert_eq!((report.input, report.index.clone()), (1, Some(vec![0, 2, 1, 4])));
        assert_close(&[report.analytic / report.numeric], &[1.001], 1e-6);
        assert!(
            report.to_string().starts_with("input 1 at [0, 2, 1, 4]: backward gives"),
            "{report}"
        );
    }
}

#[test]
fn it_catches_each_kind_of_wrong_rule() {
    let x = f64s::<1>([0.5, 0.0, -1.5, 2.0], &Device::flex());
    type Rule = fn(Tensor<1>) -> Tensor<1>;
    let rules: [(&str, Rule); 6] = [
        ("no gradient", |x| x.detach()),
        ("the wrong sign", |x| with_rule(x.clone(), -x)),
        ("permuted, which a plain sum hides", |x| with_rule(x.clone(), x.flip([0]))),
        ("the wrong direction", |x| {
            with_rule(cumsum(x.clone(), 0), cumsum(x, Scan::along(0).reverse()))
        }),
        ("NaN at a zero", |x| x.square().sqrt() * 0.0),
        ("wrong on a tiny scale", |x| with_rule(x.clone(), x * 2.0) * 1e-13),
    ];
    for (fault, rule) in rules {
        for check in both_modes() {
            assert!(check.run(x.clone(), rule).is_err(), "{fault} passed");
        }
    }
}

#[test]
fn directions_find_one_wrong_element_of_a_long_input() {
    let x = uniform([1, 1, 1, 100_000], 3, &Device::flex());
    let check = GradientCheck::default().random_directions(2);
    check.run(x.clone(), |x| cumsum(x.sin(), 3)).unwrap();
    let report = check
        .run(x, |x| with_rule(x.clone(), x.slice_fill([0..1, 0..1, 0..1, 77_777..77_778], 0.0)));
    assert_eq!(report.unwrap_err().index, Some(vec![0, 0, 0, 77_777]));
}

#[test]
fn right_rules_pass_at_awkward_points() {
    let device = Device::flex();
    let (x, counts) = (
        Tensor::<1>::from_floats([0.0, 1e4, -1e-3], &device),
        Tensor::<1, Int>::from_data([1, 2, 3], &device),
    );
    for check in both_modes() {
        check
            .run((counts.clone(), x.clone(), x.clone()), |(counts, x, _unused)| {
                x.powi_scalar(3) * counts.float().cast(DType::F64)
            })
            .unwrap();
        check.run(x.zeros_like(), |x| x.powi_scalar(5)).unwrap();
        assert!(check.run(x.clone(), |x| x + 1e9).unwrap().resolution > 1e-5);
        // The second logit's gradient is too small to move any output.
        check.run(f64s::<1>([1.0, -50.0], &device), |x| logcumsumexp(x, 0)).unwrap();
    }
}

#[test]
fn every_scan_passes_with_every_option() {
    for (device, tuning) in every_route() {
        let mask = uniform([1, 2, 6, 1], 9, &device).greater_elem(0.5);
        for op in Op::ALL {
            for options in 0..8 {
                let shape = |i| {
                    if i < op.gates() {
                        [1, 2, 6, 1]
                    } else if i < 4 {
                        [1, 2, 6, 2]
                    } else {
                        [1, 2, 1, 1]
                    }
                };
                let operands: [Tensor<4>; 6] =
                    std::array::from_fn(|i| uniform(shape(i), i as u64, &device));
                let scan = directed(2, options & 1 == 1, options & 2 == 2);
                let scan = if options & 4 == 4 { scan.resets(mask.clone()) } else { scan };
                let report =
                    GradientCheck::default().random_directions(1).run(operands, |operands| {
                        let scan = starting_from(scan.clone(), &operands[4..4 + op.start().len()]);
                        let results = tuning.apply(|| op.call(&operands, scan));
                        Tensor::cat(
                            results.into_iter().map(|result| result.flatten::<1>(0, 3)).collect(),
                            0,
                        )
                    });
                report.unwrap_or_else(|report| {
                    panic!("{op:?}, options {options}, {tuning:?}: {report}")
                });
            }
        }
    }
}

#[test]
fn every_reduction_and_the_windowed_sum_pass() {
    for (device, tuning) in every_route() {
        let [x, y, w] = [[2, 3, 6, 2], [2, 1, 4, 2], [1, 3, 3, 1]]
            .map(|shape| uniform(shape, shape[2] as u64, &device));
        for reduction in REDUCTIONS {
            check_gradients(x.clone(), |x| tuning.apply(|| array_reduce(x, [3, 1, 2], reduction)))
                .unwrap();
        }
        check_gradients((x.clone(), y.clone()), |(x, y)| {
            tuning.apply(|| windowed_cumprod_sum(x, y, 2))
        })
        .unwrap();
        check_gradients((x, y, w), |(x, y, w)| {
            tuning.apply(|| windowed_cumprod_sum(x, y, Window::along(2).weights(w)))
        })
        .unwrap();
    }
}
