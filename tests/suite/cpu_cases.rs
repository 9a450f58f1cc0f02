//! Hard inputs that are tested only on the CPU. Each test either relies on the CPU engine's f64
//! accumulators, 64-bit indices or threads, or runs many thousands of tiny ops.

use burn::tensor::{DType, Device, Tensor, TensorData};
use burn_scan::{
    tuning::{Plan, Tuning},
    *,
};

use crate::support::{catalogue::directed, conditions::*, *};

#[test]
fn small_terms_count_after_a_large_one() {
    for (device, tuning) in every_route() {
        let x = Tensor::<1>::ones([1025], &device).slice_fill(0..1, 1 << 24);
        assert_eq!(tuning.apply(|| cumsum(x, 0)).slice(-1..).into_scalar::<f64>(), 16_778_240.0);
    }
}

#[test]
fn a_recurrence_stays_at_its_unstable_fixed_point() {
    for (device, tuning) in every_route().into_iter().filter(|(_, tuning)| *tuning != PORTABLE) {
        for length in [8000, 20_000, 100_000] {
            let full = |length, value| Tensor::<1>::full([length], value, &device);
            let (a, b) = (full(length, 1.0 + 1.0 / 256.0), full(length, -1000.0 / 256.0));
            let h =
                tuning.apply(|| linear_recurrence(a, b, Scan::along(0).initial(full(1, 1000.0))));
            assert_close(&values(h), &vec![1000.0; length], 0.0);
        }
    }
}

#[test]
fn a_long_window_neither_drifts_nor_underflows() {
    for (device, tuning) in every_route().into_iter().filter(|(_, tuning)| *tuning != PORTABLE) {
        let (y, factor) = (Tensor::<1>::ones([1], &device), f64::from(0.9999f32));
        let x = Tensor::<1>::full([100_000], factor, &device);
        let sum = tuning.apply(|| windowed_cumprod_sum(x, y.clone(), 0));
        let geometric = factor * (1.0 - factor.powi(100_000)) / (1.0 - factor);
        assert_close(&values(sum), &[geometric], f32::EPSILON.into());

        let x = Tensor::<1>::full([300], 2.0, &device).slice_fill(150.., 0.5);
        let window = Window::along(0).weights(x.zeros_like().slice_fill(299.., 1.0));
        assert_eq!(values(tuning.apply(|| windowed_cumprod_sum(x, y, window))), [1.0]);
    }
}

#[test]
fn a_large_result_outlives_the_pool_and_works_with_burns_own_ops() {
    let x = Tensor::<2>::ones([300, 1000], &Device::flex());
    let (first, second) = (cumsum(x.clone(), 1), cumsum(x.clone(), 0));
    drop(cumprod(x, 1));
    release_buffers();
    let copy = first.clone().slice_fill([0..1, 0..1], 7.0);
    assert_eq!(values(copy)[..3], [7.0, 2.0, 3.0]);
    assert_eq!(values(cumsum(first * 2.0, 0).slice([299..300, 999..1000])), [600_000.0]);
    assert_eq!(second.into_data().try_into_vec::<f32>().unwrap()[299_999], 300.0);
}

#[test]
fn a_view_of_more_than_2_to_the_32_elements() {
    let x = Tensor::<2>::ones([1, 1], (&Device::flex(), DType::F64)).expand([65_536, 65_537]);
    assert_eq!(values(array_reduce(x, [1], Reduce::Sum)), [65_536.0 * 65_537.0]);
}

#[test]
fn a_half_precision_stream_does_not_stall() {
    let device = Device::flex();
    let (a, b) = (
        Tensor::<1>::full([1], 0.996, &device),
        Tensor::<1>::full([1], 0.004, (&device, DType::BF16)),
    );
    let at_once = linear_recurrence(a.clone(), b.clone().expand([4000]), 0).slice(-1..);
    let (mut h, mut state) = (b.zeros_like(), a.zeros_like());
    for _ in 0..4000 {
        (h, state) =
            linear_recurrence_with_state(a.clone(), b.clone(), Scan::along(0).initial(state));
    }
    assert_eq!((state.dtype(), values(h.clone())), (DType::F32, values(at_once)));
    assert_within(&values(h), &[1.0], 0.01);
}

#[test]
fn a_panic_in_an_operator_reaches_the_caller() {
    struct Panicking;
    #[operator]
    impl Operator<1> for Panicking {
        fn identity(&self) -> [f64; 1] {
            [0.0]
        }

        fn combine<N: Real>(&self, _: [N; 1], _: [N; 1]) -> [N; 1] {
            panic!("from the operator")
        }
    }
    let outcome = std::panic::catch_unwind(|| {
        scan(Panicking, [Tensor::<2>::ones([512, 512], &Device::flex())], 1)
    });
    assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"from the operator"));
}

#[test]
fn a_long_fold_has_its_gradient() {
    let x = Tensor::<1>::ones([20_000], &Device::flex().autodiff()).require_grad();
    let sum = array_reduce_with(x.clone(), [1], |p, q| p + q);
    assert_eq!(values(sum.clone()), [20_000.0]);
    assert_close(&gradients(sum.clone(), sum.ones_like(), [&x])[0], &[1.0; 20_000], 0.0);
}

#[test]
fn wide_recurrences_that_come_from_main_memory() {
    for (shape, reverse) in [([1, 900, 1201], false), ([2, 1800, 300], true)] {
        let b = small_integers(shape, DType::F32);
        let a = b.clone().sign().require_grad();
        let results = [Plan::Auto, Plan::Serial].map(|plan| {
            let along = directed(1, reverse, false);
            let h = Tuning { plan, ..Tuning::default() }
                .apply(|| linear_recurrence(a.clone(), b.clone(), along));
            (a.grad(&h.clone().backward()).unwrap().into_data(), h.into_data())
        });
        assert!(results[0] == results[1]);
    }
}

#[test]
fn closures_on_enough_elements_for_threads() {
    for (axis, dtype) in [(0, DType::F32), (1, DType::F32), (1, DType::BF16)] {
        let x = small_integers([300, 1001], dtype).require_grad();
        let latest = associative_scan(x.clone(), axis, |_, later| later);
        let gradient = x.grad(&(latest.clone() * x.clone().detach()).backward()).unwrap();
        assert!(latest.into_data() == x.to_data() && gradient.into_data() == x.to_data());
        if dtype == DType::F32 {
            let sums = associative_scan(x.clone(), axis, |p, q| p + q);
            assert!(sums.into_data() == cumsum(x, axis).into_data());
        }
    }
}

#[test]
fn a_gradient_that_burn_leaves_broadcast_is_summed_inside_a_closure() {
    let x = small_integers([2], DType::F32).require_grad();
    let mask = small_integers([64], DType::F32).greater_elem(0.0);
    let unmasked = 64.0 - mask.clone().float().sum().into_scalar::<f32>();
    let folded = array_reduce_with(x.clone(), [1], |p, q| p + q.mask_fill(mask.clone(), 0.0).sum());
    let gradient = x.grad(&folded.backward()).unwrap();
    assert_eq!(gradient.try_into_vec_as::<f32>().unwrap(), [1.0, unmasked]);
}

/// Returns a tensor of integers from -3 to 3, so that its sums are exact in any order.
fn small_integers<const D: usize>(shape: [usize; D], dtype: DType) -> Tensor<D> {
    let values = (0..shape.iter().product()).map(|at: usize| (at * at / 3 % 7) as f32 - 3.0);
    let data = TensorData::new(values.collect(), shape);
    Tensor::from_data(data, (&Device::flex().autodiff(), dtype))
}
