//! Windowed sums that overflow their dtype. The kernels guarantee the behaviour that is tested
//! here, and the portable engine need not.

use burn::tensor::DType;
use burn_scan::windowed_cumprod_sum;
use rand::SeedableRng;

use crate::{
    support::{array::*, conditions::*, *},
    windowed::{Problem, definition},
};

#[test]
fn starts_that_overflow_f32_get_the_right_infinity_and_spoil_no_others() {
    let (shape, random) = ([1, 1, 20, 400], &mut Random::seed_from_u64(5));
    let inputs = [2.5, 2.5].map(|scale| {
        let uniform = Array::uniform(shape, DType::F32, random).values;
        let mut scaled = uniform.into_iter().map(|value| value * scale);
        Array::sample(shape, DType::F32, || scaled.next().unwrap())
    });
    let problem =
        Problem { shape, axis: 3, starts: 400, length: None, weighted: false, broadcasts: [0; 3] };
    let want = &definition(&problem, &inputs, &Array::zeros(shape))[0];
    assert!(want.values.values.iter().filter(|sum| sum.abs() > f32::MAX.into()).count() > 100);
    for (device, tuning) in every_route().into_iter().filter(|(_, tuning)| !tuning.gpu.without_f64)
    {
        let [x, y] =
            inputs.each_ref().map(|input| input.tensor(DType::F32, Layout::RowMajor, &device));
        want.check_with(
            "the sums",
            tuning.apply(|| windowed_cumprod_sum(x, y, 3)),
            1.5 * f64::from(f32::EPSILON),
        );
    }
}

#[test]
fn an_overflowing_start_with_no_cotangent_contributes_nothing() {
    for (device, tuning) in every_route().into_iter().filter(|(_, tuning)| *tuning != PORTABLE) {
        let x = f64s::<1>([1.0, 2.0, 3.0], &device).require_grad();
        let y = f64s::<1>([1e300, f64::NAN, 0.5], &device).require_grad();
        let sums = tuning.apply(|| windowed_cumprod_sum(x.clone(), y.clone(), 0));
        assert_eq!(
            gradients(sums, f64s([0.0, 0.0, 1.0], &device), [&x, &y]),
            [[0.0, 0.0, 0.5], [0.0, 0.0, 3.0]]
        );
    }
}
