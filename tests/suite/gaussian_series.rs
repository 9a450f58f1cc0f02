//! The Gaussian series, its features and its Jacobian, against their definition in f64.

use burn::tensor::{DType, Device, Tensor};
use burn_scan::{GaussianSeries, Modes, gaussian_series, tuning::Engine};
use proptest::{prelude::*, sample::select};
use rand::SeedableRng;

use crate::support::{array::*, conditions::*, *};

#[derive(Clone, Copy, Debug)]
struct Sizes {
    rows: usize,
    columns: usize,
    modes: usize,
    order: usize,
    outputs: usize,
    is_mixed: bool,
    is_linear: bool,
}

fn sizes() -> impl Strategy<Value = Sizes> {
    let rows = select(&[1, 2, 15, 63, 64, 65, 200, 513, 1100][..]);
    (rows, 1..20usize, 1..20usize, 1..10usize, select(&[1, 1, 3][..]), any::<[bool; 2]>()).prop_map(
        |(rows, columns, modes, order, outputs, [is_mixed, is_linear])| {
            let modes = if is_mixed { modes } else { modes.min(columns) };
            Sizes { rows, columns, modes, order, outputs, is_mixed, is_linear }
        },
    )
}

const X: usize = 0;
const CENTRES: usize = 1;
const LOG_WIDTHS: usize = 2;
const WEIGHTS: usize = 3;
const MIXING: usize = 4;
const SLOPES: usize = 5;
const INTERCEPTS: usize = 6;

/// The operands of one series, indexed by the constants above. Each is padded to rank four with
/// leading axes of size 1.
struct Problem {
    sizes: Sizes,
    operands: [Array; 7],
}

impl Problem {
    fn draw(sizes: Sizes, dtype: DType, random: &mut Random) -> Self {
        let Sizes { rows, columns, modes, order, outputs, .. } = sizes;
        let shapes = [
            [1, 1, rows, columns],
            [1, 1, 1, modes],
            [1, 1, 1, modes],
            [1, outputs, modes, order],
            [1, 1, columns, modes],
            [1, 1, outputs, columns],
            [1, 1, 1, outputs],
        ];
        Self { sizes, operands: shapes.map(|shape| Array::uniform(shape, dtype, random)) }
    }

    fn series(&self, tensors: &[Tensor<4>; 7]) -> (Tensor<2>, GaussianSeries) {
        let (vector, matrix) = (
            |at: usize| tensors[at].clone().flatten::<1>(0, 3),
            |at: usize| tensors[at].clone().flatten::<2>(0, 2),
        );
        let Sizes { is_mixed, is_linear, .. } = self.sizes;
        let modes = Modes {
            centres: vector(CENTRES),
            log_widths: vector(LOG_WIDTHS),
            mixing: is_mixed.then(|| matrix(MIXING)),
        };
        let curves = Some((modes, tensors[WEIGHTS].clone().squeeze_dim(0)));
        let (slopes, intercepts) = is_linear.then(|| (matrix(SLOPES), vector(INTERCEPTS))).unzip();
        (matrix(X), GaussianSeries { curves, slopes, intercepts })
    }

    /// Calls `term(by, value, size)` for every term of one output on one row, and for every term of
    /// that output's derivatives.
    ///
    /// `by` is `None` for a term of the output itself. For a term of a derivative, it names the
    /// operand and the index that the derivative is taken with respect to. `size` bounds the effect
    /// of rounding on the term.
    fn visit(
        &self,
        row: usize,
        output: usize,
        mut term: impl FnMut(Option<(usize, Shape)>, f64, f64),
    ) {
        let Sizes { columns, modes, order, is_mixed, is_linear, .. } = self.sizes;
        let (at, x) = (
            |operand: usize, index: Shape| self.operands[operand][index],
            |column| self.operands[X][[0, 0, row, column]],
        );
        for mode in 0..modes {
            let weight_of = |column| {
                if is_mixed { at(MIXING, [0, 0, column, mode]) } else { f64::from(column == mode) }
            };
            let scale = (-at(LOG_WIDTHS, [0, 0, 0, mode])).exp();
            let u = ((0..columns).map(|own| weight_of(own) * x(own)).sum::<f64>()
                - at(CENTRES, [0, 0, 0, mode]))
                * scale;
            // The rounding error in `u` is proportional to the sizes of the terms that make it up.
            // No feature's slope exceeds 3, so a feature has at most three times that error.
            let spread = scale
                * (1.0 + (0..columns).map(|own| (weight_of(own) * x(own)).abs()).sum::<f64>());
            let feature = |k: usize| {
                (1..=k).fold((-u * u / 2.0).exp(), |product, j| product * u / (j as f64).sqrt())
            };
            for k in 0..order {
                let (index, size) = ([0, output, mode, k], 1.0 + 3.0 * spread);
                let weight = at(WEIGHTS, index);
                let slope =
                    weight * ((k as f64).sqrt() * feature(k.saturating_sub(1)) - u * feature(k));
                term(None, weight * feature(k), size);
                term(Some((WEIGHTS, index)), feature(k), size);
                term(Some((CENTRES, [0, 0, 0, mode])), -slope * scale, 3.0 * size * scale);
                term(Some((LOG_WIDTHS, [0, 0, 0, mode])), -slope * u, 10.0 * size);
                for column in 0..columns {
                    term(
                        Some((X, [0, 0, row, column])),
                        slope * scale * weight_of(column),
                        3.0 * size * scale * weight_of(column).abs(),
                    );
                    term(
                        Some((MIXING, [0, 0, column, mode])),
                        slope * scale * x(column),
                        3.0 * size * scale,
                    );
                }
            }
        }
        if is_linear {
            term(None, at(INTERCEPTS, [0, 0, 0, output]), 1.0);
            term(Some((INTERCEPTS, [0, 0, 0, output])), 1.0, 1.0);
            for column in 0..columns {
                let index = [0, 0, output, column];
                term(None, at(SLOPES, index) * x(column), 1.0);
                term(Some((SLOPES, index)), x(column), 1.0);
                term(Some((X, [0, 0, row, column])), at(SLOPES, index), 1.0);
            }
        }
    }

    /// Returns the expected output, and each operand's expected gradient under this cotangent.
    fn expected(&self, cotangent: &Array) -> (Expected, [Expected; 7]) {
        let mut sums = Expected::zeros(cotangent.shape);
        let mut gradients = self.operands.each_ref().map(|operand| Expected::zeros(operand.shape));
        for index @ [_, _, row, output] in indices(cotangent.shape) {
            let weight = cotangent[index];
            self.visit(row, output, |by, value, size| match by {
                None => sums.add(index, value, size),
                Some((operand, at)) => {
                    gradients[operand].add(at, weight * value, weight.abs() * size)
                }
            });
        }
        (sums, gradients)
    }
}

/// The series works in f32 unless its tensors are f64.
fn noise(dtype: DType) -> f64 {
    if dtype == DType::F64 { f64::EPSILON } else { f64::from(f32::EPSILON) }
}

/// Returns the dtypes to test. A GPU is tested only in f32, because shaders have no `exp` in f64.
fn dtypes() -> &'static [DType] {
    if crate::target::accumulator(DType::F32) == DType::F64 { FLOATS } else { &[DType::F32] }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn sums_and_gradients_match_the_definition(sizes in sizes(), conditions in conditions(dtypes())) {
        let (dtype, device, random) = (conditions.dtype, conditions.device(), &mut Random::seed_from_u64(conditions.seed));
        let problem = Problem::draw(sizes, dtype, random);
        let cotangent = Array::uniform([1, 1, sizes.rows, sizes.outputs], dtype, random);
        let leaves = std::array::from_fn(|at| {
            problem.operands[at].tensor(dtype, conditions.layout(at), &device).detach().require_grad()
        });
        let (x, series) = problem.series(&leaves);
        let y = conditions.tuning.apply(|| gaussian_series(x, series)).unsqueeze::<4>();
        let grads = (y.clone() * cotangent.tensor(dtype, conditions.layout(1), &device)).sum().backward();

        let (sums, gradients) = problem.expected(&cotangent);
        sums.check_with("the sums", y, noise(dtype));
        for (at, (leaf, want)) in leaves.iter().zip(gradients).enumerate() {
            let is_used = at < MIXING || if at == MIXING { sizes.is_mixed } else { sizes.is_linear };
            if is_used {
                want.check_with(&format!("gradient {at}"), leaf.grad(&grads).unwrap(), noise(dtype));
            }
        }
    }

    #[test]
    fn each_row_of_the_jacobian_is_that_rows_gradient(sizes in sizes(), conditions in conditions(dtypes())) {
        let sizes = Sizes { outputs: 1, rows: sizes.rows.min(200), ..sizes };
        let dtype = if conditions.dtype == DType::F64 { DType::F64 } else { DType::F32 };
        let (device, random) = (conditions.device().without_autodiff(), &mut Random::seed_from_u64(conditions.seed));
        let problem = Problem::draw(sizes, dtype, random);
        let (x, series) = problem.series(&std::array::from_fn(|at| problem.operands[at].tensor(dtype, conditions.layout(at), &device)));
        let (features, found) = conditions.tuning.apply(|| (series.features(x.clone()), series.jacobian(x)));

        let linear = [SLOPES, INTERCEPTS].into_iter().filter(|_| sizes.is_linear);
        let by_modes = if sizes.is_mixed { [MIXING, CENTRES] } else { [CENTRES, LOG_WIDTHS] };
        let mut places = std::collections::HashMap::new();
        for operand in [WEIGHTS].into_iter().chain(linear).chain(by_modes) {
            for index in indices(problem.operands[operand].shape) {
                places.insert((operand, index), places.len());
            }
        }
        let table = |size| Expected::zeros([1, 1, size, sizes.rows]);
        let (mut by_parameters, mut by_columns, mut sums) = (table(places.len()), table(sizes.columns), table(1));
        for row in 0..sizes.rows {
            problem.visit(row, 0, |by, value, size| match by {
                None => sums.add([0, 0, 0, row], value, size),
                Some((X, [.., column])) => by_columns.add([0, 0, column, row], value, size),
                Some(by) => places.get(&by).into_iter().for_each(|&place| by_parameters.add([0, 0, place, row], value, size)),
            });
        }
        let count = features.dims()[0];
        // Only the CPU's kernels guarantee that `features` and `jacobian` round in the same way.
        if crate::target::accumulator(DType::F32) == DType::F64 {
            assert_eq!(values(features.clone()), values(found.by_parameters.clone().narrow(0, 0, count)));
        }
        let mut leading = table(count);
        for index in indices(leading.values.shape) {
            leading.add(index, by_parameters.values[index], by_parameters.magnitudes[index]);
        }
        leading.check_with("the features", features.unsqueeze(), noise(dtype));
        by_parameters.check_with("the Jacobian", found.by_parameters.unsqueeze(), noise(dtype));
        by_columns.check_with("the sensitivities", found.by_columns.unsqueeze(), noise(dtype));
        sums.check_with("the sums", found.sums.unsqueeze(), noise(dtype));
    }
}

fn plain(sizes: Sizes, device: &Device) -> ([Tensor<4>; 7], Problem) {
    let problem = Problem::draw(sizes, DType::F64, &mut Random::seed_from_u64(1));
    (
        problem.operands.each_ref().map(|own| own.tensor(DType::F64, Layout::RowMajor, device)),
        problem,
    )
}

const MIXED: Sizes = Sizes {
    rows: 70,
    columns: 11,
    modes: 13,
    order: 6,
    outputs: 2,
    is_mixed: true,
    is_linear: true,
};

#[test]
fn on_the_cpu_a_single_row_has_the_bits_of_a_batch() {
    for tuning in crate::target::every_tuning().into_iter().filter(|own| own.engine == Engine::Auto)
    {
        for sizes in [MIXED, Sizes { is_mixed: false, modes: 9, ..MIXED }] {
            let (tensors, problem) = plain(sizes, &Device::flex());
            let (x, series) = problem.series(&tensors);
            let (batch, single) =
                tuning.apply(|| (gaussian_series(x, series.clone()), series.for_rows(11).unwrap()));
            for (row, want) in problem.operands[X].values.chunks(11).zip(values(batch).chunks(2)) {
                let mut got = [0.0; 2];
                single.evaluate(row, &mut got);
                assert_eq!(got, want);
            }
        }
    }
}

#[test]
fn on_the_cpu_gradients_repeat_on_any_threads_and_ignore_unused_rows() {
    let gradients = |unused_row: f64| {
        let (mut tensors, problem) =
            plain(Sizes { rows: 9000, ..MIXED }, &Device::flex().autodiff());
        tensors[X] = tensors[X].clone().slice_fill([0..1, 0..1, 0..1], unused_row);
        let leaves = tensors.map(|own| own.detach().require_grad());
        let (x, series) = problem.series(&leaves);
        let grads = gaussian_series(x, series).slice_dim(0, 1..).sum().backward();
        leaves.iter().flat_map(|leaf| values(leaf.grad(&grads).unwrap())).collect::<Vec<_>>()
    };
    assert_same_bits_on_any_threads(|| gradients(0.5));
    assert_eq!(gradients(f64::NAN), gradients(0.5));
}

#[test]
fn no_rows_give_no_sums_and_zero_gradients() {
    let (tensors, problem) = plain(MIXED, &Device::flex().autodiff());
    let leaves = tensors.map(Tensor::require_grad);
    let x = Tensor::zeros([0, MIXED.columns], (&leaves[X].device(), DType::F64));
    let y = gaussian_series(x, problem.series(&leaves).1);
    assert_eq!(y.dims(), [0, 2]);
    assert_eq!(values(leaves[CENTRES].grad(&y.sum().backward()).unwrap()), [0.0; MIXED.modes]);
}
