//! Tests on the kinds of input that other libraries get wrong, such as zeros, infinities, NaNs and
//! ties, with the right results written out.

use std::f64::consts::LN_2;

use burn::tensor::{Bool, DType, Device, Tensor, TensorData};
use burn_scan::*;

use crate::{
    support::{case::*, catalogue::*, conditions::*, *},
    target::devices,
};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const HUGE: f64 = (1u128 << 100) as f64;
const TINY: f64 = 1.0 / HUGE;

#[test]
fn zeros_in_a_product() {
    Case {
        outputs: &[&[3., 0., 0., 0.]],
        gradients: &[&[1., 48., 0., 0.]],
        ..case(Op::Product, &[&[3., 0., 5., 2.]])
    }
    .check();
    Case {
        exclusive: true,
        outputs: &[&[1., 2., 0., 0.]],
        gradients: &[&[1., 8., 0., 0.]],
        ..case(Op::Product, &[&[2., 0., 3., 5.]])
    }
    .check();
    for (device, tuning) in every_route() {
        let x = Tensor::<2>::from_floats([[3., 0., 5.], [0., 4., 0.]], &device).require_grad();
        let products = tuning.apply(|| array_reduce(x.clone(), [2, 1], Reduce::Prod));
        assert_eq!(
            gradients(products.clone(), products.ones_like(), [&x]),
            [[0., 15., 0., 0., 0., 0.]]
        );
    }
}

#[test]
fn an_underflowing_prefix_keeps_its_gradient() {
    Case {
        cotangent: &[0., 0., 1.],
        gradients: &[&[8. * TINY, 8. * TINY, 0.]],
        ..case(Op::Product, &[&[TINY, TINY, 8.]])
    }
    .check();
}

#[test]
fn unused_outputs_contribute_nothing() {
    Case { cotangent: &[1., 0.], gradients: &[&[1., 0.]], ..case(Op::Product, &[&[HUGE, HUGE]]) }
        .check();
    Case {
        cotangent: &[0., 1., 0., 0.],
        gradients: &[&[3., 2., 0., 0.]],
        kernels_only: true,
        ..case(Op::Product, &[&[2., 3., INF, 4.]])
    }
    .check();
}

#[test]
fn a_long_decay() {
    let h: Vec<f64> = (0..256).map(|t| 2.0 - 0.5f64.powi(t)).collect();
    Case { outputs: &[&h], ..case(Op::Recurrence, &[&[0.5; 256], &[1.0; 256]]) }.check();
}

#[test]
fn regrouping_invents_no_overflow() {
    Case {
        outputs: &[&[0., 0., 0., 1.]],
        ..case(Op::Recurrence, &[&[1., 1., HUGE, HUGE], &[0., 0., 0., 1.]])
    }
    .check();
    let wide = Case { dtype: DType::F64, kernels_only: true, ..case(Op::Product, &[]) };
    Case { inputs: &[&[1e-300, 1e300, 1e300]], outputs: &[&[1e-300, 1., 1e300]], ..wide }.check();
    Case {
        op: Op::Recurrence,
        inputs: &[&[1., 1e300, 1e300, 1.], &[0., 0., 0., 1.]],
        outputs: &[&[0., 0., 0., 1.]],
        ..wide
    }
    .check();
    let cotangent = &[0., 0., 1e-300];
    Case {
        op: Op::Recurrence,
        inputs: &[&[1., 1e300, 1e300], &[0.; 3]],
        cotangent,
        gradients: &[&[0.; 3], &[1e300, 1., 1e-300]],
        ..wide
    }
    .check();
}

#[test]
fn an_unstable_fixed_point_survives_regrouping() {
    for (device, tuning) in every_route().into_iter().filter(|(_, tuning)| *tuning != PORTABLE) {
        let [a, b, first] = [2.0, -1.0, 1.0].map(|value| Tensor::<1>::full([1], value, &device));
        let h =
            tuning.apply(|| linear_recurrence(a, b.expand([4096]), Scan::along(0).initial(first)));
        assert_close(&values(h), &[1.0; 4096], 0.0);
    }
}

#[test]
fn masked_infinite_and_nan_logits() {
    Case {
        outputs: &[&[-INF, -INF, 0., 0., 0., LN_2]],
        ..case(Op::LogSumExp, &[&[-INF, -INF, 0., -INF, -INF, 0.]])
    }
    .check();
    Case {
        cotangent: &[0., 0., 1., 1.],
        gradients: &[&[0., 0., 1.5, 0.5]],
        ..case(Op::LogSumExp, &[&[-INF, -INF, 0., 0.]])
    }
    .check();
    Case { outputs: &[&[0., INF, INF, INF]], ..case(Op::LogSumExp, &[&[0., INF, INF, 3.]]) }
        .check();
    Case { outputs: &[&[0., NAN, NAN]], ..case(Op::LogSumExp, &[&[0., NAN, 4.]]) }.check();
    Case { outputs: &[&[0., (-40f64).exp()]], ..case(Op::LogSumExp, &[&[0., -40.]]) }.check();
}

#[test]
fn nan_and_ties_in_an_extremum() {
    Case {
        outputs: &[&[2., 7., NAN, NAN, NAN]],
        gradients: &[&[1., 1., 3., 0., 0.]],
        ..case(Op::Max, &[&[2., 7., NAN, 9., 1.]])
    }
    .check();
    Case {
        outputs: &[&[2., NAN, NAN]],
        gradients: &[&[1., 2., 0.]],
        ..case(Op::Min, &[&[2., NAN, NAN]])
    }
    .check();
    Case { gradients: &[&[1., 2., 0., 1., 2., 0.]], ..case(Op::Max, &[&[4., 4., 2., 6., 6., 1.]]) }
        .check();
    for (device, tuning) in every_route() {
        let positions =
            |x: &[f64]| values(tuning.apply(|| cummax_with_indices(f64s::<1>(x, &device), 0)).1);
        assert_eq!(positions(&[4., 4., 2., 6., 6., 1.]), [0., 1., 1., 3., 4., 4.]);
        assert_eq!(positions(&[-INF, NAN, NAN, 9.]), [0., 1., 1., 1.]);
    }
}

#[test]
fn ties_in_half_precision() {
    for tuning in every_engine() {
        let x =
            Tensor::<1>::ones([1 << 17], (&main_device().autodiff(), DType::F16)).require_grad();
        let max = tuning.apply(|| array_reduce(x.clone(), [1], Reduce::Max));
        assert_eq!(values(max.clone()), [1.0]);
        assert_close(
            &gradients(max.clone(), max.ones_like(), [&x])[0],
            &vec![0.5f64.powi(17); 1 << 17],
            0.0,
        );
    }
}

#[test]
fn sums_do_not_drift() {
    let last = |x: Tensor<1>| cumsum(x, 0).slice(-1..).into_scalar::<f64>();
    for tuning in every_engine() {
        for dtype in supported(&[DType::F16, DType::BF16]) {
            let count = if dtype == DType::F16 { 4096 } else { 1024 };
            let x = Tensor::ones([count], (&main_device(), dtype));
            assert_eq!(tuning.apply(|| last(x)), count as f64);
        }
    }
    for device in devices() {
        assert_eq!(last(Tensor::ones([1 << 25], &device)), 33_554_432.0);
    }
}

#[test]
fn bits_repeat() {
    let x: Vec<f32> = (0..=1 << 22).map(|t| 1.0 / (1 + t % 97) as f32).collect();
    assert_same_bits_on_any_threads(|| {
        let x = Tensor::<1>::from_floats(x.as_slice(), &main_device().autodiff()).require_grad();
        let y = cumsum(x.clone(), 0);
        [values(y.clone()), gradients(y, x.clone().detach(), [&x]).concat()].concat()
    });
}

#[test]
fn empty_tensors_keep_their_shape() {
    fn check<const D: usize>(op: Op, shape: [usize; D], device: &Device) {
        for axis in 0..D {
            let x = Tensor::<D>::zeros(shape, device).require_grad();
            let y = op.call(&vec![x.clone(); op.identity().len()], axis.into()).remove(0);
            assert_eq!((y.dims(), x.grad(&y.sum().backward()).unwrap().dims()), (shape, shape));
        }
    }
    for (device, tuning) in every_route() {
        for op in Op::ALL {
            tuning.apply(|| (check(op, [3, 0, 2], &device), check(op, [0, 3], &device)));
        }
    }
}

#[test]
fn many_short_lanes_and_few_long_ones() {
    for (device, tuning) in every_route() {
        let lanes = |shape: [usize; 2], axis: usize| {
            values(
                tuning.apply(|| cumsum(Tensor::<2>::ones(shape, &device), axis)).swap_dims(axis, 1),
            )
        };
        assert_close(&lanes([2, 70_000], 0), &[1.0, 2.0].repeat(70_000), 0.0);
        assert_close(&lanes([70_000, 2], 1), &[1.0, 2.0].repeat(70_000), 0.0);
        assert_close(
            &lanes([1 << 20, 2], 0),
            &(1..=1 << 20).map(f64::from).collect::<Vec<_>>().repeat(2),
            0.0,
        );
    }
}

#[test]
fn reverse_and_exclusive() {
    let sum = case(Op::Sum, &[&[1., 2., 4., 8.]]);
    Case { reverse: true, outputs: &[&[15., 14., 12., 8.]], ..sum }.check();
    Case { exclusive: true, outputs: &[&[0., 1., 3., 7.]], ..sum }.check();
    Case { reverse: true, exclusive: true, outputs: &[&[14., 12., 8., 0.]], ..sum }.check();
}

#[test]
fn nothing_crosses_a_reset() {
    let gradients: &[&[f64]] = &[&[0., 3., 3., 0., 4.], &[1.75, 1.5, 1., 1.5, 1.]];
    Case {
        reset_at: Some(3),
        outputs: &[&[2., 3., 3.5, 4., 6.]],
        gradients,
        ..case(Op::Recurrence, &[&[0.5; 5], &[2., 2., 2., 4., 4.]])
    }
    .check();
    Case {
        reset_at: Some(2),
        outputs: &[&[1., INF, 3., 7.]],
        ..case(Op::Recurrence, &[&[1.; 4], &[1., INF, 3., 4.]])
    }
    .check();
    Case {
        reset_at: Some(1),
        outputs: &[&[NAN, 2., 6.]],
        gradients: &[&[1., 4., 2.]],
        kernels_only: true,
        ..case(Op::Product, &[&[NAN, 2., 3.]])
    }
    .check();
    for (device, tuning) in every_route() {
        let x = f64s::<1>([NAN, 5., 2., 3., 7., NAN], &device).require_grad();
        let mask = Tensor::<1, Bool>::from_data([false, false, true, false, true, false], &device);
        let y = tuning.apply(|| cumprod(x.clone(), Scan::along(0).resets(mask)));
        assert_eq!(crate::support::gradients(y.clone(), y.ones_like(), [&x])[0][2..4], [4., 2.]);
    }
}

#[test]
fn an_initial_state_in_one_call_or_two() {
    let (a, h, cotangent) = ([0.5, 2., 3.], [-1., -1., -2.], [0., 0., 1.]);
    let want: [&[f64]; 3] = [&[-24., -3., -1.], &[6., 3., 1.], &[3.]];
    Case {
        initial: Some(-4.),
        cotangent: &cotangent,
        outputs: &[&h],
        gradients: &want,
        ..case(Op::Recurrence, &[&a, &[1.; 3]])
    }
    .check();
    for (device, tuning) in every_route() {
        let [a, b, h0] = [&a[..], &[1.; 3], &[-4.]]
            .map(|data| Tensor::<1>::from_floats(data, &device).require_grad());
        let chunk = |range: std::ops::Range<usize>, state| {
            tuning.apply(|| {
                linear_recurrence_with_state(
                    a.clone().slice(range.clone()),
                    b.clone().slice(range),
                    Scan::along(0).initial(state),
                )
            })
        };
        let (first, state) = chunk(0..2, h0.clone());
        let whole = Tensor::cat(vec![first, chunk(2..3, state).0], 0);
        assert_eq!(values(whole.clone()), h);
        assert_eq!(gradients(whole, Tensor::from_floats(cotangent, &device), [&a, &b, &h0]), want);
    }
}

#[test]
fn prefix_scans_go_on_from_their_state() {
    type WithState = fn(Tensor<2>, Scan) -> (Tensor<2>, Tensor<2>);
    type AtOnce = fn(Tensor<2>, usize) -> Tensor<2>;
    let ops: [(WithState, AtOnce); 5] = [
        (cumsum_with_state, ScanExt::scan_sum),
        (cumprod_with_state, ScanExt::scan_prod),
        (cummax_with_state, ScanExt::scan_max),
        (cummin_with_state, ScanExt::scan_min),
        (logcumsumexp_with_state, ScanExt::scan_logsumexp),
    ];
    let device = main_device().autodiff();
    let x = Tensor::<2>::from_floats([[0.5, -1.5, 2.0, 1.0, -0.5]], &device).require_grad();
    let with_gradient = |y: Tensor<2>| {
        [values(y.clone()), gradients(y.clone(), y.ones_like(), [&x]).concat()].concat()
    };
    for tuning in every_engine() {
        for (with_state, at_once) in ops {
            let (want, got) = tuning.apply(|| {
                let part = |first, length| x.clone().narrow(1, first, length);
                let (first, state) = with_state(part(0, 2), Scan::along(1));
                // The last state includes the last element, even though no exclusive output does.
                let (_, state) = with_state(part(2, 2), Scan::along(1).exclusive().initial(state));
                let (last, _) = with_state(part(4, 1), Scan::along(1).initial(state.clone()));
                let whole = at_once(x.clone(), 1);
                let want = vec![whole.clone().narrow(1, 0, 2), whole.narrow(1, 3, 2)];
                (Tensor::cat(want, 1), Tensor::cat(vec![first, state, last], 1))
            });
            let [want, got] = [want, got].map(with_gradient);
            assert_within(&got, &want, 1e-5);
        }
    }
}

#[test]
fn a_rotation() {
    let (outputs, gradients): (&[&[f64]], &[&[f64]]) = (
        &[&[1., 1., 0., 0.], &[0., 1., 1., 0.]],
        &[&[], &[], &[0., -1., 0., 1.], &[1., 0., -1., 0.]],
    );
    Case {
        cotangent: &[0., 0., 0., 1.],
        outputs,
        gradients,
        ..case(Op::Complex, &[&[0.; 4], &[1.; 4], &[1.; 4], &[0.; 4]])
    }
    .check();
}

#[test]
fn target_shapes_align_on_the_right() {
    let x = Tensor::<3>::ones([2, 3, 7], &main_device());
    assert_eq!(
        array_reduce(x.clone(), [1, 3, 1], Reduce::Sum).into_data(),
        TensorData::from([[[14f32]; 3]])
    );
    assert_eq!(
        array_reduce(x.clone(), [3, 1], Reduce::Sum).into_data(),
        TensorData::from([[14f32]; 3])
    );
    assert_eq!(array_reduce(x, [1, 1, 1], Reduce::Sum).into_data(), TensorData::from([[[42f32]]]));
}

#[test]
fn windows_with_huge_terms() {
    for (device, tuning) in every_route() {
        for (before, rows) in [(0, 1), (14, 1), (126, 19), (1023, 19)] {
            let placed = |row: &[f64]| {
                Tensor::<1>::from_floats([&vec![0.0; before], row].concat().as_slice(), &device)
                    .unsqueeze::<2>()
                    .repeat_dim(0, rows)
                    .require_grad()
            };
            let sums = |x: &Tensor<2>, y: &Tensor<2>| {
                tuning.apply(|| {
                    windowed_cumprod_sum(x.clone(), y.clone(), Window::along(1).length(3))
                })
            };
            let last = |values: Vec<f64>, count: usize| values[values.len() - count..].to_vec();

            let (x, y) = (placed(&[1., 2., 3.]), placed(&[2., 1., 0.5]));
            assert_eq!(last(values(sums(&x, &y)), 3), [58., 8., 1.5]);
            assert_eq!(
                gradients(sums(&x, &y), y.ones_like(), [&x, &y]).map(|all| last(all, 3)),
                [[58., 32., 18.5], [81., 14., 3.]]
            );
            assert_eq!(last(values(sums(&placed(&[TINY, HUGE, HUGE]), &placed(&[1.]))), 1), [HUGE]);
            assert_eq!(last(values(sums(&placed(&[0., HUGE, HUGE]), &placed(&[1.]))), 1), [0.]);
        }
    }
}

#[test]
fn a_mean_does_not_overflow_on_the_way() {
    let x = Tensor::<1>::full([1000], f32::MAX, &main_device());
    assert_eq!(array_reduce(x, [1], Reduce::Mean).into_scalar::<f32>(), f32::MAX);
}

#[test]
fn an_early_zero_settles_a_product_over_several_axes() {
    let x =
        Tensor::<3>::full([2, 2, 400], 10.0, &main_device()).slice_fill([0..1, 0..2, 0..1], 0.0);
    assert_eq!(values(array_reduce(x.clone(), [2, 1], Reduce::Prod)), [0.0; 2]);
    assert_eq!(values(array_reduce(x.swap_dims(1, 2), [1], Reduce::Prod)), [0.0]);
}

/// Burn's `mask_fill` broadcasts its input, and does not sum the cotangent that it hands back.
#[test]
fn a_broadcast_cotangent_is_summed() {
    type Op = fn(Tensor<2>) -> Tensor<2>;
    let ops: [(Op, [f64; 3]); 6] = [
        (|x| cumsum(x, 1), [12., 8., 4.]),
        (|x| cumprod(x, 1), [12., 8., 4.]),
        (|x| linear_recurrence_with_state(x.ones_like(), x, 1).1, [12., 12., 12.]),
        (|x| windowed_cumprod_sum(x.clone(), x.ones_like(), 1), [12., 16., 12.]),
        (|x| array_reduce(x, [1, 1], Reduce::Prod), [12., 12., 12.]),
        (|x| associative_scan(x, 1, |p, q| p + q), [12., 8., 4.]),
    ];
    for (device, tuning) in every_route() {
        for (op, want) in ops {
            let x = Tensor::<2>::ones([1, 3], &device).require_grad();
            let mask = Tensor::<2, Bool>::from_data([[false; 3]; 4], &device);
            let grads = tuning.apply(|| op(x.clone())).mask_fill(mask, 0.0).sum().backward();
            assert_eq!(values(x.grad(&grads).unwrap()), want, "{tuning:?}");
        }
    }
}
