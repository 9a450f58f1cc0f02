//! `windowed_cumprod_sum` against its definition and against reference numbers.

use burn::tensor::{DType, Tensor};
use burn_scan::{Window, windowed_cumprod_sum};
use proptest::{option, prelude::*};
use rand::SeedableRng;
use serde::Deserialize;

use crate::support::{array::*, conditions::*, *};

#[derive(Clone, Debug)]
pub struct Problem {
    pub shape: Shape,
    pub axis: usize,
    pub starts: usize,
    pub length: Option<usize>,
    pub weighted: bool,
    /// One mask each for `x`, `y` and the weights, with a bit set for every axis on which that
    /// operand is broadcast.
    pub broadcasts: [u8; 3],
}

fn problems() -> impl Strategy<Value = Problem> {
    let mask = || prop_oneof![Just(0), 0..16u8];
    (
        shapes_with_axis(3000),
        0..2000usize,
        option::weighted(0.7, 1..40usize),
        any::<bool>(),
        [mask(), mask(), mask()],
    )
        .prop_map(|((shape, axis), draw, length, weighted, broadcasts)| {
            let elements = shape[axis];
            let starts = [elements, elements, elements.min(1), draw % (elements + 1)][draw % 4];
            Problem {
                shape,
                axis,
                starts,
                length: length.or((elements > 260).then_some(50)),
                weighted: weighted && length.is_some(),
                broadcasts,
            }
        })
}

/// Evaluates the definition term by term. Returns the expected sums, and then the gradients of `x`,
/// `y` and the weights under the cotangent `g`.
pub fn definition(problem: &Problem, inputs: &[Array], g: &Array) -> Vec<Expected> {
    let Problem { axis, shape, length, .. } = *problem;
    let mut want: Vec<Expected> =
        [g].into_iter().chain(inputs).map(|array| Expected::zeros(array.shape)).collect();
    for start in indices(g.shape) {
        let terms = length.unwrap_or(usize::MAX).min(shape[axis] - start[axis]);
        let (element, term) =
            (|k| with_size(start, axis, start[axis] + k), |k| with_size(start, axis, k));
        let (x, y, weight) = (
            |k| inputs[0][element(k)],
            inputs[1][start],
            |k| inputs.get(2).map_or(1.0, |w| w[term(k)]),
        );
        let mut products = vec![1.0];
        for k in 0..terms {
            products.push(products[k] * x(k) * y);
            let value = weight(k) * products[k + 1];
            want[0].add(start, value, (k + 1) as f64 * value.abs());
        }
        let (mut adjoint, mut size) = (0.0, 0.0);
        for k in (0..terms).rev() {
            (adjoint, size) = (adjoint + g[start] * weight(k), size + (g[start] * weight(k)).abs());
            let (slope, bound) = (adjoint * products[k], terms as f64 * size * products[k].abs());
            want[1].add(element(k), slope * y, bound * y.abs());
            want[2].add(start, slope * x(k), bound * x(k).abs());
            if let Some(dw) = want.get_mut(3) {
                dw.add(
                    term(k),
                    g[start] * products[k + 1],
                    terms as f64 * (g[start] * products[k + 1]).abs(),
                );
            }
            (adjoint, size) = (adjoint * x(k) * y, size * (x(k) * y).abs());
        }
    }
    want
}

/// Checks the sums and every gradient, and returns them.
pub fn check(problem: &Problem, conditions: Conditions) -> Vec<f64> {
    let (random, device, dtype) =
        (&mut Random::seed_from_u64(conditions.seed), conditions.device(), conditions.dtype);
    let sizes = [
        Some(problem.shape[problem.axis]),
        Some(problem.starts),
        problem.length.filter(|_| problem.weighted),
    ];
    let shapes = sizes
        .into_iter()
        .flatten()
        .zip(problem.broadcasts)
        .map(|(size, mask)| with_size(squeezed(problem.shape, mask), problem.axis, size));
    let inputs: Vec<Array> = shapes.map(|shape| Array::uniform(shape, dtype, random)).collect();
    let rows = std::array::from_fn(|axis| {
        inputs.iter().map(|input| input.shape[axis]).find(|&size| size != 1).unwrap_or(1)
    });
    let g = Array::uniform(with_size(rows, problem.axis, problem.starts), dtype, random);

    let leaf = |(i, input): (usize, &Array)| -> Tensor<4> {
        input.tensor(dtype, conditions.layout(i), &device).require_grad()
    };
    let leaves: Vec<Tensor<4>> = inputs.iter().enumerate().map(leaf).collect();
    let window = problem.length.into_iter().fold(Window::along(problem.axis), Window::length);
    let window = leaves.get(2).cloned().into_iter().fold(window, Window::weights);
    let sums = conditions
        .tuning
        .apply(|| windowed_cumprod_sum(leaves[0].clone(), leaves[1].clone(), window));
    let grads = (sums.clone() * g.tensor(dtype, Layout::RowMajor, &device)).sum().backward();
    let gradients: Vec<Tensor<4>> =
        leaves.iter().map(|leaf| leaf.grad(&grads).expect("every input gets a gradient")).collect();

    let want = definition(problem, &inputs, &g);
    // A GPU accumulates in f32, and rounds three times for each term.
    let in_f64 = crate::target::accumulator(dtype) == DType::F64;
    let noise = if in_f64 { 1e-14 } else { 1.5 * f64::from(f32::EPSILON) };
    want[0].check_with("the sums", sums.clone(), noise);
    for (i, (want, got)) in want[1..].iter().zip(&gradients).enumerate() {
        want.check(&format!("gradient {i}"), got.clone());
    }
    gradients.into_iter().chain([sums]).flat_map(values).collect()
}

proptest! {
    #![proptest_config(seeded(1200))]

    #[test]
    fn values_and_gradients_match_the_definition(problem in problems(), conditions in conditions(FLOATS)) {
        check(&problem, conditions);
    }
}

#[test]
fn large_sums_are_right_and_the_same_on_any_number_of_threads() {
    let conditions = Conditions::plain(DType::F64);
    for (shape, starts, length) in [
        ([1, 60_000, 1, 1], 60_000, Some(20)),
        ([2, 1100, 1, 1], 1100, None),
        ([1, 2500, 1, 35], 2400, Some(9)),
        ([9000, 7, 1, 3], 1, Some(7)),
        ([2, crate::target::LONGEST_WINDOW, 1, 1], 3, None),
    ] {
        let problem = Problem {
            shape,
            axis: 1,
            starts,
            length,
            weighted: length.is_some(),
            broadcasts: [0, 0, 1],
        };
        assert_same_bits_on_any_threads(|| check(&problem, conditions));
    }
}

#[test]
fn the_golden_numbers_are_reproduced() {
    #[derive(Deserialize)]
    struct Golden {
        x: [[f64; 10]; 3],
        y: [[f64; 10]; 3],
        g: [[f64; 10]; 3],
        out: [[f64; 10]; 3],
        dx: [[f64; 10]; 3],
        dy: [[f64; 10]; 3],
    }
    let golden: Golden =
        serde_json::from_str(include_str!("../golden/windowed_cumprod_sum.json")).unwrap();
    for (device, tuning) in every_route() {
        let [x, y] = [golden.x, golden.y].map(|data| f64s::<2>(data, &device).require_grad());
        let sums = tuning.apply(|| windowed_cumprod_sum(x.clone(), y.clone(), 1));
        let [dx, dy] = gradients(sums.clone(), f64s(golden.g, &device), [&x, &y]);
        for (got, want) in [(values(sums), golden.out), (dx, golden.dx), (dy, golden.dy)] {
            assert_within(&got, want.as_flattened(), 1e-12);
        }
    }
}
