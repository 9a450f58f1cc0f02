//! Draws the random input tensors for a row of the benchmark.

use burn::{
    backend::{DispatchTensor, TensorMetadata},
    tensor::{Bool, Float, Int, Tensor, TensorData, kind::Basic},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus as Random};
use rand_distr::StandardNormal;

use crate::row::{FilterSizes, Op, Row, Trait};

#[derive(Clone)]
pub struct Inputs {
    /// The tensors that get a gradient in the backward pass.
    pub operands: Vec<DispatchTensor>,
    pub initial: Vec<DispatchTensor>,
    pub resets: Option<Tensor<3, Bool>>,
}

#[derive(Clone, Copy)]
pub enum Values {
    Normal,
    Between(f32, f32),
}

impl Inputs {
    pub fn draw(row: &Row) -> Self {
        use Values::*;
        let (shape @ [outer, length, inner], random) = (row.shape, &mut Random::seed_from_u64(0));
        let gates = if row.has(Trait::ConstantGates) { [outer, 1, inner] } else { shape };
        // The factors of a longer product are drawn nearer to 1, so that the product stays in
        // range.
        let spread = (length as f32).sqrt().recip().min(0.1);
        let values = match row.op.multiplies() {
            true if row.has(Trait::Decaying) => Between(0.5, 1.0),
            true => Between(1.0 - spread, 1.0 + spread),
            false => Normal,
        };
        // A cell's operands are its parameters and then its signal. Each parameter has a value for
        // each channel, drawn from one of `ranges`.
        let cell = |ranges: &[(f32, f32)]| {
            let parameters = ranges.iter().map(|&(low, high)| ([1, 1, inner], Between(low, high)));
            parameters.chain([(shape, Normal)]).collect()
        };
        let operands = match row.op {
            Op::Neuron => cell(&[(0.8, 0.95), (0.8, 1.2)]),
            Op::Biquad => cell(&[(0.1, 0.5), (0.1, 0.5), (0.1, 0.5), (-0.9, 0.9), (0.1, 0.9)]),
            // A log forget gate above 0 would let one input outweigh all later ones for ever.
            Op::Slstm => {
                [Normal, Between(-1.0, 0.0), Normal, Normal].map(|own| (shape, own)).into()
            }
            Op::Garch => cell(&[(0.01, 0.1), (0.01, 0.1), (0.01, 0.1), (0.8, 0.9)]),
            Op::DampedTrend => cell(&[(0.2, 0.6), (0.05, 0.15), (0.8, 0.98)]),
            Op::Recurrence | Op::ClosureScan => vec![(gates, Between(0.5, 1.0)), (shape, Normal)],
            Op::ComplexRecurrence => {
                [[(gates, Between(-0.7, 0.7)); 2], [(shape, Normal); 2]].concat()
            }
            Op::UserOperator => vec![(shape, Between(0.5, 1.5)); 4],
            Op::Windowed => {
                let values = if row.dtype.size() == 2 { Between(-1.0, 1.0) } else { Normal };
                [(shape, values); 2]
                    .into_iter()
                    .chain(row.window.map(|terms| ([1, terms, 1], Normal)))
                    .collect()
            }
            Op::Filter | Op::FilterFeatures => {
                let FilterSizes { order, mixed_modes } = row.filter.expect("a filter has sizes");
                let (modes, weight) =
                    (mixed_modes.unwrap_or(length), (length as f32).sqrt().recip());
                let by_mode = ([1, modes, 1], Between(-0.5, 0.5));
                let mut operands =
                    vec![(shape, Normal), ([1, modes, order], Normal), by_mode, by_mode];
                if mixed_modes.is_some() {
                    let mixing = ([1, length, modes], Between(-weight, weight));
                    operands.extend([mixing, ([1, length, 1], Normal), ([1, 1, 1], Normal)]);
                }
                operands
            }
            Op::Mixer => row.mixer.expect("the row has one").operands(shape),
            _ => vec![(shape, values)],
        };
        let states = usize::from(row.has(Trait::Initial))
            * if row.op == Op::ComplexRecurrence { 2 } else { 1 };
        let mut draw = |(shape, values)| match row.dtype.is_float() {
            true => laid_out::<Float>(row, shape, || match values {
                Normal => random.sample(StandardNormal),
                Between(low, high) => random.random_range(low..high),
            }),
            false => laid_out::<Int>(row, shape, || (random.random_range(-1000..1000) | 1) as f32),
        };
        let operands = operands.into_iter().map(&mut draw).collect();
        let initial = (0..states).map(|_| draw(([outer, 1, inner], values))).collect();
        let resets = row.has(Trait::Resets).then(|| {
            let flags: Vec<bool> = (0..outer * length).map(|_| random.random_bool(0.02)).collect();
            Tensor::from_data(TensorData::new(flags, [outer, length, 1]), &row.device())
        });
        Self { operands, initial, resets }
    }

    pub fn tracked(&self) -> Self {
        let leaf = |tensor: &DispatchTensor| {
            Tensor::<3>::from_dispatch(tensor.clone()).autodiff().require_grad().into_dispatch()
        };
        Self { operands: self.operands.iter().map(leaf).collect(), ..self.clone() }
    }

    pub fn gradients(&self, output: DispatchTensor) -> Vec<DispatchTensor> {
        let grads = Tensor::<3>::from_dispatch(output).backward();
        let gradient = |leaf: Tensor<3>| {
            leaf.grad(&grads).unwrap_or_else(|| leaf.zeros_like()).into_dispatch()
        };
        self.operands.iter().cloned().map(Tensor::from_dispatch).map(gradient).collect()
    }

    pub fn bytes_read(&self) -> usize {
        self.operands
            .iter()
            .map(|tensor| tensor.shape().num_elements() * tensor.dtype().size())
            .sum()
    }
}

fn laid_out<K: Basic>(
    row: &Row,
    [outer, length, inner]: [usize; 3],
    mut value: impl FnMut() -> f32,
) -> DispatchTensor {
    let mut stored = |shape: [usize; 3]| {
        let values: Vec<f32> = (0..shape.iter().product()).map(|_: usize| value()).collect();
        Tensor::<3, K>::from_data(TensorData::new(values, shape), (&row.device(), row.dtype))
    };
    let tensor = if row.has(Trait::Transposed) {
        stored([length, outer, inner]).swap_dims(0, 1)
    } else if row.has(Trait::Sliced) {
        stored([outer, length + 3, inner]).narrow(1, 0, length)
    } else {
        stored([outer, length, inner])
    };
    tensor.into_dispatch()
}
