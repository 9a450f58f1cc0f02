//! Hard inputs for the CPU alone: they rest on its f64 accumulators, its 64-bit indices or its
//! threads, or take many thousands of tiny ops.

use burn::tensor::{DType, Device, Tensor};
use burn_scan::*;

use crate::support::{conditions::*, *};

#[test]
fn small_terms_count_after_a_large_one() {
    for (device, tuning) in every_route() {
        let x = Tensor::<1>::ones([1025], &device).slice_fill(0..1, 1 << 24);
        assert_eq!(tuning.apply(|| cumsum(x, 0)).slice(-1..).into_scalar::<f64>(), 16_778_240.0);
    }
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
