//! Takes a function's derivative along a direction, by its backward pass and by differences.

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Device, Shape, Tensor, TensorData},
};
use rand::{RngExt, rngs::Xoshiro256PlusPlus};

use super::report::GradientReport;
use crate::{
    erased::{Erased, ErasedOps},
    ops::check::Check,
};

pub(super) const CHECK: Check = Check("gradient check");

/// A function's outputs are assumed to be off by this many roundings. Differences cannot detect a
/// smaller change.
const OUTPUT_ROUNDINGS: f64 = 16.0;

pub(super) type Function<'a> = dyn Fn(Vec<Erased>) -> Vec<Erased> + 'a;

pub(super) struct FloatInput {
    position: usize,
    shape: Shape,
    device: Device,
    pub values: Vec<f64>,
    gradient: Vec<f64>,
}

impl FloatInput {
    fn tensor(&self, values: Vec<f64>) -> Tensor<1> {
        Tensor::from_data(TensorData::new(values, [self.values.len()]), (&self.device, DType::F64))
    }
}

/// A function at a point, with its analytic gradient for fixed cotangents.
pub(super) struct Probe<'a> {
    function: &'a Function<'a>,
    arguments: Vec<Erased>,
    /// `None` for arguments that are not floats.
    pub inputs: Vec<Option<FloatInput>>,
    cotangents: Vec<f64>,
    step: f64,
}

impl<'a> Probe<'a> {
    #[track_caller]
    pub fn new(
        mut arguments: Vec<Erased>,
        function: &'a Function,
        step: f64,
        random: &mut Xoshiro256PlusPlus,
    ) -> Self {
        let mut inputs: Vec<Option<FloatInput>> = Vec::new();
        let mut leaves = Vec::new();
        let mut tracked = arguments.clone();
        for (position, argument) in arguments.iter_mut().enumerate() {
            inputs.push(argument.dtype().is_float().then(|| {
                let (shape, flat) = (argument.shape(), as_vector(argument.clone()));
                let device =
                    if flat.is_autodiff() { flat.device() } else { flat.device().autodiff() };
                let input = FloatInput {
                    position,
                    shape,
                    device,
                    values: numbers(flat),
                    gradient: Vec::new(),
                };
                let [constant, leaf] = [(); 2].map(|()| input.tensor(input.values.clone()));
                let leaf = leaf.require_grad();
                *argument = constant.into_dispatch().reshape(input.shape.clone());
                tracked[position] = leaf.clone().into_dispatch().reshape(input.shape.clone());
                leaves.push(leaf);
                input
            }));
        }

        let outputs = float_outputs(function, tracked);
        if let Some(output) = outputs.iter().find(|output| output.dtype() != DType::F64) {
            let found = output.dtype().name();
            CHECK.fail(format_args!(
                "differences need f64, but an output is {found}; keep the inputs' dtype"
            ));
        }
        let mut cotangents = Vec::new();
        let weighed = outputs.into_iter().map(|output| {
            let weights = signed_weights(random, output.dims()[0]);
            cotangents.extend(&weights);
            let data = TensorData::new(weights, output.shape());
            (Tensor::from_data(data, (&output.device(), DType::F64)) * output).sum()
        });
        let Some(loss) = weighed.reduce(|p, q| p + q) else {
            CHECK.fail("the function has no float output")
        };
        let grads = loss.is_tracked().then(|| loss.backward());
        for (input, leaf) in inputs.iter_mut().flatten().zip(leaves) {
            let gradient = grads.as_ref().and_then(|grads| leaf.grad(grads));
            input.gradient = gradient.map_or_else(|| vec![0.0; input.values.len()], numbers);
        }
        Self { function, arguments, inputs, cotangents, step }
    }

    /// Compares derivatives along `direction`, which covers the elements from `first` on.
    pub fn compare(&self, input: &FloatInput, first: usize, direction: &[f64]) -> GradientReport {
        let range = first..first + direction.len();
        let scales = input.values[range.clone()]
            .iter()
            .map(|x| if x.is_finite() { x.abs().max(1.0) } else { 1.0 });
        let moves: Vec<f64> = scales.zip(direction).map(|(scale, along)| scale * along).collect();
        let [above, below, far_above, far_below] = [1.0, -1.0, 2.0, -2.0].map(|steps| {
            let step = steps * self.step;
            let mut values = input.values.clone();
            values[range.clone()].iter_mut().zip(&moves).for_each(|(x, along)| *x += step * along);
            let mut arguments = self.arguments.clone();
            arguments[input.position] =
                input.tensor(values).into_dispatch().reshape(input.shape.clone());
            float_outputs(self.function, arguments)
                .into_iter()
                .flat_map(numbers)
                .collect::<Vec<_>>()
        });

        // Differencing each output before summing keeps large outputs from drowning small changes.
        let (mut numeric, mut curvature, mut moved, mut unmoved) = (0.0, 0.0f64, 0.0f64, 0.0f64);
        for (i, cotangent) in self.cotangents.iter().enumerate() {
            if above[i] != below[i] {
                let (near, far) = (above[i] - below[i], far_above[i] - far_below[i]);
                numeric += cotangent * (8.0 * near - far) / (12.0 * self.step);
                curvature += cotangent * (2.0 * near - far) / (12.0 * self.step);
                moved = moved.hypot(far_above[i]);
            } else if above[i].is_finite() {
                // This output may have changed by less than one rounding, which limits the
                // resolution.
                unmoved = unmoved.max(above[i].abs());
            }
        }
        let noise =
            moved.hypot(unmoved) * OUTPUT_ROUNDINGS * f64::EPSILON / self.step + curvature.abs();
        let terms = input.gradient[range].iter().zip(&moves).map(|(slope, along)| slope * along);
        let (analytic, size) =
            terms.fold((0.0, 0.0f64), |(sum, size), term| (sum + term, size.hypot(term)));
        let error = match f64::abs(analytic - numeric) - noise {
            excess if !excess.is_finite() => f64::INFINITY,
            excess => excess.max(0.0) / size.max(f64::abs(numeric)).max(f64::MIN_POSITIVE),
        };
        let (index, unit) = match moves[..] {
            [unit] => (Some(unravel(first, &input.shape)), unit),
            _ => (None, 1.0),
        };
        GradientReport {
            input: input.position,
            index,
            analytic: analytic / unit,
            numeric: numeric / unit,
            resolution: noise / unit.abs(),
            error,
        }
    }

    /// Follows the half of a direction that disagrees more, down to one element.
    pub fn bisect(&self, input: &FloatInput, first: usize, direction: &[f64]) -> GradientReport {
        if direction.len() == 1 {
            return self.compare(input, first, direction);
        }
        let (left, right) = direction.split_at(direction.len() / 2);
        let gap = |first, direction| {
            let report = self.compare(input, first, direction);
            (report.analytic - report.numeric).abs()
        };
        match gap(first, left).total_cmp(&gap(first + left.len(), right)).is_ge() {
            true => self.bisect(input, first, left),
            false => self.bisect(input, first + left.len(), right),
        }
    }
}

fn float_outputs(function: &Function, arguments: Vec<Erased>) -> Vec<Tensor<1>> {
    function(arguments)
        .into_iter()
        .filter(|output| output.dtype().is_float())
        .map(as_vector)
        .collect()
}

fn as_vector(tensor: Erased) -> Tensor<1> {
    let count = tensor.shape().num_elements();
    Tensor::from_dispatch(tensor.reshape([count].into()))
}

fn numbers(tensor: Tensor<1>) -> Vec<f64> {
    tensor.try_into_vec_as().expect("a float tensor can be read as f64")
}

/// Random weights that stay away from zero, so that no element is overlooked.
pub(super) fn signed_weights(random: &mut Xoshiro256PlusPlus, count: usize) -> Vec<f64> {
    let mut weight = || random.random_range(0.5..1.0) * if random.random() { 1.0 } else { -1.0 };
    (0..count).map(|_| weight()).collect()
}

fn unravel(mut flat: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = shape.to_vec();
    for at in index.iter_mut().rev() {
        (*at, flat) = (flat % *at, flat / *at);
    }
    index
}
