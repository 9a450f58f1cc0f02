//! Builds the calls that are timed for each row: one to our public API, and one to Burn's own ops.

use std::array::from_fn;

use burn::{
    backend::DispatchTensor,
    module::{Param, ParamId},
    tensor::{Float, Int, Tensor, kind::Ordered},
};
use burn_fwf::{Fwf, LinearPath};
use burn_scan::*;

use crate::{
    cells::{Biquad, DampedTrend, Garch, Neuron, Slstm},
    inputs::Inputs,
    mobius::Mobius,
    row::{Op, Row, Trait},
};

/// A call to time. It makes a new output and leaves its inputs as they are. If the result is
/// complex, the call returns the real part.
pub type Contender<'a> = Box<dyn Fn() -> DispatchTensor + 'a>;

fn boxed<'a, K: Ordered>(call: impl Fn() -> Tensor<3, K> + 'a) -> Contender<'a> {
    Box::new(move || call().into_dispatch())
}

fn typed<K: Ordered>(tensors: &[DispatchTensor]) -> Vec<Tensor<3, K>> {
    tensors.iter().cloned().map(Tensor::from_dispatch).collect()
}

pub fn ours<'a>(row: &'a Row, inputs: &Inputs) -> Contender<'a> {
    if !row.dtype.is_float() {
        return ours_numeric::<Int>(row, inputs);
    }
    let (along, operands) = (options::<Float>(row, inputs), typed::<Float>(&inputs.operands));
    match row.mixer {
        Some(mixer) if row.shape[1] == 1 => return mixer.decoder(&operands, true),
        Some(mixer) => return boxed(move || mixer.ours(&operands)),
        None => {}
    }
    let filter = row.filter.map(|_| filter_of(&operands));
    let (x, target) =
        (move |index: usize| operands[index].clone(), [row.shape[0], 1, row.shape[2]]);
    match row.op {
        Op::Logcumsumexp => boxed(move || logcumsumexp(x(0), along.clone())),
        Op::Recurrence => boxed(move || linear_recurrence(x(0), x(1), along.clone())),
        Op::ComplexRecurrence => {
            boxed(move || complex_recurrence((x(0), x(1)), (x(2), x(3)), along.clone()).0)
        }
        Op::Windowed => boxed(move || {
            let window = row.window.iter().fold(Window::along(1), |window, _| window.weights(x(2)));
            windowed_cumprod_sum(x(0), x(1), window)
        }),
        Op::ClosureScan => boxed(move || {
            associative_scan((x(0), x(1)), 1, |(a1, b1), (a2, b2)| (a1 * a2.clone(), a2 * b1 + b2))
                .1
        }),
        Op::ClosureReduce => boxed(move || associative_reduce(x(0), target, |p, q| p * q)),
        Op::ClosureFold => boxed(move || array_reduce_with(x(0), target, |p, q| p * 0.5 + q)),
        Op::UserOperator => boxed(move || {
            let [p] = scan(Mobius, [x(0), x(1), x(2), x(3)], 1);
            p
        }),
        Op::Neuron => boxed(move || cell(Neuron, &x)),
        Op::Biquad => boxed(move || cell(Biquad, &x)),
        Op::Slstm => boxed(move || cell(Slstm, &x)),
        Op::Garch => boxed(move || cell(Garch, &x)),
        Op::DampedTrend => boxed(move || cell(DampedTrend, &x)),
        Op::Filter | Op::FilterFeatures => boxed(move || {
            let (filter, rows) =
                (filter.as_ref().expect("the row has a filter")(), x(0).squeeze_dim(2));
            match row.op {
                Op::Filter => filter.forward(rows).expect("the rows fit").reshape([-1, 1, 1]),
                _ => filter.features(rows).expect("the rows fit").unsqueeze_dim(2),
            }
        }),
        _ => ours_numeric::<Float>(row, inputs),
    }
}

fn cell<const I: usize, const S: usize>(
    cell: impl Recurrence<I, S, 1>,
    input: impl Fn(usize) -> Tensor<3>,
) -> Tensor<3> {
    let [output] = recur(cell, from_fn(input), 1);
    output
}

/// Returns a baseline for a cell: a plain Rust loop over slices that calls the same step on `f64`.
/// Returns `None` unless the row is a cell with a single lane.
pub fn plain_loop(row: &Row, inputs: &Inputs) -> Option<Box<dyn Fn() -> Vec<f32>>> {
    /// The first `PARAMETERS` inputs have one value each.
    fn of<const PARAMETERS: usize, const I: usize, const S: usize>(
        cell: impl Recurrence<I, S, 1>,
        inputs: &Inputs,
    ) -> Box<dyn Fn() -> Vec<f32>> {
        let tensors = typed::<Float>(&inputs.operands);
        let inputs: [Vec<f32>; I] =
            from_fn(|i| tensors[i].clone().try_into_vec_as().expect("they are floats"));
        Box::new(move || {
            let (mut state, first) = (cell.start(), inputs.each_ref().map(|own| f64::from(own[0])));
            let step = |t: usize| {
                let output;
                (state, [output]) = cell.step(
                    state,
                    from_fn(|i| if i < PARAMETERS { first[i] } else { inputs[i][t].into() }),
                );
                output as f32
            };
            (0..inputs[I - 1].len()).map(step).collect()
        })
    }
    Some(match row.op {
        _ if row.shape[0] * row.shape[2] > 1 => return None,
        Op::Neuron => of::<2, _, _>(Neuron, inputs),
        Op::Biquad => of::<5, _, _>(Biquad, inputs),
        Op::Slstm => of::<0, _, _>(Slstm, inputs),
        Op::Garch => of::<4, _, _>(Garch, inputs),
        Op::DampedTrend => of::<3, _, _>(DampedTrend, inputs),
        _ => return None,
    })
}

fn ours_numeric<'a, K: Ordered + 'a>(row: &'a Row, inputs: &Inputs) -> Contender<'a> {
    let (along, x) = (options::<K>(row, inputs), typed::<K>(&inputs.operands).remove(0));
    boxed(move || {
        let (x, target) = (x.clone(), [row.shape[0], 1, row.shape[2]]);
        match row.op {
            Op::Cumsum => cumsum(x, along.clone()),
            Op::Cumprod => cumprod(x, along.clone()),
            Op::Cummax => cummax(x, along.clone()),
            Op::Cummin => cummin(x, along.clone()),
            Op::Sum => array_reduce(x, target, Reduce::Sum),
            Op::Mean => array_reduce(x, target, Reduce::Mean),
            Op::Prod => array_reduce(x, target, Reduce::Prod),
            Op::Max => array_reduce(x, target, Reduce::Max),
            Op::Min => array_reduce(x, target, Reduce::Min),
            _ => array_reduce(x, target, Reduce::LogSumExp),
        }
    })
}

fn options<K: Ordered>(row: &Row, inputs: &Inputs) -> Scan {
    let mut scan = inputs.resets.iter().cloned().fold(Scan::along(1), Scan::resets);
    scan = if row.has(Trait::Reverse) { scan.reverse() } else { scan };
    scan = if row.has(Trait::Exclusive) { scan.exclusive() } else { scan };
    match &typed::<K>(&inputs.initial)[..] {
        [] => scan,
        [state] => scan.initial(state.clone()),
        parts => scan.initial((parts[0].clone(), parts[1].clone())),
    }
}

/// Returns a function that builds a filter whose parameters are `operands[1..]`. Every operand in
/// this benchmark has rank 3, so each is first reshaped to its parameter's rank.
fn filter_of(operands: &[Tensor<3>]) -> impl Fn() -> Fwf + use<> {
    let (operands, id) = (operands.to_vec(), ParamId::new());
    move || {
        let matrix = |at: usize| Param::initialized(id, operands[at].clone().squeeze_dim(0));
        let vector = |at: usize| Param::initialized(id, operands[at].clone().flatten(0, 2));
        let is_mixed = operands.len() > 4;
        Fwf {
            weights: matrix(1),
            log_widths: vector(2),
            centres: vector(3),
            mixing: is_mixed.then(|| matrix(4)),
            linear: is_mixed.then(|| LinearPath { slopes: vector(5), intercept: vector(6) }),
            memory: None,
            rcond: 0.0,
        }
    }
}

/// Returns a call to Burn's own ops for this row, or `None` if Burn has no equivalent.
pub fn burn<'a>(row: &'a Row, inputs: &Inputs) -> Option<Contender<'a>> {
    if let Some(mixer) = row.mixer {
        (row.shape[1] == 1).then(|| mixer.decoder(&typed(&inputs.operands), false))
    } else if row.dtype.is_float() {
        burn_numeric::<Float>(row, inputs)
    } else {
        burn_numeric::<Int>(row, inputs)
    }
}

fn burn_numeric<'a, K: Ordered + 'a>(row: &'a Row, inputs: &Inputs) -> Option<Contender<'a>> {
    let op: fn(Tensor<3, K>, usize) -> Tensor<3, K> = match row.op {
        _ if [Trait::Exclusive, Trait::Initial, Trait::Resets]
            .into_iter()
            .any(|word| row.has(word)) =>
        {
            return None;
        }
        Op::Cumsum => Tensor::cumsum,
        Op::Cumprod => Tensor::cumprod,
        Op::Cummax => Tensor::cummax,
        Op::Cummin => Tensor::cummin,
        Op::Sum => Tensor::sum_dim,
        Op::Mean => Tensor::mean_dim,
        Op::Prod => Tensor::prod_dim,
        Op::Max => Tensor::max_dim,
        Op::Min => Tensor::min_dim,
        _ => return None,
    };
    let (x, reverse) = (typed::<K>(&inputs.operands).remove(0), row.has(Trait::Reverse));
    Some(boxed(
        move || if reverse { op(x.clone().flip([1]), 1).flip([1]) } else { op(x.clone(), 1) },
    ))
}
