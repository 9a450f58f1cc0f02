//! The windowed sum against its definition.

use burn_scan_core::{
    Dtype, SimdLevel,
    cpu::{
        Settings,
        windowed::{self, Call},
    },
};
use rand::{RngExt, SeedableRng};

use crate::{support::*, threads::assert_same_bits_on_any_threads};

/// The sums, and then each operand's gradient.
fn definition(length: usize, operands: &[Stored], cotangent: &Values) -> Vec<Values> {
    let [x, y] = [0, 1].map(|index| &operands[index].values);
    let shapes =
        [cotangent.shape].into_iter().chain(operands.iter().map(|array| array.values.shape));
    let mut want: Vec<Values> = shapes.map(Values::zeros).collect();
    for start @ [outer, first, inner] in indices(cotangent.shape) {
        let (element, term) = (|k| [outer, first + k, inner], |k| [outer, k, inner]);
        let weight = |k| operands.get(2).map_or(1.0, |weights| weights.values[term(k)]);
        let (terms, mut products) = (length.min(x.shape[1] - first), vec![1.0]);
        for k in 0..terms {
            products.push(products[k] * (x[element(k)] * y[start]));
            want[0][start] += weight(k) * products[k + 1];
        }
        let mut adjoint = 0.0;
        for k in (0..terms).rev() {
            adjoint += cotangent[start] * weight(k);
            want[1][element(k)] += adjoint * products[k] * y[start];
            want[2][start] += adjoint * products[k] * x[element(k)];
            if let Some(by_weights) = want.get_mut(3) {
                by_weights[term(k)] += cotangent[start] * products[k + 1];
            }
            adjoint *= x[element(k)] * y[start];
        }
    }
    want
}

fn check(settings: Settings, length: usize, operands: &[Stored], cotangent: &Stored) -> Vec<u64> {
    let elements = operands[0].values.shape[1];
    let call = Call { shape: &cotangent.values.shape, axis: 1, elements, length };
    println!("{settings:?} {call:?}");
    let views: Vec<_> = operands.iter().map(Stored::view).collect();
    let sums = windowed::forward(settings, &call, &views);
    let gradients = windowed::backward(settings, &call, &views, &cotangent.view(), &[true; 3]);
    let found = [sums].into_iter().chain(gradients.into_iter().map(Option::unwrap));
    let compare = |(want, got): (Values, burn_scan_core::Array)| {
        want.assert_matches(&got.view());
        got.view().to_f64().into_iter().map(f64::to_bits)
    };
    definition(length, operands, &cotangent.values)
        .into_iter()
        .zip(found)
        .flat_map(compare)
        .collect()
}

fn check_drawn(
    settings: Settings,
    shape: Shape,
    length: usize,
    dtype: Dtype,
    random: &mut Random,
) -> Vec<u64> {
    let starts = if random.random() { shape[1] } else { random.random_range(0..=shape[1]) };
    let mut operand = |size, may_broadcast: bool| {
        let [outer, _, inner] =
            if may_broadcast && random.random_bool(0.3) { broadcast(shape, random) } else { shape };
        let values = Values::from_fn([outer, size, inner], |_| random.random_range(-1.0..1.0));
        Stored::random_layout(values, dtype, random)
    };
    let operands = [shape[1], starts, length].map(|size| operand(size, true));
    let cotangent = operand(starts, false);
    check(settings, length, &operands[..random.random_range(2..4)], &cotangent)
}

#[test]
fn sums_and_gradients_match_the_definition() {
    for_seeds(500, |random| {
        let shape = shape(3000, random);
        let length = pick(&[1, 2, 3, 9, 40, 200], random).min(shape[1]);
        let dtype = pick(&[Dtype::F32, Dtype::F64, Dtype::F16, Dtype::BF16], random);
        check_drawn(settings(random), shape, length, dtype, random);
    });
}

#[test]
fn long_windows_that_share_blocks_match_the_definition() {
    for_seeds(40, |random| {
        let elements = random.random_range(96..300);
        let shape = [pick(&[1, 3, 9], random), elements, pick(&[1, 1, 8], random)];
        let starts = [shape[0], random.random_range(1..=elements), shape[2]];
        let length = pick(&[96, 101, elements], random).min(elements);
        // Factors near 1 keep the late terms as large as the early ones.
        let [x, y, cotangent] = [shape, starts, starts].map(|shape| {
            let near_one = |_| pick(&[1.0, -1.0], random) * random.random_range(0.98..1.02);
            Stored::random_layout(Values::from_fn(shape, near_one), Dtype::F64, random)
        });
        check(settings(random), length, &[x, y], &cotangent);
    });
}

#[test]
fn segments_are_right_and_the_same_on_any_number_of_threads() {
    for (shape, length) in [([1, 60_000, 1], 20), ([1, 1500, 1], 1500)] {
        assert_same_bits_on_any_threads(|| {
            check_drawn(
                Settings::default(),
                shape,
                length,
                Dtype::F64,
                &mut Random::seed_from_u64(2),
            )
        });
    }
}

#[test]
fn long_windows_neither_drift_nor_underflow() {
    let lane = |length, value: &dyn Fn(usize) -> f64| {
        Stored::row_major(Values::from_fn([1, length, 1], |[_, t, _]| value(t)), Dtype::F32)
    };
    let one = || lane(1, &|_| 1.0);
    for simd in SimdLevel::available().into_iter().map(Some) {
        let settings = Settings { simd, ..Settings::default() };
        check(settings, 100_000, &[lane(100_000, &|_| 0.9999), one()], &one());
        for (half, first) in [(150, 2.0), (150, 0.5), (1000, 2.0), (1000, 0.5)] {
            let x = lane(2 * half, &|t| if t < half { first } else { 1.0 / first });
            let weights = lane(2 * half, &|t| (t == 2 * half - 1).into());
            let call = Call { shape: &[1; 3], axis: 1, elements: 2 * half, length: 2 * half };
            let sums =
                windowed::forward(settings, &call, &[x.view(), one().view(), weights.view()]);
            assert_eq!(sums.view().to_f64(), [1.0]);
        }
    }
}

#[test]
fn a_product_that_overflows_f64_gives_infinity_and_not_nan() {
    let shape = [9, 40, 1];
    let huge = Stored::row_major(Values::from_fn(shape, |_| 1e200), Dtype::F64);
    for_seeds(10, |random| {
        let call = Call { shape: &shape, axis: 1, elements: 40, length: 40 };
        let sums = windowed::forward(settings(random), &call, &[huge.view(), huge.view()]);
        assert_eq!(sums.view().to_f64(), [f64::INFINITY; 360]);
    });
}
